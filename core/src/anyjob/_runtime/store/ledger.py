"""The one place where a job's status changes: saved first, then shown, along legal moves only."""

import threading
import time
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace

from anyjob._model.info import JobInfo
from anyjob._model.states import Phase, State, StateDetail, route
from anyjob._runtime import waiting
from anyjob._runtime.entries import Entry, Group, Observer
from anyjob._runtime.store.history import History
from anyjob._runtime.store.journal import Journal
from anyjob._runtime.store.replay import rebuild, replay
from anyjob._runtime.track import Track

Change = tuple[Entry, Track]


class Ledger:
    def __init__(self, journal: Journal, observers: tuple[Observer, ...] = ()) -> None:
        self._observers = observers
        self.write_to(journal)
        self.groups: weakref.WeakValueDictionary[str, Group] = weakref.WeakValueDictionary()
        self.live: dict[str, Entry] = {}
        """The accepted jobs that have not ended, by token, or by native id if they have none."""
        self.ended = 0
        self.loads = 0
        self.closing: set[Group] = set()
        """Submissions in which we have seen a job end, and that the index does not know of as ended."""

    def write_to(self, journal: Journal) -> None:
        self.journal = journal
        self.history = History(journal.directory, journal.client)
        self.showing = threading.RLock()
        """Held from when a status shows until its observers have been told, and never for long."""

    def commit(self, changes: Sequence[Change]) -> bool:
        """Apply changes that we have found ourselves. Says whether the results among them are saved."""
        results: dict[int, list[Entry]] = {}
        verdicts = {}
        for entry, track in changes:
            if track.info.state.final and not entry.final:
                results.setdefault(id(track.info), []).append(entry)
                verdicts[id(track.info)] = track.info
                if entry.group:
                    self.closing.add(entry.group)
        for same, entries in results.items():
            self.journal.note("ended", entries, time=time.time(), info=verdicts[same])
        saved = self.journal.try_flush()
        self._show(changes)
        return saved

    def find(self, native_id: str) -> Entry | None:
        """The latest job with this id that we know of, without asking the back end."""
        self.journal.try_flush()
        owner = self.history.owner(native_id)
        if owner is None or (group := self.load(owner[0])) is None:
            return self.live.get(native_id)
        if group.entries[owner[1]].native_id is None:
            self.catch_up([group])
        return group.entries[owner[1]]

    def load(self, name: str, *, read: bool = True) -> Group | None:
        """A submission from the journals, shared with whoever holds it already."""
        if (group := self.groups.get(name)) is None:
            self.history.read([name] * read)
            if (header := self.history.header(name)) is None:
                return None
            self._replay(group := rebuild(name, header))
            self.groups[name] = group
            self.loads += 1
        return group

    def load_all(self, names: Sequence[str]) -> list[Group]:
        self.history.read(names)
        return [group for name in names if (group := self.load(name, read=False))]

    def catch_up(self, groups: Iterable[Group]) -> None:
        """Take over what other clients have done to these, and what they found out."""
        by_name = {group.submission.id: group for group in groups}
        self.history.read(by_name, own=False)
        behind = {name: group for name, group in by_name.items() if self.history.by_others[name] != group.replayed}
        if behind:
            self.journal.try_flush()
            self.history.read(behind)
        for group in behind.values():
            self._replay(group)

    def _replay(self, group: Group) -> None:
        statuses = replay(group, self.history.events(group.submission.id))
        shared: dict[tuple[int, bool], Track] = {}

        def track(info: JobInfo, canceled: bool) -> Track:
            return shared.get((id(info), canceled)) or shared.setdefault((id(info), canceled), Track(info, canceled))

        self._show([(entry, track(info, entry.track.canceled)) for entry, info in statuses.items()])
        group.replayed = self.history.by_others[group.submission.id]

    def _show(self, changes: Iterable[Change]) -> None:
        with self.showing:
            for entry, track in changes:
                old, new = entry.track.info, track.info
                steps = route(old.state, new.state)
                if old.state.final or (not steps and new.state is not old.state):
                    continue
                entry.track = track
                if entry.native_id and new.state.final:
                    self.ended += self.live.pop(entry.token or entry.native_id, None) is not None
                elif entry.native_id:
                    self.live[entry.token or entry.native_id] = entry
                if entry.observers or self._observers:
                    self._tell(entry, old, steps)
        waiting.notify()

    def _tell(self, entry: Entry, old: JobInfo, steps: Sequence[State]) -> None:
        new, observers = entry.track.info, entry.observers + self._observers
        if _headline(old) != _headline(new):
            for info in [*(_passing(old, state) for state in steps[:-1]), new]:
                for observer in observers:
                    observer(entry, info)
        if new.state.final:
            entry.observers = ()


def _headline(info: JobInfo) -> tuple[object, ...]:
    return info.state, info.state_detail, info.phase, info.message, info.attempts, info.blocked, info.stale


def _passing(last: JobInfo, state: State) -> JobInfo:
    """A state that the job must have gone through between two looks."""
    return replace(last, state=state, state_detail=StateDetail(), phase=Phase.EXECUTING, held_by=None, message="")
