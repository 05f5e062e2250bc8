"""GRAM5, beside globusrun. The counts are small, as a fork service takes 5 s to cancel a job, five at a time."""

import os
import subprocess
import time

from contestant import Contestant, bytes_printed, printed
from races import BARE
from trials import Site, races

NAME = "GRAM"
TESTBED = ["gram"]
PARKED = "sleep 601; :"


def url():
    return f"{os.environ['TESTBED_GRAM']}/jobmanager-fork"


def parked(work):
    """A fork service has no queue, and takes no memory limit."""
    return work._replace(command=["/bin/sh", "-c", PARKED, *work.command], megabytes=None)


def tidy():
    """Waits for the job manager to get through its cancels."""
    waited = 0
    while subprocess.run(["pgrep", "-f", f"^/bin/sh -c {PARKED}"], stdout=subprocess.DEVNULL).returncode == 0:
        waited += 1
        assert waited < 240, "the job manager does not cancel its jobs"
        time.sleep(0.5)
    if waited:
        time.sleep(5)


def rsl(work, more=""):
    attributes = {
        "executable": f'"{work.command[0]}"',
        "arguments": " ".join(f'"{word}"' for word in work.command[1:]),
        "environment": "".join(f'("{name}" "{value}")' for name, value in work.environment.items()),
        "max_wall_time": work.minutes,
    }
    return "&" + "".join(f"({name}={value})" for name, value in attributes.items() if value) + more


class Commands(Contestant):
    def __init__(self, site):
        super().__init__(site)
        # globusrun would listen for callbacks and files on every interface.
        os.environ["LD_PRELOAD"] = os.environ["TESTBED_GRAM_PRELOAD"]
        self.globusrun = ["globusrun", "-q", "-r", url().removeprefix("gram://")]

    def submit_each(self, works):
        """-F is its quickest way: it does not wait for the job to reach the batch system."""
        return [printed(*self.globusrun, "-F", rsl(work)).strip() for work in works]

    submit_many = submit_each

    def status(self, jobs):
        return sum(printed("globusrun", "-status", job).strip() not in ("DONE", "FAILED") for job in jobs)

    reattach = status

    def together(self, commands):
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        assert not any([process.wait() for process in processes])  # noqa: C419

    def cancel(self, jobs):
        self.together(["globusrun", "-kill", job] for job in jobs)

    def run(self, works):
        """It blocks until the job has ended. A job is known by the file that has its output."""
        files = [os.path.abspath(f"{number}.out") for number in range(len(works))]
        self.together(
            [*self.globusrun, rsl(work, f'(stdout="{file}")')] for work, file in zip(works, files, strict=True)
        )
        return files

    def output(self, jobs):
        """As globus-job-get-output does it: by another job, whose output comes to a server in globusrun."""
        files = " ".join(f'"{file}"' for file in jobs)
        return bytes_printed(*self.globusrun, "-o", f"&(executable=/bin/cat)(arguments={files})")

    def stage(self, work):
        printed("tar", "cf", "in.tar", work.stage_in)
        script = f"tar xf in.tar && {' '.join(work.command)} && tar cf out.tar {work.stage_out}"
        here = f'$(GLOBUSRUN_GASS_URL)#"{os.getcwd()}'
        files = (
            f'(scratch_dir="{os.getcwd()}")(directory=$(SCRATCH_DIRECTORY))'
            f'(file_stage_in=({here}/in.tar" in.tar))(file_stage_out=(out.tar {here}/out.tar"))'
        )
        printed(*self.globusrun, "-w", rsl(work._replace(command=["/bin/sh", "-c", script]), files))
        printed("tar", "xf", "out.tar")


def options():
    """So that the rounds leave nothing at the site."""
    return {"keep": "2m", "spool": os.path.abspath("spool")}


SITE = Site(url, {BARE: Commands}, parked, many=5, most=None, runs=10, sandboxes=True, options=options)
ROWS = races(SITE, but=["array"])
