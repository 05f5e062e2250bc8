# HTCondor runs this file, which runs itself again for the part below: the program's own script.

anyjob_fingerprints() { find anyjob.work -type f -printf '%i %T@ %p\0'; }

# The job gets a directory that holds nothing of HTCondor's, so that all it makes there can go back.
anyjob_unpack() {
    local entry
    mkdir -p anyjob.work
    for entry in *; do
        case $entry in anyjob.* | _condor_* | tmp | var | "${0##*/}") continue ;; esac
        # Empty directories are the site's mount points.
        [ -z "$(ls -A -- "$entry")" ] || [ "$entry" -ef "$X509_USER_PROXY" ] || mv -- "$entry" anyjob.work
    done
    # A change shows in an input's time, however coarse the clock.
    find anyjob.work -type f -exec touch -d '-1 minute' {} +
    anyjob_fingerprints >anyjob.inputs
}

# Arguments: the paths to send back; without any, all that is new. On failure there is no anyjob.back, which
# HTCondor reports. Unchanged inputs stay behind, as other jobs may be reading the originals.
anyjob_pack() {
    local file path
    local -A input
    while IFS= read -rd '' file; do input[x$file]=1; done <anyjob.inputs
    anyjob_fingerprints >anyjob.outputs
    while IFS= read -rd '' file; do
        [ -z "${input[x$file]}" ] || printf '%s\0' "${file#* * }"
    done <anyjob.outputs | xargs -0 rm -f
    if (($# == 0)); then mv anyjob.work anyjob.part; else mkdir anyjob.part; fi || return
    for path; do
        file=anyjob.part/$path
        if [ -e "anyjob.work/$path" ]; then
            mkdir -p "${file%/*}" || return
            # Links are followed if they all can be. Hard links make the copy free.
            cp -RLlfT "anyjob.work/$path" "$file" 2>/dev/null ||
                { rm -rf "$file" && cp -RPT "anyjob.work/$path" "$file"; } || return
        fi
    done
    # HTCondor skips a broken link in silence, and holds the job for one to a directory.
    find anyjob.part -type d -exec chmod u+rwx {} + -o \
        -type l ! -xtype f -printf 'anyjob: left behind: %P\n' -delete | sed -n 1p >>anyjob.log
    mkdir anyjob.back || return
    rmdir anyjob.part 2>/dev/null && return
    echo "anyjob: sent back" >>anyjob.log
    mv anyjob.part "anyjob.back/$anyjob_box" || rmdir anyjob.back
}

# HTCondor streams from a pipe, and drops what is still in that when the job exits. `read -t 0` looks and takes nothing.
anyjob_drain() {
    local pipe=/dev/fd/$1 deadline=$((SECONDS + 600))
    [ -p "$pipe" ] || return
    [ -r "$pipe" ] || sleep 1
    while read -t 0 <"$pipe" && ((SECONDS < deadline)); do sleep 0.02; done
}

if (($# == 2)); then
    export ANYJOB_POSITION=$1
    anyjob_box=$2 anyjob_wanted=() anyjob_merged=
    anyjob_settings "$1"
    : >anyjob.log
    [ -z "$anyjob_sandbox" ] || anyjob_unpack
    # HTCondor sends SIGTERM to this process alone. A process group lets it reach the program and its children.
    set -m
    (
        [ -z "$anyjob_merged" ] || exec 2>&1
        anyjob_environment
        exec "$BASH" "$0"
    ) &
    anyjob_child=$!
    set +m
    trap 'kill -s TERM -- -$anyjob_child' TERM
    {
        while wait $anyjob_child; anyjob_status=$?; kill -0 $anyjob_child; do :; done
        kill -s KILL -- -$anyjob_child # What it has left running could keep the pipes full.
    } 2>/dev/null
    if [ -n "$anyjob_sandbox" ]; then
        echo "anyjob: sandbox" >>anyjob.log
        anyjob_pack "${anyjob_wanted[@]}"
    fi
    { anyjob_drain 3; anyjob_drain 4; } 3>&1 4>&2 2>/dev/null
    exit $anyjob_status
fi
