"""Which jobs share one script and one submit command."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from anyjob._model.description import INDEX, JobDescription
from anyjob._model.spans import to_spans
from anyjob.adaptor import Request

SCRIPT_FIELDS = frozenset(
    {"executable", "arguments", "environment", "setup", "working_directory", "input", "output", "error"}
)
STAGING_FIELDS = frozenset({"stage_in", "stage_out"})
CLUSTER_FIELDS = frozenset(
    {"name", "queue", "project", "priority", "hold", "rerunnable", "start_time", "after", "reservation", "native"}
    | {"wall_time", "nodes", "processes", "threads_per_process", "memory_per_node", "gpus_per_node", "resources"}
    | {"candidate_machines", "os", "arch"}
)
"""Those that a full batch scheduler takes in its submit command."""
_PER_TASK = SCRIPT_FIELDS | STAGING_FIELDS
_SMALL_TASK = 1 << 9
_SCRIPT_BYTES = 1 << 20


class ArrayShape(NamedTuple):
    """Which native arrays a scheduler takes. Tasks whose indices do not fit are numbered from `first`."""

    size: int = 1
    """Native indices must be below this. With 1, jobs are not packed."""
    first: int = 0
    """The lowest native index."""
    spans: int = 200
    """The most separate ranges of indices in one array. With 0, tasks are always numbered from `first`."""


class Pack(NamedTuple):
    """One job, or jobs that ask for the same resources and go out as one native array."""

    requests: Sequence[Request]
    directory: str
    slots: Sequence[int] | None
    """Each request's native index. None for a single job."""
    slot_limit: int | None = None
    follows: Sequence[str] = ()
    """Native ids of jobs and arrays that must have ended, in any way, before this starts."""
    after: Sequence[str] = ()
    """Native ids of jobs and arrays that must have succeeded."""

    @property
    def name(self) -> str:
        return self.requests[0].token

    @property
    def description(self) -> JobDescription:
        """Holds for all the jobs, apart from the fields that the script takes care of."""
        return self.requests[0].template

    @property
    def program(self) -> str:
        """For naming a job that has no name: the last part of the executable, or nothing if the jobs differ in that."""
        executable = self.description.executable
        alike = self.requests[0].submission.uniform or all(r.template.executable == executable for r in self.requests)
        return posixpath.basename(executable).replace(INDEX, "") if alike else ""

    @property
    def handle(self) -> str:
        return f"{self.directory}/{self.name}"

    @property
    def claim(self) -> str:
        return claim_path(self.handle)

    @property
    def script(self) -> str:
        """Where the script is, if the scheduler `spools_scripts`."""
        return script_path(self.handle)

    def log(self, slot: str) -> str:
        """The file for the scheduler's own messages. `slot` is its placeholder for the native index."""
        return log_path(self.handle, slot if self.slots else "")


def claim_path(handle: str) -> str:
    return f"{handle}+claim"


def script_path(handle: str) -> str:
    return f"{handle}+script"


def log_path(handle: str, slot: str) -> str:
    return f"{handle}+{slot}.log"


def is_marked(mark: str, handle: str) -> bool:
    return f"/{handle.rpartition('/')[2]}+" in mark


def plan(requests: Sequence[Request], directory: str, shape: ArrayShape) -> Iterator[Pack]:
    """Leaving out whole packs changes no other, so `find` gets the same packs from part of a batch."""
    if shape.size - shape.first < 2:
        groups: Iterable[Sequence[Request]] = ([request] for request in requests)
    else:
        groups = [requests] if requests[0].submission.uniform else _sharing(requests)
    return (Pack(members, directory, _slots(members, shape)) for members in groups)


def _sharing(requests: Sequence[Request]) -> list[list[Request]]:
    """Every task reads its whole script, and schedulers limit its size. So a pack ends with the job that fills it."""
    packs: list[list[Request]] = []
    filling: dict[object, tuple[list[Request], int]] = {}
    for request in requests:
        size = max(_script_size(request.template), _SMALL_TASK)
        kind = request.token if size >= _SCRIPT_BYTES else _resources(request.template)
        members, used = filling.pop(kind, ([], 0))
        if not members:
            packs.append(members)
        members.append(request)
        if used + size < _SCRIPT_BYTES:
            filling[kind] = members, used + size
    return packs


def _resources(description: JobDescription) -> frozenset[tuple[str, object]]:
    return frozenset([item for item in description.given.items() if item[0] not in _PER_TASK])


def _script_size(description: JobDescription) -> int:
    written = [value for name, value in description.given.items() if name in SCRIPT_FIELDS]
    # With setup lines, the variables are set twice.
    return len(repr(written).encode(errors="replace")) * (2 if description.setup else 1)


def _slots(members: Sequence[Request], shape: ArrayShape) -> Sequence[int] | None:
    if len(members) == 1:
        return None
    indices = [request.task or 0 for request in members]
    if min(indices) >= shape.first and max(indices) < shape.size and len(to_spans(sorted(indices))) <= shape.spans:
        return indices
    return range(shape.first, shape.first + len(members))
