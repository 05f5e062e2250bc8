"""What is particular to Slurm, on the test bed. Faults come from scripts in front of the real commands."""

import os
import re
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import GATE, TRUE, alive, command_line, ended, shell, until

import anyjob
from anyjob import Cause, State
from anyjob.conformance import clause, setting

pytestmark = pytest.mark.live
WITHOUT_CLUSTERS = (
    'for a; do shift; case $a in --clusters=*) ;; *) set -- "$@" "$a";; esac; done; exec /usr/bin/{0} "$@"'
)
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
        "SLURM_MPI_TYPE": "kept",
        "SLURM_SACK_SOCKET": "too",  # Where a site that has no MUNGE authenticates.
    }.items():
        monkeypatch.setenv(name, value)
    job = ended(slurm.submit(shell('echo "$SLURM_MPI_TYPE $SLURM_SACK_SOCKET $SLURM_CPU_BIND$SLURM_MEM_PER_NODE"')))
    assert (job.state_detail, job.stdout()) == ("Slurm:COMPLETED", "kept too \n")


def test_machines_are_chosen_where_options_must_come_first(slurm, monkeypatch):
    monkeypatch.setenv("POSIXLY_CORRECT", "1")
    assert slurm.submit(TRUE.replace(os="Linux", hold=True)).native_id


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
        job = service.submit(shell(f"{GATE}; exit 137"))
    Path("gate").touch()
    until(lambda: squeue(job, "State") == "FAILED")
    if accounting := setting("TESTBED_SLURM") == "accounting":
        sacct = ["sacct", "-PXoState,SubmitLine", f"-j{job.native_id}"]
        until(lambda: b"FAILED|sbatch" in subprocess.check_output(sacct))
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
    passing_on = 'echo "$*" >>{0}.calls; ' + WITHOUT_CLUSTERS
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


def test_a_job_that_is_forgotten_after_its_time_limit_has_that_cause(slurm, wrap):
    wrap(squeue=FORGETFUL, sacct=FORGETFUL)
    with anyjob.Service("slurm://", poll_interval="5s", absence_grace="1h") as service:
        job = ended(service.submit(shell("trap 'exit 0' TERM; sleep 300 & wait", wall_time="1m")))
    assert (job.state, job.info.cause) == (State.FAILED, Cause.TIME_LIMIT)


def test_one_unknown_id_does_not_keep_the_others_from_updating(slurm, wrap):
    real = slurm.submit(shell("sleep 1; exit 3"))
    wrap(sbatch="echo 64999997")
    assert [ended(slurm.submit(TRUE)).info.cause, ended(real).exit_code] == [Cause.UNDETERMINED, 3]


def test_the_schedulers_verdict_beats_a_clean_exit(slurm, wrap):
    wrap(squeue='/usr/bin/squeue "$@" | sed s/COMPLETED/OUT_OF_MEMORY/')
    assert (ended(job := slurm.submit(TRUE)).state, job.info.cause) == (State.FAILED, Cause.MEMORY_LIMIT)


def test_an_older_job_with_our_number_in_the_accounts_is_not_ours(slurm, wrap):
    row = "64999996|sbatch old.sh|COMPLETED|None|0:0|batch|n1|01:00:00|1|2|0|"
    wrap(
        sbatch="echo 64999996",
        sacct=f'for a; do case $a in --delim*) d=${{a#*=}};; esac; done; echo "{row.replace("|", "${d}")}"',
    )
    assert ended(slurm.submit(TRUE)).info.cause is Cause.UNDETERMINED


def test_a_job_that_ends_during_the_listing_has_its_real_result(slurm, wrap):
    wrap(squeue=": >listing; until [ -e ended ]; do sleep 0.1; done; sleep 1", sacct=FORGETFUL)
    job = slurm.submit(shell("until [ -e listing ]; do sleep 0.1; done; : >ended; exit 3"))
    assert ended(job).exit_code == 3


def test_files_that_show_up_late_are_waited_for(slurm, wrap, tmp_path):
    with anyjob.Service("slurm://", spool="spool") as service:
        job = service.submit(shell(f"{GATE}; echo late"))
    Path("gate").touch()
    until(lambda: squeue(job, "State") == "COMPLETED")
    hidden = {
        path: path.rename(tmp_path / path.name)
        for path in [*tmp_path.glob("spool/*/*.out"), *tmp_path.glob("spool/*/inbox/*")]
    }
    wrap(squeue=FORGETFUL, sacct=FORGETFUL)
    with anyjob.Service("slurm://", poll_interval="1s") as service:
        job = service.get_job(job.id)
        assert (job.wait(2), job.info.stale) == (False, True)
        (output, elsewhere), *records = hidden.items()
        for path, away in records:
            away.rename(path)
        assert ended(job).state is State.DONE
        threading.Timer(1, elsewhere.rename, [output]).start()
        assert job.stdout() == "late\n"


@pytest.mark.parametrize(
    "fault", ["echo 'Unable to contact slurm controller' >&2; exit 1", "echo garbage", "echo $$ >>hung; exec sleep 300"]
)
@clause("A4", "G5")
def test_a_status_command_that_misbehaves_fails_no_job(slurm, wrap, tmp_path, fault):
    wrap(squeue=f'[ ! -e mended ] || exec /usr/bin/squeue "$@"; {fault}')
    with anyjob.Service("slurm://", command_timeout="3s", absence_grace="1s") as service:
        job = service.submit(shell("exit 3"))
        until(lambda: job.info.stale)
        assert (job.wait(2), job.state) == (False, State.RUNNING)
        (tmp_path / "mended").touch()
        assert ended(job).exit_code == 3
    assert not any(alive(pid) for path in tmp_path.glob("hung") for pid in path.read_text().split())


def test_a_submit_is_retried_while_the_controller_is_down(slurm, wrap):
    down = "echo 'sbatch: error: Unable to contact slurm controller (connect failure)' >&2; exit 1"
    wrap(sbatch=f'mkdir once 2>/dev/null || exec /usr/bin/sbatch "$@"; {down}')
    assert ended(slurm.submit(TRUE)).state is State.DONE


def test_a_job_that_turns_up_after_it_was_given_up_does_not_run(slurm, wrap, tmp_path):
    stalled = "cat >script; printf '%s\\0' \"$@\" >options; echo 'Socket timed out' >&2; exit 1"
    wrap(sbatch=f'mkdir once 2>/dev/null || exec /usr/bin/sbatch "$@"; {stalled}')
    job = ended(slurm.submit(shell("echo ran >>tally; echo out", output="out")))
    late = subprocess.run("xargs -0 -a options /usr/bin/sbatch --wait <script", shell=True, capture_output=True)
    assert late.stdout.strip().isdigit()
    assert ((tmp_path / "tally").read_text(), job.stdout()) == ("ran\n", "out\n")


def test_many_jobs_and_a_loop_of_get_job_cost_few_calls(slurm, wrap, tmp_path):
    with anyjob.Service("slurm://") as service:
        jobs = [*service.submit_array(TRUE.replace(hold=True), range(70_000))[:1]]
        jobs += [service.submit(TRUE.replace(hold=True)) for _ in range(40)]
    wrap(squeue='echo "$*" >>calls; exec /usr/bin/squeue "$@"')
    with anyjob.Service("slurm://") as service:
        assert {service.get_job(job.id).info.message for job in jobs} == {"JobHeldUser"}
        calls = (tmp_path / "calls").read_text().splitlines()
        anyjob.cancel(service.list_jobs())
    assert len(calls) <= 20
    assert max(map(len, calls)) < 1000


def test_bookkeeping_leaves_few_files(slurm, tmp_path):
    assert slurm.submit_array(TRUE, range(100)).wait(150)
    slurm.close()
    assert sum(not path.is_dir() for path in (tmp_path / "store").rglob("*")) <= 7


def test_a_listed_job_whose_claim_was_voided_is_not_adopted(slurm, wrap):
    void = 'for a; do case $a in --output=*) log=${a#*=};; esac; done; ln -s void "${log%+*}+claim"'
    wrap(
        sbatch=f'mkdir once 2>/dev/null || exec /usr/bin/sbatch "$@"; {void}; /usr/bin/sbatch "$@" >/dev/null; kill $$'
    )
    assert ended(slurm.submit(TRUE)).state is State.DONE


@pytest.mark.parametrize("words", ["Slurm job queue full", "Slurm temporarily unable to accept job"])
def test_an_sbatch_that_waits_for_room_is_a_full_queue(slurm, wrap, words):
    full = f"echo 'sbatch: error: {words}, sleeping and retrying' >&2; exec sleep 3000"
    wrap(sbatch=f'case "$*" in *--array=0-3*) {full};; esac; exec /usr/bin/sbatch "$@"')
    with anyjob.Service("slurm://", command_timeout="1h") as service:
        assert [ended(job).state for job in service.submit_array(TRUE, range(4))] == [State.DONE] * 4


def test_a_refusal_of_an_array_is_read_to_its_last_word(slurm, wrap):
    wrap(sbatch="printf 'Invalid account' >&2; exit 1")  # As a site's own sbatch script might, with no line break.
    with pytest.raises(anyjob.BadParameter, match="Invalid account"):
        slurm.submit_array(TRUE, range(2))


def test_a_single_job_waits_out_the_timeout_for_room_only_once(slurm, wrap, tmp_path):
    full = "echo 'sbatch: error: Slurm job queue full, sleeping and retrying' >&2"
    wrap(
        sbatch=f"mkdir first 2>/dev/null && {{ {full}; exec sleep 300; }}\n"
        f"mkdir second 2>/dev/null && {{ trap ': >told; exit' TERM; {full}; while :; do sleep 0.1; done; }}\n"
        'exec /usr/bin/sbatch "$@"'
    )
    with anyjob.Service("slurm://", command_timeout="3s", poll_interval="1s") as service:
        assert ended(service.submit(TRUE)).state is State.DONE
    assert (tmp_path / "told").exists()  # A timeout would have sent SIGKILL.


def test_a_node_that_cannot_reach_the_spool_is_a_start_failure(slurm, wrap):
    elsewhere = 'for a; do shift; case $a in --output=*) a=--output=/no/where${a#*=};; esac; set -- "$@" "$a"; done'
    wrap(sbatch=f'{elsewhere}; exec /usr/bin/sbatch "$@"')
    job = ended(slurm.submit(TRUE))
    assert (job.info.cause, job.info.signal, "option `spool`" in job.info.message) == (Cause.START_FAILURE, None, True)


def test_a_job_stays_on_its_cluster_when_the_user_turns_to_another(slurm, monkeypatch):
    job = slurm.submit(TRUE.replace(hold=True))
    monkeypatch.setenv("SLURM_CLUSTERS", "another")
    assert (job.refresh().stale, job.info.message) == (False, "JobHeldUser")
    job.cancel()
    assert ended(job).state_detail == "Slurm:CANCELLED"


def test_a_cap_is_not_met_once_for_each_job(slurm, wrap, tmp_path):
    wrap(sbatch="echo >>calls; echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1")
    jobs = slurm.submit_many([TRUE.replace(name=f"job{number}") for number in range(300)])
    jobs.cancel()
    assert len((tmp_path / "calls").read_text()) < 20


def test_a_job_found_by_its_claim_keeps_its_cluster(slurm, wrap):
    wrap(
        sbatch=f"({WITHOUT_CLUSTERS.format('sbatch')}) >/dev/null; kill $$",
        squeue="until [ -e tally ]; do sleep 0.1; done",
        sacct=FORGETFUL,
    )
    job = ended(slurm.submit(shell("echo >>tally", native={"slurm": {"clusters": "testbed"}})))
    assert (job.state, job.native_id.endswith(";testbed")) == (State.DONE, True)
