"""From a job description to sbatch's options."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from anyjob import BadParameter, JobDescription
from anyjob.kit import Inventory, Pack, fewest_processes, fold_ranges, minutes
from anyjob_slurm import hostlists

_OURS = ("array", "error", "input", "open-mode", "output", "parsable", "quiet", "test-only", "wait", "wrap")
_WIDE_OPEN = 4_000_001
"""As many tasks as an array can have. `listing.blurred_arrays` needs a throttle, if only one that holds none back."""


def dependency(kind: str, native_ids: Iterable[str]) -> str:
    numbers = ":".join(native_id.partition(";")[0] for native_id in native_ids)
    return numbers and f"{kind}:{numbers}"


def updates(changes: Mapping[str, Any]) -> list[str]:
    """For `scontrol update`."""
    spell: dict[str, Callable[[Any], str]] = {
        "priority": lambda priority: f"nice={-priority}",
        "queue": lambda queue: f"partition={queue}",
        "wall_time": lambda limit: f"timelimit={minutes(limit)}",
    }
    return [spell[name](value) for name, value in changes.items()]


def options(pack: Pack, inventory: Inventory) -> list[str]:
    """On the command line no text can start another option, and no SBATCH_* variable can override one."""
    job = pack.description
    generated = _resources(job, inventory) | _scheduling(pack) | _native(job.native.get("slurm", {}))
    generated |= {
        "array": pack.slots and f"{fold_ranges(pack.slots)}%{pack.slot_limit or _WIDE_OPEN}",
        "output": pack.log("\0").replace("%", "%%").replace("\0", "%a"),
        "open-mode": "truncate",
        "parsable": True,
    }
    given = {name: value for name, value in generated.items() if value is not None and value is not False}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def _scheduling(pack: Pack) -> dict[str, object]:
    job = pack.description
    waits = ",".join(filter(None, [dependency("afterok", pack.after), dependency("afterany", pack.follows)]))
    if len(waits) > 100_000:
        raise BadParameter("after: these are more jobs than sbatch takes. Name their whole array instead.")
    return {
        "job-name": job.name or pack.program or "anyjob",
        "partition": job.queue,
        "account": job.project,
        "reservation": job.reservation,
        "nice": job.priority and -job.priority,
        "hold": job.hold,
        "requeue": job.rerunnable,
        "no-requeue": job.rerunnable is False,
        # Relative, as the target's time zone is not ours.
        "begin": job.start_time and f"now+{max(math.ceil(job.start_time.timestamp() - time.time()) + 1, 0)}",
        "dependency": waits or None,
        "kill-on-invalid-dep": "yes" if pack.after else None,
    }


def _resources(job: JobDescription, inventory: Inventory) -> dict[str, object]:
    generic = {**job.resources, **({"gpu": job.gpus_per_node} if job.gpus_per_node else {})}
    # --nodelist asks for all of the nodes, or in later versions lets Slurm add others.
    fit = {machine.name for machine in inventory.chosen(job)}
    unfit = [machine.name for machine in inventory.machines() if machine.name not in fit] if fit else []
    return {
        "time": job.wall_time and minutes(job.wall_time),
        "nodes": job.nodes,
        "ntasks": fewest_processes(job),
        "cpus-per-task": job.threads_per_process,
        "mem": job.memory_per_node and f"{job.memory_per_node.rounded_up('MiB')}M",
        "gres": ",".join(f"{name}:{count}" for name, count in generic.items()) or None,
        "exclude": hostlists.folded(unfit) or None,
    }


def _native(given: Mapping[str, str | bool | None]) -> dict[str, object]:
    native: dict[str, object] = {name.removeprefix("--").replace("_", "-"): value for name, value in given.items()}
    for name in native:
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise BadParameter(f'native: {name!r} is not a long option of sbatch, such as "constraint".')
        if any(ours.startswith(name) for ours in _OURS):  # sbatch takes abbreviations.
            raise BadParameter(f"native: anyjob could not follow a job submitted with its own --{name}.")
    return native
