"""Reads a service's journals, newest first and no more of them than a question needs."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from anyjob._model.spans import from_spans
from anyjob._runtime.entries import client_of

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
        self._headers: dict[str, dict[str, Any]] = {}
        self._offsets: dict[str, int] = {}
        self._lines: dict[str, list[tuple[bytes, bytes]]] = {}
        self._owners: dict[str, tuple[str, int]] = {}
        self._acceptances: list[tuple[str, bytes]] = []
        """Lines that `_owners` does not reflect yet."""

    def owner(self, native_id: str) -> tuple[str, int] | None:
        """The submission and index of the latest job with this id. Back ends reuse their numbers."""
        for origin, files in reversed(self._origins().items()):
            self._read(files)
            if (found := self._known_owners().get(native_id)) and found[0] >= origin:
                break
        return self._owners.get(native_id)

    def owners_from(self, start: str) -> dict[str, tuple[str, int]]:
        """`owner` for each id that begins so. Files that do not mention it are not parsed."""
        mention = json.dumps(start)[:-1].encode()
        for files in self._origins().values():
            if any(mention in self._unread(name) for name in files):
                self._read(files)
        return {native_id: owner for native_id, owner in self._known_owners().items() if native_id.startswith(start)}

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
        options: dict[str, Any] = (self.header(submission) or {}).get("options", {})
        return options

    def header(self, submission: str) -> dict[str, Any] | None:
        if submission not in self._headers:
            for _, details in _parsed(line for line in self._lines.get(submission, ()) if line[0] == b"submitted"):
                self._headers[submission] = details
        return self._headers.get(submission)

    def events(self, submission: str) -> Iterator[Event]:
        """All but the header."""
        return _parsed(line for line in self._lines.get(submission, ()) if line[0] != b"submitted")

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
                    first, event, details = line.split(b" ", 2)
                    self.by_others[submission := first.decode()] += name.partition(".")[2] != self._client
                    self._lines.setdefault(submission, []).append((event, details))
                    if event == b"accepted":
                        self._acceptances.append((submission, details))
            self._offsets[name] = self._offsets.get(name, 0) + len(whole) + len(newline)

    def _known_owners(self) -> dict[str, tuple[str, int]]:
        lines, self._acceptances = self._acceptances, []
        for submission, details in lines:
            with suppress(ValueError):
                accepted, client = json.loads(details), client_of(submission)
                for native_id, index in zip(accepted["ids"], from_spans(accepted["jobs"]), strict=True):
                    earlier = self._owners.get(native_id)
                    if earlier is None or client_of(earlier[0]) <= client:
                        self._owners[native_id] = submission, index
        return self._owners


def _parsed(lines: Iterable[tuple[bytes, bytes]]) -> Iterator[Event]:
    for event, details in lines:
        with suppress(ValueError):  # A line torn by a crash or a full disk.
            yield event.decode(), json.loads(details)
