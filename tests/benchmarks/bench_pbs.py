"""OpenPBS or Torque, beside the bare commands. No distribution packages either, so the environment must have one."""

import os
import re
import shlex
import subprocess
import time

from contestant import SharedDisk, bytes_printed, printed
from races import BARE
from trials import Site, races

TORQUE = bool(os.environ.get("TESTBED_PBS_TORQUE"))
HISTORY = os.environ.get("TESTBED_PBS_HISTORY") == "on"
NAME = "Torque" if TORQUE else "OpenPBS"
TESTBED = []
ENDED = {"F", "X", "C"}


def available():
    """Without history, the bare commands could not tell that a job has succeeded."""
    return os.environ.get("TESTBED_PBS") == "pbs://" and HISTORY


def tidy():
    """Only the jobs of this directory. Torque lets nobody but operators delete the history."""
    history = [] if TORQUE else ["-x"]
    listing = printed("qstat", "-f", "-1" if TORQUE else "-w", *history).split("Job Id: ")[1:]
    if jobs := [job.split()[0] for job in listing if os.getcwd() in job and "job_state = C" not in job]:
        subprocess.run(["qdel", *history, *jobs], stderr=subprocess.DEVNULL)


class Commands(SharedDisk):
    def qsub(self, work, *flags):
        limits = {"walltime": work.minutes and work.minutes * 60, "mem": work.megabytes and f"{work.megabytes}mb"}
        flags = [*flags, *(f"-l{name}={value}" for name, value in limits.items() if value), *["-h"] * work.hold]
        variables = [f"{name}={value}" for name, value in work.environment.items()]
        program = shlex.join(["env", *variables, *work.command])
        script = f"#!/bin/sh\ncd {shlex.quote(work.directory or os.getcwd())} && {program}\n"
        return printed("qsub", "-m", "n", "-e", os.devnull, "-N", "job", *flags, stdin=script).strip()

    def submit_each(self, works):
        return [self.qsub(work) for work in works]

    submit_many = submit_each

    def submit_array(self, work, count):
        return [self.qsub(work, "-t" if TORQUE else "-J", f"0-{count - 1}")]

    def live(self, jobs, *asked):
        """How many of these jobs and their tasks qstat shows as live."""
        numbers = {re.match("[0-9]+", job)[0] for job in jobs}
        rows = re.findall(
            r"^([0-9]+)(?:\[[0-9]+\])?(?:\.\S*)? .* (\w) \S+ *$", printed("qstat", "-t", *asked), re.MULTILINE
        )
        return sum(number in numbers and state not in ENDED for number, state in rows)

    def status(self, jobs):
        """Torque connects once for each id, so there the whole list is quicker."""
        if TORQUE:
            return self.live(jobs, *jobs) if len(jobs) == 1 else self.live(jobs)
        return self.live(jobs, "-x", "-E", *jobs)

    reattach = status

    def list(self, jobs):
        return self.live(jobs)

    def cancel(self, jobs):
        printed("qdel", *jobs)

    def run(self, works):
        jobs = self.submit_each(works)
        while self.status(jobs):
            time.sleep(1)
        listing = printed("qstat", "-f", *([] if TORQUE else ["-x", "-E"]), *jobs)
        assert listing.lower().count("exit_status = 0\n") == len(jobs)
        return jobs

    def output(self, jobs):
        return bytes_printed("cat", *(f"job.o{job.partition('.')[0]}" for job in jobs))


# Torque writes files for each task, and OpenPBS takes half a minute to delete 10,000.
ROWS = races(Site(lambda: "pbs://", {BARE: Commands}, many=300 if TORQUE else 1000, most=None, runs=50))
