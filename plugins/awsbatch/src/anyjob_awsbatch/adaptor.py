"""awsbatch://REGION/QUEUE."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import anyjob
from anyjob.adaptor import (
    Absent,
    Accepted,
    Adaptor,
    Answer,
    Context,
    Finds,
    InDoubt,
    JobRef,
    Observed,
    Option,
    Pace,
    ReadsOutput,
    Refusals,
    Renders,
    Report,
    Request,
    Stream,
)
from anyjob.kit import batches, expand_ranges, in_turn, unaccepted
from anyjob_awsbatch.api import Api
from anyjob_awsbatch.canceling import terminate
from anyjob_awsbatch.catalog import Catalog
from anyjob_awsbatch.logs import Logs
from anyjob_awsbatch.reports import observed, unspawned
from anyjob_awsbatch.submitting import LARGEST_ARRAY, call_of, job_name, packs, submission


class AwsBatchAdaptor(Adaptor, Finds, ReadsOutput, Renders):
    """Containers on AWS Batch."""

    contract = 1
    tested_against = "moto 5.2, which runs no job, and stubbed replies; never AWS itself"
    fields = frozenset(
        {"arguments", "environment", "name", "queue", "after", "rerunnable", "native"}
        | {"wall_time", "threads_per_process", "memory_per_node", "gpus_per_node"}
    )
    options: ClassVar = {
        "job_definition": Option("the job definition that jobs use: its name, name:revision or ARN"),
        "image": Option("a container image, for which a job definition is registered"),
        "aws_profile": Option("the profile in AWS's configuration files"),
    }
    pace = Pace(idle=10, busy=2)
    unused_id = "00000000-0000-4000-8000-000000000000"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        url = context.url
        self._queue, region = url.path[1:], (url.host or "").lower()
        if url.user or url.port or not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+/[\w-]+", f"{region}/{self._queue}"):
            raise anyjob.IncorrectURL(f"{url} is not awsbatch://REGION/QUEUE, such as awsbatch://eu-west-1/main.")
        self._definition = context.options["job_definition"]
        if self._definition and context.options["image"]:
            raise anyjob.BadParameter("A job definition names its own image. Give job_definition or image, not both.")
        self._api = Api(region, context.options["aws_profile"])
        self._catalog = Catalog(self._api, context.options["image"])
        self._logs = Logs(self._api.call, context.pace.absence)

    def open(self) -> None:
        self._api.close()
        self._describe([self.unused_id])  # Only a call shows whether AWS takes the credentials.

    def close(self) -> None:
        self._api.close()

    def checks(self) -> Mapping[str, Callable[[], object]]:
        named = {"job definition": lambda: self._catalog.definition(self._definition)} if self._definition else {}
        return {"queue": lambda: self._catalog.queue(self._queue), **named}

    def largest_batch(self) -> int:
        return LARGEST_ARRAY

    def render(self, request: Request) -> str:
        parameters = {"jobQueue": self._queue} | submission([request])
        if "jobDefinition" not in parameters:
            parameters["jobDefinition"] = self._definition or self._catalog.name_for_image()
        return json.dumps(parameters, indent=2, ensure_ascii=False) + "\n"

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        calls = list(packs(requests))
        replies = in_turn(calls, self._send)
        if isinstance(replies[0], anyjob.AuthenticationFailed):
            raise replies[0]  # So that `open` reads the credentials again.
        answers: dict[str, Answer] = {}
        for pack, reply in zip(calls, replies, strict=True):
            tokens = [request.token for request in pack]
            answers |= _accepted(tokens, reply) if isinstance(reply, str) else dict.fromkeys(tokens, unaccepted(reply))
        return [answers[request.token] for request in requests]

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        found: dict[str, Answer] = {}
        call = call_of(requests[0])
        for queue, name in {(request.template.queue or self._queue, job_name(request)) for request in requests}:
            filters = [{"name": "JOB_NAME", "values": [name]}]  # Without a filter, only running jobs are listed.
            listed = self._api.pages("list_jobs", "jobSummaryList", jobQueue=queue, filters=filters)
            for job_id, job in self._describe(job["jobId"] for job in listed if ":" not in job["jobId"]).items():
                if (marks := job.get("parameters", {})).get("anyjob_call") == call:
                    tasks = marks.get("anyjob_tasks")
                    found |= _accepted([f"{call}.{task}" for task in expand_ranges(tasks)] if tasks else [call], job_id)
        missing = InDoubt("AWS Batch does not list the job, but may yet")
        return [found.get(request.token, missing) for request in requests]

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        known = self._describe(job.native_id for job in jobs)
        missing = [job.native_id for job in jobs if job.native_id not in known]
        arrays = self._describe(task.partition(":")[0] for task in missing if ":" in task)

        def report(job: JobRef) -> Report:
            if job.native_id in known:
                return observed(known[job.native_id], job.info)
            array, _, slot = job.native_id.partition(":")
            return (unspawned(arrays[array], slot, job.info) if array in arrays else None) or Absent()

        return [report(job) for job in jobs]

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        arrays = [job.native_id.partition(":")[0] for job in jobs]
        named = Counter(arrays)  # An array's id stands for its tasks if all are named.
        ids = [a if job.handle == str(named[a]) else job.native_id for a, job in zip(arrays, jobs, strict=True)]
        # Terminating a task that has no record yet would succeed, and the task would still run.
        tasks = {job_id for job_id in ids if ":" in job_id}
        early = anyjob.TryLater("AWS Batch has not made this task yet. Try again shortly, or cancel the whole array.")
        refusals: dict[str, anyjob.Error] = dict.fromkeys(tasks - self._describe(sorted(tasks)).keys(), early)
        refusals |= terminate(self.call, [job_id for job_id in dict.fromkeys(ids) if job_id not in refusals])
        return [refusals.get(job_id) for job_id in ids]

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        return self._logs.read(job.info, offset) if stream == "stdout" else b""  # Both streams go into one log.

    def call(self, operation: str, **parameters: Any) -> Any:
        """Every reply about a job comes through here, which lets the conformance suite inject faults."""
        return self._api.call(operation, **parameters)

    def _send(self, pack: Sequence[Request]) -> str:
        parameters = submission(pack)
        parameters["jobQueue"] = self._catalog.queue(parameters.get("jobQueue", self._queue))
        parameters["jobDefinition"] = self._catalog.definition(parameters.get("jobDefinition", self._definition))
        return str(self.call("submit_job", **parameters)["jobId"])

    def _describe(self, ids: Iterable[str]) -> dict[str, Any]:
        replies = [self.call("describe_jobs", jobs=some) for some in batches(list(dict.fromkeys(ids)), 100)]
        return {job["jobId"]: job for reply in replies for job in reply["jobs"]}


def _accepted(tokens: Sequence[str], job_id: str) -> dict[str, Answer]:
    """A task's handle is the size of its array."""
    queued = Observed("SUBMITTED")
    if len(tokens) == 1:
        return {tokens[0]: Accepted(job_id, observed=queued)}
    return {token: Accepted(f"{job_id}:{slot}", str(len(tokens)), queued) for slot, token in enumerate(tokens)}
