"""Jobs on an ARC compute element.

A job is created with its script as a declared input, and cannot run until `start` has uploaded that. So one whose
creation went unanswered is simply created again: ARC fails the first after ten minutes.
"""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from anyjob import BadParameter, DoesNotExist, Error, IncorrectState, NoSuccess, Phase, TryLater
from anyjob.adaptor import (
    Accepted,
    Answer,
    Cleans,
    Context,
    JobRef,
    Observed,
    Option,
    Pace,
    ReadsOutput,
    Refusals,
    Rejected,
    Renders,
    Report,
    Request,
    Stages,
    Starts,
    Stream,
    yes_or_no,
)
from anyjob.kit import (
    SCRIPT_FIELDS,
    STAGING_FIELDS,
    check_inputs,
    copy_trouble,
    downloads,
    in_turn,
    pack_inputs,
    unpack_outputs,
    uploads,
)
from anyjob_arc import sandbox
from anyjob_arc.delegation import Delegations
from anyjob_arc.reports import reports
from anyjob_arc.rest import PIECE, RestAdaptor, readable, refusal
from anyjob_arc.xrsl import xrsl
from anyjob_rsl import multi_request
from anyjob_x509 import OPTIONS

_ACCEPTING = Observed("ACCEPTING")
# Where another tool's job, in xRSL or ADL, says that a stream goes.
_DECLARED = {
    "stdout": r'(?:\(\s*"?stdout"?\s*=\s*"?|<(?:\w+:)?Output>)([^"<)]+)',
    "stderr": r'(?:\(\s*"?stderr"?\s*=\s*"?|<(?:\w+:)?Error>)([^"<)]+)',
}


class ArcAdaptor(RestAdaptor, Starts, ReadsOutput, Stages, Renders, Cleans):
    """NorduGrid ARC compute elements, through their REST interface."""

    contract = 1
    sandboxed = True
    fields = (
        SCRIPT_FIELDS
        | STAGING_FIELDS
        | {"name", "queue", "priority", "start_time", "wall_time", "native"}
        | {"nodes", "processes", "threads_per_process", "memory_per_node"}
    )
    options: ClassVar[Mapping[str, Option]] = {
        **OPTIONS,
        "delegate": Option("Give jobs a proxy of yours, for their own use and for copying URLs.", yes_or_no, True),
    }
    pace = Pace(idle=60, busy=2)
    moves_urls = True
    unused_id = "anyjobUnusedId"
    tested_against = "A-REX 6.17.0 and 7.0.0 with the fork back end"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._delegations = Delegations(self)

    def open(self) -> None:
        self.credentials.proxy()

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return self.credentials.checks()

    def largest_batch(self) -> int:
        return 100  # All must have their files within ARC's ten minutes.

    def render(self, request: Request) -> str:
        job = xrsl(request.description, "..." if self.context.options["delegate"] else None)
        return f"{job}\n\n{sandbox.script(request, request.template).decode(errors='replace')}"

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        delegation = self._delegations.current() if self.context.options["delegate"] else None
        answers: dict[str, Answer] = {}
        texts: dict[str, str] = {}
        for request in requests:
            try:
                texts[request.token] = xrsl(request.description, delegation)
            except Error as error:
                answers[request.token] = Rejected(error)
        answers |= zip(texts, self._create(list(texts.values())) if texts else (), strict=True)
        return [answers[request.token] for request in requests]

    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        return in_turn(jobs, self._upload, halts=lambda error: not isinstance(error, NoSuccess))

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        found = reports(self, jobs)
        if self.context.options["delegate"]:
            self._delegations.renew()
        return found

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("kill", jobs)

    def clean(self, jobs: Sequence[JobRef]) -> None:
        if error := next(filter(None, self._control("clean", jobs)), None):
            raise error

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes:
        if job.request:
            name = sandbox.stream_file(job.request.description, stream)
        else:
            declared = re.search(_DECLARED[stream], self.text(job.native_id, "diagnose/description"), re.IGNORECASE)
            name = declared[1] if declared else sandbox.STREAMS[stream]
        data = self.read(job.native_id, f"session/{name}", offset)
        if data is None and job.info.state.final and self.text(job.native_id, "diagnose/status") in ("", "DELETED"):
            raise DoesNotExist(f"The site no longer has the {stream} of {job.native_id}. Use stage_out to keep files.")
        return data or b""

    def stage_in(self, request: Request) -> Iterator[None]:
        return check_inputs(request)

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        if not (wanted := downloads(job.request.description) if job.request else ()):
            return
        if not (job.info.state.final or job.info.phase is Phase.STAGING_OUT):
            raise IncorrectState("ARC has a job's files only once it has ended. Wait for that.")
        complaints = self.read(job.native_id, f"session/{sandbox.COMPLAINTS}")
        if complaints is None:
            raise DoesNotExist(f"Cannot copy {wanted[0][0]}: the job was cut short, or the site has removed its files.")
        with tempfile.TemporaryFile() as archive:
            while archive.write(self.read(job.native_id, f"session/{sandbox.OUTPUTS}", archive.tell()) or b"") == PIECE:
                yield
            archive.seek(0)
            yield from unpack_outputs(archive, wanted, directory, complaints.decode(errors="replace"))

    def _create(self, texts: Sequence[str]) -> list[Answer]:
        body = texts[0] if len(texts) == 1 else multi_request(texts)
        reply = self.call("POST", "jobs?action=new", body.encode(), {"Content-Type": "application/rsl"}, also=[500])
        if reply.status == 500 and "parsing error" in reply.reason and len(texts) > 1:
            # One bad description spoils the call.
            return self._create(texts[: len(texts) // 2]) + self._create(texts[len(texts) // 2 :])
        if reply.status == 500 or len(answers := self.items(reply, "job")) != len(texts):
            raise TryLater(f"{self.base} did not say which jobs it created: {reply.status} {reply.reason}.")
        return [_answer(answer, self.asker) for answer in answers]

    def _upload(self, job: JobRef) -> None:
        assert job.request
        session = f"jobs/{job.native_id}/session"
        script = sandbox.script(job.request, self.context.launched(job.request.template))
        if uploads(job.request.description):
            sent = self.read(job.native_id, f"session/{sandbox.SCRIPT}") or b""
            cut_short = script.startswith(sent) and sent != script
            if sent and not cut_short:
                return  # It has been started before, and may be unpacking.
            with tempfile.TemporaryFile() as archive:
                try:
                    pack_inputs(job.request, archive)
                except OSError as error:
                    script = sandbox.failing_script(copy_trouble(error))
                archive.seek(0)
                self.call("PUT", f"{session}/{sandbox.INPUTS}", archive, also=[404])
        self.call("PUT", f"{session}/{sandbox.SCRIPT}", script, also=[404])  # `status` reports a job that has gone.

    def _control(self, action: str, jobs: Sequence[JobRef]) -> Refusals:
        return [
            None
            if answer.get("status-code") in ("202", "404")
            else NoSuccess(f"ARC did not {action} the job: {answer.get('reason', 'it gave no answer')}.")
            for answer in self.act(action, jobs)
        ]


def _answer(answer: Mapping[str, Any], owner: str) -> Answer:
    if answer.get("status-code") == "201" and answer.get("id"):
        return Accepted(answer["id"], owner, _ACCEPTING)
    reason = readable(str(answer.get("reason"))).rstrip(".")
    # ARC has its two messages about a queue the wrong way round.
    if queue := re.match("Requested queue (.*) (does not match|is not allowed)", reason):
        return Rejected(BadParameter(f"queue: the site has no queue {queue[1]!r} that is open to you."))
    kind = TryLater if reason.startswith("Failed") and "parse" not in reason else BadParameter
    return Rejected(refusal(500, reason) or kind(f"ARC refused the job: {reason}."))
