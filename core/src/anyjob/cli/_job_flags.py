"""The flags that describe a job."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

import anyjob
from anyjob.cli._flags import F, completing, pairs, service_flags, together

THIS_SERVICE = "-"
"""In `native`, until the service's scheme is known."""
_KNOWN_AS = {
    "--queue": "-p --partition",
    "--name": "-J --job-name",
    "--project": "-A -P --account",
    "--wall-time": "--time",
    "--memory-per-node": "--mem",
    "--processes": "--ntasks",
    "--threads-per-process": "--cpus-per-task",
    "--gpus-per-node": "-G --gpus --gres",
    "--candidate-machines": "-w --nodelist",
    "--working-directory": "-D --chdir",
    "--after": "-d --dependency",
    "--env": "--export",
    "--output": "-o",
}
"""The flags that people bring from schedulers. They get a hint and are no aliases, as their values differ."""


class Array(NamedTuple):
    indices: Sequence[int]
    slot_limit: int | None


def _array(_: click.Context, __: click.Parameter, text: str | None) -> Array | None:
    if text is None:
        return None
    from anyjob.kit import expand_ranges

    ranges, percent, limit = text.partition("%")
    try:
        return Array(expand_ranges(ranges), click.IntRange(1)(limit) if percent else None)
    except anyjob.BadParameter as error:
        raise click.BadParameter(str(error)) from None


def _processes(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}(-[0-9]{1,9})?", text):
        raise click.BadParameter(f"expected a count such as 8, or a range such as 8-16, not {text!r}.")
    return None if text is None else (int(text.partition("-")[0]), int(text.rpartition("-")[2]))


def _counts(ctx: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, int]:
    return {name: click.INT(count, flag, ctx) for name, count in pairs(ctx, flag, given).items()}


def _transfers(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[str | list[str]]:
    return [item.split("::", 1) if "::" in item else item for item in given]


def _native(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, dict[str, str | bool]]:
    options: dict[str, dict[str, str | bool]] = {}
    for item in given:
        name, equals, value = item.partition("=")
        scheme, _colon, name = name.partition(":") if ":" in name else (THIS_SERVICE, "", name)
        options.setdefault(scheme, {})[name] = (value or False) if equals else True
    return options


def _flag(names: str, metavar: str | None, text: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names.split(), metavar=metavar, help=text, **settings)


def _many(names: str, metavar: str, text: str, callback: Any = None) -> Callable[[F], F]:
    return _flag(names, metavar, text, multiple=True, callback=callback)


queue_flag = _flag("-q --queue", "NAME", "The queue or partition.")
wall_time_flag = _flag("-t --wall-time", "TIME", "A time limit, such as 2h or 01:30:00.")
priority_flag = _flag("--priority", "N", "Higher starts sooner; 0 is the default.", type=int)
description_flags = together(
    _flag("--name", "NAME", "The job's name."),
    queue_flag,
    _flag("--project", "NAME", "The project or account to charge."),
    wall_time_flag,
    _flag("-N --nodes", "N", "How many machines.", type=int),
    _flag("-n --processes", "N[-M]", "How many processes in all. Needs --category.", callback=_processes),
    _flag("--category", "NAME", "Who starts them: mpi, openmp, self, or the site's."),
    _flag("-c --threads-per-process", "N", "Cores for each process.", type=int),
    _flag("--gpus-per-node", "N", "GPUs on each machine.", type=int),
    _flag("--memory-per-node", "SIZE", "Memory, such as 8GiB."),
    _many("--resources", "NAME=N", "Another countable resource on each machine.", _counts),
    _many("--candidate-machines", "HOST", "A machine that the job may run on."),
    _flag("--os", "NAME", "The operating system that it needs."),
    _flag("--arch", "NAME", "The architecture that it needs."),
    _flag("--reservation", "NAME", "The reservation to run in."),
    priority_flag,
    _flag("--hold/--no-hold", None, "Wait for `anyjob release`.", default=None),
    _flag("--rerunnable/--no-rerunnable", None, "Whether the site may start it over.", default=None),
    _flag("--start-time", "TIME", "Not before this, such as 2030-01-31T18:00."),
    _many("--after", "ID", "A job or array that must succeed first."),
    _flag("-C --working-directory", "PATH", "Where the job starts, on the target."),
    _many("-e --env environment", "NAME[=VALUE]", "A variable. NAME alone passes yours on, unseen.", pairs),
    _many("--setup", "LINE", "A shell line to run first: 'module load gcc'."),
    _flag("--input", "PATH", "A file on the target for standard input."),
    _flag("--output", "PATH", "A file on the target for standard output."),
    _flag("--error", "PATH", "A file on the target for standard error."),
    _many("--stage-in", "PATH[::TO]", "Copy this to the working directory first.", _transfers),
    _many("--stage-out", "PATH[::TO]", "Copy this from there to here afterwards.", _transfers),
    _many("--native", "[SCHEME:]NAME[=VALUE]", "An option of the back end's own; NAME= drops it.", _native),
)
complete_format = completing(lambda: anyjob.formats())
file_flags = together(
    _flag("--from file_format", "FORMAT", "The job file's format, if not its suffix.", shell_complete=complete_format),
    _flag("--executable", "PROGRAM", "The program, instead of the job file's."),
    _many(
        "--ignore", "NAME,...", "Attributes or fields of the job file to leave out.", lambda _, __, given: _names(given)
    ),
)
submission_flags = together(
    service_flags,
    _flag("-a --array", "RANGES[%LIMIT]", "A task for each index, such as 1-9,20-90:10%4.", callback=_array),
    _flag("--key", "TEXT", "Repeating the command gives the same job."),
    _flag("--dry-run", None, "Print what would be submitted.", is_flag=True),
    description_flags,
    file_flags,
    click.argument("command", nargs=-1, required=True, type=click.Path(), metavar="FILE | -- PROGRAM [ARGUMENT]..."),
)


def _names(given: Sequence[str]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


class JobCommand(click.Command):
    """Flags may follow a job file. Whatever follows a program is the program's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        try:
            flags: dict[str, Any] = self.make_parser(ctx).parse_args(list(args))[0]
        except click.NoSuchOption as error:
            for ours in (flag for flag, theirs in _KNOWN_AS.items() if error.option_name in theirs.split()):
                ctx.fail(f"No such option {error.option_name!r}. Did you mean {ours!r}?")
            raise
        words = flags["command"] if isinstance(flags.get("command"), tuple) else ()
        if words and args[-len(words) - 1 : -len(words)] != ["--"]:
            named = isinstance(flags.get("file_format"), str) or (
                os.path.isfile(words[0])
                and not os.access(words[0], os.X_OK)
                and any(w.startswith("--from") for w in words)
            )
            ctx.allow_interspersed_args = ctx.meta["job file"] = named or anyjob.format_of(words[0]) is not None
            ctx.meta["stray site"] = any(word.partition("=")[0] == "--on" for word in words)
        return super().parse_args(ctx, args or ["--help"] * (not ctx.resilient_parsing))
