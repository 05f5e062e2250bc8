"""What both dialects mean by a program and by its share of a machine."""

import re

from anyjob import BadParameter, JobDescription
from anyjob.adaptor import Size
from anyjob.kit import fewest_processes, minutes
from anyjob_rsl.syntax import Relation

_FINDER = ["/usr/bin/env", "--"]
"""Both look for a bare name in the job's directory, so this goes in front of a program that is on the PATH."""


def is_on_path(name: str) -> bool:
    return bool(re.fullmatch("[^/=]+", name))


def read_command(executable: str, arguments: list[str]) -> dict[str, object]:
    if [executable, *arguments[:1]] == _FINDER and is_on_path("".join(arguments[1:2])):
        return {"executable": arguments[1], "arguments": arguments[2:]}
    return {"executable": executable and as_path(executable), "arguments": arguments}


def as_path(executable: str) -> str:
    return executable if "/" in executable else f"./{executable}"


def written_command(description: JobDescription) -> list[str]:
    command = [description.executable, *description.arguments]
    if "/" in description.executable:
        return command
    if not is_on_path(description.executable):
        raise BadParameter("executable: a program with = in its name cannot be looked for on the PATH. Give its path.")
    return [*_FINDER, *command]


def each_node(processes: int | None, nodes: int | None) -> int:
    """The most processes on one node. If the nodes are left open, that may be all of them."""
    return -(-(processes or 1) // (nodes or 1))


def memory_per_node(megabytes: int, processes: int | None, nodes: int | None) -> Size:
    return Size(megabytes * each_node(processes, nodes) << 20)


def megabytes_a_process(description: JobDescription, processes: int | None) -> int | None:
    size = description.memory_per_node
    return size and -(-size.rounded_up("MiB") // each_node(processes, description.nodes))


def gram_resources(description: JobDescription) -> list[Relation]:
    """What the job asks of the batch system, in GRAM's words. Of a range of processes it asks for the least."""
    processes = fewest_processes(description) or description.nodes
    values = {
        "queue": description.queue,
        "project": description.project,
        "count": processes,
        "host_count": description.nodes,
        "max_wall_time": minutes(description.wall_time) if description.wall_time else None,
        "max_memory": megabytes_a_process(description, processes),
    }
    return [Relation(name, value) for name, value in values.items() if value]
