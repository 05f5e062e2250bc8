"""What a job has produced: its output and its files."""

import time
from collections import deque
from collections.abc import Iterator
from typing import get_args

from anyjob._model.address import join_id
from anyjob._model.capability import Capability
from anyjob._model.errors import DoesNotExist, IncorrectState, TryLater
from anyjob._model.states import Phase
from anyjob._runtime import waiting
from anyjob._runtime.engine import Engine
from anyjob._runtime.entries import Entry
from anyjob.adaptor import Stream

STREAMS: tuple[Stream, ...] = get_args(Stream)


def pieces(engine: Engine, entry: Entry, stream: Stream, offset: int = 0) -> Iterator[bytes]:
    """What has been written so far."""
    engine.backend.require(Capability.OUTPUT, "read a job's output")
    patience = waiting.deadline_in(engine.backend.pace.absence)
    while entry.native_id is not None and (entry.token or not entry.group):
        with engine.calling():
            job = entry.ref()._replace(following=entry.following())
            data = engine.backend.call("read_output", job, stream, offset)
        if data == b"":
            return
        if data is not None:
            offset += len(data)
            yield data
        elif time.monotonic() < patience:
            time.sleep(0.2)
        else:
            job_id = join_id(engine.url, entry.native_id)
            raise DoesNotExist(f"The {stream} of {job_id} has not appeared. Is its directory shared?")


def follow(engine: Engine, entry: Entry) -> Iterator[tuple[Stream, bytes] | float]:
    """Output until the job has ended, and between its pieces the seconds for which to wait for the job."""
    offsets = dict.fromkeys(STREAMS, 0)
    last_output, attempt = time.monotonic(), max(entry.track.info.attempts, 1)
    while True:
        info = entry.track.info
        if info.attempts > attempt:  # Each attempt starts its files anew.
            attempt, offsets = info.attempts, dict.fromkeys(STREAMS, 0)
        try:
            for stream in STREAMS if attempt == 1 or info.phase not in (Phase.QUEUED, Phase.HELD) else ():
                for data in pieces(engine, entry, stream, offsets[stream]):
                    offsets[stream] += len(data)
                    last_output = time.monotonic()
                    yield stream, data
        except TryLater:
            if info.state.final:
                raise
            yield 5.0
        if info.state.final:
            return
        yield min(max((time.monotonic() - last_output) / 10, 0.02), 1)


def fetch(engine: Engine, entry: Entry, directory: str) -> None:
    engine.backend.require(Capability.STAGING, "stage files")
    if entry.token is None or entry.native_id is None:
        raise IncorrectState("The job has no files to fetch: it has not been sent from this store.")
    if not (entry.description and entry.description.stage_out):
        raise IncorrectState("The job has no files to fetch: its description has no stage_out.")
    with engine.calling():
        deque(engine.backend.steps("stage_out", entry.ref(), directory), maxlen=0)
