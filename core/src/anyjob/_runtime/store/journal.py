"""Writes down what happens to jobs, so that a later process can take over. history.py reads it.

A client appends only to files of its own, as appends from several hosts are not atomic on NFS.
"""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from anyjob._model.info import JobInfo
from anyjob._model.spans import to_spans
from anyjob._runtime.entries import Entry, Group, client_of
from anyjob._runtime.log import log
from anyjob._runtime.store import codec
from anyjob._runtime.store.keys import this_client
from anyjob._runtime.store.layout import new_client_name, private, unwritable

_encode = json.JSONEncoder(default=codec.plain, separators=(",", ":"), check_circular=False).encode


class Journal:
    def __init__(self, directory: str, options: Mapping[str, Any]) -> None:
        self.directory = directory
        self.client = new_client_name()
        self._options = options
        self.process = this_client()
        self._calls = count(1)
        self._unwritten: dict[str, list[str]] = {}
        self._torn = False

    def new_name(self) -> str:
        """For a submission, or for one call to the adaptor's `submit`."""
        return f"{self.client}-{next(self._calls)}"

    def submitted(self, group: Group) -> None:
        entries = list(group.entries.values())
        submission = group.submission
        self._add(
            group,
            "submitted",
            time=group.created,
            directory=submission.directory,
            slot_limit=submission.slot_limit,
            bulk=group.bulk,
            merged=submission.merged,
            key=group.key,
            options=self._options,
            sender=self.process,
            jobs=to_spans(list(group.entries)),
            descriptions=[entry.description for entry in (entries[:1] if submission.uniform else entries)],
        )

    def sending(self, entries: Sequence[Entry], call: str) -> None:
        own = entries[0].group and entries[0].group.submission.id.startswith(self.client)
        self.note("sending", entries, call=call, **({} if own else {"sender": self.process}))

    def left(self, group: Group) -> None:
        self._add(group, "left", jobs=[], time=time.time(), client=self.client)

    def accepted(self, entries: Sequence[Entry], call: str | None, first: JobInfo) -> None:
        ids = [entry.native_id for entry in entries]
        handles = codec.pack_repeats([entry.handle for entry in entries])
        self.note("accepted", entries, call=call, ids=ids, handles=handles, info=first)

    def changed(self, group: Group) -> None:
        limit = group.submission.slot_limit
        self._add(group, "changed", jobs=[], time=time.time(), slot_limit=limit, paused=group.paused)

    def note(self, event: str, entries: Iterable[Entry], **details: Any) -> None:
        by_group: dict[Group | None, list[int]] = {}
        for entry in entries:
            by_group.setdefault(entry.group, []).append(entry.index)
        for group, indices in by_group.items():
            if group is not None:
                self._add(group, event, jobs=to_spans(indices), **details)

    def flush(self, *, durable: bool = False) -> None:
        """Write all that has been noted. What cannot be written is kept for the next time."""
        for origin, lines in list(self._unwritten.items()):
            try:
                with open(os.path.join(self.directory, f"{origin}.{self.client}"), "ab", opener=private) as file:
                    # End the line that a failed write may have left. Repeated lines do no harm.
                    file.write(("\n" * self._torn + "".join(lines)).encode())
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
            except OSError as error:
                self._torn = True
                raise unwritable(error, self.directory) from error
            del self._unwritten[origin]
        self._torn = False

    def try_flush(self) -> bool:
        """For what has happened already, and stays true though it cannot be saved."""
        warned = self._torn
        try:
            self.flush()
        except Exception as error:
            if not warned:
                log().warning("%s Jobs are still tracked, and will be saved when that works again.", error)
            return False
        return True

    def _add(self, group: Group, event: str, **details: Any) -> None:
        name = group.submission.id
        self._unwritten.setdefault(client_of(name), []).append(f"{name} {event} {_encode(details)}\n")
