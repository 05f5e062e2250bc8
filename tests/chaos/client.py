"""The program that chaos happens to. It knows nothing of that: it submits with keys, waits, and reports."""

import json
import os
import sys
import time

import anyjob

SCRIPT = 'echo "$1" >>"$2"; exit $(($1 % 3))'


def submit(service, first, count, tally):
    """In turn as an array, as different commands, and one by one."""

    def job(number):
        return anyjob.JobDescription("/bin/sh", arguments=["-c", SCRIPT, "sh", number, tally], rerunnable=False)

    numbers = range(first, first + count)
    if first // count % 2:
        return service.submit_array(job(anyjob.INDEX), numbers, key=f"array-{first}")
    singles = [service.submit(job(number), key=f"single-{number}") for number in numbers[:2]]
    return [*singles, *service.submit_many(map(job, numbers[2:]), key=f"many-{first}")]


def main(total, batch, tally, report):
    with anyjob.Service("slurm+ssh://testbed", ssh_config=os.environ["TESTBED_SSH_CONFIG"]) as service:
        jobs = []
        for first in range(0, total, batch):
            # Only a few batches are out at a time, so that submitting goes on all through the run.
            anyjob.wait(jobs[: max(first - 3 * batch, 0)])
            print("submitting", first, flush=True)
            jobs += submit(service, first, batch, tally)
            time.sleep(0.01)
        anyjob.wait(jobs)
    with open(report, "w") as file:
        json.dump([[job.state, job.exit_code, job.info.summary] for job in jobs], file)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
