"""What the runtime knows of each job and of each submission. There can be 100,000, so they are small."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from anyjob._model.description import JobDescription
from anyjob._model.errors import Error
from anyjob._model.info import JobInfo
from anyjob._runtime.track import Track
from anyjob.adaptor import JobRef, Request, Submission

Observer = Callable[["Entry", JobInfo], None]
"""Told of each change while the service's lock is held, so it must be quick."""

_NEW = Track()


class Group:
    """The jobs of one submission."""

    def __init__(self, submission: Submission, created: datetime, bulk: bool, key: str | None = None) -> None:
        self.submission = submission
        self.created = created
        self.bulk = bulk
        self.key = key
        self.profile: str | None = None
        self.rejections: dict[int, Error] = {}
        """Why the back end refused jobs that this client sent, by index."""
        self.paused = False
        """Held as a whole, so its unsent jobs stay unsent."""
        self.senders: dict[str, str] = {}
        """The processes of the clients that have sent it, by client name."""
        self.left: frozenset[str] = frozenset()
        """Those of them that have said that they will send no more."""
        self.stranded = False
        """It has unsent jobs, and nobody to send them."""
        self.fetching = True
        """This client may stage its jobs' files out. Merely listing a job must not overwrite anything."""
        self.replayed = 0
        """How many of other clients' journal lines it reflects."""
        self.entries: dict[int, Entry] = {}

    @property
    def is_array(self) -> bool:
        """To its user. Single jobs that were merged go out in bulk too."""
        return self.bulk and not self.submission.merged

    @property
    def is_over(self) -> bool:
        return all(entry.final for entry in self.entries.values())


class Entry:
    """One job. It is unsent without a token, in doubt with only a token, and accepted with a native id."""

    __slots__ = (
        "description",
        "group",
        "handle",
        "index",
        "native_id",
        "observers",
        "started",
        "token",
        "track",
    )

    def __init__(self, description: JobDescription | None, group: Group | None = None, index: int = 0) -> None:
        self.description = description
        self.group = group
        self.index = index
        self.token: str | None = None
        self.native_id: str | None = None
        self.handle = ""
        self.started = False
        self.track = _NEW
        self.observers: tuple[Observer, ...] = ()

    @property
    def final(self) -> bool:
        return self.track.info.state.final

    def observe(self, observer: Observer) -> None:
        self.observers += (observer,)

    def unobserve(self, observer: Observer) -> None:
        self.observers = tuple(other for other in self.observers if other is not observer)

    def request(self) -> Request:
        assert self.description is not None
        assert self.group is not None
        task = self.index if self.group.bulk else None
        return Request(
            self.token or token_of(self.group.submission.id, self), self.description, task, self.group.submission
        )

    def ref(self) -> JobRef:
        assert self.native_id is not None
        request = self.request() if self.token else None
        return JobRef(self.native_id, self.handle, request, self.track.info)

    def following(self) -> Iterator[JobRef]:
        """Those of the next thousand indices that were sent and have ended."""
        for index in range(self.index + 1, self.index + 1001) if self.group and self.group.bulk else ():
            entry = self.group and self.group.entries.get(index)
            if entry and entry.final and entry.token and entry.native_id is not None:
                yield entry.ref()


def client_of(name: str) -> str:
    """Who made this submission, call or token."""
    return name.partition("-")[0]


def token_of(call: str, entry: Entry) -> str:
    return f"{call}.{entry.index}" if entry.group and entry.group.bulk else call


def note_canceled(entries: Iterable[Entry]) -> None:
    """Jobs that shared a status go on sharing one, which keeps a large array cheap."""
    before = after = _NEW
    for entry in entries:
        if entry.track is not before or after is _NEW:
            before, after = entry.track, entry.track._replace(canceled=True)
        entry.track = after
