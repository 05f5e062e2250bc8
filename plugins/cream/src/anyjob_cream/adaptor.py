"""cream://host[:port]/cream-BATCHSYSTEM-QUEUE."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

from anyjob import (
    BadParameter,
    DoesNotExist,
    Error,
    IncorrectState,
    IncorrectURL,
    NoSuccess,
    PermissionDenied,
    TryLater,
)
from anyjob.adaptor import (
    Adaptor,
    Answer,
    Cleans,
    Context,
    Disposes,
    Finds,
    JobRef,
    Option,
    Pace,
    ReadsOutput,
    Refusals,
    Renders,
    Report,
    Request,
    Stages,
    Starts,
    Stream,
    Suspends,
    duration_text,
    parse_duration,
)
from anyjob.kit import SCRIPT_FIELDS, STAGING_FIELDS, check_inputs, polls
from anyjob_cream import sandbox
from anyjob_cream.delegation import DelegationService
from anyjob_cream.files import Files
from anyjob_cream.gridftp import GridFTP
from anyjob_cream.handles import Handle, owner_of
from anyjob_cream.messages import JobService, Status
from anyjob_cream.reports import Reporter, has_ended
from anyjob_cream.submitting import Submitter
from anyjob_soap import post
from anyjob_x509 import OPTIONS, Credentials, Https


def _delegation_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.]{0,99}", name, re.ASCII):
        raise BadParameter("use letters, digits, dots and underscores.")
    return name


def _ids(jobs: Sequence[JobRef]) -> list[str]:
    return [job.native_id for job in jobs]


def _unless_past(refusal: Error | None) -> Error | None:
    return None if isinstance(refusal, IncorrectState | DoesNotExist) else refusal


class CreamAdaptor(Adaptor, Starts, Finds, Suspends, ReadsOutput, Stages, Renders, Disposes, Cleans):
    """gLite CREAM computing elements."""

    contract = 1
    sandboxed = True
    fields = SCRIPT_FIELDS | STAGING_FIELDS | {"name", "queue", "native"}
    fields |= {"nodes", "processes", "threads_per_process", "gpus_per_node"}
    options: ClassVar[Mapping[str, Option]] = {
        **OPTIONS,
        "delegation_id": Option("The name of your proxy at the service. Default: one for each role.", _delegation_id),
        "request_timeout": Option("How long the service or a transfer may be silent.", duration_text, "60s"),
        "transfer_timeout": Option("How long one GridFTP session may take.", duration_text, "1h"),
    }
    moves_urls = True
    pace = Pace(idle=10, busy=2)
    unused_id = "CREAM000000000"
    tested_against = "a stand-in, with sandboxes on Globus GridFTP 13.24; no production server"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        url, options = context.url, context.options
        if not (url.host and not url.user and (place := re.fullmatch(r"/cream-(\w+)-([^/]+)", url.path))):
            raise IncorrectURL("Write cream://HOST:8443/cream-BATCHSYSTEM-QUEUE, such as .../cream-pbs-long.")
        self._place = sandbox.Place(place[1], place[2])
        services = f"{url._replace(scheme='https', port=url.port or 8443, path='/ce-cream/services')}"
        self._timeout = parse_duration(options["request_timeout"]).total_seconds()
        longest = parse_duration(options["transfer_timeout"]).total_seconds()
        self._credentials = Credentials(options)
        self._https = Https(self._credentials, self._timeout)

        def ask(url: str, action: str, message: str) -> str:
            return self.post(url, action, message)  # Looked up late, as the conformance suite replaces it.

        self._service = JobService(f"{services}/CREAM2", ask)
        self._delegation = DelegationService(
            f"{services}/gridsite-delegation", ask, self._credentials, options["delegation_id"]
        )
        self._gridftp = GridFTP(self._credentials, max(self._timeout, 1), longest)
        self._files = Files(context, self._gridftp)
        self._submitter = Submitter(self._service, self._delegation, self._files, self._place)
        self._reporter = Reporter(context.pace.absence)
        self._asker = ""
        """Who made the last request."""

    # All that the back end tells us comes through these three.
    def post(self, url: str, action: str, message: str) -> str:
        self._asker = owner_of(self._credentials.proxy())
        # A job that is registered twice still runs once, as only one is started.
        return post(self._https, url, action, message, repeatable=True)

    def fetch(self, jobs: Sequence[JobRef]) -> list[str]:
        return self._files.fetch(jobs)

    def log(self, job: JobRef) -> str | None:
        data = self._files.read(job, "log")
        return None if data is None else data.decode(errors="replace")

    def open(self) -> None:
        self._delegation.look_up()

    def close(self) -> None:
        self._https.close()

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return {**self._credentials.checks(), "GridFTP client": self._gridftp.check, "job list": self._service.listing}

    def largest_batch(self) -> int:
        return 100

    def render(self, request: Request) -> str:
        return sandbox.jdl(request, self._place) + sandbox.script(request, request.description.executable)

    def stage_in(self, request: Request) -> Iterator[None]:
        """There is no sandbox yet, so `submit` does the copying."""
        self._files.note_program(request)
        return check_inputs(request)

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        self._gridftp.check()
        return self._submitter.submit(requests, owner_of(self._credentials.proxy()))

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return self._submitter.find(requests, owner_of(self._credentials.proxy()))

    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        # A job may have been started before, and another client may even have seen it end, and purged it.
        return [_unless_past(refusal) for refusal in self._command("JobStart", jobs)]

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        self._delegation.keep_fresh()
        answers = list(zip(jobs, self._service.statuses(_ids(jobs)), strict=True))
        ours = [(job, status.name) for job, status in answers if job.request and isinstance(status, Status)]
        # Their client may have died between saving the id and starting the job.
        self.start([job for job, state in ours if state == job.info.state_detail.value == "REGISTERED"])
        troubles = self._fetched([job for job, state in ours if state == "DONE-OK"])
        return [
            self._reporter.report(job, troubles.get(job.native_id) or self._hidden(job, status) or status, self.log)
            for job, status in answers
        ]

    def _fetched(self, jobs: Sequence[JobRef]) -> dict[str, Error]:
        try:
            troubles = self.fetch(jobs) if jobs else []
        except (NoSuccess, PermissionDenied, TryLater) as error:
            troubles = [str(error)] * len(jobs)
        return {job.native_id: TryLater(trouble) for job, trouble in zip(jobs, troubles, strict=True) if trouble}

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        """The server refuses a job that has ended, and also one that is PENDING, which has to be asked for again."""
        refusals: dict[str, Error | None] = {}
        left = jobs
        for _ in polls(self._timeout):
            refusals.update(zip(_ids(left), self._command("JobCancel", left), strict=True))
            refused = [job for job in left if isinstance(refusals[job.native_id], IncorrectState)]
            statuses = zip(refused, self._service.statuses(_ids(refused)), strict=True)
            if not (left := [job for job, status in statuses if not has_ended(status)]):
                break
        refusals |= dict.fromkeys(_ids(left), TryLater("CREAM cannot cancel a job while it is PENDING. Try again."))
        return [_unless_past(refusals[job.native_id]) for job in jobs]

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._command("JobSuspend", jobs)

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._command("JobResume", jobs)

    def _command(self, operation: str, jobs: Sequence[JobRef]) -> Refusals:
        refusals = zip(jobs, self._service.command(operation, _ids(jobs)), strict=True)
        return [self._hidden(job, refusal) or refusal for job, refusal in refusals]

    def _hidden(self, job: JobRef, answer: object) -> PermissionDenied | None:
        """The service says the same of a job that has gone as of one that another name or role has submitted."""
        handle = Handle.of(job)
        if isinstance(answer, DoesNotExist) and handle.owner and self._asker and not handle.belongs_to(self._asker):
            whose = f"The job belongs to {handle.owner}, and the proxy to {self._asker}."
            return PermissionDenied(f"{whose} Use the other proxy.")
        return None

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        # A job that was canceled or cut short sends its output after its state has changed, if at all.
        if job.info.state.final and not self._files.kept(job, "log").exists() and (trouble := self.fetch([job])[0]):
            raise NoSuccess(trouble)
        return self._files.read(job, stream[3:], offset) or b""

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        return self._files.stage_out(job, directory)

    def dispose(self, jobs: Sequence[JobRef]) -> None:
        """A job stays until `clean` if its sandbox holds anything that has not been kept here."""
        plain = [job for job in jobs if job.request and not job.request.template.stage_out]
        self._service.command("JobPurge", _ids([job for job in plain if self._files.kept(job, "log").exists()]))

    def clean(self, jobs: Sequence[JobRef]) -> None:
        self._service.command("JobPurge", _ids([job for job in jobs if job.handle]))
        self._files.forget(jobs)
