"""Finds the job manager that has a job. One serves all of a user's jobs; it may exit, and the next has another port."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from anyjob import AuthenticationFailed, Error, TryLater
from anyjob.adaptor import JobRef, Refusals
from anyjob.kit import batches, in_turn
from anyjob_gram.messages import (
    COMMIT,
    NO_STATE_FILE,
    TOO_LATE,
    UNKNOWN_JOB,
    WAITING_FOR_COMMIT,
    Address,
    Contact,
    Reply,
    contact_in,
)
from anyjob_gram.wire import Wire
from anyjob_rsl import Relation, conjunction

# It is never committed, so it never runs. A job manager that is started for it takes up all the user's jobs.
_KNOCK = conjunction([Relation("executable", "/bin/true"), Relation("two_phase", 5)])


class Handle(NamedTuple):
    contact: Contact | None
    expires: int
    """When the job's proxy does, in seconds since 1970."""

    @classmethod
    def read(cls, text: str) -> "Handle":
        contact, _, expires = text.partition(" ")
        return cls(contact_in(contact), int(expires or 0))

    def __str__(self) -> str:
        return f"{self.contact} {self.expires}"


class Found(NamedTuple):
    contact: Contact
    reply: Reply


class Managers:
    """Lives for one call of the adaptor, in which it goes to the gatekeeper once and to a dead address once."""

    def __init__(self, wire: Wire, submit: Callable[[str], str], ask: Callable[[Contact, str], str]) -> None:
        self._wire = wire
        self._submit = submit
        self._ask = ask
        self._current: Address | Error | None = None
        self._silent: dict[Address, Error] = {}

    def create(self, rsl: str) -> Contact:
        """A job that waits for its commit."""
        return self._contact(Reply(self._submit(rsl)))

    def ask(self, contact: Contact, query: str) -> Reply:
        if contact.manager in self._silent:
            raise self._silent[contact.manager]
        try:
            return Reply(self._ask(contact, query))
        except (TryLater, AuthenticationFailed) as error:
            self._silent[contact.manager] = error
            raise

    def find(self, job: JobRef, query: str = "status") -> Found | None:
        """None if the user's job manager does not know the job."""
        if not (path := _path(job)):
            return None
        if last_seen := Handle.read(job.handle).contact:
            # By now the port may be another user's, or belong to the job manager of another service.
            with suppress(TryLater, AuthenticationFailed):
                reply = self.ask(contact := Contact(last_seen.manager, path), query)
                if reply.refusal != UNKNOWN_JOB:
                    return Found(contact, reply)
        reply = self.ask(contact := Contact(self._current_manager(), path), query)
        return None if reply.refusal == UNKNOWN_JOB else Found(contact, reply)

    def restart(self, job: JobRef) -> Found | None:
        """For a job that `find` does not, in case its state file is left. For any other it would crash the manager."""
        if not (path := _path(job)):
            return None
        old = Contact(self._current_manager(), path)
        reply = Reply(self._submit(conjunction([Relation("restart", str(old))])))
        if reply.status == NO_STATE_FILE:
            return None
        self.ask(contact := self._contact(reply), COMMIT)
        return Found(contact, self.ask(contact, "status"))

    def commit(self, jobs: Sequence[JobRef]) -> Refusals:
        """If a job is past its start, or lost, its status will tell."""
        return [_refusal(*found) if isinstance(found, Found) else found for found in self._find_each(jobs, COMMIT)]

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        places = self._find_each(jobs, "status")
        refusals: dict[Contact, Error | None] = {}
        for some in batches([found.contact for found in places if isinstance(found, Found)], 50):
            try:
                refusals |= {to: _refusal(to, Reply(text)) for to, text in self._wire.cancel(some).items()}
            except Error as error:
                refusals |= dict.fromkeys(some, error)
        return [refusals.get(found.contact) if isinstance(found, Found) else found for found in places]

    def _find_each(self, jobs: Sequence[JobRef], query: str) -> list[Found | Error | None]:
        return in_turn(jobs, lambda job: self.find(job, query), halts=lambda _: False)

    def _contact(self, reply: Reply) -> Contact:
        if reply.status not in (0, WAITING_FOR_COMMIT):
            raise reply.error(reply.status, self._wire.gatekeeper)
        if reply.contact is None:
            raise TryLater(f"{self._wire.gatekeeper} did not say where the job's manager is.")
        return reply.contact

    def _current_manager(self) -> Address:
        if self._current is None:
            try:
                self._current = self.create(_KNOCK).manager
                self._silent.pop(self._current, None)
            except Error as error:
                self._current = error
        if isinstance(self._current, Error):
            raise self._current
        return self._current


def _refusal(contact: Contact, reply: Reply) -> Error | None:
    return None if reply.refusal in (0, TOO_LATE, UNKNOWN_JOB) else reply.error(reply.refusal, contact.manager)


def _path(job: JobRef) -> str:
    """A whole contact, as Globus's own tools print it, serves as a native id too. Only its path is used."""
    match = re.fullmatch("(?:https://[^/]+/)?([0-9]{1,20}/[0-9]{1,20})/?", job.native_id)
    return match[1] if match else ""
