"""Where HTCondor's own ways could mislead."""

import os
import subprocess
from pathlib import Path

import pytest
from helpers import GATE, TRUE, ended, python, shell, until

import anyjob
from anyjob import Cause, JobDescription, Phase, State

pytestmark = pytest.mark.live


def native(**commands):
    return {"native": {"condor": commands}}


def running(service, script="", **fields):
    job = service.submit(shell(f"{script}\necho ready; sleep 300 & wait", **fields))
    until(lambda: job.stdout() and job.refresh().phase is Phase.EXECUTING)
    return job


def abandoned(script):
    """The id of a job whose client has gone."""
    submit = "anyjob.Service('condor://').submit(anyjob.JobDescription('sh', arguments=['-c', sys.argv[1]]))"
    return python(f"import anyjob, sys; print({submit}.id)", script).stdout.strip()


def test_resources_and_labels_reach_the_job_ad(condor, tool):
    wishes = {"processes": 2, "threads_per_process": 3, "category": "self", "memory_per_node": "1GB", "nodes": 1}
    labels = {"name": "it's $(x), é = 1", "project": "physics", "resources": {"Widgets": 2}, "gpus_per_node": 2}
    job = condor.submit(shell("true", hold=True, **wishes, **labels, **native(request_disk="2M", **{"+Mine": '"a"'})))
    attributes = "RequestCpus RequestMemory RequestGpus RequestWidgets RequestDisk AcctGroup Mine JobBatchName"
    assert tool("condor_q", job.native_id, "-af", *attributes.split()) == "6 954 2 2 2048 physics a it's $(x), é = 1\n"


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        (native(stream_outptu=True), anyjob.BadParameter, "stream_outptu.*typo"),
        (native(requirements="(("), anyjob.BadParameter, "Parse error"),
        ({"resources": {"Memory": 1}, "memory_per_node": "1GB"}, anyjob.BadParameter, "with `memory_per_node`"),
        ({"project": "closed"}, anyjob.PermissionDenied, "That project has ended"),
    ],
)
def test_refusals_come_at_once_with_their_reason(condor, fields, error, words):
    with pytest.raises(error, match=words):
        condor.submit(shell("true", **fields))


def test_a_time_limit_is_refused_by_a_version_that_would_ignore_it(condor, wrap):
    wrap(condor_submit='sed "s/version < 9.7/version < 99.7/" | "$real" "$@"')
    with pytest.raises(anyjob.NotSupported, match=r"wall_time needs HTCondor 9\.7"):
        condor.submit(shell("true", wall_time="1h"))
    assert condor.submit(shell("true", hold=True)).native_id


def test_only_the_users_commands_are_taken_for_typos(condor, wrap):
    wrap(condor_submit='{ echo retired_command = 1; cat; } | "$real" "$@"')
    assert condor.submit(shell("true", hold=True, **native(request_disk="2M"))).native_id


def test_more_jobs_than_one_submit_takes_go_out_in_parts(condor):
    jobs = condor.submit_array(TRUE.replace(hold=True), range(1001))
    assert len({job.native_id for job in jobs}) == 1001
    assert len({job.native_id.partition(".")[0] for job in jobs}) == 3


@pytest.mark.parametrize(
    ("fields", "blocked"),
    [
        ({"threads_per_process": 65}, True),
        ({"resources": {"Wigdets": 1}}, True),
        ({"resources": {"Widgets": 1}}, False),
    ],
)
def test_a_job_that_fits_no_machine_is_blocked(condor, fields, blocked):
    job = condor.submit(shell("true", **fields, **native(requirements="false")))
    assert (job.refresh().phase, job.info.blocked, "no machine" in job.info.message) == (Phase.QUEUED, blocked, blocked)


def test_output_that_is_written_at_the_last_moment_is_whole(condor):
    jobs = condor.submit_array(shell("printf %60000s; printf %60000s >&2"), range(4))
    assert [(len(ended(job).stdout()), len(job.stderr())) for job in jobs] == [(60_000, 60_000)] * 4


def test_a_job_over_its_memory_is_removed_with_that_cause(condor, listed):
    hog = "$x = 'x' x shift; sleep 300"
    job = ended(condor.submit(JobDescription("perl", arguments=["-e", hog, 150 << 20], memory_per_node="64MiB")))
    assert (job.state, job.info.cause, job.state_detail) == (State.FAILED, Cause.MEMORY_LIMIT, "Condor:Held")
    listed(job.native_id)


def test_a_new_time_limit_applies_to_a_running_job(condor):
    job = running(condor, wall_time="1h")
    job.alter(wall_time="1s")
    assert (job.wait(60), job.info.cause) == (True, Cause.TIME_LIMIT)


def test_a_job_that_releases_itself_is_left_to_do_so(condor):
    script = "mkdir once && sleep 300; true"
    job = ended(condor.submit(shell(script, wall_time="5s", **native(periodic_release="HoldReasonCode == 46"))))
    assert (job.state, job.info.attempts) == (State.DONE, 2)


def test_only_the_last_of_htcondors_own_retries_counts(condor):
    job = ended(condor.submit(shell("! mkdir once", **native(max_retries=1))))
    assert (job.state, job.info.attempts) == (State.DONE, 2)


def test_an_evicted_job_is_live_and_its_old_signal_means_nothing(condor):
    job = running(condor, 'mkdir once || exit 0; trap "echo term >>told; exit" TERM')
    job.requeue()
    assert (ended(job).state, job.info.signal, Path("told").read_text()) == (State.DONE, None, "term\n")
    assert job.info.started <= job.info.finished


def test_an_evicted_job_that_is_not_rerunnable_never_runs_again(condor, tool, listed):
    job = running(condor, "echo >>runs", rerunnable=False)
    with pytest.raises(anyjob.IncorrectState, match="rerunnable"):
        job.requeue()
    listed(job.native_id, "NumJobStarts", "1")
    tool("condor_vacate_job", job.native_id)
    assert (ended(job).info.cause, job.info.retryable, Path("runs").read_text()) == (Cause.PREEMPTED, True, "\n")


def test_a_hold_that_comes_too_late_does_not_kill_the_job(condor):
    job = running(condor)
    with condor._engine.calling():
        assert condor._engine.backend.call_each("hold", [job._entry.ref()]) == [None]
    assert (job.wait(1), job.refresh().phase, job.info.attempts) == (False, Phase.EXECUTING, 1)


def test_jobs_that_are_left_in_the_queue_end_all_the_same(condor, tool):
    done, canceled = jobs = condor.submit_array(shell("true", hold=True, **native(leave_in_queue=True)), range(2))
    done.release()
    canceled.cancel()
    try:
        assert [ended(job).state for job in jobs] == [State.DONE, State.CANCELED]
    finally:
        tool("condor_qedit", done.native_id.partition(".")[0], "LeaveJobInQueue", "false")


def test_removal_by_a_policy_is_not_the_users(condor):
    job = ended(condor.submit(shell("true", **native(requirements="false", periodic_remove=True))))
    assert (job.state, job.info.cause) == (State.CANCELED, Cause.CANCELED_BY_SYSTEM)


@pytest.mark.parametrize(
    "reason", [b'\xff"}, {"JobStatus": 4\\', b"\xff\x01 </s></a></c> <c><a n='MyType'><s>JobTerminatedEvent</s></a>"]
)
def test_odd_text_in_the_queue_changes_no_status(condor, reason):
    job = running(condor)
    subprocess.run(["condor_hold", "-reason", reason, job.native_id], check=True, capture_output=True)
    until(lambda: job.refresh().phase is Phase.HELD)
    assert job.info.held_by == "user"
    job.cancel()
    assert ended(job).state is State.CANCELED


def test_an_end_is_learnt_without_asking_the_schedd(condor, wrap):
    job = condor.submit(shell(f"{GATE}; exit 3"))
    wrap(condor_q='echo "Error: Can\'t find address for schedd" >&2; exit 1')
    with pytest.raises(anyjob.TryLater, match="does not answer"):
        job.refresh()
    Path("gate").touch()
    assert ended(job).exit_code == 3


@pytest.mark.parametrize("history", [True, False])
def test_without_the_event_log_the_history_decides_and_then_the_scripts_log(pool, listed, monkeypatch, history):
    job_id = abandoned("kill -s KILL $$")
    listed(job_id.rpartition("[")[2][:-1])
    next(Path(os.environ["ANYJOB_HOME"]).rglob("events+xml")).unlink()
    if not history:
        monkeypatch.setenv("_CONDOR_HISTORY", "")
    job = ended(pool().get_job(job_id))
    assert (job.info.signal, job.state_detail) == (9, "Condor:Completed" if history else "")


def test_another_job_with_our_number_is_neither_reported_nor_removed(pool, tool):
    job = pool().submit(shell("true", hold=True))
    tool("condor_qedit", job.native_id, "AnyjobToken", '"somebody-elses"')
    try:
        assert ended(job).info.cause is Cause.UNDETERMINED
        with job._engine.calling():
            job._engine.backend.call_each("cancel", [job._entry.ref()])
    finally:
        assert "marked for removal" in tool("condor_rm", job.native_id)


def test_a_job_submitted_by_hand_can_be_watched_and_followed(condor, tool):
    submit_file = "executable=/bin/true\nshould_transfer_files=no\nhold=true\nqueue 2\n"
    cluster = tool("condor_submit", "-terse", "-", input=submit_file).partition(".")[0]
    good, bad = (condor.get_job(f"[condor://]-[{cluster}.{proc}]") for proc in (0, 1))
    follower = condor.submit(TRUE.replace(after=[good]))
    good.alter(priority=5)
    assert (good.info.held_by, good.info.priority) == ("user", 5)
    good.release()
    bad.cancel()
    until(lambda: [job.refresh().state for job in (good, bad, follower)] == [State.DONE, State.CANCELED, State.DONE])


@pytest.mark.parametrize("answer", ["exit 1", "echo 'ERROR: Failed to connect' >&2; exit 1", "sleep 60"])
def test_a_submit_that_fails_after_creating_its_job_runs_it_once(pool, wrap, answer):
    wrap(condor_submit=f'[ -e lied ] && exec "$real" "$@"; "$real" "$@" >lied; {answer}')
    job = pool(command_timeout="10s" if "sleep" in answer else "60s").submit(shell("echo >>runs", hold=True))
    job.release()
    assert (ended(job).state, job.native_id) == (State.DONE, Path("lied").read_text().split()[0])
    assert Path("runs").read_text() == "\n"


def test_a_submit_that_lands_after_it_was_given_up_never_runs(condor, wrap, tool, listed):
    # Held back until the job has been sent again, as by a schedd that stalls after the files were checked.
    wrap(condor_submit='[ -e late ] && exec "$real" "$@"; cat >late')
    assert ended(condor.submit(shell("echo >>runs"))).state is State.DONE
    script = Path(Path("late").read_text().split("executable = ")[1].split("\n")[0])
    with pytest.raises(FileNotFoundError):  # As a sender that had stalled even earlier would try.
        script.write_text("#!/bin/sh\n")
    revoked = script.replace("revoked")
    script.write_text("#!/bin/sh\n")
    late = tool("condor_submit", "-terse", "hold=true", "late").split()[0]
    revoked.replace(script)
    tool("condor_release", late)
    listed(late, "HoldReasonCode", "13")
    tool("condor_rm", late)
    assert Path("runs").read_text() == "\n"
