"""A native id is `job` or `job.task`. A job's name ends in `+token`, as only the name is in every listing."""

import re
from collections.abc import Iterable

from anyjob.kit import by_array, fold_ranges

_ID = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")


def task_id(array_id: str, slot: int) -> str:
    return f"{array_id}.{slot}"


def split_id(native_id: str) -> tuple[str, str]:
    array_id, _, slot = native_id.partition(".")
    return array_id, slot


def mark_in(name: str) -> str:
    """For `Listed.mark`; empty if the job is not one of anyjob's, or has been renamed."""
    token = re.search(r"\+(\w{16}-[0-9.]+)\Z", name)
    return f"/{token[1]}+" if token else ""


def by_number(native_ids: Iterable[str]) -> dict[str, list[int]]:
    """Each job number, with the tasks that are meant. Other text is left out: commands would take it for a name."""
    return by_array(filter(_ID.fullmatch, native_ids), split_id)


def targets(native_ids: Iterable[str]) -> list[str]:
    """As qdel, qhold and qmod take them: one range an argument."""
    return [
        f"{job}.{span}" if span else job
        for job, slots in by_number(native_ids).items()
        for span in fold_ranges(slots).split(",")
    ]
