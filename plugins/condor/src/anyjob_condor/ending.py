"""What the log of a job's script adds to HTCondor's word on its end."""

import re
from collections.abc import Sequence

from anyjob import Cause, JobDescription
from anyjob.adaptor import JobRef, Observed, Outcome
from anyjob.kit import outcome_in, with_log
from anyjob_condor.access_point import AccessPoint
from anyjob_condor.sandbox import box, delivery_script
from anyjob_condor.script import SANDBOX_INPUT
from anyjob_condor.spool import script_log

_SANDBOX = "it ran in a sandbox, which has no files of yours unless stage_in names them"


def close(jobs: Sequence[JobRef], access: AccessPoint) -> dict[str, str]:
    """Their logs, by native id. A job has not ended until its sandbox's files are in place, so this sees to that."""
    logs = _read([job for job in jobs if job.request], access)
    if senders := [job for job in jobs if "anyjob: sent back\n" in logs.get(job.native_id, "")]:
        troubles = access.troubles(delivery_script(senders, access))
        logs |= _read(senders, access)
        for job in senders:
            if job.request and (name := box(job.request.token)) in troubles:
                why = f"some of its files stay in {name} in the working directory: {troubles[name]}"
                logs[job.native_id] += f"anyjob: undelivered: {why}\n"
    return logs


def _read(jobs: Sequence[JobRef], access: AccessPoint) -> dict[str, str]:
    contents = access.transport.read([script_log(job) for job in jobs], limit=1 << 16)
    return {job.native_id: (data or b"").decode(errors="replace") for job, data in zip(jobs, contents, strict=True)}


def completed(job: JobDescription, seen: Observed, log: str) -> Observed:
    """HTCondor knows only how the script ended. Its log tells a start failure, a signal and an exit code apart."""
    seen = with_log(seen, log.replace(SANDBOX_INPUT, job.input or ""))
    stuck, link, replaced = (_note(log, kind) for kind in ("undelivered", "left behind", "replaced"))
    failed = seen.exit_code or seen.cause
    remarks = [
        seen.message,
        _SANDBOX if failed and "anyjob: sandbox\n" in log and not job.stage_in else "",
        stuck,
        link and f"{link} did not come back, as it is a link to a directory or to nothing",
        replaced and f"files that it has replaced, such as {replaced}, are kept as NAME.~N~",
    ]
    if not (failed or seen.signal) and (stuck or (link and job.stage_out)):
        seen = seen._replace(cause=Cause.STAGING)
    return seen._replace(message="; ".join(filter(None, remarks)))


def outcome(log: str) -> Outcome | None:
    """For a job that HTCondor has forgotten."""
    stuck = _note(log, "undelivered")
    return Outcome(Cause.STAGING, message=stuck) if stuck else outcome_in(log)


def _note(log: str, kind: str) -> str:
    match = re.search(f"^anyjob: {kind}: (.*)", log, re.MULTILINE)
    return match[1] if match else ""
