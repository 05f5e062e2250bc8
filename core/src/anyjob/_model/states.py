"""The six states, their two levels of detail, and every legal move between them.

`TRANSITIONS` is the only statement of the moves: tracking walks it, and the
diagram in spec/state-model.md is drawn from it.
"""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache, cached_property


class State(StrEnum):
    NEW = "New"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    DONE = "Done"
    FAILED = "Failed"
    CANCELED = "Canceled"

    @cached_property
    def final(self) -> bool:
        return not TRANSITIONS[self]


class Phase(StrEnum):
    """What a live job is doing."""

    QUEUED = "queued"
    HELD = "held"
    STAGING_IN = "staging in"
    EXECUTING = "executing"
    STAGING_OUT = "staging out"


class Cause(StrEnum):
    """Why a job failed or was canceled."""

    EXIT_CODE = "exit code"
    SIGNAL = "signal"
    START_FAILURE = "start failure"
    TIME_LIMIT = "time limit"
    MEMORY_LIMIT = "memory limit"
    DEPENDENCY = "dependency"
    STAGING = "staging"
    NODE_FAILURE = "node failure"
    PREEMPTED = "preempted"
    CANCELED_BY_USER = "canceled by user"
    CANCELED_BY_SYSTEM = "canceled by system"
    UNDETERMINED = "undetermined"

    @property
    def state(self) -> State:
        """The final state that goes with this cause."""
        return State.CANCELED if self in (Cause.CANCELED_BY_USER, Cause.CANCELED_BY_SYSTEM) else State.FAILED


RETRYABLE = frozenset({Cause.NODE_FAILURE, Cause.PREEMPTED, Cause.CANCELED_BY_SYSTEM})

TRANSITIONS: dict[State, dict[State, str]] = {
    State.NEW: {State.RUNNING: "run", State.FAILED: "rejected", State.CANCELED: "cancel"},
    State.RUNNING: {
        State.SUSPENDED: "suspend",
        State.DONE: "success",
        State.FAILED: "failure",
        State.CANCELED: "cancel",
    },
    State.SUSPENDED: {State.RUNNING: "resume", State.FAILED: "failure", State.CANCELED: "cancel"},
    State.DONE: {},
    State.FAILED: {},
    State.CANCELED: {},
}


@cache
def route(start: State, goal: State) -> tuple[State, ...]:
    """The states on the shortest legal way, `start` left out. Empty if there is no way, or no need."""
    ways: dict[State, tuple[State, ...]] = {start: ()}
    reached = [start]
    for state in reached:
        for following in TRANSITIONS[state]:
            if following not in ways:
                ways[following] = (*ways[state], following)
                reached.append(following)
    return ways.get(goal, ())


class StateDetail(str):
    """`<model>:<state>`, or the empty string where the back end has said nothing."""

    __slots__ = ()

    @property
    def model(self) -> str:
        return self.partition(":")[0]

    @property
    def value(self) -> str:
        return self.partition(":")[2]


def overall(states: Iterable[State]) -> State:
    """Of an array: live while any task is, and DONE only if all are."""
    present = set(states)
    order = State.RUNNING, State.SUSPENDED, State.NEW, State.FAILED, State.CANCELED
    return next((state for state in order if state in present), State.DONE)
