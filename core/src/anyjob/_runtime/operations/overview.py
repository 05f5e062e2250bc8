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
from anyjob._runtime.store.keys import was_made
from anyjob._runtime.store.layout import Store
from anyjob._runtime.store.ledger import Ledger


def overview(only: ServiceURL | None, options: Mapping[str, Any], *, everything: bool, refresh: bool) -> list[Summary]:
    store = Store()
    rows: list[tuple[float, Summary]] = []
    for url in [url for url in store.services() if only in (None, url)]:
        index = Index(store, url)
        # Listed first: whatever loses its mark from now on has been put among the recent before.
        marked = set(index.marked())
        groups = list(_stored(store, url, marked, options, everything=everything, refresh=refresh))
        rows += [] if everything else index.recent(but=marked)
        rows += [(when, row) for group in groups for when in [ended_at(group)] for row in summaries(url, group)]
        if over := [group for group in groups if group.submission.id in marked and group.is_over]:
            index.fold(over)
    ended = [row for _, row in sorted(rows, key=lambda pair: pair[0]) if row.state.final]
    live = [row for _, row in rows if not row.state.final]
    return sorted(live + (ended if everything else ended[-RECENT:]), key=lambda row: row.submitted)


def _stored(
    store: Store, url: ServiceURL, marked: set[str], given: Mapping[str, Any], *, everything: bool, refresh: bool
) -> Iterator[Group]:
    """Only submissions that may have live jobs need their adaptor, and each set of options one connection."""
    ledger, keys = Ledger(Journal(store.journals(url), {})), store.keys(url)
    names = list(ledger.history.headers()) if everything else sorted(marked)
    ledger.history.read(names)
    live: dict[str, list[str]] = {}
    for name in names:
        if (header := ledger.history.header(name)) and was_made(keys, name, header["key"]):
            if name not in marked and (group := ledger.load(name, read=False)) and group.is_over:
                yield group
            else:
                live.setdefault(repr(header["options"]), []).append(name)
    for names in live.values():
        try:
            if refresh:
                yield from _refreshed(url, {**ledger.history.options(names[0]), **given}, names)
                continue
        except Error as error:
            log().warning("The jobs on %s are shown as they were last recorded: %s", url, error)
        yield from map(_as_stale, ledger.load_all(names))


def _refreshed(url: ServiceURL, options: Mapping[str, Any], names: Sequence[str]) -> list[Group]:
    with closing(Engine(url, options)) as engine:
        attaching.update(engine, groups := engine.ledger.load_all(names))
        return groups


def _as_stale(group: Group) -> Group:
    for entry in group.entries.values():
        if not entry.final:
            entry.track = entry.track._replace(info=replace(entry.track.info, stale=True))
    return group
