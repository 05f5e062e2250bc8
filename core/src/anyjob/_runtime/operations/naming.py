"""From what a person types to the job or array that it means."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.errors import BadParameter
from anyjob._model.spans import from_spans
from anyjob._runtime.operations.attaching import history_of
from anyjob._runtime.store.history import History
from anyjob._runtime.store.layout import Store


class Meaning(NamedTuple):
    url: ServiceURL
    submission: str
    task: int | None
    """None for the whole submission."""


def meaning(text: str, only: ServiceURL | None, *, whole: bool) -> Meaning | None:
    """`whole` says that the text comes from a full id, and is no abbreviation."""
    urls = [url for url in Store().services() if only in (None, url)]
    found = {
        one: full for url in urls for full in _spelt_out(history_of(url), text) for one in _meanings(url, full, whole)
    }
    if len(found) > 1:
        ids = [join_id(one.url, full) for one, full in found.items()]
        raise BadParameter(f"{text} could be {' or '.join(ids)}. Write the whole id, or name the service.")
    return next(iter(found), None)


def _spelt_out(history: History, text: str) -> list[str]:
    """A name of ours may lack the start of its client's name."""
    ours = re.fullmatch(r"([0-9a-z]{6,15})(-[0-9.]+)", text)
    return (ours and [client + ours[2] for client in history.clients_ending_in(ours[1])]) or [text]


def _meanings(url: ServiceURL, text: str, whole: bool) -> Iterator[Meaning]:
    history = history_of(url)
    if ours := re.fullmatch(r"([0-9a-z]{16}-[0-9]+)(?:\.([0-9]{1,18}))?", text):
        history.read([ours[1]])
        task = None if ours[2] is None else int(ours[2])
        if (header := history.header(ours[1])) and (task is None or task in from_spans(header["jobs"])):
            yield Meaning(url, ours[1], task)
            return
    if whole:  # Scripts pass these by the hundred, and `owner` reads no file twice and none that is older.
        yield from [Meaning(url, *owner)] if (owner := history.owner(text)) else ()
        return
    owners = history.owners_from(text)
    # Schedulers name an array's tasks, and some their jobs, by putting something after the number that people know.
    number = text[:1].isdigit()
    fitting = [owner for job, owner in owners.items() if job == text or (number and not job[len(text)].isalnum())]
    if fitting:
        # Back ends reuse their numbers, and the latest job counts.
        latest = max((name for name, _ in fitting), key=lambda name: (history.header(name) or {})["time"])
        tasks = [index for name, index in fitting if name == latest]
        if len(tasks) == 1:
            yield Meaning(url, latest, tasks[0])
        elif len(tasks) == len(list(from_spans((history.header(latest) or {})["jobs"]))):
            yield Meaning(url, latest, None)
        else:
            raise BadParameter(f"{text} is only a part of the array {join_id(url, latest)}. Name that, or one task.")
