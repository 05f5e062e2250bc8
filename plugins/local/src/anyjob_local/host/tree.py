"""Finds all the processes of a job."""

import os
import signal
import subprocess

MARK = "ANYJOB_TOKEN"


class Process:
    def __init__(self, pid: int, parent: int, group: int, born: str, token: str = "") -> None:
        self.pid, self.parent, self.group, self.token = pid, parent, group, token
        self.identity = pid, born


def _from_proc() -> "list[Process]":
    processes = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb", 0) as file:
                fields = file.read().rpartition(b")")[2].decode().split()
        except OSError:
            continue
        if fields[0] != "Z":
            processes.append(Process(int(name), int(fields[1]), int(fields[3]), fields[19], _token_of(name)))
    return processes


def _token_of(pid: str) -> str:
    try:
        with open(f"/proc/{pid}/environ", "rb", 0) as file:
            marked = (b"\0" + file.read()).partition(b"\0" + MARK.encode() + b"=")[2]
    except OSError:
        return ""
    return marked.partition(b"\0")[0].decode(errors="replace")


def _from_ps() -> "list[Process]":
    # In POSIX and on FreeBSD, all that follows an = is the heading.
    listing = subprocess.check_output(["ps", "-A", "-opid=", "-oppid=", "-opgid=", "-ostat=", "-olstart="])
    rows = [line.split(None, 4) for line in listing.decode(errors="replace").splitlines()]
    return [Process(int(pid), int(up), int(group), born) for pid, up, group, state, born in rows if state[0] != "Z"]


class Snapshot:
    """The machine's processes at one moment."""

    def __init__(self) -> None:
        self._by: dict[object, list[Process]] = {}
        for process in _from_proc() if os.path.exists("/proc/self/environ") else _from_ps():
            for key in ("parent", process.parent), ("group", process.group), process.token, process.identity:
                self._by.setdefault(key, []).append(process)

    def family(self, token: str, leader: "int | None" = None, known: "list[Process] | None" = None) -> "list[Process]":
        """Each clue alone misses some: a daemon leaves the session and its parent, `env -i` drops the mark."""
        keys = [token, ("group", leader), *(process.identity for process in known or ())]
        found = {process.pid: process for key in keys for process in self._by.get(key, ())}
        family = list(found.values())
        for process in family:
            family += [child for child in self._by.get(("parent", process.pid), ()) if child.pid not in found]
        return family


def send(processes: "list[Process]", *numbers: int) -> None:
    for number in numbers:
        for process in processes:
            try:  # noqa: SIM105
                os.kill(process.pid, number)
            except OSError:
                pass  # It has ended, or runs as another user.


def stop(leaders: "dict[str, int]") -> None:
    """Goes round again, for the children that were born in between."""
    stopped: set[int] = set()
    for _ in range(10):
        snapshot = Snapshot()
        families = [snapshot.family(token, leader) for token, leader in leaders.items()]
        running = [process for family in families for process in family if process.pid not in stopped]
        if not running:
            return
        send(running, signal.SIGSTOP)
        stopped.update(process.pid for process in running)
