"""`anyjob run`: a job that behaves like a command."""

import signal
from typing import Any

import click

import anyjob
from anyjob.cli._describing import describe, for_service, show_rendered
from anyjob.cli._job_flags import Array, JobCommand, submission_flags
from anyjob.cli._terminal import OUR_FAILURE, StatusLine, say


class _Interrupts:
    """Holds a first Ctrl-C back until there is a job to cancel."""

    def __init__(self) -> None:
        self.received = 0
        self._armed = False
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self._handle)

    def arm(self) -> None:
        self._armed = True
        if self.received:
            raise KeyboardInterrupt

    def _handle(self, number: int, _: object) -> None:
        again, self.received = self.received, number
        if self._armed or again:
            raise KeyboardInterrupt


@click.command(cls=JobCommand)
@submission_flags
def run(
    url: str, options: dict[str, Any], array: Array | None, key: str | None, dry_run: bool, **job_flags: Any
) -> None:
    """Run a job, show its output, and exit with its code.

    Ctrl-C cancels the job. Other exit codes: 124 time limit, 125 anyjob's or the site's fault,
    127 the job could not start, 128+N signal N. An array exits with 1 unless all its tasks are done.
    """
    description = describe(**job_flags)
    with anyjob.Service(url, **options) as service:
        description = for_service(description, service)
        if dry_run:
            show_rendered(service, description, array)
            return
        if anyjob.Capability.OUTPUT not in service.capabilities and not description.output:
            say(f"{service.url} cannot show a job's output. Name a file with --output, and stage it out.")
        raise SystemExit(_run_array(service, description, array, key) if array else _run(service, description, key))


def _run_array(service: "anyjob.Service", task: "anyjob.JobDescription", array: Array, key: str | None) -> int:
    from anyjob.cli._progress import Progress, report

    interrupts = _Interrupts()
    jobs = service.submit_array(task, array.indices, key, array.slot_limit)
    try:
        interrupts.arm()
        with Progress(jobs) as progress:
            for job in anyjob.as_completed(jobs):
                for stream, data in job.output() if anyjob.Capability.OUTPUT in service.capabilities else ():
                    progress.write(1 if stream == "stdout" else 2, data)
    except (KeyboardInterrupt, BrokenPipeError):
        jobs.cancel()
        say(f"{jobs.id} is being canceled")
        return 128 + (interrupts.received or signal.SIGPIPE)
    except (anyjob.Error, OSError):
        say(f"the array goes on as {jobs.id}")
        raise
    return report([jobs])


def _run(service: "anyjob.Service", description: "anyjob.JobDescription", key: str | None) -> int:
    line, interrupts = StatusLine(), _Interrupts()
    job = service.submit(description, key)
    try:
        interrupts.arm()
        line.watch(job)
        for stream, data in job.follow() if anyjob.Capability.OUTPUT in service.capabilities else ():
            line.write(1 if stream == "stdout" else 2, data)
        job.wait()
    except (KeyboardInterrupt, BrokenPipeError):
        line.close()
        _cancel(job)
        return 128 + (interrupts.received or signal.SIGPIPE)
    except OSError as error:
        line.close()
        say(f"cannot write the job's output here: {error.strerror}")
        _cancel(job)
        return OUR_FAILURE
    except anyjob.Error:
        line.close()
        if job.id and not job.state.final:
            say(f"the job goes on as {job.id}")
        raise
    line.close()
    if job.info.cause and (job.info.message or job.info.cause is not anyjob.Cause.EXIT_CODE):
        say(f"{job.id} {job.info.summary}")
    return exit_status(job.info)


def _cancel(job: "anyjob.Job") -> None:
    try:
        job.cancel()
        ended = job.wait(30)
    except KeyboardInterrupt:
        ended = False
    say(f"{job.id or 'the job was'} {job.info.summary}" if ended else f"{job.id or 'the job'} may not have ended yet")


def exit_status(info: "anyjob.JobInfo") -> int:
    """Only a job that is done gives 0, whatever its program's own exit code."""
    if info.state is anyjob.State.DONE:
        return 0
    if info.cause is anyjob.Cause.TIME_LIMIT:
        return 124
    if info.cause is anyjob.Cause.START_FAILURE:
        return 127
    return info.exit_code or (128 + info.signal if info.signal else OUR_FAILURE)
