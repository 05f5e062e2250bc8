"""From CREAM's status of a job, and the job's own log, to a report."""

import re
import time
from collections.abc import Callable

from anyjob import DoesNotExist, Error, Phase, State
from anyjob.adaptor import Absent, JobRef, Observed, Report, Unreachable
from anyjob.kit import outcome_in
from anyjob_cream import sandbox
from anyjob_cream.messages import Status


def has_ended(status: Status | Error) -> bool:
    if isinstance(status, Status):
        return status.name in ("DONE-OK", "DONE-FAILED", "CANCELLED", "ABORTED", "PURGED")
    return isinstance(status, DoesNotExist)


class Reporter:
    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._deadlines: dict[str, float] = {}

    def report(self, job: JobRef, status: Status | Error, log: Callable[[JobRef], str | None]) -> Report:
        if isinstance(status, DoesNotExist):
            return Absent(outcome_in(log(job) or "") if job.request else None)
        if isinstance(status, Error):
            return Unreachable(str(status))
        if not status.name:
            return Unreachable("CREAM gave the job no state.")
        seen = _observed(job, status)
        if status.name != "DONE-OK" or job.request is None:
            return seen
        # Where the batch system moves the sandbox, it does so after the wrapper has reported the end.
        text, now = log(job), time.monotonic()
        if text is None and now < self._deadlines.setdefault(job.native_id, now + self._grace):
            return seen._replace(fields={**seen.fields, "record": "awaited"})
        self._deadlines.pop(job.native_id, None)
        return sandbox.with_result(seen, text)


def _observed(job: JobRef, status: Status) -> Observed:
    fields = {"exit": status.exit, "reason": status.reason, "description": status.description}
    message = ": ".join(text for text in (status.description, status.reason) if text not in ("", "N/A", "reason=0"))
    if status.name == "UNKNOWN":
        executing = "executing" if job.info.phase is Phase.EXECUTING else "queued"
        fields["before"] = "suspended" if job.info.state is State.SUSPENDED else executing
        message = message or "CREAM does not know the job's state"
    # In any other state the code is the wrapper's, or a mark such as W or 999.
    known = status.name == "DONE-OK" and re.fullmatch("[0-9]{1,3}", status.exit)
    given = {name: text for name, text in fields.items() if text}
    return Observed(status.name, given, int(status.exit) if known else None, message=message[:1000])
