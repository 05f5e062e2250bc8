"""The transport to the client's own machine."""

import os
import signal
import stat
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from anyjob._model.errors import NoSuccess
from anyjob.adaptor import Command, Result, Transport


class LocalTransport(Transport):
    contract = 1
    local = True

    def run(self, commands: Sequence[Command]) -> list[Result]:
        return [_run(command) for command in commands]

    feed = run

    def environment(self) -> Mapping[str, str]:
        return os.environ

    def read(self, paths: Sequence[str], offset: int = 0, limit: int = 1 << 22) -> list[bytes | None]:
        return [_read(path, offset, limit) for path in paths]

    def append(self, path: str, data: bytes) -> None:
        # Opened for reading too, so that a named pipe without a reader does not block.
        with _reported(), open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)

    def make_directory(self, path: str) -> None:
        with _reported():
            os.makedirs(path, 0o700, exist_ok=True)

    def names(self, directory: str) -> list[str]:
        with _reported(), suppress(FileNotFoundError):
            return os.listdir(directory)
        return []

    def remove(self, directory: str, names: Sequence[str]) -> None:
        for name in names:
            with _reported(), suppress(FileNotFoundError):
                os.unlink(os.path.join(directory, os.path.basename(name)))


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoSuccess(f"{error.filename or 'A file'}: {error.strerror}.") from error


def _read(path: str, offset: int, limit: int) -> bytes | None:
    with _reported(), suppress(FileNotFoundError, NotADirectoryError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            facts = os.fstat(descriptor)
            wanted = min(limit, facts.st_size - offset) if stat.S_ISREG(facts.st_mode) else 0
            return os.pread(descriptor, wanted, offset) if wanted > 0 else b""
        finally:
            os.close(descriptor)
    return None


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """A process closes its pipes just before it exits, and `Popen` would then sleep for a whole millisecond."""
        for _ in range(10):
            if self.poll() is None:
                time.sleep(0.00001)
        return super().wait(timeout)


def _run(command: Command) -> Result:
    environment = None
    if command.environment:
        environment = {k: v for k, v in {**os.environ, **command.environment}.items() if v is not None}
    try:
        # In a session of its own, so that Ctrl-C does not cut it short and a deadline ends all of it.
        process = _Process(
            command.argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        return Result(
            127 if isinstance(error, FileNotFoundError) else 126,
            stderr=os.fsencode(f"{command.argv[0]}: {error.strerror}"),
        )
    with process:
        try:
            stdout, stderr = process.communicate(command.stdin, command.timeout)
        except BaseException as error:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if isinstance(error, subprocess.TimeoutExpired):
                return Result(None, stderr=error.stderr or b"")
            raise
    return Result(process.returncode if process.returncode >= 0 else None, stdout, stderr)
