"""What an adaptor may add. It declares each by inheriting it, so a misspelt method fails at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from anyjob._model.capability import Capability
from anyjob.adaptor._messages import Answer, Hint, JobRef, Refusals, Request, Stream


class Starts(ABC):
    """For back ends that create a job in one step and start it in another."""

    @abstractmethod
    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        """Called once the handles are saved, and again after a crash: starting twice is no error."""


class Disposes(ABC):
    @abstractmethod
    def dispose(self, jobs: Sequence[JobRef]) -> None:
        """Called once the results are saved. The output must stay readable."""


class Watches(ABC):
    @abstractmethod
    def hints(self) -> Sequence[Hint]:
        """News of the jobs seen in `submit` or `status`. Called often, so it must not ask the back end."""


class Finds(ABC):
    capability = Capability.FIND

    @abstractmethod
    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """Settle the requests that one `submit` left in doubt. Absence alone does not justify `Rejected`."""


class ReadsOutput(ABC):
    capability = Capability.OUTPUT

    @abstractmethod
    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        """Some of the bytes from `offset` on; empty if there are no more so far.

        None says that there is output which cannot be seen from here yet. The core then asks again.
        """


class Suspends(ABC):
    capability = Capability.SUSPEND

    @abstractmethod
    def suspend(self, jobs: Sequence[JobRef]) -> Refusals: ...

    @abstractmethod
    def resume(self, jobs: Sequence[JobRef]) -> Refusals: ...


class LimitsSlots:
    """The back end keeps to `Submission.slot_limit`. Without this the core holds jobs back itself."""

    capability = Capability.SLOT_LIMIT
