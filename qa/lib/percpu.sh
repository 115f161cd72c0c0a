# shellcheck shell=bash
# Checks of per-CPU time. Needs kernel.sh.

# Sets $first_cpu and $second_cpu to two CPUs that the test may use.
need_two_cpus() {
    local range cpus=()
    for range in $(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , ' '); do
        mapfile -t -O "${#cpus[@]}" cpus < <(seq "${range%-*}" "${range#*-}")
    done
    ((${#cpus[@]} >= 2)) || notrun "needs two CPUs"
    # shellcheck disable=SC2034  # for the tests
    first_cpu=${cpus[0]} second_cpu=${cpus[1]}
}

# near WHAT VALUE EXPECTED PERCENT
near() {
    between "$1" "$2" $(($3 * (100 - $4) / 100)) $(($3 * (100 + $4) / 100))
}

# parts_add_up FAMILY INSTANCE: within one fetch, as numbers and as the string.
parts_add_up() {
    query "$1".{cpu.usage,cpu.usage_percpu,percpu.usage,percpu.unattributed} | awk -F '\t' -v name="$2" '
        $2 "" != name && index($2, name "::") != 1 { next }
        $1 ~ /\.cpu\.usage$/ { total = $3 }
        $1 ~ /\.unattributed$/ { rest = $3 }
        $1 ~ /\.percpu\.usage$/ { numbers += $3 }
        $1 ~ /_percpu$/ { for (i = split($3, pairs, /[:,]/); i > 0; i -= 2) text += pairs[i] }
        END {
            if (numbers > 0 && numbers == text && numbers + rest == total) exit
            printf "%s: total %s, numbers %.0f, string %.0f, unattributed %s\n", name, total, numbers, text, rest
            exit 1
        }'
}
