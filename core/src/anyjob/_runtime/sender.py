"""Keeps trying the submissions that could not be sent at once."""

import math
import time
from dataclasses import dataclass

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, QueueFull, SubmissionInDoubt
from anyjob._runtime.backend import Backend
from anyjob._runtime.dispatch import Dispatch
from anyjob._runtime.entries import Group
from anyjob._runtime.ledger import Ledger
from anyjob._runtime.log import log
from anyjob._runtime.poller import Poller


@dataclass
class Pending:
    dispatch: Dispatch
    trouble: Error | None = None
    failures: int = 0
    retry_at: float = 0.0
    ended_then: int = 0

    @property
    def waits_for_room(self) -> bool:
        return self.trouble is None or isinstance(self.trouble, QueueFull)


class Sender:
    def __init__(self, backend: Backend, ledger: Ledger, poller: Poller) -> None:
        self._backend = backend
        self._ledger = ledger
        self._poller = poller
        self.backlog: dict[Group, Pending] = {}

    def begin(self, group: Group) -> Pending:
        if group in self.backlog:
            return self.backlog.pop(group)
        return Pending(Dispatch(group, self._backend, self._ledger, self._poller.surveyor.gates, self._poller.sent))

    def settle(self, group: Group) -> None:
        """Find the jobs that a client which died left in doubt, and send nothing."""
        if group not in self.backlog:
            self.begin(group).dispatch.attempt(sending=False)

    def stir(self, group: Group) -> None:
        """Something that kept this submission's jobs back has changed."""
        if pending := self.backlog.get(group):
            pending.retry_at = 0

    def attempt(self, pending: Pending) -> None:
        pending.dispatch.room_freed(self._ledger.ended - pending.ended_then)
        pending.trouble = pending.dispatch.attempt()
        pending.ended_then = self._ledger.ended
        if pending.waits_for_room:
            pending.failures, pause = 0, self._backend.pace.idle
        else:
            pending.failures += 1
            pause = min(0.125 * 2 ** min(pending.failures, 20), self._backend.pace.idle)
        pending.retry_at = time.monotonic() + pause

    def hopeless(self, pending: Pending) -> bool:
        """Trying again cannot tell what became of a lost answer."""
        return isinstance(pending.trouble, SubmissionInDoubt) and Capability.FIND not in self._backend.capabilities

    def step(self) -> float:
        """Try what is due, and return the seconds until the next try."""
        full = False
        for group, pending in list(self.backlog.items()):
            freed = pending.waits_for_room and self._ledger.ended > pending.ended_then
            if full and isinstance(pending.trouble, QueueFull):
                # Those behind a submission that did not fit need not ask.
                pending.ended_then, pending.retry_at = (
                    self._ledger.ended,
                    time.monotonic() + self._backend.pace.idle,
                )
            elif freed or time.monotonic() >= pending.retry_at:
                self.attempt(pending)
                full = full or isinstance(pending.trouble, QueueFull)
                if pending.failures == 1:
                    log().warning("Some jobs have not been sent yet: %s", pending.trouble)
                if pending.dispatch.finished:
                    del self.backlog[group]
        return max(
            min((pending.retry_at for pending in self.backlog.values()), default=math.inf) - time.monotonic(),
            0,
        )

    def warn_of_unsent(self) -> None:
        backlog, self.backlog = self.backlog, {}
        for group in backlog:
            if unsent := sum(entry.native_id is None and not entry.final for entry in group.entries.values()):
                advice = f"Submit again with the key {group.key!r}" if group.key else "Give a key to be able"
                log().warning("%d jobs were never sent to %s. %s to send the rest.", unsent, self._backend.url, advice)
