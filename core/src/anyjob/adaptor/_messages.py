"""What passes between the core and an adaptor: one question and one answer for each job."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias

from anyjob._model.description import JobDescription
from anyjob._model.errors import Error
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause
from anyjob._model.values import EMPTY


class Submission(NamedTuple):
    """What the jobs of one `submit`, `submit_many` or `submit_array` share."""

    id: str
    directory: str
    """The client's working directory at the time."""
    uniform: bool = False
    """All the jobs have one template."""
    slot_limit: int | None = None
    earlier: tuple[str, ...] = ()
    """Under a slot limit, the native ids of the latest live jobs that earlier calls sent: at most that many."""
    merged: bool = False
    """Single jobs that were submitted at the same moment. They get no index, and no default slot limit."""


class After(NamedTuple):
    """The live jobs that must succeed before another starts."""

    jobs: "tuple[JobRef, ...]" = ()
    whole: frozenset[str] = frozenset()
    """The submissions whose every job is meant, so that a native array's own id may stand for its tasks."""


class Request(NamedTuple):
    """One job to submit."""

    token: str
    """`<client>-<call>`, and `.<task>` in bulk work. Never used twice, and safe in any name or path.
    The requests of one `submit` share the call."""
    template: JobDescription
    """With `INDEX` still in it, for adaptors that fill it in on the far side. Others use `description`."""
    task: int | None
    """The job's index; None outside bulk work."""
    submission: Submission
    after: After = After()
    """What `description.after` comes to. Filled in only for `submit` and `render`."""

    @property
    def description(self) -> JobDescription:
        """Exactly what to run: `INDEX` is filled in, and ANYJOB_INDEX is among the variables."""
        if self.task is None or self.submission.merged:
            return self.template
        filled = self.template.for_index(self.task)
        return filled.replace(environment={**filled.environment, "ANYJOB_INDEX": self.task})

    @property
    def client(self) -> str:
        """The part of the token that all jobs sent by one client share."""
        return self.token.partition("-")[0]


class JobRef(NamedTuple):
    """One accepted job."""

    native_id: str
    handle: str = ""
    request: Request | None = None
    """None for a job that is known only by its id, having been submitted some other way."""
    info: JobInfo = JobInfo()
    """Its last status."""
    following: "Iterable[JobRef]" = ()
    """Only for `read_output`: the next tasks of its submission that have ended. They are often read next."""


class Observed(NamedTuple):
    """The back end knows the job. The state table says what `state` and `fields` mean."""

    state: str
    fields: Mapping[str, str] = EMPTY
    """Kept as `info.native`, also once the job has ended, and passed back in `JobRef.info`."""
    exit_code: int | None = None
    signal: int | None = None
    message: str = ""
    cause: Cause | None = None
    """Evidence from outside the native state. It sharpens a final verdict that names no particular cause."""
    machines: tuple[str, ...] = ()
    queue: str | None = None
    priority: int | None = None
    wall_time: timedelta | None = None
    attempts: int | None = None
    """From 1, with the one that waits or runs. A report with a lower count than the last is ignored as late."""
    started: datetime | None = None
    finished: datetime | None = None
    cpu_time: timedelta | None = None
    peak_memory: int | None = None
    handle: str | None = None
    """Replaces the stored handle."""


class Outcome(NamedTuple):
    """How a job ended, by its own record. Only `cause=None` with `exit_code=0` is a success."""

    cause: Cause | None
    exit_code: int | None = None
    signal: int | None = None
    message: str = ""
    attempts: int | None = None
    started: datetime | None = None
    finished: datetime | None = None
    cpu_time: timedelta | None = None


class Absent(NamedTuple):
    """The back end answered, and does not know the job."""

    outcome: Outcome | None = None


class Unreachable(NamedTuple):
    """Nothing could be learnt about the job."""

    reason: str
    lasting: bool = False
    """The job is over, and its result is out of reach with these options. A wait raises `NotSupported`."""


class Accepted(NamedTuple):
    native_id: str
    handle: str = ""
    """Opaque to the core, which stores it and passes it back. It must hold no secret."""
    observed: Observed | None = None
    """The job's first status, if that is known without asking."""


class Rejected(NamedTuple):
    """The job is certain never to run under this token. With a `TryLater`, it is sent again under another."""

    error: Error


class InDoubt(NamedTuple):
    """The job may or may not have been created."""

    reason: str


class Hint(NamedTuple):
    """A sign that a job's status has changed. It prompts a status call and decides nothing."""

    token: str
    ended: bool = False
    attempt: int = 1
    early: bool = False
    """The back end will know in about a second, and a second hint will say when. This one prompts no call."""


Answer: TypeAlias = Accepted | Rejected | InDoubt
Report: TypeAlias = Observed | Absent | Unreachable
Refusals: TypeAlias = Sequence[Error | None]
"""For each job of a control call: why it was not done, or None."""
Stream: TypeAlias = Literal["stdout", "stderr"]
