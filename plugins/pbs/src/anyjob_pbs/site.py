"""Queues, machines and reservations, as `qstat -Qf`, `pbsnodes -a` and `pbs_rstat -f` print them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from anyjob import NO_LIMIT, BadParameter, Machine, NotSupported, Queue, Reservation
from anyjob.adaptor import ReservationRequest
from anyjob.kit import clock, decimal, duration, moment, number, stamp
from anyjob_pbs import directives, ids
from anyjob_pbs.attributes import Attributes, blocks, hosts, size

_OUT_OF_USE = "down|offline|unknown|stale|unresolvable|maintenance"
_NOTICE = timedelta(seconds=10)
"""PBS refuses a reservation whose start has passed."""


def server(text: str) -> Attributes:
    return next(iter(blocks(text, "Server: ").values()), {})


def queues(text: str, server: Attributes) -> Iterator[Queue]:
    for name, own in blocks(text, "Queue: ").items():
        facts = server | own  # The server's limits hold where a queue has none.
        longest = facts.get("resources_max.walltime")
        cores = facts.get("resources_max.ncpus") or facts.get("resources_max.procct")
        yield Queue(
            name,
            duration(longest) if longest else NO_LIMIT,
            number(cores) if cores else None if "resources_max.nodect" in facts else NO_LIMIT,
            name == server.get("default_queue"),
        )


def machines(text: str) -> Iterator[Machine]:
    for name, facts in blocks(text, "").items():
        # Torque's nodes report a list of facts. In OpenPBS, `arch` is the operating system.
        status = dict(item.partition("=")[::2] for item in facts.get("status", "").split(","))
        uname = status.get("uname", "").split()
        linux = facts.get("resources_available.arch", "").startswith("linux")
        yield Machine(
            facts.get("resources_available.host", name),
            available=not re.search(_OUT_OF_USE, facts.get("state", "unknown"), re.IGNORECASE),
            cores=number(facts.get("resources_available.ncpus") or facts.get("np", "")),
            memory=size(facts.get("resources_available.mem") or status.get("physmem", "")),
            load=decimal(status.get("loadave", "")),
            os=uname[0] if uname else "Linux" if linux else None,
            arch=uname[-1] if uname else None,
        )


def reservations(text: str) -> Iterator[Reservation]:
    for name, facts in blocks(text, "Resv ID: ").items():
        if not re.search("DELET|FINISHED", facts.get("reserve_state", "")):
            yield Reservation(
                ids.without_server(name),
                moment(facts.get("reserve_start", "")),
                moment(facts.get("reserve_end", "")),
                number(facts.get("Resource_List.ncpus", "")),
                hosts(facts.get("resv_nodes", "")),
                tuple(user.partition("@")[0] for user in facts.get("Authorized_Users", "").split(",") if user),
                {key: value for key, value in facts.items() if key != "Variable_List"},
            )


def reservation_options(request: ReservationRequest) -> list[str]:
    """Without `slots`, the machines are reserved whole."""
    if request.queue:
        raise NotSupported("queue: a reservation of PBS is a queue of its own, and belongs to no other.")
    if request.machines and request.nodes not in (None, len(request.machines)):
        raise BadParameter("nodes: PBS reserves all the machines that are named. Leave out nodes.")
    if bad := next((name for name in request.machines if not re.fullmatch(r"[\w.-]+", name)), None):
        raise BadParameter(f"machines: {bad!r} is not the name of a host.")
    nodes = len(request.machines) or request.nodes
    shares = directives.shares(request.slots or 1, nodes or 1, request.machines)
    chunks = [f"{alike}:ncpus={share}{host and ':host='}{host}" for alike, share, host in shares]
    generated: directives.Options = {
        "-N": request.name,
        "-R": stamp(request.start_time or datetime.now(UTC) + _NOTICE),
        "-D": clock(request.duration),
        "-U": ",".join(request.users) or None,
        "-l select": "+".join(chunks) if nodes else f"{request.slots or 1}:ncpus=1",
        "-l place": nodes and ("scatter" if request.slots else "scatter:exclhost"),
    }
    return directives.words(generated | directives.native(request.native))
