"""Builds Acme's command lines and parses what they print. The kit does the rest, locally or over SSH."""

import json
from collections.abc import Iterator, Sequence

import anyjob
from anyjob.adaptor import JobRef, Observed, Refusals, Result
from anyjob.kit import BatchAdaptor, Complaints, Listed, Pack, Variables

_MEANINGS = [
    ("connection refused|timed out", anyjob.TryLater, "Acme does not answer."),
    ("no such queue", anyjob.BadParameter, "Ask the site for its queues."),
]


class AcmeAdaptor(BatchAdaptor):
    """Jobs on Acme."""

    contract = 1
    tested_against = "a stand-in"
    commands = ("acmectl",)
    fields = BatchAdaptor.fields | {"name"}
    variables = Variables(job_id="$ACME_JOB_ID")
    inherited = "ACME_JOB_.*"  # An enclosing job's variables.
    refusal = staticmethod(Complaints("Acme", _MEANINGS).error)

    def submit_command(self, pack: Pack) -> Sequence[str]:
        return ["acmectl", "submit", f"--log={pack.log('')}", f"--name={pack.description.name or 'anyjob'}"]

    def parse_submit(self, result: Result) -> str:
        if not result.text.strip().isdigit():
            raise self.no_id(result, unsent="connection refused")
        return result.text.strip()

    def query(self, native_ids: Sequence[str] | None) -> Iterator[Listed]:
        for job in json.loads(self.output("acmectl", "list")):
            observed = Observed(job["state"], exit_code=job.get("exit_code"), signal=job.get("signal"))
            yield Listed(job["id"], job["log"], observed)

    def cancel_jobs(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control(jobs, "cancel")

    def _control(self, jobs: Sequence[JobRef], *words: str) -> Refusals:
        (result,) = self.run(["acmectl", *words, *(job.native_id for job in jobs)])
        return [None if result.status == 0 else self.refusal(result)] * len(jobs)
