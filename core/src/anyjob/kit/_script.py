"""Job scripts. Users' text enters them only through `word`, so it stays text."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from anyjob._model.description import INDEX, JobDescription
from anyjob._model.spans import to_spans
from anyjob._model.states import Cause
from anyjob.adaptor import After, Request
from anyjob.kit._packs import Pack

# bash refuses, replaces or evaluates the values of these, or changes its own ways, so they go round it.
_SPECIAL = (
    r"BASH(_.*|OPTS|PID)?|SHELLOPTS|SHLVL|E?UID|PPID|GROUPS|S?RANDOM|SECONDS|EPOCH(SECONDS|REALTIME)|LINENO|OPT(IND|ERR)"
    r"|HISTCMD|MAILCHECK|FUNC(NAME|NEST)|PIPESTATUS|DIRSTACK|COMP_WORDBREAKS|IFS|PS[0-4]|POSIXLY_CORRECT"
    r"|(GLOB|EXEC)IGNORE|PERL_BADLANG|_|anyjob_.*"
)
_SPECIAL_LINES = re.compile(f"(?m)^(?:{_SPECIAL.replace('(', '(?:')})$").findall


class Variables(NamedTuple):
    """How a job learns about itself from its scheduler."""

    job_id: str
    """A shell expression for the id that the submit command printed. Tasks of an array share it."""
    slot: str = ""
    """The name of the variable that holds a task's native index."""
    restarts: str = "0"
    """A shell expression for how often the job has been requeued. `$(anyjob_restarts)` counts from its records."""
    qualifier: str = ""
    """A shell expression for what follows `job_id` in the native id, such as the name of a cluster."""
    reserved_exits: tuple[int, ...] = ()
    """Exit codes that are orders to the scheduler. The script exits with 1 instead, and records the real code."""
    processes: str = ""
    """A shell expression for how many processes were granted, out of a range."""
    exact_exits: bool = True
    """False if the scheduler cannot tell a signal from an exit code, so that the record has to."""
    stop_signals: tuple[str, ...] = ("TERM",)
    """Those with which the scheduler tells a job to end."""
    shows_stops: bool = False
    """The scheduler keeps no note of having stopped a job, so the script then dies of SIGTERM, even after exit 0."""


@cache
def _library(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return "".join(line for line in file if not line.startswith("#"))


def quote(text: str) -> str:
    """Unlike `shlex.quote`, never starts a new line, where a scheduler would look for directives."""
    return "'" + text.replace("'", "'\\''").replace("\n", "'$'\\n''").replace("\r", "'$'\\r''") + "'"


def word(text: str) -> str:
    return quote(text).replace(INDEX, "'\"$anyjob_index\"'")


def _words(texts: Iterable[str]) -> str:
    """Quotes them in one go, as there may be thousands. No user's text holds a NUL."""
    return word("\0".join(texts)).replace("\0", "' '")


def _assignments(description: JobDescription, *, special: bool) -> str:
    variables = description.environment
    odd = set(_SPECIAL_LINES("\n".join(variables)))
    names = [name for name in variables if (name in odd) is special]
    return _words([f"{name}={variables[name]}" for name in names]) if names else ""


def is_special(name: str) -> bool:
    """A shell refuses or changes this variable, so only `env` can hand it to a program."""
    return bool(_SPECIAL_LINES(name)) or name in ("PWD", "OLDPWD")


def exports(variables: Mapping[str, str]) -> str:
    """Hands a submitter's variables on to a job."""
    passed = [name for name in variables if name.isascii() and name.isidentifier() and not is_special(name)]
    return "".join(f"export {name}={quote(variables[name])}\n" for name in passed)


def _steps(description: JobDescription) -> str:
    """Sets the variables and runs the setup lines."""
    exports = description.environment and _assignments(description, special=False)
    exports = f"export {exports}\n" if exports else ""
    if not description.setup:
        return exports
    lines = "".join(f"anyjob_setup_line {n}; eval {quote(line)}\n" for n, line in enumerate(description.setup, 1))
    # Setup lines see the variables, and cannot change those that the description sets.
    return f"anyjob_begin_setup\n{exports}trap 'anyjob_setup_error $?' ERR\n{lines}trap - ERR; set +eu\n{exports}"


def _command(description: JobDescription, verb: str) -> str:
    executable = word(description.executable)
    words = _words([description.executable, *description.arguments])
    if description.environment and (special := _assignments(description, special=True)):
        # env would take a program with = in its name for one more variable.
        words = f"/usr/bin/env {special} {'nice -n 0 ' * ('=' in executable)}{words}"
        return f"anyjob_find {executable}; {verb} {words}"
    return f"{verb} {words}"


def setup_script(description: JobDescription) -> str:
    """For `bash SCRIPT LOG`: runs the setup lines, then becomes the program. If not, LOG says why."""
    return (
        f"anyjob_log=$1 anyjob_index=$ANYJOB_INDEX; shift\n{_library('prepare.bash')}{_steps(description)}"
        f'{_command(description, "set --")}\nanyjob_find "$1"\nshopt -s execfail\nexec -- "$@"\n'
        'anyjob_fail "cannot run $1; see the job\'s standard error"\n'
    )


def batch_script(pack: Pack, variables: Variables, directory: Callable[[JobDescription], str], grace: float = 0) -> str:
    """`grace` is how long a predecessor's exit record may take to show."""
    slot = f"${{{variables.slot}}}" if pack.slots else ""
    log_start, _, log_end = pack.log("\0").partition("\0")
    return (
        "#!/usr/bin/env bash\n"
        f"anyjob_spool={quote(pack.directory)} anyjob_claim={quote(pack.claim)}\n"
        f"anyjob_id={variables.job_id} anyjob_qualifier={variables.qualifier}\n"
        f"anyjob_reserved='{' '.join(map(str, variables.reserved_exits))}'\n"
        f"anyjob_stops='{' '.join(variables.stop_signals)}' anyjob_shows_stops={'1' * variables.shows_stops}\n"
        f"anyjob_log={quote(log_start)}{slot}{log_end}\n"
        f"{_identity(pack, variables.slot)}{_library('prepare.bash')}{_library('batch.bash')}"
        f"anyjob_attempt=$(({variables.restarts} + 1))\n{_library('run.bash')}\n"
        f"{_predecessors(pack.requests[0].after, grace)}{_tasks(pack, directory, variables.processes)}\n"
    )


def sandbox_script(requests: Sequence[Request], log: str = "anyjob.log", position: str = "") -> str:
    """For `bash SCRIPT`, where there is no spool. It honours `SCRIPT_FIELDS`, and ends as the program does.

    Paths are relative to where it is started, and its own streams are the default output. `with_log` reads what
    it writes to `log`. Of several requests it runs one: the variable named by `position` says which, from 0.
    """
    pack = Pack(requests, "", range(len(requests)) if len(requests) > 1 else None)

    def directory(description: JobDescription) -> str:
        return posixpath.join(".", description.working_directory or "")

    return (
        f"#!/usr/bin/env bash\nanyjob_log={quote(log)}\n{_identity(pack, position)}"
        f"{_library('sandbox.bash')}{_library('prepare.bash')}{_library('run.bash')}\n{_tasks(pack, directory)}\n"
    )


def _tasks(pack: Pack, directory: Callable[[JobDescription], str], granted: str = "") -> str:
    def task(description: JobDescription) -> str:
        files = [word(path) if path else "''" for path in (description.input, description.output, description.error)]
        enter = f"anyjob_enter {word(directory(description))} {' '.join(files)}"
        return f"{enter}\n{_steps(description)}{_command(description, 'anyjob_run')}"

    first = pack.requests[0]
    if first.submission.uniform or len(pack.requests) == 1:
        tasks = task(first.template)
    else:
        branches = [f"{request.task}) {task(request.template)} ;;\n" for request in pack.requests]
        tasks = f"case $anyjob_index in\n{''.join(branches)}esac"
    if processes := pack.description.processes:
        tasks = (
            f"export ANYJOB_PROCESSES={processes if isinstance(processes, int) else granted or processes[0]}\n{tasks}"
        )
    return tasks


def _predecessors(after: After, grace: float) -> str:
    """Schedulers start a job whose predecessor has vanished, so it checks their records too."""
    calls: dict[tuple[str, str], list[int]] = {}
    for job in after.jobs:
        if job.request:
            tasks = calls.setdefault((job.handle.rpartition("/")[0], job.request.token.partition(".")[0]), [])
            tasks += [] if job.request.task is None else [job.request.task]
    wanted: dict[str, list[str]] = {}
    for (directory, call), tasks in calls.items():
        spans = [f"{call}.,{first},{last}" for first, last in to_spans(sorted(tasks))]
        wanted.setdefault(directory, []).extend(spans or [call])
    checks = [f"anyjob_after {quote(directory)} {grace:.0f} {' '.join(words)}\n" for directory, words in wanted.items()]
    return _library("after.bash") + "".join(checks) if checks else ""


def _identity(pack: Pack, slot: str) -> str:
    first = pack.requests[0]
    if first.task is None:
        return f"anyjob_token={first.token}\n"
    indices = [request.task or 0 for request in pack.requests]
    source = "ANYJOB_INDEX"
    if pack.slots is None:
        index = f"anyjob_index={first.task}"
    elif pack.slots == indices:
        index, source = f"anyjob_index=${slot}", slot
    elif indices == list(range(first.task, first.task + len(indices))):
        index = f"anyjob_index=$(({slot} + {first.task - pack.slots[0]}))"
    else:
        index = f"anyjob_index=({' '.join(map(str, indices))}); anyjob_index=${{anyjob_index[{slot}-{pack.slots[0]}]}}"
    shown = "" if first.submission.merged else f"export ANYJOB_INDEX=$anyjob_index ANYJOB_INDEX_VARIABLE={source}\n"
    return f"{index}\nanyjob_token={first.token.partition('.')[0]}.$anyjob_index\n{shown}"


def refusal_in(log: str) -> tuple[Cause, str] | None:
    """Why the script did not start the program, if it did not."""
    match = re.search(r"^anyjob: (start failure|dependency|staging): (.*)", log, re.MULTILINE)
    return (Cause(match[1]), match[2]) if match else None
