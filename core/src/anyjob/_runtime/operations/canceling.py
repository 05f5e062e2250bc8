"""Cancels jobs, whether they have been accepted, are in doubt or are yet to be sent."""

import time
from collections.abc import Sequence
from contextlib import nullcontext

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, IncorrectState, SubmissionInDoubt, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, State
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group, note_canceled
from anyjob._runtime.operations.controls import SETTLE, Refused, ask_each
from anyjob._runtime.track import Track

_WITHDRAWN = Track(JobInfo(State.CANCELED, cause=Cause.CANCELED_BY_USER), canceled=True)


def cancel(engine: Engine, entries: Sequence[Entry]) -> Refused:
    """Returns at once: a job stays live until the back end confirms."""
    unsent: dict[Group | None, list[Entry]] = {}
    for entry in entries:
        if entry.native_id is None and not entry.final:
            unsent.setdefault(entry.group, []).append(entry)
    refused: Refused = {}
    for group, some in unsent.items():
        if trouble := _withdraw(engine, group, some):
            refused |= {entry: trouble for entry in some if entry.native_id is None and not entry.final}
    if not (live := [entry for entry in entries if not entry.final and entry not in refused]):
        return refused
    try:
        with engine.calling():
            accepted = [entry for entry in live if entry.native_id is not None and not entry.final]
            refused |= ask_each(engine, "cancel", accepted)
            asked = [entry for entry in accepted if entry not in refused]
            note_canceled(asked)
            engine.ledger.journal.note("canceled", asked)
            engine.ledger.journal.try_flush()
            engine.poller.expect(asked, lambda _: False)
            return refused
    except Error as error:
        return refused | dict.fromkeys(live, error)


def _withdraw(engine: Engine, group: Group | None, entries: Sequence[Entry]) -> Error | None:
    """End those of these jobs that are unsent, once nobody can be sending them and no doubt is left."""
    deadline = time.monotonic() + SETTLE
    while True:
        try:
            if group and any(entry.token and entry.native_id is None for entry in entries):
                with engine.calling():
                    if engine.sender.may_settle(group):
                        engine.sender.settle(group)
            key = engine.backend.key(group.key) if group and group.key is not None else None
            with engine.lock, key.leased() if key else nullcontext():
                engine.ledger.catch_up(filter(None, [group]))
                if group and not key and engine.sender.sent_by_another(group):
                    return IncorrectState(
                        "It has not been sent yet, and only the program that submitted it can cancel it."
                    )
                engine.ledger.commit(
                    [(entry, _WITHDRAWN) for entry in entries if entry.token is entry.native_id is None]
                )
            if all(entry.native_id is not None or entry.final for entry in entries):
                return None
            trouble: Error = SubmissionInDoubt("It is not known yet whether it was accepted.")
        except Error as error:
            trouble = error
        findable = isinstance(trouble, SubmissionInDoubt) and Capability.FIND in engine.backend.capabilities
        if not (findable or isinstance(trouble, TryLater)) or time.monotonic() > deadline:
            return trouble
        time.sleep(0.2)
