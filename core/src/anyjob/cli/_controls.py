"""Commands that change live jobs. On an array, each acts on the tasks whose state allows it."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import click

import anyjob
from anyjob.cli._ids import Batch, Named, id_flags, jobs_of
from anyjob.cli._job_flags import priority_flag, queue_flag, wall_time_flag


def _control(verb: str, text: str) -> click.Command:
    @click.command(verb, help=text)
    @id_flags()
    def command(ids: Sequence[str], url: str | None, options: dict[str, Any]) -> None:
        Batch(ids, url, options).each(methodcaller(verb))

    return command


hold = _control("hold", "Keep waiting jobs from starting.")
release = _control("release", "Let held jobs start.")
suspend = _control("suspend", "Stop running jobs' processes until they are resumed.")
resume = _control("resume", "Let suspended jobs go on.")
requeue = _control("requeue", "Start running jobs over, under the same ids.")


@click.command()
@id_flags()
def cancel(ids: Sequence[str], url: str | None, options: dict[str, Any]) -> None:
    """End jobs, with all their processes."""
    batch = Batch(ids, url, options)
    with batch.trying():
        anyjob.cancel(jobs_of(batch.named))
    batch.finish()


@click.command()
@click.argument("name", metavar="SIGNAL")
@id_flags()
def signal(name: str, ids: Sequence[str], url: str | None, options: dict[str, Any]) -> None:
    """Send a signal, such as USR1, to running jobs."""
    Batch(ids, url, options).each(methodcaller("signal", int(name) if name.isdecimal() else name))


@click.command()
@id_flags()
@queue_flag
@wall_time_flag
@priority_flag
@click.option("--slot-limit", type=click.IntRange(1), metavar="N", help="How many of an array's tasks run at once.")
def alter(ids: Sequence[str], url: str | None, options: dict[str, Any], slot_limit: int | None, **flags: Any) -> None:
    """Change the queue, limits or priority of live jobs."""
    changes = {name: value for name, value in flags.items() if value is not None}
    if not (changes or slot_limit):
        raise click.UsageError("Say what to alter: --queue, --wall-time, --priority or --slot-limit.")

    def change(one: Named) -> None:
        if slot_limit:
            if isinstance(one, anyjob.Job):
                raise anyjob.BadParameter("Only an array has a slot limit.")
            one.set_slot_limit(slot_limit)
        if changes:
            one.alter(**changes)

    Batch(ids, url, options).each(change)
