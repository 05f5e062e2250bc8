"""From flags, and a command or a job file, to a job description."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import click

import anyjob
from anyjob.cli._job_flags import THIS_SERVICE, Array
from anyjob.cli._terminal import OUR_FAILURE, say, show_warnings


def changes(**flags: Any) -> dict[str, Any]:
    """The fields that have been given."""
    return {name: value for name, value in flags.items() if value not in (None, (), [], {})}


def describe(
    command: Sequence[str], file_format: str | None, ignore: list[str], **flags: Any
) -> "anyjob.JobDescription":
    """It still has to go through `for_service`. Mistakes show before anyone is asked to log in."""
    fields = changes(**flags)
    if not click.get_current_context().meta.get("job file"):
        if file_format or ignore or "executable" in fields:
            raise click.UsageError("--from, --executable and --ignore are for a job file, not for a program.")
        job = anyjob.JobDescription(command[0], arguments=command[1:], **fields)
        if click.get_current_context().meta.get("stray site"):
            say(f"--on comes after {command[0]}, so it is an argument of that program and names no site")
        for doubt in _doubts(command[0], staged=bool(job.stage_in)):
            say(doubt)
        return job
    if len(command) > 1:
        raise click.UsageError(f"{command[0]} is a job file, so nothing but flags may follow it.")
    show_warnings()
    try:
        return anyjob.load(command[0], file_format, ignore, **fields)
    except anyjob.Untranslatable as error:
        explain(command[0], error)
        raise SystemExit(OUR_FAILURE) from None


def _doubts(program: str, *, staged: bool) -> Iterator[str]:
    """Where a script is given as a scheduler's own command would take it. The target may differ, so these only warn."""
    with suppress(OSError):
        if not os.path.isfile(program):
            return
        if "/" not in program:
            from shutil import which

            if which(program):
                return
            yield f"{program} will be looked for on the job's PATH. For the file in this directory, write ./{program}"
        if not (staged or os.access(program, os.X_OK)):
            yield f"{program} is not executable. Run chmod +x on it, or put its interpreter in front"
        with open(program, "rb") as script:
            if directive := re.search(rb"(?m)^(#(?:[A-Z]{3,6}|\$))[ \t]+--?\w", script.read(4096)):
                yield f"the {directive[1].decode()} lines in {program} are not read. Use flags or a job file"


def explain(subject: str, error: "anyjob.Untranslatable") -> None:
    say(f"{subject}: these cannot be carried over:")
    for attribute, reason, field in error.obstacles:
        flag = {"environment": "env", "arguments": None}.get(field, field)
        say(f"  {attribute}: {reason.rstrip('.')}" + (f" (or give --{flag.replace('_', '-')})" if flag else ""))
    if names := dict.fromkeys(attribute for attribute, _, field in error.obstacles if field != "executable"):
        say(f"to go on without them: --ignore {','.join(names)}")


def with_scheme(native: Any, url: str) -> dict[str, dict[str, Any]]:
    options = {scheme: dict(some) for scheme, some in native.items() if scheme != THIS_SERVICE}
    if THIS_SERVICE in native:
        options.setdefault(re.split("[+:]", url)[0], {}).update(native[THIS_SERVICE])
    return options


def for_service(job: "anyjob.JobDescription", service: "anyjob.Service") -> "anyjob.JobDescription":
    return job.replace(native=with_scheme(job.native, service.url), after=list(map(service.find, job.after)))


def show_rendered(service: "anyjob.Service", description: "anyjob.JobDescription", array: Array | None) -> None:
    if array:
        say(f"this is the first of {len(array.indices):,} tasks")
    text = service.render(description.for_index(array.indices[0]) if array else description)
    click.echo(text.encode(errors="surrogateescape"), nl=not text.endswith("\n"))
