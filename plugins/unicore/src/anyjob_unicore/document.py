"""A job as UNICORE takes it."""

import math
import posixpath
import re
from collections.abc import Mapping
from datetime import UTC, timedelta
from importlib.resources import files
from typing import Any

import anyjob
from anyjob import JobDescription
from anyjob.adaptor import Request, Stream
from anyjob.kit import fewest_processes, minutes, quote, sandbox_script, staging_functions

SCRIPT, LOG = "anyjob.sh", "anyjob.log"
INPUTS, OUTPUTS, COMPLAINTS = "anyjob-in.tar", "anyjob-out.tar", "anyjob-out.log"
_ATTRIBUTES = ("Job type", "Login node", "Notification", "Umask", "User email")
_MOST_MEBIBYTES = 2047  # The server holds the bytes in 32 bits, so 8 GiB comes to nothing, and 5 GiB to 1 GiB.


def document(request: Request) -> dict[str, Any]:
    """UNICORE pastes `Arguments` and `Environment` into a shell script unquoted, so ours travel in a file."""
    job = request.description
    native = {name: "true" if value is True else value for name, value in job.native.get("unicore", {}).items()}
    if str(native.get("Job type") or "batch").lower() not in ("batch", "on_login_node"):
        raise anyjob.BadParameter("The native option 'Job type' must be batch or on_login_node.")
    start = job.start_time and (job.start_time + timedelta(microseconds=999_999)).astimezone(UTC)
    attributes = {
        "Name": job.name,
        "Not before": start and start.strftime("%Y-%m-%dT%H:%M:%S%z"),
        **{name: native.pop(name, None) for name in _ATTRIBUTES},
    }
    return {
        **_directives(attributes),
        "Resources": _directives(_resources(job) | native),
        "Tags": [request.token],
        "Executable": f"bash {SCRIPT}",
        "Stdout": "anyjob.stdout",
        "Stderr": "anyjob.stderr",
        "haveClientStageIn": "true" if job.stage_in else "false",
        "Imports": [{"From": "inline://script", "To": SCRIPT, "Data": _script(request)}],
    }


def stream_file(request: Request | None, stream: Stream) -> str:
    if request is None:
        return stream
    return f"anyjob.{stream}.link" if _redirection(request.description, stream) else f"anyjob.{stream}"


def _resources(job: JobDescription) -> dict[str, Any]:
    processes, threads, nodes = fewest_processes(job), job.threads_per_process or 1, job.nodes
    if threads > 1 and not nodes:
        if (processes or 1) > 1:
            raise anyjob.NotSupported("UNICORE cannot keep each process's threads on one machine. Give nodes too.")
        nodes = 1
    sized = processes or job.threads_per_process
    memory = job.memory_per_node and job.memory_per_node.rounded_up("MiB")
    if memory and memory > _MOST_MEBIBYTES:
        raise anyjob.NotSupported(
            f"UNICORE drops or cuts a memory_per_node of more than {_MOST_MEBIBYTES} MiB. "
            "Leave it out, and choose a queue or nodes that have enough."
        )
    return {
        "Queue": job.queue,
        "Project": job.project,
        "Reservation": job.reservation,
        # For Slurm and LSF the server rounds the time down to minutes.
        "Runtime": job.wall_time and 60 * minutes(job.wall_time),
        "Nodes": nodes,
        # With a number of nodes, the batch system is not told the total.
        "CPUsPerNode": math.ceil((processes or 1) / nodes) * threads if nodes and sized else None,
        "TotalCPUs": None if nodes else processes,
        "Memory": memory and memory << 20,
    }


def _directives(values: Mapping[str, object]) -> dict[str, str]:
    """The server writes these into the batch script as they are, and evaluates a resource of the form ${...}."""
    texts = {name: str(value) for name, value in values.items() if value is not None and value is not False}
    for name, text in texts.items():
        if not text.isprintable() or re.search(r"[$`\"'\\;]" if name == "Name" else r"[$`\"'\\; ]", text):
            raise anyjob.BadParameter(f"UNICORE cannot take the {name.lower()} {text!r}. Use a plain word.")
    return texts


def _redirection(job: JobDescription, stream: Stream) -> str:
    """The user's file for a stream, as seen from the job's directory."""
    output, error = (
        posixpath.join(job.working_directory or "", path) if path else "" for path in (job.output, job.error)
    )
    if stream == "stdout":
        return output
    return "" if output and posixpath.normpath(output) == posixpath.normpath(error) else error


def _script(request: Request) -> str:
    job = request.description
    settings = (
        f"anyjob_output={quote(_redirection(job, 'stdout'))} anyjob_error={quote(_redirection(job, 'stderr'))} "
        f"anyjob_once={'1' if job.rerunnable is False else ''}\n"
    )
    wrapper = staging_functions(job) + settings + files(__package__).joinpath("wrapper.bash").read_text("utf-8")
    text = f'if [ "$1" != program ]; then\n{wrapper}fi\nshift\n{sandbox_script([request], LOG)}'
    # The server stores the file as UTF-8. Other bytes can only be inside single quotes.
    return re.sub("[\udc80-\udcff]", lambda byte: f"'$'\\x{ord(byte[0]) & 0xFF:x}''", text)
