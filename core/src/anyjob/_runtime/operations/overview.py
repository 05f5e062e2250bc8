"""What has been submitted, over all services."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from anyjob._model.address import ServiceURL
from anyjob._model.errors import Error
from anyjob._model.summary import Summary
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Group
from anyjob._runtime.log import log
from anyjob._runtime.operations import attaching
from anyjob._runtime.store.index import RECENT, Index, ended_at, summaries
from anyjob._runtime.store.journal import Journal
from anyjob._runtime.store.keys import Key
from anyjob._runtime.store.layout import Store
from anyjob._runtime.store.ledger import Ledger


def overview(only: ServiceURL | None, options: Mapping[str, Any], *, everything: bool, refresh: bool) -> list[Summary]:
    store = Store()
    rows: list[tuple[float, Summary]] = []
    for url in [url for url in store.services() if only in (None, url)]:
        index = Index(store, url)
        # Listed first: whatever loses its mark from now on has been put among the recent before.
        marked = set(index.marked())
        groups = list(_stored(store, url, None if everything else sorted(marked), options, refresh))
        rows += [] if everything else index.recent(but=marked)
        rows += [(when, row) for group in groups for when in [ended_at(group)] for row in summaries(url, group)]
        if over := [group for group in groups if group.submission.id in marked and group.is_over]:
            index.fold(over)
    ended = [row for _, row in sorted(rows, key=lambda pair: pair[0]) if row.state.final]
    live = [row for _, row in rows if not row.state.final]
    return sorted(live + (ended if everything else ended[-RECENT:]), key=lambda row: row.submitted)


def _stored(
    store: Store, url: ServiceURL, names: Sequence[str] | None, given: Mapping[str, Any], refresh: bool
) -> Iterator[Group]:
    """Only submissions with live jobs need their adaptor, and each set of options one connection."""
    ledger = Ledger(Journal(store.journals(url), {}))
    names = list(ledger.history.headers()) if names is None else names
    ledger.history.read(names)
    live: dict[str, list[Group]] = {}
    for group in filter(None, [ledger.load(name, read=False) for name in names]):
        # A submission that lost the race for its key, or gave it up, was never made.
        if group.key is not None and Key(store.keys(url), group.key).submission() != group.submission.id:
            continue
        if group.is_over:
            yield group
        else:
            live.setdefault(repr(ledger.history.options(group.submission.id)), []).append(group)
    for groups in live.values():
        options = {**ledger.history.options(groups[0].submission.id), **given}
        yield from (refresh and _refreshed(url, options, groups)) or map(_as_stale, groups)


def _refreshed(url: ServiceURL, options: Mapping[str, Any], stored: Sequence[Group]) -> list[Group]:
    names = [group.submission.id for group in stored]
    try:
        with closing(Engine(url, options)) as engine:
            engine.ledger.history.read(names)
            groups = list(filter(None, [engine.ledger.load(name, read=False) for name in names]))
            attaching.update(engine, groups)
            return groups
    except Error as error:
        log().warning("The jobs on %s are shown as they were last recorded: %s", url, error)
        return []


def _as_stale(group: Group) -> Group:
    for entry in group.entries.values():
        if not entry.final:
            entry.track = entry.track._replace(info=replace(entry.track.info, stale=True))
    return group
