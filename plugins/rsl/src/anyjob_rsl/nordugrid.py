"""Reads the attributes of NorduGrid ARC's xRSL, as a user writes it."""

import posixpath
import re
import shlex
from functools import partial

from anyjob.adaptor import is_url
from anyjob_rsl.attributes import Attributes, Dialect, Unfit, Value, pair, plain, variable_name, words
from anyjob_rsl.command import memory_per_node, read_command

_STREAMS = {"stdin": "input", "stdout": "output", "stderr": "error"}
_FILE_URL = re.compile("^file:(//)?(?=/)")
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_TERM = r"([0-9]{1,9}) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)"
_ISO = "p(?:[0-9]{1,9}[wd]){0,2}(?:t(?:[0-9]{1,9}[hms]){1,3})?"


def _read(job: Attributes) -> None:
    _command(job)
    _inputs(job)
    _outputs(job)
    _resources(job)
    job.fields["environment"] = dict(job.each("environment", "environment", _variable))
    job.fields["name"] = job.text("jobname", "name")


def _command(job: Attributes) -> None:
    executable = job.text("executable", "executable")
    if executable.startswith("$"):
        job.obstacle("executable", "it starts with a variable that only the site's shell knows", "executable")
        executable = ""
    arguments = job.take("arguments", "arguments", lambda values: [*map(plain, words(values))]) or []
    job.fields |= read_command(executable, arguments)
    job.fields |= {field: job.text(name, field) for name, field in _STREAMS.items()}
    if job.flag("join", "error"):
        if job.fields["output"] and job.fields["error"] in ("", job.fields["output"]):
            job.fields["error"] = job.fields["output"]
        else:
            job.obstacle("join", "it needs stdout, and no other file in stderr", "error")


def _variable(value: Value) -> tuple[str, str]:
    name, text = pair(value)
    return variable_name(name), plain(text)


def _file(job: Attributes, attribute: str, value: Value) -> tuple[str, str]:
    """Its name in the sandbox, and its other end, which may be empty."""
    name, other = map(plain, pair(value[:2]))
    if not in_sandbox(name) or name.startswith("@"):
        raise Unfit(f"{name[:60]!r} does not name a file or directory inside the job's own. List each by its name")
    if name.endswith("/") and is_url(other):
        raise Unfit(f"the directory {name[:60]!r} cannot be copied by URL. List its files")
    if len(value) > 2:
        job.note(attribute, "the options that follow a URL are left out")
    return posixpath.normpath(name), _FILE_URL.sub("", other)


def in_sandbox(path: str) -> bool:
    return posixpath.normpath(path).split("/")[0] not in ("", ".", "..")


def _inputs(job: Attributes) -> None:
    listed = set()
    for name, source in job.each("inputfiles", "stage_in", partial(_file, job, "inputfiles")):
        listed.add(name)
        job.add("stage_in", (source or _on_client(name), name))
    # ARC's client sends these two without being told.
    program = job.fields["executable"]
    for path in program if "/" in program else "", job.fields["input"]:
        if in_sandbox(path) and (name := posixpath.normpath(path)) not in listed:
            listed.add(name)
            job.add("stage_in", (_on_client(name), name))
    named = job.take("executables", "setup", lambda values: [*map(plain, words(values))], repeats=True) or []
    names = set(map(posixpath.normpath, named))
    if strangers := names - listed:
        job.obstacle("executables", f"{min(strangers)[:60]!r} is not among the inputfiles", "setup")
    elif others := sorted(names - {posixpath.normpath(program)}):
        job.add("setup", shlex.join(["chmod", "u+x", "--", *others]))


def _outputs(job: Attributes) -> None:
    for name, destination in job.each("outputfiles", "stage_out", partial(_file, job, "outputfiles")):
        if destination and not is_url(destination):
            job.note("outputfiles", "ARC ignores a destination that is not a URL, so such a file keeps its name")
        job.add("stage_out", (name, destination if is_url(destination) else _on_client(name)))


def _on_client(name: str) -> str:
    return f"./{name}" if is_url(name) else name


def _resources(job: Attributes) -> None:
    processes, each = job.number("count", "processes"), job.number("countpernode", "nodes")
    nodes = each and -(-max(processes, 1) // each)
    if processes > 1:
        job.fields |= {"processes": processes, "category": "self"}
    job.fields["nodes"] = nodes
    job.fields["memory_per_node"] = memory_per_node(job.number("memory", "memory_per_node"), processes, nodes)
    job.fields["arch"] = job.text("architecture", "arch")
    if start := job.text("starttime", "start_time").strip():
        job.set("starttime", "start_time", start)

    if wall_time := _seconds(job, "walltime", job.text("walltime", "wall_time")):
        job.set("walltime", "wall_time", f"{wall_time}s")
    if cpu_time := _seconds(job, "cputime", text := job.text("cputime", "wall_time")):
        job.native("arc")["cputime"] = text
        job.note("cputime", "only arc:// limits it. As in ARC, it also gives the wall time unless walltime does")
        if not wall_time:
            job.set("cputime", "wall_time", f"{-(-cpu_time // max(processes, 1))}s")


def _seconds(job: Attributes, name: str, text: str) -> int:
    """A bare number is minutes."""
    if not text:
        return 0
    text = re.sub(r"\A([0-9]{1,9})\Z", r"\1m", text.strip().lower())
    if not re.fullmatch(f"(?:{_TERM}[ ,]*){{0,5}}|{_ISO}", text):
        job.obstacle(name, f'{text[:40]!r} is not a time such as 90, "2 hours, 30 minutes" or "PT2H"', "wall_time")
        return 0
    return sum(int(number) * _SECONDS[unit[0]] for number, unit in re.findall(_TERM, text))


NORDUGRID = Dialect(
    name="xRSL",
    adaptor="arc",
    touching_joins=True,
    read=_read,
    own=[
        *["inputfiles", "outputfiles", "executables", "join", "jobname", "architecture", "starttime"],
        *["walltime", "cputime", "memory", "countpernode"],
    ],
    native=[
        *["gmlog", "rerun", "priority", "lifetime", "disk", "notify", "nodeaccess", "exclusiveexecution"],
        *["ftpthreads", "cache", "acl", "jobreport", "credentialserver", "replicacollection"],
    ],
    needless={
        **dict.fromkeys(["cluster", "middleware"], "the service's URL says where the job runs"),
        "delegationid": "anyjob delegates a proxy itself",
    },
    impossible={
        "runtimeenvironment": ("only ARC sites have these. Give setup lines that load the same software", "setup"),
        "opsys": ("it names a distribution, and os only the kernel", "os"),
        **dict.fromkeys(["gridtime", "benchmarks"], ("it depends on the speed of the processor", "wall_time")),
        "action": ("this is what a client sends to ARC, with times in seconds. Use the file that it came from", None),
    },
)
