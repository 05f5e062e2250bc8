"""From what the library says of a job, and the job's own record, to a report."""

import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from signal import Signals
from typing import Any

from anyjob import Cause
from anyjob.adaptor import Absent, JobRef, Observed, Outcome
from anyjob.kit import moment
from anyjob_drmaa.systems import Details

Said = Mapping[str, Any]
"""One job's part of `worker.Session.status`."""
ENDED = ("DONE", "FAILED")
_NO_RECORD = Outcome(Cause.UNDETERMINED)


def live(said: Said, job: JobRef, details: Details) -> Observed | None:
    """None if the job has ended, or the library knows nothing of use."""
    if said.get("state") in (None, "UNDETERMINED", *ENDED):
        return None
    fields = dict(details.get(job.native_id, {}))
    start, limit = (job.request.template.start_time, job.request.template.wall_time) if job.request else (None, None)
    # Grid Engine calls that wait a system hold, and may be a moment late in ending it.
    if start and time.time() < start.timestamp() + 60:
        fields["waits_for"] = "start_time"
    return Observed(said["state"], fields, wall_time=limit)


def verdict(said: Said, record: Outcome | None, limit: timedelta | None, *, guesses: bool) -> Observed | Absent:
    """`Absent` leaves it to the record and the grace period. A job that is known only by its id has no record.

    A library that `guesses` makes up an end for a job that its scheduler has forgotten.
    """
    succeeded = said["state"] == "DONE" and said.get("exit_code") == 0
    if record and succeeded and record.exit_code != 0:
        return Absent(record)
    if record and not succeeded and record.exit_code == 0 and record.cause is None:
        return Absent(record)

    own, usage = record or _NO_RECORD, _usage(said.get("usage", []))
    end, signal = ("exited", None) if succeeded else _failure(said, own, usage, guesses=guesses)
    if end == "unknown" and own.cause is Cause.UNDETERMINED and (guesses or said["state"] == "DONE"):
        return Absent(record)

    started = _moment(usage.get("start_time", 0)) or own.started
    finished = _moment(usage.get("end_time", 0)) or own.finished
    overran = end == "signaled" and limit and started and finished and finished - started >= limit
    explained = own.cause not in (None, Cause.UNDETERMINED)
    return Observed(
        said["state"],
        {"end": end, "limit": "wall_time"} if overran else {"end": end},
        exit_code=own.exit_code if own.finished else said.get("exit_code") if end == "exited" else None,
        signal=signal,
        cause=own.cause if explained else None,
        message=own.message if explained else "",
        wall_time=limit,
        attempts=own.attempts,
        started=started,
        finished=finished,
        cpu_time=timedelta(seconds=usage["cpu"]) if 0 < usage.get("cpu", 0) < 1e11 else own.cpu_time,
        peak_memory=int(usage.get("maxvmem", 0)) or None,
    )


def _failure(said: Said, record: Outcome, usage: Mapping[str, float], *, guesses: bool) -> tuple[str, int | None]:
    """How the job ended, and by which signal. The record comes first, as libraries take `exit 137` for SIGKILL."""
    if record.signal:
        return "signaled", record.signal
    if record.cause is None:
        return "exited", None
    if signal := Signals.__members__.get(said.get("signal", "")):
        return "signaled", int(signal)
    if record.cause is Cause.UNDETERMINED and record.finished:  # It was told to stop, and left in good order.
        return "signaled", None
    if said.get("exit_code") and record.cause is not Cause.CANCELED_BY_USER:
        return "exited", None
    # Grid Engine also calls a job aborted that was deleted: as it ran, or with no usage at all as it waited.
    if said.get("end") == "aborted" and usage and not guesses:
        status = int(usage.get("exit_status", 0))
        return ("signaled", status - 128 if status > 128 else None) if usage.get("start_time") else ("aborted", None)
    return "unknown", None


def _usage(entries: list[str]) -> dict[str, float]:
    """The standard fixes none of the names, and those that are not numbers are of no use here."""
    pairs = [re.fullmatch(r"(\w+)=([0-9]{1,17}(?:\.[0-9]*)?)", entry) for entry in entries]
    return {pair[1]: float(pair[2]) for pair in pairs if pair}


def _moment(stamp: float) -> datetime | None:
    """Univa's Grid Engine counts milliseconds, and Open Cluster Scheduler microseconds."""
    while stamp > 1e11:
        stamp /= 1000
    return moment(stamp)
