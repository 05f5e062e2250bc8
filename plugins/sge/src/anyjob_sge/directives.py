"""From a job description to qsub's options, and from a reservation request to qrsub's."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from anyjob import BadParameter, JobDescription
from anyjob.adaptor import ReservationRequest
from anyjob.kit import Pack, number, seconds, stamp
from anyjob_sge import ids, options, parallel
from anyjob_sge.site import Site

_MEMORY = ("h_vmem", "m_mem_free", "mem_free", "virtual_free", "h_rss", "h_data", "mem")
_GPUS = ("gpu", "gpus", "ngpus", "GPU", "gpu_card")
_NAME = r"[^\x00-\x20\x7f-\U0010ffff/:@\\*?<]"


def _resource_list(requests: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in requests.items())


def job_list(native_ids: Iterable[str]) -> str:
    """For -hold_jid, which knows only whole arrays."""
    numbers = ",".join(ids.by_number(native_ids))
    if len(numbers) > 100_000:
        raise BadParameter("after: these are more jobs than qsub takes. Submit them as an array, and name that.")
    return numbers


def qsub(pack: Pack, site: Site, settings: Mapping[str, Any]) -> list[str]:
    """As a binary job, the script is started by no login shell, and is not searched for directives."""
    job = pack.description
    native = options.checked(job.native.get("sge", {}))
    environment, share = _environment(job, site, settings, native.get("pe"))
    requests = _requests(job, site, settings, share)
    if isinstance(extra := native.get("l"), str):
        requests |= {name: value or "true" for name, _, value in (term.partition("=") for term in extra.split(","))}
        del native["l"]
    predecessors = [job_list([*pack.after, *pack.follows]), native.pop("hold_jid", None)]
    # `-w e` refuses a job that no queue could ever take, but also any that asks for a measured value.
    checkable = not any(_is_measured(name, site) for name in requests)
    if not checkable and "w" not in native:
        _check_memory(job, site)
    generated: dict[str, object] = {
        "terse": True,
        "N": f"{_name(pack)}+{pack.name}",
        # Relative, as a comma or a colon in a path would be read as syntax.
        "wd": pack.directory,
        "o": posixpath.basename(pack.log("$TASK_ID")),
        "j": "y",
        "b": "y",
        "shell": "n",
        "sync": "n",
        "t": pack.slots and f"{min(pack.slots)}-{max(pack.slots)}",
        "tc": pack.slots and pack.slot_limit,
        "q": job.queue,
        "P": job.project,
        "ar": job.reservation,
        "p": job.priority,
        "h": job.hold,
        "r": None if job.rerunnable is None else "y" if job.rerunnable else "n",
        "a": job.start_time and stamp(job.start_time),
        "hold_jid": ",".join(map(str, filter(None, predecessors))) or None,
        "pe": environment,
        "l": _resource_list(requests) or None,
        "w": "e" if checkable else None,
    }
    script = [posixpath.basename(pack.script), *["rerunnable"] * bool(job.rerunnable)]
    return ["qsub", *options.words(generated | native), "/usr/bin/env", "bash", *script]


def qalter(changes: Mapping[str, Any], requests: Mapping[str, str]) -> list[str]:
    """-l replaces all of a job's `requests`, so they are given again."""
    limit = changes.get("wall_time")
    resources = limit and _resource_list({**requests, "h_rt": seconds(limit)})
    return ["qalter", *options.words({"p": changes.get("priority"), "q": changes.get("queue"), "l": resources})]


def qrsub(request: ReservationRequest, site: Site, allowed: str | None) -> list[str]:
    if request.name and not re.fullmatch(r"[A-Za-z][\w.-]*", request.name, re.ASCII):
        raise BadParameter("name: a reservation's name is a letter, followed by letters, digits and _.-")
    native = options.checked(request.native)
    nodes = request.nodes or (None if request.slots else len(request.machines))
    if nodes and not request.slots:  # Whole machines.
        machines = [m for m in site.inventory.machines() if m.name in request.machines or not request.machines]
        request = request._replace(slots=nodes * min((m.cores for m in machines if m.cores), default=1))
    shape = parallel.Shape(request.slots or 1, nodes=nodes or None)
    single = shape.slots == 1 or "pe" in native
    generated: dict[str, object] = {
        "N": request.name,
        "a": request.start_time and stamp(request.start_time),
        "d": seconds(request.duration),
        "q": request.queue,
        "u": ",".join(request.users) or None,
        "l": f"hostname={'|'.join(request.machines)}" if request.machines else None,
        "pe": None if single else f"{parallel.choose(site.environments, shape, request.queue, allowed)} {shape.slots}",
    }
    return ["qrsub", *options.words(generated | native)]


def _name(pack: Pack) -> str:
    job = pack.description
    if job.name and not re.fullmatch(rf"(?![0-9]){_NAME}{{1,400}}", job.name):
        raise BadParameter(
            "name: Grid Engine takes up to 400 ASCII characters, with no digit first, no space and none of /:@\\*?<"
        )
    program = "".join(re.findall(_NAME, pack.program))
    return job.name or program.lstrip("0123456789")[:400] or "anyjob"


def _environment(job: JobDescription, site: Site, settings: Mapping[str, Any], given: object) -> tuple[str | None, int]:
    """The value of -pe, and how many slots the job has at least on each of its machines."""
    fewest, most = job.processes if isinstance(job.processes, tuple) else (job.processes or job.nodes or 1,) * 2
    even = bool(job.memory_per_node or job.gpus_per_node or job.resources)
    shape = parallel.Shape(fewest, job.threads_per_process or 1, job.nodes, even)
    if given:
        name, count = str(given).split()
        shape = parallel.Shape(number(count.partition("-")[0]) or 1)
        return f"{name} {count}", parallel.slots_a_node(site.environments.get(name, {}), shape) or 1
    if most * shape.threads == 1:
        return None, 1
    name = parallel.choose(site.environments, shape, job.queue, settings["parallel_environment"])
    # With threads or amounts by the node, a range could be granted in a way that fits neither.
    upper = f"-{most}" if most > fewest and shape.threads == 1 and not even and not job.nodes else ""
    return f"{name} {shape.slots}{upper}", parallel.slots_a_node(site.environments[name], shape) or 1


def _requests(job: JobDescription, site: Site, settings: Mapping[str, Any], share: int) -> dict[str, object]:
    """For -l. Most amounts are multiplied by the slots, so each of the `share` on a machine asks for its part."""
    requests: dict[str, object] = {}

    def parts(name: str) -> int:
        counted = site.consumables.get(name)
        return share if counted == "YES" or (counted == "NO" and name.startswith(("h_", "s_"))) else 1

    if job.wall_time:
        requests["h_rt"] = seconds(job.wall_time)
    if job.memory_per_node:
        name = settings["memory_resource"] or _counted(site, _MEMORY) or "mem_free"
        requests[name] = f"{-(-job.memory_per_node.rounded_up('MiB') // parts(name))}M"
    amounts = dict(job.resources)
    if job.gpus_per_node:
        amounts[settings["gpu_resource"] or _counted(site, _GPUS) or "gpu"] = job.gpus_per_node
    for name, count in amounts.items():
        if not re.fullmatch(r"[\w.-]+", name):
            raise BadParameter(f"resources: {name!r} is not the name of a resource. `qconf -sc` lists them.")
        requests[name] = count / parts(name) if count % parts(name) else count // parts(name)
    if machines := site.inventory.chosen(job):
        requests["hostname"] = "|".join(machine.name for machine in machines)
    return requests


def _is_measured(name: str, site: Site) -> bool:
    if name.startswith(("h_", "s_", "hostname")):
        return False
    return site.consumables.get(name) == "NO" or name in ("mem_free", "virtual_free", "m_mem_free")


def _check_memory(job: JobDescription, site: Site) -> None:
    """A machine that is down does not say how much it has."""
    if job.memory_per_node:
        sizes = [machine.memory for machine in site.inventory.machines()]
        if sizes and all(size and size < job.memory_per_node for size in sizes):
            raise BadParameter(f"memory_per_node: no machine has {job.memory_per_node}. `qhost` shows what they have.")


def _counted(site: Site, names: Iterable[str]) -> str | None:
    return next((name for name in names if site.consumables.get(name, "NO") != "NO"), None)
