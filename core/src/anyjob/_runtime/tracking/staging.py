"""Fetches the files of jobs that have ended, a piece at a time, so that tracking goes on meanwhile."""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from anyjob._model.capability import Capability
from anyjob._model.errors import AuthenticationFailed, Error, TryLater
from anyjob._model.info import JobInfo
from anyjob._model.states import Cause, Phase, State
from anyjob._runtime.entries import Entry, Group
from anyjob._runtime.log import log
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.store.ledger import Change, Ledger
from anyjob._runtime.track import NEVER_RAN, Track

_TURN = 0.1
_RETRY = 5.0


class Stager:
    def __init__(self, backend: Backend, ledger: Ledger) -> None:
        self._backend = backend
        self._ledger = ledger
        self._waiting: deque[Entry] = deque()
        self._parked: dict[Group, list[Entry]] = {}
        self._transfer: Iterator[None] | None = None
        self._retry_at = 0.0

    def intercept(self, entry: Entry, track: Track) -> Track:
        """Keeps a verdict back while the job has files to fetch."""
        verdict = track.info
        ran = verdict.state in (State.DONE, State.FAILED) and verdict.cause not in NEVER_RAN
        ours = entry.description and entry.description.stage_out and Capability.STAGING in self._backend.capabilities
        if not (ran and ours):
            return track
        self.resume(entry)
        staging = replace(
            verdict, state=State.RUNNING, phase=Phase.STAGING_OUT, cause=None, exit_code=None, signal=None
        )
        return Track(staging, track.canceled, verdict=verdict)

    def resume(self, entry: Entry) -> None:
        if entry.group and not entry.group.fetching:
            self._parked.setdefault(entry.group, []).append(entry)
        else:
            self._waiting.append(entry)

    def allow(self, group: Group) -> None:
        """The user has asked for one of these jobs by name, or waits for one."""
        group.fetching = True
        self._waiting.extend(self._parked.pop(group, ()))

    def pause(self) -> float:
        return max(self._retry_at - time.monotonic(), 0) if self._waiting else math.inf

    def stop(self) -> None:
        """The adaptor is going away. The transfer starts again with the next."""
        self._transfer = None

    def step(self) -> list[Change]:
        """Work for a moment. Returns the final statuses of the jobs that are through."""
        through: list[Change] = []
        began = time.monotonic()
        while self._waiting and self._retry_at <= time.monotonic() < began + _TURN:
            entry = self._waiting[0]
            if self._transfer is None and entry.group:
                self._ledger.catch_up([entry.group])  # Another client may have fetched the files.
            if verdict := entry.track.verdict:
                try:
                    if self._advance(entry):
                        continue
                except (TryLater, AuthenticationFailed) as error:
                    if not self._retry_at:
                        log().warning("Fetching a job's files has to wait: %s", error)
                    self._transfer, self._retry_at = None, time.monotonic() + _RETRY
                    break
                except Error as error:
                    verdict = _spoilt(verdict, error)
                through.append((entry, Track(verdict, entry.track.canceled)))
            self._transfer, self._retry_at = None, 0.0
            self._waiting.popleft()
        return through

    def _advance(self, entry: Entry) -> bool:
        """Says whether there is more to do."""
        self._transfer = self._transfer or self._backend.steps(
            "stage_out", entry.ref(), entry.request().submission.directory
        )
        return next(self._transfer, False) is None


def _spoilt(verdict: JobInfo, error: Error) -> JobInfo:
    """A job that has failed anyway may well lack its files, and keeps its own cause."""
    if verdict.state is not State.DONE:
        return verdict
    return replace(verdict, state=State.FAILED, cause=Cause.STAGING, message=str(error))
