"""`anyjob doctor`."""

from typing import Any

import click

import anyjob
from anyjob.cli._flags import option_flag
from anyjob.cli._terminal import printable


@click.command()
@click.argument("url", required=False)
@option_flag
def doctor(url: str | None, options: dict[str, Any]) -> None:
    """Find out what is wrong, and how to mend it.

    Checks the plugins and the store, and with a URL its login, commands and back end.
    Submits nothing. Exits with 1 if there is a problem.
    """
    healthy = True
    for subject, problem in anyjob.diagnose(url, **options):
        click.echo(printable(f"PROBLEM  {subject}: {problem}" if problem else f"ok       {subject}"))
        healthy = healthy and not problem
    raise SystemExit(not healthy)
