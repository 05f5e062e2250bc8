"""Starts one job's program."""

import errno
import os
import subprocess

from anyjob_local.host.files import raw
from anyjob_local.host.tree import MARK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CannotStart(Exception):
    pass


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Launcher:
    def __init__(self, directory: str, environment: "dict[bytes, bytes]", placeholder: str) -> None:
        self._directory = directory
        self._environment = environment
        self._placeholder = placeholder

    def start(self, token: str, index: "int | None", spec: "dict[str, Any]") -> int:
        """Returns the process id, which is also that of the job's own session."""

        def filled(text: str) -> bytes:
            return raw(text if index is None else text.replace(self._placeholder, str(index)))

        directory = filled(spec["directory"])
        environment = dict(self._environment)
        environment[b"PWD"] = os.path.normpath(directory)
        environment.update((raw(name), filled(value)) for name, value in spec.get("environment", {}).items())
        environment[MARK.encode()] = raw(token)
        if "processes" in spec:
            least, most = spec["processes"]
            environment[b"ANYJOB_PROCESSES"] = b"%d" % min(max(cores(), least), most)
        if index is not None:
            environment.update({b"ANYJOB_INDEX": b"%d" % index, b"ANYJOB_INDEX_VARIABLE": b"ANYJOB_INDEX"})

        def path(name: str, default: bytes) -> bytes:
            return os.path.join(directory, filled(spec[name])) if name in spec else default

        streams: list[int] = []
        doing, subject = "enter the working directory", directory
        try:
            os.stat(directory + b"/.")
            doing, subject = "read", path("input", b"/dev/null")
            streams.append(os.open(subject, os.O_RDONLY | os.O_NONBLOCK))
            for name, suffix in ("output", "out"), ("error", "err"):
                doing, subject = "write to", path(name, self._file(token, suffix))
                streams.append(_open_output(subject, 0o666 if name in spec else 0o600))
            for stream in streams:
                os.set_blocking(stream, True)
            merged = "error" in spec and os.path.sameopenfile(streams[1], streams[2])
            argv = self._with_setup(token, spec) if "script" in spec else [filled(word) for word in spec["argv"]]
            doing, subject = "run", argv[0]
            return _spawn(argv, directory, environment, streams[0], streams[1], streams[1 if merged else 2])
        except OSError as error:
            raise CannotStart(f"cannot {doing} {subject.decode(errors='replace')}: {error.strerror}") from None
        finally:
            for stream in streams:
                os.close(stream)

    def finish(self, token: str, spec: "dict[str, Any]", *, alone: bool) -> "tuple[list[str], str]":
        """Tidies up. Returns the streams that hold no output, and why the setup lines failed, if they did."""
        empty = []
        for stream, name, suffix in ("stdout", "output", "out"), ("stderr", "error", "err"):
            try:
                if alone and name not in spec and not os.path.getsize(self._file(token, suffix)):
                    os.unlink(self._file(token, suffix))
                    empty.append(stream)
            except OSError:
                continue
        if "script" not in spec:
            return empty, ""
        try:
            os.unlink(self._file(token, "bash"))
            with open(self._file(token, "log"), encoding="utf-8", errors="replace") as file:
                os.unlink(file.name)
                return empty, file.read().split(": ", 2)[-1].strip()
        except OSError:
            return empty, ""

    def _with_setup(self, token: str, spec: "dict[str, Any]") -> "list[bytes]":
        script = self._file(token, "bash")
        with open(os.open(script, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(raw(spec["script"]))
        return [_bash(), script, self._file(token, "log")]

    def _file(self, token: str, suffix: str) -> bytes:
        return raw(f"{self._directory}/{token}.{suffix}")


def _bash() -> bytes:
    """From our own PATH, as the job may have been given one without it."""
    candidates = (raw(os.path.join(folder, "bash")) for folder in os.get_exec_path())
    return next((path for path in candidates if os.access(path, os.X_OK)), b"/bin/bash")


def _open_output(path: bytes, mode: int) -> int:
    # Without blocking: a named pipe with no reader must not stop the other jobs.
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
    try:
        return os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags, mode)


def _spawn(argv: "list[bytes]", directory: bytes, environment: "dict[bytes, bytes]", *streams: int) -> int:
    stdin, stdout, stderr = streams
    try:
        process = subprocess.Popen(
            argv,
            cwd=directory,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            close_fds=False,
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC or argv[0] == b"/bin/sh":
            raise
        # A script without #!, which every shell would run.
        return _spawn([b"/bin/sh", b"-c", b'exec "$0" "$@"', *argv], directory, environment, *streams)
    process.returncode = 0  # The runner reaps it, with its resource usage.
    return process.pid
