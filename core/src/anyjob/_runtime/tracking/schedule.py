"""When to ask the back end. Pure: the caller brings the time."""

import math

from anyjob.adaptor import Pace

_BURST = 3.0
_FIRST_RETRY = 0.04
_QUICKEST_LOOK = 0.003
_ALERT_LOOK = 0.03
_ALERT = 1.2


class Schedule:
    """Status calls draw on an allowance that refills by one every `pace.busy` seconds.

    A change that someone is likely to wait for (an end, the effect of a control) may spend all of
    it. Other news waits until it is full, so that it cannot delay an end.
    """

    def __init__(self, pace: Pace, now: float) -> None:
        self.pace = pace
        self._full_at = now
        self._last_event = now
        self._sweep_at = now + pace.idle
        self._urgent_at = self._curious_at = math.inf
        self._retry = _FIRST_RETRY
        self._alert_until = -math.inf

    def alert(self, now: float) -> None:
        """A hint is about to come, by when the back end will know: look often, and then ask at once."""
        self._alert_until = now + _ALERT

    def expect(self, now: float) -> None:
        """A change is on its way: ask soon, and then ever less often until it shows."""
        self._last_event = now
        self._retry = _FIRST_RETRY
        delay = 0 if now < self._alert_until else min(_FIRST_RETRY, self.pace.busy)
        self._urgent_at = min(self._urgent_at, now + delay)

    def wonder(self, now: float, delay: float = 0.0) -> None:
        """There may be news: ask once, when the allowance is full."""
        self._last_event = now
        self._curious_at = min(self._curious_at, now + delay)

    def sweep_within(self, now: float, seconds: float) -> None:
        self._sweep_at = min(self._sweep_at, now + seconds)

    def allowed_at(self) -> float:
        return self._full_at - (_BURST - 1) * self.pace.busy

    def next_call(self, curious_from: float = -math.inf) -> float:
        urgent = max(min(self._urgent_at, self._sweep_at), self.allowed_at())
        return min(urgent, max(self._curious_at, self._full_at, curious_from))

    def sweep_due(self, now: float) -> bool:
        """The next call should cover every job, not only those with news."""
        return now >= self._sweep_at

    def called(self, now: float, *, swept: bool, still_expecting: bool) -> bool:
        """Says whether an expected change will be asked about again; otherwise it is left to the sweeps."""
        self.skipped(now, swept=swept)
        self._full_at = max(self._full_at, now) + self.pace.busy
        self._retry *= 2
        if still_expecting and self._retry < self.pace.idle:
            self._urgent_at = now + self._retry
            return True
        self._retry = _FIRST_RETRY
        return False

    def skipped(self, now: float, *, swept: bool) -> None:
        """A call was due, and there turned out to be nothing to ask."""
        self._urgent_at = self._curious_at = math.inf
        if swept:
            self._sweep_at = now + self.pace.idle

    def quiet_for(self, now: float) -> float:
        return now - self._last_event

    def look_interval(self, now: float) -> float:
        """Short jobs end soon after the last event, so look often then, and relax as time passes."""
        longest = min(_ALERT_LOOK, self.pace.watch) if now < self._alert_until else self.pace.watch
        return min(max(self.quiet_for(now) / 4, _QUICKEST_LOOK), longest)
