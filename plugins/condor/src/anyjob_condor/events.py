"""The job event log, which HTCondor writes on the access point. All the jobs of one client share one."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from anyjob.adaptor import Hint, JobRef, Transport
from anyjob.kit import Lookout, Tail
from anyjob_condor.ads import ASKED_FOR, COMPLETED, REMOVED, Ad

Event = Mapping[str, str | int | bool]

_ATTRIBUTE = re.compile(r' *<a n="(\w+)">(?:<i>(-?[0-9]{1,18})</i>|<b v="([tf])"/>|<s>([^<]*))').match
_NESTED = ('"><c>', "<l><c>", "</c><c>")
_HOLD = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_NEWS = {
    "ExecuteEvent",
    "JobEvictedEvent",
    "JobHeldEvent",
    "JobReleaseEvent",
    "JobSuspendedEvent",
    "JobUnsuspendedEvent",
}


def log_path(directory: str) -> str:
    return f"{directory}/events+xml"


class Parser:
    """The log is a run of XML fragments. It is read by lines, since its texts may hold bytes that XML forbids."""

    def __init__(self) -> None:
        self._event: dict[str, str | int | bool] = {}
        self._depth = 0

    def events(self, lines: Iterable[str]) -> Iterator[Event]:
        for line in lines:
            if line.endswith("<c>") and not line.endswith(_NESTED):  # Also after an event that was cut short.
                self._event, self._depth = {}, 1
            elif line == "</c>" and self._depth == 1:
                self._depth = 0
                yield self._event
            else:
                if self._depth == 1 and (match := _ATTRIBUTE(line)):
                    name, whole, flag, words = match.groups()
                    self._event[name] = int(whole) if whole else flag == "t" if flag else html.unescape(words)
                self._depth += line.count("<c>") - line.count("</c>")


class Log:
    def __init__(self, transport: Transport, directory: str) -> None:
        self._transport = transport
        self._path = log_path(directory)
        self._start_over()

    def _start_over(self) -> None:
        self._tail = Tail(self._transport, self._path)
        self._parser = Parser()
        self._current: dict[str, dict[str, Any]] = {}
        self.ads: dict[str, dict[str, Any]] = {}
        """By token: what the events say of each job, in the words of a job ad. JobStatus comes with its end."""
        self.hints: list[Hint] = []

    def look(self) -> None:
        lines = self._tail.new_lines()
        try:
            for event in self._parser.events(lines):
                self._take(event)
        except KeyboardInterrupt:
            self._start_over()  # The lines will come again, and no event may count twice.
            raise

    def _take(self, event: Event) -> None:
        kind, cluster, proc = event.get("MyType"), event.get("Cluster"), event.get("Proc")
        if kind == "SubmitEvent":
            token = str(event.get("LogNotes"))
            self.ads[token] = self._current[f"{cluster}.{proc}"] = {
                "ClusterId": cluster,
                "ProcId": proc,
                "AnyjobToken": token,
                "NumJobStarts": 0,
            }
        elif ad := self._current.get(f"{cluster}.{proc}"):
            _update(ad, event)
            if "JobStatus" in ad:
                del self._current[f"{cluster}.{proc}"]
            # A hold that nobody asked for is usually the job's end.
            ended = "JobStatus" in ad or (kind == "JobHeldEvent" and event.get("HoldReasonCode") not in ASKED_FOR)
            if ended or kind in _NEWS:
                self.hints.append(Hint(ad["AnyjobToken"], ended, ad["NumJobStarts"] + 1))


def _update(ad: dict[str, Any], event: Event) -> None:
    match event.get("MyType"):
        case "ExecuteEvent":
            ad.update(NumJobStarts=ad["NumJobStarts"] + 1, LastRemoteHost=event.get("SlotName"))
        case "JobImageSizeEvent":
            ad.update(ResidentSetSize=event.get("ResidentSetSize"))
        case "JobHeldEvent" | "JobReleaseEvent":
            ad.update({name: event.get(name) for name in _HOLD})
        case "JobAbortedEvent":
            ad.update(JobStatus=REMOVED, RemoveReason=event.get("Reason"))
        case "JobTerminatedEvent" if event.get("TerminatedNormally") is True and "ReturnValue" in event:
            ad.update(JobStatus=COMPLETED, ExitCode=event["ReturnValue"])
        case "JobTerminatedEvent" if event.get("TerminatedBySignal"):
            ad.update(JobStatus=COMPLETED, ExitBySignal=True, ExitSignal=event["TerminatedBySignal"])


class Logs(Lookout[Log]):
    def __init__(self, transport: Transport) -> None:
        super().__init__(partial(Log, transport))

    def ad(self, job: JobRef) -> Ad:
        return self.of(job).ads.get(job.request.token, {}) if job.request else {}
