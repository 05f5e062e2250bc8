"""Slurm, through sbatch, squeue, sacct, scancel and scontrol."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import anyjob
from anyjob import Error, Machine, Queue, Reservation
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
from anyjob.kit import CLUSTER_FIELDS, ArrayShape, BatchAdaptor, Inventory, Listed, Pack, Variables, links
from anyjob_slurm import chains, clusters, directives, ids, listing, refusals, site
from anyjob_slurm.queries import Queries

# At the controller's MaxJobCount, sbatch says so and then retries for two minutes. This ends it at those words.
_UNTIL_FULL = r"""exec 3>&1
(echo $BASHPID >&2; exec "$@") 2>&1 >&3 | {
    read -r sbatch
    while IFS= read -r line || [[ $line ]]; do
        printf '%s\n' "$line" >&2
        [[ $line != *"sleeping and retrying"* ]] || kill "$sbatch" $$
    done
}
exit "${PIPESTATUS[0]}"
"""


class SlurmAdaptor(BatchAdaptor, Suspends, Holds, Signals, Alters, Requeues, LimitsSlots, Monitors, Reserves):
    """Slurm, with or without accounting."""

    contract = 1
    tested_against = "real Slurm 22.05, 24.11 and 26.05, each on one node"
    commands = ("sbatch", "squeue", "scancel", "scontrol")
    fields = BatchAdaptor.fields | CLUSTER_FIELDS
    variables = Variables("${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}", "SLURM_ARRAY_TASK_ID", "${SLURM_RESTART_COUNT:-0}")
    queued = Observed("PENDING")
    held = Observed("PENDING", {"reason": "JobHeldUser"})
    # An enclosing allocation's settings, and those that would change what our commands do or print.
    inherited = (
        r"(?!SLURM_(CONF|JWT|SACK|CLUSTERS|MPI_TYPE|ACCOUNT|PARTITION|QOS|HINT|UMASK)|PMIX_MCA)(SLURMD?|PMIX?)_.*"
        r"|SRUN_(CPUS|TRES)_PER_TASK|(SQUEUE|SACCT|SCANCEL|SCONTROL)_.*|SBATCH_(WAIT|ARRAY_INX|ERROR|INPUT|DEBUG)"
    )
    command_environment: ClassVar = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0", "TZ": "UTC"}
    task_id = staticmethod(ids.task_id)
    split_id = staticmethod(ids.split_id)
    explain = staticmethod(listing.kill_in)
    refusal = staticmethod(refusals.refusal)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._inventory = Inventory(lambda: site.machines(self._show("nodes", "--all")))
        self._queries = Queries(self)
        self._was_full = False

    def submit_command(self, pack: Pack) -> Sequence[str]:
        sbatch = ["sbatch", *directives.options(pack, self._inventory)]
        # The shell would slow a loop of single jobs, so they get it only once it has been needed.
        return ["bash", "-c", _UNTIL_FULL, "bash", *sbatch] if pack.slots or self._was_full else sbatch

    def variables_for(self, pack: Pack) -> Variables:
        elsewhere = "clusters" in pack.description.native.get("slurm", {}) or clusters.preferred(self.transport)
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
        return self._queries.everything() if native_ids is None else self._queries.current(native_ids)

    def query_history(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        return self._queries.history(native_ids)

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        limited = [job for job in jobs if job.request and job.request.submission.slot_limit and not job.info.started]
        for cluster in ids.by_cluster(job.native_id for job in limited):
            directories = {job.handle.rpartition("/")[0].rpartition("/")[2] for job in limited}
            rows = listing.rows(*self._queries.squeue(chains.COLUMNS, cluster, "--array"), chains.COLUMNS)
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

    def _show(self, what: str, *options: str) -> str:
        return self.output("scontrol", "--oneliner", *options, "show", what)

    def _update(self, jobs: Sequence[JobRef], *settings: str) -> Refusals:
        return self._control(jobs, lambda targets: ["scontrol", "update", f"jobid={','.join(targets)}", *settings])

    def _control(self, jobs: Sequence[JobRef], command: Callable[[Sequence[str]], list[str]]) -> Refusals:
        errors: dict[str, Error] = {}
        for cluster, numbers in ids.by_cluster(job.native_id for job in jobs).items():
            for targets in ids.targets(numbers):
                (result,) = self.run(clusters.addressed(command(targets), cluster, self.transport))
                errors |= {job + cluster: error for job, error in refusals.blame(result, targets).items()}
        return [errors.get(job.native_id) or errors.get(self.split_id(job.native_id)[0]) for job in jobs]
