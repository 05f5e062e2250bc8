"""The columns that squeue and sacct are asked for, and what they mean."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache

from anyjob import Cause, NoSuccess
from anyjob.adaptor import Observed
from anyjob.kit import Listed, duration, moment, number
from anyjob_slurm import hostlists
from anyjob_slurm.ids import tasks_in

SQUEUE = "JobArrayID StdOut State Reason exit_code Partition NodeList TimeLimit StartTime EndTime RestartCnt Nice"
SACCT = "JobID SubmitLine State Reason ExitCode Partition NodeList Timelimit Start End UID"
# In place of a signal, Slurm shows the low bits of SIG_OOM and of ESLURMD_IO_ERROR.
_OUT_OF_MEMORY, _LOG_UNOPENED = 125, 53
_UNOPENED = "the node cannot write to the spool; the option `spool` names a directory that it shares"
_NO_NODES = ("", "None assigned", "(null)")
_KILLS = {
    Cause.MEMORY_LIMIT: r"Exceeded job memory limit|exceeded (virtual )?memory limit.*|Detected \d+ oom.kill event.*",
    Cause.TIME_LIMIT: r"CANCELLED AT \S+ DUE TO TIME LIMIT",
    Cause.NODE_FAILURE: r"CANCELLED AT \S+ DUE TO NODE FAILURE",
    Cause.PREEMPTED: r"CANCELLED AT \S+ DUE TO PREEMPTION",
    Cause.CANCELED_BY_USER: r"JOB \d+ ON \S+ CANCELLED AT \S+(?= \*\*\*| DUE to SIGNAL)",
}


def kill_in(log: str) -> tuple[Cause, str] | None:
    """What slurmstepd wrote to a job's log as it ended it."""
    return next(((cause, said[0]) for cause, words in _KILLS.items() if (said := re.search(words, log))), None)


def from_squeue(text: str, separator: str, cluster: str = "", wanted: Container[str] | None = None) -> Iterator[Listed]:
    """`wanted` holds the numbers of jobs and of whole arrays."""
    for target, mark, rest in rows(text, separator, SQUEUE):
        if wanted is None or target.partition("_")[0] in wanted:
            observed = _queued(rest, separator)
            yield from (Listed(task + cluster, mark, observed) for task in tasks_in(target))


def blurred_arrays(text: str, separator: str) -> set[str]:
    """Without --array, squeue merges a task that was held, altered or requeued into the row of its waiting siblings.

    It then drops that row's throttle, which each array of ours has, and joins differing reasons with commas.
    """
    no_throttle, two_reasons = r"[^]%]*\]", rf".*PENDING{re.escape(separator)}\w+,\w"
    return set(re.findall(rf"^([0-9]+)_\[(?:{no_throttle}|{two_reasons})", text, re.MULTILINE))


def from_sacct(text: str, separator: str, cluster: str = "") -> Iterator[Listed]:
    """A requeued job has a row for each attempt, the last one last."""
    for native_id, mark, rest in rows(text, separator, SACCT):
        state, reason, exit_code, partition, nodes, limit, start, end, owner = rest.split(separator)
        state, _, canceler = state.partition(" by ")
        if state == "CANCELLED" and not canceler and nodes in _NO_NODES and "--kill-on-invalid-dep" in mark:
            reason = "DependencyNeverSatisfied"  # The accounts keep only an earlier reason for waiting, if any.
        observed = _observed(state, reason, exit_code, partition, nodes, limit, start, end)
        if state == "CANCELLED":
            who = "owner" if canceler == owner else "another"
            observed = observed._replace(fields={**observed.fields, "canceled_by": who})
        yield from (Listed(task + cluster, mark, observed) for task in tasks_in(native_id))


def rows(text: str, separator: str, columns: str) -> Iterator[list[str]]:
    """The id, the mark, and the other columns still joined. Every column ends in `separator`."""
    *lines, rest = text.split(f"{separator}\n")
    separators = columns.count(" ")
    for row in lines:
        if row.count(separator) != separators:
            raise NoSuccess(f"Slurm listed a job in a way that cannot be read: {row[:200]!r}")
        cells = row.split(separator, 2)
        cells[0] = cells[0].rpartition("\n")[2].strip()  # After a line such as "CLUSTER: name".
        yield cells
    if rest.strip() and not rest.startswith("CLUSTER: "):
        raise NoSuccess(f"Slurm's listing is cut short or cannot be read: {rest[:200]!r}")


@lru_cache(maxsize=256)
def _queued(row: str, separator: str) -> Observed:
    """The waiting tasks of an array all look the same, and share one report."""
    columns = row.split(separator)
    restarts, nice = map(number, columns[-2:])
    return _observed(*columns[:-2])._replace(attempts=(restarts or 0) + 1, priority=None if nice is None else -nice)


def _observed(
    state: str, reason: str, status: str, queue: str, nodes: str, limit: str, start: str, end: str
) -> Observed:
    exit_code, signal = _ending(status)
    machines = () if nodes in _NO_NODES else tuple(hostlists.unfolded(nodes))
    waits = reason != "None" and not machines and state != "CANCELLED"
    return Observed(
        state,
        {"reason": reason, "signal": str(signal)},
        # A job that Slurm has killed, or never started, shows 0 too.
        exit_code=exit_code if not signal and (exit_code or state == "COMPLETED") else None,
        signal=None if signal in (0, _OUT_OF_MEMORY, _LOG_UNOPENED) else signal,
        message=_UNOPENED if signal == _LOG_UNOPENED else reason if waits else "",
        machines=machines,
        queue=queue or None,
        wall_time=duration(limit),
        started=moment(start) if machines else None,  # Until then it is a forecast.
        finished=moment(end),
    )


def _ending(status: str) -> tuple[int, int]:
    """The exit code and the signal, from "code:signal" or, in squeue before 23.02, from a wait status."""
    code, colon, signal = status.partition(":")
    first = number(code) or 0
    return (first, number(signal) or 0) if colon else (first >> 8, first & 0x7F)
