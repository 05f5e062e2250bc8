"""Records a back end's replies about a few jobs, and plays them back to its adaptor."""

import getpass
import json
import os
import random
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from anyjob import Capability, Job, JobDescription, JobInfo, State
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.track import Track, advance
from anyjob.adaptor import Disposes, JobRef, Request, Result, ServiceURL, Submission
from anyjob.conformance._site import Site
from anyjob.conformance._target import Target
from anyjob.conformance._wire import Wire, never_submitted

_KEPT = (None, "", "anyjob")  # Our own name may be the user's too, and is in what jobs write.


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return {"$result": list(map(_plain, value))}
    if isinstance(value, bytes):
        return {"$bytes": value.decode(errors="surrogateescape")}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _revived(stored: dict[str, Any]) -> Any:
    if "$result" in stored:
        return Result(*stored["$result"])
    return stored["$bytes"].encode(errors="surrogateescape") if "$bytes" in stored else stored


@contextmanager
def _predictable() -> Iterator[None]:
    """Random markers have to come out the same in the replay."""
    with mock.patch("os.urandom", lambda size: random.Random(size).randbytes(size - 1) + b"\xa7"):
        yield


def _backend(target: Target) -> Backend:
    return Backend(ServiceURL.parse(target.url), target.options)


def _replies(target: Target, job: JobRef) -> dict[str, Any]:
    """From a new adaptor, as one with a memory would not ask again for what it knows."""
    assert job.request
    backend, replies = _backend(target), []
    backend.login()

    def note(name: str, call: Callable[[], Any], _: object) -> Any:
        replies.append([name, _plain(reply := call())])
        return reply

    try:
        with Wire(backend.adaptor, target.wire).tapped(note), _predictable():
            backend.call_each("status", [job])
    finally:
        backend.close()
    return {"job": [job.native_id, job.handle, job.request.token], "replies": replies}


def _scrubbed(text: str, site: Site, jobs: list[Job]) -> str:
    backend = site.service._engine.backend
    transport = site.wire(site.service).transport
    login = transport.environment() if transport else {}
    names: dict[str, list[Any]] = {
        "/scratch": [os.path.dirname(os.getcwd()), site.target.scratch],
        "/home/user": [login.get("HOME"), os.path.expanduser("~")],
        "secret": [
            value
            for name, value in backend.options.items()
            if name not in backend.storable_options and name in site.target.options
        ],
        "host": [socket.gethostname(), backend.url.host, *(name for job in jobs for name in job.info.machines)],
        "user": [getpass.getuser(), backend.url.user, login.get("USER")],
    }
    for stand_in, real in names.items():
        for name in sorted({json.dumps(str(name))[1:-1] for name in real if name not in _KEPT}, key=len, reverse=True):
            # As a whole word, which may follow a line's end or one of our markers.
            text = re.sub(rf"(?:(?<=\\n)|(?<=a7)|(?<![A-Za-z0-9])){re.escape(name)}(?![A-Za-z0-9])", stand_in, text)
    return text


def record(site: Site, path: Path) -> None:
    if issubclass(site.target.adaptor, Disposes):
        site.service._engine.backend.adaptor.dispose = lambda jobs: None
    jobs = {"done": site.run(site.shell("exit 0")), "exit 3": site.run(site.shell("exit 3"))}
    jobs |= {"executing": site.executing(), "canceled": site.executing()}
    jobs["canceled"].cancel()
    site.ended(jobs["canceled"])
    if Capability.HOLD in site.service.capabilities:
        jobs["held"] = site.service.submit(site.shell("true", hold=True))
    refs = {name: job._entry.ref()._replace(info=JobInfo()) for name, job in jobs.items()}
    refs["unknown"] = never_submitted(refs["done"], site.target.adaptor.unused_id)
    site.service._engine.close()  # Its thread must not draw the predictable numbers.
    text = json.dumps({name: _replies(site.target, ref) for name, ref in refs.items()}, indent=1)
    site.service._engine.closed = False
    site.service._engine.backend.login()
    path.write_text(_scrubbed(text, site, list(jobs.values())) + "\n", "utf-8")


def replay(target: Target, path: Path) -> dict[str, JobInfo]:
    """For each situation in the file, the status that the core makes of the adaptor's report."""
    situations = json.loads(path.read_text("utf-8"), object_hook=_revived)
    return {situation: _replayed(target, situation, recorded) for situation, recorded in situations.items()}


def _replayed(target: Target, situation: str, recorded: dict[str, Any]) -> JobInfo:
    backend, replies = _backend(target), list(recorded["replies"])
    native_id, handle, token = recorded["job"]
    job = JobRef(native_id, handle, Request(token, JobDescription("/bin/sh"), None, Submission(token, "/")))

    def answer(name: str, *_: object) -> Any:
        if not replies or replies[0][0] != name:
            pytest.fail(f"the adaptor calls {name}, which it did not when this was recorded. Record it again")
        return replies.pop(0)[1]

    wire = Wire(backend.adaptor, target.wire)
    if wire.transport:
        vars(wire.transport)["environment"] = lambda: {"HOME": "/home/user"}
    with wire.tapped(answer), _predictable():
        (report,) = backend.call_each("status", [job])
    track = Track(JobInfo(State.RUNNING, attempts=1), canceled=situation == "canceled")
    for now in 0, 1:  # One miss decides nothing.
        track = advance(track, report, target.adaptor.states(), now, 0)
    return track.info
