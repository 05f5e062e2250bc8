"""ARC, beside its own clients. They use EMI-ES, as arcsub 6.17 cannot send several jobs in one REST request."""

import json
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from contestant import Contestant, bytes_printed, printed
from races import BARE
from trials import Site, races

NAME = "ARC"
TESTBED = ["arc"]
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def endpoint():
    return os.environ["TESTBED_ARC"].replace("arc:", "https:")


def tidy():
    login = ["--capath", os.environ["X509_CERT_DIR"], "--cert", os.environ["X509_USER_PROXY"]]
    curl = ["curl", "-sSf", "--noproxy", "*", *login, "-H", "Accept: application/json"]
    jobs = f"{endpoint()}/rest/1.0/jobs"
    for _ in range(120):
        if not json.loads(listing := printed(*curl, jobs) or "{}").get("job"):
            return
        for action in "kill", "clean":
            printed(*curl, "--json", "@-", f"{jobs}?action={action}", stdin=listing)
        time.sleep(0.5)
    raise TimeoutError("A-REX does not remove its jobs")


def xrsl(work, files=""):
    attributes = {
        "executable": f'"{work.command[0]}"',
        "arguments": " ".join(f'"{word}"' for word in work.command[1:]),
        "environment": "".join(f'("{name}" "{value}")' for name, value in work.environment.items()),
        "walltime": work.minutes,
        "memory": work.megabytes,
        "starttime": work.start_time and f'"{work.start_time:%Y%m%d%H%M%SZ}"',
        "stdout": "out",
    }
    return "&" + "".join(f"({name}={value})" for name, value in attributes.items() if value) + files


class Commands(Contestant):
    def __init__(self, site):
        super().__init__(site)
        # An empty configuration and a named endpoint keep the clients from asking any registry.
        Path("client.conf").write_text("[common]\n")
        self.options = ["--conffile", "client.conf", "--joblist", "jobs.dat"]
        os.environ["HOME"] = os.getcwd()

    def arcsub(self, descriptions):
        Path("jobs.xrsl").write_text("+" + "".join(f"({text})" for text in descriptions))
        lines = printed("arcsub", *self.options, "-C", endpoint(), "-T", "emies", "-Q", "NONE", "jobs.xrsl")
        return [line.split()[-1] for line in lines.splitlines() if "submitted with jobid" in line]

    def submit_each(self, works):
        return [job for work in works for job in self.arcsub([xrsl(work)])]

    def submit_many(self, works):
        return self.arcsub(map(xrsl, works))

    def states(self, *which):
        lines = printed("arcstat", *self.options, *which).splitlines()
        return [line.split()[1] for line in lines if line.startswith(" State:")]

    def status(self, jobs):
        return len(self.states(*jobs))

    reattach = status

    def list(self, jobs):
        return len(self.states("--all"))

    def cancel(self, jobs):
        printed("arckill", *self.options, "--keep", *jobs)

    def wait(self, jobs):
        while (states := self.states(*jobs)) != ["Finished"] * len(jobs):
            assert not {"Failed", "Killed"} & set(states), states
            time.sleep(1)
        return jobs

    def run(self, works):
        return self.wait(self.submit_many(works))

    def output(self, jobs):
        """arccat would add a heading for each job."""
        printed("arcget", *self.options, "--keep", "--dir", "got", *jobs)
        return bytes_printed("cat", *Path("got").glob("*/out"))

    def stage(self, work):
        printed("tar", "cf", "in.tar", work.stage_in)
        script = f"tar xf in.tar && {' '.join(work.command)} && tar cf out.tar {work.stage_out}"
        files = '(inputfiles=("in.tar" ""))(outputfiles=("out.tar" ""))'
        jobs = self.wait(self.arcsub([xrsl(work._replace(command=["/bin/sh", "-c", script]), files)]))
        printed("arcget", *self.options, "--keep", "--dir", "got", *jobs)
        printed("tar", "xf", *Path("got").glob("*/out.tar"))


def parked(work):
    return work._replace(start_time=TOMORROW)


SITE = Site(lambda: os.environ["TESTBED_ARC"], {BARE: Commands}, parked, many=100, most=None, runs=10, sandboxes=True)
# ARC has no arrays. Each arcsub has the site make a key, which takes half a second.
ROWS = races(SITE, but=["loop", "array"]) + [race for race in races(SITE._replace(many=10)) if race.title == "loop"]
