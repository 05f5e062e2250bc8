# Until the program starts, any way out of this script is a start failure.
anyjob_fail() {
    trap - EXIT ERR
    printf 'anyjob: %s: %s\n' "${2:-start failure}" "$1" >>"$anyjob_log"
    anyjob_gave_up
    exit 127
}
anyjob_gave_up() { :; }
anyjob_guard() { trap 'anyjob_fail "the script ended before the program was started"' EXIT; }
anyjob_guard
trap 'trap - EXIT; anyjob_gave_up; exit 143' TERM

anyjob_begin_setup() {
    # `module` is a shell function, which not every path to here passes on.
    if ! type module >/dev/null 2>&1 && [ -r /etc/profile ]; then
        local path=$PATH here=$PWD
        . /etc/profile >/dev/null 2>&1 </dev/null
        PATH=$path:$PATH
        builtin cd -- "$here" || exit
    fi
    anyjob_depth=$((${#BASH_SOURCE[@]} - 1))
}

# The line before may have set a trap of its own.
anyjob_setup_line() { anyjob_line=$1; anyjob_guard; }

# What fails inside a sourced file is that file's business.
anyjob_setup_error() {
    [ $((${#BASH_SOURCE[@]} - 1)) != "$anyjob_depth" ] ||
        anyjob_fail "setup line $anyjob_line failed with status $1; see the job's standard error"
}

anyjob_find() {
    type -P -- "$1" >/dev/null && return
    case $1 in
    */*) [ -e "$1" ] && anyjob_fail "cannot run $1: Permission denied" ;;
    esac
    anyjob_fail "cannot run $1: No such file or directory"
}
