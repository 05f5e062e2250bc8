"""`anyjob clean`."""

import click

import anyjob
from anyjob.cli._terminal import OUR_FAILURE, printable, say


@click.command()
@click.option(
    "--older-than", default="30d", metavar="TIME", show_default=True, help="How long ago a job must have ended."
)
@click.option("--dry-run", is_flag=True, help="Only count.")
def clean(older_than: str, dry_run: bool) -> None:
    """Remove the records and default output of finished jobs.

    Live jobs are left alone, and so are files that you named. A removed job's key can be used again.
    """
    services = anyjob.clean(older_than, dry_run=dry_run)
    for service in services:
        verb = "would remove" if dry_run else "removed"
        click.echo(printable(f"{service.url}: {verb} {service.removed} jobs, kept {service.kept}"))
        if service.error:
            say(service.error)
    if any(service.error for service in services):
        raise SystemExit(OUR_FAILURE)
