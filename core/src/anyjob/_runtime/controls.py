"""Cancel, suspend and the other calls that change accepted jobs."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from anyjob._model.capability import Capability
from anyjob._model.errors import Error, IncorrectState, SubmissionInDoubt
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime import waiting
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry
from anyjob._runtime.tracking import Track

Refused = dict[Entry, Error]
_SETTLE = 10.0
_WITHDRAWN = Track(JobInfo(State.CANCELED, cause=Cause.CANCELED_BY_USER), canceled=True)


class Control(NamedTuple):
    method: str
    capability: Capability
    fits: Callable[[JobInfo], bool]
    done: Callable[[JobInfo, JobInfo], bool]
    """From the status before and the status now: has the call shown its effect?"""


SUSPEND = Control(
    "suspend",
    Capability.SUSPEND,
    fits=lambda info: info.phase is Phase.EXECUTING,
    done=lambda _, now: now.state is State.SUSPENDED,
)
RESUME = Control(
    "resume",
    Capability.SUSPEND,
    fits=lambda info: info.state is State.SUSPENDED,
    done=lambda _, now: now.state is not State.SUSPENDED,
)


def apply(engine: Engine, control: Control, entries: Sequence[Entry], *arguments: Any, strict: bool) -> Refused:
    """Acts on the jobs whose state fits, and waits a while for the effect. If `strict`, all must fit."""
    engine.backend.require(control.capability, f"{control.method} jobs")
    if not all(control.fits(entry.track.info) for entry in entries):
        engine.refresh(entries)
    before = {e: e.track.info for e in entries if e.native_id is not None and control.fits(e.track.info)}
    if strict and (unfit := next((entry for entry in entries if entry not in before), None)):
        raise IncorrectState(f"Cannot {control.method} a job that is {unfit.track.info.summary}.")
    with engine.calling():
        refused = _call(engine, control.method, list(before), *arguments)
        asked = [entry for entry in before if entry not in refused]
        for entry in asked:
            engine.poller.expect([entry], lambda now, was=before[entry]: control.done(was, now))  # type: ignore[misc]
    engine.attend()
    deadline = time.monotonic() + _SETTLE
    for entry in asked:
        waiting.until(lambda e=entry: e.final or control.done(before[e], e.track.info), deadline)  # type: ignore[misc]
    return refused


def cancel(engine: Engine, entries: Sequence[Entry]) -> Refused:
    """Returns at once: a job stays live until the back end confirms."""
    with engine.lock:
        engine.ledger.commit([(entry, _WITHDRAWN) for entry in entries if entry.token is entry.native_id is None])
    if not (live := [entry for entry in entries if not entry.final]):
        return {}
    try:
        with engine.calling():
            accepted = [entry for entry in live if entry.native_id is not None and not entry.final]
            doubt = SubmissionInDoubt("It is not known yet whether the job was accepted. Cancel it again later.")
            refused: Refused = {entry: doubt for entry in live if entry.native_id is None and not entry.final}
            refused |= _call(engine, "cancel", accepted)
            asked = [entry for entry in accepted if entry not in refused]
            for entry in asked:
                entry.track = entry.track._replace(canceled=True)
            engine.ledger.journal.note("canceled", asked)
            engine.ledger.journal.try_flush()
            engine.poller.expect(asked, lambda _: False)
            return refused
    except Error as error:
        return dict.fromkeys(live, error)


def _call(engine: Engine, method: str, entries: Sequence[Entry], *arguments: Any) -> Refused:
    refusals = engine.backend.call_each(method, [entry.ref() for entry in entries], *arguments)
    return {entry: refusal for entry, refusal in zip(entries, refusals, strict=True) if refusal}
