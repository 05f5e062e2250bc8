"""A front for the blocking `Service`."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any, Self, Unpack

from anyjob._api import array, service, site
from anyjob._model.capability import Capability
from anyjob._model.description import JobDescription
from anyjob._model.errors import IncorrectState
from anyjob._runtime.operations.listing import Filters
from anyjob.aio._jobs import Job, JobArray, Same
from anyjob.aio._merging import finish, merged, submit_each
from anyjob.aio._threads import awaitable, off_loop


class Monitor:
    def __init__(self, blocking: site.Monitor) -> None:
        self.blocking = blocking

    queues = awaitable(site.Monitor.queues)
    machines = awaitable(site.Monitor.machines)
    categories = awaitable(site.Monitor.categories)


class Reservations:
    def __init__(self, blocking: site.Reservations) -> None:
        self.blocking = blocking

    request = awaitable(site.Reservations.request)
    list = awaitable(site.Reservations.list)
    get = awaitable(site.Reservations.get)
    terminate = awaitable(site.Reservations.terminate)


class Service:
    """Takes what `anyjob.Service` takes. It connects in `async with`, or else with its first call."""

    def __init__(self, url: str = "local://", **options: Any) -> None:
        self._make = partial(service.Service, url, **options)
        self._opening: asyncio.Task[None] | None = None
        self._blocking: service.Service | None = None

    url = Same[str]()
    capabilities = Same[frozenset[Capability]]()
    fields = Same[frozenset[str]]()

    @property
    def blocking(self) -> service.Service:
        if self._blocking is None:
            raise IncorrectState("The service is not open yet. Use `async with`, or await its open().")
        return self._blocking

    @property
    def monitor(self) -> Monitor:
        return Monitor(self.blocking.monitor)

    @property
    def reservations(self) -> Reservations:
        return Reservations(self.blocking.reservations)

    async def open(self) -> Self:
        if self._blocking is None:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            await asyncio.shield(self._opening)
        return self

    async def create_job(self, description: JobDescription) -> Job:
        return Job(await self._call("create_job", description))

    async def submit(self, description: JobDescription, key: str | None = None) -> Job:
        """Submits without a key that are made at the same time go out in one call."""
        if key is not None:
            return Job(await self._call("submit", description, key))
        await self.open()
        return Job(await merged(self.blocking._engine, submit_each, (self.blocking, description)))

    async def submit_many(
        self, descriptions: Iterable[JobDescription], key: str | None = None, slot_limit: int | None = None
    ) -> JobArray:
        return JobArray(await self._call("submit_many", descriptions, key, slot_limit))

    async def submit_array(
        self, description: JobDescription, indices: Iterable[int], key: str | None = None, slot_limit: int | None = None
    ) -> JobArray:
        return JobArray(await self._call("submit_array", description, indices, key, slot_limit))

    async def render(self, description: JobDescription) -> str:
        return str(await self._call("render", description))

    async def get_job(self, job_id: str) -> Job:
        return Job(await self._call("get_job", job_id))

    async def get_array(self, array_id: str) -> JobArray:
        return JobArray(await self._call("get_array", array_id))

    async def find(self, job_id: str) -> Job | JobArray:
        found = await self._call("find", job_id)
        return JobArray(found) if isinstance(found, array.JobArray) else Job(found)

    async def list_jobs(self, **filters: Unpack[Filters]) -> list[Job]:
        return list(map(Job, await self._call("list_jobs", **filters)))

    async def list_arrays(self, **filters: Unpack[Filters]) -> list[JobArray]:
        return list(map(JobArray, await self._call("list_arrays", **filters)))

    async def close(self) -> None:
        """Lets the submits and cancels that are under way finish first."""
        if self._opening and not self._opening.done():
            await asyncio.wait([self._opening])
        if self._blocking:
            await finish(self._blocking._engine)
            await self._call("close")

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self.close())

    async def _open(self) -> None:
        self._blocking = await off_loop(None, self._make)

    async def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        await self.open()
        return await off_loop(self.blocking._engine, getattr(self.blocking, method), *arguments, **keywords)

    def __repr__(self) -> str:
        return repr(self._blocking) if self._blocking else "<Service, not open>"
