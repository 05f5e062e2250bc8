"""Makes one call of those that arrive together."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from anyjob._api.job import Job, refusal
from anyjob._api.service import Service
from anyjob._model.description import JobDescription
from anyjob._model.errors import Error
from anyjob._runtime.engine import Engine
from anyjob._runtime.operations import canceling, submitting
from anyjob.aio._threads import off_loop

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Waiting = list[tuple[Any, asyncio.Future[Any]]]
_lines: dict[tuple[asyncio.AbstractEventLoop, Engine, object], tuple[Waiting, asyncio.Task[None]]] = {}


async def merged(engine: Engine, call: Callable[[list[Item]], Sequence[Answer | Error]], item: Item) -> Answer:
    """Items that come while one call is out form the next, so that none waits for company."""
    loop = asyncio.get_running_loop()
    line = loop, engine, call
    if line not in _lines or _lines[line][1].done() or _lines[line][1].cancelling():
        waiting: Waiting = []
        _lines[line] = waiting, loop.create_task(_serve(line, waiting))
    answer: asyncio.Future[Answer] = loop.create_future()
    _lines[line][0].append((item, answer))
    return await answer


async def finish(engine: Engine) -> None:
    """Waits for the calls that are under way."""
    here = asyncio.get_running_loop(), engine
    if tasks := [task for line, (_, task) in list(_lines.items()) if line[:2] == here]:
        await asyncio.wait(tasks)


async def _serve(line: tuple[asyncio.AbstractEventLoop, Engine, Any], waiting: Waiting) -> None:
    _, engine, call = line
    try:
        await asyncio.sleep(0)  # A task that starts eagerly would find nothing waiting yet.
        while batch := [(item, answer) for item, answer in waiting if not answer.done()]:
            waiting.clear()
            try:
                results = await off_loop(engine, call, [item for item, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_exception(result) if isinstance(result, Exception) else answer.set_result(result)
    finally:
        if line in _lines and _lines[line][0] is waiting:
            del _lines[line]


def cancel_each(jobs: list[Job]) -> list[Error | None]:
    refused = canceling.cancel(jobs[0]._engine, list(dict.fromkeys(job._entry for job in jobs)))
    return [refusal("cancel", {job: refused[job._entry]}) if job._entry in refused else None for job in jobs]


def submit_each(wishes: list[tuple[Service, JobDescription]]) -> list[Job | Error]:
    """Each gets the job or the error that a submit of its own would have given."""
    made = [_create(service, description) for service, description in wishes]
    entries = [job._entry for job in made if isinstance(job, Job)]
    for index, entry in enumerate(entries):
        entry.index = index
    trouble = None
    try:
        if entries:
            submitting.submit(wishes[0][0]._engine, entries, bulk=len(entries) > 1, merged=len(entries) > 1)
    except Error as error:
        trouble = error

    def result(job: Job | Error) -> Job | Error:
        if isinstance(job, Error) or job.native_id is not None:
            return job
        group = job._entry.group
        return (group and group.rejections.get(job._entry.index)) or trouble or job

    return list(map(result, made))


def _create(service: Service, description: JobDescription) -> Job | Error:
    try:
        job = service.create_job(description)
        if job.description and job.description.after:
            with service._engine.calling():
                service._engine.gates.of(job.description.after)
    except Error as error:
        return error
    return job
