"""What a bench_*.py file is made of.

Each has `NAME`, the `TESTBED` services that it needs, and `ROWS`. A contestant runs in a fresh process and an empty
directory, as the test user, between calls of the file's `prepare()` and `tidy()` if it has any. Imports are not timed.
A file whose `available()` is false is skipped.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

OURS = ("API", "asyncio", "command")
BARE = "bare"
"""The back end's own commands, or another floor. A contestant of any other name is a peer."""


class Race(NamedTuple):
    title: str
    contestants: dict[str, Callable]
    """By name. Each returns its seconds, or a dictionary of them by title if it times several steps."""
    rounds: int = 15
    """At most. A slow race gets fewer."""
    least_rounds: int = 1


class Load(NamedTuple):
    """A figure of ours that is no time, and has a ceiling."""

    title: str
    measure: Callable
    most: float


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


class Standing(NamedTuple):
    """One row's median seconds, by contestant."""

    seconds: dict[str, float]

    @property
    def best_peer(self):
        return min(self.seconds.keys() - {*OURS, BARE}, key=self.seconds.get, default=None)

    def speedup(self, ours):
        return self.best_peer and self.seconds[self.best_peer] / self.seconds[ours]

    def cost(self, ours):
        return self.seconds[ours] / self.seconds[BARE] if BARE in self.seconds else None

    def meets_aim(self, ours):
        """Twice as fast as the best peer, or within 1.5 times the bare commands unless a peer halves those."""
        near_floor = (self.cost(ours) or 2) <= 1.5 and (self.cost(self.best_peer or BARE) or 1) > 0.5
        return near_floor or (self.speedup(ours) or 0) >= 2

    def is_contested(self, ours):
        return ours in self.seconds and bool(self.seconds.keys() - set(OURS))

    def misses_aim(self, ours):
        return self.is_contested(ours) and not self.meets_aim(ours)
