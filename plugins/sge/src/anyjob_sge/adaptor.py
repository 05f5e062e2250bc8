"""The Grid Engine family, through qsub, qstat, qacct, qdel and their relatives."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import anyjob
from anyjob import Error, Machine, Queue, Reservation
from anyjob.adaptor import (
    Alters,
    Holds,
    JobRef,
    LimitsSlots,
    Monitors,
    Option,
    Refusals,
    Requeues,
    ReservationRequest,
    Reserves,
    Suspends,
)
from anyjob.kit import CLUSTER_FIELDS, BatchAdaptor, batches, links, relinked
from anyjob_sge import directives, ids, throttle
from anyjob_sge.following import IDS_A_CALL, Following
from anyjob_sge.listing import Row
from anyjob_sge.refusals import blame

Refused = dict[str, Error]


class GridEngineAdaptor(Following, Suspends, Holds, Alters, Requeues, LimitsSlots, Monitors, Reserves):
    """Grid Engine, with or without accounting."""

    contract = 1
    tested_against = "a real Son of Grid Engine 8.1.9 on one node"
    commands = ("qsub", "qstat", "qdel", "qconf", "qalter", "qhold", "qrls", "qmod", "qhost")
    fields = BatchAdaptor.fields | CLUSTER_FIELDS
    options: ClassVar[Mapping[str, Option]] = {
        **BatchAdaptor.options,
        "parallel_environment": Option("The parallel environments to choose from: a name, or a pattern such as mpi*."),
        "memory_resource": Option("The resource that memory_per_node asks for. By default, one that the site counts."),
        "gpu_resource": Option("The resource that gpus_per_node asks for. By default, one that the site counts."),
    }

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        leaving = {job.native_id for job in jobs}
        if limited := [job for job in jobs if job.request and job.request.submission.slot_limit]:
            leaving = self._keep_slot_limits(limited, leaving)
        return _answers(jobs, self._control(["qdel"], leaving))

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return _answers(jobs, self._control(["qmod", "-sj"], _ids(jobs)))

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return _answers(jobs, self._control(["qmod", "-usj"], _ids(jobs)) | _the_sites(jobs, "suspended", "resume"))

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        return _answers(jobs, self._change_holds("qhold", jobs))

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return _answers(jobs, self._change_holds("qrls", jobs) | _the_sites(jobs, "held", "release"))

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        """See prelude.bash."""
        able = [job for job in jobs if job.request and job.request.template.rerunnable]
        for job in able:
            self.transport.append(f"{job.handle}+requeue.{self.split_id(job.native_id)[1] or 'undefined'}", b"\n")
        unable = anyjob.IncorrectState("Only a job that was submitted with rerunnable=True can be requeued.")
        refused = self._control(["qmod", "-usj"], [job.native_id for job in able if job.info.held_by == "user"])
        return _answers(jobs, refused | dict.fromkeys(set(_ids(jobs)) - set(_ids(able)), unable))

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        listed: dict[str, list[Row]] = {number: [] for number in ids.by_number(_ids(jobs))}
        for row in self.rows():
            listed.get(row.number, []).append(row)
        asked = {*_ids(jobs), *throttle.skipped(self.transport, jobs)}
        refused: Refused = {}
        calls: dict[tuple[str, ...], list[str]] = {}
        for number, rows in listed.items():
            if any(job not in asked for row in rows for job in row.native_ids):
                refused[number] = anyjob.NotSupported("Grid Engine alters only whole arrays. Alter the JobArray.")
            elif changes.keys() - {"priority"} and not all(row.waits for row in rows):
                # qalter would say that it has worked.
                refused[number] = anyjob.IncorrectState("A job that has started keeps its queue and its time limit.")
            elif rows:
                calls.setdefault(tuple(directives.qalter(changes, rows[0].requests)), []).append(number)
        for command, numbers in calls.items():
            refused |= self._control(command, numbers)
        return _answers(jobs, refused)

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        chain, rows = list(links(jobs, limit, self.split_id)), self.rows()
        if any(array and throttle.has_gap(throttle.waiting(rows, array)) for array, _, _ in chain):
            raise anyjob.NotSupported("Grid Engine keeps to no slot limit once an array's waiting tasks have a gap.")
        refused: Refused = {}
        for array, waiting, follows in chain:
            if array:
                refused |= self._control(["qalter", "-tc", str(limit)], [array])
            refused |= self._make_follow(_ids(waiting), follows)
        for error in refused.values():
            raise error

    def queues(self) -> Sequence[Queue]:
        return list(self.site.queues())

    def machines(self) -> Sequence[Machine]:
        return self.site.machines()

    def reservations(self) -> Sequence[Reservation]:
        return list(self.site.reservations())

    def reserve(self, request: ReservationRequest) -> str:
        said = self.output(*directives.qrsub(request, self.site, self.context.options["parallel_environment"]))
        if granted := re.search(r"advance reservation ([0-9]+) has been granted", said):
            return granted[1]
        raise anyjob.NoSuccess(f"qrsub did not name a reservation: {said[:200]!r}. `qrstat` lists those that exist.")

    def end_reservation(self, name: str) -> None:
        self.output("qrdel", name)

    def _keep_slot_limits(self, limited: Sequence[JobRef], leaving: set[str]) -> set[str]:
        """Prepares for a cancel, and says what is then to be deleted."""
        skipped, rows = throttle.skipped(self.transport, limited), self.rows()
        clients = tuple({f"/{job.request.client}-" for job in limited if job.request})
        follows = {job: row.predecessors for row in rows if row.mark.startswith(clients) for job in row.native_ids}
        leaving = leaving | skipped
        heirs = {ids.split_id(job)[0]: before for job, before in relinked(follows, leaving, ids.split_id).items()}
        for number, before in heirs.items():
            self._make_follow([number], before)
        spared: set[str] = set()
        for number, tasks in throttle.arrays(limited).items():
            waiting = throttle.waiting(rows, number)
            spared |= throttle.within(waiting & leaving, waiting - leaving)
            if new := [task for task in tasks if task.native_id in spared]:
                throttle.skip(self.transport, new)
        if spared:  # One that has started meanwhile may have missed the list.
            spared &= {job for row in self.rows() if row.waits for job in row.native_ids}
        return leaving - spared

    def _change_holds(self, command: str, jobs: Sequence[JobRef]) -> Refused:
        asked, refused = set(_ids(jobs)), Refused()
        if arrays := throttle.arrays(jobs):
            rows = [row for row in self.rows() if row.number in arrays]
            holds, skipped = self.holds(rows), throttle.skipped(self.transport, jobs)
            for number, tasks in arrays.items():
                waiting = throttle.waiting(rows, number)
                free = waiting.difference(holds)
                moved = waiting.intersection(_ids(tasks))
                moved |= throttle.within(skipped & waiting, moved if command == "qhold" else moved | free)
                if throttle.has_gap(free - moved if command == "qhold" else free | moved):
                    refused[number] = throttle.GAP
                    asked -= set(_ids(tasks))
                else:
                    asked |= moved
        return self._control([command], asked) | refused

    def _make_follow(self, jobs: Iterable[str], predecessors: Sequence[str]) -> Refused:
        # An empty list changes nothing, and there is no job 0.
        return self._control(["qalter", "-hold_jid", directives.job_list(predecessors) or "0"], ids.by_number(jobs))

    def _control(self, command: Sequence[str], native_ids: Collection[str]) -> Refused:
        refused: Refused = {}
        for targets in batches(ids.targets(native_ids), IDS_A_CALL):
            (result,) = self.run([*command, *targets])
            refused |= blame(result, list(ids.by_number(target.partition(".")[0] for target in targets)))
        return refused


def _ids(jobs: Iterable[JobRef]) -> list[str]:
    return [job.native_id for job in jobs]


def _answers(jobs: Sequence[JobRef], refused: Refused) -> Refusals:
    """A refusal may name the task, or its array. A single job may be called its own task 1."""
    return [refused.get(job) or refused.get(ids.split_id(job)[0]) or refused.get(f"{job}.1") for job in _ids(jobs)]


def _the_sites(jobs: Sequence[JobRef], state: str, remedy: str) -> Refused:
    """The commands say nothing when they leave such a job as it is."""
    denied = anyjob.PermissionDenied(f"The site has {state} the job, and only the site can {remedy} it.")
    return {job.native_id: denied for job in jobs if job.info.held_by == "system"}
