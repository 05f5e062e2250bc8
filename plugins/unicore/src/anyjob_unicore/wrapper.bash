# Runs in the job's directory. It runs its own file again for the program, between unpacking and packing.
[ -z "$anyjob_once" ] || [ ! -e anyjob.log ] ||
    { anyjob_note "start failure" "the job was started again, and is not rerunnable"; exit 1; }
if [ -n "$anyjob_inputs" ] && [ ! -e anyjob-in.done ]; then
    anyjob_why=$(anyjob_unpack 2>&1) || { anyjob_note staging "cannot place the inputs: $anyjob_why"; exit 1; }
    : >anyjob-in.done
fi

# UNICORE serves only this directory, so a stream that goes elsewhere gets a link here.
anyjob_link() {
    [ ! -e "$2" ] || { [ -f "$2" ] && : 2>/dev/null >"$2"; } || return
    ln -sfT -- "$2" "$1"
}
[ -z "$anyjob_output" ] || anyjob_link anyjob.stdout.link "$anyjob_output"
[ -z "$anyjob_error" ] || anyjob_link anyjob.stderr.link "$anyjob_error"

trap : HUP INT TERM USR1 USR2 XCPU
# Our own standard error would get a line about a program that a signal has ended.
{ "$BASH" "$0" program 2>&3 3>&-; } 3>&2 2>/dev/null
anyjob_status=$?
if [ -n "$anyjob_outputs" ] && cd -- "$anyjob_directory" 2>/dev/null; then
    anyjob_why=$(anyjob_pack 2>&1)
    printf %s "$anyjob_why" >"$anyjob_home/anyjob-out.log"
fi
exit "$anyjob_status"
