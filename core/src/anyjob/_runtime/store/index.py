"""Which submissions are live, and how the latest ones ended, so that a listing need not read every journal.

The journals stay the truth. A submission is marked before it is sent, and unmarked only once it has ended.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from anyjob._model.address import ServiceURL, join_id
from anyjob._model.info import JobInfo
from anyjob._model.states import overall
from anyjob._model.summary import Summary
from anyjob._runtime.entries import Entry, Group, client_of
from anyjob._runtime.store import codec
from anyjob._runtime.store.layout import Store, create_once, new_client_name, private, text_of, unwritable

RECENT = 20
SHORT = 10
"""A submission's name, from this position on, is all but unique."""
_ENDED = "ended."


class Index:
    def __init__(self, store: Store, url: ServiceURL) -> None:
        self._url = url
        self._directory = store.index(url)
        self._journals = store.journals(url)

    def mark(self, submission: str) -> None:
        try:
            os.close(private(f"{self._directory}/{submission}", os.O_CREAT | os.O_WRONLY))
        except OSError as error:
            raise unwritable(error, self._directory) from error

    def marked(self) -> list[str]:
        return [name for name in os.listdir(self._directory) if "." not in name]

    def recent(self, but: Collection[str]) -> list[tuple[float, Summary]]:
        """Each with the time of its end."""
        return [(row["ended"], _revived(row["summary"])) for row in self._read()[1] if row["submission"] not in but]

    def fold(self, groups: Collection[Group], gone: Iterable[str] = ()) -> None:
        """Move those of these submissions that have ended from the marked to the recent, and unmark the `gone`."""
        over = [group for group in groups if group.is_over]
        with suppress(OSError):  # They stay marked, which only costs time.
            files, rows = self._read()
            for ended, group in sorted(((ended_at(group), group) for group in over), key=lambda x: x[0])[-RECENT:]:
                facts = {"submission": group.submission.id, "ended": ended}
                rows += [{**facts, "summary": summary._asdict()} for summary in summaries(self._url, group)]
            # Each writer merges what it finds into a file of its own, so none overwrites another's rows.
            text = json.dumps(self._latest(rows), default=codec.plain)
            create_once(f"{self._directory}/{_ENDED}{new_client_name()}", text)
            for name in [*files, *gone, *(group.submission.id for group in over)]:
                with suppress(FileNotFoundError):
                    os.unlink(f"{self._directory}/{name}")

    def _read(self) -> tuple[list[str], list[Any]]:
        while True:
            names = [n for n in os.listdir(self._directory) if n.startswith(_ENDED) and not n.endswith(".new")]
            with suppress(FileNotFoundError):  # Merged into a newer file meanwhile.
                return names, self._latest([row for name in names for row in self._rows(name)])

    def _rows(self, name: str) -> list[Any]:
        with suppress(ValueError):  # Torn by a crash.
            return list(json.loads(text_of(f"{self._directory}/{name}")))
        return []

    def _latest(self, rows: list[Any]) -> list[Any]:
        distinct = {(row["submission"], row["summary"]["id"]): row for row in rows}
        latest = sorted(distinct.values(), key=lambda row: row["ended"])[-RECENT:]
        origins = {client_of(row["submission"]) for row in latest}
        kept = {origin for origin in origins if os.path.exists(f"{self._journals}/{origin}.{origin}")}
        return [row for row in latest if client_of(row["submission"]) in kept]


def ended_at(group: Group) -> float:
    times = filter(None, (entry.track.info.finished for entry in group.entries.values()))
    return max(times, default=group.created).timestamp()


def summaries(url: ServiceURL, group: Group) -> Iterator[Summary]:
    entries, name = list(group.entries.values()), group.submission.id

    def summary(native_id: str, short_id: str, some: list[Entry], info: JobInfo | None) -> Summary:
        infos = [entry.track.info for entry in some]
        state = overall(info.state for info in infos)
        job = some[0].description
        title = job.name or os.path.basename(job.executable) if job else ""
        counts = dict(Counter(info.word for info in infos))
        return Summary(
            join_id(url, native_id),
            short_id,
            str(url),
            group.profile,
            title,
            group.key,
            group.created,
            state,
            counts,
            info,
            any(info.stale for info in infos),
        )

    if group.is_array and entries:
        yield summary(name, name[SHORT:], entries, None)
    for entry in () if group.is_array else entries:
        own = f"{name}.{entry.index}" if group.bulk else name
        yield summary(entry.native_id or own, short_id(entry), [entry], entry.track.info)


def short_id(entry: Entry) -> str:
    """The back end's own id if that is handy, or else one made from the submission's name."""
    if entry.group is None or (entry.native_id and len(entry.native_id) <= 12):
        return entry.native_id or ""
    if entry.native_id and entry.native_id == entry.token and client_of(entry.token) in entry.group.submission.id:
        return entry.native_id[SHORT:]
    return entry.group.submission.id[SHORT:] + f".{entry.index}" * entry.group.bulk


def _revived(stored: dict[str, Any]) -> Summary:
    info = stored["info"] and codec.revive(JobInfo, stored["info"])
    return codec.revive(Summary, {**stored, "info": info})
