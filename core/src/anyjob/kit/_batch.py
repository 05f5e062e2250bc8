"""The base for batch schedulers."""

import posixpath
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from anyjob._model.states import Cause
from anyjob.adaptor import (
    Accepted,
    Answer,
    Context,
    Disposes,
    Finds,
    Hint,
    JobRef,
    Refusals,
    Renders,
    Report,
    Request,
    Stream,
    Watches,
)
from anyjob.kit._packs import claim_path, script_path
from anyjob.kit._records import Inbox, Inboxes
from anyjob.kit._scheduler import Scheduler
from anyjob.kit._submitter import Submitter
from anyjob.kit._witness import Witness


class BatchAdaptor(Scheduler, Finds, Watches, Disposes, Renders):
    """Writes the scripts, packs jobs into arrays, submits exactly once and follows the exit records.

    A subclass only builds command lines and parses what they print: see `Scheduler`.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._inboxes = Inboxes(partial(Inbox, self.transport))
        self._submitter = Submitter(self)
        self._witness = Witness(self, self._inboxes)
        self._script_users: dict[str, set[str]] = {}
        """For each script that we have spooled, its live jobs. Other clients' arrays leave theirs to `clean`."""

    def largest_batch(self) -> int:
        tasks = self.native_arrays.size - self.native_arrays.first
        return tasks if tasks > 1 else 200

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        answers = self._submitter.submit(requests)
        for answer in answers if self.spools_scripts else ():
            if isinstance(answer, Accepted):
                self._script_users.setdefault(answer.handle, set()).add(answer.native_id)
        return self._watching(requests, answers)

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return self._watching(requests, self._submitter.find(requests))

    def render(self, request: Request) -> str:
        return self._submitter.render(request)

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        self._inboxes.watch(jobs)
        return self._witness.reports(jobs)

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        ours = [job for job in jobs if job.native_id not in self._witness.impostors]
        refusals = dict(zip([job.native_id for job in ours], self.cancel_jobs(ours), strict=True)) if ours else {}
        self._inboxes.note_canceled([job for job in jobs if not refusals.get(job.native_id)])
        return [refusals.get(job.native_id) for job in jobs]

    def hints(self) -> Sequence[Hint]:
        return self._inboxes.hints()

    def dispose(self, jobs: Sequence[JobRef]) -> None:
        for inbox in self._inboxes.unwatch(jobs):
            inbox.compact()
        # An array's other tasks may still need its claim, and some logs explain the job's end.
        needless = {claim_path(job.handle) for job in jobs if not self.split_id(job.native_id)[1]}
        plain = [job for job in jobs if job.info.cause in (None, Cause.EXIT_CODE)]
        needless |= {path for job in plain for path in self.log_files(job)}
        needless |= self._spent_scripts(jobs) if self.spools_scripts else set()
        for directory, paths in groupby(sorted(needless), posixpath.dirname):
            self.transport.remove(directory, list(paths))

    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        if self._inboxes.record(job).finished is None:
            self._inboxes.look([job])
        record = self._inboxes.record(job)
        if record.finished is not None:
            return stream[3] in record.flags
        return None if record.started or job.info.exit_code is not None or job.info.signal else False

    def _spent_scripts(self, ended: Sequence[JobRef]) -> set[str]:
        spent = set()
        for job in ended:
            users = self._script_users.get(job.handle)
            if users:
                users.discard(job.native_id)
            if users == set() or not self.split_id(job.native_id)[1]:
                spent.add(script_path(job.handle))
                self._script_users.pop(job.handle, None)
        return spent

    def _watching(self, requests: Sequence[Request], answers: Sequence[Answer]) -> Sequence[Answer]:
        tokens = [r.token for r, answer in zip(requests, answers, strict=True) if isinstance(answer, Accepted)]
        self._inboxes.watch_tokens(self.client_directory(requests[0]), tokens)
        return answers
