"""Ties one service's parts together: one lock for all of them, and one thread while there is work."""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.capability import Capability
from anyjob._model.errors import IncorrectState, TryLater
from anyjob._model.info import JobInfo
from anyjob._runtime import waiting
from anyjob._runtime.backend import Backend
from anyjob._runtime.callbacks import courier
from anyjob._runtime.dependencies import Gates
from anyjob._runtime.entries import Entry
from anyjob._runtime.journal import Journal
from anyjob._runtime.ledger import Ledger
from anyjob._runtime.log import log
from anyjob._runtime.poller import Poller
from anyjob._runtime.sender import Sender

_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Engine:
    def __init__(self, url: ServiceURL, options: Mapping[str, Any]) -> None:
        self.url = url
        self.backend = Backend(url, options)
        journal = Journal(self.backend.store.journals(url), self.backend.storable_options)
        self.ledger = Ledger(journal, tuple(partial(_tell_site, url, hook) for hook in self.backend.site.observers))
        self.gates = Gates(url, self.ledger)
        self.closed = False
        self._begin()
        _engines.add(self)

    def _begin(self) -> None:
        self.lock = threading.RLock()
        self.poller = Poller(self.backend, self.ledger, self.gates)
        self.sender = Sender(self.backend, self.ledger, self.poller)
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around a user's call that needs the back end. After `close`, it connects for just that long."""
        with self.lock:
            try:
                self.backend.login()
                yield
            finally:
                if not self.closed:
                    self._keep_tracking()
                elif self._thread is None:
                    self.backend.close()

    def ask(self, capability: Capability, wish: str, method: str, *arguments: object) -> Any:
        self.backend.require(capability, wish)
        with self.calling():
            return self.backend.call(method, *arguments)

    def attend(self) -> None:
        """Someone is about to wait, so tracking has to run, even after `close` or a rejected login."""
        if self._thread is None:
            with self.lock:
                with suppress(TryLater):
                    self.backend.login()
                self._keep_tracking()

    def expect_waiter(self, entries: Sequence[Entry]) -> None:
        if live := [entry for entry in entries if not entry.final]:
            if any(entry.native_id is None and entry.group is None for entry in live):
                raise IncorrectState("The job has not been submitted, so it would never end. Call its run().")
            self.attend()

    def wait_until(self, condition: Callable[[], object], deadline: float) -> bool:
        """Raises rather than waits once tracking has stopped for good."""
        while not condition():
            if not waiting.until(lambda: condition() or self._thread is None, deadline):
                return False
            with self.lock if self._thread is None else nullcontext():
                if self._thread is None and not condition():
                    if self.backend.rejection:
                        raise self.backend.rejection
                    if not self._has_work():
                        raise IncorrectState(f"Some of these jobs were never sent to {self.url}, so they cannot end.")
                    self.attend()
        return True

    def own_entries(self) -> list[Entry]:
        """The jobs that this process submitted, not those that it only attached to."""
        with self.lock:
            own = [g for name, g in self.ledger.groups.items() if name.startswith(self.ledger.journal.client)]
            return [entry for group in own for entry in group.entries.values()]

    def refresh(self, entries: Sequence[Entry], *, patient: bool = True) -> None:
        while live := [entry for entry in entries if entry.native_id is not None and not entry.final]:
            with self.calling():
                pause = self.poller.refresh(live, patient=patient)
            if not pause:
                return
            time.sleep(pause)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            thread, self._thread = self._thread, None
            self._wake.set()
            self.sender.warn_of_unsent()
            self.poller.surveyor.stager.stop()
            self.ledger.journal.try_flush()
            self.backend.close()
        waiting.notify()
        if thread:
            thread.join()

    def _has_work(self) -> bool:
        return bool(self.ledger.live or self.sender.backlog) and not self.backend.rejection

    def _keep_tracking(self) -> None:
        if self._thread is not None:
            self._wake.set()
        elif self._has_work():
            self._wake = threading.Event()
            self._thread = threading.Thread(target=self._track, args=[self._wake], name="anyjob", daemon=True)
            self._thread.start()

    def _track(self, wake: threading.Event) -> None:
        while True:
            with self.lock:
                if self._thread is not threading.current_thread():
                    return
                try:
                    pause = min(self.poller.step(), self.sender.step())
                except Exception:
                    log().exception("Tracking the jobs on %s went wrong, and will go on.", self.url)
                    pause = 5
                if not self._has_work():
                    self._thread = None
                    if self.closed:
                        self.backend.close()
                    waiting.notify()
                    return
                wake.clear()
            wake.wait(pause)
            time.sleep(0.002)  # Lets a loop of submits, each of which wakes us, have the lock.

    def _forked(self) -> None:
        """Unsent jobs stay the parent's business. The child writes a journal of its own."""
        self.backend.forget()
        self.ledger.write_to(Journal(self.ledger.journal.directory, self.backend.storable_options))
        self._begin()
        for entry in self.ledger.live.values():
            if entry.track.verdict:
                self.poller.surveyor.stager.resume(entry)


def _tell_site(url: ServiceURL, hook: Callable[..., object], entry: Entry, info: JobInfo) -> None:
    courier.post(entry, partial(hook, job_id=entry.native_id and join_id(url, entry.native_id), info=info))


def _after_fork() -> None:
    for engine in list(_engines):
        engine._forked()


def _at_exit() -> None:
    for engine in list(_engines):
        engine.sender.warn_of_unsent()
        # A call that hangs in the tracking thread must not hold up the exit.
        if engine.lock.acquire(timeout=0.5):
            engine._thread = None
            engine.ledger.journal.try_flush()
            engine.lock.release()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
