"""The local adaptor, each time with one mistake. `BREAKS` gives the clause that has to catch it."""

import os
import shlex
import signal
from datetime import timedelta
from pathlib import Path

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import Absent, Observed, Rejected, StateTable, hookimpl
from anyjob_local import LocalAdaptor

ADAPTORS, BREAKS = {}, {}
RIGHT = LocalAdaptor.states()


def breaks(clause, test):
    def register(kind):
        ADAPTORS[kind.__name__.lower()], BREAKS[kind.__name__.lower()] = kind, (clause, test)
        return kind

    return register


@hookimpl
def anyjob_adaptor(scheme):
    return ADAPTORS[scheme]


class Wrong(LocalAdaptor):
    """Has hooks for the three usual places to go wrong."""

    def describe(self, job):
        return job

    def report(self, report):
        return report

    @staticmethod
    def rows(rows):
        return rows

    def submit(self, requests):
        return super().submit([request._replace(template=self.describe(request.template)) for request in requests])

    def status(self, jobs):
        return [self.report(report) for report in super().status(jobs)]

    @classmethod
    def states(cls):
        return StateTable(RIGHT.model, cls.rows(RIGHT.rows))


def remapped(native, **changes):
    return staticmethod(lambda rows: [row._replace(**changes) if native in row.native else row for row in rows])


def observed(**changes):
    return lambda _, report: report._replace(**changes) if isinstance(report, Observed) else report


@breaks("S5", "vanished")
class VanishedIsDone(Wrong):
    def report(self, report):
        return Observed("EXITED", exit_code=0) if isinstance(report, Absent) else report


@breaks("T6", "table load")
class QueuedIsNew(Wrong):
    @classmethod
    def states(cls):
        text = 'extends = "anyjob_local"\nsources.x = "x"\n'
        Path("states.toml").write_text(text + 'row = [{native = "QUEUED", state = "NEW", source = "x"}]')
        return StateTable.load("states.toml")


@breaks("T3", "unreachable")
class HidesARow(Wrong):
    rows = staticmethod(lambda rows: [*rows, rows[0]._replace(phase=Phase.HELD)])


@breaks("T4", "cites")
class CitesNothing(Wrong):
    rows = remapped("KILLED", source="")


@breaks("S6", "non zero exit")
class LosesTheExitCode(Wrong):
    report = observed(exit_code=None)


@breaks("S6", "death by signal")
class SignalIsAnExitCode(Wrong):
    def report(self, report):
        killed = isinstance(report, Observed) and report.signal
        return Observed("EXITED", exit_code=128 + report.signal) if killed else report


@breaks("S13", "exits cleanly")
class CanceledIsFailed(Wrong):
    rows = remapped("CANCELED", state=State.FAILED, cause=Cause.SIGNAL)


@breaks("S8", "time limit")
class TimeoutIsCanceled(Wrong):
    rows = remapped("TIMEOUT", state=State.CANCELED, cause=Cause.CANCELED_BY_SYSTEM)


@breaks("S4", "held job")
class HeldIsSuspended(Wrong):
    rows = remapped("HELD", state=State.SUSPENDED, phase=None)


@breaks("D2", "arguments arrive")
class DropsEmptyArguments(Wrong):
    def describe(self, job):
        return job.replace(arguments=list(filter(None, job.arguments)))


@breaks("D2", "arguments arrive")
class LetsTheShellExpand(Wrong):
    def describe(self, job):
        words = [f'"{word}"' if word.startswith("$HOME") else shlex.quote(word) for word in job.arguments]
        return job.replace(executable="/bin/sh", arguments=["-c", " ".join([job.executable, *words])])


@breaks("D6", "variables arrive")
class CutsVariablesAtCommas(Wrong):
    def describe(self, job):
        return job.replace(environment={name: value.split(",")[0] for name, value in job.environment.items()})


@breaks("D6", "no command line")
class PutsVariablesOnTheCommandLine(Wrong):
    def describe(self, job):
        pairs = [f"{name}={value}" for name, value in job.environment.items()]
        words = ["-c", 'env "$@"; exit', "sh", *pairs, job.executable, *job.arguments]
        return job.replace(executable="/bin/sh", arguments=words, environment={})


@breaks("D4", "relative executable")
class IgnoresTheWorkingDirectory(Wrong):
    def describe(self, job):
        return job.replace(working_directory=None)


@breaks("D7", "setup lines run")
class IgnoresSetup(Wrong):
    def describe(self, job):
        return job.replace(setup=())


@breaks("D9", "long limit")
class WrapsLimitsAtADay(Wrong):
    def describe(self, job):
        return job.replace(wall_time=job.wall_time and (job.wall_time % timedelta(days=1) or "1s"))


@breaks("D13", "holds nothing back")
class IgnoresDependencies(Wrong):
    def submit(self, requests):
        return super().submit([request._replace(after=type(request.after)()) for request in requests])


@breaks("D10", "declared field")
class DeclaresAQueueAndIgnoresIt(Wrong):
    fields = LocalAdaptor.fields | {"queue"}


@breaks("D15", "no machine fits")
class IgnoresCandidates(Wrong):
    def describe(self, job):
        return job.replace(candidate_machines=())


@breaks("D5", "kept apart")
class SwapsTheStreams(Wrong):
    def read_output(self, job, stream, offset):
        return super().read_output(job, {"stdout": "stderr", "stderr": "stdout"}[stream], offset)


@breaks("G2", "lost reply")
class SubmitsTwice(Wrong):
    def submit(self, requests):
        super().submit([request._replace(token=request.token.replace("-", "-99")) for request in requests])
        return super().submit(requests)


@breaks("A11", "dies while submitting")
class FindsNothing(Wrong):
    def find(self, requests):
        return [Rejected(anyjob.TryLater("not seen"))] * len(requests)


@breaks("A8", "failed query")
class OutageIsAbsence(Wrong):
    def hints(self):
        try:
            return super().hints()
        except anyjob.Error:
            return []

    def status(self, jobs):
        try:
            return super().status(jobs)
        except anyjob.Error:
            return [Absent()] * len(jobs)


@breaks("A5", "its own result")
class AnswersOutOfOrder(Wrong):
    def submit(self, requests):
        return super().submit(requests)[::-1]


@breaks("A14", "whole process tree")
class CancelsOnlyTheFirstProcess(Wrong):
    rows = staticmethod(
        lambda rows: (
            [row._replace(native=("KILLED",), after_cancel=True) for row in rows if "CANCELED" in row.native]
            + list(rows)
        )
    )

    def cancel(self, jobs):
        for job in jobs:
            if "pid" in job.info.native:
                os.kill(int(job.info.native["pid"]), signal.SIGKILL)
        return [None] * len(jobs)


@breaks("A16", "slot limit holds")
class IgnoresTheSlotLimit(Wrong):
    def submit(self, requests):
        return super().submit([r._replace(submission=r.submission._replace(slot_limit=99)) for r in requests])


@breaks("A19", "alter was granted")
class AltersNothing(Wrong):
    def alter(self, jobs, changes):
        return [None] * len(jobs)
