"""What bjobs and bhist say of jobs: in JSON where IBM's LSF has it, and otherwise in the long form."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from anyjob import Cause, NoSuccess
from anyjob.adaptor import Observed, Result
from anyjob.kit import Listed, duration
from anyjob_lsf import units
from anyjob_lsf.ids import ID
from anyjob_lsf.refusals import refusal

COLUMNS = (
    "jobid jobindex stat queue output_file exit_code exit_reason pend_reason dependency exec_host job_priority"
    " runtimelimit start_time cpu_used max_mem"
)
ENDED = ("DONE", "EXIT")
_UNKNOWN = re.compile(r'Job <([0-9]+)> is not found|No (unfinished |matching )?job found|"JOBS":\s*0,')
_EVENT = re.compile(r"^\w{3} (\w{3} +\d+ [\d:]{8}(?: \d{4})?): *(?:\[\d+\],? +)?(.*)", re.MULTILINE)
_TICK = timedelta(seconds=30)
"""By default, how often sbatchd adds up run times."""
_GRACE = timedelta(minutes=10)
"""From the SIGUSR2 at the run limit to the kill."""


class Story(NamedTuple):
    """What the events of a job's latest attempt come to."""

    state: str = "PEND"
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    signal: int | None = None
    machines: tuple[str, ...] = ()
    started: datetime | None = None
    finished: datetime | None = None
    cpu_time: timedelta | None = None


def check_complete(result: Result, missing: set[str]) -> None:
    """bjobs fails if any one job is unknown. `missing` are the numbers that it was asked for and has not listed."""
    unknown = [match[1] for match in _UNKNOWN.finditer(f"{result.text}\n{result.stderr.decode(errors='replace')}")]
    readable = unknown or (result.status == 0 and re.search(r'^Job <|"RECORDS"', result.text, re.MULTILINE))
    if result.status not in (0, 254, 255) or not readable or missing.difference(unknown):
        raise refusal(result) if result.status != 0 else _unreadable(result.text)


def _unreadable(text: str) -> NoSuccess:
    return NoSuccess(f"LSF's listing is cut short or cannot be read: {text[:200]!r}")


def from_json(text: str) -> list[Listed]:
    try:
        records = json.loads(text[text.find("{") :], strict=False)["RECORDS"] if text.strip() else []
        rows = [{name: str(value) for name, value in record.items()} for record in records if "ERROR" not in record]
        now = datetime.now(UTC)
        return [_record(row, now) for row in rows]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _unreadable(text) from None


def _record(row: Mapping[str, str], now: datetime) -> Listed:
    def cell(name: str) -> str:
        return "" if row.get(name) == "-" else row.get(name, "")

    state, index, mark = row["STAT"], cell("JOBINDEX"), cell("OUTPUT_FILE")
    term = re.search(r"TERM_[A-Z_]+", cell("EXIT_REASON"))
    message = cell("EXIT_REASON") if state in ENDED else cell("PEND_REASON").rstrip("; ")
    story = Story(
        state,
        term[0] if term else message,
        message,
        exit_code=0 if state == "DONE" else _number(cell("EXIT_CODE")),
        machines=_machines(cell("EXEC_HOST").split(":")),
        # These times have no seconds. Those of a job that has ended come from its record.
        started=units.moment(cell("START_TIME"), now) if cell("EXEC_HOST") and state not in ENDED else None,
        cpu_time=duration(cell("CPU_USED")),
    )
    observed = _observed(story, cell("DEPENDENCY"))._replace(
        queue=cell("QUEUE") or None,
        priority=_number(cell("JOB_PRIORITY")),
        wall_time=duration(cell("RUNTIMELIMIT").partition("/")[0]),
        peak_memory=units.size(cell("MAX_MEM")),
    )
    number = row["JOBID"].partition("[")[0]  # With the site's LSB_BJOBS_DISPLAY_ENH, it has the index too.
    return Listed(number + (f"[{index}]" if index not in ("", "0") else ""), mark, observed)


def from_long(text: str) -> Iterator[Listed]:
    """For `bjobs -UF` and `bhist -l`. Only the first has a status; in the other it follows from the events."""
    now = datetime.now(UTC)
    pieces = re.split(rf"^Job <({ID})>,", text.replace("\n" + " " * 21, ""), flags=re.MULTILINE)
    for native_id, block in zip(pieces[1::2], pieces[2::2], strict=True):
        header, _, body = block.partition("\n")
        events = _EVENT.findall(body)
        submitted = next((words for _, words in events if words.startswith("Submitted from")), "")
        story = _story(events, now)
        # The name comes before these fields and the command after them, and either can imitate them.
        header = header.rpartition(", Command <#!")[0] or header.partition(", Command <")[0]
        queue, priority = _field("to Queue", submitted), None
        if fields := re.findall(r", Status <(\w+)>, Queue <([^<>]*)>(?:, Job Priority <([0-9]{1,9})>)?", header):
            state, queue, priority = fields[-1]
            why = re.search(r"^ ?(?:PENDING|SUSPENDING) REASONS:\n((?: *[^\n ].*\n)*)", body, re.MULTILINE)
            waits = " ".join(why[1].split()).rstrip(";") if why else ""
            story = story._replace(state=state, reason=waits or story.reason, message=waits or story.message)
        limit, peak = units.limits(body)[0], re.search(r"^ ?MAX MEM: (.*)", body, re.MULTILINE)
        observed = _observed(story, _field("Dependency Condition", submitted))._replace(
            queue=queue or None,
            priority=_number(priority or ""),
            wall_time=limit,
            peak_memory=units.size(peak[1]) if peak else None,
        )
        if limit and _ran_out(story, limit):
            observed = observed._replace(cause=Cause.TIME_LIMIT, message="it was signalled at its run limit")
        # The log of a job that is no task has no index in its name. See `options.name`.
        mark = submitted.partition(", Output File <")[2]
        yield Listed(native_id.partition("[")[0] if "+.log>" in mark else native_id, mark, observed)


def _story(events: list[tuple[str, str]], now: datetime) -> Story:
    story, restarted = Story(), False
    for stamp, words in events:
        if asked := re.match(r"Signal <(KILL|REQUEUE)\w*> requested", words):
            story, restarted = story._replace(reason=f"{asked[1].lower()} requested"), False
        elif words.startswith("Pending"):
            story = Story(reason=story.reason)
        elif hosts := re.match(r"(?:[Ss]tarted|[Dd]ispatched)[^<]*((?:<[^<>]*> ?)+)", words):
            machines = _machines(re.findall(r"<([^<>]*)>", hosts[1]))
            story = Story("RUN", story.reason, machines=machines, started=units.moment(stamp, now))
            restarted = story.reason == "requeue requested"
        elif words.startswith(("Done successfully", "Exited")):
            done, cpu = words.startswith("Done"), re.search(rf"CPU time used is ({units.NUMBER}) s", words)
            story = story._replace(
                state="DONE" if done else "EXIT",
                reason="" if restarted else story.reason,
                exit_code=0 if done else _number(words.partition("with exit code ")[2]),
                signal=_number(words.partition("by signal ")[2]),
                finished=units.moment(stamp, now),
                cpu_time=timedelta(seconds=float(cpu[1])) if cpu else None,
            )
        elif term := re.match(r"Completed <exit>; ((TERM_[A-Z_]+).*)", words):
            story = story._replace(state="EXIT", reason=term[2], message=term[1].rstrip(".;"))
    return story


def _ran_out(story: Story, limit: timedelta) -> bool:
    """The open relatives give no reason, so it has to be told from the signal and the time."""
    if story.reason or not (story.started and story.finished):
        return False
    due = {140: limit, 130: limit + _GRACE, 143: limit + _GRACE, 137: limit + _GRACE}.get(story.exit_code or 0)
    return due is not None and story.finished - story.started >= due - _TICK


def _observed(story: Story, dependency: str) -> Observed:
    code = "" if story.exit_code is None else str(story.exit_code)
    fields = {"reason": story.reason, "exit_code": code, "dispatched": "yes" if story.machines else "no"}
    return Observed(
        story.state,
        fields | ({"dependency": dependency} if dependency else {}),
        exit_code=story.exit_code,
        signal=story.signal,
        message=story.message,
        machines=story.machines,
        started=story.started,
        finished=story.finished,
        cpu_time=story.cpu_time,
    )


def with_history(row: Listed, past: Listed | None) -> Observed:
    """The open relatives show a job that is being killed or requeued as if it had ended by itself."""
    seen = row.observed
    # The end of the log's name is garbled by volclava's bhist, which takes its %I for a format.
    if past is None or not past.mark.startswith(row.mark.partition(".log>")[0].rpartition("+")[0]):
        return seen
    if reason := past.observed.fields["reason"]:
        return seen._replace(fields={**seen.fields, "reason": reason})
    # It may have been requeued, and have ended again, between the two commands.
    again = past.observed.state in ENDED and past.observed.exit_code not in (None, seen.exit_code)
    return past.observed if again else seen


def _field(name: str, line: str) -> str:
    match = re.search(rf", {name} <([^<>]*)>", line)
    return match[1] if match else ""


def _number(text: str) -> int | None:
    match = re.match(r"[0-9]{1,9}", text)
    return int(match[0]) if match else None


def _machines(slots: list[str]) -> tuple[str, ...]:
    """A host is named once for each slot, or as "4*host"."""
    return tuple(dict.fromkeys(slot.rpartition("*")[2] for slot in slots if slot))
