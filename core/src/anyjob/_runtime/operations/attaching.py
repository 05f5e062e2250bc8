"""Finds a job again by its id, in any process."""

from collections.abc import Mapping, Sequence
from typing import Any

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.errors import DoesNotExist, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Phase, State
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group
from anyjob._runtime.store.history import History
from anyjob._runtime.store.layout import Store
from anyjob._runtime.track import Track
from anyjob.adaptor import Absent, JobRef, Unreachable

_histories: dict[str, History] = {}
_engines: dict[tuple[object, ...], Engine] = {}


def history_of(url: ServiceURL) -> History:
    directory = Store().journals(url)
    return _histories.setdefault(directory, History(directory))


def engine_for(url: ServiceURL, native_id: str, given: Mapping[str, Any]) -> Engine:
    """A service with the options that the job was submitted under."""
    owner = (history := history_of(url)).owner(native_id)
    return engine_with(url, {**(history.options(owner[0]) if owner else {}), **given})


def engine_with(url: ServiceURL, options: Mapping[str, Any]) -> Engine:
    """Shared by all who attach."""
    key = Store().journals(url), repr(sorted(options.items()))
    return _engines.get(key) or _engines.setdefault(key, Engine(url, options))


def attach(engine: Engine, native_id: str) -> Entry:
    with engine.lock:
        loads = engine.ledger.loads
        entry = engine.ledger.find(native_id)
        fresh = engine.ledger.loads > loads
    if entry is None:
        return _attach_foreign(engine, native_id)
    if entry.group:
        engine.allow_fetching([entry.group])
    if entry.group and fresh:
        update(engine, [entry.group])
    return entry


def attach_submission(engine: Engine, name: str, *, array: bool = False) -> Group:
    with engine.lock:
        engine.ledger.journal.try_flush()
        fresh = name not in engine.ledger.groups
        group = engine.ledger.load(name)
        if group is None or (array and not group.bulk):
            kind = "array" if array else "job"
            raise DoesNotExist(f"There is no {kind} {join_id(engine.url, name)} in {engine.backend.store.root}.")
        engine.ledger.catch_up([group])
    engine.allow_fetching([group])
    update(engine, [group] if fresh else [])
    return group


def update(engine: Engine, groups: Sequence[Group]) -> None:
    """Bring submissions from the store up to date. In an outage their jobs are merely stale."""
    entries = [entry for group in groups for entry in group.entries.values() if not entry.final]
    try:
        for group in dict.fromkeys(entry.group for entry in entries if entry.token and entry.native_id is None):
            if group and engine.sender.may_settle(group):
                with engine.calling():
                    engine.sender.settle(group)
        if entries and next(engine.attachments) > 2:
            _adopt_all(engine)
        engine.refresh(entries, fresh=True)
    except TryLater as error:
        with engine.lock:
            sent = list(engine.ledger.live.values())  # Those just adopted too, as nobody will ask for them again.
            engine.poller.surveyor.apply(sent, [Unreachable(str(error))] * len(sent))


def _adopt_all(engine: Engine) -> None:
    """Someone is attaching in a loop. One status call then serves for all that they can come to."""
    with engine.lock:
        for name in engine.ledger.history.headers():
            engine.ledger.load(name, read=False)


def _attach_foreign(engine: Engine, native_id: str) -> Entry:
    """A job that the store does not know: submitted by other means, or from another machine."""
    with engine.calling():
        (report,) = engine.backend.call_each("status", [JobRef(native_id)])
        if isinstance(report, Unreachable):
            raise TryLater(report.reason)
        if isinstance(report, Absent):
            raise DoesNotExist(
                f"There is no job {join_id(engine.url, native_id)}: neither the back end nor the store in "
                f"{engine.backend.store.root} knows it. Check the id, and that ANYJOB_HOME is as it was."
            )
        entry = Entry(None)
        entry.native_id = native_id
        engine.ledger.commit([(entry, Track(JobInfo(State.RUNNING, phase=Phase.QUEUED, attempts=1)))])
        engine.poller.surveyor.apply([entry], [report])
        engine.poller.sent([entry])
        return entry
