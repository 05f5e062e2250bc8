"""What is refused before anything is submitted."""

import json
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from anyjob._model import values
from anyjob._model.capability import Capability
from anyjob._model.description import INDEX, SANDBOX, JobDescription, checked
from anyjob._model.errors import BadParameter, NotSupported, suggest
from anyjob._runtime.plugins import discovery
from anyjob._runtime.plugins.backend import Backend

MOST_JOBS = 1_000_000
_PLAIN = frozenset({"executable", "arguments", "environment", "name", "queue", "project", "wall_time"})
_WRITING = frozenset({"output", "error", "stage_in", "stage_out"})


def current_directory() -> str:
    try:
        return os.getcwd()
    except OSError as error:
        raise BadParameter(f"The current directory cannot be used: {error.strerror}. Change to another.") from None


def at_most_a_million(name: str, given: object) -> list[object]:
    listed = list(islice(checked(name, given, values.items), MOST_JOBS + 1))
    if len(listed) > MOST_JOBS:
        raise BadParameter(f"{name}: one submission holds at most {MOST_JOBS:,} jobs.")
    return listed


def indices(given: object) -> Sequence[int]:
    if isinstance(given, int):
        raise BadParameter(f"indices: expected the indices themselves, such as range({given}).")
    listed = [
        n if type(n) is int else checked("indices", n, values.integer) for n in at_most_a_million("indices", given)
    ]
    if listed and not 0 <= min(listed) <= max(listed) < 10**18:
        raise BadParameter("indices: an index is from 0 to 10**18 - 1.")
    if len(set(listed)) < len(listed):
        raise BadParameter("indices: an index is given twice.")
    return listed


def vetted(backend: Backend, given: Sequence[object], *, bulk: bool) -> Sequence[JobDescription]:
    """The descriptions as the site's hooks leave them, if the service can honour every one."""
    descriptions = [job for job in given if isinstance(job, JobDescription)]
    if len(descriptions) < len(given):
        stray = next(job for job in given if not isinstance(job, JobDescription))
        raise BadParameter(f"Expected a JobDescription, not {type(stray).__name__}.")
    plain = _PLAIN & backend.fields
    adjusted = [
        _housed(backend, j) if j.working_directory == SANDBOX else j for j in backend.site.adjusted(descriptions)
    ]
    for job in adjusted:
        if not job.given.keys() <= plain:
            _check_fields(backend, job)
        if not bulk and job.uses_index:
            raise BadParameter(f"{INDEX} stands for a task's index, and a single job has none. Submit an array.")
    return adjusted


def _housed(backend: Backend, job: JobDescription) -> JobDescription:
    """The same work always gets the same directory, so that a key still finds its job."""
    here = current_directory()
    sources = [os.path.join(here, source) for source, _ in job.stage_in if not values.is_url(source)]
    usual = (backend.options["defaults"] or {}).get("working_directory", "").removesuffix(SANDBOX)
    if backend.kind.sandboxed or not sources:
        return job.replace(working_directory=usual or None)
    import hashlib  # Slow to import, and seldom needed.

    work = json.dumps([backend.store.salt, job.given, sources], sort_keys=True, default=str)
    name = f"anyjob-sandbox-{hashlib.sha256(work.encode()).hexdigest()[:16]}"
    return job.replace(working_directory=posixpath.join(usual, name))


def _check_fields(backend: Backend, job: JobDescription) -> None:
    scheme = backend.url.scheme
    used = set(backend.launched(job).given)
    if not job.native.get(scheme):
        used.discard("native")  # Other adaptors' options are what makes one description portable.
    if unsupported := used - backend.fields:
        raise NotSupported(f"{scheme}:// does not support {', '.join(sorted(unsupported))}. Leave that out.")
    for field, places in ("stage_in", [p for p, _ in job.stage_in]), ("stage_out", [p for _, p in job.stage_out]):
        for place in places:
            _check_place(backend, field, place)
    for name in job.native.keys() - discovery.installed(discovery.ADAPTORS).keys():
        if (advice := suggest(name.partition("+")[0], [scheme])).startswith("Did"):
            raise BadParameter(f"native: there is no adaptor {name!r}. {advice}")
    if job.category is None and job.processes not in (None, 1):
        raise BadParameter('processes: say who starts them, with category="mpi", or "self" if the program does.')


def _check_place(backend: Backend, field: str, place: str) -> None:
    scheme = backend.url.scheme
    if values.is_url(place) and not backend.kind.moves_urls:
        kind = place.partition(":")[0]  # The rest may hold a password.
        raise NotSupported(f"{field}: {scheme}:// cannot reach {kind}: addresses. Name files on this machine instead.")
    if not values.is_url(place) and Capability.STAGING not in backend.capabilities:
        raise NotSupported(f"{field}: {scheme}:// cannot reach {place} on this machine. Give a URL that it can reach.")


def refuse_collisions(tasks: Iterable[tuple[int, JobDescription]]) -> None:
    """No two tasks may write one file, unless both copy the same source to it."""
    writers: dict[tuple[bool, str], tuple[int, str | None]] = {}
    last: JobDescription | None = None
    paths: list[tuple[bool, str, str | None]] = []
    for index, job in tasks:
        if job is not last:
            last, paths = job, list(_written(job)) if not _WRITING.isdisjoint(job.given) else []
        for on_target, template, source in paths:
            path = template.replace(INDEX, str(index))
            mine = index, source and source.replace(INDEX, str(index))
            first = writers.setdefault((on_target, path), mine)
            if first[0] == index and source and first[1] and first[1] != mine[1]:
                raise BadParameter(f"{first[1]} and {mine[1]} would both be copied to {path}. Give each a destination.")
            if first[0] != index and not (on_target and source and first[1] == mine[1]):
                raise BadParameter(
                    f"Tasks {first[0]} and {index} would both write {path}. Put anyjob.INDEX, {INDEX}, into that path."
                )


def _written(job: JobDescription) -> Iterator[tuple[bool, str, str | None]]:
    """Whether the file is on the target, its path, and its source if it is staged."""
    on_target = [(job.output, None), (job.error, None), *((path, source) for source, path in job.stage_in)]
    for path, source in on_target:
        if path and not path.startswith("/dev/null"):
            yield True, posixpath.normpath(posixpath.join(job.working_directory or "", path)), source
    for source, path in job.stage_out:
        yield False, posixpath.normpath(path), source
