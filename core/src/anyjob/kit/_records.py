"""Exit records: what jobs say of themselves in the spool. docs/store.md gives the format."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from anyjob._model.errors import Error
from anyjob._model.states import Cause
from anyjob.adaptor import Hint, JobRef, Outcome, Transport
from anyjob.kit._lookout import Lookout, by_directory
from anyjob.kit._spool import Tail

_FULL_INBOX = 64


class Record(NamedTuple):
    """All that is known of a job's latest attempt."""

    attempt: int = 0
    started: int | None = None
    finished: int | None = None
    status: int = 0
    """As `waitpid` gives it."""
    cpu_seconds: float | None = None
    flags: str = ""
    """t: SIGTERM arrived; o, e: standard output, standard error is not empty."""
    canceled: bool = False

    def outcome(self) -> Outcome:
        times = [None if when is None else datetime.fromtimestamp(when, UTC) for when in (self.started, self.finished)]
        cpu_time = None if self.cpu_seconds is None else timedelta(seconds=self.cpu_seconds)
        outcome = Outcome(None, None, None, "", self.attempt or None, times[0], times[1], cpu_time)
        if self.finished is not None:
            signal = self.status & 0x7F
            outcome = outcome._replace(exit_code=None if signal else self.status >> 8, signal=signal or None)
            # A program that is told to stop may well clean up and exit 0.
            # One that is canceled as it starts may be hit before the script is, or only by the SIGKILL that follows.
            if "t" not in self.flags and not (self.canceled and self.status in (9, 15, 137 << 8, 143 << 8)):
                return outcome
        if self.canceled:
            return outcome._replace(cause=Cause.CANCELED_BY_USER)
        why = "was told to stop" if self.finished else "left no result"
        return outcome._replace(cause=Cause.UNDETERMINED, message=f"the job {why}, and the scheduler has forgotten it")


_NOTHING = Record()
_CANCELED = Record(canceled=True)


class Inbox:
    """The records of one client's jobs. Each reader moves them into a log of its own, to keep files few."""

    def __init__(self, transport: Transport, directory: str) -> None:
        self._transport = transport
        self._path = f"{directory}/inbox"
        self._own_log = f"log.{os.urandom(6).hex()}"
        self._other_logs: dict[str, Tail] = {}
        self._loose: set[str] = set()
        self.records: dict[str, Record] = {}
        self.hints: list[Hint] = []

    def look(self) -> None:
        # The listing comes first: what leaves it after that has been written to a log before.
        names = self._transport.names(self._path)
        loose = {name for name in names if not name.startswith("log.")}
        self._take(loose - self._loose)
        self._loose = loose
        for name in names:
            if name not in loose and name != self._own_log:
                tail = self._other_logs.setdefault(name, Tail(self._transport, f"{self._path}/{name}"))
                self._take(tail.new_lines())
        if len(loose) >= _FULL_INBOX:
            self.compact()

    def compact(self) -> None:
        if len(self._loose) > 1:
            with suppress(Error):  # With a full disk, the records simply stay where they are.
                self._write(self._loose)
                self._transport.remove(self._path, list(self._loose))
                self._loose = set()

    def note_canceled(self, tokens: Iterable[str]) -> None:
        """A scheduler may drop a waiting task without a trace, and other clients need to know why it went."""
        when = int(time.time())
        lines = [f"{token},0,cancel,{when}," for token in tokens]
        self._take(lines)
        with suppress(Error):
            self._write(lines)

    def _write(self, lines: Iterable[str]) -> None:
        self._transport.append(f"{self._path}/{self._own_log}", "\n".join(["", *lines, ""]).encode())

    def _take(self, lines: Iterable[str]) -> None:
        for line in lines:
            try:
                token, number, event, when, *details = line.split(",")
                old = self.records.get(token, _NOTHING)
                attempt = int(number)
                new = Record(attempt, canceled=old.canceled) if attempt > old.attempt else old
                if event == "cancel":
                    new = _CANCELED if old is _NOTHING else old._replace(canceled=True)
                elif attempt < old.attempt:
                    continue
                elif event == "start":
                    new = new._replace(started=int(when))
                elif event == "end":
                    status, cpu, flags = details
                    used = float(cpu) if cpu else None
                    new = new._replace(finished=int(when), status=int(status), cpu_seconds=used, flags=flags)
                if new != old or event == "quit":
                    self.records[token] = new
                    self.hints.append(Hint(token, event != "start", attempt or max(old.attempt, 1)))
            except ValueError:
                continue  # Not a record, or the torn end of a log.


class Inboxes(Lookout[Inbox]):
    """The inboxes of all the jobs that one adaptor has seen."""

    def record(self, job: JobRef) -> Record:
        return self.of(job).records.get(job.request.token, _NOTHING) if job.request else _NOTHING

    def note_canceled(self, jobs: Iterable[JobRef]) -> None:
        for directory, tokens in by_directory(jobs).items():
            self.at(directory).note_canceled(tokens)
