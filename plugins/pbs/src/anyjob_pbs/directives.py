"""From a job description to those of qsub's options that the dialects share."""

import re
import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from anyjob import BadParameter, Machine
from anyjob.kit import Pack, clock, stamp

Options = dict[str, object]
"""By "-q", or by "-l walltime" for one entry of a list."""

_OURS = {"-e", "-I", "-j", "-J", "-k", "-o", "-R", "-S", "-t", "-z", "-W block"}
_NAME = r"A-Za-z0-9+_.-"


def common(pack: Pack) -> Options:
    job = pack.description
    if job.name and not re.fullmatch(f"[{_NAME}]{{1,230}}", job.name):
        raise BadParameter("name: PBS takes up to 230 of the letters A to Z, digits and +_.-")
    program = re.sub(f"^[^A-Za-z]+|[^{_NAME}]", "", pack.program)
    return {
        "-N": job.name or program[:64] or "anyjob",
        "-q": job.queue,
        "-A": job.project,
        "-h": job.hold,
        "-r": {True: "y", False: "n", None: None}[job.rerunnable],
        "-a": stamp(job.start_time) if job.start_time and job.start_time.timestamp() > time.time() else None,
        "-m": "n",  # By default every canceled job sends mail.
        "-j": "oe",
        "-k": "n",
        **alterable(job.given),
    }


def alterable(fields: Mapping[str, object]) -> Options:
    priority, limit = fields.get("priority"), fields.get("wall_time")
    if isinstance(priority, int) and not -1024 <= priority <= 1023:
        raise BadParameter("priority: PBS takes -1024 to 1023.")
    return {"-p": priority, "-l walltime": clock(limit) if isinstance(limit, timedelta) else None}


def native(given: Mapping[str, str | bool | None]) -> Options:
    options: Options = {f"-{name.removeprefix('-')}": value for name, value in given.items()}
    for name, value in options.items():
        if not re.fullmatch(r"-([A-Za-z]|[lW] [\w.-]+)", name):
            raise BadParameter(f'native: {name[1:]!r} is not an option such as "-P", "-l place" or "-W group_list".')
        entries = {f"-W {entry}" for entry in re.findall(r"(\w+)=", str(value))} if name == "-W" else {name}
        if ours := entries & _OURS:
            raise BadParameter(f"native: anyjob could not follow a job submitted with its own {min(ours)}.")
        if "-W umask" in entries:
            raise BadParameter("native: a job has your umask. For another one, put `umask` in `setup`.")
    return options


def words(options: Options) -> list[str]:
    """On the command line, where no text can start another option."""
    argv: list[str] = []
    for name, value in options.items():
        flag, _, entry = name.partition(" ")
        if value is True:
            argv += [flag, f"{entry}=true"] if entry else [flag]
        elif value is not None and value is not False:
            argv += [flag, f"{entry}={value}" if entry else str(value)]
    return argv


def depend(jobs_by_kind: Mapping[str, Collection[str]]) -> str | None:
    return ",".join(":".join([kind, *jobs]) for kind, jobs in jobs_by_kind.items() if jobs) or None


def shares(total: int, nodes: int, hosts: Sequence[str] = ()) -> list[tuple[int, int, str]]:
    """How many nodes, the share of each, and the host if it is named. As even as can be, and at least one a node."""
    each, extra = divmod(max(total, nodes), nodes)
    if hosts:
        return [(1, each + (position < extra), host) for position, host in enumerate(hosts)]
    return [(count, share, "") for count, share in ((extra, each + 1), (nodes - extra, each)) if count]


def hosts_in_turn(pack: Pack, fit: list[Machine]) -> list[str]:
    """One for each node. PBS cannot be given a choice of hosts, so they take turns."""
    turn = zlib.crc32(pack.name.encode()) % len(fit)
    ranked = sorted(fit[turn:] + fit[:turn], key=lambda machine: not machine.available)
    return [machine.name for machine in ranked[: pack.description.nodes or 1]]
