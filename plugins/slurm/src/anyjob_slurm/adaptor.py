"""Slurm, through sbatch, squeue, sacct, scancel and scontrol.

A native id is `job`, or `array_task`, followed by `;cluster` where sbatch names one.
"""

import os
import re
from collections.abc import Iterator, Sequence

from anyjob import Cause, Error, PermissionDenied, SubmissionInDoubt, TryLater
from anyjob.adaptor import JobRef, LimitsSlots, Observed, Refusals, Result, Suspends
from anyjob.kit import BatchAdaptor, Listed, Pack, Variables, batches, fold_ranges
from anyjob_slurm import directives, listing
from anyjob_slurm.refusals import refusal

_PLAIN_OUTPUT = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
_IDS_A_CALL = 2000
_KILLS = {
    Cause.MEMORY_LIMIT: r"Exceeded job memory limit|exceeded (virtual )?memory limit.*|Detected \d+ oom.kill event.*",
    Cause.TIME_LIMIT: r"CANCELLED AT \S+ DUE TO TIME LIMIT",
    Cause.NODE_FAILURE: r"CANCELLED AT \S+ DUE TO NODE FAILURE",
    Cause.PREEMPTED: r"CANCELLED AT \S+ DUE TO PREEMPTION",
    Cause.CANCELED_BY_USER: r"CANCELLED AT \S+(?= \*\*\*| DUE to SIGNAL)",
}


class SlurmAdaptor(BatchAdaptor, Suspends, LimitsSlots):
    """Slurm, with or without accounting."""

    contract = 1
    fields = BatchAdaptor.fields | directives.FIELDS
    variables = Variables("${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}", "SLURM_ARRAY_TASK_ID", "${SLURM_RESTART_COUNT:-0}")
    queued = Observed("PENDING")
    # An enclosing allocation's settings, and those that would change what our commands do or print.
    inherited = (
        r"(?!SLURM_(CONF|JWT|CLUSTERS))(SLURMD?|SRUN|PMIX?|SQUEUE|SACCT|SCANCEL|SCONTROL|SINFO)_.*"
        r"|SBATCH_(WAIT|ARRAY_INX|ERROR|INPUT|DEBUG)"
    )
    _accounting = True

    def submit_command(self, pack: Pack) -> Sequence[str]:
        # On the command line no text can start another option, and SBATCH_* variables cannot override.
        options = directives.directives(pack).items()
        return [
            "sbatch",
            *(f"--{name}" if value is True else f"--{name}={value}" for name, value in options if value),
        ]

    def parse_submit(self, result: Result) -> str:
        if printed := re.search(r"^[0-9]+(;\S+)?$", result.text, re.MULTILINE):
            return printed[0]
        error = refusal(result)
        if result.status == 0 or (type(error) is TryLater and "(connect failure)" not in str(error)):
            raise SubmissionInDoubt(result.complaint)
        raise error

    def array_size(self) -> int:
        config = self._output("scontrol", "show", "config")
        limits = re.findall(r"(?:^MaxArraySize *= |max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return max(min(map(int, limits), default=1), 1)

    def task_id(self, array_id: str, slot: int) -> str:
        return array_id.replace(";", f"_{slot};") if ";" in array_id else f"{array_id}_{slot}"

    def split_id(self, native_id: str) -> tuple[str, str]:
        job, semicolon, cluster = native_id.partition(";")
        array_id, _, slot = job.partition("_")
        return array_id + semicolon + cluster, slot

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        separator = f"|{os.urandom(4).hex()}|"
        columns = ",".join(f"{name}:0{separator}" for name in listing.SQUEUE.split())
        command = ["squeue", "--noheader", "--me", "--all", "--array", "--states=all", f"--Format={columns}"]
        for cluster, jobs in self._by_cluster(native_ids).items():
            # Asking for one job is cheap for the controller. For more, it sends all of the user's anyway.
            only = [f"--jobs={next(iter(jobs))}"] if len(jobs) == 1 else []
            text = self._output(*command, *only, *_at(cluster), empty_if="Invalid job id specified")
            yield from _on(cluster, listing.from_squeue(text, separator))

    def query_history(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        separator = f"|{os.urandom(4).hex()}|"
        command = [
            "sacct",
            "--noheader",
            "--parsable",
            "--allocations",
            "--duplicates",
            f"--delimiter={separator}",
        ]
        command.append(f"--format={listing.SACCT.replace(' ', ',')}")
        for cluster, jobs in self._by_cluster(native_ids).items():
            for some in batches(list(jobs), _IDS_A_CALL):
                if self._accounting:
                    (result,) = self.run(
                        [*command, f"--jobs={','.join(some)}", *_at(cluster)], environment=_PLAIN_OUTPUT
                    )
                    if result.status == 0:
                        yield from _on(cluster, listing.from_sacct(result.text, separator))
                    elif isinstance(error := refusal(result), TryLater):
                        raise error
                    else:
                        self._accounting = "storage is disabled" not in result.complaint

    def explain(self, log: str) -> tuple[Cause, str] | None:
        return next(((cause, said[0]) for cause, words in _KILLS.items() if (said := re.search(words, log))), None)

    def cancel_jobs(self, native_ids: Sequence[str]) -> Refusals:
        return self._control(native_ids, "scancel")

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        # `scontrol suspend` is for administrators. This keeps the job's CPUs, and its clock runs on.
        return self._control([job.native_id for job in jobs], "scancel", "--full", "--signal=STOP")

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        ours = [job.native_id for job in jobs if job.info.held_by == "user"]
        refusals = dict(zip(ours, self._control(ours, "scancel", "--full", "--signal=CONT"), strict=True))
        denied = PermissionDenied("The site has suspended the job, and only the site can resume it.")
        return [refusals.get(job.native_id, denied) for job in jobs]

    def _control(self, native_ids: Sequence[str], *command: str) -> Refusals:
        """One command for many jobs. A complaint is about the jobs that it names, or else about all."""
        refusals: dict[str, Error] = {}
        for cluster, jobs in self._by_cluster(native_ids).items() if native_ids else ():
            targets = [
                (job + cluster, f"{job}_[{fold_ranges(some)}]" if some else job)
                for job, slots in jobs.items()
                for some in batches(slots, 10_000) or [[]]
            ]
            for batch in batches(targets, _IDS_A_CALL):
                (result,) = self.run([*command, *_at(cluster), *(target for _, target in batch)])
                if result.status != 0:
                    named = set(re.findall(r"job(?: id)? ([0-9]+)", result.complaint))
                    blamed = [job for job, _ in batch if job.partition(";")[0] in named] or [job for job, _ in batch]
                    refusals.update(dict.fromkeys(blamed, refusal(result)))
        return [refusals.get(self.split_id(native_id)[0]) for native_id in native_ids]

    def _by_cluster(self, native_ids: Sequence[str] | None) -> dict[str, dict[str, list[int]]]:
        """For "" or ";cluster": each job number, with the tasks meant if it is an array."""
        clusters: dict[str, dict[str, list[int]]] = {"": {}} if native_ids is None else {}
        for native_id in native_ids or ():
            if parts := re.fullmatch(r"([0-9]+)(?:_([0-9]+))?(;\S+|)", native_id):
                slots = clusters.setdefault(parts[3], {}).setdefault(parts[1], [])
                slots += [int(parts[2])] if parts[2] else []
        return clusters

    def _output(self, *command: str, empty_if: str = "\0") -> str:
        (result,) = self.run(command, environment=_PLAIN_OUTPUT)
        if result.status != 0 and empty_if not in result.complaint:
            raise refusal(result)
        return result.text


def _at(cluster: str) -> list[str]:
    return [f"--clusters={cluster[1:]}"] if cluster else []


def _on(cluster: str, rows: Iterator[Listed]) -> Iterator[Listed]:
    return (row._replace(native_id=row.native_id + cluster) for row in rows) if cluster else rows
