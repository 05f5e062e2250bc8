"""A connection to one back end."""

import atexit
from collections.abc import Iterable
from typing import Any, Self, Unpack

from anyjob._api.array import JobArray
from anyjob._api.finding import found
from anyjob._api.job import Job, cancel
from anyjob._api.site import Monitor, Reservations
from anyjob._model import values
from anyjob._model.address import split_id
from anyjob._model.capability import Capability
from anyjob._model.description import JobDescription, checked
from anyjob._model.errors import BadParameter
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry
from anyjob._runtime.operations import attaching, listing, submitting, vetting
from anyjob._runtime.plugins import profiles
from anyjob.adaptor import After, Request, Submission


class Service:
    """Submits and tracks jobs at a URL, or a profile's. Jobs outlive it, unless `cancel_on_exit` is set."""

    def __init__(self, url: str = "local://", *, cancel_on_exit: bool = False, **options: Any) -> None:
        self._cancels = checked("cancel_on_exit", cancel_on_exit, values.flag)
        self._engine = Engine(*profiles.resolve(url, options))
        try:
            self._engine.backend.login()
        except BaseException:
            self._engine.close()
            raise
        if self._cancels:
            atexit.register(self.close)

    @property
    def url(self) -> str:
        return str(self._engine.url)

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self._engine.backend.capabilities

    @property
    def fields(self) -> frozenset[str]:
        """The fields of `JobDescription` that this service supports."""
        return self._engine.backend.fields

    @property
    def monitor(self) -> Monitor:
        return Monitor(self._engine)

    @property
    def reservations(self) -> Reservations:
        return Reservations(self._engine)

    def create_job(self, description: JobDescription) -> Job:
        """A job that stays `NEW` until its `run`, so that callbacks can see every change."""
        (vetted,) = vetting.vetted(self._engine.backend, [description], bulk=False)
        return Job(self._engine, Entry(vetted))

    def submit(self, description: JobDescription, key: str | None = None) -> Job:
        """With a `key` that has been used before, returns that job instead of making another."""
        group = submitting.submit(self._engine, [self.create_job(description)._entry], bulk=False, key=key)
        return Job(self._engine, group.entries[0])

    def submit_many(
        self, descriptions: Iterable[JobDescription], key: str | None = None, slot_limit: int | None = None
    ) -> JobArray:
        """Submit in as few calls as possible. At most `slot_limit` of the jobs run at once.

        A job that the back end rejects is `FAILED`. If it rejects them all, its error is raised.
        With a `key` that has been used before, returns those jobs, and sends only what is missing.
        """
        given = vetting.at_most_a_million("descriptions", descriptions)
        jobs = vetting.vetted(self._engine.backend, given, bulk=True)
        return self._bulk([Entry(job, None, index) for index, job in enumerate(jobs)], key, slot_limit)

    def submit_array(
        self, description: JobDescription, indices: Iterable[int], key: str | None = None, slot_limit: int | None = None
    ) -> JobArray:
        """One task for each index, which is its `$ANYJOB_INDEX` and replaces `INDEX`. Otherwise like `submit_many`."""
        (template,) = vetting.vetted(self._engine.backend, [description], bulk=True)
        return self._bulk([Entry(template, None, index) for index in vetting.indices(indices)], key, slot_limit)

    def render(self, description: JobDescription) -> str:
        """What `submit` would send, in the back end's own terms."""
        (job,) = vetting.vetted(self._engine.backend, [description], bulk=True)
        with self._engine.lock:
            name, after = self._engine.ledger.journal.new_name(), self._engine.gates.of(job.after).after()
        task = 0 if job.uses_index else None
        submission = Submission(name, vetting.current_directory(), uniform=True)
        request = Request(name, self._engine.backend.launched(job), task, submission, after or After())
        return str(self._engine.ask(Capability.RENDER, "show what it would submit", "render", request))

    def get_job(self, job_id: str) -> Job:
        """By its id, or by its native id on this service."""
        return Job(self._engine, attaching.attach(self._engine, self._native_part(job_id)))

    def get_array(self, array_id: str) -> JobArray:
        return JobArray(
            self._engine, attaching.attach_submission(self._engine, self._native_part(array_id), array=True)
        )

    def find(self, job_id: str) -> Job | JobArray:
        """Like `anyjob.find`, on this service."""
        return found(job_id, self._engine.url, lambda *_: self._engine)

    def list_jobs(self, **filters: Unpack[listing.Filters]) -> list[Job]:
        """The jobs in the store that were submitted to this URL, tasks included, oldest first."""
        selected = listing.select(self._engine, bulk_only=False, **filters)
        return [Job(self._engine, entry) for entries in selected.values() for entry in entries]

    def list_arrays(self, **filters: Unpack[listing.Filters]) -> list[JobArray]:
        """The arrays in which some job passes the filters."""
        return [JobArray(self._engine, group) for group in listing.select(self._engine, bulk_only=True, **filters)]

    def close(self) -> None:
        """Stop tracking and drop the connection. Jobs can still be waited for and read."""
        atexit.unregister(self.close)
        try:
            if self._cancels:
                cancel(Job(self._engine, entry) for entry in self._engine.own_entries())
        finally:
            self._engine.close()

    def _bulk(self, entries: list[Entry], key: str | None, slot_limit: int | None) -> JobArray:
        return JobArray(
            self._engine, submitting.submit(self._engine, entries, bulk=True, key=key, slot_limit=slot_limit)
        )

    def _native_part(self, job_id: str) -> str:
        if not checked("id", job_id, values.word).lstrip().startswith("["):
            return job_id.strip()
        url, native_id = split_id(job_id)
        if url != self._engine.url:
            raise BadParameter(f"{job_id} belongs to {url}, not to {self.url}. Use anyjob.get_job.")
        return native_id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Service {self.url}>"
