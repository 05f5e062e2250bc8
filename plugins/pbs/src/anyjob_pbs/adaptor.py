"""The PBS family, through qsub, qstat, qdel and their relatives."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import anyjob
from anyjob import Cause, Error, JobDescription, Machine, Queue, Reservation, TryLater
from anyjob.adaptor import (
    Absent,
    Alters,
    Context,
    Holds,
    JobRef,
    LimitsSlots,
    Monitors,
    Observed,
    Option,
    Outcome,
    Refusals,
    Report,
    Request,
    Requeues,
    ReservationRequest,
    Reserves,
    Result,
    Signals,
    Submission,
    Suspends,
    duration_text,
)
from anyjob.kit import CLUSTER_FIELDS, ArrayShape, BatchAdaptor, Inventory, Listed, Pack, Variables, batches, plan
from anyjob_pbs import directives, ids, listing, refusals, site
from anyjob_pbs.dialect import Dialect
from anyjob_pbs.openpbs import OpenPBS
from anyjob_pbs.torque import Torque

# A server without history takes a job whose predecessor has just ended, and then drops it without a word.
_THEN_LOOK = 'job=$("$@") && echo "$job" && qstat "$job" >/dev/null'
_DROPPED = (Cause.CANCELED_BY_USER, Cause.CANCELED_BY_SYSTEM, Cause.DEPENDENCY)


class PBSAdaptor(BatchAdaptor, Suspends, Holds, Signals, Alters, Requeues, LimitsSlots, Monitors, Reserves):
    """OpenPBS, PBS Pro or Torque, with or without a history of ended jobs."""

    contract = 1
    tested_against = "real OpenPBS 23.06 and Torque (2020) on one node, history on and off; PBS Pro on recorded output"
    commands = ("qsub", "qstat", "qselect", "qdel", "qhold", "qrls", "qalter", "qsig", "pbsnodes")
    fields = BatchAdaptor.fields | CLUSTER_FIELDS
    options: ClassVar[Mapping[str, Option]] = {
        **BatchAdaptor.options,
        # A host that is out of reserved ports stalls for 61 s. A client may also wait behind another with its key.
        "command_timeout": BatchAdaptor.options["command_timeout"]._replace(default="120s"),
        "submit_timeout": Option("How long submitting keeps trying through an outage.", duration_text, "180s"),
    }
    command_environment: ClassVar[Mapping[str, str]] = {"TZ": "UTC"}
    spools_scripts = True
    # PBS counts starts that a node has refused too, so the script does the counting.
    variables = Variables(r"${PBS_JOBID/\[*\]/[]}", restarts="$(anyjob_restarts)")
    queued = Observed("Q")
    held = Observed("H", {"Hold_Types": "u"})
    # What PBS sets for each job, and what would change our commands' output. Where to find the server stays.
    inherited = (
        r"PBS_(?!CONF_FILE|DEFAULT|SERVER|PRIMARY|SECONDARY|EXEC|HOME|\w*(SERVICE_PORT|_METHOD)).*"
        r"|ENVIRONMENT|HOSTNAME|NCPUS|OMP_NUM_THREADS|TMPDIR|CUDA_VISIBLE_DEVICES"
    )
    refusal = staticmethod(refusals.refusal)
    task_id = staticmethod(ids.task_id)
    split_id = staticmethod(ids.split_id)
    explain = staticmethod(listing.kill_in)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._inventory = Inventory(self.machines)
        self._ended_arrays: dict[str, Observed] = {}

    @cached_property
    def dialect(self) -> Dialect:
        result = self._run("qstat", "--version")
        said = f"{result.text}\n{result.stderr.decode(errors='replace')}"
        if version := re.search(r"^pbs_version = \D*([0-9]{1,4})", said, re.MULTILINE):
            return OpenPBS(self._run, int(version[1]))
        if result.status == 0 and (version := re.search(r"^[Vv]ersion: (.*)", said, re.MULTILINE)):
            return Torque(self._run, version[1])
        if result.status is None:
            raise refusals.refusal(result)
        raise anyjob.NoSuccess(
            f"This qstat is not that of OpenPBS, PBS Pro or Torque: {result.complaint[:200]}. "
            "Put PBS's commands first on the PATH; for Grid Engine, use sge://."
        )

    def variables_for(self, pack: Pack) -> Variables:
        return self.variables._replace(slot=self.dialect.slot_variable, shows_stops=not self.dialect.notes_kills)

    def adapt_script(self, script: str) -> str:
        """PBS starts jobs with 077. Its own -W umask would open up the node's log too, and on Torque nothing else."""
        return script.replace("\n", f"\numask {self._umask()}\n", 1)

    def log_files(self, job: JobRef) -> list[str]:
        return [*super().log_files(job), self.dialect.log(job.handle, ids.split_id(job.native_id)[1])]

    def arrays(self) -> ArrayShape:
        return ArrayShape(size=self.dialect.largest_array(), spans=1)

    def packs(self, requests: Sequence[Request], directory: str) -> Iterator[Pack]:
        for pack in super().packs(requests, directory):
            singly = pack.slots and not self.dialect.may_pack(pack)
            yield from plan(pack.requests, directory, ArrayShape()) if singly else [pack]

    def submit_command(self, pack: Pack) -> Sequence[str]:
        fit = self._inventory.chosen(pack.description)
        hosts = directives.hosts_in_turn(pack, fit) if fit and fit != self._inventory.machines() else []
        native = directives.native(pack.description.native.get("pbs", {}))
        chosen = directives.common(pack) | self.dialect.options(pack, hosts) | native
        command = self.dialect.qsub(pack, directives.words(chosen))
        if chosen["-a"]:
            command = ["env", "TZ=UTC", *command]
        return ["sh", "-c", _THEN_LOOK, "sh", *command] if pack.after else command

    def parse_submit(self, result: Result) -> str:
        if re.search(f"{refusals.GONE}|Invalid Job Dependency", result.complaint):
            raise TryLater("A job that this one is to follow has just ended, and its result is not known yet.")
        if printed := [line for line in result.text.split("\n") if ids.ID.fullmatch(line.strip())]:
            return printed[-1].strip()
        raise self.no_id(result, unsent=refusals.UNCONNECTED)

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        if native_ids is None:
            native_ids = self.output("qselect", "-u", self.output("id", "-un").strip()).split()
        for some in ids.by_server(native_ids):
            for listed in self.dialect.query(some):
                if "[]" in listed.native_id and listed.observed.state == "F":
                    self._ended_arrays[listed.native_id] = listed.observed
                yield listed

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        self._ended_arrays.clear()
        return list(map(self._as_its_array, jobs, super().status(jobs)))

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        refused = self._control(["qdel"], self.dialect.folded([job.native_id for job in jobs]))
        # It is ending already.
        return [None if isinstance(error, anyjob.IncorrectState) else error for error in _each(jobs, refused)]

    def signal(self, jobs: Sequence[JobRef], name: str) -> Refusals:
        return self._on_each(["qsig", "-s", f"SIG{name}"], jobs)

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._on_each(["qsig", "-s", "suspend"], jobs)

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._on_each(["qsig", "-s", "resume"], jobs)

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._on_each(["qrerun"], jobs)

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._change(jobs, ["qhold", "-h", "u"])

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._change(jobs, ["qrls", "-h", "u"])

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        settings = directives.words(directives.alterable(changes))
        commands = [["qalter", *settings]] if settings else []
        if queue := changes.get("queue"):
            if not re.fullmatch(r"\w[\w.@:-]*", queue):
                raise anyjob.BadParameter(f"queue: {queue!r} is not the name of a queue.")
            commands.append(["qmove", queue])  # Last, as the new queue may need the new limit.
        return self._change(jobs, *commands)

    def keeps_limit(self, submission: Submission, description: JobDescription, live: int) -> bool:
        """Only within one array. A chain of dependencies would not do: deleting a link deletes all behind it."""
        return submission.uniform and not live and self.dialect.keeps_limit(description)

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        arrays = [name for name, slots in ids.by_array(job.native_id for job in jobs).items() if slots]
        if throttle := self.dialect.throttle(limit):
            for error in self._control(["qalter", *throttle], {name: name for name in arrays}).values():
                raise error

    def queues(self) -> Sequence[Queue]:
        return list(site.queues(self.output("qstat", "-Q", "-f"), site.server(self.output("qstat", "-B", "-f"))))

    def machines(self) -> Sequence[Machine]:
        return list(site.machines(self.output("pbsnodes", "-a")))

    def reservations(self) -> Sequence[Reservation]:
        return list(site.reservations(self.output("pbs_rstat", "-f"))) if self.dialect.has_reservations else []

    def reserve(self, request: ReservationRequest) -> str:
        if not self.dialect.has_reservations:
            raise anyjob.NotSupported("Torque has no reservations. Moab and Maui have commands of their own for them.")
        patience = math.ceil(self.command_timeout / 2)
        # With a negative time, a reservation that is not confirmed by then is deleted.
        answer = self.output("pbs_rsub", "-I", f"-{patience}", *site.reservation_options(request)).strip()
        if confirmed := re.search(r"^(\S+) CONFIRMED$", answer, re.MULTILINE):
            return ids.without_server(confirmed[1])
        raise anyjob.NoSuccess(f"PBS has not granted the reservation: {answer}. Try another time or fewer machines.")

    def end_reservation(self, name: str) -> None:
        self.output("pbs_rdel", name)

    def _as_its_array(self, job: JobRef, report: Report) -> Report:
        """PBS keeps nothing of a task that has never started, but may know why the whole array was dropped."""
        array = self._ended_arrays.get(ids.split_id(job.native_id)[0])
        if array and isinstance(report, Absent) and report.outcome and not report.outcome.started:
            row = self.states().match(array.state, array.fields)
            if row and row.cause in _DROPPED and report.outcome.cause is Cause.UNDETERMINED:
                return Absent(Outcome(row.cause, message="its array was dropped before it had started"))
        return report

    def _umask(self) -> str:
        """A program can change its own at any time, and `os.umask` cannot read it without setting it."""
        status = Path("/proc/self/status")
        own = self.transport.local and status.exists() and re.search(rb"\nUmask:\s*([0-7]+)", status.read_bytes())
        return own[1].decode() if own else self._login_umask

    @cached_property
    def _login_umask(self) -> str:
        return self.output("sh", "-c", "umask").strip()

    def _on_each(self, command: Sequence[str], jobs: Sequence[JobRef]) -> Refusals:
        return _each(jobs, self._control(command, {job.native_id: job.native_id for job in jobs}))

    def _change(self, jobs: Sequence[JobRef], *commands: Sequence[str]) -> Refusals:
        targets = self.dialect.changeable([job.native_id for job in jobs])
        refused = {name: error for name, error in targets.items() if isinstance(error, Error)}
        for command in commands:
            refused |= self._control(command, {name: str(targets[name]) for name in targets.keys() - refused.keys()})
        return _each(jobs, refused)

    def _control(self, command: Sequence[str], targets: Mapping[str, str]) -> dict[str, Error]:
        """`targets` has, for each job, the id by which the command takes it. Returns the refusals, by job."""
        blamed: dict[str, Error] = {}
        for some in batches(sorted(set(targets.values())), 200):
            blamed |= refusals.blame(self._run(*command, *some), some)
        return {name: blamed[target] for name, target in targets.items() if target in blamed}

    def _run(self, *command: str) -> Result:
        return self.run(command)[0]


def _each(jobs: Sequence[JobRef], refused: Mapping[str, Error]) -> Refusals:
    return [refused.get(job.native_id) for job in jobs]
