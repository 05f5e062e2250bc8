"""What to run, and what it needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from os import PathLike
from typing import Any, Self, TypedDict, Unpack

from anyjob._model import values
from anyjob._model.errors import BadParameter, suggest
from anyjob._model.units import Size, parse_duration, parse_size
from anyjob._model.values import EMPTY

INDEX = "{{anyjob.index}}"
"""Stands for a task's index inside an argument, a variable's value or a path."""
SANDBOX = "{{anyjob.sandbox}}"
"""As `working_directory`: one that keeps the files of `stage_in` apart from all others."""

Text = str | PathLike[str]
Transfers = Iterable[Text | tuple[Text, Text]] | Mapping[Any, Text]


class Fields(TypedDict, total=False):
    """What each field accepts. `JobDescription` shows what it is stored as."""

    arguments: Iterable[Text | float]
    environment: Mapping[str, Text | float]
    setup: str | Iterable[str]
    working_directory: Text | None
    input: Text | None
    output: Text | None
    error: Text | None
    name: str | None
    queue: str | None
    project: str | None
    priority: int | None
    hold: bool
    rerunnable: bool | None
    start_time: datetime | str | None
    after: Any
    reservation: str | None
    wall_time: timedelta | str | None
    nodes: int | None
    processes: int | tuple[int, int] | None
    threads_per_process: int | None
    memory_per_node: Size | str | None
    gpus_per_node: int | None
    resources: Mapping[str, int]
    category: str | None
    candidate_machines: str | Iterable[str]
    os: str | None
    arch: str | None
    stage_in: Transfers
    stage_out: Transfers
    native: Mapping[str, Mapping[str, str | int | bool | None]]


CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["executable", "working_directory", "input", "output", "error"], values.word),
    **dict.fromkeys(["name", "queue", "project", "reservation", "category", "os", "arch"], values.word),
    **dict.fromkeys(["nodes", "threads_per_process", "gpus_per_node"], values.count),
    **dict.fromkeys(["hold", "rerunnable"], values.flag),
    **dict.fromkeys(["setup", "candidate_machines"], values.words),
    **dict.fromkeys(["stage_in", "stage_out"], values.transfers),
    "arguments": values.arguments,
    "environment": values.environment,
    "priority": values.integer,
    "start_time": values.moment,
    "after": values.job_ids,
    "wall_time": parse_duration,
    "processes": values.count_or_range,
    "memory_per_node": parse_size,
    "resources": values.resources,
    "native": values.native,
}
_INDEXED = frozenset(
    {"executable", "arguments", "environment", "working_directory", "input", "output", "error"}
    | {"stage_in", "stage_out"}
)


def checked(name: str, value: object, check: Callable[[Any], Any] | None = None) -> Any:
    """The stored form of one field, or of another named value if `check` is given."""
    if (check := check or CHECKS.get(name)) is None:
        raise BadParameter(f"A job description has no field {name!r}. {suggest(name, CHECKS)}")
    try:
        return check(value)
    except BadParameter as error:
        raise BadParameter(f"{name}: {error}") from None


@dataclass(frozen=True, init=False, repr=False, eq=False)
class JobDescription:
    """An immutable job description; spec/job-description.md defines each field.

    An instance holds only the fields that differ from the defaults below, which keeps it small and
    tells at a glance what an adaptor has to support.
    """

    executable: str
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = EMPTY
    setup: tuple[str, ...] = ()
    working_directory: str | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None
    name: str | None = None
    queue: str | None = None
    project: str | None = None
    priority: int | None = None
    hold: bool = False
    rerunnable: bool | None = None
    start_time: datetime | None = None
    after: tuple[str, ...] = ()
    reservation: str | None = None
    wall_time: timedelta | None = None
    nodes: int | None = None
    processes: int | tuple[int, int] | None = None
    threads_per_process: int | None = None
    memory_per_node: Size | None = None
    gpus_per_node: int | None = None
    resources: Mapping[str, int] = EMPTY
    category: str | None = None
    candidate_machines: tuple[str, ...] = ()
    os: str | None = None
    arch: str | None = None
    stage_in: tuple[tuple[str, str], ...] = ()
    stage_out: tuple[tuple[str, str], ...] = ()
    native: Mapping[str, Mapping[str, str | bool | None]] = EMPTY

    def __init__(self, executable: Text = "", **fields: Unpack[Fields]) -> None:
        given = self.__dict__
        for name, value in fields.items():
            if value is not None or name not in CHECKS:
                value = checked(name, value)
                if value != getattr(JobDescription, name):
                    given[name] = value
        if executable == "":
            raise BadParameter("A job description needs an executable.")
        given["executable"] = checked("executable", executable)

    @property
    def given(self) -> Mapping[str, Any]:
        """The fields that are set, by name."""
        return self.__dict__

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for these fields. None clears a field."""
        return type(self)(**{**self.given, **changes})

    def for_index(self, index: int) -> Self:
        """A copy in which `INDEX` has become this number."""
        copy = object.__new__(type(self))
        for name, value in self.given.items():
            copy.__dict__[name] = _substituted(value, str(index)) if name in _INDEXED else value
        return copy

    @property
    def uses_index(self) -> bool:
        return any(INDEX in _joined(value) for name, value in self.given.items() if name in _INDEXED)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobDescription) and self.given == other.given

    def __hash__(self) -> int:
        return hash(frozenset(self.given.items()))

    def __repr__(self) -> str:
        # Variables are where people put secrets, and a repr ends up in logs.
        shown = {"executable": self.executable, **self.given}
        if self.environment:
            shown["environment"] = dict.fromkeys(self.environment, "...")
        return f"JobDescription({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def _joined(value: Any) -> str:
    """All the text in a field."""
    if isinstance(value, str):
        return value
    parts = tuple(value.values()) if isinstance(value, dict) else value
    return "\0".join(parts if isinstance(parts[0], str) else map(_joined, parts))


def _substituted(value: Any, index: str) -> Any:
    if isinstance(value, str):
        return value.replace(INDEX, index)
    if isinstance(value, tuple):
        return tuple([_substituted(item, index) for item in value])
    return values.FrozenDict({name: _substituted(item, index) for name, item in value.items()})
