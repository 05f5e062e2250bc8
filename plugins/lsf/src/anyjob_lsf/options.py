"""From a job description to bsub's options."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from anyjob import BadParameter, JobDescription, NotSupported
from anyjob.kit import Pack, fold_ranges, minutes
from anyjob_lsf import layout, units
from anyjob_lsf.cluster import Cluster

_OURS = re.compile(r"oo?|eo?|is?|I\w*|J|K|Zs|h|V|pack|json|yaml|jsdl\w*")
_FLAGS = ("B", "H", "N", "Ne", "XF", "ar", "hl", "r", "rn", "ti", "tty", "ul", "x")


def condition(after: Iterable[str], follows: Iterable[str]) -> str:
    return " && ".join([*(f"done({job})" for job in after), *(f"ended({job})" for job in follows)])


def arguments(pack: Pack, cluster: Cluster) -> list[str]:
    """They go on the command line, where no text can start another option."""
    if "%" in pack.directory:
        raise BadParameter(
            f"LSF would replace the % in {pack.directory}. Name another directory in the option `spool`."
        )
    job = pack.description
    chosen = _resources(job, cluster) | _scheduling(pack, cluster) | native(job.native.get("lsf", {}))
    return spelled(chosen | {"J": name(pack, waits=bool(chosen["w"]) and not cluster.ibm), "o": pack.log("%I")})


def spelled(options: Mapping[str, object]) -> list[str]:
    words = []
    for option, value in options.items():
        if value is True:
            words.append(f"-{option}")
        elif value is not None and value is not False:
            words += [f"-{option}", str(value)]
    return words


def name(pack: Pack, *, waits: bool) -> str:
    """It also defines the array. volclava may start a single job without a look at its dependencies, but not a task."""
    job = pack.description
    if job.name and ("[" in job.name or not job.name.isprintable()):
        raise BadParameter(f"name: LSF cannot hold {job.name!r}. Leave out [ and control characters.")
    label = job.name or re.sub(r"[^\w.+-]", "", pack.program)[:40] or "anyjob"
    if pack.slots:
        return f"{label}[{fold_ranges(pack.slots)}]" + (f"%{pack.slot_limit}" if pack.slot_limit else "")
    return f"{label}[1]" if waits else label


def _scheduling(pack: Pack, cluster: Cluster) -> dict[str, object]:
    job = pack.description
    waits = condition(pack.after, pack.follows)
    if len(waits) > 100_000:
        raise BadParameter("after: these are more jobs than bsub takes. Name their whole array instead.")
    if job.rerunnable is False and not cluster.ibm and cluster.reruns(job.queue):
        raise NotSupported("rerunnable: the queue reruns its jobs, and only IBM's LSF lets a job decline. Try another.")
    return {
        "q": job.queue,
        "P": job.project,
        "U": job.reservation,
        "sp": cluster.priority(job.priority) if job.priority else None,
        "H": job.hold,
        "r": job.rerunnable,
        "rn": job.rerunnable is False and cluster.ibm,
        "b": job.start_time and _begin(job.start_time, cluster),
        "w": waits or None,
    }


def _begin(start: datetime, cluster: Cluster) -> str | None:
    ahead = start - datetime.now(UTC)
    if ahead > timedelta(days=364) and not cluster.ibm:
        raise NotSupported("start_time: only IBM's LSF takes one that is a year or more away.")
    return f"{units.whole_minute(start):{'%Y:' * cluster.ibm}%m:%d:%H:%M}" if ahead > timedelta(0) else None


def _resources(job: JobDescription, cluster: Cluster) -> dict[str, object]:
    placed, memory = layout.of(job), job.memory_per_node
    has_gpu_option = cluster.version >= (10,) if job.gpus_per_node else False
    usage: dict[str, object] = dict(job.resources)
    if odd := [resource for resource in usage if not re.fullmatch(r"[A-Za-z_][\w.-]*", resource, re.ASCII)]:
        raise BadParameter(f"resources: {odd[0]!r} cannot be the name of a resource. `lsinfo` lists the site's.")
    if memory:
        usage["mem"] = cluster.memory(memory, "M")
    if job.gpus_per_node and not has_gpu_option:
        usage["ngpus"] = job.gpus_per_node
    rusage = f"rusage[{':'.join(f'{resource}={amount}' for resource, amount in usage.items())}]" if usage else ""
    return {
        "W": job.wall_time and minutes(job.wall_time),
        "n": placed.slots if placed.slots > 1 else None,
        "R": f"{rusage} {_span(placed, cluster)}".strip() or None,
        # The limit is on the whole job, on however many hosts. The open relatives leave it to a kernel that ignores it.
        "M": cluster.memory(memory * placed.most_hosts, "K") if memory and cluster.ibm else None,
        # By default, other jobs may be given the same GPUs.
        "gpu": f"num={job.gpus_per_node}:j_exclusive=yes" if has_gpu_option else None,
        "m": " ".join(machine.name for machine in cluster.inventory.chosen(job)) or None,
    }


def _span(placed: layout.Layout, cluster: Cluster) -> str:
    if placed.span == "ptile":
        return f"span[ptile={placed.together}]"
    if placed.together == 1:
        return ""
    if placed.span == "hosts":
        return "span[hosts=1]"
    return f"span[{'block' if cluster.version >= (9, 1, 3) else 'ptile'}={placed.together}]"


def native(given: Mapping[str, str | bool | None]) -> dict[str, object]:
    options: dict[str, object] = {option.removeprefix("-"): value for option, value in given.items()}
    for option, value in options.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z_]*", option):
            raise BadParameter(f'native: {option!r} is not an option of bsub, such as "R" or "app".')
        if _OURS.fullmatch(option):
            raise BadParameter(f"native: anyjob could not follow a job submitted with its own -{option}.")
        if option in _FLAGS and isinstance(value, str):  # bsub would run the value, in place of the script.
            raise BadParameter(f"native: -{option} takes no value. Give it True.")
    return options
