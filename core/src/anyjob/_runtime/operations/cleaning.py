"""Removes the records of finished jobs. All that one client submitted goes together, or stays."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from anyjob._model.address import ServiceURL, split_id
from anyjob._model.errors import Error
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Group, client_of
from anyjob._runtime.operations import attaching
from anyjob._runtime.store.history import History
from anyjob._runtime.store.keys import is_gone
from anyjob._runtime.store.layout import Store
from anyjob.adaptor import Cleans, JobRef


class Cleaned(NamedTuple):
    url: str
    removed: int
    """Jobs whose records are gone."""
    kept: int
    error: str | None = None
    """Why some records that were old enough had to stay."""


def clean(before: datetime, *, dry_run: bool) -> Iterator[Cleaned]:
    store = Store()
    for url in store.services():
        engines: dict[str, Engine] = {}
        try:
            yield _clean_service(url, store.journals(url), engines, before, dry_run)
        except Error as error:
            yield Cleaned(str(url), 0, 0, str(error))
        finally:
            for engine in engines.values():
                engine.close()


def _clean_service(
    url: ServiceURL, directory: str, engines: dict[str, Engine], before: datetime, dry_run: bool
) -> Cleaned:
    history = History(directory)
    clients: dict[str, list[Group]] = {}
    engine_of: dict[str, Engine] = {}
    for name, header in history.headers().items():
        if (options := repr(header["options"])) not in engines:
            engines[options] = Engine(url, header["options"])
            engines[options].ledger.history.headers()
        engine = engine_of[client_of(name)] = engines[options]
        with engine.lock:
            clients.setdefault(client_of(name), []).extend(filter(None, [engine.ledger.load(name, read=False)]))

    trouble = None
    for engine in engines.values():
        try:
            old = [
                g
                for client, groups in clients.items()
                for g in groups
                if engine_of[client] is engine and g.created < before
            ]
            attaching.update(engine, old)
        except Error as error:
            trouble = str(error)

    removed = 0
    history.headers()  # With the verdicts that have just been found.
    for together in _removable(clients, history, before):
        try:
            if not dry_run:
                for client in together:
                    _remove_files(engine_of[client], clients[client])
                for client in together:
                    _remove_records(engine_of[client], client, clients[client])
            removed += sum(len(group.entries) for client in together for group in clients[client])
        except Error as error:
            trouble = str(error)
    total = sum(len(group.entries) for groups in clients.values() for group in groups)
    return Cleaned(str(url), removed, total - removed, trouble)


def _is_over(group: Group, history: History, before: datetime) -> bool:
    """Unsent jobs count as over too, unless a key could still have them sent."""
    name, entries = group.submission.id, group.entries.values()
    if not all(entry.final or (entry.token is None and group.key is None) for entry in entries):
        return False
    # A verdict with no time of its own is as old as its record.
    verdicts = [details for event, details in history.events(name) if event == "ended"]
    latest = max([group.created.timestamp(), *(ended["info"].get("finished", ended["time"]) for ended in verdicts)])
    gone = all(is_gone(process, history.written_at(name, client)) for client, process in group.senders.items())
    return gone and latest < before.timestamp()


def _removable(clients: dict[str, list[Group]], history: History, before: datetime) -> list[set[str]]:
    """Clients that have sent each other's jobs share files on the target, so they go only together."""
    needed = set()
    bundles = {client: {client} for client in clients}
    for client, groups in clients.items():
        entries = [entry for group in groups for entry in group.entries.values()]
        if not all(_is_over(group, history, before) for group in groups):
            needed.add(client)
        for after in {entry.description.after for entry in entries if entry.description and not entry.final}:
            natives = [split_id(job_id)[1] for job_id in after]
            needed |= {client_of((history.owner(native) or (native,))[0]) for native in natives}
        for sender in {client_of(entry.token) for entry in entries if entry.token}:
            merged = bundles[client] | bundles.get(sender, {sender})
            bundles.update(dict.fromkeys(merged, merged))
    return [
        bundle & clients.keys() for client, bundle in bundles.items() if client == min(bundle) and not bundle & needed
    ]


def _remove_files(engine: Engine, groups: list[Group]) -> None:
    entries = [entry for group in groups for entry in group.entries.values()]
    if entries and issubclass(engine.backend.kind, Cleans):
        with engine.calling():
            engine.backend.call(
                "clean", [JobRef(e.native_id or "", e.handle, e.request(), e.track.info) for e in entries]
            )


def _remove_records(engine: Engine, client: str, groups: list[Group]) -> None:
    for group in groups:
        if group.key is not None and (key := engine.backend.key(group.key)).submission() == group.submission.id:
            key.free(leases=True)
    directory = engine.ledger.journal.directory
    for name in engine.ledger.history.files_of(client):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(directory, name))
    engine.index.fold([], gone=[group.submission.id for group in groups])
