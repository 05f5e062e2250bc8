"""The runner's jobs, from queueing to their end. Each change of state goes to the log."""

import heapq
import os
import resource
import signal
import sys
import time
from collections import deque
from functools import partial

from anyjob_local.host.files import Log
from anyjob_local.host.gates import Gates
from anyjob_local.host.launch import CannotStart, Launcher
from anyjob_local.host.tree import Process, Snapshot, send, stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_KILL_AFTER = 5.0
_FACTS = "pid", "started", "attempts", "priority", "wall_time"


class Queue:
    """The tasks of one submission."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.running = 0
        self.ready: deque[Task] = deque()


class Task:
    pid: "int | None" = None
    state = "NEW"
    attempts = 1
    started: "float | None" = None
    stopped_at = 0.0
    paused = 0.0
    """Seconds spent suspended, which do not count against the time limit."""
    ending: "str | None" = None
    """The state that the task is being killed for."""
    result: "dict[str, Any] | None" = None
    kill_at = 0.0
    victims: "list[Process]" = []  # noqa: RUF012

    def __init__(self, token: str, index: "int | None", spec: "dict[str, Any]", queue: Queue) -> None:
        self.token, self.index, self.spec, self.queue = token, index, spec, queue
        self.held = spec.get("hold", False)
        self.conditions = ("after" in spec) + ("start_time" in spec)

    def waiting_state(self) -> str:
        return "HELD" if self.held else "WAITING" if self.conditions else "QUEUED"


class Tasks:
    def __init__(self, log: Log, launcher: Launcher, gates: Gates) -> None:
        self._log = log
        self._launcher = launcher
        self._gates = gates
        self.live: dict[str, Task] = {}
        self._by_pid: dict[int, Task] = {}
        self._dying: dict[Task, None] = {}
        self._stirred: dict[Queue, None] = {}
        self._timers: list[tuple[float, int, Callable[[], None]]] = []

    def add(self, tasks: "list[Task]", predecessors: "dict[str, dict[str, list[str]]]") -> None:
        """A spec's "after" is a key of `predecessors`."""
        self.live.update((task.token, task) for task in tasks)
        self._place(tasks)
        for key, some in _grouped(tasks, lambda task: task.spec.get("after")):
            if key is not None:
                self._gates.add(predecessors[key], partial(self._condition_decided, some))
        for when, some in _grouped(tasks, lambda task: task.spec.get("start_time")):
            if when is not None:
                self._at(when, partial(self._condition_decided, some, True))

    def cancel(self, tasks: "list[Task]") -> None:
        self._end([task for task in tasks if task.pid is None], "CANCELED", {})
        for task in tasks:
            if task.ending == "REQUEUED":
                task.ending = "CANCELED"
        self._terminate([task for task in tasks if task.pid is not None], "CANCELED")

    def requeue(self, tasks: "list[Task]") -> None:
        self._terminate([task for task in tasks if task.pid is not None], "REQUEUED")

    def hold(self, tasks: "list[Task]", held: bool = True) -> None:
        waiting = [task for task in tasks if task.pid is None and task.held != held]
        for task in waiting:
            task.held = held
        self._place(waiting)

    def release(self, tasks: "list[Task]") -> None:
        self.hold(tasks, held=False)

    def suspend(self, tasks: "list[Task]") -> None:
        running = [task for task in tasks if task.state == "RUNNING" and not task.ending]
        stop({task.token: task.pid or 0 for task in running})
        for task in running:
            task.stopped_at = time.time()
            self._announce([task], "STOPPED", {})

    def resume(self, tasks: "list[Task]") -> None:
        stopped = [task for task in tasks if task.state == "STOPPED"]
        self.signal(stopped, "CONT")
        for task in stopped:
            task.paused += time.time() - task.stopped_at
            self._announce([task], "RUNNING", {})
            self._keep_time(task)

    def signal(self, tasks: "list[Task]", name: str) -> None:
        snapshot = Snapshot()
        for task in tasks:
            if task.pid is not None:
                send(snapshot.family(task.token, task.pid), getattr(signal, "SIG" + name))

    def alter(self, tasks: "list[Task]", changes: "dict[str, Any]") -> None:
        for task in tasks:
            task.spec = dict(task.spec, **changes)
            if task.pid is not None:
                _renice(task)
        for state, some in _grouped(tasks, lambda task: task.state):
            self._announce(some, state, {})
        for task in tasks:
            self._keep_time(task)

    def set_slot_limit(self, tasks: "list[Task]", limit: int) -> None:
        for task in tasks:
            task.queue.limit = limit
            self._stirred[task.queue] = None

    def advance(self) -> float:
        """Do all that is due. Returns the seconds until there may be more, unless a child ends first."""
        self._reap()
        while self._timers and self._timers[0][0] <= time.time():
            heapq.heappop(self._timers)[2]()
        if self._dying:
            self._bury()
        self._gates.poll()
        self._gates.flush()
        self._start_some()
        self._gates.flush()
        pause = 0.02 if self._dying else 0.05 if self._gates.polling else 3600
        return 0 if self._stirred else max(min(self._timers[0][0] - time.time(), pause) if self._timers else pause, 0)

    def _at(self, when: float, action: "Callable[[], None]") -> None:
        heapq.heappush(self._timers, (when, id(action), action))

    def _condition_decided(self, tasks: "list[Task]", met: bool) -> None:
        tasks = [task for task in tasks if task.token in self.live]
        for task in tasks:
            task.conditions -= 1
        if met:
            self._place(tasks)
        else:
            self._end(tasks, "ABANDONED", {"message": "a job that it was to follow has not succeeded"})

    def _place(self, tasks: "list[Task]") -> None:
        """Puts tasks that are not running where they belong."""
        for state, some in _grouped(tasks, Task.waiting_state):
            self._announce(some, state, {})
            for task in some if state == "QUEUED" else ():
                task.queue.ready.append(task)
                self._stirred[task.queue] = None

    def _keep_time(self, task: Task) -> None:
        """Ends the task if it is over its time, or looks again when it would be."""
        if task.state == "RUNNING" and task.started and "wall_time" in task.spec:
            deadline = task.started + task.paused + task.spec["wall_time"]
            if time.time() >= deadline:
                self._terminate([task], "TIMEOUT")
            else:
                self._at(deadline, partial(self._keep_time, task))

    def _start_some(self) -> None:
        """Only a few at a time, so that requests are not kept waiting."""
        for _ in range(16):
            queue = next(iter(self._stirred), None)
            if queue is None:
                return
            if not queue.ready or queue.running >= queue.limit:
                del self._stirred[queue]
            elif queue.ready[0].state == "QUEUED":
                self._start(queue.ready.popleft())
            else:
                queue.ready.popleft()

    def _start(self, task: Task) -> None:
        try:
            task.pid = self._launcher.start(task.token, task.index, task.spec)
        except CannotStart as error:
            self._launcher.finish(task.token, task.spec, alone=True)
            self._end([task], "UNSTARTED", {"message": str(error)})
            return
        task.started = time.time()
        task.queue.running += 1
        self._by_pid[task.pid] = task
        _renice(task)
        self._announce([task], "RUNNING", {})
        self._keep_time(task)

    def _terminate(self, tasks: "list[Task]", ending: str) -> None:
        tasks = [task for task in tasks if task.ending is None]
        if not tasks:
            return
        snapshot = Snapshot()
        for task in tasks:
            task.ending, task.kill_at = ending, time.time() + _KILL_AFTER
            task.victims = snapshot.family(task.token, task.pid)
            send(task.victims, signal.SIGTERM, signal.SIGCONT)
            self._dying[task] = None

    def _bury(self) -> None:
        """A task that is being killed has ended once all its processes have."""
        snapshot = Snapshot()
        for task in list(self._dying):
            task.victims = snapshot.family(task.token, task.pid, task.victims)
            overdue = time.time() - task.kill_at
            if task.result is not None and (not task.victims or overdue > _KILL_AFTER):
                del self._dying[task]
                self._finish(task, task.result)
            elif overdue > 0:
                send(task.victims, signal.SIGKILL)

    def _reap(self) -> None:
        while self._by_pid:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if not pid:
                return
            task = self._by_pid.pop(pid)
            task.result = _result(status, usage)
            if task.ending is None:
                self._finish(task, task.result)

    def _finish(self, task: Task, result: "dict[str, Any]") -> None:
        task.queue.running -= 1
        self._stirred[task.queue] = None
        result["empty"], refusal = self._launcher.finish(task.token, task.spec, alone=_deserted(task.pid or 0))
        if task.ending == "REQUEUED":
            task.pid = task.started = task.ending = task.result = None
            task.attempts, task.paused = task.attempts + 1, 0
            self._place([task])
        elif refusal and not task.ending:
            self._end([task], "UNSTARTED", dict(result, message=refusal))
        else:
            self._end([task], task.ending or ("KILLED" if "signal" in result else "EXITED"), result)

    def _end(self, tasks: "list[Task]", state: str, details: "dict[str, Any]") -> None:
        self._announce(tasks, state, dict(details, finished=time.time()))
        for task in tasks:
            del self.live[task.token]
            self._gates.ended(task.token, state == "EXITED" and details["exit_code"] == 0)

    def _announce(self, tasks: "list[Task]", state: str, details: "dict[str, Any]") -> None:
        for task in tasks:
            task.state = state
        for facts, some in _grouped(tasks, _facts):
            known = {name: fact for name, fact in zip(_FACTS, facts) if fact is not None}
            self._log.write("state", state, [task.token for task in some], dict(details, **known))


def _facts(task: Task) -> "tuple[Any, ...]":
    return task.pid, task.started, task.attempts, task.spec.get("priority"), task.spec.get("wall_time")


def _grouped(tasks: "list[Task]", key: "Callable[[Task], Any]") -> "list[tuple[Any, list[Task]]]":
    groups: dict[Any, list[Task]] = {}
    for task in tasks:
        groups.setdefault(key(task), []).append(task)
    return list(groups.items())


def _renice(task: Task) -> None:
    if task.pid is not None and "priority" in task.spec:
        try:
            os.setpriority(os.PRIO_PGRP, task.pid, -task.spec["priority"])
            granted = -os.getpriority(os.PRIO_PGRP, task.pid)
        except ProcessLookupError:
            return
        except OSError:  # The runner itself is nicer than that.
            granted = -os.getpriority(os.PRIO_PROCESS, 0)
        task.spec = dict(task.spec, priority=granted)


def _result(status: int, usage: resource.struct_rusage) -> "dict[str, Any]":
    result: dict[str, Any] = {"cpu": usage.ru_utime + usage.ru_stime}
    if os.WIFSIGNALED(status):
        result["signal"] = os.WTERMSIG(status)
    else:
        result["exit_code"] = os.WEXITSTATUS(status)
    # A child starts out with its parent's peak, so a smaller one of its own cannot be seen.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        result["memory"] = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return result


def _deserted(group: int) -> bool:
    """No process is left that could still write to the job's output."""
    try:
        os.killpg(group, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
