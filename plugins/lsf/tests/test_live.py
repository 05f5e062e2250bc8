"""What is particular to LSF, on a real cluster. The README says which queues it needs."""

import shutil
import subprocess
import time
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import GATE, TRUE, ended, shell, until

import anyjob
from anyjob import NO_LIMIT, Cause, Phase, State

pytestmark = pytest.mark.live


def running(lsf, script="", **fields):
    job = lsf.submit(shell(f"{script}\n: >ready; sleep 300", **fields))
    until(Path("ready").exists)
    return job


def counting(wrap, *commands):
    wrap(**{name: f'echo {name} "$@" >>{Path.cwd()}/calls; exec {shutil.which(name)} "$@"' for name in commands})
    return lambda: Path("calls").read_text().splitlines()


@pytest.mark.parametrize("script", ["", "trap 'exit 0' INT"])
def test_somebody_elses_bkill_is_a_cancel_even_if_the_program_exits_cleanly(lsf, script):
    job = running(lsf, script)
    subprocess.run(["bkill", job.native_id], check=True)
    assert ended(job).info.cause is Cause.CANCELED_BY_USER


@pytest.mark.parametrize("code", [0, 5])
def test_a_job_that_looks_ended_while_it_is_requeued_is_not(lsf, code):
    job = running(lsf, f"[ -e ready ] && exit 7; trap 'exit {code}' INT")
    subprocess.run(["brequeue", job.native_id], check=True)
    until(lambda: job.refresh().state.final)
    assert (job.exit_code, job.info.attempts) == (7, 2)


def test_without_bhist_results_still_arrive(lsf, wrap):
    wrap(bhist="echo 'Cannot open lsb.events' >&2; exit 255")
    job = running(lsf)
    with pytest.raises(anyjob.NotSupported, match="bhist"):
        job.requeue()
    job.cancel()
    assert (ended(job).state, ended(lsf.submit(shell("exit 4"))).exit_code) == (State.CANCELED, 4)


@pytest.mark.parametrize("history", [True, False])
def test_a_job_that_lsf_has_forgotten_keeps_its_result(lsf, wrap, history):
    wrap(bjobs='for last do :; done; echo "Job <$last> is not found" >&2; exit 255')
    if not history:
        wrap(bhist="exit 255")
    with anyjob.Service("lsf://", absence_grace="60s", poll_interval="1s") as service:
        assert ended(service.submit(shell("exit 9"))).exit_code == 9


def test_no_follower_starts_early(lsf):
    first = lsf.submit(TRUE.replace(hold=True))
    followers = []
    for _ in range(6):  # Over more than one of the scheduler's turns.
        followers.append(lsf.submit(TRUE.replace(after=[first])))
        time.sleep(0.4)
    assert {job.refresh().state_detail for job in followers} == {"LSF:PEND"}
    assert all(job.native_id.isdigit() for job in followers)
    followers[0].hold()
    assert followers[0].info.phase is Phase.HELD


def test_a_dependency_that_can_never_be_met_is_removed(lsf):
    failed = ended(lsf.submit(shell("exit 1")))
    job = ended(lsf.submit(TRUE.replace(native={"lsf": {"w": f"done({failed.native_id})"}})))
    assert job.info.cause is Cause.DEPENDENCY
    until(lambda: "EXIT" in subprocess.getoutput(f"bjobs {job.native_id}"))


def test_the_slot_limit_of_separate_jobs_can_be_raised(lsf):
    jobs = lsf.submit_many([shell(GATE, name=name) for name in "abcd"], slot_limit=1)
    until(lambda: jobs[0].refresh().phase is Phase.EXECUTING)
    jobs.set_slot_limit(3)
    until(lambda: jobs[2].refresh().phase is Phase.EXECUTING)
    assert not jobs[3].wait(3)
    assert [job.refresh().phase for job in jobs] == [Phase.EXECUTING] * 3 + [Phase.QUEUED]


def test_a_long_line_holds_no_directive_or_marker(lsf):
    text = f"{' ' * 1000}#BSUB -H #" * 100
    texts = [text, "# LSBATCH: End user input", "_USER_SCRIPT_", "# LSB_EDATA"]
    job = ended(lsf.submit(shell('printf "%s\n" "$@"', *texts)))
    assert job.stdout().splitlines() == texts


def test_odd_text_in_the_listing_changes_no_status(lsf):
    job = lsf.submit(TRUE.replace(hold=True, name="a>, Status <DONE>, Queue <x>, Command <#!", project="é;>"))
    assert job.refresh().phase is Phase.HELD
    subprocess.run([b"bmod", b"-J", b"\xff\xfe", job.native_id], check=True)
    assert (job.refresh().phase, job.info.queue) == (Phase.HELD, "normal")


def test_the_users_settings_change_nothing(lsf, monkeypatch):
    for name, value in {"BSUB_QUIET": "1", "LSB_BJOBS_FORMAT": "jobid", "TZ": "XXX-9", "LSB_JOBINDEX": "5"}.items():
        monkeypatch.setenv(name, value)
    with anyjob.Service("lsf://") as service:
        job = ended(service.submit(shell('echo "$TZ $LSB_JOBINDEX"')))
        assert job.stdout() == "XXX-9 0\n"
    assert abs(job.info.finished.timestamp() - time.time()) < 600


def test_a_thousand_jobs_take_a_few_commands(lsf, wrap):
    calls = counting(wrap, "bsub", "bkill")
    with anyjob.Service("lsf://", cancel_on_exit=True) as service:
        jobs = service.submit_many([shell(f"echo {n}", hold=True) for n in range(1000)])
        anyjob.cancel(jobs[:100])
        assert anyjob.wait(jobs[:100], 90)
        assert {job.info.phase for job in jobs[100:]} == {Phase.HELD}
        jobs.cancel()
        assert jobs.wait(90)
    assert {job.state for job in jobs} == {State.CANCELED}
    assert [call.split()[0] for call in calls()] == ["bsub", "bkill", "bkill"]
    assert calls()[2] == f"bkill {jobs[0].native_id.partition('[')[0]}"


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"queue": "nosuch"}, anyjob.BadParameter),
        ({"queue": "closed"}, anyjob.PermissionDenied),
        ({"queue": "short", "wall_time": "1h"}, anyjob.BadParameter),
        ({"resources": {"nosuch": 1}}, anyjob.BadParameter),
        ({"name": "x" * 5000}, anyjob.BadParameter),
        ({"native": {"lsf": {"nosuch": True}}}, anyjob.BadParameter),
        ({"reservation": "r"}, (anyjob.NotSupported, anyjob.BadParameter)),
    ],
)
def test_refusals(lsf, fields, error):
    with pytest.raises(error):
        lsf.submit(TRUE.replace(**fields))


def test_a_stopped_queue_blocks_a_job_until_it_is_moved(lsf):
    job = lsf.submit(TRUE.replace(queue="stopped", memory_per_node="100MiB"))
    until(lambda: job.refresh().blocked)
    assert "inactivated" in job.info.message
    job.alter(queue="normal")
    assert (ended(job).state, job.info.queue) == (State.DONE, "normal")


def test_a_job_that_no_host_could_hold_is_blocked(lsf):
    machines = lsf.monitor.machines()
    wishes = {"memory_per_node": "1500GiB"}, {"nodes": len(machines) + 1}
    for job in [lsf.submit(TRUE.replace(**fields)) for fields in wishes]:
        until(lambda job=job: job.refresh().blocked)
        assert "larger hosts" in job.info.message


def test_queues(lsf):
    queues = {queue.name: queue[1:] for queue in lsf.monitor.queues()}
    assert (queues["short"], queues["normal"]) == ((timedelta(minutes=30), 4, False), (NO_LIMIT, NO_LIMIT, True))
