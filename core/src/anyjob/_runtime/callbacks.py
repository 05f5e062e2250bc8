"""Runs users' callbacks: in order for each job, and without letting one job's hold up another's."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable

from anyjob._runtime import waiting
from anyjob._runtime.log import log

_STALL = 0.05


class Courier:
    """One worker is enough until a callback blocks; then a watcher starts another."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[Hashable, deque[Callable[[], object]]] = {}
        self._ready: deque[Hashable] = deque()
        self._taken = 0
        self._workers: set[threading.Thread] = set()
        self._watching = False

    def post(self, job: Hashable, call: Callable[[], object]) -> None:
        with self._lock:
            if job not in self._queues:
                self._queues[job] = deque()
                self._ready.append(job)
            self._queues[job].append(call)
            if not self._workers:
                self._hire()
            elif self._ready and not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="anyjob-callback-watcher", daemon=True).start()

    def drain(self, jobs: Iterable[Hashable], deadline: float) -> None:
        """Let these jobs' callbacks finish, unless they stall: code after `wait` expects their effects."""
        if self._queues and threading.current_thread() not in self._workers:
            for job in jobs:
                while job in self._queues:
                    taken = self._taken
                    done = waiting.until(lambda: job not in self._queues, min(deadline, time.monotonic() + 1))  # noqa: B023
                    if not done and (job not in self._ready or taken == self._taken or time.monotonic() >= deadline):
                        return

    def finish(self) -> None:
        """At exit. A thread that is cut off while it prints can crash the interpreter."""
        deadline = time.monotonic() + 1
        for worker in list(self._workers):
            worker.join(max(deadline - time.monotonic(), 0))

    def _hire(self) -> None:
        worker = threading.Thread(target=self._work, name="anyjob-callbacks", daemon=True)
        self._workers.add(worker)
        worker.start()

    def _watch(self) -> None:
        while True:
            taken = self._taken
            time.sleep(_STALL)
            with self._lock:
                if not self._ready:
                    self._watching = False
                    return
                if taken == self._taken:
                    self._hire()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._ready:
                    self._workers.remove(threading.current_thread())
                    return
                job = self._ready.popleft()
                self._taken += 1
            while call := self._next_for(job):
                try:
                    call()
                except BaseException:
                    log().exception("A callback raised an exception.")
            waiting.notify()

    def _next_for(self, job: Hashable) -> Callable[[], object] | None:
        with self._lock:
            if self._queues[job]:
                return self._queues[job].popleft()
            del self._queues[job]
            return None


courier = Courier()
os.register_at_fork(after_in_child=courier.reset)
