"""Asking squeue and sacct about jobs."""

import os
from collections.abc import Iterator, Sequence, Set

from anyjob import Error, TryLater
from anyjob.kit import CommandAdaptor, Listed, batches
from anyjob_slurm import clusters, ids, listing

_IDS_A_CALL = 2000


class Queries:
    def __init__(self, slurm: CommandAdaptor) -> None:
        self._slurm = slurm
        self._accounting = True
        self._blurred: dict[str, set[str]] = {}
        """By cluster, the arrays that have to be listed task by task."""

    def everything(self) -> Iterator[Listed]:
        names = [name for name in clusters.preferred(self._slurm.transport) if name != "all"]
        for cluster in [f";{name}" for name in names] or [""]:
            yield from listing.from_squeue(*self.squeue(listing.SQUEUE, cluster, "--states=all"), cluster)

    def current(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        for cluster, jobs in ids.by_cluster(native_ids).items():
            yield from listing.from_squeue(*self._listing_of(jobs.keys(), cluster), cluster, jobs)

    def history(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        for cluster, jobs in ids.by_cluster(native_ids).items() if self._accounting else ():
            for some in batches(list(jobs), _IDS_A_CALL):
                try:
                    text, separator = self._sacct(some, cluster)
                except TryLater:
                    raise
                except Error as error:  # No accounting, or none for users: the exit records decide.
                    self._accounting = "storage is disabled" not in str(error)
                    return
                yield from listing.from_sacct(text, separator, cluster)

    def squeue(self, columns: str, cluster: str, *options: str) -> tuple[str, str]:
        """The listing, and the text that ends each of its columns."""
        separator = _separator()
        layout = f"--Format={','.join(f'{name}:0{separator}' for name in columns.split())}"
        return self._output(cluster, "squeue", "--noheader", "--me", "--all", layout, *options), separator

    def _listing_of(self, jobs: Set[str], cluster: str) -> tuple[str, str]:
        """An array's waiting tasks are one row, unless that may hide a difference between them."""
        # Asking for one job is cheap for the controller. For more, it sends all of the user's anyway.
        options = ["--states=all", *(f"--jobs={job}" for job in jobs if len(jobs) == 1)]
        blurred = self._blurred.setdefault(cluster, set())
        if blurred.isdisjoint(jobs):
            text, separator = self.squeue(listing.SQUEUE, cluster, *options)
            blurred |= listing.blurred_arrays(text, separator)
            if blurred.isdisjoint(jobs):
                return text, separator
        return self.squeue(listing.SQUEUE, cluster, "--array", *options)

    def _sacct(self, jobs: Sequence[str], cluster: str) -> tuple[str, str]:
        separator = _separator()
        layout = "--noheader", "--parsable", f"--delimiter={separator}", f"--format={listing.SACCT.replace(' ', ',')}"
        which = "--allocations", "--duplicates", f"--jobs={','.join(jobs)}"
        return self._output(cluster, "sacct", *layout, *which), separator

    def _output(self, cluster: str, *command: str) -> str:
        addressed = clusters.addressed(command, cluster, self._slurm.transport)
        return self._slurm.output(*addressed, empty_if="Invalid job id specified")


def _separator() -> str:
    """Random, so that no job's text can pass for a row."""
    return f"|{os.urandom(3).hex()}"
