"""Reading what a job needs: machines, cores, memory and time."""

import math
from datetime import timedelta
from typing import NamedTuple

from anyjob.adaptor import Size
from anyjob_jsdl.source import Source, attribute, folded, is_true, refusal, text
from anyjob_jsdl.vocabulary import AMOUNTS, SYSTEMS
from anyjob_soap import Element, local_name


class _Amount(NamedTuple):
    """Either bound may be missing. Genesis II writes every request as an upper bound."""

    least: float | None
    most: float | None

    @property
    def enough(self) -> int:
        return math.ceil(self.least or self.most or 0)

    def __str__(self) -> str:
        least, most = ("" if bound is None else f"{bound:.17g}" for bound in self)
        return least if least == most else f"{least}..{most}"


def read_resources(source: Source, resources: Element | None, program: Element | None) -> None:
    _read_machines(source, resources)
    nodes = {name: source.one(resources, name) for name in AMOUNTS}
    amounts = {name: _amount(source, node, "Count" in name) for name, node in nodes.items() if node is not None}
    source.fields["nodes"] = _take(amounts, "TotalResourceCount")
    if program is not None and folded(program.tag) in ("spmdapplication", "mpiapplication"):
        _read_parallel_program(source, program, amounts)
    else:
        _read_cores(source, amounts)
    memory = _take(amounts, "IndividualPhysicalMemory") or math.ceil(
        _take(amounts, "TotalPhysicalMemory") / (source.fields["nodes"] or 1)
    )
    source.fields["memory_per_node"] = Size(memory)
    if (limit := source.one(program, "WallTimeLimit")) is not None and text(limit):
        source.fields["wall_time"] = _duration(limit, _number(limit))
    elif (limit := source.one(resources, "WallclockTime")) is not None:  # Genesis II's.
        allowed = _amount(source, limit)
        source.fields["wall_time"] = _duration(limit, allowed.most or allowed.enough)
    for name, amount in amounts.items():
        source.keep(name, str(amount))


def _read_machines(source: Source, resources: Element | None) -> None:
    hosts = source.every(source.one(resources, "CandidateHosts", "CandidateHost"), "HostName")
    source.fields["candidate_machines"] = [*filter(None, map(text, hosts))]
    if any("*" in text(host) for host in hosts):
        source.note("HostName", "a * in it is passed on as it is, and most back ends take only whole names")
    source.keep_texts(resources, "ExclusiveExecution")
    system = source.one(resources, "OperatingSystem")
    source.keep_texts(system, "OperatingSystemVersion")
    name = source.text(source.one(system, "OperatingSystemType"), "OperatingSystemName")
    source.fields["os"] = next((word for known, word in SYSTEMS.items() if known.lower() == name.lower()), None)
    if not source.fields["os"]:
        source.keep("OperatingSystemName", name)
    # The other names stand for whole families, such as x86, and `uname` has no one word for them.
    name = source.text(source.one(resources, "CPUArchitecture"), "CPUArchitectureName").lower()
    if name in ("x86_64", "ia64"):
        source.fields["arch"] = name
    else:
        source.keep("CPUArchitectureName", name)


def _read_cores(source: Source, amounts: dict[str, _Amount]) -> None:
    """The service starts such a program once, however many cores it has."""
    if "TotalCPUCount" in amounts:
        processes = _count_or_range(amounts.pop("TotalCPUCount"))
    elif source.fields["nodes"] > 1:
        processes = source.fields["nodes"] * _take(amounts, "IndividualCPUCount")
    else:
        source.fields["threads_per_process"] = _take(amounts, "IndividualCPUCount")
        return
    source.fields |= {"processes": processes, "category": None if processes in (0, 1) else "self"}


def _read_parallel_program(source: Source, program: Element, amounts: dict[str, _Amount]) -> None:
    variation = source.text(program, "SPMDVariation")
    if not variation or any(word in variation.rpartition("/")[2].upper() for word in ("MPI", "MVAPICH", "POE")):
        source.fields["category"] = "mpi"
    else:
        source.obstacle("SPMDVariation", f"{variation} is no kind of MPI. Say who starts the processes", "category")
    if variation and not variation.endswith("/MPI") and "category" in source.fields:
        source.note("SPMDVariation", f"the target's own mpiexec is used in place of {variation.rpartition('/')[2]}")

    count, per_host, threads = (
        source.one(program, *names)
        for names in (["NumberOfProcesses", "ProcessorCount"], ["ProcessesPerHost"], ["ThreadsPerProcess"])
    )
    processes, each, nodes = _count(count), _count(per_host), source.fields["nodes"]
    if not processes and "TotalCPUCount" in amounts:
        source.fields["processes"] = _count_or_range(amounts.pop("TotalCPUCount"))
    else:
        source.fields["processes"] = processes or each * (nodes or 1)
    if each and not nodes and isinstance(source.fields["processes"], int):
        source.fields["nodes"] = math.ceil(source.fields["processes"] / each)
    elif each and source.fields["processes"] != each * nodes:
        source.note("ProcessesPerHost", "it does not fit the other counts, so the target spreads the processes")
    if threads is not None and is_true(attribute(threads, "actualIndividualCPUCount")):
        source.fields["threads_per_process"] = _take(amounts, "IndividualCPUCount")
    else:
        source.fields["threads_per_process"] = _count(threads)


def _number(node: Element) -> float:
    try:
        if 0 <= (number := float(text(node))) < 2**63:
            return number
    except ValueError:
        pass
    raise refusal(node, f"holds {text(node)[:40]!r}. Write a number that is not negative, such as 1024 or 1.5e9.")


def _count(node: Element | None) -> int:
    return math.ceil(_number(node)) if node is not None and text(node) else 0


def _duration(node: Element, seconds: float) -> timedelta:
    if not 0 < seconds < 10**8:
        raise refusal(node, "is in seconds, and must be more than 0 and less than 100,000,000.")
    return timedelta(seconds=seconds)


def _amount(source: Source, node: Element, whole: bool = False) -> _Amount:
    """The ranges of one element are alternatives, so any one of them will do."""

    def bound(parent: Element, name: str, inwards: int) -> float | None:
        for each in source.every(parent, name):
            if text(each).upper() == ("-INF" if inwards > 0 else "INF") and inwards:
                return None
            return _number(each) + inwards * (whole and is_true(attribute(each, "exclusiveBound")))
        return None

    if not len(node):
        return _Amount(_number(node), _number(node)) if text(node) else _Amount(None, None)
    if len(node) > 1 and {folded(each.tag) for each in node} != {"lowerboundedrange", "upperboundedrange"}:
        source.note(local_name(node), "of its alternatives only one is asked for")
    exact = bound(node, "Exact", 0)
    amount = _Amount(bound(node, "LowerBoundedRange", 1), bound(node, "UpperBoundedRange", -1))
    ranges = [
        _Amount(bound(each, "LowerBound", 1), bound(each, "UpperBound", -1)) for each in source.every(node, "Range")
    ]
    if exact is not None:
        return _Amount(exact, exact)
    return ranges[0] if ranges else amount


def _take(amounts: dict[str, _Amount], name: str) -> int:
    return max(amounts.pop(name).enough, 0) if name in amounts else 0


def _count_or_range(amount: _Amount) -> int | tuple[int, int]:
    most = math.floor(amount.most or 0)
    return (amount.enough, most) if amount.least and most > amount.enough else max(amount.enough, 0)
