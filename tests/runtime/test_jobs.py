"""Following jobs, on the stand-in back end."""

import threading
import time
from datetime import UTC, datetime, timedelta

import anyjob_standin
import pytest
from helpers import TRUE, until

import anyjob
from anyjob import Cause, Phase, State
from anyjob._runtime.plugins import discovery
from anyjob.adaptor import Absent, Outcome, Pace, Watches
from anyjob.conformance import clause


def test_reading_the_state_costs_no_call(world):
    with anyjob.Service("plain://") as service:
        job = service.submit(TRUE)
    before = len(world.calls)
    assert (job.state, job.info.phase, job.info.attempts) == (State.RUNNING, Phase.QUEUED, 1)
    assert len(world.calls) == before


def test_a_non_zero_exit_fails_whatever_the_back_end_calls_it(world, plain):
    world.set(job := plain.submit(TRUE), "ended", exit_code=3)
    with pytest.raises(anyjob.JobFailed, match=r"\[plain://\]-\[1\] failed: exit code 3") as failure:
        job.check()
    assert (job.state, job.state_detail, failure.value.jobs) == (State.FAILED, "Standin:ended", (job,))


def test_a_skipped_step_is_filled_in_for_observers(world, plain):
    job, seen = plain.submit(TRUE), []
    world.set(job, "paused")
    until(lambda: job.state is State.SUSPENDED)
    job.on_change(lambda _, info: seen.append(info.state))
    world.set(job, "ended")
    job.wait()
    assert seen == [State.RUNNING, State.DONE]


def test_a_vanished_job_is_never_done(world, plain):
    job = plain.submit(TRUE)
    del world.jobs[job.native_id]
    assert job.wait(30)
    assert (job.state, job.info.cause, job.state_detail) == (State.FAILED, Cause.UNDETERMINED, "")


def test_a_forgotten_job_keeps_its_recorded_result(world, plain):
    job = plain.submit(TRUE)
    world.jobs[job.native_id] = Absent(Outcome(None, exit_code=0))
    assert job.wait(30)
    assert job.state is State.DONE


def test_our_cancel_is_evidence(world, plain):
    ours, theirs = plain.submit_many([TRUE, TRUE])
    ours.cancel()
    world.set(theirs, "aborted")
    assert anyjob.wait([ours, theirs], 30)
    assert [ours.state, theirs.state] == [State.CANCELED, State.FAILED]


@clause("S11")
def test_an_unknown_code_is_shown_and_changes_no_state(world, plain, caplog):
    world.set(job := plain.submit(TRUE), "levitating")
    until(lambda: job.state_detail == "Standin:levitating")
    job.refresh()
    assert job.state is State.RUNNING
    assert caplog.text.count("Standin:levitating") == 1


@clause("S12")
def test_a_job_that_can_never_finish_is_removed(world, plain):
    world.faults["cancel"].append(anyjob.TryLater("busy"))
    world.set(job := plain.submit(TRUE), "stuck", message="no such directory")
    assert job.wait(30)
    assert (job.info.cause, job.info.message) == (Cause.START_FAILURE, "no such directory")
    assert world.jobs[job.native_id].state == "aborted"


def test_a_blocked_job_says_why(world, plain, caplog):
    world.set(job := plain.submit(TRUE), "locked", message="over quota")
    until(lambda: job.info.blocked)
    assert "over quota" in caplog.text
    assert job.info.summary == "held (over quota)"


@pytest.mark.parametrize("trouble", [anyjob.TryLater("controller down"), KeyError("a bug in the adaptor")])
def test_an_outage_fails_no_job(world, plain, trouble):
    job = plain.submit(TRUE)
    world.outage = trouble
    until(lambda: job.info.stale)
    with pytest.raises(anyjob.Error, match=trouble.args[0]):
        until(lambda: not job.refresh())
    assert job.wait(0.5) is False
    world.set(job, "ended")
    world.outage = None
    assert job.wait(30)
    assert (job.state, job.info.stale) == (State.DONE, False)


@clause("S9", "G4")
def test_a_rejected_login_is_raised_and_not_retried(world, plain):
    job = plain.submit(TRUE)
    world.outage = anyjob.AuthenticationFailed("ticket expired")
    with pytest.raises(anyjob.AuthenticationFailed, match="expired"):
        job.wait()
    tried = len(world.calls)
    threading.Event().wait(1.2)
    assert (len(world.calls), job.state) == (tried, State.RUNNING)
    world.set(job, "ended")
    world.outage = None
    assert job.wait(30)


def test_as_completed_follows_the_order_of_ending_across_services(world, plain, rich):
    first, second, third = plain.submit(TRUE), rich.submit(TRUE), plain.submit(TRUE)
    completions = anyjob.as_completed([first, second, third])
    for job in second, third, first:
        world.set(job, "ended")
        assert next(completions) is job
    assert list(completions) == []


def test_as_completed_times_out(plain):
    with pytest.raises(TimeoutError, match="1 of 1"):
        list(anyjob.as_completed([plain.submit(TRUE)], timeout=0.05))


def test_a_job_that_was_never_run_cannot_be_waited_for(plain):
    job = plain.create_job(TRUE)
    with pytest.raises(anyjob.IncorrectState, match="run"):
        job.wait()
    job.cancel()
    assert job.state is State.CANCELED
    with pytest.raises(anyjob.IncorrectState):
        job.run()


def test_callbacks_that_raise_or_block_harm_no_other_job(world, plain, caplog):
    blocker, raiser, other = jobs = plain.submit_many([TRUE] * 3)
    release, told = threading.Event(), threading.Event()
    blocker.on_change(lambda *_: release.wait(60))
    raiser.on_change(lambda *_: 1 / 0)
    other.on_change(lambda _, info: info.state.final and told.set())
    for job in jobs:
        world.set(job, "ended")
    assert jobs.wait(30)
    assert told.wait(30)
    release.set()
    until(lambda: "ZeroDivisionError" in caplog.text)


def test_a_callback_with_the_wrong_signature_is_refused_at_once(plain):
    with pytest.raises(anyjob.BadParameter, match="two arguments"):
        plain.submit(TRUE).on_change(lambda: None)


@clause("A25")
def test_cancel_lists_the_jobs_left_alive(world, plain, rich):
    jobs = [*plain.submit_many([TRUE] * 200), rich.submit(TRUE)]
    world.faults["cancel"].append(anyjob.TryLater("busy"))
    with pytest.raises(anyjob.TryLater, match="and 199 more: busy") as refusal:
        anyjob.cancel(jobs)
    assert list(refusal.value.jobs) == jobs[:200]
    assert jobs[-1].wait(30)
    assert world.count("cancel") == 2


@pytest.mark.parametrize("cancels", [False, True])
def test_closing_cancels_only_on_request(world, cancels):
    with anyjob.Service("plain://", cancel_on_exit=cancels) as service:
        job = service.submit(TRUE)
    assert world.jobs[job.native_id].state == ("aborted" if cancels else "waiting")
    with pytest.raises(anyjob.IncorrectState, match="closed"):
        service.submit(TRUE)
    world.set(job, "ended")
    assert job.wait(30)


@clause("G5")
def test_wait_keeps_its_timeout_while_the_adaptor_hangs(world, plain, monkeypatch):
    job, entered, release = plain.submit(TRUE), threading.Event(), threading.Event()
    plain.close()
    monkeypatch.setattr(anyjob_standin.Plain, "open", lambda _: entered.set() or release.wait(150))
    assert job.wait(0.05) is False
    assert entered.wait(30)
    assert job.wait(0.05) is False
    world.set(job, "ended")
    release.set()
    assert job.wait(30)


def test_a_job_is_asked_about_when_its_time_is_up(world, monkeypatch):
    class Quiet(anyjob_standin.Plain, Watches):
        pace = Pace(idle=3600, busy=0.005)

        def hints(self):
            return []

    monkeypatch.setattr(discovery, "adaptor_class", lambda _: Quiet)
    monkeypatch.setattr(Quiet, "states", anyjob_standin.Plain.states)
    with anyjob.Service("plain://") as service:
        job = service.submit(TRUE)
        world.set(job, "running", started=datetime.now(UTC), wall_time=timedelta(seconds=4))
        until(lambda: job.refresh().started)
        time.sleep(0.1)
        world.set(job, "ended", exit_code=1)
        assert job.wait(60)
