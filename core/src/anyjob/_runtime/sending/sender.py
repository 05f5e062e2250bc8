"""Keeps trying the submissions that could not be sent at once."""

import math
import time
import weakref
from dataclasses import dataclass

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, IncorrectState, QueueFull, SubmissionInDoubt
from anyjob._runtime import waiting
from anyjob._runtime.entries import Group
from anyjob._runtime.log import log
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.sending.dispatch import Dispatch
from anyjob._runtime.store.keys import is_gone
from anyjob._runtime.store.ledger import Ledger
from anyjob._runtime.tracking.poller import Poller


@dataclass
class Pending:
    dispatch: Dispatch
    trouble: Error | None = None
    failures: int = 0
    retry_at: float = 0.0
    ended_then: int = 0
    abandoned_for: Error | None = None
    """Set once the user has been told that the submit failed. Its doubts are still settled."""

    @property
    def waits_for_room(self) -> bool:
        return self.trouble is None or isinstance(self.trouble, QueueFull)


class Sender:
    def __init__(self, backend: Backend, ledger: Ledger, poller: Poller) -> None:
        self._backend = backend
        self._ledger = ledger
        self._poller = poller
        self.backlog: dict[Group, Pending] = {}
        self._pendings: weakref.WeakValueDictionary[str, Pending] = weakref.WeakValueDictionary()
        """One for each submission, which threads with the same key share."""
        self.awaited: set[Group] = set()
        """Submissions with unsent jobs that someone waits for."""
        self._follow_at = 0.0

    def begin(self, group: Group) -> Pending:
        group.stranded = False
        self.backlog.pop(group, None)
        return self._active(group) or self._new(group)

    def _active(self, group: Group) -> Pending | None:
        pending = self._pendings.get(group.submission.id)
        return pending if pending and not pending.abandoned_for else None

    def _new(self, group: Group) -> Pending:
        dispatch = Dispatch(group, self._backend, self._ledger, self._poller.surveyor.gates, self._poller.sent)
        pending = self._pendings[group.submission.id] = Pending(dispatch)
        return pending

    def abandon(self, pending: Pending, error: Error) -> None:
        pending.abandoned_for = error
        pending.dispatch.give_up(error)
        self._ledger.journal.left(pending.dispatch.group)
        self._ledger.journal.try_flush()
        if not pending.dispatch.finished and Capability.FIND in self._backend.capabilities:
            self.backlog[pending.dispatch.group] = pending

    def settle(self, group: Group) -> None:
        """Find the jobs that are in doubt, and send nothing."""
        (self.backlog.get(group) or self._active(group) or self._new(group)).dispatch.attempt(sending=False)

    def may_settle(self, group: Group) -> bool:
        """Settling can revoke a job, so it must not cross a live sender. With a key, the lease sees to that."""
        return group.key is not None or not self.sent_by_another(group)

    def sent_by_another(self, group: Group) -> bool:
        """Whether some other client may still be sending it."""
        others = group.senders.keys() - group.left - {self._ledger.journal.client}
        return any(
            not is_gone(group.senders[name], self._ledger.history.written_at(group.submission.id, name))
            for name in others
        )

    def stir(self, group: Group) -> None:
        """Something that kept this submission's jobs back has changed."""
        if pending := self.backlog.get(group):
            pending.retry_at = 0

    def attempt(self, pending: Pending) -> None:
        pending.dispatch.room_freed(self._ledger.ended - pending.ended_then)
        pending.trouble = pending.dispatch.attempt(sending=not pending.abandoned_for)
        if pending.abandoned_for:
            pending.dispatch.give_up(pending.abandoned_for)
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
        self._follow_others()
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
                if pending.dispatch.finished or self.hopeless(pending):
                    del self.backlog[group]
                if pending.trouble and self.hopeless(pending):
                    self.abandon(pending, pending.trouble)
        times = [pending.retry_at for pending in self.backlog.values()] + [self._follow_at] * bool(self.awaited)
        return max(min(times, default=math.inf) - time.monotonic(), 0)

    def _follow_others(self) -> None:
        """Someone waits for jobs that are not ours to send. See what has become of them."""
        if self.awaited and time.monotonic() >= self._follow_at:
            self._follow_at = time.monotonic() + 1
            groups = [group for group in list(self.awaited) if group not in self.backlog and not self._active(group)]
            # Asked first, as a sender's last words may come in between.
            deserted = {group for group in groups if not self.sent_by_another(group)}
            self._ledger.catch_up(groups)
            for group in groups:
                unsent = [entry for entry in group.entries.values() if entry.native_id is None and not entry.final]
                if group in deserted and not self.sent_by_another(group):
                    self.settle(group)
                    findable = Capability.FIND in self._backend.capabilities
                    group.stranded = bool(unsent) and not (findable and any(entry.token for entry in unsent))
                if group.stranded or not unsent:
                    self.awaited.discard(group)
            self._poller.sent(
                [entry for group in groups for entry in group.entries.values() if entry.native_id and not entry.final]
            )
            waiting.notify()

    def warn_of_unsent(self) -> None:
        backlog, self.backlog = self.backlog, {}
        for group, pending in backlog.items():
            pending.abandoned_for = IncorrectState("The service was closed.")
            self._ledger.journal.left(group)
            left = [entry for entry in group.entries.values() if entry.native_id is None and not entry.final]
            if doubtful := sum(entry.token is not None for entry in left):
                advice = "List its jobs before you submit them again."
                log().warning("%d jobs may or may not have reached %s. %s", doubtful, self._backend.url, advice)
            if unsent := len(left) - doubtful:
                advice = f"Submit again with the key {group.key!r}" if group.key else "Give a key to be able"
                log().warning("%d jobs were never sent to %s. %s to send the rest.", unsent, self._backend.url, advice)
