"""A native id is `job` or `array[index]`."""

import re
from collections.abc import Iterable, Iterator

from anyjob import Error
from anyjob.adaptor import Result
from anyjob.kit import batches, by_array, fold_ranges
from anyjob_lsf.refusals import refusal

ID = r"[0-9]{1,18}(?:\[[0-9]{1,18}\])?"
_NAMEABLE = re.compile(r"[1-9][0-9]{0,9}(\[[1-9][0-9]{0,9}\])?")
# A whole array is signalled in the background, which bkill reports as an error.
_HARMLESS = "already finished|No matching job|Operation is in progress|already been requeued"


def split_id(native_id: str) -> tuple[str, str]:
    job, _, slot = native_id.removesuffix("]").partition("[")
    return job, slot


def by_job(native_ids: Iterable[str]) -> dict[str, list[int]]:
    """Each job number, with the tasks that are meant if it is an array. To LSF's commands, job 0 is every job."""
    return by_array(filter(_NAMEABLE.fullmatch, native_ids), split_id)


def targets(native_ids: Iterable[str]) -> Iterator[str]:
    for job, slots in by_job(native_ids).items():
        yield from [f"{job}[{fold_ranges(some)}]" for some in batches(slots, 20)] or [job]


def blame(result: Result, asked: Iterable[str]) -> dict[str, Error]:
    """By job or task. A complaint that names none is about all that the command has not confirmed."""
    if result.status == 0:
        return {}
    refusals: dict[str, Error] = {}
    named = re.findall(rf"^Job <({ID})> ?: (.*)", result.stderr.decode(errors="replace"), re.MULTILINE)
    for job, words in named:
        if not re.search(_HARMLESS, words):
            refusals[job] = refusal(Result(255, stderr=words.encode()))
    if result.status != 255 or not (named or re.search(_HARMLESS, result.complaint)):
        confirmed = set(re.findall(rf"^Job <({ID})> is ", result.text, re.MULTILINE))
        refusals = dict.fromkeys(set(asked) - confirmed, refusal(result)) | refusals
    return refusals
