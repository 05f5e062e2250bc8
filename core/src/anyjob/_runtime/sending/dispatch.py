"""Gets the jobs of one submission to the back end, each exactly once.

A token is saved before every call. A job whose answer was lost is sent again only after the
adaptor has made sure that the first copy can never run.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime

from anyjob._model.capability import Capability
from anyjob._model.errors import AuthenticationFailed, Error, QueueFull, SubmissionInDoubt, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime.entries import Entry, Group, token_of
from anyjob._runtime.plugins.backend import AdaptorFault, Backend
from anyjob._runtime.sending.preflight import Preflight
from anyjob._runtime.store.ledger import Change, Ledger
from anyjob._runtime.track import Track, advance
from anyjob._runtime.tracking.dependencies import Gates
from anyjob.adaptor import Accepted, Answer, InDoubt, Observed, Rejected, Starts, Submission


class Dispatch:
    def __init__(
        self, group: Group, backend: Backend, ledger: Ledger, gates: Gates, on_sent: Callable[[list[Entry]], None]
    ) -> None:
        self.group = group
        self._backend = backend
        self._ledger = ledger
        self._preflight = Preflight(backend, ledger, gates)
        self._on_sent = on_sent
        self._key = None if group.key is None else backend.key(group.key)
        self._batch: int | None = None
        self._unsent: deque[Entry] = deque()
        self._alone = self._key is None and list(group.senders) == [ledger.journal.client]
        """No other client can know of the submission yet."""
        self.take_stock()

    @property
    def finished(self) -> bool:
        return not (self._unsent or self._doubtful or self._unstarted)

    def attempt(self, *, sending: bool = True) -> Error | None:
        """Send all that can be sent now. Returns what is in the way, unless it is of the user's own choosing."""
        try:
            with self._key.leased() if self._key and not self.finished else nullcontext():
                if not self._alone:
                    self._ledger.catch_up([self.group])
                if self._replayed != self.group.replayed:
                    self.take_stock()
                self._alone = False
                self._settle_doubts()
                self._start()
                while sending and (entries := self._next_batch()):
                    self._send_fitting(entries)
        except Error as error:
            return error
        return None

    def room_freed(self, jobs: int) -> None:
        if self._batch is not None:
            self._batch = max(jobs, self._batch)

    def give_up(self, error: Error) -> None:
        """Send no more. Without a key nobody can do so later, so the unsent jobs must not stay NEW."""
        unsent, self._unsent = self._unsent, deque()
        if self._key is None:
            self._ledger.commit([(entry, _rejected(error)) for entry in unsent])

    def take_stock(self) -> None:
        waiting = [entry for entry in self.group.entries.values() if not entry.final]
        for entry in waiting:
            if entry.track.info.state is State.NEW:
                entry.native_id = None  # An interrupt came before the answer was saved.
        self._replayed = self.group.replayed
        self._unsent = deque(entry for entry in waiting if entry.token is None)
        self._doubtful = [entry for entry in waiting if entry.token and entry.native_id is None]
        self._active = [entry for entry in waiting if entry.native_id is not None]
        self._unstarted = [entry for entry in self._active if not entry.started and self._two_phase]

    @property
    def _two_phase(self) -> bool:
        return issubclass(self._backend.kind, Starts)

    def _next_batch(self) -> list[Entry]:
        size = 0 if self.group.paused else min(len(self._unsent), self._batch or len(self._unsent))
        if size > 1:
            size = min(size, self._backend.call("largest_batch"))
        if (limit := self.group.submission.slot_limit) and size:
            self._active = [entry for entry in self._active if not entry.final]
            native = Capability.SLOT_LIMIT in self._backend.capabilities
            coming = self.group.submission, self._unsent[0].description, len(self._active)
            if not (native and self._backend.call("keeps_limit", *coming)):
                size = min(size, limit - len(self._active))
        return self._preflight.take(self._unsent, size)

    def _send_fitting(self, entries: list[Entry]) -> None:
        try:
            self._send(entries)
        except QueueFull:
            # Sites count an array's tasks against their cap, so a smaller batch may still fit.
            if len(entries) == 1:
                raise
            self._batch = len(entries) // 2
        self._start()

    def _submission(self) -> Submission:
        submission = self.group.submission
        latest = self._active[-submission.slot_limit :] if submission.slot_limit else ()
        return submission._replace(earlier=tuple(entry.native_id or "" for entry in latest)) if latest else submission

    def _send(self, entries: list[Entry]) -> None:
        journal = self._ledger.journal
        call = journal.new_name()
        journal.sending(entries, call)
        try:
            journal.flush(durable=self._key is not None)
        except Error:
            journal.note("unsent", entries, call=call)
            self._unsent.extendleft(reversed(entries))
            raise
        if self._key:
            self._key.renew()
        for entry in entries:
            entry.token = token_of(call, entry)
        self._doubtful = entries
        answers: Sequence[Answer]
        try:
            answers = self._backend.call_each("submit", self._preflight.requests(entries, self._submission()))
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
                raise self._doubt(entries, "the answer was lost")
            requests = self._preflight.requests(entries, self.group.submission)
            self._take(entries, self._backend.call_each("find", requests), sought=True)

    def _take(self, entries: list[Entry], answers: Sequence[Answer], *, sought: bool = False) -> None:
        call = _call_of(entries[0])
        accepted: dict[int, tuple[Observed | None, list[Entry]]] = {}
        changes: list[Change] = []
        withdrawn, again = [], []
        trouble: Error | None = None
        for entry, answer in zip(entries, answers, strict=True):
            if isinstance(answer, Accepted):
                entry.native_id, entry.handle = answer.native_id, answer.handle
                accepted.setdefault(id(answer.observed), (answer.observed, []))[1].append(entry)
            elif isinstance(answer, Rejected):
                entry.token = None
                withdrawn.append(entry)
                if isinstance(answer.error, TryLater | AuthenticationFailed):
                    again.append(entry)
                    self._backend.heed(answer.error)
                    trouble = None if sought else answer.error
                else:
                    self.group.rejections[entry.index] = answer.error
                    changes.append((entry, _rejected(answer.error)))
        self._doubtful = [entry for entry in self._doubtful if entry.token and entry.native_id is None]
        self._unsent.extendleft(reversed(again))
        if sought and again:  # Jobs must go out in the order in which `find` would get them after a crash.
            unsent = set(self._unsent)
            self._unsent = deque(entry for entry in self.group.entries.values() if entry in unsent)
        self._ledger.journal.note("unsent", withdrawn, call=call)
        for observed, taken in accepted.values():
            track = self._first_status(observed)
            self._ledger.journal.accepted(taken, call, track.info)
            changes += [(entry, track) for entry in taken]
            self._active += taken
            self._unstarted += taken * self._two_phase
        self._ledger.commit(changes)
        self._on_sent([entry for _, taken in accepted.values() for entry in taken])
        if doubtful := [
            (e, a) for e, a in zip(entries, answers, strict=True) if not isinstance(a, Accepted | Rejected)
        ]:
            raise self._doubt([entry for entry, _ in doubtful], getattr(doubtful[0][1], "reason", "no proper answer"))
        if trouble:
            raise trouble

    def _first_status(self, observed: Observed | None) -> Track:
        queued = Track(JobInfo(State.RUNNING, phase=Phase.QUEUED, attempts=1, submitted=datetime.now(UTC)))
        first = advance(queued, observed, self._backend.kind.states(), 0, 0) if observed else queued
        # A verdict is left to the status call, after which the job is tidied up too.
        return queued if first.info.state.final else first

    def _start(self) -> None:
        self._unstarted = entries = [entry for entry in self._unstarted if not entry.final]
        if not entries:
            return
        self._ledger.journal.flush(durable=True)
        refusals = self._backend.call_each("start", [entry.ref() for entry in entries])
        for entry, refusal in zip(entries, refusals, strict=True):
            entry.started = refusal is None
        self._unstarted = [entry for entry in entries if not entry.started]
        self._ledger.journal.note("started", [entry for entry in entries if entry.started])
        self._ledger.journal.try_flush()
        if refusal := next(filter(None, refusals), None):
            raise self._backend.heed(refusal)

    def _doubt(self, entries: Sequence[Entry], reason: str) -> SubmissionInDoubt:
        which = "the job" if len(entries) == 1 else f"{len(entries)} jobs"
        advice = f"Look for the token {_call_of(entries[0])} there before submitting again."
        if self._key and Capability.FIND in self._backend.capabilities:
            advice = "Submitting again with the same key is safe."
        return SubmissionInDoubt(
            f"{self._backend.url} may or may not have accepted {which}: {reason.rstrip('.')}. {advice}"
        )


def _call_of(entry: Entry) -> str:
    return (entry.token or "").partition(".")[0]


def _rejected(error: Error) -> Track:
    return Track(JobInfo(State.FAILED, cause=Cause.START_FAILURE, message=str(error)))
