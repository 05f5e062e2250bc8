"""Follows the files in which jobs leave news of themselves, one for each directory of the spool."""

from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar

from anyjob.adaptor import Hint, JobRef


class News(Protocol):
    hints: list[Hint]

    def look(self) -> None:
        """Reads what is new, and adds to `hints`."""


Source = TypeVar("Source", bound=News)


class Lookout(Generic[Source]):
    """For `Watches`. It keeps the news of every job that it has seen, and looks for more only where some are live."""

    def __init__(self, source_in: Callable[[str], Source]) -> None:
        self._source_in = source_in
        self._sources: dict[str, Source] = {}
        self._live: dict[str, set[str]] = {}

    def at(self, directory: str) -> Source:
        if directory not in self._sources:
            self._sources[directory] = self._source_in(directory)
        return self._sources[directory]

    def of(self, job: JobRef) -> Source:
        return self.at(job.handle.rpartition("/")[0])

    def watch(self, jobs: Iterable[JobRef]) -> None:
        for directory, tokens in by_directory(jobs).items():
            self.watch_tokens(directory, tokens)

    def watch_tokens(self, directory: str, tokens: Iterable[str]) -> None:
        self._live.setdefault(directory, set()).update(tokens)

    def unwatch(self, jobs: Iterable[JobRef]) -> list[Source]:
        """Returns those of these jobs' sources that have no live job left."""
        leaving = by_directory(jobs)
        for directory, tokens in leaving.items():
            self._live.setdefault(directory, set()).difference_update(tokens)
        return [self.at(directory) for directory in leaving if not self._live[directory]]

    def look(self, jobs: Iterable[JobRef]) -> None:
        for directory in by_directory(jobs):
            self.at(directory).look()

    def hints(self) -> list[Hint]:
        sources = [self.at(directory) for directory, tokens in self._live.items() if tokens]
        for source in sources:
            source.look()
        # Only now, so that a look which raises loses no hint.
        hints = [hint for source in sources for hint in source.hints]
        for source in sources:
            source.hints.clear()
        return hints


def by_directory(jobs: Iterable[JobRef]) -> dict[str, list[str]]:
    """The tokens of those that were submitted from this store."""
    tokens: dict[str, list[str]] = {}
    for job in jobs:
        if job.request:
            tokens.setdefault(job.handle.rpartition("/")[0], []).append(job.request.token)
    return tokens
