"""Ending activities. Some services call a killed job Finished, so a file says of each job that it was told to end.

It is written before the request is sent, as the answer may be lost and the client may die.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from anyjob import AuthenticationFailed, Error, NoSuccess, PermissionDenied, SubmissionInDoubt
from anyjob.adaptor import JobRef, Refusals
from anyjob_bes.factory import Factory, fault_in
from anyjob_bes.references import Reference
from anyjob_bes.statuses import has_ended, report
from anyjob_soap import Element, Fault, Garbled, text_of


class Canceler:
    def __init__(self, factory: Factory, directory: str) -> None:
        self._factory = factory
        self._directory = directory

    def cancel(self, jobs: Sequence[JobRef], activities: Mapping[str, Reference]) -> Refusals:
        """`activities` are by native id. A job that has ended is left alone, and so keeps its result."""
        live = self._live(jobs, activities)
        newly_told = [job for job in live if not self.was_told(job)]
        with self._noting():
            for job in newly_told:
                self._note(job).touch()
        try:
            answers = self._factory.terminate([activities[job.native_id] for job in live])
        except AuthenticationFailed:
            self.forget(newly_told)
            raise
        refusals = {job.native_id: why for job, answer in zip(live, answers, strict=True) if (why := _refusal(answer))}
        self.forget(job for job in newly_told if not isinstance(refusals.get(job.native_id), Garbled | None))
        survivors = {job.native_id for job in self._live([j for j in live if j.native_id in refusals], activities)}
        return [refusals[job.native_id] if job.native_id in survivors else None for job in jobs]

    def was_told(self, job: JobRef) -> bool:
        with self._noting():
            return self._note(job).exists()

    def forget(self, jobs: Iterable[JobRef]) -> None:
        with self._noting():
            for job in jobs:
                self._note(job).unlink(missing_ok=True)

    def _live(self, jobs: Sequence[JobRef], activities: Mapping[str, Reference]) -> list[JobRef]:
        answers = self._factory.statuses([activities[job.native_id] for job in jobs])
        return [job for job, answer in zip(jobs, answers, strict=True) if not has_ended(report(answer))]

    def _note(self, job: JobRef) -> Path:
        name = job.request.token if job.request else job.native_id  # A service may use an id again.
        return Path(self._directory, f"{sha256(name.encode()).hexdigest()[:32]}.canceled")

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NoSuccess(f"Cancels are noted in {self._directory}, which fails: {error.strerror}.") from None


def _refusal(answer: Element | Error) -> Error | None:
    """Why the job may live on. `Garbled` leaves open whether it does."""
    fault = fault_in(answer)
    if fault and fault.name == "OperationWillBeAppliedEventuallyFault":
        return None
    if fault and fault.name == "NotAuthorizedFault":
        return PermissionDenied(f"The service does not let you end the job: {fault}.")
    if isinstance(answer, SubmissionInDoubt) or (isinstance(answer, Fault) and answer.name == "Server"):
        return Garbled(f"It is not known whether the service has ended the job: {answer}")
    if isinstance(answer, Error):
        return answer
    # The draft of 2007 says Cancelled, and the final text Terminated.
    if {text_of(answer, "Terminated"), text_of(answer, "Cancelled")} & {"true", "1"}:
        return None
    return NoSuccess(f"The service did not end the job: {fault or 'it gave no reason'}.")
