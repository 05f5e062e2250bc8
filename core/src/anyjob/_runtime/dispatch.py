"""Gets the jobs of one submission to the back end, each exactly once.

A token is saved before every call. A job whose answer was lost is sent again only after the
adaptor has made sure that the first copy can never run.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from anyjob._model.capability import Capability
from anyjob._model.errors import AuthenticationFailed, Error, QueueFull, SubmissionInDoubt, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime.backend import AdaptorFault, Backend
from anyjob._runtime.entries import Entry, Group, token_of
from anyjob._runtime.ledger import Change, Ledger
from anyjob._runtime.tracking import Track, advance
from anyjob.adaptor import Accepted, Answer, InDoubt, Observed, Rejected, Starts, Submission


class Dispatch:
    def __init__(self, group: Group, backend: Backend, ledger: Ledger, on_sent: Callable[[list[Entry]], None]) -> None:
        self.group = group
        self._backend = backend
        self._ledger = ledger
        self._on_sent = on_sent
        self._batch: int | None = None
        self.rejection: Error | None = None
        self.take_stock()

    def take_stock(self) -> None:
        waiting = [entry for entry in self.group.entries.values() if not entry.final]
        self._unsent = deque(entry for entry in waiting if entry.token is None)
        self._doubtful = [entry for entry in waiting if entry.token and entry.native_id is None]
        self._active = [entry for entry in waiting if entry.native_id is not None]
        self._unstarted = [entry for entry in self._active if not entry.started]

    @property
    def finished(self) -> bool:
        return not (self._unsent or self._doubtful or self._unstarted)

    @property
    def in_doubt(self) -> bool:
        return bool(self._doubtful)

    def attempt(self) -> Error | None:
        """Send all that can be sent now. Returns what is in the way, unless that is just the slot limit."""
        try:
            self._settle_doubts()
            self._start()
            while entries := self._next_batch():
                try:
                    self._send(entries)
                except QueueFull:
                    # Sites count an array's tasks against the cap, so a smaller batch may still fit.
                    if len(entries) == 1:
                        raise
                    self._batch = len(entries) // 2
                finally:
                    self._start()
        except Error as error:
            return error
        return None

    def room_freed(self, jobs: int) -> None:
        if self._batch is not None:
            self._batch = max(jobs, self._batch)

    def _next_batch(self) -> list[Entry]:
        while self._unsent and self._unsent[0].final:
            self._unsent.popleft()
        size = min(len(self._unsent), self._batch or len(self._unsent))
        if size > 1:
            size = min(size, self._backend.call("largest_batch"))
        if (limit := self.group.submission.slot_limit) and size:
            self._active = [entry for entry in self._active if not entry.final]
            if Capability.SLOT_LIMIT not in self._backend.capabilities:
                size = min(size, limit - len(self._active))
        entries = [self._unsent.popleft() for _ in range(size)]
        return [entry for entry in entries if not entry.final]

    def _submission(self) -> Submission:
        submission = self.group.submission
        latest = self._active[-submission.slot_limit :] if submission.slot_limit else ()
        return submission._replace(earlier=tuple(entry.native_id or "" for entry in latest)) if latest else submission

    def _send(self, entries: list[Entry]) -> None:
        journal = self._ledger.journal
        call = journal.new_name()
        journal.sending(entries, call)
        try:
            journal.flush(durable=self.group.key is not None)
        except Error:
            journal.note("unsent", entries, call=call)
            self._unsent.extendleft(reversed(entries))
            raise
        for entry in entries:
            entry.token = token_of(call, entry)
        self._doubtful = entries
        submission = self._submission()
        answers: Sequence[Answer]
        try:
            answers = self._backend.call_each("submit", [entry.request(submission) for entry in entries])
        except AdaptorFault as fault:
            answers = [InDoubt(str(fault))] * len(entries)
        except Error as error:
            answers = [Rejected(error)] * len(entries)
        self._take(entries, answers)

    def _settle_doubts(self) -> None:
        calls: dict[str, list[Entry]] = {}
        for entry in self._doubtful:
            calls.setdefault(_call_of(entry), []).append(entry)
        for entries in calls.values():
            if Capability.FIND not in self._backend.capabilities:
                raise _doubt(self._backend, entries, "the answer was lost")
            answers = self._backend.call_each("find", [entry.request() for entry in entries])
            self._take(entries, answers, sought=True)

    def _take(self, entries: list[Entry], answers: Sequence[Answer], *, sought: bool = False) -> None:
        call = _call_of(entries[0])
        accepted: dict[int, tuple[Observed | None, list[Entry]]] = {}
        changes: list[Change] = []
        doubtful, withdrawn, again = [], [], []
        trouble: Error | None = None
        reason = ""
        for entry, answer in zip(entries, answers, strict=True):
            if isinstance(answer, Accepted):
                entry.native_id, entry.handle = answer.native_id, answer.handle
                accepted.setdefault(id(answer.observed), (answer.observed, []))[1].append(entry)
            elif not isinstance(answer, Rejected):
                doubtful.append(entry)
                reason = answer.reason if isinstance(answer, InDoubt) else f"the adaptor answered {answer!r}"
            else:
                entry.token = None
                withdrawn.append(entry)
                if isinstance(answer.error, TryLater | AuthenticationFailed):
                    again.append(entry)
                    trouble = None if sought else answer.error
                else:
                    self.rejection = self.rejection or answer.error
                    failed = JobInfo(State.FAILED, cause=Cause.START_FAILURE, message=str(answer.error))
                    changes.append((entry, Track(failed)))
        asked = set(entries) if len(entries) < len(self._doubtful) else None
        self._doubtful = [e for e in self._doubtful if e not in asked] + doubtful if asked else doubtful
        self._unsent.extendleft(reversed(again))
        self._ledger.journal.note("unsent", withdrawn, call=call)
        for observed, taken in accepted.values():
            track = self._first_status(observed)
            self._ledger.journal.accepted(taken, call, track.info)
            changes += [(entry, track) for entry in taken]
            self._active += taken
            self._unstarted += taken
            self._on_sent(taken)
        self._ledger.commit(changes)
        if doubtful:
            raise _doubt(self._backend, doubtful, reason)
        if trouble:
            raise trouble

    def _first_status(self, observed: Observed | None) -> Track:
        queued = Track(JobInfo(State.RUNNING, phase=Phase.QUEUED, attempts=1, submitted=datetime.now(UTC)))
        if observed is None:
            return queued
        first = advance(queued, observed, self._backend.kind.states(), 0, 0)
        # A verdict is left to the status call, after which the job is tidied up too.
        return Track(replace(queued.info)) if first.info.state.final else first

    def _start(self) -> None:
        entries = [entry for entry in self._unstarted if not entry.final]
        if entries and issubclass(self._backend.kind, Starts):
            self._ledger.journal.flush(durable=True)
            refusals = self._backend.call_each("start", [entry.ref() for entry in entries])
            self._unstarted = [e for e, refusal in zip(entries, refusals, strict=True) if refusal]
            started = [e for e, refusal in zip(entries, refusals, strict=True) if not refusal]
            for entry in started:
                entry.started = True
            self._ledger.journal.note("started", started)
            self._ledger.journal.try_flush()
            if refusal := next(filter(None, refusals), None):
                raise refusal
        self._unstarted = []


def _call_of(entry: Entry) -> str:
    return (entry.token or "").partition(".")[0]


def _doubt(backend: Backend, entries: Sequence[Entry], reason: str) -> SubmissionInDoubt:
    which = "the job" if len(entries) == 1 else f"{len(entries)} jobs"
    return SubmissionInDoubt(
        f"{backend.url} may or may not have accepted {which}: {reason.rstrip('.')}. "
        f"Look for the token {_call_of(entries[0])} there before submitting again."
    )
