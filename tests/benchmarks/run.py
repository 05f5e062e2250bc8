"""Times anyjob beside its peers and the bare commands, on the test bed. Usage: run.py [WORD...]

Only the rows whose title has one of the words are run. Contestants take turns, and the median counts.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from contestants import PARKED


class Row(NamedTuple):
    title: str
    ours: str
    size: int
    others: dict
    """Each other contestant, with how many times faster we aim to be, or None."""
    rounds: int = 5


class Load(NamedTuple):
    title: str
    ours: str
    size: int
    most: float


ROWS = [
    Row("1,000 local jobs, submit_many", "anyjob_local", 1000, {"psij_local": 4, "bare_local": None}),
    Row("1,000 local jobs, a loop of submit", "anyjob_local_loop", 1000, {"psij_local": 4}, 3),
    Row("200 jobs over SSH, with login", "anyjob_ssh", 200, {"controlmaster_ssh": 3, "bare_ssh": None}),
    Row(
        "Slurm accepts 1,000 different commands",
        "anyjob_accept",
        1000,
        {"submitit_accept": 2, "psij_accept": 100, "bare_accept": None},
    ),
    Row(
        "Slurm accepts a loop of 300 submits",
        "anyjob_accept_loop",
        300,
        {"psij_accept": None, "bare_accept_loop": None},
    ),
    Row(
        "From a Slurm job's end to wait returning",
        "anyjob_notice",
        12,
        {"submitit_notice": 2.5, "psij_notice": None},
        1,
    ),
    Row("Slurm accepts an array of 100,000", "anyjob_array", 100_000, {"submitit_array": 10, "bare_accept": None}, 3),
    Row("The command `anyjob run -- true`", "anyjob_command", 1, {"psij_import": None}, 15),
]
LOADS = [
    Load("Status calls a minute, 10,000 Slurm jobs waiting", "anyjob_idle_calls", 10_000, 2),
    Load("Status calls a minute, 500 short Slurm jobs running", "anyjob_busy_calls", 500, 60),
    Load("Calls to cancel 10,000 Slurm jobs and see them end", "anyjob_cancel_calls", 10_000, 15),
    Load("Bytes a job, 100,000 tracked", "anyjob_bytes_a_job", 100_000, 1000),
    Load("Percent of a core while idle, 100,000 tracked", "anyjob_idle_percent", 100_000, 2),
    Load("Time for 100,000 tracked jobs against 10,000", "anyjob_tenfold", 100_000, 10),
]


def measure(name, size):
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "HOME": scratch, "ANYJOB_HOME": f"{scratch}/store"}
        program = [sys.executable, Path(__file__).with_name("contestants.py").absolute(), name, str(size)]
        printed = subprocess.run(program, cwd=scratch, env=environment, stdout=subprocess.PIPE, check=True, timeout=900)
        subprocess.run(["scancel", "--me", f"--partition={PARKED}"], check=True)
    return json.loads(printed.stdout.splitlines()[-1])


def verdict(met):
    return "met" if met else "MISSED"


def race(row):
    rounds = [{name: measure(name, row.size) for name in [row.ours, *row.others]} for _ in range(row.rounds)]
    seconds = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    print(f"{row.title}: {seconds[row.ours]:.3f} s")
    for name, target in row.others.items():
        ratio = seconds[name] / seconds[row.ours]
        aim = f"   target {target}x: {verdict(ratio >= target)}" if target else ""
        print(f"    {name:20} {seconds[name]:8.3f} s {ratio:8.2f}x{aim}", flush=True)


def count(load):
    figure = measure(load.ours, load.size)
    print(f"{load.title}: {figure:.1f}, at most {load.most}: {verdict(figure <= load.most)}", flush=True)


def main(words):
    packages = ", ".join(f"{name} {version(name)}" for name in ("anyjob", "psij-python", "submitit"))
    print(f"{packages}; Python {sys.version.split()[0]}; {os.cpu_count()} cores")
    subprocess.run(["scontrol", "update", f"partition={PARKED}", "state=down"], check=True)
    try:
        for row in [*ROWS, *LOADS]:
            if not words or any(word.lower() in row.title.lower() for word in words):
                (race if isinstance(row, Row) else count)(row)
    finally:
        subprocess.run(["scontrol", "update", f"partition={PARKED}", "state=up"], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
