"""Carries commands to worker.py.

A process of its own keeps the library's crashes, hangs and threads out of the user's program, gives each service a
session although DRMAA allows one a process, and can be started with what the library needs.
"""

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import anyjob
from anyjob.adaptor import Command, Result, ServiceURL
from anyjob.kit import LocalTransport
from anyjob_drmaa import worker

# Debian's Grid Engine library brings jemalloc, which cannot be loaded into a running process without this.
_TUNABLE = "glibc.rtld.optional_static_tls=16384"
# Slurm's library gives its process's variables to each job, so those of a job that we run in are left out.
_ENCLOSING = re.compile(r"ANYJOB_(INDEX|INDEX_VARIABLE|PROCESSES)|SLURMD?_(?!CONF|JWT|SACK|DRMAA_).*")
_ERRORS: dict[int, tuple[type[anyjob.Error], str]] = {
    **dict.fromkeys([2, 6, worker.UNCLAIMED], (anyjob.TryLater, "")),
    3: (anyjob.PermissionDenied, "Ask the site."),
    **dict.fromkeys([4, 13, 14, 15, 17], (anyjob.BadParameter, "")),
    **dict.fromkeys([7, 8, 9], (anyjob.BadParameter, "Check the option `contact`.")),
    10: (anyjob.NoSuccess, "Check the variables that the scheduler's own commands need."),
    16: (anyjob.QueueFull, ""),
    **dict.fromkeys([19, 20, 21, 22], (anyjob.IncorrectState, "")),
    worker.UNLOADABLE: (anyjob.NoSuccess, "Name libdrmaa.so in the option `library` or in DRMAA_LIBRARY_PATH."),
    worker.HALF_SUBMITTED: (anyjob.SubmissionInDoubt, ""),
}


def error_for(number: int | None, diagnosis: str) -> anyjob.Error:
    kind, advice = (anyjob.TryLater, "") if number is None else _ERRORS.get(number, (anyjob.NoSuccess, ""))
    return kind(f"DRMAA: {diagnosis.rstrip('.: ') or f'error {number}'}. {advice}".strip())


def reply_in(result: Result, kind: type[Any] = dict) -> Any:
    if result.status != 0:
        raise error_for(result.status, result.complaint)
    with suppress(ValueError, RecursionError):
        if isinstance(reply := json.loads(result.text), kind):
            return reply
    raise anyjob.NoSuccess(f"The DRMAA library's answer cannot be read: {result.text[:200]!r}")


class SessionTransport(LocalTransport):
    """This machine, with one more command: `drmaa METHOD ARGUMENT...` calls a method of `worker.Session`."""

    def __init__(self, url: ServiceURL, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._worker: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._owner = os.getpid()
        self.submitted: set[str] = set()
        """The tokens of the live jobs that the present session has submitted."""

    def run(self, commands: Sequence[Command]) -> list[Result]:
        return [self._ask(c) if c.argv[0] == "drmaa" else LocalTransport.run(self, [c])[0] for c in commands]

    def close(self) -> None:
        self._stop(patience=2)

    def _ask(self, command: Command) -> Result:
        if self._owner != os.getpid() or (self._worker and self._worker[0].poll() is not None):
            self._stop(patience=0)
        process, line = self._worker = self._worker or self._start()
        try:
            line.settimeout(command.timeout)
            line.sendall(json.dumps(list(command.argv[1:])).encode() + b"\n")
            with line.makefile("rb") as replies:
                number, reply = json.loads(replies.readline())
        except (OSError, ValueError) as error:
            hung = isinstance(error, TimeoutError)
            self._stop(patience=0 if hung else 2)
            why = "gave no answer in time" if hung else f"crashed with status {process.returncode}"
            return Result(None, stderr=f"the library {why}".encode())
        except BaseException:
            self._stop(patience=2)  # Its reply would be taken for the next command's.
            raise
        return Result(number, stderr=reply.encode()) if number else Result(0, json.dumps(reply).encode())

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        library = self.settings["library"] or os.environ.get("DRMAA_LIBRARY_PATH") or "libdrmaa.so.1"
        tunables = ":".join(filter(None, [_TUNABLE, os.environ.get("GLIBC_TUNABLES")]))
        variables = {name: value for name, value in os.environ.items() if not _ENCLOSING.fullmatch(name)}
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-IS", worker.__file__, str(theirs.fileno()), library, self.settings["contact"] or ""],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**variables, "GLIBC_TUNABLES": tunables},
                start_new_session=True,  # Ctrl-C must not cut a submit short.
            )
        self._owner = os.getpid()
        return process, ours

    def _stop(self, patience: float) -> None:
        if self._worker:
            (process, line), self._worker = self._worker, None
            self.submitted.clear()
            with line:
                if self._owner == os.getpid():  # After a fork, the worker is still the parent's.
                    with suppress(OSError, subprocess.TimeoutExpired):
                        line.shutdown(socket.SHUT_RDWR)
                        process.wait(patience)
                    process.kill()
                    process.wait()
