"""A user's submit call, from vetted descriptions until the jobs are out or left to the sender."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from anyjob._model import values
from anyjob._model.address import join_id
from anyjob._model.description import JobDescription, checked
from anyjob._model.errors import (
    BadParameter,
    Error,
    IncorrectState,
    NoSuccess,
    NotSupported,
    SubmissionInDoubt,
    TryLater,
)
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group
from anyjob._runtime.operations import attaching, vetting
from anyjob._runtime.plugins import options
from anyjob._runtime.plugins.presets import overlaid
from anyjob._runtime.sending.sender import Pending
from anyjob.adaptor import Submission


def submit(
    engine: Engine,
    entries: Sequence[Entry],
    *,
    bulk: bool,
    key: str | None = None,
    slot_limit: int | None = None,
    directory: str | None = None,
    merged: bool = False,
) -> Group:
    """Returns the submission, which is an earlier one if that has the same key."""
    if engine.closed:
        raise IncorrectState(f"The service {engine.url} is closed. Open a new one to submit more jobs.")
    key = None if key is None else checked("key", key, values.word)
    slot_limit = None if slot_limit is None else checked("slot_limit", slot_limit, values.count)
    tasks = [(entry.index, entry.description) for entry in entries if entry.description]
    vetting.refuse_collisions(() if merged else tasks)
    distinct = list({id(description): description for _, description in tasks}.values())
    with engine.calling():
        if entries and entries[0].group is not None:
            raise IncorrectState("A job can be run only once. Create another from its description.")
        gates = [engine.gates.of(after) for after in {description.after for description in distinct} if after]
        name = engine.ledger.journal.new_name()
        submission = Submission(
            name, directory or vetting.current_directory(), len(distinct) == 1 and not merged, slot_limit, merged=merged
        )
        group = Group(submission, datetime.now(UTC), bulk, key)
        group.senders[engine.ledger.journal.client] = engine.ledger.journal.process
        group.profile = engine.backend.options["profile"]
        group.entries = {entry.index: entry for entry in entries}
        loads = engine.ledger.loads
        earlier = _register(engine, group)
        fresh = engine.ledger.loads > loads
        if not (earlier or group).is_over:
            engine.index.mark((earlier or group).submission.id)
    if earlier:
        _require_same(earlier, group)
        engine.allow_fetching([earlier])
        attaching.update(engine, [earlier] * fresh)
    _send(engine, earlier or group)
    del gates  # Held until here, so that the predecessors are looked up once.
    return earlier or group


def submit_again(
    engine: Engine, entries: Sequence[Entry], changes: Mapping[str, Any], like: Group | None = None
) -> Group:
    """New jobs from some of one submission's, with the same indices and relative to the same directory."""
    if live := next((entry for entry in entries if not entry.final), None):
        raise IncorrectState(f"Only a job that has ended can be rerun, and this is {live.track.info.summary}.")
    group = like or entries[0].group
    if any(entry.description is None for entry in entries):
        raise NotSupported("The job was submitted by other means, so its description is not known.")
    bulk = bool(like or (group and group.is_array))
    old = {id(entry.description): entry.description for entry in entries if entry.description}
    changed = vetting.vetted(
        engine.backend, [JobDescription(**overlaid(job.given, changes)) for job in old.values()], bulk=bulk
    )
    new = dict(zip(old, changed, strict=True))
    return submit(
        engine,
        [Entry(new[id(entry.description)], None, entry.index * bulk) for entry in entries],
        bulk=bulk,
        slot_limit=like.submission.slot_limit if like else None,
        directory=group.submission.directory if group else None,
    )


def _register(engine: Engine, group: Group) -> Group | None:
    """Write the submission down, unless its key belongs to an earlier one. That one is then returned."""
    ledger, name = engine.ledger, group.submission.id
    key = None if group.key is None else engine.backend.key(group.key)
    owner = key and key.submission()
    if not owner:
        ledger.journal.submitted(group)
        if key:
            ledger.journal.flush(durable=True)
            owner = key.bind(name)
    if owner and owner != name:
        if earlier := ledger.load(owner):
            return earlier
        raise NoSuccess(f"The key {group.key!r} has been used, and the record of its jobs is gone. Choose another.")
    ledger.groups[name] = group
    for entry in group.entries.values():
        entry.group = group
    return None


def _require_same(earlier: Group, group: Group) -> None:
    difference = None
    if earlier.bulk != group.bulk or list(earlier.entries) != list(group.entries):
        difference = "other jobs" if group.bulk else "bulk work"
    else:
        for index, entry in group.entries.items():
            old, new = earlier.entries[index].description, entry.description
            if old and new and old != new:
                names = sorted(
                    name for name in old.given.keys() | new.given.keys() if getattr(old, name) != getattr(new, name)
                )
                difference = f"another description, which differs in {', '.join(names)}"
                break
    if difference:
        raise BadParameter(f"The key {group.key!r} was used for {difference}. Choose a new key for new work.")


def _send(engine: Engine, group: Group) -> None:
    """Raises only if that loses nothing: once some jobs are out, the rest are the sender's to retry."""
    engine.attended.clear()
    with engine.lock:
        pending = engine.sender.begin(group)
    try:
        error = _persist(engine, pending)
    except BaseException:
        with engine.tending():
            pending.dispatch.take_stock()
            engine.sender.abandon(pending, NoSuccess("The submit was interrupted."))
        raise
    if error:
        raise error


def _persist(engine: Engine, pending: Pending) -> Error | None:
    deadline = None
    while True:
        with engine.calling():
            if pending.abandoned_for:  # By another thread with the same key.
                return pending.abandoned_for
            engine.sender.attempt(pending)
            if pending.trouble and deadline is None:
                deadline = time.monotonic() + options.seconds(engine.backend.options, "submit_timeout")
            passing = isinstance(pending.trouble, TryLater | SubmissionInDoubt) and not engine.sender.hopeless(pending)
            if pending.waits_for_room or not passing or pending.retry_at > (deadline or 0):
                return _conclude(engine, pending)
        time.sleep(max(pending.retry_at - time.monotonic(), 0))


def _conclude(engine: Engine, pending: Pending) -> Error | None:
    dispatch = pending.dispatch
    group = dispatch.group
    out = sum(entry.native_id is not None for entry in group.entries.values())
    if dispatch.finished:
        if out or not group.rejections:
            return None
        if group.key is not None:  # Nothing ran, so the mended description may use the key again.
            engine.backend.key(group.key).free()
        return next(iter(group.rejections.values()))
    if pending.trouble is None or pending.waits_for_room or (out and not engine.sender.hopeless(pending)):
        engine.sender.backlog[group] = pending
        return None
    engine.sender.abandon(pending, trouble := pending.trouble)
    accepted = f" {out} others were accepted, as the array {join_id(engine.url, group.submission.id)}."
    return type(trouble)(f"{trouble}{accepted}") if out else trouble
