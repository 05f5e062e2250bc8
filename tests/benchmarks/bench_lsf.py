"""LSF or a relative, beside the bare commands. No distribution packages one, so the environment must have it."""

import os
import re
import shlex
import subprocess
import time

from contestant import SharedDisk, bytes_printed, printed
from races import BARE
from trials import Site, races

NAME = "LSF"
TESTBED = []


def available():
    return bool(os.environ.get("TESTBED_LSF"))


def tidy():
    """Only the jobs of this directory. LSF forgets ended jobs in its own time."""
    listing = subprocess.run(["bjobs", "-UF"], capture_output=True, text=True).stdout.split("\nJob <")[1:]
    if jobs := {re.match("[0-9]+", job)[0] for job in listing if os.getcwd() in job}:
        subprocess.run(["bkill", *jobs], capture_output=True)


class Commands(SharedDisk):
    def bsub(self, work, name="job"):
        options = {"-W": work.minutes, "-R": work.megabytes and f"rusage[mem={work.megabytes}]"}
        flags = [*(str(word) for option in options.items() if option[1] for word in option), *["-H"] * work.hold]
        variables = [f"{name}={value}" for name, value in work.environment.items()]
        program = shlex.join(["env", *variables, *work.command])
        # The file of -o would get LSF's report as well.
        script = f"#!/bin/sh\ncd {shlex.quote(work.directory or '.')} && {program} >{os.getcwd()}/$LSB_JOBID.out\n"
        return re.search("<([0-9]+)>", printed("bsub", "-J", name, "-o", os.devnull, *flags, stdin=script))[1]

    def submit_each(self, works):
        return [self.bsub(work) for work in works]

    submit_many = submit_each

    def submit_array(self, work, count):
        return [self.bsub(work, f"job[1-{count}]")]

    def states(self, *jobs):
        return [row.split()[2] for row in printed("bjobs", "-w", *jobs).splitlines()[1:]]

    def status(self, jobs):
        return sum(state not in ("DONE", "EXIT") for state in self.states(*jobs))

    reattach = status

    def list(self, jobs):
        ours = set(jobs)
        return sum(row.split()[0] in ours for row in printed("bjobs", "-w").splitlines())

    def cancel(self, jobs):
        """An array is killed in the background, which bkill reports as an error."""
        done = subprocess.run(["bkill", *jobs], capture_output=True, text=True)
        assert done.returncode == 0 or "in progress" in done.stderr, done.stderr

    def run(self, works):
        jobs = self.submit_each(works)
        while (states := set(self.states(*jobs))) != {"DONE"}:
            assert "EXIT" not in states
            time.sleep(1)
        return jobs

    def output(self, jobs):
        return bytes_printed("cat", *(f"{job}.out" for job in jobs))


# By default, LSF takes no array of more than 1,000.
ROWS = races(Site(lambda: "lsf://", {BARE: Commands}, most=None, runs=50))
