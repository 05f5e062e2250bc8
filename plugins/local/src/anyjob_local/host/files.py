"""A runner's files: the pipe that requests come through, and the log that all its news goes to."""

import json
import os
import stat
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEARTBEAT = 60


def raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def whereabouts(runner: str) -> str:
    """One of "here", "elsewhere" (on another host that shares the directory) and "gone"."""
    try:
        # A client that writes to a pipe which has been removed leaves a plain file.
        with open(os.open(raw(runner + "+pipe"), os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            if stat.S_ISFIFO(os.fstat(pipe.fileno()).st_mode):
                return "here"
    except OSError:
        pass
    try:
        with open(raw(runner + "+log"), "rb") as file:
            beating = time.time() - os.fstat(file.fileno()).st_mtime < 10 * HEARTBEAT
            return "elsewhere" if beating and json.loads(file.readline())[1] != os.uname().nodename else "gone"
    except (OSError, ValueError):
        return "gone"


class Log:
    def __init__(self, runner: str) -> None:
        self._file = os.open(raw(runner + "+log"), os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        self._unwritten = bytearray()
        self.write("host", os.uname().nodename)

    def write(self, *event: object) -> None:
        self._unwritten += (json.dumps(event) + "\n").encode()

    def flush(self) -> bool:
        """With a full disk, the news is kept for the next try."""
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._file, self._unwritten)]
        except OSError:
            return False
        return True


class Follower:
    """Reads another runner's log as it grows."""

    def __init__(self, runner: str) -> None:
        self._path = raw(runner + "+log")
        self._offset = 0

    def events(self) -> "list[list[Any]]":
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                lines = file.read().split(b"\n")[:-1]
        except OSError:
            return []
        self._offset += sum(len(line) + 1 for line in lines)
        return [json.loads(line) for line in lines]


class Pipe:
    """Each line is a request, or the name of a file that holds one too long for an atomic write."""

    def __init__(self, runner: str) -> None:
        path = raw(runner + "+pipe")
        os.mkfifo(path, 0o600)
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._directory = os.path.dirname(path)
        self._unfinished = b""

    def requests(self) -> "list[dict[str, Any]]":
        *lines, self._unfinished = (self._unfinished + os.read(self.descriptor, 1 << 16)).split(b"\n")
        requests = []
        for line in lines:
            try:
                requests.append(json.loads(line if line.startswith(b"{") else self._take(line)))
            except (OSError, ValueError):
                continue  # Its sender gets no answer, and says so.
        return requests

    def _take(self, name: bytes) -> bytes:
        path = os.path.join(self._directory, name)
        with open(path, "rb") as file:
            os.unlink(path)
            return file.read()
