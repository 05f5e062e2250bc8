"""Finds a service's submissions again in the store."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any, TypedDict, Unpack

from anyjob._model import values
from anyjob._model.description import checked
from anyjob._model.errors import BadParameter, suggest
from anyjob._model.states import State
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry, Group
from anyjob._runtime.operations import attaching
from anyjob._runtime.store.keys import was_made


class Filters(TypedDict, total=False):
    state: State | str | Collection[State | str] | None
    name: str | None
    queue: str | None
    key: str | None
    since: datetime | str | None
    """Submitted at or after this time."""
    until: datetime | str | None


def _states(given: Any) -> frozenset[State]:
    names = [name.upper() for name in values.words(list(given) if isinstance(given, set | frozenset) else given)]
    for name in names:
        if name not in State.__members__:
            raise BadParameter(f"there is no state {name!r}. {suggest(name, map(str.lower, State.__members__))}")
    return frozenset(State[name] for name in names)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["name", "queue", "key"], values.word),
    **dict.fromkeys(["since", "until"], values.moment),
    "state": _states,
}


def select(engine: Engine, *, bulk_only: bool, **filters: Unpack[Filters]) -> dict[Group, list[Entry]]:
    """The submissions that have matching jobs, oldest first, each with those jobs."""
    for unknown in filters.keys() - _CHECKS.keys():
        raise BadParameter(f"There is no filter {unknown!r}. {suggest(unknown, _CHECKS)}")
    wanted = {name: checked(name, value, _CHECKS[name]) for name, value in filters.items() if value is not None}
    with engine.lock:
        groups = list(_groups(engine, wanted, bulk_only))
        engine.ledger.catch_up(groups)
    attaching.update(engine, groups)

    states, name, queue = wanted.get("state", frozenset(State)), wanted.get("name"), wanted.get("queue")

    def matches(entry: Entry) -> bool:
        info, job = entry.track.info, entry.description
        named = name is None or (job is not None and job.name == name)
        return info.state in states and named and (queue is None or (info.queue or (job and job.queue)) == queue)

    selected = {group: list(filter(matches, group.entries.values())) for group in groups}
    return {group: entries for group, entries in selected.items() if entries}


def _groups(engine: Engine, wanted: dict[str, Any], bulk_only: bool) -> Iterable[Group]:
    engine.ledger.journal.try_flush()
    headers = engine.ledger.history.headers()
    since, until = (wanted[name].timestamp() if name in wanted else None for name in ("since", "until"))
    keys = engine.backend.store.keys(engine.url)
    for name, header in sorted(headers.items(), key=lambda item: item[1]["time"]):
        timely = (since is None or header["time"] >= since) and (until is None or header["time"] <= until)
        key, array = header["key"], header["bulk"] and not header.get("merged")
        if timely and (array or not bulk_only) and wanted.get("key", key) == key and was_made(keys, name, key):
            yield from filter(None, [engine.ledger.load(name, read=False)])
