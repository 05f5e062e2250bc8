"""A native id is `job` or `array_task`, followed by `;cluster` where sbatch names one."""

import re
from collections.abc import Iterable, Iterator, Mapping

from anyjob.kit import batches, expand_ranges, fold_ranges

_RANGES = re.compile(r"([0-9]+)_\[?([-0-9,:]+)(%[0-9]+)?\]?")
_ID = re.compile(r"([0-9]+)(?:_([0-9]+))?(;\S+|)")


def task_id(array_id: str, slot: int) -> str:
    return array_id.replace(";", f"_{slot};") if ";" in array_id else f"{array_id}_{slot}"


def split_id(native_id: str) -> tuple[str, str]:
    job, semicolon, cluster = native_id.partition(";")
    array_id, _, slot = job.partition("_")
    return array_id + semicolon + cluster, slot


def by_cluster(native_ids: Iterable[str]) -> dict[str, dict[str, list[int]]]:
    """For "" or ";cluster": each job number, with the tasks that are meant if it is an array."""
    clusters: dict[str, dict[str, list[int]]] = {}
    for job, slot, cluster in (parts.groups() for parts in map(_ID.fullmatch, native_ids) if parts):
        slots = clusters.setdefault(cluster, {}).setdefault(job, [])
        if slot:
            slots.append(int(slot))
    return clusters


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
    folded = _RANGES.fullmatch(target)
    return [f"{folded[1]}_{slot}" for slot in expand_ranges(folded[2])] if folded else [target]
