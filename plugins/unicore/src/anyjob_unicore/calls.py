"""The requests that the adaptor's operations are made of."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import IO, Any

import anyjob
from anyjob.adaptor import Adaptor, JobRef, Observed
from anyjob.kit import polls
from anyjob_unicore.connection import Connection, ServerError
from anyjob_unicore.reports import PROPERTIES, observed

CHUNK = 1 << 22
_BYTES = "application/octet-stream"


class Calls(Adaptor):
    """Replies come through `get`, `post` and `read`, which lets the conformance suite record them and inject faults."""

    @cached_property
    def connection(self) -> Connection:
        return Connection(self.context.url, self.context.options)

    def close(self) -> None:
        if connection := vars(self).pop("connection", None):
            connection.close()

    def get(self, path: str, **query: str) -> Any:
        reply = self.connection.request("GET", path, params=query)
        try:
            return reply and reply.json()
        except ValueError:
            raise ServerError(f"{self.connection.base}{path} answered with something other than JSON.") from None

    def post(self, path: str, body: object) -> str | None:
        reply = self.connection.request("POST", path, json=body)
        return None if reply is None else str(reply.headers.get("Location", ""))

    def read(self, native_id: str, name: str, offset: int) -> bytes | None:
        # The server would keep trying to skip to an offset that lies past the end.
        if offset and (self.size(native_id, name) or 0) <= offset:
            return b""
        headers = {"Accept": _BYTES, "Range": f"bytes={offset}-{offset + CHUNK - 1}"}
        reply = self.connection.request("GET", _file(native_id, name), headers=headers)
        return None if reply is None else reply.content

    def size(self, native_id: str, name: str) -> int | None:
        properties = self.get(_file(native_id, name))
        return None if properties is None else int(properties["size"])

    def write(self, native_id: str, name: str, content: IO[bytes]) -> None:
        headers = {"Content-Type": _BYTES}
        if self.connection.request("PUT", _file(native_id, name), content=content, headers=headers) is None:
            raise anyjob.TryLater("The job's working directory was not found.")

    def look(self, job: JobRef) -> Observed | None:
        if id_in(job.native_id) != job.native_id:
            return None
        properties = self.get(f"/jobs/{job.native_id}", fields=PROPERTIES)
        return None if properties is None else observed(properties)

    def look_until(self, job: JobRef, ready: Callable[[Observed], bool]) -> Observed:
        for _ in polls(self.connection.timeout):
            if (seen := self.look(job)) and ready(seen):
                return seen
        raise anyjob.TryLater(f"The job is still {seen.state if seen else 'unknown'} on the server.")

    def act(self, job: JobRef, action: str) -> None:
        """A job that the site has removed is no error."""
        if self.post(f"/jobs/{job.native_id}/actions/{action}", {}) is None:
            if self.look(job):
                raise anyjob.TryLater(f"The server did not take the {action}.")
            self.confirm_absence()

    def confirm_absence(self) -> None:
        """A gateway also answers 404 for a whole site that it has lost."""
        if self.get("", fields="client") is None:
            raise anyjob.TryLater(f"No UNICORE site answers at {self.connection.base}.")


def id_in(url: str) -> str:
    return found[1] if (found := re.search(r"(?:^|/)([\w-]+)\Z", url, re.ASCII)) else ""


def _file(native_id: str, name: str) -> str:
    return f"/storages/{native_id}-uspace/files/{name}"
