"""One status call: asks the job manager about each job, and then reads the logs of those that it leaves unclear."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from anyjob import AuthenticationFailed, Error
from anyjob.adaptor import Absent, JobRef, Observed, Report, Unreachable, is_url
from anyjob_gram import requests, verdicts
from anyjob_gram.managers import Found, Handle, Managers
from anyjob_gram.messages import COMMIT, Contact


@dataclass
class Survey:
    managers: Managers
    renew: Callable[[Contact, int], int]
    read_logs: Callable[[Sequence[str]], list[str]]
    spool: str
    gone: set[str]
    """The jobs of which the site has been seen to keep no state. Asking again would only load its gatekeeper."""

    def reports(self, jobs: Sequence[JobRef]) -> list[Report]:
        reports = [self._report(job, self.managers.find) for job in jobs]
        unclear = {
            position: requests.own_file(self.spool, job.request, "log")
            for position, job in enumerate(jobs)
            if job.request and verdicts.needs_log(reports[position])
        }
        unread: dict[int, Error] = {}
        try:
            for position, log in zip(unclear, self.read_logs(list(unclear.values())) if unclear else (), strict=True):
                reports[position] = verdicts.judged(reports[position], log, copies_out=_copies_out(jobs[position]))
        except AuthenticationFailed:
            raise
        except Error as error:
            unread = dict.fromkeys(unclear, error)
            for position in unclear:
                reports[position] = verdicts.without_log(reports[position], error)
        return [
            self._restarted(jobs[position], unread.get(position)) if report == Absent() else report
            for position, report in enumerate(reports)
        ]

    def _restarted(self, job: JobRef, log_unread: Error | None) -> Report:
        report = self._report(job, self.managers.restart)
        if isinstance(report, Absent):
            self.gone.add(job.native_id)
            return verdicts.out_of_reach(log_unread) if log_unread else report
        if job.request and verdicts.needs_log(report):
            return Unreachable("The job has just been taken up again.")  # The next call reads its log.
        return report

    def _report(self, job: JobRef, find: Callable[[JobRef], Found | None]) -> Report:
        try:
            found = None if job.native_id in self.gone else find(job)
            return self._observed(job, found) if found else Absent()
        except AuthenticationFailed:
            raise
        except Error as error:
            return Unreachable(str(error))

    def _observed(self, job: JobRef, found: Found) -> Observed:
        contact, reply = found
        if reply.refusal:
            raise reply.error(reply.refusal, contact.manager)
        seen, expires = verdicts.observed(reply), Handle.read(job.handle).expires
        if job.request and seen.state in ("UNSUBMITTED", "STAGE_IN", "STAGE_OUT"):
            # A job manager that has taken up a job in such a state waits for another commit. Others ignore it.
            self.managers.ask(contact, COMMIT)
        if job.request and seen.state not in ("DONE", "FAILED"):
            with suppress(Error):  # The next call tries again.
                expires = self.renew(contact, expires)
        return seen._replace(handle=str(Handle(contact, expires)))


def _copies_out(job: JobRef) -> bool:
    return bool(job.request and any(is_url(destination) for _, destination in job.request.description.stage_out))
