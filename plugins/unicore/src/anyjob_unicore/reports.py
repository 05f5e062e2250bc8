"""What the server says of a job, and of its queues."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from anyjob import Queue
from anyjob.adaptor import Observed

ENDED = ("SUCCESSFUL", "FAILED")
PROPERTIES = "status,statusMessage,exitCode,queue,batchSystemID,log"
_RESTART = "RESTARTING job."
_ABORT_REQUEST = "Got 'abort' request."
_BATCH_STATE = r'^Detailed job information from batch system: .*"JobState": *"(\w+)"'
_MISSED_ABORT = r"^Could not abort action on BSS(?!.*no batch system ID).*"


def observed(properties: Mapping[str, Any]) -> Observed:
    """The server has few states, and its log tells the rest."""
    known = {name: value for name, value in properties.items() if value not in (None, "", "N/A")}
    state = known["status"]
    # Each entry begins with a date. One of them quotes the whole batch script, with the job's name, in further lines.
    entries = [entry.partition(": ")[2].partition("\n")[0] for entry in known["log"]]
    log = "\n".join(entries).rpartition(f"\n{_RESTART}")[2]
    # A restarted job keeps the exit code and message of its last attempt until it ends again.
    names = ("batchSystemID", "statusMessage", "exitCode") if state in ENDED else ("batchSystemID",)
    fields = {name: str(known[name]) for name in names if name in known}
    message = fields.get("statusMessage", "")
    if details := re.search(_BATCH_STATE, log, re.MULTILINE):
        fields["JobState"] = details[1]
    if survivor := re.search(_MISSED_ABORT, log, re.MULTILINE):
        message = f"{message} The batch job may still be running. {survivor[0]}"
    if entries[-1:] == [_ABORT_REQUEST] and "batchSystemID" not in fields:
        fields["aborting"] = "true"
    return Observed(
        state,
        fields,
        exit_code=int(fields["exitCode"]) if "exitCode" in fields else None,
        message=message,
        queue=known.get("queue"),
        attempts=entries.count(_RESTART) + 1,
    )


def queues_in(partitions: Mapping[str, Any]) -> list[Queue]:
    """A partition is a queue, unless it has a resource that lists several."""
    return [
        Queue(name, timedelta(seconds=_most(limits, "Runtime") or 0) or None, _most(limits, "TotalCPUs"))
        for partition, limits in partitions.items()
        for name in (limits["Queue"] if isinstance(limits.get("Queue"), list) else [partition])
    ]


def _most(limits: Mapping[str, Any], resource: str) -> int | None:
    found = re.fullmatch(r"[0-9.]+-([0-9]{1,12})(\.0)?", str(limits.get(resource)))
    return int(found[1]) if found else None
