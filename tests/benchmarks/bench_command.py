"""Starting Python, and the command line."""

import os
import statistics
import subprocess
import sys
from functools import partial

from races import BARE, Load, Race, timed

NAME = "Starting up"
TESTBED = []


def _command(*argv, **variables):
    environment = os.environ | variables
    return timed(
        lambda: subprocess.run([sys.executable, *argv], check=True, env=environment, stdout=subprocess.DEVNULL)
    )


def _ls_ratio(count, each_client, submit):
    """The jobs are held and then canceled, which is the quickest way to a real record."""
    import anyjob

    held = anyjob.JobDescription("true", hold=True)
    for home, sizes in ("few", [10]), ("many", [each_client] * (count // each_client)):
        os.environ["ANYJOB_HOME"] = os.path.abspath(home)
        for size in sizes:
            with anyjob.Service() as local:
                anyjob.cancel(jobs := submit(local, held, size))
                anyjob.wait(jobs)
    rounds = [[_command("-m", "anyjob", "ls", ANYJOB_HOME=home) for home in ("many", "few")] for _ in range(9)]
    return statistics.median(many / few for many, few in rounds)


def ls_after_an_array(count):
    return _ls_ratio(count, count, lambda local, job, size: local.submit_array(job, range(size)))


def ls_after_singles(count):
    return _ls_ratio(count, 1000, lambda local, job, size: [local.submit(job) for _ in range(size)])


def _python(code):
    return partial(_command, "-c", code)


PEERS = {"submitit": _python("import submitit"), "PSI/J": _python("import psij"), BARE: _python("pass")}
ROWS = [
    Race("`import anyjob`, which loads its names on first use", {"API": _python("import anyjob"), **PEERS}),
    Race("`from anyjob import Service`", {"API": _python("from anyjob import Service"), **PEERS}),
    Load("`anyjob ls` with an array of 100,000 on record, against ten jobs", partial(ls_after_an_array, 100_000), 3),
    Load("`anyjob ls` with 100,000 single jobs on record, against ten", partial(ls_after_singles, 100_000), 3),
]
