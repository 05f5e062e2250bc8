"""What a plugin for a kind of job file declares and does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from anyjob._model.description import JobDescription


class Remark(NamedTuple):
    """An attribute of a job file that a job description cannot hold."""

    attribute: str
    """As the file's language names it. Users pass this name, in any letter case, to ignore it."""
    reason: str
    field: str | None = None
    """The description field that settles the matter if the user gives it instead."""


class Reading(NamedTuple):
    """All that a file says. Each of its attributes is in a field, an obstacle or a note."""

    fields: Mapping[str, Any]
    """The arguments of `JobDescription`, with `executable` if the file names one."""
    obstacles: Sequence[Remark] = ()
    """Without these the job would not be the same, so the file loads only once each is overridden or ignored."""
    notes: Sequence[Remark] = ()
    """These have no bearing on what the job does. The file loads, and the user is told."""
    sandboxed: bool = False
    """The file takes it that the job has a directory to itself, so its inputs must replace nobody's files."""


class Draft:
    """A `Reading` in the making. Each remark counts once, and a field that is empty or 0 is left out."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self._obstacles: dict[Remark, None] = {}
        self._notes: dict[Remark, None] = {}

    def note(self, attribute: str, reason: str) -> None:
        self._notes[Remark(attribute, reason)] = None

    def obstacle(self, attribute: str, reason: str, field: str | None = None) -> None:
        self._obstacles[Remark(attribute, reason, field)] = None

    def native(self, adaptor: str) -> dict[str, Any]:
        """That adaptor's native options, to add to."""
        options: dict[str, Any] = self.fields.setdefault("native", {}).setdefault(adaptor, {})
        return options

    def reading(self) -> Reading:
        given = {name: value for name, value in self.fields.items() if value}
        return Reading(given, [*self._obstacles], [*self._notes])


class Format(ABC):
    """Translates between job descriptions and one language. It reads no other file and contacts nobody."""

    contract: ClassVar[int]
    suffixes: ClassVar[tuple[str, ...]] = ()
    """In lower case, such as ".xml". The format's own name counts as one without being listed."""
    fields: ClassVar[frozenset[str]] = frozenset()
    """The description fields that `write` can express, besides `executable`."""

    @abstractmethod
    def read(self, data: bytes) -> Reading:
        """Raises `BadParameter`, naming the line, if this is not one job in this language."""

    @abstractmethod
    def write(self, description: JobDescription) -> str:
        """Raises `BadParameter`, naming the field, for a value that the language cannot express."""
