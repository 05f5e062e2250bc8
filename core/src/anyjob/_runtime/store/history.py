"""Reads a service's journals, newest first and no more of them than a question needs."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from anyjob._model.description import JobDescription
from anyjob._model.info import JobInfo
from anyjob._model.spans import from_spans
from anyjob._runtime.entries import Entry, Group, client_of, note_canceled, token_of
from anyjob._runtime.store import codec
from anyjob.adaptor import Submission

Event = tuple[str, dict[str, Any]]
_COARSE = 2.0


class History:
    def __init__(self, directory: str, client: str = "") -> None:
        self._directory = directory
        self._client = client
        self.by_others: Counter[str] = Counter()
        """For each submission, how many lines have been read that `client` did not write."""
        self._files: dict[str, list[str]] = {}
        self._listed_at: float | None = None
        self._options: dict[str, dict[str, Any]] = {}
        self._offsets: dict[str, int] = {}
        self._lines: dict[str, list[tuple[bytes, bytes]]] = {}
        self._owners: dict[str, tuple[str, int]] = {}

    def owner(self, native_id: str) -> tuple[str, int] | None:
        """The submission and index of the latest job with this id. Back ends reuse their numbers."""
        for origin, files in reversed(self._origins().items()):
            self._read(files)
            if (found := self._owners.get(native_id)) and found[0] >= origin:
                break
        return self._owners.get(native_id)

    def owners_from(self, start: str) -> dict[str, tuple[str, int]]:
        """`owner` for each id that begins so. Files that do not mention it are not parsed."""
        mention = json.dumps(start)[:-1].encode()
        for files in self._origins().values():
            if any(mention in self._unread(name) for name in files):
                self._read(files)
        return {native_id: owner for native_id, owner in self._owners.items() if native_id.startswith(start)}

    def clients_ending_in(self, end: str) -> list[str]:
        return [origin for origin in self._origins() if origin.endswith(end)]

    def read(self, submissions: Iterable[str], *, own: bool = True) -> None:
        """Catch up on what has been written about these."""
        for origin in {client_of(name) for name in submissions}:
            files = self._origins().get(origin, ())
            self._read(name for name in files if own or name.partition(".")[2] != self._client)

    def headers(self) -> dict[str, dict[str, Any]]:
        """Of every submission."""
        for files in self._origins().values():
            self._read(files)
        return {name: header for name in self._lines if (header := self.header(name))}

    def files_of(self, origin: str) -> list[str]:
        return self._origins().get(origin, [])

    def written_at(self, submission: str, client: str) -> float:
        """When that client last wrote about any submission of this one's origin."""
        with suppress(FileNotFoundError):
            return os.stat(os.path.join(self._directory, f"{client_of(submission)}.{client}")).st_mtime
        return 0

    def options(self, submission: str) -> dict[str, Any]:
        """The service options that it was made with."""
        if submission not in self._options:
            self._options[submission] = (self.header(submission) or {}).get("options", {})
        return self._options[submission]

    def events(self, submission: str) -> Iterator[Event]:
        for event, details in self._lines.get(submission, ()):
            with suppress(ValueError):  # A line torn by a crash or a full disk.
                yield event.decode(), json.loads(details)

    def header(self, submission: str) -> dict[str, Any] | None:
        return next((details for event, details in self.events(submission) if event == "submitted"), None)

    def _origins(self) -> dict[str, list[str]]:
        """The files by origin, oldest first."""
        try:
            changed = os.stat(self._directory).st_mtime
            if changed != self._listed_at:
                names, self._files = sorted(os.listdir(self._directory)), {}
                for name in names:
                    self._files.setdefault(name.partition(".")[0], []).append(name)
                # A time stamp is coarse, so a recent one does not prove that nothing has come since.
                self._listed_at = changed if time.time() - changed > _COARSE else None
        except FileNotFoundError:
            return {}
        return self._files

    def _unread(self, name: str) -> bytes:
        with suppress(FileNotFoundError), open(os.path.join(self._directory, name), "rb") as file:
            file.seek(self._offsets.get(name, 0))
            return file.read()
        return b""

    def _read(self, files: Iterable[str]) -> None:
        for name in files:
            whole, newline, _ = self._unread(name).rpartition(b"\n")
            for line in whole.split(b"\n") if newline else ():
                with suppress(ValueError):
                    submission, event, details = line.split(b" ", 2)
                    self.by_others[submission.decode()] += name.partition(".")[2] != self._client
                    self._index(submission.decode(), event, details)
            self._offsets[name] = self._offsets.get(name, 0) + len(whole) + len(newline)

    def _index(self, submission: str, event: bytes, details: bytes) -> None:
        self._lines.setdefault(submission, []).append((event, details))
        if event == b"accepted":
            accepted = json.loads(details)
            for native_id, index in zip(accepted["ids"], from_spans(accepted["jobs"]), strict=True):
                earlier = self._owners.get(native_id)
                if earlier is None or client_of(earlier[0]) <= client_of(submission):
                    self._owners[native_id] = submission, index


def rebuild(name: str, header: dict[str, Any]) -> Group:
    """A submission as it was before anything was sent."""
    descriptions = [codec.revive(JobDescription, stored) for stored in header["descriptions"]]
    uniform = len(descriptions) == 1
    submission = Submission(
        name, header["directory"], uniform, header["slot_limit"], merged=header.get("merged", False)
    )
    group = Group(submission, codec.moment(header["time"]), header["bulk"], header["key"])
    group.senders, group.fetching = {client_of(name): header["sender"]}, False
    group.profile = header["options"].get("profile")
    for position, index in enumerate(from_spans(header["jobs"])):
        group.entries[index] = Entry(descriptions[0 if uniform else position], group, index)
    return group


def replay(group: Group, events: Iterable[Event]) -> dict[Entry, JobInfo]:
    """Bring a submission's entries up to date, and return the statuses that they should move to.

    Clients' files come in no particular order, so no event may depend on having seen another.
    """
    events = list(events)
    statuses: dict[Entry, JobInfo] = {}
    withdrawn = {
        (details["call"], index)
        for event, details in events
        if event == "unsent"
        for index in from_spans(details["jobs"])
    }
    for event, details in events:
        entries = [group.entries[index] for index in from_spans(details["jobs"])]
        if event == "sending":
            if "sender" in details:
                group.senders[client_of(details["call"])] = details["sender"]
            for entry in entries:
                if entry.native_id is None:
                    token = token_of(details["call"], entry)
                    if (details["call"], entry.index) not in withdrawn:
                        entry.token = token
                    elif entry.token == token:
                        entry.token = None
        elif event == "accepted":
            first = codec.revive(JobInfo, details["info"])
            handles = codec.unpack_repeats(details["handles"])
            for entry, native_id, handle in zip(entries, details["ids"], handles, strict=True):
                if entry.native_id is None:
                    entry.native_id, entry.handle = native_id, handle
                    entry.token = details["call"] and token_of(details["call"], entry)
                    statuses.setdefault(entry, first)
        elif event == "started":
            for entry in entries:
                entry.started = True
        elif event == "canceled":
            note_canceled(entries)
    timed = sorted((e for e in events if e[0] in ("moved", "changed", "ended", "left")), key=lambda e: e[1]["time"])
    for event, details in timed:
        entries = [group.entries[index] for index in from_spans(details["jobs"])]
        if event == "ended":
            verdict = codec.revive(JobInfo, details["info"])
            for entry in entries:
                if entry not in statuses or not statuses[entry].state.final:
                    statuses[entry] = verdict
        elif event == "moved":
            entries[0].handle = details["handle"]
        elif event == "left":
            group.left |= {details["client"]}
        else:
            group.submission = group.submission._replace(slot_limit=details["slot_limit"])
            group.paused = details["paused"]
    return statuses
