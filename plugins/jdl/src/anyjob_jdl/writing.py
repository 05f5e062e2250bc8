"""From a job to JDL as CREAM's guide allows it."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile

from anyjob import BadParameter, JobDescription
from anyjob_jdl import classad, sandboxes, words
from anyjob_jdl.attributes import PLAIN_TEXT
from anyjob_jdl.reading import FINDER, STREAMS

FIELDS = frozenset(
    {"arguments", "environment", "setup", *STREAMS.values(), "name", "queue", "stage_in", "stage_out", "native"}
    | {"processes", "nodes", "gpus_per_node", "category"}
)
_Setting = tuple[str, str, str | int | Sequence[str] | None]
"""The field, the attribute and its value."""
# The server pastes strings into its job wrapper without undoing ClassAd's escapes.
_uncarried = re.compile("[`\x00-\x1f\x7f\ud800-\udfff]").search
_has_wildcard = re.compile(r"[][*?]").search
_PROLOGUE = re.compile(r"(chmod u\+x (\S+)\n(?=>&2 \2( |$)))?>&2 (?P<program>[\w./+-]+)( (?P<arguments>.*))?")


def write(job: JobDescription) -> str:
    settings = [*_command(job), *_variables_and_prologue(job), *_files(job), *_resources(job)]
    lines = {name.lower(): f"{name} = {_literal(field, value)}" for field, name, value in settings if value}
    for name, value in job.native.get("cream", {}).items():
        lines[name.lower()] = "" if value is None else f"{name} = {_native(name, value)}"
    return "[\n" + "".join(f"  {line};\n" for line in lines.values() if line) + "]\n"


def _literal(field: str, value: str | int | Sequence[str]) -> str:
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, str):
        return "{" + ", ".join(_literal(field, item) for item in value) + "}"
    if _uncarried(value):
        raise BadParameter(f"{field}: JDL cannot carry a backquote, a control character or an undecodable byte.")
    return classad.quote(value)


def _native(name: str, value: str | bool) -> str:
    if not re.fullmatch(classad.NAME, name) or name.lower() in ("is", "isnt"):
        raise BadParameter(f"native: {name!r} is not the name of a JDL attribute.")
    if isinstance(value, bool):
        return str(value).lower()
    if name.lower() in PLAIN_TEXT:
        return _literal(f"native: {name}", value)
    try:
        return classad.expression(value)
    except BadParameter as error:
        raise BadParameter(f"native: {name} has to be a ClassAd expression, such as '\"text\"': {error}") from None


def _path(field: str, path: str | None) -> str | None:
    if path and (re.search(r'[$"\\]', path) or _has_wildcard(path) or path != path.strip()):
        raise BadParameter(
            f'{field}: a path in JDL cannot have $, ", \\ or a wildcard in it, or a space at either end.'
        )
    return path


def _program(job: JobDescription, path: str) -> str | None:
    """CREAM starts only an absolute path, or a file of the input sandbox by its bare name."""
    staged = {f"./{name}": name for _, name in job.stage_in}
    return None if _has_wildcard(path) else path if path.startswith("/") else staged.get(path)


def _command(job: JobDescription) -> Iterator[_Setting]:
    if program := _program(job, job.executable):
        command = [program, *job.arguments]
    elif "=" in job.executable or job.executable.startswith("/"):
        raise BadParameter("executable: JDL cannot start a program with =, *, ? or a bracket in this path. Rename it.")
    else:
        command = [*FINDER, job.executable, *job.arguments]
    yield "category", "Type", "Job"
    yield "category", "JobType", "MPICH" if job.category == "mpi" else "Normal"
    yield "name", "JobName", job.name
    yield "executable", "Executable", _path("executable", command[0])
    yield "arguments", "Arguments", shlex.join(command[1:])


def _variables_and_prologue(job: JobDescription) -> Iterator[_Setting]:
    """JDL has a place for just those setup lines that reading it gives."""
    items = [f"{name}={shlex.quote(value)}" for name, value in job.environment.items()]
    exports = list(takewhile(partial(_is_export, job.environment), job.setup))
    yield "environment", "Environment", items + [line.removeprefix("export ") for line in exports]
    if rest := "\n".join(job.setup[len(exports) :]):
        prologue = _PROLOGUE.fullmatch(rest)
        if not (prologue and (program := _program(job, prologue["program"]))):
            raise BadParameter("setup: JDL has no place for shell code. Move it into a script, and run that.")
        yield "setup", "Prologue", program
        yield "setup", "PrologueArguments", prologue["arguments"]


def _is_export(taken: Mapping[str, str], line: str) -> bool:
    export = re.fullmatch(rf"export ({classad.NAME})=(.*)", line)
    return bool(export and export[1] not in taken and words.is_one_word(export[2]))


def _files(job: JobDescription) -> Iterator[_Setting]:
    if job.input and job.input.find("/") > 0:
        raise BadParameter("input: JDL takes a bare name or an absolute path.")
    for name, field in STREAMS.items():
        path = _path(field, getattr(job, field))
        if path and path.startswith("/") and field != "input":
            raise BadParameter(f"{field}: JDL takes only a path inside the job's directory.")
        yield field, name, path
    yield from sandboxes.written(job.stage_in, job.stage_out)


def _resources(job: JobDescription) -> Iterator[_Setting]:
    if job.category not in (None, "self", "mpi"):
        raise BadParameter(f"category: JDL has no {job.category} jobs.")
    if isinstance(job.processes, tuple):
        raise BadParameter("processes: JDL takes one number, and not a range.")
    if (job.processes or job.nodes or 1) < (job.nodes or 1):
        raise BadParameter("nodes: JDL does not allow more nodes than processes.")
    yield "queue", "QueueName", job.queue
    yield "processes", "CPUNumber", job.processes or job.nodes
    yield "nodes", "HostNumber", job.nodes
    yield "gpus_per_node", "GPUNumber", job.gpus_per_node
