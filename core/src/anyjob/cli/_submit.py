"""`anyjob submit` and `anyjob rerun`."""

from collections.abc import Sequence
from typing import Any

import click

import anyjob
from anyjob.cli import _describing as describing
from anyjob.cli._ids import Batch, Named, id_flags, jobs_of, site_of
from anyjob.cli._job_flags import Array, JobCommand, description_flags, submission_flags
from anyjob.cli._terminal import OUR_FAILURE, say


@click.command(cls=JobCommand)
@submission_flags
def submit(
    url: str, options: dict[str, Any], array: Array | None, key: str | None, dry_run: bool, **job_flags: Any
) -> None:
    """Submit a job or an array, and print its id.

    A task's index is in $ANYJOB_INDEX, and replaces {{anyjob.index}} in arguments and paths.
    """
    description = describing.describe(**job_flags)
    with anyjob.Service(url, **options) as service:
        description = describing.for_service(description, service)
        if dry_run:
            describing.show_rendered(service, description, array)
        elif array:
            _announce(service.submit_array(description, array.indices, key, array.slot_limit))
        else:
            _announce(service.submit(description, key))


@click.command()
@id_flags()
@click.option("--failed", is_flag=True, help="Only those that have failed or were canceled.")
@description_flags
def rerun(ids: Sequence[str], url: str | None, options: dict[str, Any], failed: bool, **flags: Any) -> None:
    """Submit jobs that have ended again, and print the new ids.

    Flags change the fields of the new jobs. Tasks keep their indices.
    """
    fields = describing.changes(**flags)
    if "after" in fields:
        fields["after"] = [anyjob.find(job_id, url, **options) for job_id in fields["after"]]

    def again(old: Named) -> None:
        native = describing.with_scheme(fields.get("native", {}), site_of(old))
        changes = {**fields, "native": native}
        if failed and not any(job.info.cause for job in jobs_of([old])):
            say(f"{old.short_id}: nothing has failed")
        else:
            _announce(
                old.rerun(**changes) if isinstance(old, anyjob.Job) else old.rerun(failures_only=failed, **changes)
            )

    Batch(ids, url, options).each(again)


def _announce(new: Named) -> None:
    """Stays until every job is out, as nobody else would send them."""
    if new.id is not None:
        click.echo(new.id)
    known, jobs = new.id is not None, jobs_of([new])
    if unsent := [job for job in jobs if job.state is anyjob.State.NEW]:
        say(f"{len(unsent):,} of {len(jobs):,} cannot be sent yet, so this command stays until they have been")
    for job in unsent:
        while job.state is anyjob.State.NEW:
            job.wait(0.2)
    if not known and new.id is not None:
        click.echo(new.id)
    if refused := [job for job in jobs if job.info.cause and (job.id is None or job.info.attempts == 0)]:
        say(f"{len(refused):,} of {len(jobs):,} never reached the back end: {refused[0].info.summary}")
        raise SystemExit(OUR_FAILURE)
    if doomed := next((job for job in jobs if job.info.cause is anyjob.Cause.DEPENDENCY), None):
        say(f"{new.short_id} will not run: {doomed.info.message}")
