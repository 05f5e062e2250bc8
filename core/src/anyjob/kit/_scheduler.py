"""What the author of a batch adaptor writes. _batch.py builds the contract's methods from it."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from anyjob._model.errors import Error, SubmissionInDoubt, TryLater
from anyjob._model.states import Cause
from anyjob.adaptor import JobRef, Observed, Refusals, Request, Result
from anyjob.kit._commands import CommandAdaptor
from anyjob.kit._packs import ArrayShape, Pack, log_path, plan
from anyjob.kit._script import Variables


class Listed(NamedTuple):
    """One job in a scheduler's listing."""

    native_id: str
    mark: str
    """Any text that includes the job's `Pack.log`. It tells our job from another with the same number."""
    observed: Observed


class Scheduler(CommandAdaptor):
    variables: ClassVar[Variables]
    spools_scripts: ClassVar[bool] = False
    """The script is not on the submit command's input but in the private file `Pack.script`, for `bash FILE`.
    It then sets the submitter's variables itself, so the scheduler need not pass them on."""
    queued: ClassVar[Observed | None] = None
    """What a job looks like straight after it has been submitted."""
    held: ClassVar[Observed | None] = None
    """Likewise, with `hold`."""

    @abstractmethod
    def submit_command(self, pack: Pack) -> Sequence[str]:
        """The command that submits the script on its standard input."""

    @abstractmethod
    def parse_submit(self, result: Result) -> str:
        """The native id. Raises the scheduler's refusal, or `SubmissionInDoubt` if it may not be one."""

    @abstractmethod
    def query(self, native_ids: Sequence[str] | None) -> Iterable[Listed]:
        """These jobs, or with None all of the user's. Listing more does no harm. Raises unless it is complete."""

    @abstractmethod
    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals: ...

    def variables_for(self, pack: Pack) -> Variables:
        return self.variables

    def adapt_script(self, script: str) -> str:
        """A last look at the job script. Users' text is inside single quotes there, and never starts a line."""
        return script

    def query_history(self, native_ids: Sequence[str]) -> Iterable[Listed]:
        """From the accounting records, if the site has any: jobs that `query` no longer lists."""
        return ()

    def explain(self, log: str) -> tuple[Cause, str] | None:
        """Why the scheduler ended a job, and the words in its `log_files` that say so."""
        return None

    def log_files(self, job: JobRef) -> list[str]:
        """Those to `explain` the job by, and to remove afterwards. Their paths begin with its handle and a +."""
        return [log_path(job.handle, self.split_id(job.native_id)[1])]

    def arrays(self) -> ArrayShape:
        """Which native arrays the scheduler takes; by default none. Asked once, when there are jobs to pack."""
        return ArrayShape()

    @cached_property
    def native_arrays(self) -> ArrayShape:
        return self.arrays()

    def task_id(self, array_id: str, slot: int) -> str:
        return f"{array_id}[{slot}]"

    def split_id(self, native_id: str) -> tuple[str, str]:
        """The reverse of `task_id`. A single job's native index is empty."""
        array_id, _, slot = native_id.removesuffix("]").partition("[")
        return array_id, slot

    def packs(self, requests: Sequence[Request], directory: str) -> Iterator[Pack]:
        """Which jobs go out together. A pack must not depend on the other packs, as `find` gets only some."""
        return plan(requests, directory, self.native_arrays if len(requests) > 1 else ArrayShape())

    def no_id(self, result: Result, unsent: str = "(?!)") -> Error:
        """For `parse_submit` to raise. An outage leaves the job in doubt, unless its words match `unsent`."""
        error = self.refusal(result)
        doubtful = result.status == 0 or (type(error) is TryLater and not re.search(unsent, str(error)))
        return SubmissionInDoubt(result.complaint) if doubtful else error
