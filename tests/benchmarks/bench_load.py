"""How hard tracking is on Slurm, and on the client."""

import os
import time
import tracemalloc
from functools import partial
from pathlib import Path

from bench_slurm import TOMORROW
from contestant import printed
from races import Load, timed

NAME = "Load"
TESTBED = ["slurm"]


def tidy():
    printed("scancel", "--me")


def _service():
    from anyjob import Service

    return Service("slurm://")


def _parked(count):
    from anyjob import JobDescription

    return [JobDescription("/bin/echo", arguments=[n], start_time=TOMORROW, wall_time="1m") for n in range(count)]


def _calls(work, names=("squeue", "sacct")):
    """Calls to these commands, counted by scripts that pass them on, and divided by what `work` returns."""
    Path("bin").mkdir()
    log = Path("calls").absolute()
    log.touch()
    for name in names:
        Path("bin", name).write_text(f'#!/bin/sh\necho >>{log}\nexec /usr/bin/{name} "$@"\n')
        Path("bin", name).chmod(0o755)
    os.environ["PATH"] = f"{Path('bin').absolute()}:{os.environ['PATH']}"
    with _service() as slurm:
        divisor = work(slurm, log)
    return len(log.read_text()) / divisor


def idle_calls(count):
    def work(slurm, log):
        jobs = slurm.submit_many(_parked(count))
        jobs.wait(5)  # Finding out why they wait is an event.
        log.write_text("")
        return timed(lambda: jobs.wait(60)) / 60

    return _calls(work)


def busy_calls(count):
    from anyjob import JobDescription

    naps = [JobDescription("sleep", arguments=[n % 7 / 2]) for n in range(count)]
    return _calls(lambda slurm, _: timed(lambda: slurm.submit_many(naps).wait()) / 60)


def cancel_calls(count):
    def work(slurm, log):
        jobs = slurm.submit_many(_parked(count))
        log.write_text("")
        jobs.cancel()
        jobs.wait()
        return 1

    return _calls(work, ("squeue", "sacct", "scancel", "scontrol"))


def _tracked(slurm, count):
    jobs = slurm.submit_array(_parked(1)[0], range(count))
    jobs[0].refresh()
    return jobs


def bytes_a_job(count):
    with _service() as slurm:
        tracemalloc.start()
        jobs = _tracked(slurm, count)
        return tracemalloc.get_traced_memory()[0] / len(jobs)


def idle_percent(count):
    """Of one core, in the client's own process."""
    with _service() as slurm:
        (jobs := _tracked(slurm, count)).wait(5)
        start = time.process_time()
        return 100 / timed(lambda: jobs.wait(90)) * (time.process_time() - start)


def tenfold(count):
    """Submit, status, cancel and wait, for `count` jobs against a tenth of them."""

    def life(count):
        with _service() as slurm:
            (jobs := _tracked(slurm, count)).cancel()
            jobs.wait()

    life(1)
    small = timed(lambda: life(count // 10))
    return timed(lambda: life(count)) / small


ROWS = [
    Load("Status calls a minute, with 10,000 jobs waiting", partial(idle_calls, 10_000), 2),
    Load("Status calls a minute, while 500 short jobs run", partial(busy_calls, 500), 60),
    Load("Commands to cancel 10,000 jobs and see them end", partial(cancel_calls, 10_000), 15),
    Load("Bytes a job by `tracemalloc`, with an array of 100,000 tracked", partial(bytes_a_job, 100_000), 1000),
    Load("Percent of a core that the client uses while those wait", partial(idle_percent, 100_000), 2),
    Load("Time to submit, list, cancel and wait for 100,000 jobs, against 10,000", partial(tenfold, 100_000), 10),
]
