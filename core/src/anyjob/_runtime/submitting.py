"""A user's submit call, from checking the descriptions until the jobs are out or left to the sender."""

import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from anyjob._model.description import INDEX, JobDescription
from anyjob._model.errors import BadParameter, IncorrectState, NotSupported, SubmissionInDoubt, TryLater
from anyjob._runtime import options
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group
from anyjob.adaptor import Submission


def check(engine: Engine, descriptions: Sequence[JobDescription], *, bulk: bool) -> None:
    supported = engine.backend.kind.fields | {"executable"}
    for description in descriptions:
        if not isinstance(description, JobDescription):
            raise BadParameter(f"Expected a JobDescription, not {type(description).__name__}.")
        if not description.given.keys() <= supported:
            unsupported = ", ".join(sorted(description.given.keys() - supported))
            raise NotSupported(f"{engine.url.scheme}:// does not support {unsupported}. Leave that out.")
        if not bulk and description.uses_index:
            raise BadParameter(f"{INDEX} stands for a task's index, and a single job has none. Submit an array.")


def submit(
    engine: Engine, entries: Sequence[Entry], *, bulk: bool, uniform: bool, slot_limit: int | None = None
) -> Group:
    if engine.closed:
        raise IncorrectState(f"The service {engine.url} is closed. Open a new one to submit more jobs.")
    try:
        directory = os.getcwd()
    except OSError as error:
        raise BadParameter(f"The current directory cannot be used: {error.strerror}. Change to another.") from None
    with engine.calling():
        name = engine.ledger.journal.new_name()
        group = Group(Submission(name, directory, uniform, slot_limit), datetime.now(UTC), bulk)
        for entry in entries:
            entry.group = group
            group.entries[entry.index] = entry
        engine.ledger.groups[name] = group
        engine.ledger.journal.submitted(group)
    _send(engine, group)
    return group


def _send(engine: Engine, group: Group) -> None:
    """Raises only if that loses nothing: once some jobs are out, the rest are the sender's to retry."""
    sender = engine.sender
    pending = sender.begin(group)
    deadline = None
    while True:
        with engine.calling():
            sender.attempt(pending)
            trouble = pending.trouble
            if trouble and deadline is None:
                deadline = time.monotonic() + options.seconds(engine.backend.options, "submit_timeout")
            passing = isinstance(trouble, TryLater | SubmissionInDoubt) and not sender.hopeless(pending)
            if pending.waits_for_room or not passing or pending.retry_at > (deadline or 0):
                some_out = any(entry.native_id is not None for entry in group.entries.values())
                if pending.dispatch.finished:
                    trouble = None if some_out else pending.dispatch.rejection
                elif pending.waits_for_room or (some_out and passing):
                    sender.backlog[group], trouble = pending, None
                if trouble:
                    raise trouble
                return
        time.sleep(max(pending.retry_at - time.monotonic(), 0))
