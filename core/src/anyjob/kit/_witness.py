"""Gathers the evidence on batch jobs: the listing first, then history, exit records and logs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from anyjob._model.errors import TryLater
from anyjob._model.states import Cause, State
from anyjob.adaptor import Absent, JobRef, Observed, Report, Unreachable
from anyjob.kit._packs import is_marked
from anyjob.kit._records import Inboxes, Record
from anyjob.kit._scheduler import Listed, Scheduler
from anyjob.kit._script import refusal_in

Explanation = tuple[Cause, str] | None


class Witness:
    def __init__(self, scheduler: Scheduler, inboxes: Inboxes) -> None:
        self._scheduler = scheduler
        self._inboxes = inboxes
        self.impostors: set[str] = set()
        """Our jobs' numbers that the scheduler has given to other jobs since."""

    def reports(self, jobs: Sequence[JobRef]) -> list[Report]:
        listed, impostors = _ours(jobs, self._scheduler.query([job.native_id for job in jobs]))
        self.impostors = (self.impostors | impostors).difference(listed)
        closing = self._closing(jobs, listed)
        # Records are read after the listing, so that a job which ends in between is not missed.
        self._inboxes.look(closing)
        reports = {**listed, **self._ends(closing, listed)}
        return [self._counted(job, reports[job.native_id]) for job in jobs]

    def _closing(self, jobs: Sequence[JobRef], listed: Mapping[str, Observed]) -> list[JobRef]:
        """Those that are missing or listed as over. Many tasks share one report, which is looked up only once."""
        distinct = {id(seen): seen for seen in listed.values()}
        over = {key for key, seen in distinct.items() if self._is_final(seen)}
        return [job for job in jobs if job.native_id not in listed or id(listed[job.native_id]) in over]

    def _ends(self, jobs: Sequence[JobRef], listed: Mapping[str, Observed]) -> dict[str, Report]:
        gone = [job for job in jobs if job.native_id not in listed and not self._inboxes.record(job).canceled]
        try:
            history, outage = self._history(gone), None
        except TryLater as error:
            history, outage = {}, Unreachable(str(error))
        known = {**listed, **history}
        explanations = self._explanations([job for job in jobs if self._suspect(job, known.get(job.native_id))])
        ends: dict[str, Report] = {}
        for job in jobs:
            record, why = self._inboxes.record(job), explanations.get(job.native_id)
            if seen := known.get(job.native_id):
                # Accounting records mangle exit codes and drop signals.
                exact = job.native_id not in history and self._has_real_exit(seen, record)
                ends[job.native_id] = _completed(seen, record, why, exact=exact)
            else:
                ends[job.native_id] = outage or (_absent(record, why) if job.request else Absent())
        return ends

    def _history(self, jobs: Sequence[JobRef]) -> dict[str, Observed]:
        past, _ = _ours(jobs, self._scheduler.query_history([job.native_id for job in jobs]) if jobs else ())
        return {
            job.native_id: seen for job in jobs if (seen := past.get(job.native_id)) and self._is_verdict(job, seen)
        }

    def _has_real_exit(self, seen: Observed, record: Record) -> bool:
        """Whether the listing has the program's own exit code or signal, and not one that the script put instead."""
        variables = self._scheduler.variables
        replaced = record.status >> 8 in variables.reserved_exits or (seen.signal == 15 and "t" in record.flags)
        return variables.exact_exits and not replaced

    def _is_verdict(self, job: JobRef, seen: Observed) -> bool:
        """Accounting lags, so only its verdicts count, and not one on an attempt before the last to start."""
        started = self._inboxes.record(job).started
        return self._is_final(seen) and not (started and seen.finished and seen.finished.timestamp() < started)

    def _counted(self, job: JobRef, report: Report) -> Report:
        """Where the scheduler does not count attempts, the records do."""
        if isinstance(report, Observed) and report.attempts is None:
            attempt = self._inboxes.record(job).attempt
            return report._replace(attempts=attempt) if attempt > 1 else report
        return report

    def _is_final(self, seen: Observed) -> bool:
        row = self._scheduler.states().match(seen.state, seen.fields)
        return row is not None and row.state.final

    def _suspect(self, job: JobRef, seen: Observed | None) -> bool:
        """Whether the job's log could add to what is known."""
        if job.request is None:
            return False
        if seen:
            return seen.exit_code != 0 and bool(seen.machines or seen.exit_code or seen.signal)
        record = self._inboxes.record(job)
        return bool(record.started or not record.canceled)

    def _explanations(self, jobs: Sequence[JobRef]) -> dict[str, Explanation]:
        paths = {path: job.native_id for job in jobs for path in self._scheduler.log_files(job)}
        logs: dict[str, str] = {}
        for job, data in zip(paths.values(), self._scheduler.transport.read(list(paths), limit=1 << 16), strict=True):
            if data:
                logs[job] = f"{logs.get(job, '')}{data.decode(errors='replace')}\n"
        return {native_id: self._scheduler.explain(log) or refusal_in(log) for native_id, log in logs.items()}


def _ours(jobs: Sequence[JobRef], listing: Iterable[Listed]) -> tuple[dict[str, Observed], set[str]]:
    """What the listing says of these jobs, and those of their numbers under which it has other jobs."""
    wanted = {job.native_id: job for job in jobs}
    found, impostors = {}, set()
    for native_id, mark, observed in listing:
        if job := wanted.get(native_id):
            if job.request is None or is_marked(mark, job.handle):
                found[native_id] = observed
            else:
                impostors.add(native_id)
    return found, impostors


@lru_cache(maxsize=8)
def _absent(record: Record, why: Explanation) -> Absent:
    """Cached so that the canceled tasks of an array share one report."""
    return Absent(record.outcome()._replace(cause=why[0], message=why[1]) if why else record.outcome())


def _completed(seen: Observed, record: Record, why: Explanation, *, exact: bool) -> Observed:
    # A log reads the same after a cancel and after a user's own SIGTERM. The scheduler knows which it was.
    if why and why[0].state is not State.CANCELED:
        seen = seen._replace(cause=why[0], message=why[1])
    if record.finished is not None and record.attempt >= (seen.attempts or 1):
        outcome = record.outcome()
        seen = seen._replace(
            started=seen.started or outcome.started,
            finished=seen.finished or outcome.finished,
            cpu_time=seen.cpu_time or outcome.cpu_time,
            attempts=record.attempt,
        )
        if not exact and seen.exit_code != 0:
            seen = seen._replace(exit_code=outcome.exit_code, signal=outcome.signal)
    return seen
