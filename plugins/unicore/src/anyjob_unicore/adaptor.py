"""Speaks UNICORE's REST API, in which each job has a URL and a working directory of its own."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

import anyjob
from anyjob.adaptor import (
    Absent,
    Accepted,
    Answer,
    Context,
    Finds,
    InDoubt,
    JobRef,
    Monitors,
    Pace,
    ReadsOutput,
    Refusals,
    Renders,
    Report,
    Request,
    Requeues,
    Stages,
    Starts,
    Stream,
    Unreachable,
    suggest,
)
from anyjob.kit import (
    SCRIPT_FIELDS,
    STAGING_FIELDS,
    check_inputs,
    copy_trouble,
    in_turn,
    is_outage,
    pack_inputs,
    submit_each,
    unpack_outputs,
    with_log,
)
from anyjob_unicore import stopping
from anyjob_unicore.calls import CHUNK, Calls, id_in
from anyjob_unicore.connection import OPTIONS, ServerError, Unavailable
from anyjob_unicore.document import COMPLAINTS, INPUTS, LOG, OUTPUTS, SCRIPT, document, stream_file
from anyjob_unicore.reports import queues_in


class UnicoreAdaptor(Calls, Finds, Monitors, ReadsOutput, Renders, Requeues, Stages, Starts):
    """Jobs on a UNICORE site."""

    contract = 1
    sandboxed = True
    tested_against = "a stand-in written from the makers' REST manual and server source; no real server"
    fields = SCRIPT_FIELDS.union(
        STAGING_FIELDS,
        {"name", "queue", "project", "reservation", "start_time", "rerunnable", "native", "wall_time"},
        # Not gpus_per_node: in place of GPUsPerNode, the server tells the batch system the memory.
        {"nodes", "processes", "threads_per_process", "memory_per_node"},
    )
    options = OPTIONS
    pace = Pace(idle=30, busy=5)  # A status call is one request for each job.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._known_queues: Sequence[str] = ()
        self._doubts: dict[str, str] = {}

    def open(self) -> None:
        site = self.get("", fields="client")
        if not isinstance(site, dict) or "client" not in site:
            raise anyjob.IncorrectURL(f"No UNICORE site answers at {self.connection.base}. Check the site's name.")
        if site["client"]["role"]["selected"] == "anonymous":
            raise self.connection.rejection()

    def largest_batch(self) -> int:
        return 50

    def render(self, request: Request) -> str:
        return json.dumps(document(request), indent=2, ensure_ascii=False)

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return submit_each(requests, self._submit)

    def _submit(self, request: Request) -> Answer:
        job = document(request)
        self._check_queue(job["Resources"].get("Queue"))
        try:
            location = self.post("/jobs", job)
        except Unavailable:
            raise
        except anyjob.TryLater as error:
            self._doubts[request.token] = str(error)
            raise anyjob.SubmissionInDoubt(str(error)) from None
        if location is None:
            raise anyjob.TryLater(f"{self.connection.base} takes no jobs at the moment.")
        if not (native_id := id_in(location)):
            raise anyjob.SubmissionInDoubt("The server named no job.")
        return Accepted(native_id)

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return [self._find(request.token) for request in requests]

    def _find(self, token: str) -> Answer:
        """UNICORE also answers 500 to a job that it refuses, so its words are worth repeating."""
        if urls := (self.get("/jobs", tags=token) or {}).get("jobs"):
            return Accepted(id_in(urls[0]))
        return InDoubt(self._doubts.get(token, "No job has its tag so far."))

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        reports = [self._report(job) for job in jobs]
        if any(isinstance(report, Absent) for report in reports):
            self.confirm_absence()
        return reports

    def _report(self, job: JobRef) -> Report:
        try:
            if not (seen := self.look(job)):
                return Absent()
            if job.request and seen.exit_code is not None:
                return with_log(seen, (self.read(job.native_id, LOG, 0) or b"").decode(errors="replace"))
            if job.request and seen.state == "SUCCESSFUL":  # A server without a TSI says so of a killed script too.
                return seen._replace(cause=anyjob.Cause.UNDETERMINED, message="The job left no exit code.")
            return stopping.with_notice(self, job, seen)
        except ServerError as error:
            return Unreachable(str(error))
        except anyjob.AuthenticationFailed:
            if job.request:
                raise
            self.open()  # If the login holds, the 403 was for someone else's job.
            return Absent()

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        return in_turn(jobs, partial(stopping.cancel, self), _holds_for_all)

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        return in_turn(jobs, partial(stopping.requeue, self), _holds_for_all)

    def stage_in(self, request: Request) -> Iterator[None]:
        return check_inputs(request)

    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        return in_turn(jobs, self._start, _holds_for_all)

    def _start(self, job: JobRef) -> None:
        """Only a job with inputs waits for us. A new one is READY too, before it has a directory."""
        if not (job.request and job.request.description.stage_in):
            return
        if self.look_until(job, lambda seen: self._is_set_up(job, seen.state)).state != "READY":
            return
        with tempfile.TemporaryFile() as archive:
            try:
                pack_inputs(job.request, archive)
            except OSError as error:
                raise anyjob.NoSuccess(copy_trouble(error)) from None
            archive.flush()
            self.write(job.native_id, INPUTS, archive)
        self.act(job, "start")

    def _is_set_up(self, job: JobRef, state: str) -> bool:
        return self.size(job.native_id, SCRIPT) is not None if state == "READY" else state != "STAGINGIN"

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        assert job.request
        if (complaints := self.read(job.native_id, COMPLAINTS, 0)) is None:
            raise anyjob.DoesNotExist("The job has left no outputs, or the site has removed them.")
        with tempfile.TemporaryFile() as archive:
            while archive.write(self.read(job.native_id, OUTPUTS, archive.tell()) or b"") == CHUNK:
                yield
            archive.seek(0)
            wanted = job.request.description.stage_out
            yield from unpack_outputs(archive, wanted, directory, complaints.decode(errors="replace"))

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes:
        data = self.read(job.native_id, stream_file(job.request, stream), offset)
        if data is None and job.info.state.final and self.look(job) is None:
            raise anyjob.DoesNotExist("The site has removed the job, with its output.")
        return data or b""

    def queues(self) -> Sequence[anyjob.Queue]:
        factories = (self.get("/factories") or {}).get("factories", ())
        sites = [self.get(f"/factories/{id_in(url)}", fields="resources") for url in factories]
        return [queue for site in sites if site for queue in queues_in(site["resources"])]

    def machines(self) -> Sequence[anyjob.Machine]:
        raise anyjob.NotSupported("UNICORE does not list a site's machines.")

    def _check_queue(self, queue: str | None) -> None:
        """The server would accept the job, and fail it later."""
        if queue is None or {queue, "*"}.intersection(self._known_queues):
            return
        self._known_queues = [known.name for known in self.queues()]
        if self._known_queues and not {queue, "*"}.intersection(self._known_queues):
            raise anyjob.BadParameter(f"The site offers you no queue {queue!r}. {suggest(queue, self._known_queues)}")


def _holds_for_all(error: anyjob.Error) -> bool:
    return is_outage(error) and not isinstance(error, ServerError)
