# Arguments: a spool directory, the seconds to wait for late records, then tokens and "prefix,first,last" spans.
anyjob_after() {
    local inbox=$1/inbox deadline=$((SECONDS + $2)) verdict
    shift 2
    while :; do
        verdict=$({ printf 'want,%s\n' "$@"; command -p ls "$inbox"; command -p cat "$inbox"/log.*; } 2>/dev/null |
            command -p awk -F, '
                $1 == "want" { if (NF == 2) wanted[$2]; else for (n = $3; n <= $4; n++) wanted[$2 sprintf("%.0f", n)] }
                $3 == "end" && $5 == "0" { good[$1] }
                $3 == "end" || $3 == "quit" || $3 == "cancel" { over[$1] }
                END { for (job in wanted) if (!(job in good)) { if (job in over) { late = 0; bad = 1; break } late = 1 }
                      print bad ? "bad" : late ? "late" : "good" }')
        [ "$verdict" != good ] || return 0
        [ "$verdict" = late ] && [ $SECONDS -lt $deadline ] ||
            anyjob_fail "a job that it was to follow has not succeeded" dependency
        command -p sleep 1
    done
}
