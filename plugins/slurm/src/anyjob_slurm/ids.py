"""A native id is `job` or `array_task`, followed by `;cluster` where sbatch names one."""

import re
from collections.abc import Iterable, Iterator, Mapping

from anyjob.kit import batches, by_array, expand_ranges, fold_ranges

_ID = re.compile(r"([0-9]+(?:_[0-9]+)?)(;\S+|)")


def task_id(array_id: str, slot: int) -> str:
    return array_id.replace(";", f"_{slot};") if ";" in array_id else f"{array_id}_{slot}"


def split_id(native_id: str) -> tuple[str, str]:
    job, semicolon, cluster = native_id.partition(";")
    array_id, _, slot = job.partition("_")
    return array_id + semicolon + cluster, slot


def by_cluster(native_ids: Iterable[str]) -> dict[str, dict[str, list[int]]]:
    """For "" or ";cluster": each job number, with the tasks that are meant if it is an array."""
    clusters: dict[str, list[str]] = {}
    for parts in filter(None, map(_ID.fullmatch, native_ids)):
        clusters.setdefault(parts[2], []).append(parts[1])
    return {cluster: by_array(jobs, split_id) for cluster, jobs in clusters.items()}


def targets(jobs: Mapping[str, list[int]]) -> Iterator[list[str]]:
    """In lists that each fit into one argument, and with no range as long as the 65,536 that scancel refuses."""
    batch: list[str] = []
    length = 0
    for job, slots in jobs.items():
        for target in [f"{job}_[{fold_ranges(some)}]" for some in batches(slots, 10_000)] or [job]:
            if batch and length + len(target) > 100_000:
                yield batch
                batch, length = [], 0
            batch.append(target)
            length += len(target) + 1
    yield batch


def tasks_in(target: str) -> list[str]:
    """Unfolds 7_[1-3,9%2], where 2 is a throttle."""
    folded = re.fullmatch(r"([0-9]+)_\[?([-0-9,:]+)(%[0-9]+)?\]?", target)
    return [f"{folded[1]}_{slot}" for slot in expand_ranges(folded[2])] if folded else [target]
