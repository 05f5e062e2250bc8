"""Gathers the evidence on jobs: the event log, then the queue, then the history. All three are HTCondor's word."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from anyjob import DoesNotExist, Error
from anyjob.adaptor import Absent, JobRef, Observed, Report, Unreachable
from anyjob.kit import batches
from anyjob_condor import ads, ending
from anyjob_condor.access_point import IDS_A_CALL, AccessPoint, among, clusters_of, in_clusters
from anyjob_condor.ads import Ad
from anyjob_condor.events import Logs
from anyjob_condor.pool import Pool

_IS_ID = re.compile(r"[1-9][0-9]{0,9}\.[0-9]{1,10}").fullmatch
_HISTORY_DEPTH = "100000"
_WAITS_FOR = {"after": "it waits for the jobs that it follows", "slot": "it waits for a slot within its limit"}
_NO_KEEPER = "the job anyjob-keeper, which would let it start, is held or gone. Release that, or submit again"


class Witness:
    def __init__(self, access: AccessPoint, pool: Pool, logs: Logs) -> None:
        self._access = access
        self._pool = pool
        self._logs = logs
        self.impostors: set[str] = set()
        """Our jobs' numbers that HTCondor has given to other jobs since."""
        self._kept: set[str] = set()
        """The clients whose keepers were at work at the last look."""

    def reports(self, jobs: Sequence[JobRef]) -> list[Report]:
        self._logs.watch(jobs)
        found, outage = self._ended(jobs), None
        try:
            if rest := [job for job in jobs if job.native_id not in found and _IS_ID(job.native_id)]:
                found |= self._queued(rest)
                # The log again, so that a job which has ended in between is not missed.
                found |= self._ended(rest)
            if gone := [job for job in rest if job.native_id not in found]:
                found |= self._remembered(gone)
        except Error as error:
            if not found:
                raise
            outage = Unreachable(str(error))
        completed = [job for job in jobs if found.get(job.native_id, {}).get("JobStatus") == ads.COMPLETED]
        lost = [] if outage else [job for job in jobs if job.native_id not in found]
        logs = ending.close(completed + lost, self._access)
        readings: dict[str, Observed] = {}
        return [
            self._report(job, found[job.native_id], logs.get(job.native_id, ""), readings)
            if job.native_id in found
            else outage or Absent(ending.outcome(logs.get(job.native_id, "")))
            for job in jobs
        ]

    def _ended(self, jobs: Sequence[JobRef]) -> dict[str, Ad]:
        self._logs.look(jobs)
        owner = {"Owner": self._access.transport.environment().get("USER")}
        return {job.native_id: {**ad, **owner} for job in jobs if "JobStatus" in (ad := self._logs.ad(job))}

    def _queued(self, jobs: Sequence[JobRef]) -> dict[str, Ad]:
        clients = ",".join({job.request.client for job in jobs if job.request})
        keepers = f'(AnyjobGate =?= "keeper" && stringListMember(AnyjobToken, "{clients}"))'
        listed: list[Ad] = []
        for some in batches(clusters_of(jobs), IDS_A_CALL):
            listed += self._ads("condor_q", "-allusers", "-constraint", f"{in_clusters(some)} || {keepers}")
        at_work = [ad for ad in listed if ad.get("JobStatus") in (ads.IDLE, ads.RUNNING)]
        self._kept = {ads.text(ad, "AnyjobToken") for ad in at_work if ad.get("AnyjobGate") == "keeper"}
        found = _ours(jobs, listed)
        self.impostors |= {job.native_id for job in jobs} & set(map(ads.native_id, listed))
        self.impostors -= found.keys()
        return found

    def _remembered(self, jobs: Sequence[JobRef]) -> dict[str, Ad]:
        listed: list[Ad] = []
        for some in batches(jobs, IDS_A_CALL):
            limits = "-limit", str(len(some)), "-scanlimit", _HISTORY_DEPTH
            with suppress(DoesNotExist):  # The site keeps no history.
                listed += self._ads("condor_history", *limits, "-constraint", among(some))
        return _ours(jobs, reversed(listed))  # The newest comes first.

    def _ads(self, *command: str) -> list[Ad]:
        return self._access.ads(*command, attributes=ads.JOB_ATTRIBUTES)

    def _report(self, job: JobRef, ad: Ad, log: str, readings: dict[str, Observed]) -> Report:
        facts = repr({**ad, "ProcId": None, "AnyjobToken": None})  # The jobs that wait in a cluster all read the same.
        try:
            seen = readings[facts] = readings.get(facts) or ads.observed(ad)
        except Error as error:
            return Unreachable(str(error))
        if job.info.attempts > (seen.attempts or 0):  # HTCondor counts an attempt once started, and we once queued.
            seen = seen._replace(attempts=job.info.attempts)
        if job.request is None:
            return seen
        if seen.state == "Idle":
            return self._waiting(job, ad, seen)
        exited = seen.state == "Completed" and not seen.signal
        return ending.completed(job.request.template, seen, log) if exited else seen

    def _waiting(self, job: JobRef, ad: Ad, seen: Observed) -> Observed:
        assert job.request
        if job.request.template.rerunnable is False and ads.number(ad, "NumJobStarts"):
            why = "it was evicted, and is not rerunnable"
            return seen._replace(fields={"obstacle": "evicted"}, message=why, attempts=1)
        if waits := _WAITS_FOR.get(ads.text(ad, "AnyjobGate")):
            if job.request.client in self._kept:
                return seen._replace(message=waits)
            return seen._replace(fields={"obstacle": "keeper"}, message=_NO_KEEPER)
        with suppress(Error):  # The job's status does not depend on the collector.
            if self._pool.too_small_for(job.request.template):
                why = "no machine in the pool has the cores, memory, GPUs and resources that it asks for"
                return seen._replace(fields={"obstacle": "size"}, message=why)
        return seen


def _ours(jobs: Sequence[JobRef], listed: Iterable[Ad]) -> dict[str, Ad]:
    tokens = {job.native_id: job.request and job.request.token for job in jobs}
    pairs = ((ads.native_id(ad), ad) for ad in listed)
    return {name: ad for name, ad in pairs if name in tokens and tokens[name] in (None, ad.get("AnyjobToken"))}
