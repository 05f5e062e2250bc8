"""gram://host:port/service: Globus GRAM5."""

import math
import posixpath
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import ClassVar

from anyjob import BadParameter, Error, IncorrectURL, NoSuccess, NotSupported, Phase
from anyjob.adaptor import (
    Accepted,
    Answer,
    Cleans,
    Command,
    Context,
    Disposes,
    JobRef,
    Observed,
    Option,
    Pace,
    Refusals,
    Rejected,
    Renders,
    Report,
    Request,
    Starts,
    Stream,
    duration_text,
    parse_duration,
)
from anyjob.kit import SCRIPT_FIELDS, STAGING_FIELDS, FilesAdaptor, batches, downloads, seconds, submit_each, uploads
from anyjob_gram import requests, resources, verdicts
from anyjob_gram.courier import Courier
from anyjob_gram.listener import address
from anyjob_gram.managers import Handle, Managers
from anyjob_gram.messages import COMMIT_END, Address, Contact, Reply
from anyjob_gram.survey import Survey
from anyjob_gram.wire import Wire
from anyjob_x509 import OPTIONS, Credentials

_LOOP = 0.5
"""Submits that follow each other within so many seconds are taken for a loop, which will go on."""
_LOOP_AHEAD = 3
_QUIET = 1.0
"""For how many seconds a live job's output is not asked for again, once there was no more."""


class GramAdaptor(FilesAdaptor, Starts, Disposes, Cleans, Renders):
    """Globus GRAM5 gatekeepers.

    A native id is the path of the job's contact, which stays the same when its job manager changes.
    """

    contract = 1
    fields = SCRIPT_FIELDS | STAGING_FIELDS | resources.FIELDS | {"name", "native"}
    options: ClassVar[Mapping[str, Option]] = {
        **OPTIONS,
        "listen": Option("Where on this machine the site may fetch and bring files: HOST[:PORT], or off.", address),
        "announce": Option("The address by which the site reaches that one, if it is another.", address),
        "file_service": Option("The site's fork service, which moves the files. Default: jobmanager-fork."),
        "spool": Option(
            "A directory at the site, from the home directory, for the jobs' files.", default=".anyjob/gram"
        ),
        "keep": Option("How long the job manager keeps a result for a client that is away.", duration_text, "7d"),
        "request_timeout": Option("How long one request may take.", duration_text, "60s"),
    }
    pace = Pace(busy=1.0, absence=70.0)
    moves_urls = True
    unused_id = "1/1"
    tested_against = "Grid Community Toolkit 6.2 (gatekeeper 11.4, job manager 15.8), with the fork back end only"
    transport: Courier

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        url, options = context.url, context.options
        self._service = url.path[1:] or "jobmanager"
        if not url.host or url.user or not re.fullmatch(r"[\w.-]+", self._service, re.ASCII):
            raise IncorrectURL("Write gram://host[:port][/service], such as gram://example.org/jobmanager-pbs.")
        self._spool: str = options["spool"]
        self._keep = seconds(parse_duration(options["keep"]))
        timeout = parse_duration(options["request_timeout"]).total_seconds()
        self._wire = Wire(Credentials(options), Address(url.host, url.port or 2119), timeout)
        file_service = options["file_service"] or (self._service if "fork" in self._service else "jobmanager-fork")
        self.transport = Courier(url, options, self._wire, file_service)
        self._last_submit = -math.inf
        self._gone: set[str] = set()
        self._begun: set[str] = set()
        self._quiet_until: dict[tuple[str, Stream], float] = {}

    def open(self) -> None:
        self._wire.credentials.proxy()

    def close(self) -> None:
        self.transport.close()
        self._wire.drop_prepared(0)

    def checks(self) -> Mapping[str, Callable[[], object]]:
        own = {"gatekeeper": lambda: self._wire.ping(self._service), "files": self._check_files}
        return self._wire.credentials.checks() | own

    def _check_files(self) -> None:
        if self.transport.run([Command(["test", "-w", self._spool])])[0].status != 0:
            raise NoSuccess(f"Cannot write to {self._spool} at the site. Name another directory in the option spool.")

    def largest_batch(self) -> int:
        return 20  # Jobs start only when their whole batch has been accepted.

    # The site's words enter through these four, where the conformance suite records them and injects faults.

    def tell_gatekeeper(self, rsl: str) -> str:
        return self._wire.submit(self._service, rsl)

    def ask_manager(self, contact: Contact, query: str) -> str:
        return self._wire.ask(contact, query)

    def renew(self, contact: Contact, expires: int) -> int:
        """Returns when the job's proxy expires now."""
        proxy = self._wire.credentials.proxy()
        if proxy.should_renew(datetime.fromtimestamp(expires, UTC)) and not Reply(self._wire.renew(contact)).refusal:
            return int(proxy.delegation_end().timestamp())
        return expires

    def read_logs(self, paths: Sequence[str]) -> list[str]:
        return [(data or b"").decode(errors="replace") for data in self.transport.read(paths, 0, 1 << 16)]

    def _managers(self) -> Managers:
        return Managers(self._wire, self.tell_gatekeeper, self.ask_manager)

    def render(self, request: Request) -> str:
        rsl = requests.for_job(request, self._service, self._spool, self._keep)
        return f"{rsl}\n\nANYJOB_SCRIPT holds:\n{requests.job_script(request, self._spool)}"

    def submit(self, batch: Sequence[Request]) -> Sequence[Answer]:
        """A job whose answer is lost is never committed, so it never runs: none is ever in doubt."""
        in_a_loop = time.monotonic() < self._last_submit + _LOOP
        self._wire.expected = len(batch) + _LOOP_AHEAD * in_a_loop
        answers = submit_each(batch, self._create, lambda error: not isinstance(error, BadParameter | NotSupported))
        self._wire.expected, self._last_submit = 0, time.monotonic()
        if isinstance(answers[-1], Rejected):
            self._wire.drop_prepared(0)
        return answers

    def _create(self, request: Request) -> Accepted:
        resources.vet(request.description, self._service)
        rsl = requests.for_job(request, self._service, self._spool, self._keep)
        if downloads(request.template):
            self.transport.check()
        contact = self._managers().create(rsl)
        expires = int(self._wire.credentials.proxy().delegation_end().timestamp())
        return Accepted(contact.job, str(Handle(contact, expires)), Observed("UNSUBMITTED"))

    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._managers().commit(jobs)

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        self.transport.close_if_idle()
        self._wire.drop_prepared()
        reports = Survey(self._managers(), self.renew, self.read_logs, self._spool, self._gone).reports(jobs)
        to_fetch = [_awaits_fetching(job, report) for job, report in zip(jobs, reports, strict=True)]
        try:
            if any(to_fetch):
                self.transport.check()
        except Error as error:  # Such a job is left to another client, or it would fail for want of its files.
            return [verdicts.out_of_reach(error) if waits else r for waits, r in zip(to_fetch, reports, strict=True)]
        return reports

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._managers().cancel(jobs)

    def dispose(self, jobs: Sequence[JobRef]) -> None:
        managers = self._managers()
        for job in jobs:
            if contact := Handle.read(job.handle).contact:
                with suppress(Error):  # Then the job manager drops it after `keep`.
                    managers.ask(contact, COMMIT_END)

    def clean(self, jobs: Sequence[JobRef]) -> None:
        directories = {posixpath.dirname(self.default_directory(job.request)) for job in jobs if job.request}
        commands = [Command(["rm", "-rf", "--", *some], timeout=600) for some in batches(sorted(directories), 200)]
        try:
            results = self.transport.run(commands)
        except NotSupported:
            for command in commands:
                self.transport.run_unheard(command)
            return
        for result in results:
            if result.status != 0:
                raise NoSuccess(f"Cannot remove the jobs' files from {self._spool}: {result.complaint}")

    def stage_in(self, request: Request) -> Iterator[None]:
        return super().stage_in(_without_urls(request))

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        assert job.request
        return super().stage_out(job._replace(request=_without_urls(job.request)), directory)

    def default_directory(self, request: Request) -> str:
        return requests.sandbox(self._spool, request)

    def kept_output(self, job: JobRef, stream: Stream) -> str:
        assert job.request
        return requests.own_file(self._spool, job.request, stream[3:])

    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        assert job.request
        if job.info.exit_code is None and job.native_id not in self._begun:
            if "anyjob: start: " not in self.read_logs([requests.own_file(self._spool, job.request, "log")])[0]:
                return False
            self._begun.add(job.native_id)
        return None

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        """Each look starts processes at the site, and `follow` looks often."""
        key = job.native_id, stream
        if job.info.state.final:
            self._quiet_until.pop(key, None)
        elif time.monotonic() < self._quiet_until.get(key, 0):
            return b""
        data = super().read_output(job, stream, offset)
        if not (data or job.info.state.final):
            self._quiet_until[key] = time.monotonic() + _QUIET * (5 if job.info.phase is Phase.QUEUED else 1)
        return data


def _awaits_fetching(job: JobRef, report: Report) -> bool:
    done = isinstance(report, Observed) and report.state == "DONE"
    return bool(done and job.request and downloads(job.request.template))


def _without_urls(request: Request) -> Request:
    """The job manager copies those itself."""
    template = request.template
    return request._replace(template=template.replace(stage_in=uploads(template), stage_out=downloads(template)))
