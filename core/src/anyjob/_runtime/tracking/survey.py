"""One status call: asks the adaptor, runs the reports through tracking, and acts on the results."""

import time
from collections.abc import Sequence

from anyjob._model.errors import Error, TryLater
from anyjob._model.states import Cause, State
from anyjob._runtime.entries import Entry
from anyjob._runtime.log import log
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.store.ledger import Change, Ledger
from anyjob._runtime.track import Track, advance
from anyjob._runtime.tracking.dependencies import Gates
from anyjob._runtime.tracking.staging import Stager
from anyjob.adaptor import Disposes, Observed, Report, Unreachable


class Surveyor:
    def __init__(self, backend: Backend, ledger: Ledger, gates: Gates) -> None:
        self._backend = backend
        self._ledger = ledger
        self.gates = gates
        self.stager = Stager(backend, ledger)
        self._warned: set[str] = set()

    def survey(self, entries: Sequence[Entry]) -> Error | None:
        """Bring these jobs up to date. Returns the reason if some of them could not be."""
        trouble: Error | None = None
        try:
            reports = self._backend.call_each("status", [entry.ref() for entry in entries])
        except Error as error:
            trouble, reports = error, [Unreachable(str(error))] * len(entries)
        unreachable = next((report for report in reports if isinstance(report, Unreachable)), None)
        self.apply(entries, reports)
        return trouble or (TryLater(unreachable.reason) if unreachable else None)

    def apply(self, entries: Sequence[Entry], reports: Sequence[Report]) -> None:
        # Another client may have canceled a job, or saved its result and disposed of it.
        self._ledger.catch_up({entry.group for entry in entries if entry.group})
        changes = self._changes(entries, reports)
        self._ledger.journal.try_flush()
        # A back end may just cancel a follower whose predecessor has failed, so predecessors go first.
        followers = dict(change for change in changes if change[1].info.cause and _canceled_follower(*change))
        self.conclude([change for change in changes if change[0] not in followers] if followers else changes)
        self.conclude(list(followers.items()))

    def conclude(self, changes: list[Change]) -> None:
        """Commit these changes, and fail the jobs that were waiting for those which did not succeed."""
        self._commit(changes)
        while doomed := self.gates.doomed():
            self._commit([(entry, Track(verdict, doomed=True)) for entry, verdict in doomed.items()])

    def _commit(self, changes: list[Change]) -> None:
        changes = self._without_doomed([change for change in changes if not change[0].final])
        if not changes:
            return
        saved = self._ledger.commit(changes)
        ended = [entry.ref() for entry, _ in changes if entry.final and entry.token]
        if ended and saved and issubclass(self._backend.kind, Disposes):
            try:
                self._backend.call("dispose", ended)
            except Error as error:
                log().info("Could not tidy up after %d jobs: %s", len(ended), error)

    def _changes(self, entries: Sequence[Entry], reports: Sequence[Report]) -> list[Change]:
        now = time.monotonic()
        changes = []
        # An array's waiting tasks share one status and one report, so they share the result too.
        results: dict[tuple[int, int], Track] = {}
        for entry, report in zip(entries, reports, strict=True):
            pair = id(entry.track), id(report)
            after = results.get(pair) or results.setdefault(pair, self._advanced(entry.track, report, now))
            if isinstance(report, Observed) and report.handle not in (None, entry.handle):
                entry.handle = report.handle or ""
                self._ledger.journal.note("moved", [entry], handle=entry.handle, time=time.time())
            if after is not entry.track:
                changes.append((entry, self.stager.intercept(entry, after) if after.info.state.final else after))
        return changes

    def _advanced(self, before: Track, report: Report, now: float) -> Track:
        table = self._backend.kind.states()
        after = advance(before, report, table, now, self._backend.pace.absence)
        if after == before:
            return before
        if isinstance(report, Observed) and not table.match(report.state, report.fields, before.canceled):
            self._warn_once(f"{after.info.state_detail} is not in the adaptor's table, so it changes no state.")
        elif after.info.blocked:
            self._warn_once(f"A job cannot go on until an administrator acts: {after.info.message}")
        return after

    def _without_doomed(self, changes: list[Change]) -> list[Change]:
        """Remove the jobs that can never finish. Those that stay keep their status until the next try."""
        doomed = [entry for entry, track in changes if track.doomed]
        try:
            refusals = self._backend.call_each("cancel", [entry.ref() for entry in doomed])
        except Error as error:
            refusals = [error] * len(doomed)
        staying = {entry: refusal for entry, refusal in zip(doomed, refusals, strict=True) if refusal}
        for refusal in staying.values():
            self._warn_once(f"A job can never finish, and cannot be removed: {refusal}")
        return [change for change in changes if change[0] not in staying] if staying else changes

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log().warning("%s: %s", self._backend.url, warning)


def _canceled_follower(entry: Entry, track: Track) -> bool:
    vague = track.info.state is State.CANCELED or track.info.cause is Cause.UNDETERMINED
    return vague and not track.canceled and bool(entry.description and entry.description.after)
