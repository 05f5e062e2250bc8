"""What copying to and from the target have in common: the files on the client's side.

Each file is written under another name and then renamed, so that none is ever seen half written.
Links are followed, and a directory is merged into one that exists.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from anyjob._model.errors import DoesNotExist, NoSuccess, TryLater
from anyjob.adaptor import Result

Transfers = Sequence[tuple[str, str]]
"""Sources and their destinations."""
PIECE = 1 << 22
AT_ONCE = 500
"""So many paths fit into one command."""
PATIENCE = 600


class Item(NamedTuple):
    """A directory, a file or a broken link."""

    source: str
    destination: str
    is_directory: bool
    executable: bool
    public: bool
    """Everyone may read it."""
    size: int = 0
    """Known only on the client."""

    @property
    def mode(self) -> int:
        """For its copy, before the umask."""
        return (0o777 if self.is_directory or self.executable else 0o666) & (0o777 if self.public else 0o700)


def walk(path: str, name: str) -> Iterator[tuple[str, str, os.stat_result]]:
    """This and all below it, parents first, each with its name under `name`. Only a broken link shows as a link."""
    try:
        facts = os.stat(path)
    except FileNotFoundError:
        facts = os.lstat(path)
    yield path, name, facts
    if stat.S_ISDIR(facts.st_mode):
        for entry in sorted(os.listdir(path)):
            yield from walk(os.path.join(path, entry), f"{name}/{entry}")


def items_here(source: str, destination: str) -> list[Item]:
    """Sockets, pipes and devices inside a directory hold nothing to copy."""
    if not os.path.exists(source):
        raise DoesNotExist(f"Cannot copy {source}: No such file or directory.")
    items = []
    with reported(source):
        for path, name, facts in walk(source, destination.rstrip("/")):
            mode = facts.st_mode
            if stat.S_IFMT(mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                items.append(
                    Item(path, name, stat.S_ISDIR(mode), bool(mode & 0o100), mode & 0o44 == 0o44, facts.st_size)
                )
    if not items:
        raise NoSuccess(f"Cannot copy {source}: it is neither a file nor a directory.")
    return items


@contextmanager
def whole_file(destination: str, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file on the client that appears under this name only if the block ends well. Raises `OSError`.

    Links are followed, parents are created, and a file that is replaced becomes readable to nobody new.
    """
    if os.path.islink(destination) or not os.path.isdir(os.path.dirname(destination)):
        destination = os.path.realpath(destination)
        os.makedirs(os.path.dirname(destination), exist_ok=True)
    if os.path.exists(destination):
        if not os.path.isfile(destination):
            raise FileExistsError(errno.EEXIST, "it is there already, and is not a plain file", destination)
        mode &= os.stat(destination).st_mode | 0o100
    draft = f"{os.path.dirname(destination)}/.anyjob-{os.urandom(6).hex()}.part"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
        os.replace(draft, destination)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise


def check(result: Result, source: str) -> Result:
    if result.status != 0:
        raise (TryLater if result.status is None else NoSuccess)(f"Cannot copy {source}: {result.complaint}")
    return result


@contextmanager
def reported(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoSuccess(f"Cannot copy {source}: {error.filename2 or error.filename}: {error.strerror}.") from error
