"""Cancel and requeue.

UNICORE restarts only a job that has ended, so a requeue is an abort and then a restart. In between, the job looks just
like a canceled one. A notice in its directory tells every client that it is not, and lapses in case its writer dies.
"""

import io
import re
import time
from contextlib import suppress

import anyjob
from anyjob.adaptor import JobRef, Observed
from anyjob_unicore.calls import Calls
from anyjob_unicore.connection import ServerError
from anyjob_unicore.reports import ENDED

_NOTICE = "anyjob-requeue"
_CLOCK_SKEW = 60


def cancel(site: Calls, job: JobRef) -> None:
    with suppress(ServerError):  # A job must be cancelable while its files are out of reach.
        if attempt := _announced(site, job):  # An abort would be ignored now, or be undone by the restart.
            site.look_until(job, lambda seen: seen.attempts != attempt or _is_over(seen))
    site.act(job, "abort")


def requeue(site: Calls, job: JobRef) -> None:
    if job.request and job.request.description.rerunnable is False:
        raise anyjob.IncorrectState("The job is not rerunnable.")
    # Someone else may have canceled it since the last poll.
    if not (seen := site.look(job)) or seen.state != "RUNNING":
        raise anyjob.IncorrectState(f"The job is {seen.state if seen else 'unknown'} on the server, and not running.")
    last_moment = time.time() + 2 * site.connection.timeout
    lapse = last_moment + site.connection.timeout + _CLOCK_SKEW
    site.write(job.native_id, _NOTICE, io.BytesIO(f"{seen.attempts} {lapse:.0f}\n".encode()))
    try:
        site.act(job, "abort")
        seen = site.look_until(job, lambda seen: seen.state in ENDED)
        if _is_over(seen):
            raise anyjob.IncorrectState(f"The job has ended, and was not restarted. {seen.message}".strip())
        if time.time() > last_moment:
            raise anyjob.TryLater("The abort took too long.")
        site.act(job, "restart")
    except anyjob.TryLater as error:
        advice = "The job may end as canceled within some minutes. If it does, use rerun."
        raise anyjob.NoSuccess(f"The requeue was cut short. {advice} {error}") from None


def with_notice(site: Calls, job: JobRef, seen: Observed) -> Observed:
    if _is_restartable(seen) and _announced(site, job) >= (seen.attempts or 1):
        return seen._replace(fields={**seen.fields, "requeuing": "true"}, message="Aborted, to be restarted.")
    return seen


def _announced(site: Calls, job: JobRef) -> int:
    """The attempt that is being replaced, or 0."""
    notice = re.fullmatch(rb"([0-9]{1,9}) ([0-9]{1,12})\n", site.read(job.native_id, _NOTICE, 0) or b"")
    return int(notice[1]) if notice and time.time() < int(notice[2]) else 0


def _is_restartable(seen: Observed) -> bool:
    """Not if its batch job may have survived, nor with an exit code, which the server would give the next attempt."""
    return seen.message == "Job aborted." and seen.exit_code is None and "batchSystemID" in seen.fields


def _is_over(seen: Observed) -> bool:
    return seen.state in ENDED and not _is_restartable(seen)
