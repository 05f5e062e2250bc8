"""The process that holds a DRMAA session. It is run as a script, and imports only the standard library.

Each line on its socket is a command's words, in JSON. Each reply is DRMAA's error number, and a result or a diagnosis.
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ctypes import byref, c_int, c_long, c_size_t, c_void_p, create_string_buffer
from typing import Any

_ROOM = 4096
_SIZE = c_size_t(_ROOM - 1)
_ACTIONS = {"suspend": 0, "resume": 1, "hold": 2, "release": 3, "terminate": 4}
_USAGE = ("start_time", "end_time", "exit_status", "cpu", "maxvmem")
_STATES = {
    0x00: "UNDETERMINED",
    0x10: "QUEUED_ACTIVE",
    0x11: "SYSTEM_ON_HOLD",
    0x12: "USER_ON_HOLD",
    0x13: "USER_SYSTEM_ON_HOLD",
    0x20: "RUNNING",
    0x21: "SYSTEM_SUSPENDED",
    0x22: "USER_SUSPENDED",
    0x23: "USER_SYSTEM_SUSPENDED",
    0x30: "DONE",
    0x40: "FAILED",
}
NO_CONNECTION, INVALID_ARGUMENT, INVALID_JOB, NO_USAGE = 2, 4, 18, 24
UNLOADABLE, HALF_SUBMITTED, UNCLAIMED = 100, 101, 102
"""These three error numbers are our own."""


class DrmaaError(Exception):
    """The arguments are the error number and the diagnosis."""


class Session:
    def __init__(self, library: str, contact: str) -> None:
        try:
            self._library = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
            self._library.drmaa_init  # noqa: B018
        except (OSError, AttributeError) as error:
            raise DrmaaError(UNLOADABLE, str(error)) from None
        # GridWay follows a draft that lacks error 9, so its later numbers are one too low.
        self._shift = int(hasattr(self._library, "drmaa_gw_strstatus"))
        self.call("init", os.fsencode(contact) or None)
        self._ended: dict[str, dict[str, Any]] = {}
        """A library gives each job's result only once."""

    def call(self, function: str, *arguments: object) -> None:
        diagnosis = create_string_buffer(_ROOM)
        if number := getattr(self._library, f"drmaa_{function}")(*arguments, diagnosis, _SIZE):
            raise DrmaaError(number + self._shift * (number >= 9), diagnosis.value.decode(errors="replace"))

    def about(self) -> dict[str, Any]:
        names = c_void_p()
        self.call("get_attribute_names", byref(names))
        return {"system": self._text("get_DRM_system"), "attributes": list(self._texts(names, "attr_name"))}

    def run(self, claim: str, tasks: str, release: str, *attributes: str) -> str:
        """Submits the job and writes its id into the claim. One that needs the claim to know its id comes held."""
        template = c_void_p()
        self.call("allocate_job_template", byref(template))
        try:
            self._fill(template, attributes)
            jobs = self._run_bulk(template, tasks) if tasks else [self._text("run_job", after=[template])]
        finally:
            self.call("delete_job_template", template)
        for job in jobs:
            self._ended.pop(job, None)
        name = jobs[0].rpartition(".")[0] if tasks else jobs[0]
        try:
            os.symlink(f"{name} ", claim)
        except OSError as error:
            if not (os.path.islink(claim) and os.readlink(claim) == f"{name} "):  # The job may have been quicker.
                self.control("terminate", name)
                raise DrmaaError(UNCLAIMED, f"{claim}: {error.strerror}") from None
        if release and (refusals := self.control("release", name)):
            raise DrmaaError(HALF_SUBMITTED, refusals[name][1])
        return name

    def control(self, action: str, *jobs: str) -> dict[str, Any]:
        """The error number and diagnosis for each job that was refused."""
        refusals: dict[str, Any] = {}
        for position, job in enumerate(jobs):
            try:
                self.call("control", job.encode(), _ACTIONS[action])
            except DrmaaError as error:
                if error.args[0] == NO_CONNECTION:
                    return refusals | dict.fromkeys(jobs[position:], error.args)
                refusals[job] = error.args
        return refusals

    def status(self, *jobs: str) -> dict[str, Any]:
        reports, deadline = {}, time.monotonic() + 2
        for job in jobs:
            try:
                reports[job] = self._ended.get(job) or self._status(job)
                # Grid Engine says so for a moment after each job's end.
                while reports[job]["state"] == "UNDETERMINED" and time.monotonic() < deadline:
                    time.sleep(0.1)
                    reports[job] = self._status(job)
            except DrmaaError as error:
                if error.args[0] == NO_CONNECTION:
                    raise
                reports[job] = {"error": error.args}
        return reports

    def collect(self) -> dict[str, Any]:
        """The session's jobs that have ended since the last call, from a library that is told of them."""
        news = {}
        with suppress(DrmaaError):  # That there are no more.
            while True:
                job, result = self._wait("DRMAA_JOB_IDS_SESSION_ANY", seconds=0)
                news[job] = "FAILED" if result["end"] == "aborted" else "DONE"
                self._ended[job] = {"state": news[job], **result}
        return news

    def _status(self, job: str) -> dict[str, Any]:
        code = self._number("job_ps", job.encode(), first=False)
        report: dict[str, Any] = {"state": _STATES.get(code, hex(code))}
        if report["state"] in ("DONE", "FAILED"):
            with suppress(DrmaaError):  # Most libraries tell only the session that submitted the job.
                self._ended[job] = report = report | self._wait(job, seconds=1)[1]
        return report

    def _wait(self, job: str, seconds: int) -> tuple[str, dict[str, Any]]:
        """The id of the job that has ended, and its result."""
        name, status, usage = create_string_buffer(_ROOM), c_int(), c_void_p()
        try:
            self.call("wait", job.encode(), name, _SIZE, byref(status), c_long(seconds), byref(usage))
        except DrmaaError as error:
            if error.args[0] != NO_USAGE:  # That leaves the status valid.
                raise
        used = [entry for entry in self._texts(usage, "attr_value") if entry.partition("=")[0] in _USAGE]
        result: dict[str, Any] = {"usage": used, "end": "unknown"}
        if self._number("wifsignaled", status):
            result |= {"end": "signaled", "signal": self._text("wtermsig", after=[status])}
        elif self._number("wifexited", status):
            result |= {"end": "exited", "exit_code": self._number("wexitstatus", status)}
        elif self._number("wifaborted", status):
            result["end"] = "aborted"
        return name.value.decode(errors="replace"), result

    def _fill(self, template: c_void_p, attributes: Iterable[str]) -> None:
        vectors: dict[bytes, list[bytes]] = {}
        for name, _, value in (os.fsencode(attribute).partition(b"=") for attribute in attributes):
            if name.startswith(b"drmaa_v_") or name.endswith(b"_FILES"):
                vectors.setdefault(name, []).append(value)
            else:
                self._set("set_attribute", template, name, value)
        for name, items in vectors.items():
            self._set("set_vector_attribute", template, name, (ctypes.c_char_p * (len(items) + 1))(*items, None))

    def _set(self, function: str, template: c_void_p, name: bytes, value: object) -> None:
        try:
            self.call(function, template, name, value)
        except DrmaaError as error:
            why = error.args[1] or "the library does not take this attribute"
            raise DrmaaError(error.args[0], f"{os.fsdecode(name)}: {why}") from None

    def _run_bulk(self, template: c_void_p, tasks: str) -> list[str]:
        jobs = c_void_p()
        self.call("run_bulk_jobs", byref(jobs), template, *map(int, tasks.split("-")), 1)
        return list(self._texts(jobs, "job_id"))

    def _number(self, function: str, argument: object, *, first: bool = True) -> int:
        """Calls a function that gives a number in its first or its second parameter."""
        number = c_int()
        self.call(function, *((byref(number), argument) if first else (argument, byref(number))))
        return number.value

    def _text(self, function: str, after: list[object] | None = None) -> str:
        text = create_string_buffer(_ROOM)
        self.call(function, text, _SIZE, *after or ())
        return text.value.decode(errors="replace")

    def _texts(self, collection: c_void_p, kind: str) -> Iterator[str]:
        if collection:
            text = create_string_buffer(_ROOM)
            while not getattr(self._library, f"drmaa_get_next_{kind}")(collection, text, _SIZE):
                yield text.value.decode(errors="replace")
            getattr(self._library, f"drmaa_release_{kind}s")(collection)


def serve(descriptor: str, library: str, contact: str) -> None:
    session = None
    os.environ.pop("GLIBC_TUNABLES", None)  # It has done its work, and a library may pass our variables to jobs.
    with suppress(OSError), open(int(descriptor), closefd=False) as commands, open(int(descriptor), "w") as client:
        for line in commands:
            command, *arguments = json.loads(line)
            try:
                session = session or Session(library, contact)
                reply = [0, getattr(session, command)(*arguments)]
            except DrmaaError as error:
                reply = list(error.args)
            print(json.dumps(reply), file=client, flush=True)
    if session:
        session.call("exit")  # This leaves the jobs alone.


if __name__ == "__main__":
    serve(*sys.argv[1:])
