"""A native id is `job` or `array_task`, followed by `;cluster` where sbatch names one."""

import re
from collections.abc import Iterable, Iterator, Mapping

from anyjob import Error
from anyjob.adaptor import Result
from anyjob.kit import batches, expand_ranges, fold_ranges
from anyjob_slurm.refusals import refusal

_HARMLESS = "No error|already (finished|complet)|Invalid job id"


def task_id(array_id: str, slot: int) -> str:
    return array_id.replace(";", f"_{slot};") if ";" in array_id else f"{array_id}_{slot}"


def split_id(native_id: str) -> tuple[str, str]:
    job, semicolon, cluster = native_id.partition(";")
    array_id, _, slot = job.partition("_")
    return array_id + semicolon + cluster, slot


def by_cluster(native_ids: Iterable[str]) -> dict[str, dict[str, list[int]]]:
    """For "" or ";cluster": each job number, with the tasks that are meant if it is an array."""
    clusters: dict[str, dict[str, list[int]]] = {}
    for parts in filter(None, map(re.compile(r"([0-9]+)(?:_([0-9]+))?(;\S+|)").fullmatch, native_ids)):
        slots = clusters.setdefault(parts[3], {}).setdefault(parts[1], [])
        if parts[2]:
            slots.append(int(parts[2]))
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


def blame(result: Result, asked: Iterable[str]) -> dict[str, Error]:
    """A line of a command's complaint is about the job that it names, or else about all that were `asked`."""
    refusals: dict[str, Error] = {}
    lines = result.stderr.decode(errors="replace").splitlines() if result.status else []
    for line in lines or ([""] if result.status != 0 else []):
        if not re.search(_HARMLESS, line):
            named = re.search(r"(?:^|job |job id )([0-9]+(?:_\[?[-0-9,]+\]?)?)(?::|$)", line)
            error = refusal(result._replace(stderr=line.encode() or result.stderr))
            refusals.update((job, error) for target in ([named[1]] if named else asked) for job in _unfolded(target))
    return refusals


def _unfolded(target: str) -> list[str]:
    job, _, slots = target.partition("_")
    return [f"{job}_{slot}" for slot in expand_ranges(slots.strip("[]"))] if slots else [job]
