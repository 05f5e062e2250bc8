"""What `submit_many` and `submit_array` return."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, overload

from anyjob._api.arguments import alterations, signal_name
from anyjob._api.job import Job, cancel, control, wait
from anyjob._model import values
from anyjob._model.address import join_id
from anyjob._model.capability import Capability
from anyjob._model.description import checked
from anyjob._model.states import State, overall
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Group
from anyjob._runtime.operations import controls, submitting
from anyjob._runtime.store.index import SHORT


class JobArray(Sequence[Job]):
    """The jobs of one submission, in order. A control acts on those whose state allows it."""

    def __init__(self, engine: Engine, group: Group) -> None:
        self._engine = engine
        self._group = group
        self._jobs = [Job(engine, entry) for entry in group.entries.values()]

    @property
    def id(self) -> str:
        """One id, however many native arrays or single jobs the back end was given."""
        return join_id(self._engine.url, self._group.submission.id)

    @property
    def short_id(self) -> str:
        return self._group.submission.id[SHORT:]

    @property
    def state(self) -> State:
        """RUNNING while any task is live; then FAILED or CANCELED if any task is, and otherwise DONE."""
        return overall(job.state for job in self._jobs)

    @property
    def key(self) -> str | None:
        return self._group.key

    @property
    def slot_limit(self) -> int | None:
        return self._group.submission.slot_limit

    def wait(self, timeout: float | None = None) -> bool:
        return wait(self._jobs, timeout)

    def cancel(self) -> None:
        cancel(self._jobs)

    def suspend(self) -> None:
        control(controls.SUSPEND, self._jobs, strict=False)

    def resume(self) -> None:
        control(controls.RESUME, self._jobs, strict=False)

    def hold(self) -> None:
        self._engine.backend.require(Capability.HOLD, "hold jobs")
        controls.change(self._engine, self._group, paused=True)
        control(controls.HOLD, self._jobs, strict=False)

    def release(self) -> None:
        control(controls.RELEASE, self._jobs, strict=False)
        controls.change(self._engine, self._group, paused=False)

    def signal(self, signal: int | str) -> None:
        control(controls.SIGNAL, self._jobs, signal_name(signal), strict=False)

    def alter(
        self, *, priority: int | None = None, queue: str | None = None, wall_time: timedelta | str | None = None
    ) -> None:
        changes = alterations(self._engine, priority=priority, queue=queue, wall_time=wall_time)
        control(controls.ALTER, self._jobs, changes, strict=False)

    def requeue(self) -> None:
        control(controls.REQUEUE, self._jobs, strict=False)

    def set_slot_limit(self, limit: int) -> None:
        """Jobs that are running already go on, even if they are more."""
        controls.change(self._engine, self._group, slot_limit=checked("limit", limit, values.count))

    def rerun(self, *, failures_only: bool = False, **changes: Any) -> "JobArray":
        """A new array of these tasks, or of just those that have failed or were canceled, with fields changed."""
        jobs = [job for job in self._jobs if not failures_only or job.info.cause]
        group = submitting.submit_again(self._engine, [job._entry for job in jobs], changes, self._group)
        return JobArray(self._engine, group)

    @overload
    def __getitem__(self, position: int) -> Job: ...
    @overload
    def __getitem__(self, position: slice) -> list[Job]: ...
    def __getitem__(self, position: int | slice) -> Job | list[Job]:
        return self._jobs[position]

    def __len__(self) -> int:
        return len(self._jobs)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs)

    def __repr__(self) -> str:
        states = Counter(job.state for job in self._jobs)
        return f"<JobArray {self.id} {', '.join(f'{count} {state.lower()}' for state, count in states.items())}>"
