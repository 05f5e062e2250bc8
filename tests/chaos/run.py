"""Runs jobs on the test bed's Slurm over SSH while the client is killed, its connection cut, and the
controller paused and restarted. The jobs keep their own tally. Fails unless none was lost, repeated or misreported.
"""

import argparse
import json
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

CONTROLLER = Path(os.environ["SLURM_CONF"]).with_name("ctld") / "slurmctld.pid"
STALL = 12
"""Longer than Slurm's MessageTimeout, so that a submit times out after it has been received."""


class Chaos:
    def __init__(self, command, seed):
        self._command = command
        self._random = random.Random(seed)
        self._furthest = -1
        self.faults = Counter()
        self.client = None
        self._start_client()

    def run(self, deadline):
        faults = []
        while self.client.poll() != 0:
            if time.monotonic() > deadline:
                return
            if self.client.returncode is not None:
                self.faults["client gave up"] += 1
                self._start_client()
            faults = faults or self._random.sample(
                [self.kill, self.kill, self.kill, self.cut, self.cut, self.pause, self.restart], 7
            )
            if self._until_new_work():
                time.sleep(self._random.uniform(0, 0.04) * self._random.random())
            if self.client.poll() is None:
                (fault := faults.pop())()
                self.faults[fault.__doc__] += 1

    def kill(self):
        """client killed"""
        self.client.kill()
        self._start_client()

    def cut(self):
        """connection cut"""
        children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(self.client.pid)], capture_output=True)
        for pid in children.stdout.split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)

    def pause(self):
        """controller paused"""
        os.kill(pid := int(CONTROLLER.read_text()), signal.SIGSTOP)
        try:
            time.sleep(STALL)
        finally:
            os.kill(pid, signal.SIGCONT)

    def restart(self):
        """controller restarted"""
        os.kill(pid := int(CONTROLLER.read_text()), signal.SIGTERM)
        while subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout[:1] not in b"Z":
            time.sleep(0.1)
        time.sleep(2)
        subprocess.run(["/usr/sbin/slurmctld"], cwd="/", env={"SLURM_CONF": os.environ["SLURM_CONF"]}, check=True)
        while subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
            time.sleep(0.1)

    def stop(self):
        if self.client:
            self.client.kill()
            self.client.communicate()

    def _start_client(self):
        self.stop()
        self.client = subprocess.Popen(self._command, stdout=subprocess.PIPE, bufsize=0)

    def _until_new_work(self):
        """Faults do most harm in the middle of a submit, so wait for the next, but not for long."""
        deadline = time.monotonic() + self._random.uniform(4, 12)
        while select.select([self.client.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            if not (line := self.client.stdout.readline()):
                self.client.wait()
                break
            if int(line.split()[1]) > self._furthest:
                self._furthest = int(line.split()[1])
                return True
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000, help="a multiple of 100")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(scratch := Path(name), 0o755)
        (tally := scratch / "tally").touch()
        tally.chmod(0o666)
        os.environ["ANYJOB_HOME"] = f"{scratch}/store"
        arguments = options.jobs, 100 if options.jobs > 1000 else 25, tally, (report := scratch / "report")
        chaos = Chaos([sys.executable, Path(__file__).with_name("client.py"), *map(str, arguments)], options.seed)
        try:
            chaos.run(deadline=began + 300 + options.jobs / 5)
        finally:
            chaos.stop()
        subprocess.run("while squeue -h | grep -q .; do sleep 1; done", shell=True, timeout=300)  # Any stray copies.
        runs = Counter(map(int, tally.read_text().split()))
        for path in scratch.glob("store/journal/*/*"):
            for _, event, details in (line.split(" ", 2) for line in path.read_text().splitlines() if line):
                chaos.faults["submits revoked and sent again"] += event == "unsent"
                chaos.faults["submits found by a later client"] += (
                    event == "accepted" and path.suffix[1:] not in details
                )
        reported = dict(enumerate(json.loads(report.read_text()))) if report.exists() else {}

    truth = {number: ["Failed" if number % 3 else "Done", number % 3] for number in runs}
    harm = {
        "lost": [number for number in range(options.jobs) if not runs[number] or number not in reported],
        "run twice": [number for number in runs if runs[number] > 1],
        "misreported": [n for n in reported if reported[n][:2] != truth.get(n, ["Failed", None])],
    }
    faults = ", ".join(f"{fault} {count}" for fault, count in sorted(chaos.faults.items()))
    print(f"{options.jobs} jobs in {time.monotonic() - began:.0f} s; {faults}")
    for kind, numbers in harm.items():
        print(f"{kind}: {len(numbers)}", *(f"\n    job {n}: {reported.get(n)}" for n in numbers[:5]))
    return any(harm.values())


if __name__ == "__main__":
    sys.exit(main())
