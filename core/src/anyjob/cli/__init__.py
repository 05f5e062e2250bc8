"""The `anyjob` command. It uses only the public API."""

from typing import Any

import click

import anyjob
from anyjob.cli._adaptors import adaptors
from anyjob.cli._clean import clean
from anyjob.cli._conform import conform
from anyjob.cli._doctor import doctor
from anyjob.cli._new_adaptor import new_adaptor
from anyjob.cli._run import run
from anyjob.cli._states import states
from anyjob.cli._terminal import OUR_FAILURE, say


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except anyjob.Error as error:
            say(str(error))
            ctx.exit(OUR_FAILURE)


@click.group(
    cls=_Commands,
    commands=[adaptors, clean, conform, doctor, new_adaptor, run, states],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="anyjob", message="anyjob %(version)s")
def main() -> None:
    """Run jobs on this machine, over SSH or on a cluster."""
