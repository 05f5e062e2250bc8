"""How commands and files reach the target machine."""

import binascii
import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from anyjob._model.address import ServiceURL
from anyjob._model.errors import NoSuccess, NotSupported, TryLater
from anyjob._model.values import EMPTY
from anyjob.adaptor._option import Option


class Command(NamedTuple):
    argv: Sequence[str]
    """No shell sees these, but other users of the machine can. Users' variables belong in `stdin`."""
    stdin: bytes = b""
    """Text in any encoding, without NUL."""
    environment: Mapping[str, str | None] = EMPTY
    """Changes to the transport's environment; None removes a variable."""
    timeout: float = 60.0
    inline: bool = False
    """Made by `shell`. A transport that has a shell open may run the script there, and save starting another."""

    @classmethod
    def shell(cls, script: str, *arguments: str, stdin: bytes = b"", timeout: float = 60.0) -> "Command":
        """A POSIX shell script of ours. Users' text goes into its arguments, never into the script."""
        return cls(["sh", "-c", script, "sh", *arguments], stdin, timeout=timeout, inline=True)


class Result(NamedTuple):
    status: int | None
    """None if no answer came in time: the command may or may not have had its effect."""
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """The command's own words on what went wrong, on one line."""
        words = " ".join((self.stderr or self.stdout)[-2000:].decode(errors="replace").split())
        return words or ("no answer came in time" if self.status is None else f"exit status {self.status}")


_READ = """
mark=$1 from=$2 most=$3; shift 3
for file do
    if [ ! -e "$file" ]; then printf -
    elif [ ! -r "$file" ]; then exec cat "$file"
    elif [ ! -f "$file" ] || [ ! -s "$file" ]; then printf +
    elif [ "$from" = 1 ]; then printf +; head -c "$most" "$file" || exit
    else printf +; { tail -c "+$from" "$file"; [ $? != 1 ] || echo "$mark" >&2; } | head -c "$most"
    fi
    printf %s "$mark"
done"""
_REMOVE = 'while IFS= read -r name; do printf "%s\\0" "$1/$name"; done | xargs -0 rm -f'


class Transport(ABC):
    """Only `run` and `environment` are required. The file methods are built on `run`, and take absolute paths."""

    contract: ClassVar[int]
    options: ClassVar[Mapping[str, Option]] = EMPTY
    local: ClassVar[bool] = False
    """The target is the machine that the client runs on."""

    def __init__(self, url: ServiceURL, options: Mapping[str, Any]) -> None:
        self.url = url
        self.settings = options

    def open(self) -> None:  # noqa: B027
        """Log in, prompting if need be. A connection that is lost later is made again without prompts."""

    def close(self) -> None:  # noqa: B027
        """Drop the connection."""

    def log_in(self, idle_seconds: float) -> None:
        """Leave a connection open that later processes use, until it has been idle for this long."""
        raise NotSupported(f"{self.url} has no login to keep.")

    def log_out(self) -> None:
        raise NotSupported(f"{self.url} has no login to keep.")

    @abstractmethod
    def run(self, commands: Sequence[Command]) -> list[Result]:
        """Run these in order. Raising `TryLater` or `AuthenticationFailed` says that none was started."""

    @abstractmethod
    def environment(self) -> Mapping[str, str]:
        """The variables that commands start with."""

    def feed(self, commands: Sequence[Command]) -> list[Result]:
        """Like `run`, but `stdin` may hold any bytes. A command must check that it has got them all."""
        decoding = ["sh", "-c", 'base64 -d | "$@"', "sh"]
        return self.run(
            [c._replace(argv=[*decoding, *c.argv], stdin=binascii.b2a_base64(c.stdin), inline=True) for c in commands]
        )

    def read(self, paths: Sequence[str], offset: int = 0, limit: int = 1 << 22) -> list[bytes | None]:
        """Up to `limit` bytes of each file, or None where there is no such file."""
        mark = os.urandom(8).hex()
        batches = [paths[start : start + 200] for start in range(0, len(paths), 200)]
        commands = [Command.shell(_READ, mark, str(offset + 1), str(limit), *batch) for batch in batches]
        results = self.run(commands) if commands else []
        # A pipeline hides the failure of its first command, so the script reports that with the mark.
        replies = b"".join(self._output(r._replace(status=1) if mark.encode() in r.stderr else r) for r in results)
        return [reply[1:] if reply[:1] == b"+" else None for reply in replies.split(mark.encode())[:-1]]

    def append(self, path: str, data: bytes) -> None:
        """Add text to a private file, or write it to a named pipe without waiting for a reader."""
        script = 'umask 077; if [ -p "$1" ]; then exec cat 1<>"$1"; else exec cat >>"$1"; fi'
        self._output(*self.run([Command.shell(script, path, stdin=data)]))

    def make_directory(self, path: str) -> None:
        """Make a private directory, with its parents."""
        self._output(*self.run([Command.shell('umask 077; exec mkdir -p "$1"', path)]))

    def names(self, directory: str) -> list[str]:
        """What lies in one of our own directories; nothing if it is missing."""
        listing = self._output(*self.run([Command.shell('[ ! -e "$1" ] || exec ls -A "$1"', directory)]))
        return listing.decode(errors="replace").split()

    def remove(self, directory: str, names: Sequence[str]) -> None:
        """Remove those of these files of ours that exist."""
        listed = "".join(f"{posixpath.basename(name)}\n" for name in names).encode()
        self._output(*self.run([Command.shell(_REMOVE, directory, stdin=listed)]))

    def _output(self, result: Result) -> bytes:
        if result.status != 0:
            raise (TryLater if result.status is None else NoSuccess)(f"{self.url}: {result.complaint.rstrip('.')}.")
        return result.stdout
