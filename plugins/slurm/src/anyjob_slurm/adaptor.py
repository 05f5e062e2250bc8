"""Slurm, through sbatch, squeue, sacct, scancel and scontrol."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, ClassVar

import anyjob
from anyjob import Error, Machine, Queue, Reservation, TryLater
from anyjob.adaptor import (
    Alters,
    Context,
    Holds,
    JobRef,
    LimitsSlots,
    Monitors,
    Observed,
    Refusals,
    Requeues,
    ReservationRequest,
    Reserves,
    Result,
    Signals,
    Suspends,
)
from anyjob.kit import CLUSTER_FIELDS, ArrayShape, BatchAdaptor, Inventory, Listed, Pack, Variables, batches, links
from anyjob_slurm import chains, directives, ids, listing, refusals, site

_IDS_A_CALL = 2000
# At the controller's MaxJobCount, sbatch says so and then retries for two minutes. This ends it at those words.
_UNTIL_FULL = r"""exec 3>&1
(echo $BASHPID >&2; exec "$@") 2>&1 >&3 | {
    read -r sbatch
    while IFS= read -r line; do
        printf '%s\n' "$line" >&2
        [[ $line != *"sleeping and retrying"* ]] || kill "$sbatch" $$
    done
}
exit "${PIPESTATUS[0]}"
"""


class SlurmAdaptor(BatchAdaptor, Suspends, Holds, Signals, Alters, Requeues, LimitsSlots, Monitors, Reserves):
    """Slurm, with or without accounting."""

    contract = 1
    tested_against = "real Slurm 22.05, 24.11 and 26.05 on one node, with and without accounting"
    commands = ("sbatch", "squeue", "scancel", "scontrol")
    fields = BatchAdaptor.fields | CLUSTER_FIELDS
    variables = Variables("${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}", "SLURM_ARRAY_TASK_ID", "${SLURM_RESTART_COUNT:-0}")
    queued = Observed("PENDING")
    held = Observed("PENDING", {"reason": "JobHeldUser"})
    # An enclosing allocation's settings, and those that would change what our commands do or print.
    inherited = (
        r"(?!SLURM_(CONF|JWT|CLUSTERS|MPI_TYPE|ACCOUNT|PARTITION|QOS|HINT|UMASK)|PMIX_MCA)(SLURMD?|PMIX?)_.*"
        r"|SRUN_(CPUS|TRES)_PER_TASK|(SQUEUE|SACCT|SCANCEL|SCONTROL)_.*|SBATCH_(WAIT|ARRAY_INX|ERROR|INPUT|DEBUG)"
    )
    command_environment: ClassVar = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0", "TZ": "UTC"}
    task_id = staticmethod(ids.task_id)
    split_id = staticmethod(ids.split_id)
    explain = staticmethod(listing.kill_in)
    refusal = staticmethod(refusals.refusal)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._inventory = Inventory(lambda: site.machines(self._show("--all", "nodes")))
        self._accounting = True
        self._was_full = False
        self._blurred: dict[str, set[str]] = {}
        """By cluster, the arrays that have to be listed task by task."""

    def submit_command(self, pack: Pack) -> Sequence[str]:
        sbatch = ["sbatch", *directives.options(pack, self._inventory)]
        # The shell would slow a loop of single jobs, so they get it only once it has been needed.
        return ["bash", "-c", _UNTIL_FULL, "bash", *sbatch] if pack.slots or self._was_full else sbatch

    def variables_for(self, pack: Pack) -> Variables:
        elsewhere = "clusters" in pack.description.native.get("slurm", {}) or self._preferred_clusters()
        return self.variables._replace(qualifier='";$SLURM_CLUSTER_NAME"') if elsewhere else self.variables

    def parse_submit(self, result: Result) -> str:
        if printed := re.search(r"^[0-9]+(;\S+)?$", result.text, re.MULTILINE):
            return printed[0]
        self._was_full |= b"sleeping and retrying" in result.stderr
        raise self.no_id(result, unsent="connect failure")

    def arrays(self) -> ArrayShape:
        config = self.output("scontrol", "show", "config")
        limits = re.findall(r"(?:^MaxArraySize *= |max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return ArrayShape(size=max(min(map(int, limits), default=1), 1))

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        if native_ids is None:
            for cluster in [f";{name}" for name in self._preferred_clusters() if name != "all"] or [""]:
                yield from listing.from_squeue(*self._squeue(listing.SQUEUE, cluster, "--states=all"), cluster)
        for cluster, jobs in ids.by_cluster(native_ids or ()).items():
            yield from listing.from_squeue(*self._listing_of(jobs.keys(), cluster), cluster, jobs)

    def _listing_of(self, jobs: Set[str], cluster: str) -> tuple[str, str]:
        """An array's waiting tasks are one row, unless that may hide a difference between them."""
        # Asking for one job is cheap for the controller. For more, it sends all of the user's anyway.
        options = ["--states=all", *(f"--jobs={job}" for job in jobs if len(jobs) == 1)]
        blurred = self._blurred.setdefault(cluster, set())
        if blurred.isdisjoint(jobs):
            text, separator = self._squeue(listing.SQUEUE, cluster, *options)
            blurred |= listing.blurred_arrays(text, separator)
            if blurred.isdisjoint(jobs):
                return text, separator
        return self._squeue(listing.SQUEUE, cluster, "--array", *options)

    def query_history(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        separator = _separator()
        options = ["--noheader", "--parsable", "--allocations", "--duplicates", f"--delimiter={separator}"]
        options.append(f"--format={listing.SACCT.replace(' ', ',')}")
        for cluster, jobs in ids.by_cluster(native_ids).items() if self._accounting else ():
            for some in batches(list(jobs), _IDS_A_CALL):
                try:
                    text = self.output(*self._on(cluster, "sacct", *options, f"--jobs={','.join(some)}"))
                except TryLater:
                    raise
                except Error as error:  # No accounting, or none for users: the exit records decide.
                    self._accounting = "storage is disabled" not in str(error)
                    return
                yield from listing.from_sacct(text, separator, cluster)

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        limited = [job for job in jobs if job.request and job.request.submission.slot_limit and not job.info.started]
        for cluster in ids.by_cluster(job.native_id for job in limited):
            directories = {job.handle.rpartition("/")[0].rpartition("/")[2] for job in limited}
            rows = listing.rows(*self._squeue(chains.COLUMNS, cluster, "--array"), chains.COLUMNS)
            ours = [row for row in rows if not directories.isdisjoint(row[1].split("/"))]
            for dependency, behind in chains.repairs(ours, {job.native_id.removesuffix(cluster) for job in jobs}):
                self._update([JobRef(job + cluster) for job in behind], f"dependency={dependency}")
        return self._control(jobs, lambda targets: ["scancel", *targets])

    def signal(self, jobs: Sequence[JobRef], name: str) -> Refusals:
        return self._control(jobs, lambda targets: ["scancel", "--full", f"--signal={name}", *targets])

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        # `scontrol suspend` is for administrators. This keeps the job's CPUs, and its clock runs on.
        return self.signal(jobs, "STOP")

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        ours = [job for job in jobs if job.info.held_by == "user"]
        answers = dict(zip([job.native_id for job in ours], self.signal(ours, "CONT"), strict=True))
        denied = anyjob.PermissionDenied("The site has suspended the job, and only the site can resume it.")
        return [answers.get(job.native_id, denied) for job in jobs]

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, lambda targets: ["scontrol", "uhold", ",".join(targets)])

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, lambda targets: ["scontrol", "release", ",".join(targets)])

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, lambda targets: ["scontrol", "requeue", ",".join(targets)])

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        return self._update(jobs, *directives.updates(changes))

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        errors: list[Error | None] = []
        for array, waiting, follows in links(jobs, limit, self.split_id):
            if array:
                errors += self._update([JobRef(array)], f"arraytaskthrottle={limit}")
            errors += self._update(waiting, f"dependency={directives.dependency('afterany', follows)}")
        for error in errors:
            if error and not isinstance(error, anyjob.IncorrectState):  # It has started meanwhile.
                raise error

    def queues(self) -> Sequence[Queue]:
        return list(site.queues(self._show("partitions")))

    def machines(self) -> Sequence[Machine]:
        return list(site.machines(self._show("nodes")))

    def reservations(self) -> Sequence[Reservation]:
        return list(site.reservations(self._show("reservations")))

    def reserve(self, request: ReservationRequest) -> str:
        arguments = site.reservation_arguments(request, self.output("id", "-un").strip())
        return self.output("scontrol", "create", "reservation", *arguments).rpartition(": ")[2].strip()

    def end_reservation(self, name: str) -> None:
        self.output("scontrol", "delete", f"reservationname={name}")

    def _show(self, *what: str) -> str:
        return self.output("scontrol", "--oneliner", "show", *what)

    def _preferred_clusters(self) -> list[str]:
        """Those that the user's settings send jobs to."""
        settings = self.transport.environment()
        names = settings.get("SLURM_CLUSTERS") or settings.get("SBATCH_CLUSTERS")
        return names.split(",") if names else []

    def _on(self, cluster: str, program: str, *arguments: str) -> list[str]:
        """A command about jobs. An id without a cluster is of the local one, whatever the user prefers now."""
        if cluster:
            return [program, f"--clusters={cluster[1:]}", *arguments]
        return [*(["env", "-u", "SLURM_CLUSTERS"] if self._preferred_clusters() else []), program, *arguments]

    def _squeue(self, columns: str, cluster: str, *options: str) -> tuple[str, str]:
        """The listing, and the text that ends each of its columns."""
        separator = _separator()
        layout = f"--Format={','.join(f'{name}:0{separator}' for name in columns.split())}"
        command = self._on(cluster, "squeue", "--noheader", "--me", "--all", layout, *options)
        return self.output(*command, empty_if="Invalid job id specified"), separator

    def _update(self, jobs: Sequence[JobRef], *settings: str) -> Refusals:
        return self._control(jobs, lambda targets: ["scontrol", "update", f"jobid={','.join(targets)}", *settings])

    def _control(self, jobs: Sequence[JobRef], command: Callable[[Sequence[str]], list[str]]) -> Refusals:
        errors: dict[str, Error] = {}
        for cluster, numbers in ids.by_cluster(job.native_id for job in jobs).items():
            for targets in ids.targets(numbers):
                (result,) = self.run(self._on(cluster, *command(targets)))
                errors |= {job + cluster: error for job, error in refusals.blame(result, targets).items()}
        return [errors.get(job.native_id) or errors.get(self.split_id(job.native_id)[0]) for job in jobs]


def _separator() -> str:
    """Random, so that no job's text can pass for a row."""
    return f"|{os.urandom(3).hex()}"
