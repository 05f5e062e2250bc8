"""Times anyjob beside its peers and the bare commands, on the test bed.

As root it starts the services that each file needs. Contestants take turns, and the median counts.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from races import OURS, Race, Standing

HERE = Path(__file__).absolute().parent
LIVE = HERE.parent / "testbed" / "live"


def contest(module, position, name):
    row = module.ROWS[position]
    getattr(module, "prepare", int)()
    try:
        print(json.dumps(row.contestants[name]() if isinstance(row, Race) else row.measure()), flush=True)
    finally:
        getattr(module, "tidy", int)()
    os._exit(0)  # Some peers leave threads that would hold up the exit.


def measure(module, row, name=""):
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "HOME": scratch, "ANYJOB_HOME": f"{scratch}/store"}
        program = [sys.executable, __file__, "--contest", module.__name__, str(module.ROWS.index(row)), name]
        printed = subprocess.run(program, cwd=scratch, env=environment, stdout=subprocess.PIPE, check=True, timeout=900)
    return json.loads(printed.stdout.splitlines()[-1])


def race(module, row, flags):
    """Each contestant goes on until it has had its rounds or used up its time."""
    spent = {name: 0.0 for name in row.contestants if not flags.only or name in flags.only}
    samples = {}
    for number in range(row.rounds):
        for name in [name for name in spent if spent[name] < flags.seconds or number < row.least_rounds]:
            start, steps = time.monotonic(), measure(module, row, name)
            spent[name] += time.monotonic() - start
            for title, seconds in steps.items() if isinstance(steps, dict) else [(row.title, steps)]:
                samples.setdefault(title, {}).setdefault(name, []).append(seconds)
    for title, by_name in samples.items():
        standing = Standing({name: statistics.median(some) for name, some in by_name.items()})
        print(f"{module.NAME}: {title}")
        for name, seconds in standing.seconds.items():
            print(f"    {name:16} {seconds:9.4f} s {len(by_name[name]):3} rounds{verdict(standing, name)}", flush=True)
        yield {"site": module.NAME, "title": title, "seconds": standing.seconds}


def verdict(standing, name):
    if name not in OURS:
        return ""
    speedup, cost = standing.speedup(name), standing.cost(name)
    ratios = [speedup and f"{speedup:.2f}x as fast as {standing.best_peer}", cost and f"{cost:.2f}x the bare time"]
    return f"   {', '.join(filter(None, ratios))}{'   MISSED' * standing.misses_aim(name)}"


def count(module, load, flags):
    figure = measure(module, load)
    print(
        f"{module.NAME}: {load.title}: {figure:.1f}, at most {load.most}{'   MISSED' * (figure > load.most)}",
        flush=True,
    )
    yield {"site": module.NAME, "title": load.title, "figure": figure}


def run_rows(module, flags):
    for row in module.ROWS:
        if not flags.rows or any(word == row.title or word in row.title.split() for word in flags.rows):
            for result in (race if isinstance(row, Race) else count)(module, row, flags):
                with open(flags.save, "a") as file:
                    print(json.dumps(result), file=file)


def main():
    names = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help=f"some of: {', '.join(names)}")
    parser.add_argument("--rows", nargs="+", help="only the races with one of these words in their title")
    parser.add_argument("--only", nargs="+", help="only these contestants")
    parser.add_argument("--seconds", type=float, default=3, help="after which a contestant gets no further round")
    parser.add_argument("--save", default=os.devnull, help="a file to add the results to, for report.py")
    parser.add_argument("--running", action="store_true", help="use the services that the environment names")
    flags = parser.parse_args()
    for name in flags.files or names:
        module = importlib.import_module(f"bench_{name}")
        if not getattr(module, "available", lambda: True)():
            print(f"{module.NAME}: not available here")
        elif flags.running:
            run_rows(module, flags)
        else:
            if flags.save != os.devnull:
                Path(flags.save).touch()
                os.chmod(flags.save, 0o666)  # The test user writes it.
            passed = [word for word in sys.argv[1:] if word not in flags.files]
            subprocess.run(
                [LIVE, ",".join(module.TESTBED), sys.executable, __file__, name, "--running", *passed], check=True
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--contest", file, position, name]:
            contest(importlib.import_module(file), int(position), name)
        case _:
            main()
