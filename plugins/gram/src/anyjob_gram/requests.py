"""The RSL that is sent. Batch systems' modules quote it in ways of their own, so the job travels encoded."""

import base64
import gzip
import os
import posixpath
import shlex
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from anyjob import BadParameter
from anyjob.adaptor import Request, is_url
from anyjob.kit import sandbox_script, seconds
from anyjob_gram import messages
from anyjob_gram.resources import resources
from anyjob_rsl import SERVICE_VARIABLES, Reference, Relation, conjunction, with_native

_UNPACK = 'eval "$(printf %s "$ANYJOB_SCRIPT" | base64 -d | gunzip)"; exit 127'
_SCRATCH = "SCRATCH_DIRECTORY"
_OURS = {"executable", "arguments", "environment", "jobtype", "twophase", "restart", "dryrun"}


def sandbox(spool: str, request: Request) -> str:
    """Relative to the home directory, unless the spool is absolute. Inputs go there before there is a token."""
    return posixpath.join(spool, request.submission.id, f"sandbox{'' if request.task is None else request.task}")


def own_file(spool: str, request: Request, suffix: str) -> str:
    return posixpath.join(spool, request.submission.id, f"{request.token}.{suffix}")


def for_job(request: Request, service: str, spool: str, keep_seconds: int) -> str:
    description = request.description
    native = description.native.get("gram", {})
    for name in native:
        if name.lower().replace("_", "") in _OURS:
            raise BadParameter(f"native: anyjob needs the attribute {name} for itself. Use the description's fields.")
    wanted = [name for name in SERVICE_VARIABLES if any(name in line for line in description.setup)]
    inputs, outputs = _by_url(request)
    relations = [
        *_running(job_script(request, spool), [(name, Reference(name)) for name in wanted]),
        Relation("scratch_dir", "." if inputs or outputs else ()),
        Relation("file_stage_in", [(url, Reference(_SCRATCH, f"/in{n}")) for n, (url, _) in enumerate(inputs)]),
        Relation("file_stage_out", [(Reference(_SCRATCH, f"/out{n}"), url) for n, (url, _) in enumerate(outputs)]),
        Relation("two_phase", keep_seconds),
        *resources(description, service),
    ]
    rsl = conjunction(with_native(relations, native))
    if (size := len(messages.job_request(rsl))) > messages.LONGEST:
        raise BadParameter(
            f"The job comes to {size} bytes compressed, and GRAM takes {messages.LONGEST}. "
            "Put long arguments, variables or setup lines into a file in stage_in."
        )
    return rsl


def job_script(request: Request, spool: str) -> str:
    description = request.description
    settings = {
        "sandbox": sandbox(spool, request),
        "token": request.token,
        "program": posixpath.join(".", description.working_directory or "", description.executable),
        "limit": str(seconds(description.wall_time)) if description.wall_time else "",
        "script": sandbox_script([request], f"../{request.token}.log"),
    }
    # Unset first, as bash would pass on a variable that the site happens to export.
    assignments = "".join(f"{name}={shlex.quote(text)}\n" for name, text in settings.items())
    inputs, outputs = (shlex.join(path for _, path in pairs) for pairs in _by_url(request))
    unset = f"unset {' '.join(settings)} inputs outputs files n status stopped"
    return f"{unset}\n{assignments}inputs=({inputs}) outputs=({outputs})\n{_library('job.bash')}"


def _by_url(request: Request) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The inputs and the outputs that the job manager copies, each as its URL and its path from the sandbox."""
    description = request.description
    directory = posixpath.join(".", description.working_directory or "")
    return (
        [(_escaped(url), posixpath.join(directory, path)) for url, path in description.stage_in if is_url(url)],
        [(_escaped(url), posixpath.join(directory, path)) for path, url in description.stage_out if is_url(url)],
    )


def _escaped(url: str) -> str:
    """The job manager cuts a URL at its first space, and then loses the job."""
    return quote(os.fsencode(url), safe="%:/?[]@!$&()*+,;=")


def for_courier(url: str, spool: str) -> str:
    return conjunction(_running(f"set -- {shlex.join([url, spool])}\n{_library('courier.bash')}"))


def for_command(words: Sequence[str]) -> str:
    return conjunction(_running(f"exec {shlex.join(words)}"))


def _running(script: str, variables: Sequence[tuple[str, Reference]] = ()) -> list[Relation]:
    data = gzip.compress(os.fsencode(f"unset ANYJOB_SCRIPT\n{script}"), mtime=0)
    # The fork starter puts a backslash before each = in a variable. gunzip ignores the zeros that stand in for them.
    packed = base64.b64encode(data + bytes(-len(data) % 3)).decode()
    return [
        Relation("executable", "/bin/bash"),
        Relation("arguments", ["-c", _UNPACK]),
        Relation("environment", [("ANYJOB_SCRIPT", packed), *variables]),
        Relation("job_type", "single"),
    ]


@cache
def _library(name: str) -> str:
    return files("anyjob_gram").joinpath(name).read_text("utf-8")
