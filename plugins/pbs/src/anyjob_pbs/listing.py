"""From qstat's attributes of a job, and from the job's log, to what anyjob knows of it."""

import re

from anyjob import Cause, NoSuccess
from anyjob.adaptor import Observed
from anyjob.kit import duration, moment, number
from anyjob_pbs.attributes import Attributes, hosts, size

_FIELDS = ("substate", "Hold_Types", "Exit_status", "exit_status", "comment", "depend", "run_count", "orphaned")
_ROUTINE = "Job (run at|started on|Array Began|held by|was sent)"
_KILLS = {
    Cause.TIME_LIMIT: r"PBS: job killed: (walltime|p?cput) .*",
    Cause.MEMORY_LIMIT: r"PBS: job killed: p?v?mem .*|Cgroup mem(sw|ory)? limit exceeded.*",
    Cause.START_FAILURE: r"\+script: No such file or directory",
}
_UNSEEN = "the node cannot see the spool; the option `spool` names a directory that it shares"


def kill_in(log: str) -> tuple[Cause, str] | None:
    """What the node wrote to a job's log as it ended it."""
    for cause, words in _KILLS.items():
        if said := re.search(words, log):
            return cause, _UNSEEN if cause is Cause.START_FAILURE else said[0].removeprefix("PBS: ")
    return None


def observed(job: Attributes) -> Observed:
    """The dialects name some attributes differently, and none uses the other's name for something else."""
    if "job_state" not in job:
        raise NoSuccess("qstat's listing is cut short: a job has no state.")
    exit_code, signal = _ending(job.get("Exit_status") or job.get("exit_status", ""))
    machines = hosts(job.get("exec_host", ""))
    comment = job.get("comment", "")
    fields = {name: job[name] for name in _FIELDS if name in job}
    deleter = re.search(r"terminated by ([^@\s]+)", comment)
    if deleter and deleter[1] != job.get("Job_Owner", "").partition("@")[0]:
        fields["deleted_by"], comment = deleter[1], deleter[0]
    return Observed(
        job["job_state"],
        fields,
        exit_code=exit_code,
        signal=signal,
        message="" if exit_code == 0 or re.match(_ROUTINE, comment) else comment,
        machines=machines,
        queue=job.get("queue"),
        priority=number(job.get("Priority", "")),
        wall_time=duration(job.get("Resource_List.walltime", "")),
        started=moment(job.get("stime") or job.get("start_time", "")) if machines else None,
        finished=moment(job.get("obittime") or job.get("comp_time", "")),
        cpu_time=duration(job.get("resources_used.cput", "")),
        peak_memory=size(job.get("resources_used.mem", "")) or None,
    )


def _ending(text: str) -> tuple[int | None, int | None]:
    """The exit code and the signal. A negative status is the node's own verdict, and 256 + N is signal N."""
    status = number(text)
    if status is None or status < 0:
        return None, None
    return (status, None) if status < 256 else (None, status % 128 or None)
