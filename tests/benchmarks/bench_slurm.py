"""Slurm, beside PSI/J, submitit and the bare commands."""

import os
import shlex
import time
from datetime import UTC, datetime, timedelta

import peers
from contestant import SharedDisk, printed
from races import BARE
from trials import Site, race, races
from work import Work

NAME = "Slurm"
TESTBED = ["slurm"]
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def parked(work):
    """The peers cannot hold a job."""
    return work._replace(start_time=TOMORROW)


def _begin(work):
    return {"begin": "now+1day"} if work.start_time else {}


class Commands(SharedDisk):
    def sbatch(self, work, *flags):
        options = {"time": work.minutes, "mem": work.megabytes, "chdir": work.directory, **_begin(work)}
        flags = [*flags, *(f"--{name}={value}" for name, value in options.items() if value)]
        variables = [f"{name}={value}" for name, value in work.environment.items()]
        script = f"#!/bin/sh\n{shlex.join(['env', *variables, *work.command])}\n"
        return self.printed(
            "sbatch", "--parsable", f"--output={self.output_directory}/%j.out", *flags, stdin=script
        ).strip()

    def __init__(self, site):
        super().__init__(site)
        self.output_directory = os.getcwd()

    def submit_each(self, works):
        return [self.sbatch(work) for work in works]

    submit_many = submit_each

    def submit_array(self, work, count):
        return [self.sbatch(work, f"--array=0-{count - 1}")]

    def squeue(self, *flags):
        return self.printed("squeue", "--me", "--noheader", "--array", "--format=%i %T %r", *flags).splitlines()

    def status(self, jobs):
        return len(self.squeue(f"--jobs={','.join(jobs)}"))

    def reattach(self, jobs):
        return self.status(jobs)

    def list(self, jobs):
        ours = set(jobs)
        return sum(row.split()[0].partition("_")[0] in ours for row in self.squeue())

    def cancel(self, jobs):
        self.printed("scancel", *jobs)

    def run(self, works):
        """`sbatch --wait` asks after 2 s at the earliest."""
        jobs = self.submit_each(works)
        while (states := {row.split()[1] for row in self.squeue("--states=all", f"--jobs={','.join(jobs)}")}) != {
            "COMPLETED"
        }:
            assert states <= {"PENDING", "RUNNING", "COMPLETING", "COMPLETED"}, states
            time.sleep(1)
        return jobs

    def output(self, jobs):
        return self.bytes_printed("cat", *(f"{self.output_directory}/{job}.out" for job in jobs))


class PsiJ(peers.PsiJ):
    executor_name = "slurm"
    custom_attributes = staticmethod(_begin)

    def list(self, jobs):
        return len({job.native_id for job in jobs} & set(self.executor.list()))


class Submitit(peers.Submitit):
    executor_name = "SlurmExecutor"

    def parameters(self, work):
        memory = {"mem": f"{work.megabytes}M"} if work.megabytes else {}
        return {"time": work.minutes or 10, "additional_parameters": _begin(work), **memory}

    def submit_array(self, work, count):
        return self.executor(work).submit_array([self.function(work)] * count)

    def cancel(self, jobs):
        """It would run an scancel for each task."""
        printed("scancel", *{job.job_id.partition("_")[0] for job in jobs})

    borrowed = ("cancel",)


def alike(clock, site):
    works = [parked(Work(["/bin/echo", str(number)], minutes=1)) for number in range(site.many)]
    clock.contestant.discard(clock.step(f"submit short commands of one kind, {site.many:,}", "submit_many", works))


SITE = Site(lambda: "slurm://", {"PSI/J": PsiJ, "submitit": Submitit, BARE: Commands}, parked, runs=200)
ROWS = [*races(SITE), race(SITE, alike, "submit_many")]
# A loop of submits is what people write first, and its aim is narrow: 1.2 times the bare time.
ROWS = [row._replace(least_rounds=3) if row.title == "loop" else row for row in ROWS]
