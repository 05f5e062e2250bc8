"""Grid Engine, beside the bare commands."""

import os
import shlex
import time

from contestant import SharedDisk, bytes_printed, printed
from races import BARE
from trials import Site, races

NAME = "Grid Engine"
TESTBED = ["sge"]


class Commands(SharedDisk):
    """Grid Engine does not say how a job has ended until qacct does, so `run` asks that too."""

    def qsub(self, work, *flags):
        limits = {"h_rt": work.minutes and work.minutes * 60, "mem_free": work.megabytes and f"{work.megabytes}M"}
        flags = [*flags, *(word for name, value in limits.items() if value for word in ("-l", f"{name}={value}"))]
        flags += ["-h"] * work.hold + ["-wd", work.directory or os.getcwd()]
        variables = [f"{name}={value}" for name, value in work.environment.items()]
        script = f"{shlex.join(['env', *variables, *work.command])}\n"
        output = f"{os.getcwd()}/$JOB_ID.out"
        said = printed("qsub", "-terse", "-N", f"run{os.getpid()}", "-j", "y", "-o", output, *flags, stdin=script)
        return said.strip().partition(".")[0]

    def submit_each(self, works):
        return [self.qsub(work) for work in works]

    submit_many = submit_each

    def submit_array(self, work, count):
        """The site takes 75,000 tasks in one."""
        return [self.qsub(work, "-t", f"1-{min(count - sent, 75_000)}") for sent in range(0, count, 75_000)]

    def status(self, jobs):
        """qstat cannot be asked for some jobs' states, and folds an array's waiting tasks into one line."""
        wanted = set(jobs)
        rows = [row.split() for row in printed("qstat").splitlines()[2:]]
        spans = [row[-1].partition(":")[0].partition("-") for row in rows if row[0] in wanted]
        return sum(int(last) - int(first) + 1 if last else 1 for first, _, last in spans)

    list = reattach = status

    def cancel(self, jobs):
        printed("qdel", *jobs)

    def run(self, works):
        if len(works) == 1:
            return [self.qsub(works[0], "-sync", "y").split()[0]]
        jobs = self.submit_each(works)
        while self.status(jobs):
            time.sleep(1)
        facts = [line.split() for line in printed("qacct", "-j", f"run{os.getpid()}").splitlines()]
        assert facts.count(["exit_status", "0"]) == facts.count(["failed", "0"]) == len(jobs)
        return jobs

    def output(self, jobs):
        return bytes_printed("cat", *(f"{job}.out" for job in jobs))


ROWS = races(Site(lambda: "sge://", {BARE: Commands}, runs=100))
