"""ClassAds, as `-json` prints them, and what a job's ad says of it."""

import json
import re
from collections.abc import Mapping
from datetime import timedelta

from anyjob import TryLater
from anyjob.adaptor import Observed
from anyjob.kit import moment

Ad = Mapping[str, object]

JOB_ATTRIBUTES = (
    "ClusterId ProcId Owner JobStatus JobPrio AllowedJobDuration NumJobStarts RemoteHost LastRemoteHost "
    "TransferringInput TransferringOutput ExitCode ExitBySignal ExitSignal HoldReason HoldReasonCode HoldReasonSubCode "
    "RemoveReason PeriodicRelease LastRejMatchReason JobCurrentStartExecutingDate CompletionDate RemoteUserCpu "
    "RemoteSysCpu ResidentSetSize AnyjobToken AnyjobGate"
)
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
ASKED_FOR = (1, 15)
"""The hold codes of condor_hold, and of a job that was submitted on hold."""
KEEPER_REASON = "a job that it was to follow has not succeeded"
_FULL_DISK = 104
_STATES = dict(enumerate(["Idle", "Running", "Removed", "Completed", "Held", "TransferringOutput", "Suspended"], 1))


def parse_ads(text: str) -> list[Ad]:
    """With no ad to print, some commands print nothing at all."""
    try:
        ads = json.loads(text.strip() or "[]", strict=False)
    except (ValueError, RecursionError):
        ads = None
    if not isinstance(ads, list) or not all(isinstance(ad, dict) for ad in ads):
        raise TryLater(f"HTCondor's answer is not a list of ClassAds: {text[:80]!r}.")
    return ads


def number(ad: Ad, name: str) -> int | None:
    """None too for an expression, which is printed unevaluated."""
    value = ad.get(name)
    return int(value) if isinstance(value, (int, float)) and abs(value) < 1e11 else None


def text(ad: Ad, name: str) -> str:
    value = ad.get(name)
    return value if isinstance(value, str) else ""


def native_id(ad: Ad) -> str:
    return f"{number(ad, 'ClusterId')}.{number(ad, 'ProcId')}"


def observed(ad: Ad) -> Observed:
    status = number(ad, "JobStatus")
    if status is None or (status == COMPLETED and _ending(ad) == (None, None)):
        raise TryLater(f"HTCondor's ad for job {native_id(ad)} does not say how it is doing.")
    waiting = status in (IDLE, HELD)
    host = text(ad, "RemoteHost") or ("" if waiting else text(ad, "LastRemoteHost"))
    # An evicted job keeps the signal that ended its last attempt.
    exit_code, signal = _ending(ad) if status == COMPLETED else (None, None)
    seconds = (number(ad, "RemoteUserCpu") or 0) + (number(ad, "RemoteSysCpu") or 0)
    limit, kibibytes = number(ad, "AllowedJobDuration"), number(ad, "ResidentSetSize")
    return Observed(
        _STATES.get(status, str(status)),
        _fields(ad, status),
        exit_code=exit_code,
        signal=signal,
        message=_message(ad, status),
        machines=(host.rpartition("@")[2],) if host else (),
        priority=number(ad, "JobPrio"),
        wall_time=timedelta(seconds=limit) if limit else None,
        attempts=max((number(ad, "NumJobStarts") or 0) + (status == IDLE), 1),
        started=None if status == IDLE else moment(number(ad, "JobCurrentStartExecutingDate")),
        finished=moment(number(ad, "CompletionDate")),
        cpu_time=timedelta(seconds=seconds) if seconds else None,
        peak_memory=kibibytes << 10 if kibibytes else None,
    )


def _ending(ad: Ad) -> tuple[int | None, int | None]:
    return (None, number(ad, "ExitSignal") or None) if ad.get("ExitBySignal") else (number(ad, "ExitCode"), None)


def _message(ad: Ad, status: int) -> str:
    if status == IDLE:
        return text(ad, "LastRejMatchReason").strip()
    held = text(ad, "HoldReason") if status in (HELD, REMOVED) else ""
    return "; ".join(filter(None, [held, text(ad, "RemoveReason") if status == REMOVED else ""]))


def _fields(ad: Ad, status: int) -> dict[str, str]:
    fields = {}
    if status in (HELD, REMOVED) and (code := number(ad, "HoldReasonCode")):
        fields = {"hold_code": str(code), "hold_subcode": str(_hold_subcode(ad))}
        if status == HELD:
            fields["by"] = (_who(ad, "HoldReason") if code in ASKED_FOR else "policy") or "owner"
            fields["releases_itself"] = "yes" if ad.get("PeriodicRelease") else "no"
    if status == REMOVED:
        fields["by"] = "keeper" if text(ad, "RemoveReason").startswith(KEEPER_REASON) else _who(ad, "RemoveReason")
        fields["machine"] = text(ad, "RemoteHost")
    if status == RUNNING and (ad.get("TransferringInput") or ad.get("TransferringOutput")):
        fields["transfer"] = "output" if ad.get("TransferringOutput") else "input"
    return {name: value for name, value in fields.items() if value}


def _hold_subcode(ad: Ad) -> int:
    """Older machines give a full disk the same codes as a lack of memory, so only the words tell them apart."""
    full_disk = re.match(r"Job (has exceeded request_disk|is using [0-9]+KB of space)", text(ad, "HoldReason"))
    return _FULL_DISK if full_disk else number(ad, "HoldReasonSubCode") or 0


def _who(ad: Ad, reason: str) -> str:
    if not (user := re.search(r"\(by user ([^\s@()]+)[^\s()]*\)$", text(ad, reason))):
        return "policy" if reason == "RemoveReason" and text(ad, reason) else ""
    return "owner" if text(ad, "Owner") in ("", user[1]) else "other"
