# shellcheck shell=bash
# Looks at pages in Chromium. Needs common.sh.
# shellcheck disable=SC2154  # top and tmp come from common.sh

need_command python3 chromium unshare

# browse <PYTHON: runs it in $tmp, with `b` a Browser of browser.py. A complaint makes it fail.
browse() {
    (cd "$tmp" && PYTHONUTF8=1 PYTHONPATH=$top/qa/lib python3 -B -c 'import sys, browser
with browser.Browser() as b:
    exec(sys.stdin.read())
    b.check()') || fail "in Chromium"
}
