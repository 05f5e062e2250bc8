"""A job in the dialect of xRSL that A-REX reads. Its command, variables and paths are in the script instead."""

import math
import posixpath
from collections.abc import Iterator
from typing import Any

from anyjob import BadParameter, JobDescription, NotSupported
from anyjob.adaptor import is_url, suggest
from anyjob.kit import fewest_processes, seconds, uploads
from anyjob_arc import sandbox
from anyjob_rsl import Relation, conjunction

# A-REX accepts any attribute, and acts only on these and on those that the script needs.
# `lifetime` is left out: ARC 6 garbles it, and may then delete a job's files after seconds.
_PERIODS = {"cputime", "walltime"}
_SETTABLE = (
    _PERIODS
    | {"count", "countpernode", "disk", "exclusiveexecution", "memory", "priority", "queue", "runtimeenvironment"}
    | {"acl", "cache", "credentialserver", "ftpthreads"}
    | {"dryrun", "gmlog", "jobname", "jobreport", "notify", "rerun", "starttime"}
)
_NORMAL_PRIORITY = 50


def xrsl(job: JobDescription, delegation: str | None) -> str:
    inputs = [(sandbox.SCRIPT, "")] + [(sandbox.INPUTS, "")] * bool(uploads(job))
    inputs += [(_in_sandbox(job, "stage_in", path), source) for source, path in job.stage_in if is_url(source)]
    # When a job ends, ARC deletes whatever it was not told to keep, standard output too.
    outputs: list[tuple[str, ...]] = [("/", "")]
    # ARC 7.0 sends an output with no proxy at all, unless that file names the delegation itself.
    proxy = [f"delegationid={delegation}"] if delegation else []
    outputs += [(_in_sandbox(job, "stage_out", path), url, *proxy) for path, url in job.stage_out if is_url(url)]
    attributes = {
        "executable": "/bin/bash",
        "arguments": sandbox.SCRIPT,
        "stdout": sandbox.STREAMS["stdout"],
        "stderr": sandbox.STREAMS["stderr"],
        "inputfiles": inputs,
        "outputfiles": outputs,
        "delegationid": delegation,
        "jobname": job.name and _plain("name", job.name),
        "queue": job.queue and _plain("queue", job.queue),
        "priority": _priority(job.priority),
        "starttime": job.start_time and f"{job.start_time:%Y%m%d%H%M%SZ}",
        "walltime": job.wall_time and seconds(job.wall_time),
        **_slots(job),
        **dict(_native(job)),
    }
    environments = str(attributes.pop("runtimeenvironment", None) or "").split()
    relations = [Relation(name, value) for name, value in attributes.items() if value is not None]
    return conjunction([*relations, *(Relation("runtimeenvironment", name) for name in environments)])


def _plain(field: str, text: str) -> str:
    # ARC's parser looks for comments inside quotes too, and its control files have a line for each value.
    if "(*" in text or not text.isprintable():
        raise BadParameter(f"{field}: ARC cannot hold line breaks, control characters or (* in it. Leave those out.")
    return text


def _in_sandbox(job: JobDescription, field: str, path: str) -> str:
    for text in (place for pair in getattr(job, field) for place in pair if is_url(place)):
        _plain(field, text)
    inside = sandbox.inside(job, path)
    if inside is None or posixpath.basename(inside).startswith("@"):  # That would name a list of files.
        raise BadParameter(f"{field}: ARC copies URLs only to and from the sandbox, and {path} is not a file in it.")
    return _plain(field, inside)


def _priority(priority: int | None) -> int | None:
    if priority is not None and not 1 <= _NORMAL_PRIORITY + priority <= 100:
        raise BadParameter(f"priority: ARC has -49 to 50, not {priority}.")
    return None if priority is None else _NORMAL_PRIORITY + priority


def _slots(job: JobDescription) -> dict[str, Any]:
    """ARC counts cores, and memory by the core."""
    processes = fewest_processes(job) or job.nodes or 1
    threads = job.threads_per_process or 1
    if job.nodes and processes % job.nodes:
        raise BadParameter(f"nodes: ARC fills nodes evenly, and {job.nodes} does not divide {processes} processes.")
    per_node = processes // job.nodes * threads if job.nodes else threads
    return {
        "count": processes * threads if processes * threads > 1 else None,
        "countpernode": per_node if processes * threads > 1 and (job.nodes or threads > 1) else None,
        "memory": job.memory_per_node and math.ceil(job.memory_per_node / per_node / 2**20),
    }


def _native(job: JobDescription) -> Iterator[tuple[str, str | None]]:
    for given, value in job.native.get("arc", {}).items():
        name = given.lower().replace("_", "")
        if name not in _SETTABLE:
            raise NotSupported(
                f"native: {given!r} cannot be set for an ARC service, so leave it out. {suggest(name, _SETTABLE)}"
            )
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif value and name in _PERIODS and value.isdecimal():
            value = str(int(value) * 60)  # Minutes in users' xRSL, and seconds in the service's.
        yield name, value and _plain(f"native: {name}", value)
