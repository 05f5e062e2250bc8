# Runs the rest of this file as a child, with its files unpacked before and packed after.

# All our descendants, except the watcher and its own.
anyjob_family() {
    ps -A -o pid= -o ppid= | awk -v top=$$ -v skip="$anyjob_watcher" '$1 != skip { parent[$1] = $2 }
        END { for (pid in parent) for (p = parent[pid]; p in parent; p = parent[p]) if (p == top) print pid }'
}

anyjob_parent() { local stat; stat=$(<"/proc/$1/stat") && stat=${stat##*) ? } && anyjob_pid=${stat%% *}; }
anyjob_runs() { grep -qa "$1" "/proc/$anyjob_pid/cmdline"; }

# ARC's fork back end keeps no time limit, and cancels a job by killing only the process that started its wrapper.
anyjob_watch() {
    local anyjob_pid=$PPID anyjob_watcher=$BASHPID seconds=0
    anyjob_runs fork_job_script || { anyjob_parent "$PPID" && anyjob_runs fork_job_script; } || return
    anyjob_parent "$anyjob_pid"
    anyjob_runs submit-fork-job && while [ -e "/proc/$anyjob_pid" ]; do
        sleep 1 && kill -0 $$ || return
        ((++seconds != anyjob_limit)) || { anyjob_note "time limit" "the job ran for its $seconds s"; break; }
    done
    kill -TERM $(anyjob_family)
    sleep 1
    kill -STOP $(anyjob_family)
    kill -KILL $(anyjob_family)
}

if [ -n "$anyjob_inputs$anyjob_program" ] && ! anyjob_why=$(anyjob_unpack 2>&1); then
    anyjob_note staging "the inputs cannot be put in their places: $anyjob_why"
    exit 1
fi
anyjob_watch &>/dev/null &
trap : HUP INT TERM USR1 USR2 XCPU
# Our own standard error would get a line about a program that a signal has ended.
{ "$BASH" "$0" program 2>&3 3>&-; } 3>&2 2>/dev/null
anyjob_status=$?
exec &>/dev/null
kill %%
# A program that is told to stop may well exit with 0.
! grep -qE '^anyjob: (time limit|end: .*,t)' anyjob.log || anyjob_status=1
cd -- "$anyjob_directory" || exit "$anyjob_status"
[ ! -f "${anyjob_far_streams[0]}" ] || cat -- "${anyjob_far_streams[0]}" >>"$anyjob_home/anyjob.out"
[ ! -f "${anyjob_far_streams[1]}" ] || cat -- "${anyjob_far_streams[1]}" >>"$anyjob_home/anyjob.err"
if ((${#anyjob_outputs[@]})); then
    # The log appears last, and so says that the archive is whole.
    anyjob_why=$(anyjob_pack 2>&1)
    printf %s "$anyjob_why" >"$anyjob_home/anyjob-out.log"
fi
exit "$anyjob_status"
