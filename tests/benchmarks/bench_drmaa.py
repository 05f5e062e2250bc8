"""Grid Engine's DRMAA library, beside the `drmaa` package. That is a thin wrapper, so it is the floor."""

import importlib.util
import os
from pathlib import Path

from contestant import Contestant
from races import BARE
from trials import Site, races

NAME = "DRMAA"
TESTBED = ["sge"]
# Debian's library cannot be loaded otherwise. The contestants' processes inherit this.
os.environ["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=16384"


def available():
    return importlib.util.find_spec("drmaa") is not None


def parked(work):
    """DRMAA has no attribute for memory."""
    return work._replace(hold=True, megabytes=None)


class Package(Contestant):
    """A session cannot list jobs. A later one can ask about ids, but a process has only one at a time."""

    def __init__(self, site):
        import drmaa

        super().__init__(site)
        self.drmaa, self.session = drmaa, drmaa.Session()
        self.session.initialize()

    def submitted(self, work, run, *indices):
        template = self.session.createJobTemplate()
        template.remoteCommand, template.args = work.command[0], work.command[1:]
        template.jobEnvironment = work.environment
        template.workingDirectory = os.getcwd()
        template.outputPath, template.joinFiles = f":{os.getcwd()}/$JOB_ID.out", True
        template.nativeSpecification = "-b y -shell n" + (f" -l h_rt={work.minutes * 60}" if work.minutes else "")
        if work.hold:
            template.jobSubmissionState = self.drmaa.JobSubmissionState.HOLD_STATE
        try:
            return run(template, *indices)
        finally:
            self.session.deleteJobTemplate(template)

    def submit_each(self, works):
        return [self.submitted(work, self.session.runJob) for work in works]

    submit_many = submit_each

    def submit_array(self, work, count):
        return self.submitted(work, self.session.runBulkJobs, 1, count, 1)

    def status(self, jobs):
        return sum(self.session.jobStatus(job) not in ("done", "failed") for job in jobs)

    def reattach(self, jobs):
        self.session.exit()
        self.session.initialize()
        return self.status(jobs)

    def cancel(self, jobs):
        for number in {job.partition(".")[0] for job in jobs}:
            self.session.control(number, self.drmaa.JobControlAction.TERMINATE)

    def run(self, works):
        jobs = self.submit_each(works)
        ends = [self.session.wait(job, self.session.TIMEOUT_WAIT_FOREVER) for job in jobs]
        assert all(end.hasExited and end.exitStatus == 0 for end in ends), ends
        return jobs

    def output(self, jobs):
        return sum(len(Path(f"{job}.out").read_bytes()) for job in jobs)

    def close(self):
        self.session.exit()


ROWS = races(Site(lambda: "drmaa://", {BARE: Package}, parked, most=None, runs=100), but=["stage_files", "stage_large"])
