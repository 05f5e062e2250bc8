"""Reads the attributes of Globus GRAM."""

import posixpath
import shlex
from functools import partial

from anyjob_rsl.attributes import MARK, Attributes, Dialect, Unfit, Value, pair, single, variable_name, words
from anyjob_rsl.command import as_path, memory_per_node, read_command
from anyjob_rsl.places import CACHE, Places, far_end, in_shell, is_plain
from anyjob_rsl.syntax import SERVICE_VARIABLES

_STREAMS = {"stdin": ("input", "<"), "stdout": ("output", ">"), "stderr": ("error", "2>")}
_TERMINAL = ("/dev/stdout", "/dev/stderr")


def _read(job: Attributes) -> None:
    places = Places(job)
    job.fields["environment"] = {}
    job.each("environment", "environment", partial(_variable, job, places))
    job.take("library_path", "setup", partial(_library_path, job, places), repeats=True)
    _command(job, places)
    _streams(job, places)
    _staging(job, places)
    _resources(job)
    job.fields |= {name: job.text(name, name) for name in ("name", "project")}
    for name in "gass_cache", "logpattern":
        text = job.take(name, None, single)
        if text and not is_plain(text):
            job.note(name, "its variables cannot be carried over, so GRAM uses its usual place")
        elif text is not None:
            job.keep("gram", name, text)


def _variable(job: Attributes, places: Places, value: Value) -> None:
    name, text = pair(value)
    if is_plain(text):
        job.fields["environment"][variable_name(name)] = text
        return
    job.add("setup", f"export {variable_name(name)}={in_shell(places.checked(text, may_be_empty=True))}")
    for variable in set(text.split(MARK)[1::2]).intersection(SERVICE_VARIABLES):
        job.note("environment", f"$({variable}) is empty unless the job runs on gram://")


def _library_path(job: Attributes, places: Places, values: Value) -> None:
    paths = in_shell(places.checked(":".join(words(values))))
    # Setup lines cannot change a variable that the description sets.
    if given := job.fields["environment"].pop("LD_LIBRARY_PATH", None):
        job.add("setup", f"export LD_LIBRARY_PATH={shlex.quote(given)}")
    job.add("setup", f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{paths}')


def _command(job: Attributes, places: Places) -> None:
    arguments = job.take("arguments", "arguments", lambda values: [*map(places.checked, words(values))]) or []

    def program(values: Value) -> str:
        if source := far_end(text := single(values)):
            text = places.staged_program(source, by_shell=not is_plain("".join(arguments)))
        return places.checked(text, is_file=True)

    executable = job.take("executable", "executable", program) or ""
    if is_plain(executable + "".join(arguments)):
        job.fields |= read_command(executable, arguments)
    elif executable:
        path = as_path(executable) if is_plain(executable) else executable
        script = " ".join(["exec", *map(in_shell, [path, *arguments])])
        job.fields |= {"executable": "/bin/sh", "arguments": ["-c", script]}
        name = "arguments" if is_plain(executable) else "executable"
        job.note(name, "a shell fills in its variables, so /bin/sh runs the whole command")
    else:
        job.obstacle("arguments", "its variables need an executable to go with them", "arguments")


def _streams(job: Attributes, places: Places) -> None:
    opened: dict[str, str] = {}

    def stream(name: str, values: list[Value]) -> None:
        field, redirection = _STREAMS[name]
        if len(values) > 1 and name != "stdin":
            raise Unfit("a stream can go to only one place")
        text = single(values[0] if values and isinstance(values[0], list) and name != "stdin" else values)
        shared = name == "stderr" and opened.get("stdout") == text
        opened[name] = text
        if (far := far_end(text)) in _TERMINAL or not text:
            return
        if shared and "output" in job.fields:
            job.fields[field] = job.fields["output"]
        elif far:
            there = job.fields[field] = f"{CACHE}/{name}"
            job.add(*(("stage_in", (far, there)) if name == "stdin" else ("stage_out", (there, far))))
        elif path := places.path(text):
            job.fields[field] = path
        else:
            job.add("setup", f"exec {redirection}{'&1' if shared else in_shell(text)}")
            job.note(name, "its path is known only to the job, so a setup line opens it")

    for name, (field, _) in _STREAMS.items():
        job.take(name, field, partial(stream, name))


def _staging(job: Attributes, places: Places) -> None:
    def there(text: str) -> str:
        if path := places.path(text):
            return path
        raise Unfit("one of its paths is known only to the job, and files are copied before and after that runs")

    def here(text: str) -> str:
        if path := far_end(text):
            return path
        places.path(text)
        raise Unfit("the other end of a copy must be a URL, or start with $(GLOBUSRUN_GASS_URL) for the client")

    def inwards(value: Value) -> None:
        source, destination = pair(value)
        job.add("stage_in", (here(source), there(destination)))

    def outwards(value: Value) -> None:
        source, destination = pair(value)
        source, destination = there(source), here(destination)
        if destination not in _TERMINAL:
            job.add("stage_out", (source, destination))
        elif posixpath.normpath(source) not in [job.fields.get(field) for field in ("output", "error")]:
            raise Unfit("only the job's own output can be shown on the client's terminal")

    job.each("file_stage_in", "stage_in", inwards)
    job.each("file_stage_in_shared", "stage_in", inwards)
    job.each("file_stage_out", "stage_out", outwards)


def _resources(job: Attributes) -> None:
    processes, nodes = job.number("count", "processes"), job.number("host_count", "nodes")
    job.fields |= {"processes": processes if processes > 1 else None, "nodes": nodes}
    kind = job.text("job_type", "category").strip().lower()
    if kind == "mpi":
        job.fields |= {"category": "mpi", "processes": processes or 1}
    elif kind not in ("single", "multiple", ""):
        job.obstacle("job_type", f"{kind[:40]!r} is not single, multiple or mpi", "category")
    elif processes > 1 and kind == "single":
        job.fields["category"] = "self"
    elif processes > 1:
        job.obstacle("count", f"GRAM would start {processes} copies. Give a category, or submit an array", "category")

    limits = {name: job.number(name, "wall_time") for name in ("max_wall_time", "max_time")}
    if name := next(filter(limits.get, limits), None):
        job.set(name, "wall_time", f"{limits[name]}m")
    if limits["max_time"]:
        job.note("max_time", "it is taken as the wall time, unless max_wall_time gives that")
    megabytes = max(job.number(name, "memory_per_node") for name in ("max_memory", "min_memory"))
    job.fields["memory_per_node"] = memory_per_node(megabytes, processes, nodes)


GLOBUS = Dialect(
    name="RSL",
    adaptor="gram",
    touching_joins=False,
    read=_read,
    own=[
        *["directory", "scratchdir", "librarypath", "project", "name", "jobtype", "hostcount", "gasscache"],
        *["maxtime", "maxwalltime", "maxmemory", "minmemory", "logpattern"],
        *["filestagein", "filestageinshared", "filestageout"],
    ],
    native=[
        *["max_cpu_time", "username", "loglevel", "savejobdescription", "email_address"],
        *["email_on_abort", "email_on_execution", "email_on_termination", "email_on_suspend"],
    ],
    needless={
        **dict.fromkeys(["twophase", "savestate", "expiration"], "anyjob keeps track of the job itself"),
        **dict.fromkeys(["grammyjob", "proxytimeout"], "GRAM5 ignores it too"),
        "resourcemanagercontact": "the service's URL says where the job runs",
        **dict.fromkeys(["label", "subjobstarttype", "subjobcommstype"], "it matters only among several jobs"),
    },
    impossible={
        "restart": ("it takes up a job that exists. Use anyjob.get_job for that", None),
        "filecleanup": ("anyjob removes no files when a job ends", None),
        "remoteiourl": ("the job would find no file in $GLOBUS_REMOTE_IO_URL", None),
    },
)
