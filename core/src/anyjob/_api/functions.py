"""Functions that are tied to no one service."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from anyjob._api.job import Job, by_service
from anyjob._api.job import cancel as cancel
from anyjob._api.job import wait as wait
from anyjob._model.address import split_id
from anyjob._model.description import checked
from anyjob._model.info import JobInfo
from anyjob._model.units import parse_duration
from anyjob._runtime import waiting
from anyjob._runtime.entries import Entry
from anyjob._runtime.operations import attaching, cleaning


def get_job(job_id: str, /, **options: Any) -> Job:
    """The job with this id. The service's options are remembered, all but the secret ones."""
    url, native_id = split_id(job_id)
    engine = attaching.engine_for(url, native_id, options)
    return Job(engine, attaching.attach(engine, native_id))


def clean(older_than: timedelta | str = "30d", *, dry_run: bool = False) -> list[cleaning.Cleaned]:
    """Remove the records and default output of jobs that ended longer ago than this, on every service."""
    return list(cleaning.clean(datetime.now(UTC) - checked("older_than", older_than, parse_duration), dry_run=dry_run))


def as_completed(jobs: Iterable[Job], timeout: float | None = None) -> Iterator[Job]:
    """Yield each job as it ends. Raises `TimeoutError` if some are left after `timeout` seconds."""
    return _completions(list(jobs), waiting.deadline_in(timeout))


def _completions(jobs: list[Job], deadline: float) -> Iterator[Job]:
    services = by_service(jobs)
    left = {job._entry: job for job in jobs}
    ended: deque[Entry] = deque()
    first = 0

    def observer(entry: Entry, info: JobInfo) -> None:
        if info.state.final:
            ended.append(entry)

    try:
        for engine, entries in services.items():
            engine.expect_waiter(entries, deadline)
            for entry in entries:
                entry.observe(observer)
                observer(entry, entry.track.info)
        while left:
            while jobs[first]._entry not in left:
                first += 1
            engine = jobs[first]._engine
            if not engine.wait_until(lambda: ended, jobs[first]._entry, deadline):
                raise TimeoutError(f"{len(left)} of {len(jobs)} jobs have not ended.")
            while ended:
                if job := left.pop(ended.popleft(), None):
                    yield job
    finally:
        for job in jobs:
            job._entry.unobserve(observer)
