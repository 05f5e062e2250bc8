"""A connection to one back end."""

import atexit
from collections.abc import Iterable
from typing import Any, Self

from anyjob._api.array import JobArray
from anyjob._api.job import Job, cancel
from anyjob._model import values
from anyjob._model.address import ServiceURL, split_id
from anyjob._model.capability import Capability
from anyjob._model.description import JobDescription, checked
from anyjob._model.errors import BadParameter
from anyjob._runtime import attaching, submitting
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry


class Service:
    """Submits and tracks jobs at `url`. Jobs outlive it, unless `cancel_on_exit` is set."""

    def __init__(self, url: str = "local://", *, cancel_on_exit: bool = False, **options: Any) -> None:
        self._cancels = checked("cancel_on_exit", cancel_on_exit, values.flag)
        self._engine = Engine(ServiceURL.parse(url), options)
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
        return self._engine.backend.kind.fields | {"executable"}

    def create_job(self, description: JobDescription) -> Job:
        """A job that stays `NEW` until its `run`, so that callbacks can see every change."""
        submitting.check(self._engine, [description], bulk=False)
        return Job(self._engine, Entry(description))

    def submit(self, description: JobDescription) -> Job:
        job = self.create_job(description)
        submitting.submit(self._engine, [job._entry], bulk=False, uniform=True)
        return job

    def submit_many(self, descriptions: Iterable[JobDescription], *, slot_limit: int | None = None) -> JobArray:
        """Submit in as few calls as possible. At most `slot_limit` of the jobs run at once.

        A job that the back end rejects is `FAILED`. If it rejects them all, its error is raised.
        """
        listed = list(checked("descriptions", descriptions, values.items))
        submitting.check(self._engine, listed, bulk=True)
        entries = [Entry(description, None, index) for index, description in enumerate(listed)]
        limit = None if slot_limit is None else checked("slot_limit", slot_limit, values.count)
        group = submitting.submit(self._engine, entries, bulk=True, uniform=len(listed) == 1, slot_limit=limit)
        return JobArray(self._engine, group)

    def get_job(self, job_id: str) -> Job:
        """By its id, or by its native id on this service."""
        return Job(self._engine, attaching.attach(self._engine, self._native_part(job_id)))

    def close(self) -> None:
        """Stop tracking and drop the connection. Jobs can still be waited for and read."""
        atexit.unregister(self.close)
        try:
            if self._cancels:
                cancel(Job(self._engine, entry) for entry in self._engine.own_entries())
        finally:
            self._engine.close()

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
