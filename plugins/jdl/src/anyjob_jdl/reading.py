"""From a file to a job that does what CREAM's job wrapper would have done."""

import io
import posixpath
import re
import shlex

from anyjob import BadParameter
from anyjob.adaptor import Reading
from anyjob_jdl import classad, sandboxes, words
from anyjob_jdl.attributes import Attributes

STREAMS = {"StdInput": "input", "StdOutput": "output", "StdError": "error"}
FINDER = ("/usr/bin/env", "--")
"""JDL names a file of the sandbox, so this goes in front of any other program but an absolute path."""
_is_shell_text = re.compile(r"""["'\\$]|^~""").search
_BACKQUOTE = "JDL does not allow backquotes"


def read(data: bytes) -> Reading:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape").read()
    job = Attributes(classad.parse(text))
    if not job.left:
        raise BadParameter('line 1: there are no attributes. A job needs at least Executable = "...";')
    _kind(job)
    staged = sandboxes.read_input(job)
    sandboxes.read_output(job)
    _environment(job)
    _prologue(job, staged)
    _command(job, staged)
    for name, field in STREAMS.items():
        if re.search("[$`]", path := job.text(name, field).strip()):
            job.obstacle(name, "variables in paths are not expanded", field)
        else:
            job.fields[field] = path
    job.fields |= {"name": job.text("JobName", "name"), "queue": job.text("QueueName", "queue")}
    _resources(job)
    return job.reading()._replace(sandboxed=True)


def _kind(job: Attributes) -> None:
    lines = {key: attribute.line for key, attribute in job.left.items()}
    request = job.text("Type", None).strip().lower()
    if request not in ("", "job") or ("nodes" in job.left and "executable" not in job.left):
        raise BadParameter(
            f"line {lines.get('type') or lines['nodes']}: this is a {request[:40] or 'set of nodes'}, and not one job. "
            "Put each node into a file of its own."
        )
    for kind in [kind.strip().lower() for kind in job.texts("JobType", None)]:
        if kind == "parametric":
            raise BadParameter(
                f"line {lines['jobtype']}: a parametric job is many jobs, and not one. "
                "Submit an array, with anyjob.INDEX in place of _PARAM_."
            )
        if kind == "mpich":
            job.fields["category"] = "mpi"
        elif kind != "normal":
            job.obstacle("JobType", f"only normal and MPICH jobs can be run, and this one is {kind[:40]}")


def _environment(job: Attributes) -> None:
    """The wrapper runs `eval export` on each item. One that refers to other variables becomes a setup line."""
    variables, lines = {}, []
    for number, item in enumerate(job.texts("Environment", "environment"), 1):
        name, equals, value = map(str.strip, item.partition("="))
        if not (equals and name.isascii() and name.isidentifier()):
            job.obstacle("Environment", f"item {number} is not NAME=value", "environment")
        elif "`" in value:
            job.obstacle("Environment", f"{_BACKQUOTE}, as in {name}", "environment")
        elif not _is_shell_text(value):
            variables[name] = value
        elif not words.is_one_word(value):
            job.obstacle("Environment", f"the value of {name} is not one word to a shell. Quote it", "environment")
        elif plain := words.split(value):
            variables[name] = plain[0]
        else:
            lines.append(f"export {name}={value}")
    job.fields |= {"environment": variables, "setup": lines}


def _arguments(job: Attributes, name: str, field: str) -> str:
    text = job.text(name, field)
    if "`" in text or not words.is_balanced(text):
        job.obstacle(name, _BACKQUOTE if "`" in text else "a quote in it is not closed", field)
        return ""
    if "\n" in text and words.split(text) is None:
        job.obstacle(name, "a shell would take what follows its line break for another command", field)
        return ""
    return text


def _program(job: Attributes, name: str, field: str, staged: sandboxes.Names) -> str:
    program = job.text(name, field).strip()
    if "`" in program or ("$" in program and re.search(r'["\\]', program)):
        job.obstacle(name, "it is not a path that JDL allows", field)
        return ""
    return f"./{program}" if program and "/" not in program and "$" not in program and program in staged else program


def _lines(program: str, arguments: str, staged: sandboxes.Names) -> list[str]:
    """Shell lines that run a program, which comes out of the sandbox without its mode."""
    word = f'"{program}"' if "$" in program else shlex.quote(program)
    ours = program.startswith("./") and posixpath.basename(program) in staged
    return [*[f"chmod u+x {word}"] * ours, f"{word} {arguments}".removesuffix(" ")]


def _prologue(job: Attributes, staged: sandboxes.Names) -> None:
    if program := _program(job, "Prologue", "setup", staged):
        # What a prologue prints was never part of StdOutput.
        *before, line = _lines(program, _arguments(job, "PrologueArguments", "setup"), staged)
        job.fields["setup"] += [*before, f">&2 {line}"]


def _command(job: Attributes, staged: sandboxes.Names) -> None:
    program, text = _program(job, "Executable", "executable", staged), _arguments(job, "Arguments", "arguments")
    arguments = words.split(text)
    if arguments is not None and "$" not in program:
        if (program, *arguments[:1]) == FINDER and re.fullmatch("[^/=][^=]*", "".join(arguments[1:2])):
            _, program, *arguments = arguments
        job.fields |= {"executable": program, "arguments": arguments}
    elif program:
        job.fields |= {"executable": "/bin/bash", "arguments": ["-c", "; ".join(_lines(program, text, staged))]}
        job.note("Executable" if "$" in program else "Arguments", "it needs a shell, so bash runs the whole command")
    else:
        job.obstacle("Arguments", "it needs a shell, and there is no Executable for that to run", "arguments")


def _resources(job: Attributes) -> None:
    cpus = job.count("CPUNumber", "processes") or job.count("NodeNumber", "processes")
    hosts, each = job.count("HostNumber", "nodes"), job.count("SMPGranularity", "nodes")
    if hosts or each:
        cpus = max(cpus or 1, (hosts or 1) * (each or 1))
    # Every host has to give at least `each` cores.
    nodes = hosts or (cpus and each and cpus // each)
    job.fields |= {"processes": cpus, "nodes": nodes, "gpus_per_node": job.count("GPUNumber", "gpus_per_node")}
    if cpus and cpus > 1:
        job.fields.setdefault("category", "self")
