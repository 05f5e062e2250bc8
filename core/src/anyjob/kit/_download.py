"""Copies files and directories from the target to the client."""

import io
import os
import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from anyjob._model.errors import DoesNotExist, NoSuccess
from anyjob.adaptor import Command, Transport
from anyjob.kit._ranges import batches
from anyjob.kit._transfer import AT_ONCE, PATIENCE, PIECE, Item, Transfers, check, items_here, reported, whole_file

# A letter goes before each path: d, x (executable) or f, in capitals unless all may read it, or l for a broken link.
_LIST = r"""for source do [ -e "$source" ] || exit 44; done
exec find -L "$@" -type d -perm -044 -exec printf 'd%s\0' {} + -o -type d -exec printf 'D%s\0' {} + \
    -o -type f -perm -144 -exec printf 'x%s\0' {} + -o -type f -perm -100 -exec printf 'X%s\0' {} + \
    -o -type f -perm -044 -exec printf 'f%s\0' {} + -o -type f -exec printf 'F%s\0' {} + \
    -o -type l -exec printf 'l%s\0' {} +"""
_PACK_SMALL = r"""unset TAR_OPTIONS
find -L "$@" -prune -type f -size -65537c -print0 | xargs -0 tar -chf - --"""


def download(transport: Transport, transfers: Transfers) -> Iterator[None]:
    """Yields between pieces of work. Every file that can be copied is, before the first trouble is raised."""
    troubles: list[Exception] = []
    items = [item for some in batches(transfers, AT_ONCE) for item in _items(transport, some, troubles)]
    for item in items:
        if item.is_directory:
            with _noted(troubles), reported(item.source):
                os.makedirs(item.destination, item.mode, exist_ok=True)
    for files in batches([item for item in items if not item.is_directory], AT_ONCE):
        small = small_files(transport, [item.source for item in files])
        for item in files:
            with _noted(troubles), reported(item.source), whole_file(item.destination, item.mode) as file:
                for piece in [small[item.source]] if item.source in small else _pieces(transport, item.source):
                    file.write(piece)
                    yield
    if troubles:
        raise troubles[0]


def small_files(transport: Transport, paths: Sequence[str]) -> dict[str, bytes]:
    """A short cut that saves a process for each file of up to 64 KiB. What it leaves out is for `Transport.read`."""
    # tar drops a leading slash, and all that comes before a "..".
    by_name = {path.lstrip("/"): path for path in paths if "../" not in path}
    if transport.local or len(by_name) < 2:
        return {}
    (result,) = transport.run([Command.shell(_PACK_SMALL, *by_name.values(), timeout=PATIENCE)])
    files = {}
    if result.status == 0:
        with suppress(tarfile.TarError), tarfile.TarFile(fileobj=io.BytesIO(result.stdout)) as archive:
            for member in archive:
                if member.type == tarfile.REGTYPE and member.name in by_name and not member.sparse:
                    files[by_name[member.name]] = result.stdout[member.offset_data : member.offset_data + member.size]
    return files


def _pieces(transport: Transport, path: str) -> Iterator[bytes]:
    offset = 0
    while (piece := transport.read([path], offset, PIECE)[0]) is not None:
        yield piece
        if len(piece) < PIECE:
            return
        offset += PIECE
    raise DoesNotExist(f"Cannot copy {path}: it is a broken link, or has just gone.")


def _items(transport: Transport, transfers: Transfers, troubles: list[Exception]) -> list[Item]:
    if len(transfers) > 1 and not transport.local:
        with suppress(DoesNotExist, NoSuccess):  # Then each is listed alone, so that one does not cost the others.
            return _items_there(transport, transfers)
    items = []
    for source, destination in transfers:
        with _noted(troubles):
            if not transport.local:
                items += _items_there(transport, [(source, destination)])
            elif not (os.path.exists(source) and os.path.exists(destination) and os.path.samefile(source, destination)):
                items += items_here(source, destination)
    return items


def _items_there(transport: Transport, transfers: Transfers) -> list[Item]:
    sources = [source.rstrip("/") or "/" for source, _ in transfers]
    (result,) = transport.run([Command.shell(_LIST, *sources, timeout=PATIENCE)])
    if result.status == 44:
        raise DoesNotExist(f"Cannot copy {sources[0]}: No such file or directory.")
    kinds = {line[1:]: line[:1] for line in os.fsdecode(check(result, sources[0]).stdout).split("\0")[:-1]}
    items = []
    for source, (_, destination) in zip(sources, transfers, strict=True):
        if source not in kinds:
            raise NoSuccess(f"Cannot copy {source}: it is neither a file nor a directory.")
        inside = posixpath.join(source, "")
        below = sorted(path for path in kinds if path.startswith(inside)) if kinds[source] in "dD" else []
        for path in source, *below:
            kind, parts = kinds[path], path[len(inside) :].split("/")
            if ".." in parts:
                raise NoSuccess(f"Cannot copy {source}: its listing has {path!r}, which lies outside it.")
            copy = posixpath.join(destination, *parts).rstrip("/")
            items.append(Item(path, copy, kind in "dD", kind in "xX", kind.islower()))
    return items


@contextmanager
def _noted(troubles: list[Exception]) -> Iterator[None]:
    try:
        yield
    except (DoesNotExist, NoSuccess) as error:
        troubles.append(error)
