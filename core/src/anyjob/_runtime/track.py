"""From a job's last status and one report to its next status. Pure: no clock, no calls, no memory."""

from dataclasses import replace
from typing import NamedTuple

from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, State, StateDetail
from anyjob._model.table import StateTable
from anyjob._model.values import FrozenDict
from anyjob.adaptor import Absent, Observed, Outcome, Report, Unreachable

_VAGUE = (None, Cause.EXIT_CODE, Cause.SIGNAL, Cause.UNDETERMINED)
NEVER_RAN = (Cause.START_FAILURE, Cause.DEPENDENCY)
_LOST = Outcome(Cause.UNDETERMINED, message="the back end no longer knows the job, and it left no result")


class Track(NamedTuple):
    """A job's status, with the evidence that is not part of it."""

    info: JobInfo = JobInfo()
    canceled: bool = False
    """We asked the back end to cancel the job."""
    missing_since: float | None = None
    doomed: bool = False
    """The verdict in `info` holds only once the job has been removed from the back end."""
    verdict: JobInfo | None = None
    """The job has ended so, and is shown as live while its files are fetched."""
    dead_end: str = ""
    """Why this client will never learn the job's result."""


def advance(track: Track, report: Report, table: StateTable, now: float, grace: float) -> Track:
    if track.info.state.final or track.verdict:
        return track
    if isinstance(report, Unreachable):
        if report.lasting and track.canceled:
            return _missed(track, _LOST, now, grace)
        # An outage is no time of absence: the records were out of sight too.
        return Track(replace(track.info, stale=True), track.canceled, dead_end=report.reason * report.lasting)
    if isinstance(report, Absent):
        return _missed(track, report.outcome or _LOST, now, grace)
    return _observed(track, report, table)


def ended(info: JobInfo, outcome: Outcome) -> JobInfo:
    """The final status when the back end has no word on it."""
    cause = _sharpened(outcome.cause, outcome.exit_code, outcome.signal)
    if cause is None and outcome.exit_code is None:
        cause = Cause.UNDETERMINED
    return JobInfo(
        state=cause.state if cause else State.DONE,
        cause=cause,
        exit_code=outcome.exit_code,
        signal=outcome.signal,
        message=outcome.message,
        machines=info.machines,
        queue=info.queue,
        priority=info.priority,
        wall_time=info.wall_time,
        attempts=max(info.attempts, outcome.attempts or 0),
        submitted=info.submitted,
        started=outcome.started or info.started,
        finished=outcome.finished,
        cpu_time=outcome.cpu_time,
    )


def _missed(track: Track, outcome: Outcome, now: float, grace: float) -> Track:
    if track.missing_since is None:
        return track._replace(missing_since=now)  # One miss decides nothing.
    if (outcome.attempts or track.info.attempts) < track.info.attempts:
        outcome = _LOST  # An earlier attempt's record says nothing of the last.
    if outcome.cause is Cause.UNDETERMINED:
        if track.canceled:
            outcome = outcome._replace(cause=Cause.CANCELED_BY_USER, message="")
        elif now - track.missing_since < grace:
            return track._replace(info=replace(track.info, stale=True))
    return Track(ended(track.info, outcome), track.canceled)


def _sharpened(cause: Cause | None, exit_code: int | None, signal: int | None) -> Cause | None:
    """A signal or a non-zero exit is a failure, whatever the back end calls it."""
    if cause in (None, Cause.EXIT_CODE) and signal:
        return Cause.SIGNAL
    return Cause.EXIT_CODE if cause is None and exit_code else cause


def _observed(track: Track, seen: Observed, table: StateTable) -> Track:
    last = track.info
    if (seen.attempts or last.attempts) < last.attempts:
        return Track(replace(last, stale=False), track.canceled)  # A late report on an earlier attempt.
    detail = StateDetail(f"{table.model}:{seen.state}")
    native = FrozenDict(seen.fields)
    row = table.match(seen.state, seen.fields, track.canceled)
    if row is None:
        return Track(replace(last, state_detail=detail, native=native, stale=False), track.canceled)

    state, cause = row.state, row.cause
    if final := state.final:
        # Back ends report their own kills as cancels too.
        if seen.cause and (cause in _VAGUE or (state is State.CANCELED and not track.canceled)):
            cause = seen.cause
        cause = _sharpened(cause, seen.exit_code, seen.signal)
        state = cause.state if cause else State.DONE
    ran = final and cause not in NEVER_RAN
    info = JobInfo(
        state=state,
        state_detail=detail,
        phase=row.phase,
        cause=cause,
        exit_code=seen.exit_code if ran else None,
        signal=seen.signal if ran else None,
        message=seen.message,
        held_by=row.held_by,
        blocked=row.blocked,
        machines=seen.machines or (last.machines if final else ()),
        queue=seen.queue or last.queue,
        priority=last.priority if seen.priority is None else seen.priority,
        wall_time=seen.wall_time or last.wall_time,
        attempts=max(last.attempts, seen.attempts or 1),
        submitted=last.submitted,
        started=seen.started or (last.started if final else None),
        finished=seen.finished if final else None,
        cpu_time=seen.cpu_time,
        peak_memory=seen.peak_memory,
        native=native,
    )
    return Track(info, track.canceled, doomed=row.remove)
