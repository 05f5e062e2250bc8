"""What has to be settled for a job before it is sent: its predecessors, its input files and its launcher."""

from collections import deque
from collections.abc import Sequence

from anyjob._model.capability import Capability
from anyjob._model.errors import AuthenticationFailed, Error, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime.entries import Entry
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.store.ledger import Ledger
from anyjob._runtime.track import Track
from anyjob._runtime.tracking.dependencies import Gates
from anyjob.adaptor import After, Request, Submission

_STAGING = Track(JobInfo(phase=Phase.STAGING_IN))


class Preflight:
    def __init__(self, backend: Backend, ledger: Ledger, gates: Gates) -> None:
        self._backend = backend
        self._ledger = ledger
        self._gates = gates
        self._after: dict[tuple[str, ...], After | JobInfo | None] = {}
        self._staged: set[Entry] = set()

    def take(self, unsent: deque[Entry], most: int) -> list[Entry]:
        """Remove the next jobs that can go out, in order. Those that never can are ended on the way."""
        self._after = {}
        taken: list[Entry] = []
        try:
            while unsent and (unsent[0].final or len(taken) < most):
                entry = unsent[0]
                if not (entry.final or self._clear(entry)):
                    break
                if unsent.popleft() and not entry.final:
                    taken.append(entry)
        except BaseException:
            unsent.extendleft(reversed(taken))
            raise
        return taken

    def requests(self, entries: Sequence[Entry], submission: Submission) -> list[Request]:
        requests = []
        given = template = None
        after = After()
        for entry in entries:
            assert entry.description
            assert entry.group
            if template is None or entry.description is not given:
                given, template = entry.description, self._backend.launched(entry.description)
                after = found if isinstance(found := self._after.get(given.after), After) else After()
            task = entry.index if entry.group.bulk else None
            requests.append(Request(entry.token or "", template, task, submission, after))
        return requests

    def _clear(self, entry: Entry) -> bool:
        """False while the job has to wait for a predecessor to be sent."""
        description = entry.description
        assert description
        if description.after:
            if description.after not in self._after:
                gate = self._gates.of(description.after)
                failure = gate.failure()
                self._after[description.after] = self._gates.verdict(failure) if failure else gate.after()
            if (after := self._after[description.after]) is None:
                return False
            if isinstance(after, JobInfo):
                self._end(entry, after)
                return True
        if description.stage_in and entry not in self._staged and Capability.STAGING in self._backend.capabilities:
            self._stage_in(entry)
        return True

    def _stage_in(self, entry: Entry) -> None:
        self._ledger.commit([(entry, _STAGING)])
        try:
            deque(self._backend.steps("stage_in", entry.request()), maxlen=0)
        except (TryLater, AuthenticationFailed):
            raise
        except Error as error:
            self._end(entry, JobInfo(State.FAILED, cause=Cause.STAGING, message=str(error)))
        else:
            self._staged.add(entry)

    def _end(self, entry: Entry, verdict: JobInfo) -> None:
        """The back end never sees the job. It gets an id of ours, so that it can be found and followed."""
        assert entry.group
        entry.native_id = f"{entry.group.submission.id}.{entry.index}.unsent"
        self._ledger.journal.accepted([entry], None, verdict)
        self._ledger.commit([(entry, Track(verdict))])
