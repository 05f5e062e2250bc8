"""Jobs and arrays, each a front for its blocking namesake."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from typing import Any, Generic, TypeVar, overload

from anyjob._api import array, functions, job
from anyjob._model.description import JobDescription
from anyjob._model.errors import BadParameter
from anyjob._model.info import JobInfo
from anyjob._model.states import State, StateDetail
from anyjob._runtime.operations import reading
from anyjob.adaptor import Stream
from anyjob.aio._merging import cancel_each, merged
from anyjob.aio._threads import awaitable, off_loop
from anyjob.aio._watch import endings

T = TypeVar("T")


class Same(Generic[T]):
    """An attribute of the blocking object. Reading one never blocks."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, front: Any, _: type | None = None) -> T:
        return self if front is None else getattr(front.blocking, self._name)  # type: ignore[return-value]


class Job:
    """`await job` gives its final `JobInfo`. Canceling that, or a timeout, leaves the job alone."""

    __slots__ = ("blocking",)

    def __init__(self, blocking: job.Job) -> None:
        self.blocking = blocking

    id = Same[str | None]()
    native_id = Same[str | None]()
    short_id = Same[str]()
    index = Same[int | None]()
    description = Same[JobDescription | None]()
    info = Same[JobInfo]()
    state = Same[State]()
    state_detail = Same[StateDetail]()
    exit_code = Same[int | None]()

    run = awaitable(job.Job.run)
    refresh = awaitable(job.Job.refresh)
    stdout = awaitable(job.Job.stdout)
    stderr = awaitable(job.Job.stderr)
    suspend = awaitable(job.Job.suspend)
    resume = awaitable(job.Job.resume)
    hold = awaitable(job.Job.hold)
    release = awaitable(job.Job.release)
    signal = awaitable(job.Job.signal)
    alter = awaitable(job.Job.alter)
    requeue = awaitable(job.Job.requeue)
    fetch = awaitable(job.Job.fetch)

    def __await__(self) -> Generator[Any, None, JobInfo]:
        yield from self.wait().__await__()
        return self.info

    async def wait(self, timeout: float | None = None) -> bool:
        return await wait([self], timeout)

    async def check(self) -> None:
        await self.wait()
        self.blocking._verify()

    async def cancel(self) -> None:
        """Cancels that are made at the same time go out in one call."""
        await merged(self.blocking._engine, cancel_each, self.blocking)

    async def rerun(self, **changes: Any) -> "Job":
        return Job(await off_loop(self.blocking._engine, self.blocking.rerun, **changes))

    def on_change(self, callback: "Callable[[Job, JobInfo], object]") -> None:
        """Call `callback(job, info)` on the running loop for each change, or once if the job has ended."""
        if inspect.iscoroutinefunction(callback):
            raise BadParameter("A callback is a plain function. It can start a task with asyncio.create_task.")
        loop, entry, told = asyncio.get_running_loop(), self.blocking._entry, list[JobInfo]()

        def tell(info: JobInfo) -> None:
            if not told:  # The end can be seen twice, by the observer and just after adding it.
                told.extend([info] * info.state.final)
                callback(self, info)

        def observer(_: object, info: JobInfo) -> None:
            with suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(tell, info)

        entry.observe(observer)
        if entry.final:
            observer(entry, self.info)

    def output(self) -> AsyncIterator[tuple[Stream, bytes]]:
        return self._relay(self.blocking.output())

    def follow(self) -> AsyncIterator[tuple[Stream, bytes]]:
        return self._relay(reading.follow(self.blocking._engine, self.blocking._entry))

    async def _relay(self, pieces: Iterator[tuple[Stream, bytes] | float]) -> AsyncIterator[tuple[Stream, bytes]]:
        while (piece := await off_loop(self.blocking._engine, lambda: next(pieces, None))) is not None:
            if isinstance(piece, tuple):
                yield piece
            else:
                await self.wait(piece)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.blocking == self.blocking

    def __hash__(self) -> int:
        return hash(self.blocking)

    def __repr__(self) -> str:
        return repr(self.blocking)


class JobArray(Sequence[Job]):
    """`await array` gives its tasks' final `JobInfo`s, in order."""

    def __init__(self, blocking: array.JobArray) -> None:
        self.blocking = blocking

    id = Same[str]()
    short_id = Same[str]()
    key = Same[str | None]()
    state = Same[State]()
    slot_limit = Same[int | None]()

    cancel = awaitable(array.JobArray.cancel)
    suspend = awaitable(array.JobArray.suspend)
    resume = awaitable(array.JobArray.resume)
    hold = awaitable(array.JobArray.hold)
    release = awaitable(array.JobArray.release)
    signal = awaitable(array.JobArray.signal)
    alter = awaitable(array.JobArray.alter)
    requeue = awaitable(array.JobArray.requeue)
    set_slot_limit = awaitable(array.JobArray.set_slot_limit)

    def __await__(self) -> Generator[Any, None, list[JobInfo]]:
        yield from self.wait().__await__()
        return [task.info for task in self.blocking]

    async def wait(self, timeout: float | None = None) -> bool:
        return await _wait(self.blocking, timeout)

    async def rerun(self, *, failures_only: bool = False, **changes: Any) -> "JobArray":
        return JobArray(
            await off_loop(self.blocking._engine, self.blocking.rerun, failures_only=failures_only, **changes)
        )

    @overload
    def __getitem__(self, position: int) -> Job: ...
    @overload
    def __getitem__(self, position: slice) -> list[Job]: ...
    def __getitem__(self, position: int | slice) -> Job | list[Job]:
        found = self.blocking[position]
        return list(map(Job, found)) if isinstance(found, list) else Job(found)

    def __len__(self) -> int:
        return len(self.blocking)

    def __iter__(self) -> Iterator[Job]:
        return map(Job, self.blocking)

    def __repr__(self) -> str:
        return repr(self.blocking)


def _blocking(jobs: Iterable[Job]) -> list[job.Job]:
    if isinstance(jobs, Job):
        raise BadParameter("Expected several jobs. Write [job], or use the job's own method.")
    return [one.blocking if isinstance(one, Job) else one for one in jobs]


async def _wait(jobs: Iterable[job.Job], timeout: float | None) -> bool:
    with suppress(TimeoutError):
        async for _ in endings(jobs, timeout):
            pass
        return True
    return False


async def wait(jobs: Iterable[Job], timeout: float | None = None) -> bool:
    """Whether all these jobs, of any services, ended within `timeout` seconds."""
    return await _wait(_blocking(jobs), timeout)


async def as_completed(jobs: Iterable[Job], timeout: float | None = None) -> AsyncIterator[Job]:
    """Yield each job as it ends. Raises `TimeoutError` if some are left after `timeout` seconds."""
    async with aclosing(endings(_blocking(jobs), timeout)) as ended:
        async for one in ended:
            yield Job(one)


async def cancel(jobs: Iterable[Job]) -> None:
    await off_loop(None, job.cancel, _blocking(jobs))


async def get_job(job_id: str, /, **options: Any) -> Job:
    return Job(await off_loop(None, functions.get_job, job_id, **options))
