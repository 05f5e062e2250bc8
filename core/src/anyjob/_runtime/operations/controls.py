"""Cancel, suspend and the other calls that change accepted jobs."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, IncorrectState, SubmissionInDoubt, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime import waiting
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group, note_canceled
from anyjob._runtime.track import Track

Refused = dict[Entry, Error]
_SETTLE = 10.0
_WITHDRAWN = Track(JobInfo(State.CANCELED, cause=Cause.CANCELED_BY_USER), canceled=True)


class Control(NamedTuple):
    method: str
    capability: Capability
    fits: Callable[[JobInfo], bool]
    done: Callable[[JobInfo, JobInfo], bool] | None = None
    """From the status before and the status now: has the call shown its effect? None if it shows none."""


def _waits(info: JobInfo) -> bool:
    return info.phase in (Phase.QUEUED, Phase.HELD)


def _executes(info: JobInfo) -> bool:
    return info.phase is Phase.EXECUTING


def _is_suspended(info: JobInfo) -> bool:
    return info.state is State.SUSPENDED


def _is_held(info: JobInfo) -> bool:
    return info.phase is Phase.HELD


def _has_started(info: JobInfo) -> bool:
    return _executes(info) or _is_suspended(info)


SUSPEND = Control("suspend", Capability.SUSPEND, _executes, lambda _, now: _is_suspended(now))
RESUME = Control("resume", Capability.SUSPEND, _is_suspended, lambda _, now: not _is_suspended(now))
HOLD = Control("hold", Capability.HOLD, _waits, lambda _, now: now.phase is not Phase.QUEUED)
RELEASE = Control("release", Capability.HOLD, _is_held, lambda _, now: not _is_held(now))
SIGNAL = Control("signal", Capability.SIGNAL, _has_started)
ALTER = Control("alter", Capability.ALTER, lambda info: _waits(info) or _has_started(info), lambda *_: True)
REQUEUE = Control("requeue", Capability.REQUEUE, _has_started, lambda was, now: now.attempts > was.attempts)


def apply(engine: Engine, control: Control, entries: Sequence[Entry], *arguments: Any, strict: bool) -> Refused:
    """Acts on the jobs whose state fits, and waits a while for the effect. If `strict`, all must fit."""
    engine.backend.require(control.capability, f"{control.method} jobs")
    # A job that seems to wait may have started since, and some back ends kill a running job that is held.
    if control is HOLD or not all(control.fits(entry.track.info) for entry in entries):
        engine.refresh(entries)
    before = {e: e.track.info for e in entries if e.native_id is not None and control.fits(e.track.info)}
    if strict and (unfit := next((entry for entry in entries if entry not in before), None)):
        raise IncorrectState(f"Cannot {control.method} a job that is {unfit.track.info.summary}.")
    with engine.calling():
        refused = _call(engine, control.method, list(before), *arguments)
        asked = [entry for entry in before if entry not in refused and control.done]
        if control.done:
            for entry in asked:
                engine.poller.expect([entry], partial(control.done, before[entry]))
    deadline = time.monotonic() + _SETTLE
    if asked:
        engine.attend(deadline)
    for entry in asked:
        waiting.until(lambda entry=entry: not engine.poller.expects(entry), deadline)  # type: ignore[misc]
    if control is HOLD:
        too_late = IncorrectState("It started before the hold took effect.")
        refused |= {entry: too_late for entry in asked if strict and not _waits(entry.track.info)}
    if control is ALTER:
        unsent = IncorrectState("It has not been sent yet. Alter it once it has, or cancel it.")
        refused |= {entry: unsent for entry in entries if entry.native_id is None and not entry.final}
    return refused


def change(engine: Engine, group: Group, *, slot_limit: int | None = None, paused: bool | None = None) -> None:
    """Change what holds for a submission as a whole."""
    with engine.calling():
        live = [entry.ref() for entry in group.entries.values() if entry.native_id is not None and not entry.final]
        if slot_limit and live and Capability.SLOT_LIMIT in engine.backend.capabilities:
            engine.backend.call("set_slot_limit", live, slot_limit)
        group.submission = group.submission._replace(slot_limit=slot_limit or group.submission.slot_limit)
        group.paused = group.paused if paused is None else paused
        engine.ledger.journal.changed(group)
        engine.ledger.journal.try_flush()
        engine.sender.stir(group)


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
            refused |= _call(engine, "cancel", accepted)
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
    deadline = time.monotonic() + _SETTLE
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


def _call(engine: Engine, method: str, entries: Sequence[Entry], *arguments: Any) -> Refused:
    refusals = engine.backend.call_each(method, [entry.ref() for entry in entries], *arguments)
    return {entry: refusal for entry, refusal in zip(entries, refusals, strict=True) if refusal}
