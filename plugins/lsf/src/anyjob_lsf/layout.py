"""How a job's processes become LSF's slots, and whether the cluster has room for them at all."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from anyjob import JobDescription, Machine
from anyjob.kit import fewest_processes

LACKS_ROOM = re.compile(r"job slot\(s\)|spanning requirement|resource \(mem\)|no suitable hosts")
"""The reasons for a wait that LSF gives alike when its hosts are busy and when they are too small."""


class Layout(NamedTuple):
    slots: int
    together: int
    """How many of the slots must share a host."""
    span: str
    """The word for that in a `span[...]`."""
    most_hosts: int


def of(job: JobDescription) -> Layout:
    """LSF counts slots, and without a span it spreads them over hosts as it likes."""
    processes, threads = fewest_processes(job) or job.nodes or 1, job.threads_per_process or 1
    if job.nodes and job.nodes > 1:
        each = math.ceil(processes / job.nodes) * threads
        return Layout(each * job.nodes, each, "ptile", job.nodes)
    if job.nodes or processes == 1:
        return Layout(processes * threads, processes * threads, "hosts", 1)
    return Layout(processes * threads, threads, "block", processes)


def fits(job: JobDescription, machines: Sequence[Machine]) -> bool:
    """Whether the job could start on these if they were idle. A size that a machine does not tell is enough."""
    layout, memory = of(job), job.memory_per_node or 0
    slots = [layout.slots if m.cores is None else m.cores for m in machines if (m.memory or memory) >= memory]
    usable = [count for count in slots if count >= layout.together]
    return len(usable) >= (job.nodes or 1) and sum(usable) >= layout.slots
