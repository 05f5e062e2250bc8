"""Registers jobs and fills their sandboxes. A job runs only when it is started, which is after its id is saved.

So no answer is ever in doubt: whatever goes wrong here, the job has not run and will not.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from anyjob import BadParameter, Error, TryLater
from anyjob.adaptor import Accepted, Answer, Rejected, Request
from anyjob_cream import sandbox
from anyjob_cream.delegation import DelegationService
from anyjob_cream.files import Files
from anyjob_cream.handles import Handle
from anyjob_cream.messages import DelegationLost, JobService, Registered

Results = Mapping[str, Registered | Error]
"""By token."""


class Submitter:
    def __init__(self, service: JobService, delegation: DelegationService, files: Files, place: sandbox.Place) -> None:
        self._service = service
        self._delegation = delegation
        self._files = files
        self._place = place

    def submit(self, requests: Sequence[Request], owner: str) -> list[Answer]:
        jdls: dict[str, str] = {}
        results: dict[str, Registered | Error] = {}
        for request in requests:
            try:
                jdls[request.token] = sandbox.jdl(request, self._place)
            except BadParameter as error:
                results[request.token] = error
        return self._furnish(requests, {**results, **(self._register(jdls) if jdls else {})}, owner)

    def find(self, requests: Sequence[Request], owner: str) -> list[Answer]:
        lost = TryLater("CREAM never registered the job.")
        return self._furnish(requests, self._search([request.token for request in requests], lost), owner)

    def _register(self, jdls: Mapping[str, str]) -> Results:
        delegation_id = self._delegation.provide()
        try:
            results = self._service.register(list(jdls.values()), delegation_id)
        except TryLater as error:
            return self._search(list(jdls), error)
        if any(isinstance(result, DelegationLost) for result in results):
            self._delegation.note_loss()
        return dict(zip(jdls, results, strict=True))

    def _search(self, tokens: Sequence[str], otherwise: Error) -> Results:
        found = {sandbox.token_in(jdl): job for jdl, job in self._service.unstarted().items()}
        return {token: found.get(token, otherwise) for token in tokens}

    def _furnish(self, requests: Sequence[Request], results: Results, owner: str) -> list[Answer]:
        jobs = [(request, job) for request in requests if isinstance(job := results[request.token], Registered)]
        try:
            errors = self._files.send([(request, job.input_sandbox) for request, job in jobs])
        except Error as trouble:
            errors = [trouble] * len(jobs)
        failed = {job.id: error for (_, job), error in zip(jobs, errors, strict=True) if error}
        with suppress(Error):
            self._service.command("JobPurge", list(failed))

        def answer(job: Registered | Error) -> Answer:
            if isinstance(job, Error):
                return Rejected(job)
            if job.id in failed:
                return Rejected(failed[job.id])
            return Accepted(job.id, str(Handle(job.output_sandbox, owner)))

        return [answer(results[request.token]) for request in requests]
