# shellcheck shell=bash
# The packages, built without optimisation to save time. Needs common.sh.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

package=pcp-pmda-linux-cgroups
version=$(<"$top/VERSION")
release=linux_cgroups-$version
built=$top/build/qa/packages

logged() {
    "$@" >>"$full" 2>&1 || fail "failed: $*"
}

# As a user would run it, and not with the flags that the tests were built with.
plain_make() {
    logged env -u CC -u CFLAGS -u WERROR -u MAKEFLAGS make "$@"
}

# Unpacks "make dist" as $tmp/$release.
unpack_release() {
    plain_make -C "$top" dist BUILD="$tmp/dist"
    tar -C "$tmp" -xzf "$tmp/dist/packages/$release.tar.gz" || fail "cannot unpack the release"
}

# Leaves the deb in $built, from a clone of the release. Tests of the same sources share one.
build_deb() (
    local sum
    need_command git dpkg-buildpackage dh flock
    unpack_release
    sum=$(cd "$tmp/$release" && find . -type f ! -path './qa/*' -print0 | sort -z |
        xargs -0 sha256sum | sha256sum)
    mkdir -p "$built"
    exec 8>"$built/lock" && flock 8
    [[ $(cat "$built/sum" 2>/dev/null) != "$sum" ]] || return 0
    rm -f "$built"/{sum,*.deb}
    logged git -C "$tmp/$release" init
    logged git -C "$tmp/$release" add -A
    logged git -C "$tmp/$release" -c user.name=qa -c user.email=qa@localhost commit -m release
    logged git clone "file://$tmp/$release" "$tmp/clone"
    DEB_BUILD_OPTIONS="noopt parallel=$(nproc)" \
        plain_make -C "$tmp/clone" deb
    cp "$tmp/clone/build/packages/${package}_$version"_*.deb "$built/$package.deb" &&
        echo "$sum" >"$built/sum"
)

# next_deb FILE: writes the same package with a higher version.
next_deb() {
    logged dpkg-deb -R "$built/$package.deb" "$tmp/next"
    sed -i "s/^Version: .*/&+1/" "$tmp/next/DEBIAN/control"
    logged dpkg-deb -Znone -b "$tmp/next" "$1"
}

# Lists what is left of the package in the system's folders.
leftovers() {
    find /etc/{pcp,bash_completion.d,systemd} /usr/{lib/pcp,share/man/man1} /lib/systemd/system \
        /var/{lib,log}/pcp /run/pcp /usr/share/doc -maxdepth 4 \
        \( -ipath '*linux[-_]cgroups*' -o -name 'pcp-jobs*' -o -name 'Cgroups*' -o -name '471[.-]*' \) \
        -prune -print 2>/dev/null | sort
    grep -l linux_cgroups /etc/pcp/pmcd/pmcd.conf /var/lib/pcp/pmns/root
    return 0
}

# The emulated guest is too slow for pmcd's own timeouts, and for indexing the manual.
allow_for_emulation() {
    rm -f /var/lib/man-db/auto-update
    printf 'PMCD_REQUEST_TIMEOUT=60\nPMCD_CONNECT_TIMEOUT=60\n' >>/etc/default/pmcd
    printf '%s\n' '-t 60' '-q 60' >>/etc/pcp/pmcd/pmcd.options
}
