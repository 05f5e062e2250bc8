anyjob_home=$PWD
anyjob_note() { printf 'anyjob: %s: %s\n' "$1" "${2//$'\n'/ }" >>"$anyjob_home/anyjob.log"; }

# Arguments: source and destination. A directory is merged into one that exists, and otherwise moves whole.
# A file that is replaced keeps its mode.
anyjob_place() {
    local entry draft to=$2
    if [[ $to != /*[!/] || -L $to || ! -d ${to%/*} ]]; then
        to=$(realpath -m -- "$to" && echo .) && to=${to%??} && mkdir -p -- "${to%/*}/" || return
    fi
    if [[ -d $1 && -d $to ]]; then
        for entry in "$1"/*; do anyjob_place "$entry" "$to/${entry##*/}" || return; done
    else
        draft=${to%/*}/.anyjob-${anyjob_home##*/}.part
        [[ ! -e $draft ]] || rm -rf -- "$draft"
        [[ ! -f $1 || ! -f $to ]] || chmod --reference="$to" -- "$1"
        mv -T -- "$1" "$draft" && mv -fT -- "$draft" "$to" || { rm -rf -- "$draft"; return 1; }
    fi
}

anyjob_unpack() {
    # A missing working directory is reported later, as a start failure.
    cd -- "$anyjob_directory" 2>/dev/null || return 0
    if ((${#anyjob_inputs[@]})); then
        local number unpacked=$anyjob_home/anyjob-in
        shopt -s dotglob nullglob
        mkdir -p "$unpacked" && tar -xpf "$unpacked.tar" --no-same-owner -C "$unpacked" || return
        find "$unpacked" -type d ! -perm -700 -exec chmod u+rwx {} \;
        for number in "${!anyjob_inputs[@]}"; do
            anyjob_place "$unpacked/$number" "${anyjob_inputs[number]}" || return
        done
        rm -rf "$unpacked" "$unpacked.tar"
    fi
    [ -z "$anyjob_program" ] || [ -x "$anyjob_program" ] || chmod u+x -- "$anyjob_program"
}

# The nth output is named n.
anyjob_pack() {
    local number links
    links=$(mktemp -d) || return
    for number in "${!anyjob_outputs[@]}"; do
        case ${anyjob_outputs[number]} in
        /*) ln -s -- "${anyjob_outputs[number]}" "$links/$number" ;;
        *) ln -s -- "$PWD/${anyjob_outputs[number]}" "$links/$number" ;;
        esac
        # tar would follow a link that leads back until the disk is full.
        if LC_ALL=C find -L "$links/$number" 2>&1 >/dev/null | grep -q 'loop detected'; then
            echo "${anyjob_outputs[number]}: a link in it leads in a circle" >&2
            rm "$links/$number" && mkdir "$links/$number"
        fi
    done
    LC_ALL=C tar -chf "$anyjob_home/anyjob-out.tar" --hard-dereference --warning=no-file-changed \
        --exclude='anyjob-out.tar' --exclude='anyjob-out.log' -C "$links" "${!anyjob_outputs[@]}"
    rm -rf "$links"
}
