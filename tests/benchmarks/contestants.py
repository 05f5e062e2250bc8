"""Each function does one piece of work with one library, and returns what was measured.

`python contestants.py NAME SIZE` runs one in a fresh process. Imports are outside the timing.
"""

import json
import logging
import os
import random
import subprocess
import sys
import time
import tracemalloc
from datetime import timedelta
from pathlib import Path

HOST = "testbed"
PARKED = "debug"
"""The driver takes this partition down, so that accepted jobs do not start and compete for the CPUs."""


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def service(url):
    import anyjob

    options = {"ssh_config": os.environ["TESTBED_SSH_CONFIG"]} if "ssh" in url else {}
    return anyjob.Service(url, **options)


def _anyjob_to_the_end(url, count, one_by_one):
    from anyjob import JobDescription, Service, State, wait  # noqa: F401

    def work():
        with service(url) as opened:
            descriptions = [JobDescription("/bin/true", arguments=[n]) for n in range(count)]
            jobs = list(map(opened.submit, descriptions)) if one_by_one else opened.submit_many(descriptions)
            wait(jobs)
        assert all(job.state is State.DONE for job in jobs)

    return timed(work)


def anyjob_local(count):
    return _anyjob_to_the_end("local://", count, one_by_one=False)


def anyjob_local_loop(count):
    return _anyjob_to_the_end("local://", count, one_by_one=True)


def anyjob_ssh(count):
    return _anyjob_to_the_end(f"ssh://{HOST}", count, one_by_one=False)


def psij_local(count):
    import psij

    def work():
        executor = psij.JobExecutor.get_instance("local")
        jobs = [psij.Job(psij.JobSpec(executable="/bin/true", arguments=[str(n)])) for n in range(count)]
        for job in jobs:
            executor.submit(job)
        assert all(job.wait().state == psij.JobState.COMPLETED for job in jobs)

    return timed(work)


def bare_local(count):
    command = f"seq {count} | xargs -n 1 -P {os.cpu_count()} /bin/true"
    return timed(lambda: subprocess.run(command, shell=True, check=True))


def _ssh(*words):
    return ["ssh", "-F", os.environ["TESTBED_SSH_CONFIG"], "-oControlPath=master", *words]


def controlmaster_ssh(count):
    def work():
        subprocess.run(_ssh("-MNf", HOST), check=True)
        for n in range(count):
            subprocess.run(_ssh("-n", HOST, f"/bin/true {n}"), check=True)

    try:
        return timed(work)
    finally:
        subprocess.run(_ssh("-qO", "exit", HOST), check=True)


def bare_ssh(count):
    script = "".join(f"/bin/true {n}\n" for n in range(count))
    return timed(lambda: subprocess.run(_ssh(HOST, "sh"), input=script, text=True, check=True))


def _parked(count):
    from anyjob import JobDescription

    return [JobDescription("/bin/echo", arguments=[n], queue=PARKED, wall_time="1m") for n in range(count)]


def anyjob_accept(count):
    with service("slurm://") as slurm:
        return timed(lambda: slurm.submit_many(_parked(count)))


def anyjob_accept_loop(count):
    with service("slurm://") as slurm:
        return timed(lambda: [slurm.submit(description) for description in _parked(count)])


def _submitit(**parameters):
    import submitit

    logging.disable()  # It warns at each poll that the test bed has no accounting.
    executor = submitit.SlurmExecutor("submitit", max_num_timeout=0)
    executor.update_parameters(time=1, **parameters)
    return executor, submitit.helpers.CommandFunction


def submitit_accept(count):
    executor, command = _submitit(partition=PARKED)
    return timed(lambda: executor.submit_array([command(["/bin/echo", str(n)]) for n in range(count)]))


def _psij_slurm():
    import psij

    def job(*command, queue=None):
        attributes = psij.JobAttributes(duration=timedelta(minutes=1), queue_name=queue)
        return psij.Job(psij.JobSpec(executable=command[0], arguments=list(command[1:]), attributes=attributes))

    return psij.JobExecutor.get_instance("slurm"), job


def psij_accept(count):
    executor, job = _psij_slurm()
    return timed(lambda: [executor.submit(job("/bin/echo", str(n), queue=PARKED)) for n in range(count)])


def _sbatch(*options):
    subprocess.run(["sbatch", "-Q", "-t1", f"-p{PARKED}", "-o/dev/null", *options], check=True)


def anyjob_array(count):
    from anyjob import INDEX

    with service("slurm://") as slurm:
        return timed(lambda: slurm.submit_array(_parked(1)[0].replace(arguments=[INDEX]), range(count)))


def submitit_array(count):
    executor, _ = _submitit(partition=PARKED)
    return timed(lambda: executor.map_array(str, range(count)))


def bare_accept(count):
    return timed(lambda: _sbatch(f"--array=1-{count}", "--wrap=true"))


def bare_accept_loop(count):
    return timed(lambda: [_sbatch(f"--wrap=/bin/echo {n}") for n in range(count)])


def _notice(count, run_to_the_end):
    """The mean time from a job's last instruction to the wait returning. Jobs last 1 to 4 s."""
    lengths, delays = random.Random(1), []
    stamp = Path("ended").absolute()
    for _ in range(count):
        run_to_the_end("/bin/sh", "-c", f"sleep {lengths.uniform(1, 4):.3f}; date +%s.%N >{stamp}")
        delays.append(time.time() - float(stamp.read_text()))
    return sum(delays) / count


def anyjob_notice(count):
    from anyjob import JobDescription

    def run(*command):
        job = slurm.submit(JobDescription(command[0], arguments=command[1:]))
        job.wait()
        assert job.state_detail == "Slurm:COMPLETED"

    with service("slurm://") as slurm:
        return _notice(count, run)


def submitit_notice(count):
    executor, command = _submitit()
    return _notice(count, lambda *words: executor.submit(command(list(words))).wait())


def psij_notice(count):
    executor, make = _psij_slurm()

    def run(*command):
        executor.submit(job := make(*command))
        job.wait()

    return _notice(min(count, 4), run)  # Each takes half a minute.


def _calls(work, names=("squeue", "sacct")):
    """Calls to these commands, counted by scripts that pass them on, and divided by what `work` returns."""
    Path("bin").mkdir()
    log = Path("calls").absolute()
    log.touch()
    for name in names:
        Path("bin", name).write_text(f'#!/bin/sh\necho >>{log}\nexec /usr/bin/{name} "$@"\n')
        Path("bin", name).chmod(0o755)
    os.environ["PATH"] = f"{Path('bin').absolute()}:{os.environ['PATH']}"
    with service("slurm://") as slurm:
        divisor = work(slurm, log)
    return len(log.read_text()) / divisor


def anyjob_idle_calls(count):
    def work(slurm, log):
        jobs = slurm.submit_many(_parked(count))
        jobs.wait(5)  # Finding out why they wait is an event.
        log.write_text("")
        return timed(lambda: jobs.wait(60)) / 60

    return _calls(work)


def anyjob_busy_calls(count):
    from anyjob import JobDescription

    naps = [JobDescription("sleep", arguments=[n % 7 / 2]) for n in range(count)]
    return _calls(lambda slurm, _: timed(lambda: slurm.submit_many(naps).wait()) / 60)


def anyjob_cancel_calls(count):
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


def anyjob_bytes_a_job(count):
    with service("slurm://") as slurm:
        tracemalloc.start()
        jobs = _tracked(slurm, count)
        return tracemalloc.get_traced_memory()[0] / len(jobs)


def anyjob_idle_percent(count):
    """Of one core, in the client's own process."""
    with service("slurm://") as slurm:
        (jobs := _tracked(slurm, count)).wait(5)
        start = time.process_time()
        return 100 / timed(lambda: jobs.wait(90)) * (time.process_time() - start)


def anyjob_tenfold(count):
    """Submit, status, cancel and wait, for `count` jobs against a tenth of them."""

    def life(count):
        with service("slurm://") as slurm:
            (jobs := _tracked(slurm, count)).cancel()
            jobs.wait()

    life(1)
    small = timed(lambda: life(count // 10))
    return timed(lambda: life(count)) / small


def _command(*argv):
    return timed(lambda: subprocess.run([sys.executable, *argv], check=True))


def anyjob_command(_):
    return _command("-m", "anyjob", "run", "--", "true")


def psij_import(_):
    return _command("-c", "import psij")


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](int(sys.argv[2]))), flush=True)
    os._exit(0)  # Some peers leave threads that would hold up the exit.
