"""A job's output, which CloudWatch gives by pages and not by offsets."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import anyjob
from anyjob import JobInfo

_DELIVERY = 10
"""The seconds after a job's end for which its last lines may still be on their way."""


class _Bookmark(NamedTuple):
    position: int = 0
    token: str | None = None


class Logs:
    def __init__(self, call: Callable[..., Any], patience: float) -> None:
        self._call = call
        self._delivery = min(_DELIVERY, patience / 2)
        self._bookmarks: dict[str, _Bookmark] = {}

    def read(self, job: JobInfo, offset: int) -> bytes | None:
        if (driver := job.native.get("log_driver", "awslogs")) != "awslogs":
            raise anyjob.NotSupported(f"The job's definition sends its output to {driver}, not CloudWatch. Look there.")
        if not (name := job.native.get("log_stream")):
            return b""
        if job.finished and abs(datetime.now(UTC) - job.finished).total_seconds() < self._delivery:
            return None
        group = job.native.get("log_group", "/aws/batch/job")
        try:
            return self._resumed(group, name, offset)
        except anyjob.DoesNotExist:
            if "exit_code" not in job.native:  # The container has not started, or never did.
                return b""
            raise anyjob.DoesNotExist(f"CloudWatch has no log {name} in {group}. It may have expired.") from None

    def _resumed(self, group: str, name: str, offset: int) -> bytes:
        last = self._bookmarks.get(name, _Bookmark())
        if 0 < last.position <= offset:
            with suppress(anyjob.BadParameter):  # A token expires after a day.
                return self._page_at(group, name, offset, last)
        return self._page_at(group, name, offset, _Bookmark())

    def _page_at(self, group: str, name: str, offset: int, start: _Bookmark) -> bytes:
        while True:
            page = {"nextToken": start.token} if start.token else {}
            reply = self._call("get_log_events", logGroupName=group, logStreamName=name, startFromHead=True, **page)
            data = "".join(f"{event['message']}\n" for event in reply["events"]).encode(errors="replace")
            end = self._bookmarks[name] = _Bookmark(start.position + len(data), reply["nextForwardToken"])
            if end.position > offset or end.token == start.token:  # An empty page is not the end of the log.
                return data[offset - start.position :]
            start = end
