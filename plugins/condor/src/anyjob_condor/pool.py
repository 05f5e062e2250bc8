"""The pool's machines, and whether they see the access point's files."""

import logging
import re
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from anyjob import JobDescription, Machine, TryLater
from anyjob.adaptor import Size
from anyjob.kit import fewest_processes
from anyjob_condor.access_point import AccessPoint
from anyjob_condor.ads import Ad, number, text

_ATTRIBUTES = (
    "Machine FileSystemDomain State TotalCpus TotalMemory TotalGPUs TotalLoadAvg UtsnameSysname UtsnameMachine "
    "MachineResources"
)
_GOOD_FOR = 300


class Node(NamedTuple):
    machine: Machine
    domain: str
    gpus: int
    resources: frozenset[str]


def cores(job: JobDescription) -> int:
    return (fewest_processes(job) or 1) * (job.threads_per_process or 1)


def nodes_in(slots: Iterable[Ad]) -> list[Node]:
    """Each slot repeats its machine's totals."""
    nodes: dict[str, Node] = {}
    for slot in slots:
        name, mebibytes, load = text(slot, "Machine"), number(slot, "TotalMemory") or 0, slot.get("TotalLoadAvg")
        if name and not (name in nodes and nodes[name].machine.available):
            machine = Machine(
                name,
                available=text(slot, "State") not in ("Owner", "Drained"),
                cores=number(slot, "TotalCpus"),
                memory=Size(mebibytes << 20) if mebibytes > 0 else None,
                load=load if isinstance(load, float) else None,
                os=text(slot, "UtsnameSysname") or None,
                arch=text(slot, "UtsnameMachine") or None,
            )
            domain, resources = text(slot, "FileSystemDomain").lower(), text(slot, "MachineResources").lower().split()
            nodes[name] = Node(machine, domain, number(slot, "TotalGPUs") or 0, frozenset(resources))
    return [nodes[name] for name in sorted(nodes)]


class Pool:
    def __init__(self, access: AccessPoint) -> None:
        self._access = access
        self._choice = access.context.options["file_system"]
        self._nodes: Sequence[Node] = ()
        self._expiry = 0.0

    @cached_property
    def domain(self) -> str | None:
        """The file system domain that jobs are kept to, or None if they run in sandboxes."""
        if self._choice == "separate":
            return None
        domain = self._access.output("condor_config_val", "FILESYSTEM_DOMAIN").strip().lower()
        if not re.fullmatch(r"[\w.-]+", domain):
            raise TryLater(f"HTCondor gives {domain[:80]!r} as its FILESYSTEM_DOMAIN, which is not a domain's name.")
        query = "condor_status", "-limit", "1", "-constraint", f'FileSystemDomain == "{domain}"'
        if self._choice == "shared" or self._access.ads(*query, attributes="Machine"):
            return domain
        logging.getLogger("anyjob").warning(
            "No machine in the pool shares the access point's files, so jobs run in sandboxes and see only what "
            'stage_in names. With the option file_system="separate" this is not said again.'
        )
        return None

    def nodes(self, *, fresh: bool = False) -> Sequence[Node]:
        """Those that our jobs can run on."""
        if fresh or time.monotonic() >= self._expiry:
            slots = self._access.ads("condor_status", "-constraint", "DynamicSlot =!= true", attributes=_ATTRIBUTES)
            self._nodes = [node for node in nodes_in(slots) if self.domain in (None, node.domain)]
            self._expiry = time.monotonic() + _GOOD_FOR
        return self._nodes

    def too_small_for(self, job: JobDescription) -> bool:
        """HTCondor accepts a job of any size. A pool that is empty may grow on demand, and says nothing."""
        wanted = cores(job), job.memory_per_node or 0, job.gpus_per_node or 0
        if wanted == (1, 0, 0) and not job.resources:
            return False
        nodes = self.nodes()
        equipped = [node for node in nodes if node.resources.issuperset(map(str.lower, job.resources))]
        sizes = [(node.machine.cores or 0, node.machine.memory or 0, node.gpus) for node in equipped]
        return bool(nodes) and not any(all(map(int.__ge__, size, wanted)) for size in sizes)
