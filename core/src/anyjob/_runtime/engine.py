"""Ties one service's parts together: one lock for all of them, and one thread while there is work."""

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.capability import Capability
from anyjob._model.errors import AuthenticationFailed, IncorrectState, NotSupported, TryLater
from anyjob._model.info import JobInfo
from anyjob._runtime import waiting
from anyjob._runtime.callbacks import courier
from anyjob._runtime.entries import Entry, Group
from anyjob._runtime.log import log
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.sending.sender import Sender
from anyjob._runtime.store.index import Index
from anyjob._runtime.store.journal import Journal
from anyjob._runtime.store.ledger import Ledger
from anyjob._runtime.tracking.dependencies import Gates
from anyjob._runtime.tracking.poller import Poller

_AFTER_SUBMIT = 0.05
_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Engine:
    def __init__(self, url: ServiceURL, options: Mapping[str, Any]) -> None:
        self.url = url
        self.backend = Backend(url, options)
        journal = Journal(self.backend.store.journals(url), self.backend.storable_options)
        self.ledger = Ledger(journal, tuple(partial(_tell_site, url, hook) for hook in self.backend.site.observers))
        self.index = Index(self.backend.store, url)
        self._folded_at = time.monotonic()
        self.gates = Gates(url, self.ledger)
        self.closed = False
        self.attachments = count(1)
        self._begin()
        _engines.add(self)

    def _begin(self) -> None:
        self.lock = threading.RLock()
        self.poller = Poller(self.backend, self.ledger, self.gates)
        self.sender = Sender(self.backend, self.ledger, self.poller)
        self._login_at = 0.0
        self._allowed: deque[Group] = deque()
        self._wake = threading.Event()
        self.attended = threading.Event()
        """Someone has begun to wait since the last submit."""
        self._thread: threading.Thread | None = None

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around a user's call that needs the back end. After `close`, it connects for just that long."""
        with self.tending():
            if self.backend.rejection:
                self.poller.try_again()
            self.backend.login()
            yield

    @contextmanager
    def tending(self) -> Iterator[None]:
        """Around a change that may leave work for the tracking thread."""
        with self.lock:
            try:
                yield
            finally:
                if not self.closed:
                    self._keep_tracking()
                elif self._thread is None:
                    self._disconnect()

    def ask(self, capability: Capability, wish: str, method: str, *arguments: object) -> Any:
        self.backend.require(capability, wish)
        with self.calling():
            return self.backend.call(method, *arguments)

    def attend(self, deadline: float) -> None:
        """Someone is about to wait, so tracking has to run, even after `close` or a rejected login.

        The tracking thread does the logging in, which may take longer than the caller wants to wait.
        """
        self.attended.set()
        patience = min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)
        if self._thread is None and self.lock.acquire(timeout=patience):
            try:
                if self.backend.rejection:
                    self.poller.try_again()
                self.backend.opened &= not self.backend.rejection
                self.backend.rejection, self._login_at = None, 0
                self._keep_tracking()
            finally:
                self.lock.release()

    def allow_fetching(self, groups: Iterable[Group]) -> None:
        """Takes no lock, which a waiter could not get in time. The tracking thread does the rest."""
        self._allowed.extend(group for group in groups if not group.fetching)
        self._wake.set()

    def expect_waiter(self, entries: Sequence[Entry], deadline: float) -> None:
        if live := [entry for entry in entries if not entry.final]:
            if any(entry.native_id is None and entry.group is None for entry in live):
                raise IncorrectState("The job has not been submitted, so it would never end. Call its run().")
            for group in {entry.group for entry in live if entry.group and entry.native_id is None}:
                group.stranded = False
                self.sender.awaited.add(group)
            self.allow_fetching({entry.group for entry in live if entry.group})
            self.attend(deadline)

    def wait_until(self, condition: Callable[[], object], entry: Entry, deadline: float) -> bool:
        """Raises rather than waits once `entry`, one of the jobs waited for, cannot end."""

        def stranded() -> bool:
            unsent = entry.native_id is None and entry.group is not None and entry.group.stranded
            return unsent or bool(entry.track.dead_end and not entry.track.canceled)

        while waiting.until(lambda: condition() or stranded() or self._thread is None, deadline) and not condition():
            if self.backend.rejection:
                raise self.backend.rejection
            if stranded():
                if reason := entry.track.dead_end:
                    raise NotSupported(reason)
                key = entry.group and entry.group.key
                advice = f"Submit again with the key {key!r}" if key else "Cancel them and submit them again"
                raise IncorrectState(
                    f"Some of these jobs never reached {self.url}, and nobody is sending them. {advice}."
                )
            if time.monotonic() >= deadline:
                break
            self.expect_waiter([entry], deadline)
        return bool(condition())

    def own_entries(self) -> list[Entry]:
        """The jobs that this process submitted, not those that it only attached to."""
        with self.lock:
            own = [g for name, g in self.ledger.groups.items() if name.startswith(self.ledger.journal.client)]
            return [entry for group in own for entry in group.entries.values()]

    def refresh(self, entries: Sequence[Entry], *, fresh: bool = False) -> None:
        while live := [entry for entry in entries if entry.native_id is not None and not entry.final]:
            with self.calling():
                pause = self.poller.refresh(live, fresh=fresh)
            if not pause:
                return
            time.sleep(pause)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            thread, self._thread = self._thread, None
            self._wake.set()
            self.attended.set()
            self.sender.warn_of_unsent()
            self._save()
            self._disconnect()
        waiting.notify()
        if thread:
            thread.join()

    def _save(self) -> None:
        if self.ledger.journal.try_flush() and self.ledger.closing:
            closing, self.ledger.closing = self.ledger.closing, set()
            self.index.fold(closing)
        self._folded_at = time.monotonic()

    def _disconnect(self) -> None:
        self.poller.start_over()
        self.backend.close()

    def _has_work(self) -> bool:
        return bool(self.ledger.live or self.sender.backlog or self.sender.awaited) and not self.backend.rejection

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
                wake.clear()
                try:
                    pause = self._step()
                except Exception:
                    log().exception("Tracking the jobs on %s went wrong, and will go on.", self.url)
                    pause = 5
                if not self._has_work():
                    self._thread = None
                    if self.closed:
                        self._disconnect()
                    waiting.notify()
                    return
            wake.wait(pause)
            # Each of a loop of submits wakes us. It should seldom have to hand over the lock, unless someone waits.
            self.attended.wait(max(self.poller.last_sent + _AFTER_SUBMIT - time.monotonic(), 0))
            time.sleep(0.001)  # The lock is not fair, and a user's call may be waiting for it.

    def _step(self) -> float:
        if time.monotonic() - self._folded_at > 10:
            self._save()
        while self._allowed:
            self.poller.surveyor.stager.allow(self._allowed.popleft())
        if not (self.backend.opened or self.backend.rejection) and time.monotonic() >= self._login_at:
            self._login_at = time.monotonic() + self.backend.pace.idle
            with suppress(TryLater, AuthenticationFailed):
                self.backend.login()
        pause = 0 if self.backend.rejection else self.poller.step()
        return 0 if self.backend.rejection else min(pause, self.sender.step())

    def _forked(self) -> None:
        """Unsent jobs stay the parent's business. The child writes a journal of its own."""
        self.backend.forget()
        self.ledger.write_to(Journal(self.ledger.journal.directory, self.backend.storable_options))
        self._begin()
        self.poller.start_over()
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
            engine._save()
            engine._disconnect()
            engine.lock.release()
    courier.finish()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
