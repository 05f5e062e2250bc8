import os
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from helpers import TRUE, alive, ended, mpi_program, shell, until

import anyjob
from anyjob import Cause, JobDescription, Phase, State
from anyjob._runtime.engine import Engine
from anyjob_local.host import tree
from anyjob_local.link import Link


@pytest.fixture
def local():
    with anyjob.Service(cancel_on_exit=True, poll_interval="1s") as service:
        yield service


def printed(job):
    return until(job.stdout).split()


def test_each_job_gets_the_clients_variables_and_directory_of_the_moment(local, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "64")
    monkeypatch.setenv("odd.name", "kept")
    for value in "1", "2":
        monkeypatch.setenv("VALUE", value)
        (tmp_path / value).mkdir()
        monkeypatch.chdir(tmp_path / value)
        lines = ended(local.submit(JobDescription("env"))).stdout().splitlines()
        assert {f"VALUE={value}", f"PWD={tmp_path / value}", "odd.name=kept"} <= set(lines)
        assert "SLURM_CPUS_PER_TASK=64" not in lines


def test_bulk_work_runs_a_job_on_each_core(local):
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    jobs = local.submit_many([shell("sleep 300")] * (cores + 2))
    until(lambda: sum(job.info.phase is Phase.EXECUTING for job in jobs) == cores)
    assert [job.refresh().phase for job in jobs[cores:]] == [Phase.QUEUED] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and /proc")
def test_cancel_finds_daemons_and_processes_without_our_variables(local):
    job = local.submit(
        shell("echo $(setsid sh -c 'sleep 300 >/dev/null & echo $!') $(env -i /bin/sleep 300 >&2 & echo $!); sleep 300")
    )
    strays = printed(job)
    assert [alive(pid) for pid in strays] == [True, True]
    job.cancel()
    assert ended(job).state is State.CANCELED
    assert [alive(pid) for pid in strays] == [False, False]


def test_the_tree_can_be_read_from_ps_as_on_a_system_without_proc(local, monkeypatch):
    monkeypatch.setattr(tree, "_from_proc", tree._from_ps)
    job = local.submit(shell("sleep 300 & echo $$ $!; wait"))
    leader, child = map(int, printed(job))
    assert {process.pid for process in tree.Snapshot().family("none", leader)} == {leader, child}


def test_a_job_whose_runner_is_killed_is_not_called_done(local):
    running, queued = local.submit_many([shell("echo $PPID $$; exec sleep 300")] * 2, slot_limit=1)
    runner, program = map(int, printed(running))
    os.kill(runner, signal.SIGKILL)
    assert ended(queued).info.cause is Cause.UNDETERMINED
    until(lambda: running.state_detail == "Process:ORPHANED")
    assert ended(local.submit(TRUE)).state is State.DONE
    running.cancel()
    assert (ended(running).state, alive(program)) == (State.CANCELED, False)


def test_a_dead_runner_whose_pipe_was_purged_is_not_taken_for_alive(local):
    job = local.submit(shell("echo $PPID $$; exec sleep 300"))
    runner, program = map(int, printed(job))
    os.kill(runner, signal.SIGKILL)
    (pipe,) = Path(os.environ["ANYJOB_HOME"]).rglob("*+pipe")
    pipe.unlink()
    job.cancel()
    assert (ended(job).state, alive(program)) == (State.CANCELED, False)


def test_a_job_that_kills_its_own_group_harms_no_other(local):
    jobs = local.submit_many([shell("kill -9 0"), TRUE], slot_limit=1)
    assert [ended(job).info.signal for job in jobs] == [9, None]


def test_the_runner_goes_once_its_client_and_jobs_have(local):
    (runner,) = printed(ended(local.submit(shell("echo $PPID"))))
    local.close()
    until(lambda: not alive(runner))


def test_usage_is_reported(local):
    info = ended(local.submit(JobDescription(sys.executable, arguments=["-c", "b'x' * (200 << 20)"]))).info
    assert info.peak_memory > 200 << 20
    assert info.cpu_time
    assert info.started <= info.finished
    assert info.machines == (os.uname().nodename,)


def test_a_waiting_job_does_not_show_an_old_files_text(local, tmp_path):
    (tmp_path / "out").write_text("old")
    jobs = local.submit_many([shell("sleep 300"), TRUE.replace(output=tmp_path / "out")], slot_limit=1)
    assert jobs[1].stdout() == ""


def test_a_missing_python_says_what_to_do():
    with anyjob.Service(python="/no/python") as service, pytest.raises(anyjob.NoSuccess, match="option `python`"):
        service.submit(TRUE)


@pytest.mark.live
@pytest.mark.parametrize("processes", [3, (3, 3 + os.cpu_count())])
def test_a_real_mpi_program(local, processes):
    job = ended(local.submit(mpi_program(processes=processes)))
    size = 3 if processes == 3 else max(3, len(os.sched_getaffinity(0)))
    assert set(job.stdout().split()) == {f"{rank}/{size}/{sum(range(size))}" for rank in range(size)}


def test_priority_is_a_nice_value(local):
    job = local.submit(shell("until [ $(nice) = 19 ]; do sleep 0.1; done", priority=-18))
    job.alter(priority=-19)
    assert (ended(job).state, job.info.priority) == (State.DONE, -19)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may")
def test_only_root_raises_the_priority(local):
    with pytest.raises(anyjob.PermissionDenied, match="only root"):
        local.submit(TRUE.replace(priority=1))


def test_time_spent_suspended_does_not_count(local):
    job = local.submit(shell("sleep 300", wall_time="3s"))
    job.suspend()
    assert job.wait(3.5) is False
    job.resume()
    assert ended(job).info.cause is Cause.TIME_LIMIT


def test_a_failure_runs_down_a_long_chain(local):
    jobs = [local.submit(TRUE.replace(hold=True))]
    for _ in range(1200):
        jobs.append(local.submit(TRUE.replace(after=jobs[-1])))
    jobs[0].cancel()
    assert {ended(job).info.cause for job in jobs[1:]} == {Cause.DEPENDENCY}


def test_naming_a_job_twice_harms_no_other(local):
    other, held = local.submit(shell("sleep 1")), local.submit(TRUE.replace(hold=True))
    anyjob.cancel([held, held])
    assert [ended(held).state, ended(other).state] == [State.CANCELED, State.DONE]


def test_jobs_that_a_dying_runner_had_started_are_not_sent_again(local, tmp_path):
    ended(local.submit(TRUE))
    task = shell('[ $ANYJOB_INDEX != 0 ] || kill -9 $PPID; echo $ANYJOB_INDEX >>"$1"', tmp_path / "tally")
    assert local.submit_array(task, range(16), slot_limit=16).wait(60)
    ran = (tmp_path / "tally").read_text().split()
    assert len(ran) == len(set(ran))


def test_an_interrupt_while_the_log_is_read_loses_no_result(local, monkeypatch):
    with anyjob.Service() as first:
        array_id = first.submit_array(shell("sleep 0.2"), range(4)).id
    assert ended(local.submit(TRUE.replace(after=[array_id]))).state is State.DONE
    for journal in Path(os.environ["ANYJOB_HOME"]).glob("journal/*/*"):
        journal.write_text("".join(line for line in journal.read_text().splitlines(True) if " ended " not in line))
    with anyjob.Service() as later:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(Link, "_take", mock.Mock(side_effect=[KeyboardInterrupt, *[None] * 99]))
            patch.setattr(Engine, "_keep_tracking", mock.Mock())
            later.get_array(array_id)
        assert {ended(job).state for job in later.get_array(array_id)} == {State.DONE}
