"""What a job asks of the batch system. The toolkit's module for each reads the same attributes in a way of its own."""

import math

from anyjob import JobDescription, NotSupported
from anyjob.kit import fewest_processes
from anyjob_rsl import Relation, gram_resources, with_native

FIELDS = frozenset({"queue", "project", "processes", "nodes", "memory_per_node", "wall_time"})

# The modules ignore these. Given a count, those for Grid Engine and HTCondor run the whole job so many times.
_LACKS = {
    "fork": {"queue", "project", "nodes", "memory_per_node"},
    "condor": {"queue", "project", "nodes", "processes"},
    "sge": {"nodes", "processes"},
    "lsf": {"nodes"},
    "pbs": set(),
    "slurm": set(),
}


def batch_system(service: str) -> str:
    """GRAM does not tell, but sites name their services after it. Plain `jobmanager` is usually the fork service."""
    return "fork" if service == "jobmanager" else next((name for name in _LACKS if name in service.lower()), "")


def vet(job: JobDescription, service: str) -> None:
    system = batch_system(service)
    trivial = {name for name, count in [("nodes", job.nodes), ("processes", fewest_processes(job))] if count == 1}
    if lacking := sorted(_LACKS.get(system, set()) & job.given.keys() - trivial):
        raise NotSupported(
            f"A {system} service would ignore or misread {', '.join(lacking)}. "
            f"Leave that out, or name another service than {service} in the URL, such as jobmanager-pbs."
        )


def resources(job: JobDescription, service: str) -> list[Relation]:
    system, nodes = batch_system(service), job.nodes or 1
    memory = job.memory_per_node and job.memory_per_node.rounded_up("MiB")
    changes: dict[str, int | None] = {}
    if system == "fork":  # It has no use for a count, and plain `jobmanager` may be Grid Engine after all.
        changes = {"count": None}
    elif system == "condor":
        changes = {"max_memory": None, "min_memory": memory}
    elif system == "pbs":  # It is the limit for the whole job.
        changes = {"max_memory": memory and memory * nodes}
    elif system == "slurm" and job.nodes:  # Both are for each node then.
        changes = {"count": math.ceil((fewest_processes(job) or nodes) / nodes), "max_memory": memory}
    return with_native(gram_resources(job), {name: str(value) if value else None for name, value in changes.items()})
