"""One job."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from anyjob._api.arguments import alterations, signal_name
from anyjob._model.address import join_id
from anyjob._model.description import JobDescription
from anyjob._model.errors import BadParameter, Error, IncorrectState, JobFailed
from anyjob._model.info import JobInfo
from anyjob._model.states import State, StateDetail
from anyjob._runtime import waiting
from anyjob._runtime.callbacks import courier
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry
from anyjob._runtime.operations import canceling, controls, reading, submitting
from anyjob._runtime.store.index import short_id
from anyjob.adaptor import Stream


class Job:
    """Get one from a `Service` or from `get_job`. Reading its attributes never asks the back end."""

    __slots__ = ("_engine", "_entry")

    def __init__(self, engine: Engine, entry: Entry) -> None:
        self._engine = engine
        self._entry = entry

    @property
    def id(self) -> str | None:
        """`[service url]-[native id]`, for `get_job` in any process. None until the back end has the job."""
        return None if self._entry.native_id is None else join_id(self._engine.url, self._entry.native_id)

    @property
    def native_id(self) -> str | None:
        return self._entry.native_id

    @property
    def short_id(self) -> str:
        """For people to type; see `anyjob.find`. Empty until the job has been submitted."""
        return short_id(self._entry)

    @property
    def index(self) -> int | None:
        """Its $ANYJOB_INDEX, if it is a task of bulk work."""
        return self._entry.index if self._entry.group and self._entry.group.is_array else None

    @property
    def description(self) -> JobDescription | None:
        """With `INDEX` filled in. None for a job that was submitted by other means."""
        template, index = self._entry.description, self.index
        return template if template is None or index is None else template.for_index(index)

    @property
    def info(self) -> JobInfo:
        return self._entry.track.info

    @property
    def state(self) -> State:
        return self.info.state

    @property
    def state_detail(self) -> StateDetail:
        return self.info.state_detail

    @property
    def exit_code(self) -> int | None:
        return self.info.exit_code

    def run(self) -> None:
        """Submit a job made by `Service.create_job`."""
        if self.state is not State.NEW:
            raise IncorrectState("A job can be run only once. Use rerun.")
        submitting.submit(self._engine, [self._entry], bulk=False)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the job ended within `timeout` seconds. Running out of time leaves the job alone."""
        return wait([self], timeout)

    def check(self) -> None:
        """Wait for the end, and raise `JobFailed` unless the job is done."""
        self.wait()
        self._verify()

    def _verify(self) -> None:
        if self.state is not State.DONE:
            raise about([self], JobFailed(f"{self.id or 'The job'} {self.info.summary}"))

    def refresh(self) -> JobInfo:
        """Ask the back end now, within its polling allowance. Raises `TryLater` if it does not answer."""
        self._engine.refresh([self._entry])
        return self.info

    def on_change(self, callback: "Callable[[Job, JobInfo], object]") -> None:
        """Call `callback(job, info)` on another thread for each change, or once if the job has ended."""
        try:
            inspect.signature(callback).bind(self, self.info)
        except TypeError:
            raise BadParameter("A callback takes two arguments: the job and its new JobInfo.") from None
        except ValueError:
            pass  # A built-in with no signature to check.

        def observer(entry: Entry, info: JobInfo) -> None:
            courier.post(entry, partial(callback, self, info))

        with self._engine.lock:
            self._entry.observe(observer)
            if self._entry.final:
                observer(self._entry, self.info)

    def stdout(self) -> str:
        """All that the job has written so far, as UTF-8 text."""
        return b"".join(self._read("stdout")).decode(errors="replace")

    def stderr(self) -> str:
        return b"".join(self._read("stderr")).decode(errors="replace")

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        """Like `follow`, but only what has been written so far."""
        return ((stream, data) for stream in reading.STREAMS for data in self._read(stream))

    def follow(self) -> Iterator[tuple[Stream, bytes]]:
        """Yield ("stdout" or "stderr", bytes) as the job writes them, until it has ended."""
        for piece in reading.follow(self._engine, self._entry):
            if isinstance(piece, tuple):
                yield piece
            else:
                self.wait(piece)

    def cancel(self) -> None:
        """End the job with all its processes. It stays live until the back end confirms; `wait` for that."""
        cancel([self])

    def suspend(self) -> None:
        control(controls.SUSPEND, [self], strict=True)

    def resume(self) -> None:
        control(controls.RESUME, [self], strict=True)

    def hold(self) -> None:
        """Keep a waiting job from starting."""
        control(controls.HOLD, [self], strict=True)

    def release(self) -> None:
        control(controls.RELEASE, [self], strict=True)

    def signal(self, signal: int | str) -> None:
        """Send `signal.SIGUSR1`, or "USR1", to all of the job's processes."""
        control(controls.SIGNAL, [self], signal_name(signal), strict=True)

    def alter(
        self, *, priority: int | None = None, queue: str | None = None, wall_time: timedelta | str | None = None
    ) -> None:
        """Change a live job. `info` then shows what was granted."""
        changes = alterations(self._engine, priority=priority, queue=queue, wall_time=wall_time)
        control(controls.ALTER, [self], changes, strict=True)

    def requeue(self) -> None:
        """Stop a running job and queue it again: the same job, with one more attempt."""
        control(controls.REQUEUE, [self], strict=True)

    def rerun(self, **changes: Any) -> "Job":
        """A new job like this one, which must have ended, with these fields changed. A task keeps its index."""
        (entry,) = submitting.submit_again(self._engine, [self._entry], changes).entries.values()
        return Job(self._engine, entry)

    def fetch(self, directory: str | os.PathLike[str] = ".") -> None:
        """Copy the `stage_out` files again, with their destinations taken relative to `directory`."""
        reading.fetch(self._engine, self._entry, os.path.abspath(directory))

    def _read(self, stream: Stream) -> Iterator[bytes]:
        return reading.pieces(self._engine, self._entry, stream)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other._entry is self._entry

    def __hash__(self) -> int:
        return hash(self._entry)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A Job cannot be pickled. Pass job.id, and call anyjob.get_job with it.")

    def __repr__(self) -> str:
        return f"<Job {self.id or self._engine.url} {self.info.summary}>"


def about(jobs: Iterable[Job], error: Error) -> Error:
    error.jobs = tuple(jobs)
    return error


def by_service(jobs: Iterable[Job]) -> dict[Engine, list[Entry]]:
    services: dict[Engine, list[Entry]] = {}
    if isinstance(jobs, Job):
        raise BadParameter("Expected several jobs. Write [job], or use the job's own method.")
    for job in jobs:
        if not isinstance(job, Job):
            raise BadParameter(f"Expected a Job, not {type(job).__name__}.")
        services.setdefault(job._engine, []).append(job._entry)
    return {engine: list(dict.fromkeys(entries)) for engine, entries in services.items()}


def wait(jobs: Iterable[Job], timeout: float | None = None) -> bool:
    """Whether all these jobs, of any services, ended within `timeout` seconds."""
    deadline = waiting.deadline_in(timeout)
    services = by_service(jobs)
    for engine, entries in services.items():
        engine.expect_waiter(entries, deadline)
    for engine, entries in services.items():
        for entry in entries:
            if not entry.final and not engine.wait_until(lambda entry=entry: entry.final, entry, deadline):  # type: ignore[misc]
                return False
    for engine, entries in services.items():
        with engine.ledger.showing:  # The last job's callbacks may be about to be posted.
            pass
        courier.drain(entries, deadline)
    return True


def cancel(jobs: Iterable[Job]) -> None:
    """Cancel these jobs in as few calls as possible. If some are left alive, the error's `jobs` lists them."""
    _raise_refusals("cancel", {engine: canceling.cancel(engine, e) for engine, e in by_service(jobs).items()})


def control(which: controls.Control, jobs: Iterable[Job], *arguments: Any, strict: bool) -> None:
    services = by_service(jobs).items()
    refused = {engine: controls.apply(engine, which, e, *arguments, strict=strict) for engine, e in services}
    _raise_refusals(which.method, refused)


def _raise_refusals(verb: str, refused: dict[Engine, controls.Refused]) -> None:
    if left := {Job(engine, entry): error for engine, errors in refused.items() for entry, error in errors.items()}:
        raise refusal(verb, left)


def refusal(verb: str, left: dict[Job, Error]) -> Error:
    job, first = next(iter(left.items()))
    others = f" and {len(left) - 1} more" if len(left) > 1 else ""
    error = about(left, type(first)(f"Could not {verb} {job.id or 'a job'}{others}: {first}"))
    error.__cause__ = first
    return error
