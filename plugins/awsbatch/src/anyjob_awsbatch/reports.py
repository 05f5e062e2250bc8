"""From DescribeJobs' record of a job to an observation."""

from datetime import timedelta
from typing import Any

from anyjob import JobInfo
from anyjob.adaptor import Observed
from anyjob.kit import moment


def observed(job: dict[str, Any], last: JobInfo) -> Observed:
    container, attempts = job.get("container", {}), job.get("attempts", [])
    logging = container.get("logConfiguration", {})
    # Between attempts, only the one before has a log. It must not pass for that of an attempt that has begun.
    earlier = () if job["status"] in ("STARTING", "RUNNING") else reversed(attempts)
    streams = [part.get("container", {}).get("logStreamName") for part in (job, *earlier)]
    fields = {
        "reason": job.get("statusReason"),
        "container_reason": container.get("reason"),
        "exit_code": container.get("exitCode"),
        "stopped": "true" if job.get("isCancelled") or job.get("isTerminated") else None,
        "log_driver": logging.get("logDriver"),
        "log_group": logging.get("options", {}).get("awslogs-group"),
        "log_stream": next(filter(None, streams), None),
    }
    over = sum("stoppedAt" in attempt for attempt in attempts)
    limit = job.get("timeout", {}).get("attemptDurationSeconds")
    return Observed(
        job["status"],
        {name: str(value) for name, value in fields.items() if value is not None},
        exit_code=container.get("exitCode"),
        message=": ".join(filter(None, [job.get("statusReason"), container.get("reason")])),
        queue=job["jobQueue"].rpartition("/")[2],
        wall_time=timedelta(seconds=limit) if limit else None,
        # An attempt that is canceled as it waits is never listed, and a falling count would mean stale news.
        attempts=max(over, last.attempts) if job["status"] in ("SUCCEEDED", "FAILED") else over + 1,
        started=moment(job.get("startedAt", 0) / 1000),
        finished=moment(job.get("stoppedAt", 0) / 1000),
    )


def unspawned(parent: dict[str, Any], slot: str, last: JobInfo) -> Observed | None:
    """A task has no record until Batch has looked at its array, and none if the array ends before that."""
    array = parent.get("arrayProperties", {})
    size, spawned = array.get("size", 0), sum(array.get("statusSummary", {}).values())
    if not slot.isdecimal() or max(int(slot), spawned) >= size or parent["status"] == "SUCCEEDED":
        return None
    return observed(parent, last)
