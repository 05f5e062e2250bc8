"""What differs between the members of the PBS family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from anyjob import Error, JobDescription
from anyjob.adaptor import Result
from anyjob.kit import Listed, Pack
from anyjob_pbs.directives import Options

Run = Callable[..., Result]
"""Runs the command that its arguments spell."""


class Dialect(ABC):
    """The defaults are for a server that can do with a task all that it can do with a job."""

    slot_variable: ClassVar[str]
    has_reservations: ClassVar[bool]
    notes_kills = False
    """The server tells a job that it has stopped from one that ended by itself with the same exit code."""

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def options(self, pack: Pack, hosts: Sequence[str]) -> Options:
        """Those that `directives.common` leaves open."""

    @abstractmethod
    def qsub(self, pack: Pack, options: Sequence[str]) -> list[str]:
        """The script must be the job's top process. A login shell above it would die of every signal."""

    @abstractmethod
    def log(self, handle: str, slot: str) -> str:
        """Where the job's own standard output is delivered."""

    @abstractmethod
    def query(self, native_ids: Sequence[str]) -> Iterable[Listed]:
        """These jobs of one server."""

    @abstractmethod
    def throttle(self, limit: int) -> list[str] | None:
        """qalter's options for an array's slot limit, if there are any."""

    @abstractmethod
    def folded(self, native_ids: Sequence[str]) -> dict[str, str]:
        """For each job, the id by which qdel takes it. Many tasks may share one."""

    def changeable(self, native_ids: Sequence[str]) -> dict[str, str | Error]:
        """For each job, the id by which it is held, released, altered or moved, or why it cannot be."""
        return {name: name for name in native_ids}

    def largest_array(self) -> int:
        """An array that exceeds a limit of the server or a queue is refused, and then halved until it fits."""
        return 10_000

    def may_pack(self, pack: Pack) -> bool:
        return True

    def keeps_limit(self, job: JobDescription) -> bool:
        """Whether equal jobs like this make an array with a slot limit."""
        return True
