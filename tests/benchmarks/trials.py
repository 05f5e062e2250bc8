"""The trials that every contestant goes through on every site. Each checks that the work was really done."""

import filecmp
import os
import random
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ours import Api, Asyncio, Command
from races import Race
from work import Work, mixed, printing

MEGABYTES = 100
FILES = 1000


class Site(NamedTuple):
    url: Callable[[], str]
    rivals: dict[str, type]
    """Subclasses of `Contestant`, by name."""
    parked: Callable[[Work], Work] = lambda work: work._replace(hold=True)
    """Keeps a job live and off the CPUs, and drops the resources that the site cannot be asked for."""
    many: int = 1000
    """How many different jobs are queued, in bulk and one by one."""
    most: int | None = 100_000
    """The size of the large array."""
    runs: int = 1000
    """How many jobs are run to their end."""
    sandboxes: bool = False
    """Each job gets a directory of its own, so none is named."""
    options: Callable[[], dict] = dict
    """For `anyjob.Service`."""


class Clock:
    """Times a contestant's steps."""

    def __init__(self, contestant):
        self.contestant = contestant
        self.seconds = {}

    def step(self, title, method, *arguments):
        start = time.perf_counter()
        result = getattr(self.contestant, method)(*arguments)
        if method not in self.contestant.borrowed:
            self.seconds[title] = time.perf_counter() - start
        return result

    def follow_up(self, jobs, count):
        """What people do with queued jobs. The last step leaves none."""
        for title in "status", "list", "reattach":
            if hasattr(self.contestant, title):
                assert self.step(f"{title}, {count:,}", title, jobs) == count, title
        self.step(f"cancel, {count:,}", "cancel", jobs)


def one(clock, site):
    clock.follow_up(clock.step("submit, 1", "submit_each", [site.parked(mixed(1)[0])]), 1)


def loop(clock, site):
    works = list(map(site.parked, mixed(site.many)))
    clock.contestant.discard(clock.step(f"submit one by one, {site.many:,}", "submit_each", works))


def bulk(clock, site):
    works = list(map(site.parked, mixed(site.many)))
    clock.follow_up(clock.step(f"submit in bulk, {site.many:,}", "submit_many", works), site.many)


def array(clock, site):
    jobs = clock.step(f"submit an array, {site.many:,}", "submit_array", site.parked(mixed(1)[0]), site.many)
    clock.contestant.discard(jobs)


def large(clock, site):
    jobs = clock.step(f"submit an array, {site.most:,}", "submit_array", site.parked(mixed(1)[0]), site.most)
    clock.follow_up(jobs, site.most)


def _run_and_read(clock, sizes, running, reading):
    jobs = clock.step(running, "run", printing(sizes))
    assert clock.step(reading, "output", jobs) == sum(sizes)


def run_one(clock, site):
    _run_and_read(clock, [1000], "run to the end, 1", "output, 1")


def run_many(clock, site):
    sizes = random.Random(0).choices([0, 100, 1000, 20_000], k=site.runs)
    _run_and_read(clock, sizes, f"run to the end, {site.runs:,}", f"output, {site.runs:,}")


def large_output(clock, site):
    _run_and_read(clock, [MEGABYTES * 10**6], None, f"output, {MEGABYTES} MB")
    clock.seconds.pop(None, None)


def notice(clock, site):
    """From a job's last instruction to the wait returning. The job lasts 1 to 2 s, and is out of step with any poll."""
    stamp = Path("ended").absolute()
    clock.contestant.run([Work(["/bin/sh", "-c", f"sleep {random.uniform(1, 2):.3f}; date +%s.%N >{stamp}"])])
    clock.seconds["notice an end, 1"] = time.time() - float(stamp.read_text())


def _stage(clock, site, title):
    """The job only renames what it is given."""
    directory = None if site.sandboxes else os.path.abspath("there")
    if directory:
        os.mkdir(directory)
    clock.step(
        title, "stage", Work(["/bin/mv", "given", "made"], stage_in="given", stage_out="made", directory=directory)
    )


def stage_files(clock, site):
    draw = random.Random(0)
    names = [f"{n % 10}/{n}" for n in range(FILES)]
    for path in (Path("given", name) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(draw.randbytes(draw.randint(0, 4000)))
    _stage(clock, site, f"stage in and out, {FILES:,} files")
    assert filecmp.cmpfiles("given", "made", names, shallow=False)[0] == names


def stage_large(clock, site):
    Path("given").write_bytes(os.urandom(MEGABYTES * 10**6))
    _stage(clock, site, f"stage in and out, {MEGABYTES} MB")
    assert filecmp.cmp("given", "made", shallow=False)


_NEEDS = {
    one: "submit_each",
    loop: "submit_each",
    bulk: "submit_many",
    array: "submit_array",
    large: "submit_array",
    run_one: "run",
    run_many: "run",
    notice: "run",
    large_output: "run",
    stage_files: "stage",
    stage_large: "stage",
}


def _attempt(trial, kind, site):
    with closing(kind(site)) as contestant:
        trial(clock := Clock(contestant), site)
    return clock.seconds


def race(site, trial, method):
    """A contestant sits it out if it lacks this method."""
    kinds = {"API": Api, "asyncio": Asyncio, "command": Command, **site.rivals}
    able = {name: kind for name, kind in kinds.items() if hasattr(kind, method) and trial.__name__ not in kind.skips}
    return Race(trial.__name__, {name: partial(_attempt, trial, kind, site) for name, kind in able.items()})


def races(site, but=()):
    """A race for each trial, but those named."""
    wanted = [trial for trial in _NEEDS if trial.__name__ not in but and (site.most or trial is not large)]
    return [race(site, trial, _NEEDS[trial])._replace(least_rounds=4 if trial is notice else 1) for trial in wanted]
