"""The flags that choose a service and describe a job."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

import anyjob

F = TypeVar("F", bound=Callable[..., Any])


def _pairs(_: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not equals and (flag.name != "environment" or name not in os.environ):
            hint = ", or the name of a variable that is set" * (flag.name == "environment")
            raise click.BadParameter(f"expected NAME=VALUE{hint}, not {item!r}.")
        if flag.name == "options" and name in ("url", "self", "cancel_on_exit"):
            raise click.BadParameter(f"{name} is not an option here.")
        pairs[name] = value if equals else os.environ[name]
    return pairs


def _all(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


option_flag = click.option(
    "-O", "--option", "options", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="A service option."
)
service_flags = _all(
    click.option("--on", "url", default="local://", metavar="URL", show_default=True, help="Where to run."), option_flag
)

description_flags = _all(
    click.option("--name", help="The job's name."),
    click.option("-q", "--queue", help="The queue or partition."),
    click.option("--project", help="The project or account to charge."),
    click.option("-t", "--wall-time", metavar="TIME", help="A time limit, such as 2h or 01:30:00."),
    click.option("-N", "--nodes", type=int, help="How many machines."),
    click.option("-n", "--processes", type=int, help="How many processes in all. Needs --category."),
    click.option("--category", help="Who starts the processes: mpi, openmp, self, or one of the site's."),
    click.option("-c", "--threads-per-process", type=int, help="Cores for each process."),
    click.option("--gpus-per-node", type=int, help="GPUs on each machine."),
    click.option("--memory-per-node", metavar="SIZE", help="Memory, such as 8GiB."),
    click.option("-C", "--working-directory", metavar="PATH", help="Where the job starts, on the target."),
    click.option(
        "-e",
        "--env",
        "environment",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=_pairs,
        help="A variable. NAME alone passes on yours, and keeps it off the command line.",
    ),
    click.option(
        "--setup", multiple=True, metavar="LINE", help="A shell line to run first, such as 'module load gcc'."
    ),
    click.option("--input", metavar="PATH", help="A file on the target to read as standard input."),
    click.option("--output", metavar="PATH", help="A file on the target to keep standard output in."),
    click.option("--error", metavar="PATH", help="A file on the target to keep standard error in."),
    click.option("--stage-in", multiple=True, metavar="PATH", help="Copy this to the job's working directory first."),
    click.option("--stage-out", multiple=True, metavar="PATH", help="Copy this from there to here afterwards."),
)


def describe(command: Sequence[str], fields: dict[str, Any]) -> "anyjob.JobDescription":
    return anyjob.JobDescription(command[0], arguments=command[1:], **fields)
