"""Copies files and directories from the client to the target."""

import io
import os
import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from itertools import groupby

from anyjob.adaptor import Command, Transport
from anyjob.kit._download import download
from anyjob.kit._ranges import batches
from anyjob.kit._transfer import AT_ONCE, PATIENCE, PIECE, Item, Transfers, check, items_here, reported

# Adds its input to a draft, which the last piece puts in its place. A file that is replaced keeps its mode.
_WRITE = """to=$1 name=$2 from=$3 until=$4 private=$5 executable=$6 last=$7
[ ! -L "$to" ] || to=$(readlink -f "$to") || exit; draft=${to%/*}/$name
fail() { rm -f "$draft"; echo "$1" >&2; exit 1; }
[ ! -e "$to" ] || [ -f "$to" ] || fail "$to is there already, and is not a plain file"
[ -d "${to%/*}/" ] || mkdir -p -- "${to%/*}" || exit
[ "$private" = 0 ] || umask 077
if [ "$from" = 0 ]; then
    [ ! -e "$draft" ] || rm -f "$draft"
    [ ! -e "$to" ] || (umask 077; : >"$draft")
fi
cat >>"$draft" || fail "it cannot be written"
[ $(wc -c <"$draft") = "$until" ] || fail "a piece of it was lost"
[ "$last" = 1 ] || exit 0
if [ "$private" = 0 ] && [ -e "$to" ]; then chmod "$(stat -c %a "$to" 2>/dev/null || stat -f %Lp "$to")" "$draft"; fi
{ [ "$executable" = 0 ] || chmod +x "$draft"; } && mv -f "$draft" "$to" || fail "it cannot be put in its place"
"""
# Prints the umask, and then where each of these directories really is.
_RESOLVE = r"""start=$PWD CDPATH=; printf '%s\0' "$(umask)"
for directory do
    { [ -d "$directory" ] || mkdir -p -- "$directory"; } && cd -P -- "$directory" || exit
    printf '%s\0' "$PWD"; cd "$start"
done"""
# Prints + and each of these paths that exists, and then = and each that is a file with the mode of a new one.
_EXISTING = r"""some=
for name do if [ -e "$name" ] || [ -L "$name" ]; then some=1; printf '+%s\0' "$name"; fi; done
[ -z "$some" ] || find "$@" -prune -type f -perm "$(printf %o $((0666 & ~0$(umask))))" -exec printf '=%s\0' {} +
exit 0"""
_UNPACK = "unset TAR_OPTIONS; cd / && exec tar -xmof -"
_MOVE_UP = 'cd "$1" && shift && exec mv -f -- "$@" ..'


def upload(transport: Transport, transfers: Transfers, label: str) -> Iterator[None]:
    """Yields between pieces of work.

    Drafts are named after `label`, so that a second try takes over what an outage left of the first.
    """
    if transport.local:
        yield from download(transport, transfers)
        return
    items = [item for transfer in transfers for item in items_here(*transfer)]
    _make_directories(transport, [item for item in items if item.is_directory])
    for files in _loads([item for item in items if not item.is_directory]):
        left = _send_together(transport, files, f".anyjob-{label}.parts") if len(files) > 1 else files
        yield from _send_each(transport, left, f".anyjob-{label}.part")
        yield


def _make_directories(transport: Transport, directories: Sequence[Item]) -> None:
    for public, alike in groupby(directories, lambda item: item.public):
        for some in batches(list(alike), AT_ONCE):
            mkdir = Command(["mkdir", "-p", *([] if public else ["-m700"]), "--", *(item.destination for item in some)])
            check(transport.run([mkdir])[0], some[0].source)


def _loads(files: Sequence[Item]) -> Iterator[list[Item]]:
    """As many files as take up less than a piece, or one that takes more."""
    load: list[Item] = []
    size = 0
    for item in files:
        if load and (len(load) == AT_ONCE or size + item.size >= PIECE):
            yield load
            load, size = [], 0
        load.append(item)
        size += item.size
    if load:
        yield load


def _send_together(transport: Transport, files: Sequence[Item], draft: str) -> Sequence[Item]:
    """A short cut: one archive fills a draft directory beside each destination, and `mv` empties those.

    Returns the files that it leaves to `_send_each`: those that replace a link or a file with a mode of its
    own, or all if anything fails.
    """
    folders = list(dict.fromkeys(_folder(item) for item in files))
    destinations = [item.destination for item in files]
    resolved, existing = transport.run([Command.shell(_RESOLVE, *folders), Command.shell(_EXISTING, *destinations)])
    if resolved.status != 0 or existing.status != 0:
        return files
    umask, *real_folders = os.fsdecode(resolved.stdout).split("\0")[:-1]
    listed = set(os.fsdecode(existing.stdout).split("\0"))
    draft_in = {folder: posixpath.join(real, draft) for folder, real in zip(folders, real_folders, strict=True)}
    drafts: dict[str, dict[str, Item]] = {}
    left = []
    for item in files:
        if f"+{item.destination}" in listed and f"={item.destination}" not in listed:
            left.append(item)
        else:
            drafts.setdefault(draft_in[_folder(item)], {})[posixpath.basename(item.destination)] = item
    if not drafts:
        return left
    (unpacked,) = transport.feed([Command.shell(_UNPACK, stdin=_archive(drafts, int(umask, 8)), timeout=PATIENCE)])
    moves = [Command.shell(_MOVE_UP, path, *names) for path, names in drafts.items() if unpacked.status == 0]
    results = transport.run([*moves, Command(["rm", "-rf", "--", *drafts])])
    return left if all(result.status == 0 for result in (unpacked, *results)) else files


def _folder(item: Item) -> str:
    return posixpath.dirname(item.destination) or "."


def _archive(drafts: dict[str, dict[str, Item]], umask: int) -> bytes:
    packed = io.BytesIO()
    with tarfile.TarFile(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, items in drafts.items():
            for name, item in items.items():
                with reported(item.source), open(item.source, "rb") as file:
                    member = tarfile.TarInfo(f"{path[1:]}/{name}")
                    member.size = os.fstat(file.fileno()).st_size
                    member.mode = item.mode & ~umask  # Root's tar would not apply it.
                    archive.addfile(member, file)
    return packed.getvalue()


def _send_each(transport: Transport, files: Sequence[Item], draft: str) -> Iterator[None]:
    """Takes one of `_loads`, so last pieces can wait for each other."""
    last_pieces = []
    for item in files:
        with reported(item.source), open(item.source, "rb") as file:
            while len((write := _next_write(item, file, draft)).stdin) == PIECE:
                check(transport.feed([write])[0], item.source)
                yield
        last_pieces.append(write)
    for item, result in zip(files, transport.feed(last_pieces) if files else (), strict=True):
        check(result, item.source)


def _next_write(item: Item, file: io.BufferedReader, draft: str) -> Command:
    start, piece = file.tell(), file.read(PIECE)
    numbers = start, start + len(piece), not item.public, item.executable, len(piece) < PIECE
    return Command.shell(_WRITE, item.destination, draft, *(f"{n:d}" for n in numbers), stdin=piece, timeout=PATIENCE)
