"""Decides which jobs to ask about, and keeps asking through outages."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from anyjob._model.errors import Error
from anyjob._model.info import JobInfo
from anyjob._model.states import Phase
from anyjob._runtime import waiting
from anyjob._runtime.entries import Entry
from anyjob._runtime.log import log
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.store.ledger import Ledger
from anyjob._runtime.tracking.dependencies import Gates
from anyjob._runtime.tracking.schedule import Schedule
from anyjob._runtime.tracking.survey import Surveyor
from anyjob.adaptor import Unreachable, Watches

Goal = Callable[[JobInfo], bool]
_KILLING = 2.0
"""About how long a back end takes over a job that has reached its limit."""


class Poller:
    def __init__(self, backend: Backend, ledger: Ledger, gates: Gates) -> None:
        self._backend = backend
        self._ledger = ledger
        self._watches = issubclass(backend.kind, Watches)
        self._schedule = Schedule(backend.pace, time.monotonic())
        self.surveyor = Surveyor(backend, ledger, gates)
        self._news: dict[Entry, None] = {}
        self._goals: dict[Entry, Goal] = {}
        self._last_sweep = self.last_sent = self._rested_at = -math.inf
        self._outage_since: float | None = None
        self._resume_at = 0.0

    def sent(self, entries: Sequence[Entry]) -> None:
        """New jobs: find out, in a moment, what they are waiting for."""
        self.last_sent = time.monotonic() if entries else self.last_sent
        self._news.update(dict.fromkeys(entries))
        self.surveyor.gates.admit(entries)
        self._schedule.wonder(time.monotonic(), delay=self._backend.pace.busy)

    def expect(self, entries: Iterable[Entry], goal: Goal) -> None:
        """Keep asking about these jobs until `goal` holds or they end."""
        self._goals.update(dict.fromkeys(entries, goal))
        self._schedule.expect(time.monotonic())

    def start_over(self) -> None:
        """There will be a new adaptor, which knows of no job until it has been asked about them all."""
        self.surveyor.stager.stop()
        self._schedule.sweep_within(time.monotonic(), 0)

    def try_again(self) -> None:
        """The user may have mended the login, so the pause after its rejection is over."""
        self._resume_at = 0.0
        self._schedule.sweep_within(time.monotonic(), 0)
        self._schedule.wonder(time.monotonic())

    def is_settled(self, entry: Entry) -> bool:
        """No change is expected of it."""
        return entry.final or entry not in self._goals

    def step(self) -> float:
        """Do what is due, and return the seconds until something is due again."""
        if time.monotonic() >= self._resume_at:
            reachable = self._look()
            if reachable and (now := time.monotonic()) >= self._next_call():
                self._ask(sweep=self._schedule.sweep_due(now) or not self._watches or bool(self._outage_since))
        self.surveyor.conclude(self.surveyor.stager.step())
        now = time.monotonic()
        look = self._schedule.look_interval(now) if self._watches else math.inf
        asking = max(min(self._next_call() - now, look), self._resume_at - now, 0)
        return min(asking, self.surveyor.stager.pause())

    def refresh(self, entries: Sequence[Entry], *, fresh: bool) -> float:
        """Bring these jobs up to date for a user's call, or return how long to wait for the allowance.

        Unless they are `fresh` from the store, a sweep of a moment ago will do.
        """
        self._look()
        now = time.monotonic()
        if (pause := self._schedule.allowed_at() - now) > 0:
            settled = not (fresh or any(entry in self._news or entry in self._goals for entry in entries))
            return (
                0 if settled and now - self._last_sweep < self._backend.pace.busy and not self._outage_since else pause
            )
        trouble = self._ask(sweep=True)
        if not trouble and any(entry in self._news for entry in entries):
            trouble = self._ask(sweep=False)  # A missing job's second chance.
        if trouble and any(entry.track.info.stale for entry in entries):
            raise trouble
        return 0

    def _next_call(self) -> float:
        """While jobs keep coming, only what is urgent is asked, in a tenth of the time, or a loop is quadratic."""
        lull = self.last_sent + self._backend.pace.busy / 4
        return max(self._schedule.next_call(curious_from=lull), min(lull, self._rested_at))

    def _look(self) -> bool:
        try:
            hints = self._backend.call("hints") if self._watches else ()
        except Error as error:
            live = list(self._ledger.live.values())
            self.surveyor.apply(live, [Unreachable(str(error))] * len(live))
            self._note(error)
            return False
        ended: dict[int, list[Entry]] = {}
        for hint in hints:
            if entry := self._ledger.live.get(hint.token):
                if hint.early:
                    self._schedule.alert(time.monotonic())
                elif hint.ended:
                    ended.setdefault(hint.attempt, []).append(entry)
                else:
                    self._news[entry] = None
                    self._schedule.wonder(time.monotonic())
        for attempt, entries in ended.items():
            self.expect(entries, partial(_is_past, attempt))
        return True

    def _ask(self, *, sweep: bool) -> Error | None:
        if sweep:
            self.surveyor.gates.admit(list(self._ledger.live.values()))
        wanted = self._ledger.live.values() if sweep else self._news | self._goals
        entries = [entry for entry in wanted if not entry.final]
        self._news = {}
        if not entries:
            self._goals = {}
            self._schedule.skipped(time.monotonic(), swept=sweep)
            return None
        began = time.monotonic()
        trouble = self.surveyor.survey(entries)
        now = time.monotonic()
        self._rested_at = now + 9 * (now - began)
        self._goals = {e: goal for e, goal in self._goals.items() if not (e.final or goal(e.track.info))}
        if not self._schedule.called(now, swept=sweep, still_expecting=bool(self._goals)):
            self._goals = {}
        if sweep:
            self._last_sweep = now
        self._follow_missing(entries, now)
        self._follow_limits(entries, now)
        if not self._watches:
            self._schedule.sweep_within(now, max(self._schedule.quiet_for(now) / 4, self._backend.pace.busy, 0.01))
        # Trouble with some jobs must not slow the tracking of the others.
        self._note(trouble if all(entry.track.info.stale for entry in self._ledger.live.values()) else None)
        waiting.notify()
        return trouble

    def _follow_missing(self, entries: Sequence[Entry], now: float) -> None:
        for entry in entries:
            if (since := entry.track.missing_since) is not None and not entry.final:
                if entry.track.info.stale:
                    self._schedule.sweep_within(now, max(since + self._backend.pace.absence - now, 0))
                else:
                    self._news[entry] = None
                    self._schedule.expect(now)

    def _follow_limits(self, entries: Sequence[Entry], now: float) -> None:
        """A job that is killed at its time limit may leave no hint, but it is known when that will be."""
        clock = time.time()
        for info in (entry.track.info for entry in entries):
            if info.phase is Phase.EXECUTING and info.started and info.wall_time:
                left = (info.started + info.wall_time).timestamp() - clock
                if left > -2 * _KILLING:
                    self._schedule.sweep_within(now, max(left, 0) + _KILLING)

    def _note(self, trouble: Error | None) -> None:
        now = time.monotonic()
        if trouble is None:
            self._outage_since, self._resume_at = None, 0.0
            return
        if self._outage_since is None:
            self._outage_since = now
            log().warning("Jobs keep their last state until %s answers again: %s", self._backend.url, trouble)
        self._resume_at = now + min(max((now - self._outage_since) / 2, 1), self._backend.pace.idle)
        self._schedule.sweep_within(now, 0)


def _is_past(attempt: int, info: JobInfo) -> bool:
    return info.attempts > attempt
