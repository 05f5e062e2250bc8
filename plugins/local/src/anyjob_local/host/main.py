"""The runner's life: leaves the client, serves requests while it has jobs, and exits."""

import json
import os
import select
import signal
import time

from anyjob_local.host.files import HEARTBEAT, Log, Pipe, raw, whereabouts
from anyjob_local.host.gates import Gates
from anyjob_local.host.launch import Launcher, cores
from anyjob_local.host.tasks import Queue, Task, Tasks
from anyjob_local.host.tree import Snapshot, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LINGER = 5.0
"""How long an idle runner waits for its client's next job."""


class Runner:
    def __init__(self, order: "dict[str, Any]") -> None:
        self._directory = os.path.dirname(order["runner"])
        given = order["environment"]
        environment = dict(os.environb) if given is None else {raw(k): raw(v) for k, v in given.items()}
        self._log = Log(order["runner"])
        self._pipe = Pipe(order["runner"])
        launcher = Launcher(self._directory, environment, order["placeholder"])
        self._tasks = Tasks(self._log, launcher, Gates(order["runner"]))
        self._queues: dict[str, Queue] = {}
        self._linger = _LINGER

    def serve(self, first: "dict[str, Any]") -> None:
        wake, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(waker)
        requests = [first]
        busy_at = beat_at = time.monotonic()
        while True:
            for request in requests:
                self._handle(request)
            pause = self._tasks.advance()
            now = time.monotonic()
            if now - beat_at > HEARTBEAT:
                beat_at = now
                self._log.write("beat")
            if not self._log.flush():
                pause, busy_at = min(pause, 1), now
            elif self._tasks.live or requests:
                busy_at = now
            if not self._tasks.live:
                if now - busy_at >= self._linger and self._log.flush():
                    break
                pause = min(pause, max(self._linger, 0.1))
            readable = select.select([self._pipe.descriptor, wake], [], [], min(pause, HEARTBEAT))[0]
            if wake in readable:
                os.read(wake, 4096)
            requests = self._pipe.requests() if self._pipe.descriptor in readable else []
        os.close(self._pipe.descriptor)
        self._log.write("exit")
        self._log.flush()

    def _handle(self, request: "dict[str, Any]") -> None:
        fault = None
        try:
            self._obey(request)
        except Exception as error:  # One request must not cost the other jobs their results.
            fault = repr(error)
        if "id" in request:
            self._log.write("ack", request["id"], fault)
        if request.get("verb") != "submit":  # That answer waits until the first jobs have started.
            self._log.flush()

    def _obey(self, request: "dict[str, Any]") -> None:
        verb = request["verb"]
        if verb == "submit":
            self._submit(request)
        elif verb == "close":
            self._linger = 0
        elif verb != "ping":
            self._tasks.advance()  # A job that has ended by itself keeps its own result.
            tasks = [self._tasks.live[token] for token in dict.fromkeys(request["tokens"]) if token in self._tasks.live]
            getattr(self._tasks, verb)(tasks, *request["arguments"])

    def _submit(self, request: "dict[str, Any]") -> None:
        tokens, specs = request["tokens"], request["specs"]
        # A client that lost our answer may have sent the jobs elsewhere since.
        if os.path.exists(raw(f"{self._directory}/{tokens[0].partition('.')[0]}+void")):
            return
        bulk = "." in tokens[0] and not request["merged"]
        queue = Queue((request["limit"] or cores()) if bulk else len(tokens))
        if bulk:
            queue = self._queues.setdefault(request["submission"], queue)
        indices = [int(token.partition(".")[2]) if bulk else None for token in tokens]
        tasks = [Task(token, indices[n], specs[n % len(specs)], queue) for n, token in enumerate(tokens)]
        self._tasks.add(tasks, request["predecessors"])
        # The jobs are on record before any of them starts.
        while not self._log.flush():
            time.sleep(1)


def _detach() -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1, 2:
        os.dup2(nothing, descriptor)
    # Jobs would inherit what the client ignored or blocked.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if os.path.exists("/proc/self/comm"):
        with open("/proc/self/comm", "w") as name:
            name.write("anyjob-runner")  # Out of the way of `pkill python`.


def _inspect(runner: str, tokens: "list[str]", kill: bool) -> "tuple[str, list[str]]":
    """Where a runner is and, if it has gone, which of these jobs live. Can kill those."""
    place = whereabouts(runner)
    if place != "gone" or not tokens:
        return place, []
    snapshot = Snapshot()
    families = {token: snapshot.family(token) for token in tokens}
    for family in families.values() if kill else ():
        send(family, signal.SIGKILL)
    return place, [token for token in tokens if families[token]]


def _describe() -> "dict[str, Any]":
    system = os.uname()
    machine = {"name": system.nodename, "os": system.sysname, "arch": system.machine, "load": os.getloadavg()[0]}
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {"machine": dict(machine, cores=cores()), "memory": memory, "root": os.geteuid() == 0}


def main(order: "dict[str, Any]") -> None:
    if order["verb"] == "describe":
        print(json.dumps(_describe()))
    elif order["verb"] == "inspect":
        print(json.dumps(_inspect(order["runner"], order["tokens"], order["kill"])))
    else:
        runner = Runner(order)
        _detach()
        runner.serve(order["request"])
