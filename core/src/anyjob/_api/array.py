"""What `submit_many` and `submit_array` return."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import overload

from anyjob._api.job import Job, cancel, control, wait
from anyjob._model.address import join_id
from anyjob._runtime import controls
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Group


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

    def wait(self, timeout: float | None = None) -> bool:
        return wait(self._jobs, timeout)

    def cancel(self) -> None:
        cancel(self._jobs)

    def suspend(self) -> None:
        control(controls.SUSPEND, self._jobs, strict=False)

    def resume(self) -> None:
        control(controls.RESUME, self._jobs, strict=False)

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
