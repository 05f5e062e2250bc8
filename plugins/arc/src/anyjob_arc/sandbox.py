"""A job's directory on the site, and the script that runs in it."""

import os
import posixpath
import re
from importlib.resources import files

from anyjob import Cause, JobDescription
from anyjob.adaptor import Observed, Request, Stream
from anyjob.kit import outcome_in, quote, sandbox_script, seconds, staging_functions, with_log

# job.bash and the kit's staging functions have these names too.
SCRIPT, LOG = "anyjob.sh", "anyjob.log"
INPUTS, OUTPUTS, COMPLAINTS = "anyjob-in.tar", "anyjob-out.tar", "anyjob-out.log"
STREAMS: dict[Stream, str] = {"stdout": "anyjob.out", "stderr": "anyjob.err"}

_WRAPPER = files(__package__).joinpath("job.bash").read_text("utf-8")


def inside(job: JobDescription, path: str) -> str | None:
    """One of the job's paths as seen from the sandbox, unless it leads out of that."""
    path = posixpath.normpath(posixpath.join(job.working_directory or "", path))
    return None if path.partition("/")[0] in ("", ".", "..") else path


def stream_file(job: JobDescription, stream: Stream) -> str:
    """Where a stream can be read. The script copies one that goes elsewhere into the sandbox when the program ends."""
    path = job.output if stream == "stdout" else job.error
    if stream == "stderr" and _joined(job):
        path = None
    return (path and inside(job, path)) or STREAMS[stream]


def script(request: Request, launched: JobDescription) -> bytes:
    job = request.description
    streams = [job.output, None if _joined(job) else job.error]
    far = " ".join(quote(path if path and not inside(job, path) else "") for path in streams)
    limit = seconds(job.wall_time) if job.wall_time else 0
    outer = f"{staging_functions(job)}anyjob_far_streams=({far}) anyjob_limit={limit}\n{_WRAPPER}"
    inner = sandbox_script([request._replace(template=launched)], LOG).partition("\n")[2]
    return os.fsencode(f'#!/bin/bash\nif [ "$1" != program ]; then\n{outer}fi\nshift\n{inner}')


def failing_script(message: str) -> bytes:
    return os.fsencode(f"echo {quote(f'anyjob: staging: {message}')} >{LOG}; exit 1\n")


def explained(seen: Observed, log: str) -> Observed:
    """A job's end, with what its script has recorded."""
    seen = with_log(seen, log)
    if stopped := re.search(r"^anyjob: time limit: (.*)", log, re.MULTILINE):
        return seen._replace(cause=Cause.TIME_LIMIT, message=stopped[1])
    return seen


def succeeded(log: str) -> bool:
    """Whether the program exited with 0, and had not been told to stop."""
    outcome = outcome_in(log)
    return outcome is not None and outcome.cause is None and outcome.exit_code == 0


def _joined(job: JobDescription) -> bool:
    return bool(job.output and job.error and posixpath.normpath(job.output) == posixpath.normpath(job.error))
