"""`anyjob convert`."""

from typing import Any

import click

import anyjob
from anyjob.cli._describing import changes, explain
from anyjob.cli._job_flags import complete_format, description_flags, file_flags
from anyjob.cli._terminal import say


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path())
@click.option("--to", metavar="FORMAT", shell_complete=complete_format, help="Print the job in this format.")
@click.option("--check", is_flag=True, help="Only see whether it loads and, with --to, can be written.")
@file_flags
@description_flags
def convert(file: str, to: str | None, check: bool, file_format: str | None, ignore: list[str], **flags: Any) -> None:
    """Translate a job file, or check that it loads.

    Exits with 1, and lists every attribute that cannot be carried over, unless each is overridden by
    a flag or named in --ignore.
    """
    if not (to or check):
        raise click.UsageError(f"Give --check, or --to with one of {', '.join(anyjob.formats())}.")
    if "-" in flags["native"]:
        raise click.UsageError("--native needs its scheme here: SCHEME:NAME=VALUE.")
    try:
        description = anyjob.load(file, file_format, ignore, **changes(**flags))
        text = anyjob.dumps(description, to, ignore) if to else ""
    except anyjob.Untranslatable as error:
        explain(file, error)
        raise SystemExit(1) from None
    except anyjob.BadParameter as error:
        say(str(error))
        raise SystemExit(1) from None
    click.echo(b"" if check else text.encode(errors="surrogateescape"), nl=False)
