"""Suspend, hold and the other calls that change live jobs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, IncorrectState
from anyjob._model.info import JobInfo
from anyjob._model.states import Phase, State
from anyjob._runtime import waiting
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group

Refused = dict[Entry, Error]
SETTLE = 10.0


class Control(NamedTuple):
    method: str
    capability: Capability
    fits: Callable[[JobInfo], bool]
    done: Callable[[JobInfo, JobInfo], bool] | None = None
    """From the status before and the status now: has the call shown its effect? None if it shows none."""
    looks_first: bool = False
    """A job's last status is not enough to go by."""
    missed: Callable[[Entry, bool], str | None] = lambda entry, strict: None
    """Afterwards: why a job that the back end has not refused is not as was wanted."""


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


def _started_first(entry: Entry, strict: bool) -> str | None:
    return "It started before the hold took effect." if strict and not _waits(entry.track.info) else None


def _unsent(entry: Entry, strict: bool) -> str | None:
    unsent = entry.native_id is None and not entry.final
    return "It has not been sent yet. Alter it once it has, or cancel it." if unsent else None


SUSPEND = Control("suspend", Capability.SUSPEND, _executes, lambda _, now: _is_suspended(now))
RESUME = Control("resume", Capability.SUSPEND, _is_suspended, lambda _, now: not _is_suspended(now))
# A job that seems to wait may have started since, and some back ends kill a running job that is held.
HOLD = Control("hold", Capability.HOLD, _waits, lambda _, now: now.phase is not Phase.QUEUED, True, _started_first)
RELEASE = Control("release", Capability.HOLD, _is_held, lambda _, now: not _is_held(now))
SIGNAL = Control("signal", Capability.SIGNAL, _has_started)
ALTER = Control(
    "alter", Capability.ALTER, lambda now: _waits(now) or _has_started(now), lambda *_: True, missed=_unsent
)
REQUEUE = Control("requeue", Capability.REQUEUE, _has_started, lambda was, now: now.attempts > was.attempts)


def apply(engine: Engine, control: Control, entries: Sequence[Entry], *arguments: Any, strict: bool) -> Refused:
    """Acts on the jobs whose state fits, and waits a while for the effect. If `strict`, all must fit."""
    engine.backend.require(control.capability, f"{control.method} jobs")
    if control.looks_first or not all(control.fits(entry.track.info) for entry in entries):
        engine.refresh(entries)
    before = {e: e.track.info for e in entries if e.native_id is not None and control.fits(e.track.info)}
    if strict and (unfit := next((entry for entry in entries if entry not in before), None)):
        raise IncorrectState(f"Cannot {control.method} a job that is {unfit.track.info.summary}.")
    with engine.calling():
        refused = ask_each(engine, control.method, list(before), *arguments)
        asked = [entry for entry in before if entry not in refused and control.done]
        if control.done:
            for entry in asked:
                engine.poller.expect([entry], partial(control.done, before[entry]))
    deadline = time.monotonic() + SETTLE
    if asked:
        engine.attend(deadline)
    for entry in asked:
        waiting.until(partial(engine.poller.is_settled, entry), deadline)
    return {e: IncorrectState(why) for e in entries if (why := control.missed(e, strict))} | refused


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


def ask_each(engine: Engine, method: str, entries: Sequence[Entry], *arguments: Any) -> Refused:
    refusals = engine.backend.call_each(method, [entry.ref() for entry in entries], *arguments)
    return {entry: engine.backend.heed(refusal) for entry, refusal in zip(entries, refusals, strict=True) if refusal}
