"""Finds a job again by its id, in any process."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.errors import DoesNotExist, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Phase, State
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry
from anyjob._runtime.history import History
from anyjob._runtime.store import Store
from anyjob._runtime.tracking import Track
from anyjob.adaptor import Absent, JobRef, Unreachable

_histories: dict[str, History] = {}
_engines: dict[tuple[object, ...], Engine] = {}


def engine_for(url: ServiceURL, native_id: str, given: Mapping[str, Any]) -> Engine:
    """A service with the options that the job was submitted under, shared by all who attach to it."""
    directory = Store().journals(url)
    history = _histories.setdefault(directory, History(directory))
    owner = history.owner(native_id)
    header = history.header(owner[0]) if owner else None
    options = {**(header["options"] if header else {}), **given}
    key = directory, repr(sorted(options.items()))
    return _engines.get(key) or _engines.setdefault(key, Engine(url, options))


def attach(engine: Engine, native_id: str) -> Entry:
    with engine.lock:
        engine.ledger.journal.try_flush()
        owner = engine.ledger.history.owner(native_id)
        known = owner is not None and owner[0] in engine.ledger.groups
        group = engine.ledger.load(owner[0]) if owner else None
        if group and known and group.entries[owner[1]].native_id is None:  # type: ignore[index]
            engine.ledger.catch_up([group])
    if group is None or owner is None:
        return _attach_foreign(engine, native_id)
    entry = group.entries[owner[1]]
    if not known:
        try:
            engine.refresh([entry], patient=False)
        except TryLater as error:
            with engine.lock:
                engine.poller.surveyor.apply([entry], [Unreachable(str(error))])
    return entry


def _attach_foreign(engine: Engine, native_id: str) -> Entry:
    """A job that the store does not know: submitted by other means, or from another machine."""
    with engine.calling():
        with suppress(KeyError):
            return engine.ledger.live[native_id]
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
        return entry
