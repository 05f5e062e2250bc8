"""`anyjob run`: a job that behaves like a command."""

import signal
from collections.abc import Sequence
from typing import Any

import click

import anyjob
from anyjob.cli._flags import describe, description_flags, service_flags
from anyjob.cli._terminal import OUR_FAILURE, StatusLine, say


class _Interrupted(BaseException):
    pass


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
            raise _Interrupted

    def _handle(self, number: int, _: object) -> None:
        again, self.received = self.received, number
        if self._armed or again:
            raise _Interrupted


@click.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
@service_flags
@description_flags
@click.argument("command", nargs=-1, required=True, metavar="-- PROGRAM [ARGUMENT]...")
def run(url: str, options: dict[str, Any], command: Sequence[str], **fields: Any) -> None:
    """Run a job, show its output, and exit with its code.

    Ctrl-C cancels the job. Other exit codes: 124 time limit, 125 anyjob's or the site's fault,
    127 the job could not start, 128+N signal N.
    """
    description = describe(command, fields)
    line = StatusLine()
    with anyjob.Service(url, **options) as service:
        job = service.create_job(description)
        job.on_change(lambda job, info: line.show(f"{job.native_id} {info.summary}" if not info.state.final else ""))
        interrupts = _Interrupts()
        try:
            job.run()
            interrupts.arm()
            for stream, data in job.follow():
                line.write(1 if stream == "stdout" else 2, data)
        except (_Interrupted, BrokenPipeError):
            line.close()
            _cancel(job)
            raise SystemExit(128 + (interrupts.received or signal.SIGPIPE)) from None
        except OSError as error:
            line.close()
            say(f"cannot write the job's output here: {error.strerror}")
            _cancel(job)
            raise SystemExit(OUR_FAILURE) from None
        except anyjob.Error:
            line.close()
            if job.id and not job.state.final:
                say(f"the job goes on as {job.id}")
            raise
        line.close()
    if job.info.cause not in (None, anyjob.Cause.EXIT_CODE):
        say(f"{job.id} {job.info.summary}")
    raise SystemExit(exit_status(job.info))


def _cancel(job: "anyjob.Job") -> None:
    try:
        job.cancel()
        ended = job.wait(30)
    except _Interrupted:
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
