"""Any DRMAA 1 library."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import anyjob
from anyjob import Cause, Error, JobDescription
from anyjob.adaptor import (
    Absent,
    Accepted,
    Answer,
    Command,
    Context,
    Hint,
    Holds,
    InDoubt,
    JobRef,
    Observed,
    Option,
    Outcome,
    Refusals,
    Report,
    Request,
    Result,
    Suspends,
    Unreachable,
    local_path,
)
from anyjob.kit import ArrayShape, BatchAdaptor, Listed, Pack, Variables, batches
from anyjob_drmaa import reports, worker
from anyjob_drmaa.session import SessionTransport, error_for, reply_in
from anyjob_drmaa.systems import Details, System, system_for

_IDS_A_CALL = 200


def _library(given: object) -> str:
    """A bare name is for the dynamic loader to find."""
    return given if isinstance(given, str) and "/" not in given else local_path(given)


class DrmaaAdaptor(BatchAdaptor, Suspends, Holds):
    """Any DRMAA 1 library: Grid Engine's, GridWay's and others."""

    contract = 1
    tested_against = "Son of Grid Engine 8.1.9's library, slurm-drmaa 1.1.6 and, with stand-in sites, GridWay 5.14"
    takes_transport = False
    spools_scripts = True
    transport: SessionTransport
    fields = BatchAdaptor.fields | {"name", "hold", "start_time", "wall_time", "native"}
    options: ClassVar[Mapping[str, Option]] = {
        **BatchAdaptor.options,
        "library": Option("The path of libdrmaa.so. The default is $DRMAA_LIBRARY_PATH.", _library),
        "contact": Option("The contact string for drmaa_init, if the library needs one."),
    }
    # DRMAA does not tell a job its id, so most take the one in their claim. 99 and 100 are orders to Grid Engine.
    variables = Variables(
        '$(command -p readlink -- "$anyjob_claim" | command -p sed -e "s/ .*//" -e /^void$/d)',
        restarts="$(anyjob_restarts)",
        reserved_exits=(99, 100),
    )
    queued = Observed("QUEUED_ACTIVE")
    held = Observed("USER_ON_HOLD")
    # What the usual schedulers set for each job.
    inherited = (
        r"(?!SGE_(ROOT|CELL|CLUSTER_NAME|\w+_PORT)|SLURM_(CONF|JWT)|PBS_(CONF_FILE|DEFAULT|SERVER))"
        r"(SGE|SLURMD?|PBS|LSB|_CONDOR)_.*|JOB_(ID|NAME|SCRIPT)|N(SLOTS|HOSTS|QUEUES)|PE|PE_HOSTFILE|QUEUE|RESTARTED"
        r"|HOSTNAME|TMP(DIR)?|CUDA_VISIBLE_DEVICES"
    )

    def __init__(self, context: Context) -> None:
        url = context.url
        if url.host not in (None, "localhost") or url.user or url.port:
            raise anyjob.IncorrectURL("drmaa:// takes no host, as the library finds its scheduler. See `contact`.")
        super().__init__(context._replace(transport=SessionTransport(url, context.options)))
        self._live: list[Listed] = []
        """What `query` gives. DRMAA can neither list jobs nor show their names, so `status` has to fill this in."""
        self._tokens: dict[str, str] = {}
        """Of the live jobs that we have submitted, by their ids."""
        self._sizes: dict[str, int] = {}
        """How many tasks each of our arrays has, by its handle."""

    @cached_property
    def system(self) -> System:
        about = self._ask("about")
        return system_for(about["system"], about["attributes"])

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return {**super().checks(), "library": lambda: self.system}

    def arrays(self) -> ArrayShape:
        return ArrayShape(size=1001 if self.system.slot else 1, first=1, spans=1)

    def task_id(self, array_id: str, slot: int) -> str:
        return f"{array_id}.{slot}"

    def split_id(self, native_id: str) -> tuple[str, str]:
        task = re.fullmatch(r"([0-9]+)\.([0-9]+)", native_id)
        return (task[1], task[2]) if task and self.system.slot else (native_id, "")

    def variables_for(self, pack: Pack) -> Variables:
        return self.variables._replace(job_id=self.system.job_id or self.variables.job_id, slot=self.system.slot)

    def adapt_script(self, script: str) -> str:
        return self.system.script(script)

    def not_inherited(self) -> dict[str, str | None]:
        return super().not_inherited() if self.system.shares_files else dict.fromkeys(self.transport.environment())

    def working_directory(self, request: Request, description: JobDescription) -> str:
        if self.system.shares_files:
            return super().working_directory(request, description)
        if description.stage_in or description.stage_out:
            raise anyjob.NotSupported('GridWay stages files itself: use native={"drmaa": {"INPUT_FILES": ...}}.')
        return description.working_directory or "."

    def submit_command(self, pack: Pack) -> Sequence[str]:
        tasks = f"{min(pack.slots)}-{max(pack.slots)}" if pack.slots else ""
        release = "release" if self._releases(pack.description) else ""
        return ["drmaa", "run", pack.claim, tasks, release, *self.system.attributes(pack)]

    def parse_submit(self, result: Result) -> str:
        return str(reply_in(result, str))

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        answers = super().submit(requests)
        accepted = {r.token: a for r, a in zip(requests, answers, strict=True) if isinstance(a, Accepted)}
        self.transport.submitted.update(accepted)
        self._tokens |= {answer.native_id: token for token, answer in accepted.items()}
        handles = Counter(answer.handle for answer in accepted.values())
        self._sizes |= {handle: size for handle, size in handles.items() if size > 1}
        return answers

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """A submit that was cut short may have left its job held."""
        answers = list(super().find(requests))
        for position, (request, answer) in enumerate(zip(requests, answers, strict=True)):
            if isinstance(answer, Accepted) and self._releases(request.template):
                (refusal,) = self.release([JobRef(answer.native_id)])
                answers[position] = InDoubt(str(refusal)) if isinstance(refusal, anyjob.TryLater) else answer
        return answers

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        """The kit is told only of live jobs. So it gives the others' records, to weigh the library's word against."""
        said = self._statuses([job.native_id for job in jobs])
        details = self.system.details(self.transport) if said else {}
        self._live = [
            Listed(job.native_id, f"{job.handle}+", seen)
            for job in filter(self._surely_is, jobs)
            if (seen := reports.live(said.get(job.native_id, {}), job, details))
        ]
        known = list(super().status(jobs))
        for position, (job, report) in enumerate(zip(jobs, known, strict=True)):
            if isinstance(report, Absent):
                known[position] = self._weighed(job, said.get(job.native_id, {}), report.outcome, details)
        return known

    def query(self, native_ids: Sequence[str] | None) -> Sequence[Listed]:
        return self._live if native_ids else []

    def hints(self) -> Sequence[Hint]:
        """An exit record comes a second before Grid Engine knows, so it is the library's news that prompts a call."""
        awaited = self.transport.submitted
        if not (awaited and self.system.hears_ends):
            return super().hints()
        ended = [Hint(self._tokens[job], ended=True) for job in self._ask("collect") if job in self._tokens]
        return [hint._replace(early=hint.ended and hint.token in awaited) for hint in super().hints()] + ended

    def dispose(self, jobs: Sequence[JobRef]) -> None:
        for job in jobs:
            self.transport.submitted.discard(self._tokens.pop(job.native_id, ""))
        super().dispose(jobs)

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        """Slurm's library calls it an internal error if the job has ended."""
        refusals = dict(zip([job.native_id for job in jobs], self._control("terminate", jobs), strict=True))
        said = self._statuses([job for job, refusal in refusals.items() if type(refusal) is anyjob.NoSuccess])
        ended = {job for job, report in said.items() if report.get("state") in reports.ENDED}
        return [None if job.native_id in ended else refusals[job.native_id] for job in jobs]

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("suspend", jobs)

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._undo("resume", jobs)

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("hold", jobs)

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._undo("release", jobs)

    def _surely_is(self, job: JobRef) -> bool:
        """Whether the id still means this job. Since another session submitted it, the id may have been reused."""
        return job.request is None or job.request.token in self.transport.submitted

    def _weighed(self, job: JobRef, said: reports.Said, record: Outcome | None, details: Details) -> Report:
        if "error" in said and said["error"][0] not in (worker.INVALID_JOB, worker.INVALID_ARGUMENT):
            return Unreachable(str(error_for(*said["error"])))
        if said.get("state") in reports.ENDED and self._surely_is(job):
            limit = job.request.template.wall_time if job.request else None
            return reports.verdict(said, record, limit, guesses=self.system.guesses_ends)
        ended = record and record.cause is not Cause.UNDETERMINED and record.finished
        if ended and time.time() - ended.timestamp() > self.context.pace.absence:
            return Absent(record)  # Whatever lives under this id is another job.
        return reports.live(said, job, details) or Absent(record)

    def _releases(self, job: JobDescription) -> bool:
        """Whether the job is held only until its id is in the spool."""
        return not (self.system.job_id or job.hold)

    def _statuses(self, native_ids: Sequence[str]) -> dict[str, reports.Said]:
        wanted = [job for job in native_ids if re.fullmatch(self.system.id_pattern, job)]
        return {job: said for some in batches(wanted, _IDS_A_CALL) for job, said in self._ask("status", *some).items()}

    def _undo(self, action: str, jobs: Sequence[JobRef]) -> Refusals:
        """DRMAA reaches only the user's holds and suspensions."""
        denied = anyjob.PermissionDenied(f"The site has stopped the job, and only the site can {action} it.")
        refusals = zip(jobs, self._control(action, jobs), strict=True)
        return [denied if job.info.held_by == "system" else refusal for job, refusal in refusals]

    def _control(self, action: str, jobs: Sequence[JobRef]) -> list[Error | None]:
        """Each id is a request to the scheduler, so a whole array is named as one."""
        asked = Counter({job.native_id: job.handle for job in jobs}.values())
        whole = {handle for handle, tasks in asked.items() if tasks == self._sizes.get(handle)}
        targets = [self.split_id(job.native_id)[0] if job.handle in whole else job.native_id for job in jobs]
        answers: dict[str, Error | None] = {}
        for some in batches(list(dict.fromkeys(targets)), _IDS_A_CALL):
            try:
                refusals = self._ask("control", action, *some)
            except Error as error:
                return [answers.get(target, error) for target in targets]
            answers |= dict.fromkeys(some)
            answers |= {target: error_for(*why) for target, why in refusals.items() if why[0] != worker.INVALID_JOB}
        return [answers[target] for target in targets]

    def _ask(self, *words: str) -> Any:
        return reply_in(self.transport.run([Command(["drmaa", *words], timeout=self.command_timeout)])[0])
