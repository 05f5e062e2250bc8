"""HTCondor, beside its bare commands. PSI/J and submitit have no executor for it."""

import os
import subprocess
import time

from contestant import SharedDisk, bytes_printed, printed
from races import BARE
from trials import Site, races

NAME = "HTCondor"
TESTBED = ["condor"]
LARGEST_CLUSTER = 1000  # The test bed's MAX_JOBS_PER_SUBMISSION.


def tidy():
    subprocess.run(["condor_rm", "-all"], capture_output=True, check=False)
    while printed("condor_q", "-limit", "1", "-af", "ClusterId"):
        time.sleep(0.2)


def _quoted(words):
    return '"' + " ".join(f"'{word}'" for word in words) + '"'


def _queued(work, copies):
    commands = {
        "arguments": _quoted(work.command[1:]),
        "environment": _quoted(f"{name}={value}" for name, value in work.environment.items()),
        "allowed_job_duration": work.minutes and 60 * work.minutes,
        "request_memory": work.megabytes,
    }
    return "".join(f"{name} = {value}\n" for name, value in commands.items() if value) + f"queue {copies}\n"


class Commands(SharedDisk):
    """Jobs run in place on the shared file system, with files for their output and an event log to wait on."""

    def cluster(self, works, copies=1):
        first, here = works[0], os.getcwd()
        common = (
            f"executable = {first.command[0]}\nshould_transfer_files = no\nhold = {first.hold}\n"
            f"initialdir = {first.directory or here}\nlog = {here}/log\n"
            f"output = {here}/$(ClusterId).$(ProcId).out\nerror = {here}/$(ClusterId).$(ProcId).err\n"
        )
        submit_file = common + "".join(_queued(work, copies) for work in works)
        return printed("condor_submit", "-terse", "-", stdin=submit_file).partition(".")[0]

    def submit_each(self, works):
        return [self.cluster([work]) for work in works]

    def submit_many(self, works):
        return [self.cluster(works)]

    def submit_array(self, work, count):
        return [self.cluster([work], min(LARGEST_CLUSTER, left)) for left in range(count, 0, -LARGEST_CLUSTER)]

    def status(self, clusters):
        return len(printed("condor_q", *clusters, "-af:j", "JobStatus", "HoldReason").splitlines())

    reattach = status

    def list(self, clusters):
        return self.status([])

    def cancel(self, clusters):
        printed("condor_rm", *clusters)

    def run(self, works):
        (cluster,) = self.submit_many(works)
        printed("condor_wait", "log")
        with open("log") as log:
            assert log.read().count("(return value 0)") == len(works)
        return [f"{cluster}.{proc}" for proc in range(len(works))]

    def output(self, jobs):
        return bytes_printed("cat", *(f"{job}.out" for job in jobs))


ROWS = races(Site(lambda: "condor://", {BARE: Commands}, most=10_000, runs=50))
