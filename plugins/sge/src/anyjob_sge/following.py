"""Submitting and following jobs. adaptor.py adds the controls."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from anyjob import Cause
from anyjob.adaptor import Absent, Command, Context, Hint, JobRef, Observed, Report, Result
from anyjob.kit import ArrayShape, BatchAdaptor, Listed, Pack, Variables, batches
from anyjob_sge import accounting, directives, ids, listing, throttle
from anyjob_sge.refusals import UNSENT, refusal
from anyjob_sge.site import Site

IDS_A_CALL = 500
"""qdel prints no refusals for those after the first 500."""
_PLAIN_OUTPUT = {"TZ": "UTC", "LC_ALL": "C", "SGE_SINGLE_LINE": "1"}
# An sge_qstat file's filters would hide live jobs, so each is replaced. A comma is an empty list.
_QSTAT = ("qstat", "-xml", "-u", "$user", "-q", ",", "-l", ",", "-pe", ",", "-U", ",", "-r", "-pri", "-g", "t")
_PRELUDE = Path(__file__).with_name("prelude.bash").read_text("utf-8")
# RESTARTED only says whether.
_RESTARTS = '$(if [ "${RESTARTED:-0}" = 0 ]; then echo 0; else n=$(anyjob_restarts); echo $((n > 1 ? n : 1)); fi)'


class Following(BatchAdaptor):
    spools_scripts = True
    # Exit code 99 would run the job again, and 100 would leave it in the error state.
    variables = Variables("$JOB_ID", "SGE_TASK_ID", _RESTARTS, reserved_exits=(99, 100))
    queued = Observed("qw")
    held = Observed("hqw", {"hold": "user"})
    # What Grid Engine sets for each job.
    inherited = (
        r"JOB_(ID|NAME|SCRIPT)|N(SLOTS|HOSTS|QUEUES)|PE|PE_HOSTFILE|QUEUE|REQ(UEST|NAME)|RESTARTED|ARC|ENVIRONMENT"
        r"|HOSTNAME|TMP(DIR)?|CUDA_VISIBLE_DEVICES|SGE_(O|TASK|STDIN|STDOUT|STDERR|JOB|CWD|HGR|CKPT|RSH|BINARY)_.*"
        r"|SGE_(ACCOUNT|ARCH|BINDING)"
    )
    refusal = staticmethod(refusal)
    task_id = staticmethod(ids.task_id)
    split_id = staticmethod(ids.split_id)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.site = Site(self.output)
        self._searched_at = -math.inf
        self._skipped: set[str] = set()
        """Tasks that have been canceled, though qstat lists them; see throttle.py."""
        self._ends: dict[Hint, float] = {}
        """Those that Grid Engine may not know of yet, with the time by which it will."""

    def command(self, argv: Sequence[str], stdin: bytes = b"", environment: Mapping[str, str] | None = None) -> Command:
        return super().command(argv, stdin, {**_PLAIN_OUTPUT, **(environment or {})})

    def submit_command(self, pack: Pack) -> Sequence[str]:
        return directives.qsub(pack, self.site, self.context.options)

    def variables_for(self, pack: Pack) -> Variables:
        return self.variables._replace(processes=f"$((NSLOTS / {pack.description.threads_per_process or 1}))")

    def adapt_script(self, script: str) -> str:
        return _PRELUDE + script

    def parse_submit(self, result: Result) -> str:
        if printed := re.search(r"^([0-9]+)(\.[0-9]+-[0-9]+:[0-9]+)?$", result.text, re.MULTILINE):
            return printed[1]
        raise self.no_id(result, UNSENT)

    def arrays(self) -> ArrayShape:
        most = re.search(r"^max_aj_tasks +([0-9]{1,10})\b", self.output("qconf", "-sconf"), re.MULTILINE)
        return ArrayShape(size=(int(most[1]) or 1_000_000) + 1 if most else 1, first=1, spans=1)

    def rows(self, states: str = "prs") -> list[listing.Row]:
        return listing.rows(self.output(*_QSTAT, "-s", states))

    def holds(self, rows: Sequence[listing.Row]) -> dict[str, str]:
        """Whose hold each of these jobs has. The site's shows once the user has released theirs."""
        holds: dict[str, str] = {}
        for states, whose in ("hu", "user"), ("hsho", "system"):
            if any(row.held and row.first_id not in holds for row in rows):
                holds = {job: whose for row in self.rows(states) for job in row.native_ids} | holds
        return holds

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        numbers = None if native_ids is None else {ids.split_id(job)[0] for job in native_ids}
        rows = [row for row in self.rows() if numbers is None or row.number in numbers]
        holds = self.holds(rows)
        unclear = [row for row in rows if numbers and ("E" in row.observed.state or not row.mark)]
        details = dict(self._details(row.number for row in unclear))
        for row in rows:
            more, seen = details.get(row.number, listing.Details()), row.observed
            if "E" in seen.state:
                seen = seen._replace(message=more.error, fields={"submitted_by": "anyjob"} if row.mark else {})
            elif row.held and (hold := holds.get(row.first_id)):
                seen = seen._replace(fields={"hold": hold}, message="" if hold == "user" else "held by the site")
            hidden = () if "d" in seen.state else self._skipped
            yield from (Listed(job, row.mark or more.mark, seen) for job in row.native_ids if job not in hidden)

    def query_history(self, native_ids: Sequence[str], script: str = accounting.RECENT) -> Iterator[Listed]:
        wanted = "".join(f"{job}\n" for job in native_ids if job.isprintable()).encode()
        (result,) = self.transport.run([self.command(["sh", "-c", script], wanted)])
        # Where there is no accounting, the exit records decide.
        return accounting.verdicts(result.text if result.status == 0 else "", self.site.limits)

    def hints(self) -> Sequence[Hint]:
        """A node reports ends once a second. Asking sooner is wasted, unless the accounting file has the job."""
        news, now = super().hints(), time.monotonic()
        self._ends |= {hint: now + 1.1 for hint in news if hint.ended}
        calls = self.transport.run([Command.shell(accounting.LATEST_CALLS, timeout=5)])[0].text if self._ends else ""
        due = [hint for hint, when in self._ends.items() if now >= when or f"+{_call(hint.token)}\n" in calls]
        for hint in due:
            del self._ends[hint]
        return [hint._replace(early=hint.ended) for hint in news] + due

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        self._skipped = throttle.skipped(self.transport, jobs)
        reports = super().status(jobs)
        found = self._search([job for job, report in zip(jobs, reports, strict=True) if _is_lost(report)])
        return [_counted(job, found.get(job.native_id, report)) for job, report in zip(jobs, reports, strict=True)]

    def _details(self, numbers: Iterable[str]) -> Iterator[tuple[str, listing.Details]]:
        for some in batches(list(ids.by_number(numbers)), IDS_A_CALL):
            yield from listing.details(self.output("qstat", "-xml", "-j", ",".join(some)))

    def _search(self, lost: Sequence[JobRef]) -> dict[str, Observed]:
        """In all of the accounting records, for jobs of which nothing else is left. That is slow, and so is rare."""
        rested = time.monotonic() - self._searched_at >= self.context.pace.absence / 3
        sought = {job.native_id: job for job in lost if rested or not job.request}
        if not sought:
            return {}
        verdicts = list(self.query_history(list(sought), accounting.ALL))
        self._searched_at = time.monotonic()
        return {
            native_id: seen
            for native_id, mark, seen in verdicts
            if (job := sought.get(native_id)) and self.states().match(seen.state, seen.fields)
            if not job.request or (mark and f"{job.handle}+".endswith(mark))
        }


def _call(token: str) -> str:
    """An array is named after its first task, so its name tells only the call that sent it."""
    return token.partition(".")[0]


def _is_lost(report: Report) -> bool:
    return isinstance(report, Absent) and (report.outcome is None or report.outcome.cause is Cause.UNDETERMINED)


def _counted(job: JobRef, report: Report) -> Report:
    """qstat only says that a job has been requeued. It has been once more if the run that we last saw is over."""
    if not isinstance(report, Observed) or not ("R" in report.state or job.info.attempts > 1):
        return report
    again = "R" in report.state and job.info.started is not None and report.started != job.info.started
    return report._replace(attempts=max(report.attempts or 2, job.info.attempts + again))
