"""Plain processes on this machine, beside PSI/J, submitit and the bare commands."""

import os
import shlex
import signal

import peers
from contestant import SharedDisk
from races import BARE
from trials import Site, races

NAME = "local"
TESTBED = []
XARGS = f"xargs -0 -n 1 -P {os.cpu_count()} sh -c"


def parked(work):
    """The peers cannot hold a job. In bulk, anyjob and xargs start one for each core, and PSI/J starts them all."""
    return work._replace(command=["/bin/sh", "-c", "exec sleep 600", *work.command], megabytes=None)


def _line(work):
    variables = [f"{name}={shlex.quote(value)}" for name, value in work.environment.items()]
    entering = [f"cd {work.directory} &&"] if work.directory else []
    return " ".join([*entering, *variables, "exec", shlex.join(work.command)])


class Commands(SharedDisk):
    """A job, or the xargs that runs many, is a process group. `jobs` tells how many each stands for.

    So they keep no state or result for each job.
    """

    def started(self, script):
        """Its id, once the group exists."""
        return self.printed("setsid", "-f", "sh", "-c", f"echo $$; exec </dev/null >/dev/null 2>&1; {script}").strip()

    def submit_each(self, works):
        return {self.started(_line(work)): 1 for work in works}

    def submit_many(self, works):
        listed = os.path.abspath("commands")
        self.printed("sh", "-c", f"cat >{listed}", stdin="\0".join(map(_line, works)))
        return {self.started(f"exec {XARGS} <{listed}"): len(works)}

    def submit_array(self, work, count):
        return {self.started(f"seq {count} | tr '\\n' '\\0' | {XARGS} {shlex.quote(_line(work))}"): count}

    def status(self, jobs):
        return sum(jobs[group] for group in self.printed("ps", "-o", "pid=", "-p", ",".join(jobs)).split())

    def list(self, jobs):
        return sum(jobs.get(group, 0) for group in self.printed("ps", "-x", "-o", "pid=").split())

    def reattach(self, jobs):
        return self.status(jobs)

    def cancel(self, jobs):
        self.printed("kill", "--", *(f"-{group}" for group in jobs))

    def run(self, works):
        files = [os.path.abspath(f"{number}.out") for number in range(len(works))]
        lines = [f"{_line(work)} >{file}" for work, file in zip(works, files, strict=True)]
        self.printed(*XARGS.split(), stdin="\0".join(lines))
        return files

    def output(self, jobs):
        return self.bytes_printed("cat", *jobs)


class _InOwnGroup:
    """A peer whose cancel returns before anything has ended. Its jobs are killed for it, as one process group."""

    borrowed = ("cancel",)

    def __init__(self, site):
        super().__init__(site)
        self.former_group = os.getpgid(0)
        os.setpgid(0, 0)

    def cancel(self, jobs):
        os.setpgid(0, self.former_group)
        os.killpg(os.getpid(), signal.SIGKILL)


class PsiJ(_InOwnGroup, peers.PsiJ):
    pass


class Submitit(_InOwnGroup, peers.Submitit):
    """It starts two Pythons for each job, all at once, so a thousand would not fit into memory."""

    skips = ("loop", "bulk", "run_many")


ROWS = races(Site(lambda: "local://", {"PSI/J": PsiJ, "submitit": Submitit, BARE: Commands}, parked))
