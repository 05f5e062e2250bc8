"""Sends the submits that arrive together as one submission."""

import asyncio
from collections.abc import Sequence

from anyjob._api.job import Job
from anyjob._api.service import Service
from anyjob._model.description import JobDescription
from anyjob._model.errors import Error
from anyjob._runtime.operations import submitting
from anyjob.aio._threads import off_loop


class Merger:
    """Those that come while one call is out form the next, so that no submit waits for company."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: list[tuple[JobDescription, asyncio.Future[Job]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def submit(self, description: JobDescription) -> Job:
        answer: asyncio.Future[Job] = asyncio.get_running_loop().create_future()
        self._waiting.append((description, answer))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return await answer

    async def finish(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])

    async def _send_all(self) -> None:
        while batch := [(description, answer) for description, answer in self._waiting if not answer.done()]:
            self._waiting = []
            results: Sequence[Job | Exception]
            try:
                results = await off_loop(self._service._engine, self._send, [description for description, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_exception(result) if isinstance(result, Exception) else answer.set_result(result)

    def _send(self, descriptions: Sequence[JobDescription]) -> list[Job | Error]:
        """Each gets the job or the error that a submit of its own would have given."""
        made = list(map(self._create, descriptions))
        entries = [job._entry for job in made if isinstance(job, Job)]
        for index, entry in enumerate(entries):
            entry.index = index
        trouble = None
        try:
            if entries:
                submitting.submit(self._service._engine, entries, bulk=len(entries) > 1, merged=len(entries) > 1)
        except Error as error:
            trouble = error

        def result(job: Job | Error) -> Job | Error:
            if isinstance(job, Error) or job.native_id is not None:
                return job
            group = job._entry.group
            return (group and group.rejections.get(job._entry.index)) or trouble or job

        return list(map(result, made))

    def _create(self, description: JobDescription) -> Job | Error:
        try:
            job = self._service.create_job(description)
            if job.description and job.description.after:
                with self._service._engine.calling():
                    self._service._engine.gates.of(job.description.after)
        except Error as error:
            return error
        return job
