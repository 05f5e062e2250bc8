"""What is particular to PBS, on a server with the queues and resources that the README lists."""

import asyncio
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import GATE, TRUE, command_line, ended, put_on_path, shell, until

import anyjob
import anyjob.aio
from anyjob import Cause, Phase, State

pytestmark = pytest.mark.live


@pytest.fixture
def either(tmp_path, monkeypatch):
    if os.environ["TESTBED_PBS"] != "pbs://":
        pytest.skip("these tests need PBS's commands on this machine")
    monkeypatch.chdir(tmp_path)
    with anyjob.Service("pbs://", cancel_on_exit=True, poll_interval="2s", absence_grace="3s") as service:
        yield service


@pytest.fixture
def pbs(either):
    if os.environ.get("TESTBED_PBS_TORQUE"):
        pytest.skip("this test is for OpenPBS")
    return either


@pytest.fixture
def wrap(monkeypatch, tmp_path):
    """Puts scripts in front of PBS's commands. In them, $real is the real one."""
    return lambda **scripts: put_on_path(
        monkeypatch, tmp_path, **{name: f"real={shutil.which(name)}\n{script}" for name, script in scripts.items()}
    )


def run(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def executing(job):
    until(lambda: "ready" in job.stdout())
    return job


def test_an_unknown_queue_gets_the_servers_own_words(pbs):
    done = command_line("run", "--on=pbs://", "-q", "nowhere", "true")
    assert done.stderr == "anyjob: qsub: Unknown queue. `qstat -Q` lists the queues.\n"


def test_resources_are_recorded_as_asked(pbs):
    asked = {"processes": 2, "threads_per_process": 2, "category": "self", "memory_per_node": "1GB", "project": "p q"}
    job = pbs.submit(TRUE.replace(gpus_per_node=1, resources={"widgets": 2}, hold=True, **asked))
    listed = run("qstat", "-fw", job.native_id)
    assert "select = 1:ncpus=4:mpiprocs=2:ompthreads=2:mem=976563kb:ngpus=1:widgets=2\n" in listed
    assert "Account_Name = p q\n" in listed
    job.release()
    assert ended(job).state is State.DONE


def test_the_clients_variables_arrive_whole_and_are_not_shown_to_others(pbs, monkeypatch):
    monkeypatch.setenv("ODD", odd := 'it\'s "a\\b",c=d\n    job_state = F')
    for name in "PBS_JOBID", "PBS_ARRAY_INDEX", "NCPUS":
        monkeypatch.setenv(name, "77")
    job = pbs.submit(shell('printf %s "$ODD|$PATH|$NCPUS|$PBS_ARRAY_INDEX"', hold=True, project="a\n    job_state = F"))
    assert "ODD" not in run("qstat", "-fw", job.native_id)
    assert job.refresh().phase is Phase.HELD
    job.release()
    assert ended(job).stdout() == f"{odd}|{os.environ['PATH']}|1|"


def test_times_do_not_depend_on_the_time_zone(pbs, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    start = datetime.now(UTC) + timedelta(seconds=3)
    job = ended(pbs.submit(shell("echo $TZ", start_time=start)))
    assert (job.stdout(), timedelta(seconds=-1) < job.info.started - start < timedelta(hours=1)) == (
        "Asia/Tokyo\n",
        True,
    )


def test_a_job_that_can_never_run_says_why(pbs):
    job = pbs.submit(TRUE.replace(threads_per_process=9999))
    until(lambda: job.info.blocked)
    assert "Insufficient amount of resource: ncpus" in job.info.message


def test_a_memory_kill_is_the_cause(pbs):
    job = pbs.submit(shell("perl -e '$x = 1 x 2e8; sleep 120'", memory_per_node="50MiB"))
    assert (ended(job).info.cause, "exceeded limit" in job.info.message) == (Cause.MEMORY_LIMIT, True)


def test_an_array_is_held_and_altered_as_a_whole(pbs):
    jobs = pbs.submit_array(TRUE.replace(queue="stopped"), range(5, 8))
    assert len({job.native_id.partition("[")[0] for job in jobs}) == 1
    with pytest.raises(anyjob.NotSupported, match="whole array"):
        jobs[0].hold()
    jobs.hold()
    jobs.alter(queue="short", wall_time="5m")
    assert {(job.info.phase, job.info.queue, job.info.wall_time.seconds) for job in jobs} == {
        (Phase.HELD, "short", 300)
    }
    jobs.release()
    assert [ended(job).state for job in jobs] == [State.DONE] * 3


def test_an_arrays_slot_limit_holds_without_the_client(pbs):
    jobs = pbs.submit_array(TRUE.replace(hold=True), range(9), slot_limit=2)
    assert "max_run_subjobs = 2\n" in run("qstat", "-fw", jobs[8].native_id.replace("[8]", "[]"))


def test_tasks_that_must_not_be_rerun_go_out_singly_within_their_limit(pbs):
    jobs = pbs.submit_array(shell(GATE, rerunnable=False), range(3), slot_limit=2)
    assert [job.state for job in jobs] == [State.RUNNING, State.RUNNING, State.NEW]
    Path("gate").touch()
    assert [ended(job).state for job in jobs] == [State.DONE] * 3


def test_a_follower_of_one_task_does_not_mind_another_failing(pbs):
    tasks = pbs.submit_array(shell(f"{GATE}; exit $ANYJOB_INDEX"), range(2))
    followers = [pbs.submit(TRUE.replace(after=[task])) for task in tasks]
    Path("gate").touch()
    assert [ended(job).info.cause for job in followers] == [None, Cause.DEPENDENCY]


def test_the_follower_of_a_deleted_job_does_not_hang(pbs):
    first = pbs.submit(TRUE.replace(hold=True))
    follower = pbs.submit(TRUE.replace(after=[first]))
    run("qdel", "-x", first.native_id)
    assert ended(follower).info.cause is Cause.DEPENDENCY


def test_a_native_dependency_ends_a_job_only_once_it_cannot_be_met(pbs):
    running, held = executing(pbs.submit(shell(f"echo ready; {GATE}"))), pbs.submit(TRUE.replace(hold=True))
    follower = pbs.submit(TRUE.replace(native={"pbs": {"-W depend": f"afterany:{running.native_id}:{held.native_id}"}}))
    running.cancel()
    ended(running)
    assert follower.refresh().phase is Phase.QUEUED
    held.cancel()
    assert ended(follower).info.cause is Cause.DEPENDENCY


@pytest.mark.skipif(os.environ.get("TESTBED_PBS_HISTORY") != "on", reason="the server keeps no history")
def test_the_waiting_tasks_of_a_dropped_array_share_its_fate(pbs):
    tasks = pbs.submit_array(shell(f"echo ready; [ $ANYJOB_INDEX = 0 ] || {{ {GATE}; }}"), range(3), slot_limit=1)
    failing = pbs.submit(shell("exit 1", hold=True))
    followers = pbs.submit_array(TRUE.replace(native={"pbs": {"-W depend": f"afterok:{failing.native_id}"}}), range(2))
    failing.release()
    run("qdel", executing(tasks[1]).native_id.replace("[1]", "[]"))
    assert [ended(job).state for job in tasks] == [State.DONE, State.CANCELED, State.CANCELED]
    assert [ended(job).info.cause for job in followers] == [Cause.DEPENDENCY] * 2


def test_a_job_has_the_users_umask_and_its_kept_output_is_private(pbs, tmp_path):
    before = os.umask(0o002)
    try:
        with anyjob.Service("pbs://", spool=tmp_path / "spool") as service:
            ended(service.submit(shell("touch made; echo ok", error="named")))
    finally:
        os.umask(before)
    paths = Path("made"), Path("named"), *tmp_path.glob("spool/*/*.out")
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o664, 0o664, 0o600]


def test_a_predecessor_may_end_while_its_follower_is_submitted(pbs, wrap):
    first = executing(pbs.submit(shell(f"echo ready; {GATE}")))
    # qdel -x stands for a server without history.
    gone = f"until ! qstat {first.native_id}; do sleep 0.1; done; qdel -x {first.native_id}"
    wrap(qsub=f'{{ touch gate; {gone}; }} >/dev/null 2>&1; exec "$real" "$@"')
    assert ended(pbs.submit(TRUE.replace(after=[first]))).state is State.DONE


def test_a_cap_on_queued_jobs_is_waited_out(pbs):
    jobs = pbs.submit_array(TRUE.replace(queue="capped"), range(5))
    assert [ended(job).state for job in jobs] == [State.DONE] * 5


def test_a_lost_answer_of_qsub_is_found(pbs, wrap):
    wrap(qsub='"$real" "$@" >>ids; echo "qsub: End of File" >&2; exit 1')
    job = pbs.submit(TRUE.replace(hold=True))
    assert Path("ids").read_text().split() == [job.native_id]


def test_the_owner_may_shorten_a_running_job_and_not_lengthen_it(pbs):
    job = executing(pbs.submit(shell(f"echo ready; {GATE}", wall_time="10m")))
    job.alter(wall_time="5m")
    with pytest.raises(anyjob.PermissionDenied):
        job.alter(wall_time="20m")
    assert job.refresh().wall_time == timedelta(minutes=5)


def test_a_large_array_takes_few_commands(pbs, wrap):
    wrap(**dict.fromkeys(["qsub", "qstat", "qdel"], 'echo "${0##*/} $#" >>calls; exec "$real" "$@"'))
    jobs = pbs.submit_array(TRUE.replace(hold=True), range(1000))
    jobs.cancel()
    assert jobs.wait(60)
    calls = Path("calls").read_text().splitlines()
    assert ({job.state for job in jobs}, calls.count("qdel 1"), len(calls) < 20) == ({State.CANCELED}, 1, True)


def test_different_jobs_keep_their_own_controls(pbs):
    first, second = pbs.submit_many([shell(f"echo {n}", hold=True) for n in range(2)])
    second.release()
    assert (ended(second).state, first.refresh().phase) == (State.DONE, Phase.HELD)


def test_jobs_that_were_submitted_one_by_one_are_no_array(pbs):
    async def submit():
        async with anyjob.aio.Service("pbs://", cancel_on_exit=True) as service:
            jobs = await asyncio.gather(*(service.submit(TRUE.replace(hold=True)) for _ in range(10)))
            return [job.native_id for job in jobs]

    assert not [native_id for native_id in asyncio.run(submit()) if "[" in native_id]


def test_an_array_is_split_for_a_queue_that_takes_none_so_large(either):
    jobs = either.submit_array(shell("echo $ANYJOB_INDEX", queue="narrow"), range(7))
    assert [ended(job).stdout() for job in jobs] == [f"{n}\n" for n in range(7)]


def test_the_last_task_of_a_large_array_is_known_at_once(either):
    jobs = either.submit_array(TRUE.replace(hold=True), range(400))
    jobs[-1].cancel()
    assert (ended(jobs[-1]).state, jobs[-2].refresh().phase) == (State.CANCELED, Phase.HELD)
    array = jobs[0].native_id.replace("[0]", "[]")
    listed = dict(re.findall(r"\[(39[89])\].* (\w) \w+ *$", run("qstat", "-t", array), re.MULTILINE))
    assert (listed["398"] in "HQ", listed.get("399", "C") in "CX") == (True, True)


def test_the_follower_of_a_large_array_that_is_canceled_does_not_hang(either):
    jobs = either.submit_array(TRUE.replace(hold=True), range(60))
    follower = either.submit(TRUE.replace(after=[jobs]))
    jobs.cancel()
    assert ended(follower).info.cause is Cause.DEPENDENCY
    assert {ended(job).state for job in jobs} == {State.CANCELED}


def test_a_job_runs_in_its_reservation(pbs):
    made = pbs.reservations.request(duration="2m", slots=1, name="mine")
    try:
        job = ended(pbs.submit(TRUE.replace(reservation=made.name, wall_time="20s")))
        assert (job.state, job.info.queue, made.native["Reserve_Name"]) == (State.DONE, made.name, "mine")
    finally:
        pbs.reservations.terminate(made)
    with pytest.raises(anyjob.NoSuccess, match="DENIED"):
        pbs.reservations.request(duration="2m", slots=9999)


def test_queues_show_their_limits(pbs):
    queues = {queue.name: queue[1:] for queue in pbs.monitor.queues()}
    assert queues["short"] == (timedelta(minutes=10), 4, False)
    assert queues["workq"] == (anyjob.NO_LIMIT, anyjob.NO_LIMIT, True)


def test_a_job_submitted_by_hand_is_followed_by_its_number(pbs):
    number = run("qsub", "-h", "--", "/bin/true").partition(".")[0]
    job = pbs.get_job(f"[pbs://]-[{number}]")
    assert job.info.phase is Phase.HELD
    job.cancel()
    assert ended(job).state is State.CANCELED
    with pytest.raises(anyjob.DoesNotExist):
        pbs.get_job("[pbs://]-[workq]")


def test_an_awkward_spool_works_and_is_left_tidy(pbs, tmp_path):
    with anyjob.Service("pbs://", spool=(spool := tmp_path / "it's me@home, 100%")) as service:
        assert ended(service.submit(shell("echo ok"))).stdout() == "ok\n"
        assert [path.suffix for path in spool.glob("*/*") if path.is_file()] == [".out"]
        assert ended(service.submit(anyjob.JobDescription("/no/program"))).info.cause is Cause.START_FAILURE
