"""Which jobs follow which. The back end holds them back; this tells why one never ran, and tells it early."""

import weakref
from collections import Counter
from collections.abc import Iterable

from anyjob._model.address import ServiceURL, join_id, split_id
from anyjob._model.errors import BadParameter, DoesNotExist
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, State
from anyjob._runtime.entries import Entry
from anyjob._runtime.store.ledger import Ledger
from anyjob.adaptor import After

# After these the back end may have seen a success, and may have run the followers.
_UNSURE = (None, Cause.STAGING, Cause.UNDETERMINED)


class Gate:
    """The predecessors that some jobs share."""

    def __init__(self, predecessors: list[Entry]) -> None:
        self.predecessors = predecessors
        self.followers: dict[Entry, None] = {}

    def failure(self) -> Entry | None:
        return next((e for e in self.predecessors if e.final and e.track.info.state is not State.DONE), None)

    def after(self) -> After | None:
        """What the back end has to wait for, or None while some of those jobs have yet to be sent."""
        live = [entry for entry in self.predecessors if not entry.final]
        if any(entry.native_id is None for entry in live):
            return None
        named = Counter(entry.group for entry in self.predecessors)
        whole = {group.submission.id for group, count in named.items() if group and count == len(group.entries)}
        return After(tuple(entry.ref() for entry in live), frozenset(whole))


class Gates:
    def __init__(self, url: ServiceURL, ledger: Ledger) -> None:
        self._url = url
        self._ledger = ledger
        self._gates: weakref.WeakValueDictionary[tuple[str, ...], Gate] = weakref.WeakValueDictionary()
        self._broken: dict[Gate, Entry] = {}

    def of(self, after: tuple[str, ...]) -> Gate:
        """The gate lives as long as one of its live predecessors, or the caller, holds it."""
        if (gate := self._gates.get(after)) is None:
            gate = Gate(list(dict.fromkeys(entry for job_id in after for entry in self._resolve(job_id))))
            self._gates[after] = gate

            def observer(entry: Entry, info: JobInfo) -> None:
                if info.cause not in _UNSURE:
                    self._broken.setdefault(gate, entry)

            for entry in gate.predecessors:
                entry.observe(observer)
                observer(entry, entry.track.info)
        return gate

    def admit(self, entries: Iterable[Entry]) -> None:
        """Take note of the followers among these. Their predecessors are then tracked too."""
        last, gate = None, None
        for entry in entries:
            if entry.description and (after := entry.description.after):
                try:
                    last, gate = after, gate if gate and after is last else self.of(after)
                except DoesNotExist:
                    continue  # Cleaned out of the store since.
                gate.followers[entry] = None

    def doomed(self) -> dict[Entry, JobInfo]:
        """The live followers of jobs that have not succeeded, each with its verdict."""
        broken, self._broken = self._broken, {}
        verdicts = {gate: self.verdict(predecessor) for gate, predecessor in broken.items()}
        return {e: info for gate, info in verdicts.items() for e in gate.followers if e.native_id and not e.final}

    def verdict(self, predecessor: Entry) -> JobInfo:
        which = join_id(self._url, predecessor.native_id) if predecessor.native_id else "a task"
        message = f"it was to follow {which}, which ended as {predecessor.track.info.state.lower()}"
        return JobInfo(State.FAILED, cause=Cause.DEPENDENCY, message=message, attempts=1)

    def _resolve(self, job_id: str) -> Iterable[Entry]:
        url, native_id = split_id(job_id)
        if url != self._url:
            raise BadParameter(f"after: {job_id} is not on {self._url}. A job can follow only jobs of its service.")
        if entry := self._ledger.find(native_id):
            return [entry]
        if group := self._ledger.load(native_id):
            return group.entries.values()
        raise DoesNotExist(f"after: there is no job {job_id}. If it was submitted by other means, get_job it first.")
