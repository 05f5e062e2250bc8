"""What every adaptor declares and does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

from anyjob._model.address import ServiceURL
from anyjob._model.capability import Capability
from anyjob._model.description import JobDescription
from anyjob._model.table import StateTable
from anyjob._model.values import EMPTY
from anyjob.adaptor._messages import Answer, JobRef, Refusals, Report, Request
from anyjob.adaptor._option import Option as Option
from anyjob.adaptor._transport import Transport

CONTRACT = 1
"""The version of the contract that this anyjob speaks."""


class Pace(NamedTuple):
    """How often the back end may be asked. All in seconds."""

    idle: float = 30.0
    """Between status calls while nothing happens."""
    busy: float = 1.25
    """Between status calls, on average, however much happens."""
    watch: float = 0.15
    """Between looks for hints, at most."""
    absence: float = 90.0
    """How long a job's absence proves nothing. NFS can hide a new file for a minute."""


class Context(NamedTuple):
    """What an adaptor is made with."""

    url: ServiceURL
    options: Mapping[str, Any]
    """Every declared option, converted, or its default."""
    directory: str
    """A private directory on the client, for files that outlast the process."""
    pace: Pace = Pace()
    """The adaptor's, with the user's options applied."""
    transport: Transport | None = None
    """The one that the URL or `default_transport` names."""
    launched: Callable[[JobDescription], JobDescription] = lambda description: description
    """Puts a category's launcher in front. Only `submit` and `render` get descriptions that have it already."""


class Adaptor(ABC):
    """Translates between the core and one kind of back end.

    The core makes one call at a time and never passes an empty list. Each call returns one answer
    for each job, in order, or raises an `anyjob.Error` that holds for all of them.
    """

    contract: ClassVar[int]
    """The version that the adaptor was written for, as a literal number."""
    fields: ClassVar[frozenset[str]] = frozenset()
    """The description fields that it honours, besides `executable`."""
    options: ClassVar[Mapping[str, Option]] = EMPTY
    pace: ClassVar[Pace] = Pace()
    moves_urls: ClassVar[bool] = False
    """The back end itself copies `stage_in` from URLs and `stage_out` to URLs. Files on the client need `Stages`."""
    sandboxed: ClassVar[bool] = False
    """Each job starts in a directory of its own."""
    takes_transport: ClassVar[bool] = False
    default_transport: ClassVar[str | None] = None
    unused_id: ClassVar[str] = "64999999"
    """A well-formed native id that no job has, for asking the back end without submitting."""
    tested_against: ClassVar[str] = ""
    """For people: which versions of the real system, or that it was a stand-in."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def open(self) -> None:  # noqa: B027
        """Log in. Only called on a user's behalf, so it may prompt; called again after a rejection."""

    def close(self) -> None:  # noqa: B027
        """Release connections. Jobs are left alone."""

    def checks(self) -> Mapping[str, Callable[[], object]]:
        """For `anyjob doctor`, by subject: functions that raise an error which says how to mend it."""
        return {}

    def largest_batch(self) -> int:
        """The most jobs that one `submit` takes. Other calls get any number, and split them themselves."""
        return 1000

    @abstractmethod
    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """Create these jobs, which all belong to one submission. Raising says that none was created."""

    @abstractmethod
    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        """Report on these jobs, in as few calls as the back end allows."""

    @abstractmethod
    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        """Ask for these jobs to end, with all their processes. One that has ended is no error."""

    @classmethod
    @cache
    def states(cls) -> StateTable:
        """The states.toml of the package that defines the adaptor."""
        return StateTable.of_package(cls.__module__)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        """Follows from the protocols that the adaptor inherits."""
        return frozenset(vars(base)["capability"] for base in cls.__mro__ if "capability" in vars(base))
