"""Ties a user's key to one submission, and lets one client at a time send its jobs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from anyjob._model.errors import TryLater
from anyjob._runtime.store.layout import create_once, new_client_name, text_of, unwritable

ABANDONED = 900.0
"""Seconds of silence after which a client on another host counts as dead. Far above any command's deadline."""


def _process(pid: int) -> str | None:
    """What tells this process from a later one with the same number, or None if it has ended."""
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except FileNotFoundError:
        return "unknown"  # A system without /proc.
    except OSError:
        return None
    return None if fields[0] == b"Z" else fields[19].decode()


def _place() -> str:
    """Process numbers mean something only on one host, and in one container."""
    with suppress(OSError):
        return f"{os.uname().nodename}/{os.stat('/proc/self/ns/pid').st_ino}"
    return os.uname().nodename


def this_client() -> str:
    return f"{os.getpid()} {_process(os.getpid())} {_place()}"


def is_gone(client: str, last_heard: float) -> bool:
    pid, start, place = [*client.partition("\n")[0].split(" ", 2), "", ""][:3]
    if place == _place() and pid.isdigit():
        return _process(int(pid)) != start
    return time.time() - last_heard > ABANDONED


class Key:
    def __init__(self, directory: str, key: str) -> None:
        import hashlib  # Slow to import, and most jobs have no key.

        self._directory = directory
        self._path = os.path.join(directory, hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:32])
        self._lease: str | None = None

    def submission(self) -> str | None:
        with suppress(FileNotFoundError):
            return text_of(self._path)
        return None

    def bind(self, submission: str) -> str:
        """Returns the submission that the key belongs to, which is another if that came first."""
        try:
            return create_once(self._path, submission, durable=True)
        except OSError as error:
            raise unwritable(error, self._directory) from error

    def free(self, *, leases: bool = False) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)
            for generation in count() if leases else ():
                os.unlink(f"{self._path}.lease{generation}")

    @contextmanager
    def leased(self) -> Iterator[None]:
        """A dead client's lease is never removed, which two clients could both do. The next number is taken."""
        mine = f"{this_client()}\n{new_client_name()}"
        for generation in count():
            path = f"{self._path}.lease{generation}"
            try:
                holder = create_once(path, mine)
                if holder == mine:
                    break
                # Read again: a holder that lets go and then exits has not died holding it.
                if is_gone(holder, os.stat(path).st_mtime) and text_of(path) == holder:
                    continue
            except FileNotFoundError:
                pass
            except OSError as error:
                raise unwritable(error, self._directory) from error
            raise TryLater("Another client is sending the jobs with this key.")
        self._lease = path
        try:
            yield
        finally:
            os.unlink(path)

    def renew(self) -> None:
        if self._lease:
            os.utime(self._lease)


def was_made(directory: str, submission: str, key: str | None) -> bool:
    """A submission that lost the race for its key, or gave it up, never was."""
    return key is None or Key(directory, key).submission() == submission
