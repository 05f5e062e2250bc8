"""Descriptions and statuses as JSON values, and back."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any, TypeVar

from anyjob._model.description import JobDescription
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State, StateDetail
from anyjob._model.units import Size
from anyjob._model.values import FrozenDict

T = TypeVar("T")

_INFO_DEFAULTS = [(field.name, field.default) for field in fields(JobInfo)]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["start_time", "submitted", "started", "finished"], moment),
    **dict.fromkeys(["wall_time", "cpu_time"], lambda seconds: timedelta(seconds=seconds)),
    "memory_per_node": Size,
    "state": State,
    "state_detail": StateDetail,
    "phase": Phase,
    "cause": Cause,
    "machines": tuple,
    "native": FrozenDict,
}


def plain(value: object) -> object:
    """For the JSON encoder, which asks about each value that it cannot write."""
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, JobDescription):
        return value.given
    if isinstance(value, JobInfo):
        return {name: item for name, default in _INFO_DEFAULTS if (item := getattr(value, name)) != default}
    raise TypeError(f"cannot store a {type(value).__name__}")


def revive(kind: Callable[..., T], stored: dict[str, Any]) -> T:
    return kind(**{name: _READERS[name](item) if name in _READERS else item for name, item in stored.items()})


def pack_repeats(items: Iterable[T]) -> list[tuple[int, T]]:
    return [(len(list(run)), item) for item, run in groupby(items)]


def unpack_repeats(runs: Iterable[tuple[int, T]]) -> list[T]:
    return [item for count, item in runs for _ in range(count)]
