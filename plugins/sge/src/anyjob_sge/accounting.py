"""The jobs that have ended, as qacct prints them: one record for each attempt."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from anyjob.adaptor import Observed
from anyjob.kit import Listed, duration, moment, number
from anyjob_sge import ids, values

_FILE = """
file=${SGE_ROOT:-/var/lib/gridengine}/${SGE_CELL:-default}/common/accounting
[ ! -e "$file.jsonl" ] || file=$file.jsonl
"""
# qacct takes minutes over a busy site's file, and passes a parallel job's processes off as the job. So it gets only
# the lines of the native ids on the input. They are as in accounting(5), or in Open Cluster Scheduler's JSON.
_SELECT = """awk -F: '
    NF == 1 { wanted[$1] }
    { job = $6; task = $36; whole = $42 == "NONE" }
    /^[{]"job_number"/ {
        split($2 "," $3, words, ","); job = words[1]; task = words[3]
        whole = $0 !~ /"pe_taskid":"/ || $0 ~ /"pe_taskid":"NONE"/
    }
    whole && (job in wanted || (job "." task) in wanted)' | qacct -f /dev/stdin -j
"""
RECENT = _FILE + '{ cat; tail -c 4000000 "$file" | tail -n +2; } | ' + _SELECT
ALL = _FILE + 'cat - "$file" | ' + _SELECT
LATEST_CALLS = _FILE + """tail -c 20000 "$file" | grep -o '+[0-9a-z]*-[0-9]*'"""
"""The tokens in the last jobs' names, each with its + and without its task."""

_KILLED = ("17", "37", "44", "46", "47", "52", "100")
_PROLOG = 60
"""The clock of h_rt starts before ru_wallclock's, by up to about this many seconds."""

Record = Mapping[str, str]
QueueSettings = Callable[[str], Mapping[str, str]]


def verdicts(text: str, queue_settings: QueueSettings) -> Iterator[Listed]:
    """Each job's last attempt. Grid Engine allows no line break in what it records."""
    latest: dict[tuple[str, str], Record] = {}
    for block in re.split(r"^=+$", text, flags=re.MULTILINE):
        record = {key: value.strip() for key, value in re.findall(r"^(\w+) +(.*)", block, re.MULTILINE)}
        if record.keys() >= {"jobnumber", "failed", "exit_status"}:
            task = number(record.get("taskid", ""))
            native_id = ids.task_id(record["jobnumber"], task) if task else record["jobnumber"]
            latest[native_id, ids.mark_in(record.get("jobname", ""))] = record
    for (native_id, mark), last in latest.items():
        yield Listed(native_id, mark, _observed(last, queue_settings))


def _observed(record: Record, queue_settings: QueueSettings) -> Observed:
    failed, _, why = (part.strip() for part in record["failed"].partition(":"))
    status = record["exit_status"].partition(" ")[0]
    code = number(status)
    signal = code - 128 if failed in _KILLED and code and code > 128 else None
    fields = {"failed": failed, "exit_status": status}
    if signal and (limit := _limit(record, queue_settings(record.get("qname", "")), enforced=failed == "37")):
        fields["limit"] = limit
    return Observed(
        "z",
        fields,
        exit_code=code if failed == "0" else None,
        signal=signal,
        message="" if failed == "100" and signal else why,
        machines=tuple(record.get("hostname", "").split()),
        queue=record.get("qname"),
        started=_moment(record.get("start_time", "")),
        finished=_moment(record.get("end_time", "")),
        cpu_time=duration(record.get("cpu", "").removesuffix("s")),
        peak_memory=values.size(record.get("maxvmem", "")) or None,
    )


def _limit(record: Record, queue: Mapping[str, str], *, enforced: bool) -> str | None:
    """Which of its own or its queue's limits a killed job had reached, as one failure code stands for them all."""
    asked = " ".join(record.get(key, "") for key in ("submit_cmd", "submit_cmd_line", "category"))
    limits = {**queue, **dict(re.findall(r"\b([hs]_(?:vmem|cpu|rt))=([\w:.]+)", asked))}
    slots = number(record.get("slots", "")) or 1
    for name in "h_vmem", "s_vmem":
        most = values.size(limits.get(name, ""))
        if most and (values.size(record.get("maxvmem", "")) or 0) >= most * slots:
            return name
    computed = _seconds(record.get("cpu", "")) / slots
    ran = _seconds(record.get("ru_wallclock", ""))
    for name, used in {"h_cpu": computed, "s_cpu": computed, "h_rt": ran + _PROLOG * enforced, "s_rt": ran}.items():
        if 0 < _seconds(limits.get(name, "")) <= used:
            return name
    return None


def _moment(text: str) -> datetime | None:
    """Univa puts the month first."""
    return moment(re.sub(r"^(\d\d)/(\d\d)/(\d{4})", r"\3-\1-\2", text))


def _seconds(text: str) -> float:
    span = duration(text.removesuffix("s"))
    return span.total_seconds() if span else 0
