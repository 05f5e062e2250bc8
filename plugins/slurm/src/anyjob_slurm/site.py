"""Partitions, nodes and reservations, as `scontrol --oneliner show` prints them."""

import re
from collections.abc import Iterator

from anyjob import NO_LIMIT, BadParameter, Machine, Queue, Reservation
from anyjob.adaptor import ReservationRequest, Size
from anyjob.kit import decimal, duration, minutes, moment, number
from anyjob_slurm import hostlists

# A node that is POWERED_DOWN is started for the job that needs it.
_is_unusable = re.compile(r"\bDOWN|DRAIN|FAIL|FUTURE|INVAL|NOT_RESPONDING|UNKNOWN|\*").search


def _records(text: str, kind: str) -> Iterator[dict[str, str]]:
    """A value is cut at its first space. Free text comes last, so the first of two equal keys counts."""
    for line in re.findall(f"^{kind}=.*", text, re.MULTILINE):
        yield {key: value for key, value in reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line)) if value != "(null)"}


def queues(text: str) -> Iterator[Queue]:
    for facts in _records(text, "PartitionName"):
        cores, nodes = (number(facts.get(key, "")) for key in ("TotalCPUs", "TotalNodes"))
        if cores and nodes:
            most_nodes = min(number(facts.get("MaxNodes", "")) or nodes, nodes)
            cores = min(cores * most_nodes // nodes, (number(facts.get("MaxCPUsPerNode", "")) or cores) * most_nodes)
        longest = NO_LIMIT if facts.get("MaxTime") == "UNLIMITED" else duration(facts.get("MaxTime", ""))
        yield Queue(facts["PartitionName"], longest, cores, facts.get("Default") == "YES")


def machines(text: str) -> Iterator[Machine]:
    for facts in _records(text, "NodeName"):
        mebibytes = number(facts.get("RealMemory", ""))
        yield Machine(
            facts["NodeName"],
            available=not _is_unusable(facts.get("State", "")),
            cores=number(facts.get("CPUTot", "")),
            memory=None if mebibytes is None else Size(mebibytes << 20),
            load=decimal(facts.get("CPULoad", "")),
            os=facts.get("OS"),
            arch=facts.get("Arch"),
        )


def reservations(text: str) -> Iterator[Reservation]:
    for facts in _records(text, "ReservationName"):
        start, end = (moment(facts.get(key, "")) for key in ("StartTime", "EndTime"))
        users = tuple(filter(None, facts.get("Users", "").split(",")))
        nodes = tuple(hostlists.unfolded(facts.get("Nodes", "")))
        yield Reservation(facts["ReservationName"], start, end, number(facts.get("CoreCnt", "")), nodes, users, facts)


def reservation_arguments(request: ReservationRequest, user: str) -> list[str]:
    """The start is in UTC."""
    if request.name and not re.fullmatch(r"[\w.-]+", request.name):
        raise BadParameter("name: a reservation's name is made of letters, digits and _.-")
    arguments = {
        "reservationname": request.name,
        "starttime": request.start_time.strftime("%Y-%m-%dT%H:%M:%S") if request.start_time else "now",
        "duration": minutes(request.duration),
        "users": ",".join(request.users) or user,
        "nodecnt": request.nodes,
        "corecnt": request.slots,
        "nodes": ",".join(request.machines),
        "partitionname": request.queue,
        **{name.lower(): value for name, value in request.native.items()},
    }
    return [f"{name}={value}" for name, value in arguments.items() if value]
