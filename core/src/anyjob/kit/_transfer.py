"""Copies files and directories between the client and the target.

Each file is written under another name and then renamed, so that none is ever seen half written.
Links are followed, and a directory is merged into one that exists. All yield between pieces of work.
"""

import base64
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from anyjob._model.errors import DoesNotExist, NoSuccess, TryLater
from anyjob.adaptor import Command, Result, Transport
from anyjob.kit._local import LocalTransport
from anyjob.kit._ranges import batches

_PIECE = 1 << 22
_SMALL = 1 << 16
_PATIENCE = 600
# A letter goes before each path: d, x (executable) or f, in capitals unless all may read it.
_LIST = r"""[ -e "$1" ] || exit 44
exec find -L "$1" -type d -perm -044 -exec printf 'd%s\0' {} + -o -type d -exec printf 'D%s\0' {} + \
    -o -type f -perm -144 -exec printf 'x%s\0' {} + -o -type f -perm -100 -exec printf 'X%s\0' {} + \
    -o -type f -perm -044 -exec printf 'f%s\0' {} + -o -type f -exec printf 'F%s\0' {} +"""
_MODES = {"d": 0o777, "D": 0o700, "x": 0o777, "X": 0o700, "f": 0o666, "F": 0o600}
# Arguments: the draft, the umask if it is private, and with the last piece its destination, earlier length and mode.
_WRITE = """[ -z "$2" ] || umask "$2"
fail() { rm -f "$1"; echo "$2" >&2; exit 1; }
[ "${4:-0}" = 0 ] || [ $(wc -c <"$1") = "$4" ] || fail "$1" "a piece of it was lost"
base64 -d >>"$1" || fail "$1" "it cannot be written"
[ -n "$3" ] || exit 0
[ ! -d "$3" ] || fail "$1" "$3 is a directory"
{ [ -z "$5" ] || chmod "$5" "$1"; } && mv -f "$1" "$3" || fail "$1" "it cannot be put in its place"
"""


class Item(NamedTuple):
    kind: str
    source: str
    destination: str


def download(transport: Transport, source: str, destination: str) -> Iterator[None]:
    if transport.local and os.path.exists(source) and os.path.realpath(source) == os.path.realpath(destination):
        return
    directories, files = _list(transport, source, destination)
    with _reported(source):
        os.makedirs(posixpath.dirname(destination.rstrip("/")), exist_ok=True)
        for directory in directories:
            os.makedirs(directory.destination, _MODES[directory.kind], exist_ok=True)
        for some in batches(files, 100):
            for item, start in zip(some, transport.read([item.source for item in some], 0, _SMALL), strict=True):
                yield from _receive(transport, item, start)
            yield


def upload(transport: Transport, source: str, destination: str) -> Iterator[None]:
    if transport.local:
        yield from download(transport, source, destination)
        return
    directories, files = _list(LocalTransport(transport.url, {}), source, destination)
    commands = [Command(["mkdir", "-p", "--", posixpath.dirname(destination.rstrip("/"))])]
    commands += [
        Command(["mkdir", "-p", *["-m700"] * (item.kind == "D"), "--", item.destination]) for item in directories
    ]
    with _reported(source):
        for item in files:
            for command in _sending(item):
                commands.append(command)
                if len(commands) >= 200 or sum(len(command.stdin) for command in commands) >= _PIECE:
                    _check(transport.run(commands), source)
                    commands = []
                    yield
    _check(transport.run(commands) if commands else [], source)


def _list(transport: Transport, source: str, destination: str) -> tuple[list[Item], list[Item]]:
    source, destination = source.rstrip("/") or "/", destination.rstrip("/")
    (result,) = transport.run([Command.shell(_LIST, source, timeout=_PATIENCE)])
    if result.status == 44:
        raise DoesNotExist(f"Cannot copy {source}: No such file or directory.")
    _check([result], source)
    items = []
    for line in sorted(os.fsdecode(result.stdout).split("\0")[:-1], key=lambda line: line[1:]):
        rest = line[1:].removeprefix(source)
        if line[:1] not in _MODES or rest[:1] not in ("", "/") or ".." in rest.split("/"):
            raise NoSuccess(f"Cannot copy {source}: its listing has {line[1:]!r}, which lies outside it.")
        items.append(Item(line[0], line[1:], destination + rest))
    if not items:
        raise NoSuccess(f"Cannot copy {source}: it is neither a file nor a directory.")
    return [item for item in items if item.kind in "dD"], [item for item in items if item.kind not in "dD"]


def _draft(destination: str) -> str:
    return f"{posixpath.dirname(destination)}/.anyjob-{os.urandom(6).hex()}.part"


def _receive(transport: Transport, item: Item, data: bytes | None) -> Iterator[None]:
    draft, asked = _draft(item.destination), _SMALL
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _MODES[item.kind]), "wb") as file:
            while data is not None and file.write(data) == asked:
                yield
                (data,), asked = transport.read([item.source], file.tell(), _PIECE), _PIECE
        if data is None:
            raise DoesNotExist(f"Cannot copy {item.source}: it went while it was being read.")
        os.replace(draft, item.destination)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _sending(item: Item) -> Iterator[Command]:
    draft, umask = _draft(item.destination), "077" if item.kind in "FX" else ""
    with open(item.source, "rb") as file:
        while len(data := file.read(_PIECE)) == _PIECE:
            yield Command.shell(_WRITE, draft, umask, stdin=base64.b64encode(data), timeout=_PATIENCE)
        last = item.destination, str(file.tell() - len(data)), "+x" if item.kind in "xX" else ""
    yield Command.shell(_WRITE, draft, umask, *last, stdin=base64.b64encode(data), timeout=_PATIENCE)


def _check(results: list[Result], source: str) -> None:
    for result in results:
        if result.status != 0:
            raise (TryLater if result.status is None else NoSuccess)(f"Cannot copy {source}: {result.complaint}")


@contextmanager
def _reported(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoSuccess(f"Cannot copy {source}: {error.filename2 or error.filename}: {error.strerror}.") from error
