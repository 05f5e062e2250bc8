"""Jobs of all services, as the command line shows and names them."""

from collections.abc import Callable
from typing import Any

from anyjob._api.array import JobArray
from anyjob._api.job import Job
from anyjob._model import values
from anyjob._model.address import ServiceURL, split_id
from anyjob._model.description import checked
from anyjob._model.errors import BadParameter, DoesNotExist
from anyjob._model.summary import Summary
from anyjob._runtime.engine import Engine
from anyjob._runtime.operations import attaching, naming
from anyjob._runtime.plugins import profiles as profile_files


def overview(
    on: str | None = None, /, *, everything: bool = False, refresh: bool = True, **options: Any
) -> list[Summary]:
    """What is live and the last 20 that ended, or `everything` in the store, oldest first. An array is one row.

    Spans all services unless `on` is a URL or a profile. One that cannot be asked gets a warning, and stale rows.
    """
    from anyjob._runtime.operations import overview as overviews

    if options and not on:  # A password is for one site.
        raise BadParameter(f"{', '.join(options)}: an option is for one service, so name that too.")
    url, given = profile_files.resolve(on, options) if on else (None, options)
    return overviews.overview(url, given, everything=everything, refresh=refresh)


def find(job_id: str, /, on: str | None = None, **options: Any) -> Job | JobArray:
    """By a whole id, or by a short one that fits on only one service: a `short_id`, a native id, or its number."""
    url, given = profile_files.resolve(on, options) if on else (None, options)
    return found(job_id, url, lambda url, stored: attaching.engine_with(url, {**stored, **given}))


def found(
    job_id: str, url: ServiceURL | None, engine_for: Callable[[ServiceURL, dict[str, Any]], Engine]
) -> Job | JobArray:
    """`engine_for` gets the options that the job was submitted under."""
    text = checked("id", job_id, values.word).strip()
    if whole := text.startswith("["):
        named, text = split_id(text)
        if url not in (None, named):
            raise BadParameter(f"{job_id} belongs to {named}, not to {url}.")
        url = named
    if (meant := naming.meaning(text, url, whole=whole)) is None:
        if url is None:
            raise DoesNotExist(f"No job {text} is on record. If it was submitted by other means, name its service.")
        return Job(engine := engine_for(url, {}), attaching.attach(engine, text))
    engine = engine_for(meant.url, attaching.history_of(meant.url).options(meant.submission))
    group = attaching.attach_submission(engine, meant.submission)
    if meant.task is None and group.bulk:
        return JobArray(engine, group)
    return Job(engine, group.entries[meant.task or 0])


def profiles() -> list[str]:
    """The names of the site profiles."""
    return sorted(profile_files.tables())
