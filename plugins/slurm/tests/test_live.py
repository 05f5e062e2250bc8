"""What is particular to Slurm, on the test bed. Faults come from scripts in front of the real commands."""

import os
import re
import subprocess
from datetime import timedelta

import pytest
from helpers import TRUE, command_line, ended, shell, until

import anyjob
from anyjob import Cause, State
from anyjob.conformance import setting

pytestmark = pytest.mark.live
FORGETFUL = "exit 0"


def squeue(job, field):
    command = ["/usr/bin/squeue", "-h", "-tall", f"-j{job.native_id}", f"-O{field}:0"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_a_program_runs_over_ssh_from_the_command_line(slurm):
    on = "--on=slurm+ssh://testbed-fish", f"-Ossh_config={setting('TESTBED_SSH_CONFIG')}"
    done = command_line("run", *on, "--", "sh", "-c", "echo $SLURM_JOB_USER $PWD; exit 4")
    assert (done.returncode, done.stdout, done.stderr) == (4, "anyjob-fish /home/anyjob-fish\n", "")


def test_an_unknown_queue_gets_slurms_own_words(slurm):
    done = command_line("run", "--on=slurm://", "-q", "nowhere", "true")
    assert re.fullmatch(r"anyjob: .*invalid partition specified: nowhere.*`sinfo` lists the queues\.\n", done.stderr)


def test_missing_commands_say_what_to_do(slurm, monkeypatch, tmp_path):
    (tmp_path / "only").mkdir()
    for name in "sh", "ln", "readlink":
        (tmp_path / "only" / name).symlink_to(f"/bin/{name}")
    monkeypatch.setenv("PATH", os.fspath(tmp_path / "only"))
    with pytest.raises(anyjob.NoSuccess, match=r"sbatch: No such file.*slurm\+ssh://HOST"):
        slurm.submit(TRUE)


def test_limits_are_recorded_as_asked(slurm):
    job = ended(slurm.submit(TRUE.replace(wall_time="30h", memory_per_node="24GB")))
    assert (job.info.wall_time, squeue(job, "MinMemory")) == (timedelta(hours=30), "22889M")


def test_alike_jobs_share_an_array(slurm):
    jobs = slurm.submit_many([shell(f"exit {n}", queue="debug" if n == 2 else None) for n in range(4)])
    assert len({job.native_id.partition("_")[0] for job in jobs}) == 2
    assert [(ended(job).exit_code, job.info.queue) for job in jobs] == [
        (0, "batch"),
        (1, "batch"),
        (2, "debug"),
        (3, "batch"),
    ]


def test_a_job_that_cannot_start_says_why(slurm):
    job = slurm.submit(TRUE.replace(queue="debug", wall_time="1h"))
    until(lambda: job.info.blocked)
    assert job.info.summary == "queued (PartitionTimeLimit)"


def test_a_spool_with_awkward_characters_works(slurm, tmp_path):
    with anyjob.Service("slurm://", spool=tmp_path / "it's 100%j é") as service:
        jobs = service.submit_many([shell("echo ok"), anyjob.JobDescription("/no/program")])
        assert [ended(jobs[0]).stdout(), ended(jobs[1]).info.cause] == ["ok\n", Cause.START_FAILURE]


def test_the_users_settings_and_an_enclosing_allocation_change_nothing(slurm, monkeypatch):
    settings = {"SQUEUE_PARTITION": "debug", "SQUEUE_FORMAT": "%j", "SLURM_TIME_FORMAT": "relative", "SBATCH_WAIT": "1"}
    for name, value in {
        **settings,
        "SLURM_CPU_BIND": "mask_cpu:0x8",
        "SLURM_MEM_PER_NODE": "1",
        "MINE": "kept",
    }.items():
        monkeypatch.setenv(name, value)
    job = ended(slurm.submit(shell('echo "$MINE $SLURM_CPU_BIND$SLURM_MEM_PER_NODE"')))
    assert (job.state_detail, job.stdout()) == ("Slurm:COMPLETED", "kept \n")


def test_a_memory_kill_is_told_from_the_log(slurm):
    job = slurm.submit(shell("perl -e '$x = 1 x 3e8; sleep 120'; exit 0", memory_per_node="50MiB"))
    assert (ended(job).state, job.info.cause) == (State.FAILED, Cause.MEMORY_LIMIT)


def test_results_survive_the_controller_forgetting(slurm, wrap, caplog):
    wrap(squeue=FORGETFUL)
    with anyjob.Service("slurm://", poll_interval="1s") as service:
        jobs = service.submit_many([TRUE, shell("exit 137"), shell("kill -9 $$"), anyjob.JobDescription("/no/program")])
        assert jobs.wait(60)
    assert [(job.info.cause, job.exit_code, job.info.signal) for job in jobs] == [
        (None, 0, None),
        (Cause.EXIT_CODE, 137, None),
        (Cause.SIGNAL, None, 9),
        (Cause.START_FAILURE, None, None),
    ]
    assert not caplog.text


def test_accounting_gives_the_verdict_where_there_is_any(slurm, wrap):
    with anyjob.Service("slurm://") as service:
        job = service.submit(shell("exit 137"))
    until(lambda: squeue(job, "State") == "FAILED")
    if accounting := setting("TESTBED_SLURM") == "accounting":
        until(lambda: b"FAILED" in subprocess.check_output(["sacct", "-X", f"-j{job.native_id}"]))
    wrap(squeue=FORGETFUL)
    found = slurm.get_job(job.id)
    assert (found.state, found.exit_code, found.state_detail) == (State.FAILED, 137, "Slurm:FAILED" * accounting)


def test_a_job_that_leaves_no_trace_is_not_done(slurm, wrap):
    wrap(sbatch="echo 64999998")
    assert (ended(job := slurm.submit(TRUE)).state, job.info.cause) == (State.FAILED, Cause.UNDETERMINED)


def test_another_jobs_number_is_not_taken_for_ours(slurm, wrap):
    other = slurm.submit(shell("sleep 300"))
    wrap(sbatch=f"echo {other.native_id}")
    with anyjob.Service("slurm://") as service:
        job = service.submit(TRUE)
        until(lambda: job.refresh().stale)
        job.cancel()
        assert ended(job).state is State.CANCELED
    assert squeue(other, "State") in ("PENDING", "RUNNING")


@pytest.mark.parametrize("created", [True, False])
def test_a_submit_that_times_out_runs_once(slurm, wrap, tmp_path, created):
    first = '/usr/bin/sbatch "$@" >/dev/null' if created else "cat >/dev/null"
    wrap(
        sbatch=f'mkdir once 2>/dev/null || exec /usr/bin/sbatch "$@"\n{first}\n'
        "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
    )
    jobs = slurm.submit_many([shell("echo $ANYJOB_INDEX >>tally")] * 2)
    assert [ended(job).state for job in jobs] == [State.DONE] * 2
    assert sorted((tmp_path / "tally").read_text().split()) == ["0", "1"]


def test_the_cluster_that_sbatch_names_is_used(slurm, wrap, tmp_path):
    passing_on = (
        'echo "$*" >>{0}.calls\n'
        'for a; do shift; case $a in --clusters=*) ;; *) set -- "$@" "$a";; esac; done; exec /usr/bin/{0} "$@"'
    )
    wrap(
        sbatch='echo "$(/usr/bin/sbatch "$@");far"',
        squeue="echo 'CLUSTER: far'; " + passing_on.format("squeue"),
        scancel=passing_on.format("scancel"),
    )
    jobs = slurm.submit_many([shell("echo up; sleep 300")] * 2)
    until(lambda: all(job.stdout() for job in jobs))
    jobs.cancel()
    assert [(ended(job).native_id[-6:], job.state_detail) for job in jobs] == [
        (f"_{n};far", "Slurm:CANCELLED") for n in (0, 1)
    ]
    assert all("--clusters=far" in line for path in tmp_path.glob("*.calls") for line in path.read_text().splitlines())
