"""LSF, through bsub, bjobs, bhist and their kin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar

import anyjob
from anyjob import Cause, Error, JobDescription, Machine, Queue, Reservation
from anyjob.adaptor import (
    Alters,
    Holds,
    JobRef,
    LimitsSlots,
    Monitors,
    Observed,
    Refusals,
    Report,
    Requeues,
    ReservationRequest,
    Reserves,
    Result,
    Signals,
    Suspends,
)
from anyjob.kit import (
    CLUSTER_FIELDS,
    ArrayShape,
    BatchAdaptor,
    Listed,
    Pack,
    Variables,
    batches,
    links,
    minutes,
    quote,
    relinked,
)
from anyjob_lsf import ids, layout, listing, options, reservations
from anyjob_lsf.cluster import Cluster
from anyjob_lsf.refusals import refusal

# Without LSB_NTRIES, the commands try again for ever when the cluster is down or the queue is full.
_SETTINGS = {"TZ": "UTC0", "LSB_NTRIES": "1"}
_IDS_A_CALL = 1000
_MANY = 50


class LSFAdaptor(BatchAdaptor, Suspends, Holds, Signals, Alters, Requeues, LimitsSlots, Monitors, Reserves):
    """IBM Spectrum LSF, and its open relatives such as volclava."""

    contract = 1
    tested_against = "a real volclava 2.2 on one node; IBM LSF 10.1 only as recorded output and a stand-in"
    commands = ("bsub", "bjobs", "bkill", "lsid")
    fields = BatchAdaptor.fields | CLUSTER_FIELDS
    variables = Variables(
        "$LSB_JOBID", "LSB_JOBINDEX", "$(anyjob_restarts)", exact_exits=False, stop_signals=("INT", "TERM")
    )
    command_environment: ClassVar[Mapping[str, str]] = {**_SETTINGS, "LC_ALL": "C"}
    unused_id = "999998"
    queued = Observed("PEND")
    held = Observed("PSUSP")
    # An enclosing job's variables, and those that would change what our commands do or print.
    inherited = (
        r"LSB_(JOB(ID|INDEX|NAME|FILENAME|RES|EXIT|PGIDS|PIDS)\w*|(MCPU_)?HOSTS|DJOB_\w+|BIND_\w+|AFFINITY_HOSTFILE"
        r"|MAX_NUM_PROCESSORS|(OUTPUT|ERROR)FILE|REMOTE(JID|INDEX)|B(JOBS|HOSTS|QUEUES)_FORMAT)|BSUB_(QUIET2?|BLOCK)"
    )
    refusal = staticmethod(refusal)
    split_id = staticmethod(ids.split_id)
    _has_history = True

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.output)

    def submit_command(self, pack: Pack) -> Sequence[str]:
        return ["env", *map("=".join, _SETTINGS.items()), "bsub", *options.arguments(pack, self.cluster)]

    def adapt_script(self, script: str) -> str:
        # bsub reads a long line in pieces, and looks for a directive in each. sbatchd has markers of its own.
        first, _, rest = re.sub(r"(#[ \t\v\f]*)(?=BSUB|LSB)", r"\1''", script).partition("\n")
        given = self.transport.environment()
        undo = [f"export {name}={quote(given[name])}" if name in given else f"unset {name}" for name in _SETTINGS]
        return "\n".join([first, *undo, rest])

    def parse_submit(self, result: Result) -> str:
        printed = f"{result.text}\n{result.stderr.decode(errors='replace')}"
        if submitted := re.search(r"^Job <([0-9]+)> is submitted", printed, re.MULTILINE):
            return submitted[1]
        raise self.no_id(result._replace(stderr=result.stderr.partition(b"\nUsage: ")[0]), unsent="")

    def arrays(self) -> ArrayShape:
        """The indices are part of the name, which may have 255 bytes."""
        return ArrayShape(size=self.cluster.largest_array + 1, first=1, spans=8)

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        reports = list(super().status(jobs))
        too_large: dict[str, bool] = {}  # The jobs of one pack ask for the same.
        for position, (job, seen) in enumerate(zip(jobs, reports, strict=True)):
            if job.request and isinstance(seen, Observed) and layout.LACKS_ROOM.search(seen.message):
                if job.handle not in too_large:
                    too_large[job.handle] = self._is_too_large(job.request.template)
                if too_large[job.handle]:
                    message = f"it needs more or larger hosts than the cluster has. {seen.message}"
                    reports[position] = seen._replace(fields={**seen.fields, "too_large": "yes"}, message=message)
        return reports

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        rows = list(self._bjobs(native_ids))
        ended = {row.native_id for row in rows if row.observed.state in listing.ENDED}.intersection(native_ids or ())
        history = {} if self.cluster.ibm else {row.native_id: row for row in self.query_history(sorted(ended))}
        for row in rows:
            seen = listing.with_history(row, history.get(row.native_id) if row.native_id in ended else None)
            if seen.priority is not None:
                seen = seen._replace(priority=seen.priority - self.cluster.normal_priority)
            yield row._replace(observed=seen)

    def query_history(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        for some in batches(list(ids.by_job(native_ids)), _IDS_A_CALL):
            if self._has_history:
                (result,) = self.transport.run(
                    [self.command(["bhist", "-l", *some], environment=self.command_environment)]
                )
                # bhist reads the event log itself. Where that takes too long, the exit records decide.
                self._has_history = result.status is not None
                yield from listing.from_long(result.text)

    def explain(self, log: str) -> tuple[Cause, str] | None:
        """IBM's LSF adds a report to the log after each attempt."""
        if last := re.search(r"^(TERM_[A-Z_]+): .*", log.rpartition("\nSender: LSF System")[2], re.MULTILINE):
            row = self.states().match("EXIT", {"reason": last[1]})
            if row and row.cause and row.cause is not Cause.EXIT_CODE:
                return row.cause, last[0].rstrip(".")
        return None

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        if any(job.request and job.request.submission.slot_limit and not job.info.started for job in jobs):
            self._mend_chains(jobs)
        return self._control(jobs, "bkill")

    def signal(self, jobs: Sequence[JobRef], name: str) -> Refusals:
        return self._control(jobs, "bkill", "-s", name)

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, "bstop")

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        ours = [job for job in jobs if job.info.state_detail.value != "SSUSP"]
        refusals = dict(zip([job.native_id for job in ours], self.release(ours), strict=True))
        denied = anyjob.PermissionDenied("LSF has suspended the job, and resumes it when there is room.")
        return [refusals.get(job.native_id, denied) for job in jobs]

    hold = suspend

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, "bresume")

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        if not self.cluster.ibm and not list(self.query_history([jobs[0].native_id])):
            raise anyjob.NotSupported("A requeue would look like the job's end, as `bhist` does not work here.")
        return self._control(jobs, "brequeue")

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        commands: list[tuple[str, ...]] = [("bswitch", changes["queue"])] if "queue" in changes else []
        if commands and changes["queue"].startswith("-"):
            raise anyjob.BadParameter(f"queue: {changes['queue']!r} cannot be the name of a queue.")
        if "priority" in changes:
            commands.append(("bmod", "-sp", str(self.cluster.priority(changes["priority"]))))
        if "wall_time" in changes:
            commands.append(("bmod", "-W", str(minutes(changes["wall_time"]))))
        answers = [self._control(jobs, *command) for command in commands]
        return [next(filter(None, refusals), None) for refusals in zip(*answers, strict=True)]

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        for array, waiting, follows in links(jobs, limit, self.split_id):
            if array:
                self._modify(array, "-J", f"%{limit}")
            if waiting:
                self._depend(array or waiting[0].native_id, options.condition([], follows))

    def queues(self) -> Sequence[Queue]:
        return list(self.cluster.queues())

    def machines(self) -> Sequence[Machine]:
        return list(self.cluster.machines())

    def reservations(self) -> Sequence[Reservation]:
        text = self.output("brsvs", "-w", empty_if="No reservation") if self.cluster.ibm else ""
        return list(reservations.from_brsvs(text, datetime.now(UTC)))

    def reserve(self, request: ReservationRequest) -> str:
        text = self._reservation_command("brsvadd", *reservations.arguments(request, self.output("id", "-un").strip()))
        if created := re.search(r'Reservation [<"]?([^\s<">]+)[">]? is created', text):
            return created[1]
        raise anyjob.NoSuccess(f"brsvadd has not named the reservation: {text[:200]!r}. See `brsvs`.")

    def end_reservation(self, name: str) -> None:
        if name.startswith("-"):
            raise anyjob.BadParameter(f"{name!r} cannot be the name of a reservation.")
        self._reservation_command("brsvdel", name)

    def _reservation_command(self, *command: str) -> str:
        if not self.cluster.ibm:
            raise anyjob.NotSupported("Only IBM's LSF has reservations.")
        return self.output(*command)

    def _is_too_large(self, job: JobDescription) -> bool:
        """False where that cannot be told: native options have replaced the request, or the hosts are not listed."""
        if {"R", "n", "m"}.isdisjoint(options.native(job.native.get("lsf", {}))):
            with suppress(Error):
                return not layout.fits(job, self.cluster.inventory.chosen(job) or self.cluster.inventory.machines())
        return False

    def _bjobs(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        recent = self.cluster.recent
        form = ["-o", listing.COLUMNS, "-hms", "-json"] if recent else ["-UF"]
        for some in [[]] if native_ids is None else batches(list(ids.by_job(native_ids)), _IDS_A_CALL):
            (result,) = self.run(["bjobs", "-a", *form, *some])
            rows = list((listing.from_json if recent else listing.from_long)(result.text))
            listing.check_complete(result, set(some) - {self.split_id(row.native_id)[0] for row in rows})
            yield from rows

    def _mend_chains(self, leaving: Sequence[JobRef]) -> None:
        clients = {f"/{job.request.client}-" for job in leaving if job.request}
        conditions = {
            native_id: seen.fields.get("dependency", "")
            for native_id, mark, seen in self._bjobs(None)
            if seen.state not in listing.ENDED and any(client in mark for client in clients)
        }
        follows = {job: re.findall(rf"ended\(({ids.ID})\)", text) for job, text in conditions.items()}
        mended = relinked(follows, {job.native_id for job in leaving}, self.split_id)
        for pack, job in {self.split_id(job)[0]: job for job in mended}.items():
            self._depend(pack, options.condition(re.findall(rf"done\(({ids.ID})\)", conditions[job]), mended[job]))

    def _depend(self, job: str, condition: str) -> None:
        self._modify(job, *(["-w", condition] if condition else ["-wn"]))

    def _modify(self, job: str, *change: str) -> None:
        (result,) = self.run(["bmod", *change, job])
        if result.status != 0 and not re.search("already|running job|job is running|No matching", result.complaint):
            raise refusal(result)

    def _control(self, jobs: Sequence[JobRef], *command: str) -> Refusals:
        """bmod takes one job or array at a time, and the others many."""
        wanted = self._folded([job.native_id for job in jobs])
        members: dict[str, list[str]] = {}
        for native_id in wanted:
            members.setdefault(self.split_id(native_id)[0], []).append(native_id)
        calls = batches(list(ids.targets(wanted)), 1 if command[0] == "bmod" else _IDS_A_CALL)
        refusals: dict[str, Error] = {}
        for some, result in zip(calls, self.run(*([*command, *some] for some in calls)), strict=True):
            arrays = {target.partition("[")[0] for target in some}
            refusals |= ids.blame(result, (native_id for array in arrays for native_id in members[array]))
        return [refusals.get(job.native_id) or refusals.get(self.split_id(job.native_id)[0]) for job in jobs]

    def _folded(self, native_ids: list[str]) -> list[str]:
        """Each task that is named costs mbatchd a request, so an array's own id stands for all its live tasks."""
        large = [array for array, slots in ids.by_job(native_ids).items() if len(slots) > _MANY]
        live = {row.native_id for row in self._bjobs(large) if row.observed.state not in listing.ENDED}
        whole = set(large) - {self.split_id(native_id)[0] for native_id in live.difference(native_ids)}
        return [*sorted(whole), *(job for job in native_ids if self.split_id(job)[0] not in whole)]
