"""Grid Engine keeps to -tc only while an array's waiting tasks have consecutive numbers.

With a gap, its scheduler starts every task behind the gap at once. So a canceled task between others that wait is
skipped instead of deleted: it is put on a list, and when its turn comes prelude.bash ends it at once.
"""

from collections.abc import Collection, Iterable, Sequence

from anyjob import NotSupported
from anyjob.adaptor import JobRef, Transport
from anyjob_sge import ids
from anyjob_sge.listing import Row

GAP = NotSupported(
    "This would leave a gap among the array's waiting tasks, and Grid Engine would then ignore the slot limit. "
    "Hold or release the whole array, or cancel and rerun the task."
)


def arrays(jobs: Iterable[JobRef]) -> dict[str, list[JobRef]]:
    """The tasks that are under a slot limit, by their array's number."""
    found: dict[str, list[JobRef]] = {}
    for job in jobs:
        if job.request and job.request.submission.slot_limit and "." in job.native_id:
            found.setdefault(ids.split_id(job.native_id)[0], []).append(job)
    return found


def skipped(transport: Transport, jobs: Iterable[JobRef]) -> set[str]:
    """The native ids on the lists of these jobs' arrays."""
    paths = {number: f"{tasks[0].handle}+skipped" for number, tasks in arrays(jobs).items()}
    lists = zip(paths, transport.read(list(paths.values())), strict=True) if paths else ()
    return {f"{number}.{task}" for number, data in lists for task in (data or b"").decode(errors="replace").split()}


def skip(transport: Transport, tasks: Sequence[JobRef]) -> None:
    lines = "".join(f"{ids.split_id(task.native_id)[1]}\n" for task in tasks)
    transport.append(f"{tasks[0].handle}+skipped", lines.encode())


def waiting(rows: Iterable[Row], number: str) -> set[str]:
    """The tasks of this array that have never started."""
    unstarted = [row for row in rows if row.number == number and row.observed.state in ("qw", "hqw")]
    return {task for row in unstarted for task in row.native_ids}


def within(tasks: Iterable[str], others: Iterable[str]) -> set[str]:
    """Those of `tasks` that lie between the first and the last of `others`, in one array."""
    numbers = _numbers(others)
    first, last = min(numbers, default=0), max(numbers, default=0)
    return {task for task in tasks if first < int(ids.split_id(task)[1]) < last}


def has_gap(tasks: Collection[str]) -> bool:
    numbers = _numbers(tasks)
    return max(numbers, default=0) - min(numbers, default=1) >= len(numbers)


def _numbers(tasks: Iterable[str]) -> list[int]:
    return [int(ids.split_id(task)[1]) for task in tasks]
