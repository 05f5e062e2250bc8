"""From what A-REX says of jobs to reports."""

import re
from collections.abc import Sequence
from typing import Any

from anyjob import NoSuccess, Phase
from anyjob.adaptor import Absent, JobRef, Observed, Report, Unreachable
from anyjob.kit import duration, moment, number
from anyjob_arc import sandbox
from anyjob_arc.rest import RestAdaptor, listed, readable

_FEW = 10
"""Up to this many live jobs are asked about one by one as well, since the bulk answer can be a minute old."""
_ENDED = ("FINISHED", "FAILED", "KILLED", "WIPED")
_EARLY = ("ACCEPTING", "ACCEPTED", "PREPARING", "PREPARED", "SUBMITTING", "OTHER")


def reports(rest: RestAdaptor, jobs: Sequence[JobRef]) -> list[Report]:
    published = [parse(answer) for answer in rest.act("info", jobs)]
    few = sum(isinstance(seen, Observed) and seen.state not in _ENDED for seen in published) <= _FEW
    found: list[Report] = []
    for job, seen in zip(jobs, published, strict=True):
        try:
            found.append(_completed(rest, job, seen, few) if isinstance(seen, Observed) else seen)
        except NoSuccess as error:
            found.append(Unreachable(str(error)))
    return found


def parse(answer: dict[str, Any]) -> Report:
    """One job's answer to `action=info`."""
    if answer.get("status-code") == "404":
        return Absent()
    document = answer.get("info_document")
    activity = document.get("ComputingActivity") if isinstance(document, dict) else None
    known = activity if isinstance(activity, dict) and answer.get("status-code") == "200" else {}

    def words(name: str) -> list[str]:
        return [readable(word) for word in listed(known.get(name)) if isinstance(word, str)]

    def first(name: str) -> str:
        return next(iter(words(name)), "")

    states = dict(word.partition(":")[::2] for word in words("State"))
    if not states.get("arcrest"):
        return Unreachable(f"ARC gave no state for the job: {answer.get('reason', 'it was left out')}")
    failure, exit_code = " ".join(words("Error")), number(first("ExitCode"))
    return Observed(
        states["arcrest"],
        {"internal": states.get("nordugrid", ""), "failure": failure, "exit": first("ExitCode")},
        exit_code=exit_code if exit_code in range(256) else None,  # The others are a batch system's own codes.
        message=failure,
        machines=tuple(dict.fromkeys(words("ExecutionNode"))),
        queue=first("Queue") or None,
        started=moment(first("StartTime")),
        finished=moment(first("ComputingManagerEndTime")),
        cpu_time=duration(first("UsedTotalCPUTime")),
        peak_memory=(number(first("UsedMainMemory")) or 0) << 20 or None,
    )


def _completed(rest: RestAdaptor, job: JobRef, seen: Observed, few: bool) -> Observed:
    stage = rest.text(job.native_id, "diagnose/status").strip() if few and seen.state not in _ENDED else ""
    # Of a job that failed before ARC first described it, the bulk answer has only the state.
    if stage == "FINISHED" or (seen.state == "FAILED" and not seen.message):
        seen = _just_ended(rest, job.native_id, seen)
    early = seen.state in _EARLY or (seen.state == "RUNNING" and not seen.fields["internal"])
    # The script's log appears as the program starts. An old answer must not take that back.
    if early and (job.info.phase is Phase.EXECUTING or (stage == "INLRMS" and _log(rest, job))):
        return seen._replace(state="RUNNING", fields={**seen.fields, "internal": "INLRMS"})
    return _judged(rest, job, seen) if seen.state in _ENDED else seen


def _judged(rest: RestAdaptor, job: JobRef, seen: Observed) -> Observed:
    """Behind Slurm, ARC says FINISHED of a job that a time limit or a node's failure has ended with the code 0:0."""
    doubtful = seen.state == "FINISHED" and seen.exit_code != 0
    program = ""
    if job.request and (doubtful or seen.state == "FAILED" or (seen.state == "FINISHED" and not seen.finished)):
        seen = sandbox.explained(seen, log := _log(rest, job))
        if doubtful and not sandbox.succeeded(log):
            program = "unfinished"
    if seen.exit_code or seen.signal:
        program = "failed"
    return seen._replace(fields={**seen.fields, "program": program}) if program else seen


def _just_ended(rest: RestAdaptor, native_id: str, seen: Observed) -> Observed:
    failure = rest.read(native_id, "diagnose/failed")
    usage = rest.text(native_id, "diagnose/diag")
    exit_code = re.search(r"^exitcode=([0-9]{1,3})$", usage, re.MULTILINE)
    # A job that was cleaned just now has no failure file either, so success needs the exit code too.
    if failure is None and not (exit_code and exit_code[1] == "0"):
        return seen
    message = " ".join((failure or b"").decode(errors="replace").split())
    return seen._replace(
        state="FINISHED" if failure is None else "KILLED" if "canceled by external request" in message else "FAILED",
        fields={"internal": "FINISHED", "failure": message, "exit": exit_code[1] if exit_code else ""},
        exit_code=int(exit_code[1]) if exit_code else None,
        message=message,
        machines=tuple(dict.fromkeys(re.findall(r"^nodename=(.+)", usage, re.MULTILINE))),
        finished=None,
        cpu_time=None,
    )


def _log(rest: RestAdaptor, job: JobRef) -> str:
    return rest.text(job.native_id, f"session/{sandbox.LOG}") if job.request else ""
