"""The ways in which services differ, each played by the stand-in."""

import pytest
from helpers import TRUE, ended, shell, until

import anyjob
from anyjob import Cause, JobDescription, Phase, State
from anyjob.adaptor import InDoubt
from anyjob_bes import BesAdaptor

NAP = JobDescription("sleep", arguments=["300"])
BESPP = {"draft": True, "ids": "address", "lists": "first only", "applications": ("HPCProfileApplication",)}


def lengths(standin, operation):
    return [len(call.body) for call in standin.server.calls if call.action.endswith(operation)]


@pytest.mark.parametrize("traits", [{}, {"lists": "refused"}, BESPP, {"ids": "gridsam"}], ids=str)
def test_each_job_of_several_gets_its_own_status_and_cancel(serve, connect, traits):
    standin = serve(**traits)
    jobs = connect(standin).submit_many([TRUE, NAP, shell("exit 3"), NAP, NAP])
    anyjob.cancel([jobs[1], jobs[3]])
    assert anyjob.wait(jobs[:4], 60)
    assert [job.state for job in jobs] == [State.DONE, State.CANCELED, State.FAILED, State.CANCELED, State.RUNNING]
    assert jobs[2].exit_code == 3
    lists = [length for name in ("Statuses", "TerminateActivities") for length in lengths(standin, name) if length > 1]
    assert (len(lists) == 1) is ("lists" in traits)


def test_many_jobs_take_few_status_calls(serve, connect):
    standin = serve()
    standin.starting = False
    jobs = connect(standin, poll_interval="1h").submit_array(TRUE, range(150))
    until(lambda: all(job.state_detail == "BES:Pending" for job in jobs))
    assert (jobs[0].state, jobs[0].info.phase) == (State.RUNNING, Phase.QUEUED)
    assert max(lengths(standin, "Statuses")) <= 100
    assert len(lengths(standin, "Statuses")) < 50


def test_a_forgotten_job_that_fails_the_whole_call_harms_no_other(serve, connect):
    standin = serve(unknown_fails_the_call=True)
    standin.starting = False
    lost, kept = connect(standin, absence_grace="1s").submit_many([TRUE, TRUE])
    del standin.activities["job-1"]
    assert (ended(lost).info.cause, kept.refresh().phase) == (Cause.UNDETERMINED, Phase.QUEUED)


def test_without_exit_codes_the_service_s_verdict_stands_and_says_so(serve, connect):
    job = ended(connect(serve(exit_codes=False)).submit(shell("exit 3")))
    assert (job.state, job.state_detail, job.exit_code) == (State.DONE, "BES:Finished", None)
    assert "no exit code" in job.info.message


@pytest.mark.parametrize(("trusted", "cause"), [("no", Cause.UNDETERMINED), ("yes", None)])
def test_gridsam_s_finished_proves_nothing_where_its_status_service_is_closed(serve, connect, trusted, cause):
    standin = serve(ids="gridsam", exit_codes=False)
    del standin.services["/site/services/gridsam"]
    job = ended(connect(standin, trust_finished=trusted).submit(shell("exit 3")))
    assert (job.state_detail, job.info.cause) == ("BES:Finished", cause)


def test_gridsam_gives_its_own_state_and_exit_code(serve, connect):
    job = ended(connect(serve(ids="gridsam", exit_codes=False)).submit(shell("exit 3")))
    assert (job.state, job.state_detail, job.exit_code) == (State.FAILED, "BES:done", 3)


@pytest.mark.parametrize("word", ["Finished", "Failed"])
def test_a_killed_job_is_canceled_whatever_it_is_called(serve, connect, word):
    job = connect(serve(killed_is=word, exit_codes=False)).submit(NAP)
    job.cancel()
    job.cancel()
    assert (ended(job).state, job.state_detail) == (State.CANCELED, f"BES:{word}")


def test_a_killed_job_is_not_done_because_the_answer_to_its_cancel_was_lost(serve, connect, monkeypatch):
    standin, real = serve(killed_is="Finished", exit_codes=False), BesAdaptor.post
    job = connect(standin).submit(NAP)

    def post(*arguments):
        reply = real(*arguments)
        return "<html>" if lengths(standin, "TerminateActivities") else reply

    with monkeypatch.context() as patch:
        patch.setattr(BesAdaptor, "post", post)
        with pytest.raises(anyjob.TryLater):
            job.cancel()
    assert ended(job).state is State.CANCELED


@pytest.mark.parametrize(("script", "state"), [("true", State.DONE), ("kill -9 $$", State.FAILED)])
def test_a_job_that_had_ended_unseen_is_not_canceled(serve, connect, script, state):
    standin = serve(exit_codes=False)
    job = connect(standin).submit(shell(script))
    until(lambda: standin.activities["job-1"].code is not None)
    job.cancel()
    assert (ended(job).state, lengths(standin, "TerminateActivities")) == (state, [])


def test_a_service_of_posix_applications_is_tried_the_other_way_once(serve, connect):
    standin = serve(applications=("POSIXApplication",))
    connect(standin).submit_many([TRUE] * 3)
    assert (len(standin.activities), len(lengths(standin, "CreateActivity"))) == (3, 4)


def test_a_time_limit_is_not_dropped(serve, connect):
    standin = serve(**BESPP)
    for options in {}, {"application": "hpc"}:
        with pytest.raises((anyjob.NotSupported, anyjob.BadParameter), match="wall_time"):
            connect(standin, **options).submit(TRUE.replace(wall_time="1h"))
    assert not standin.activities


@pytest.mark.parametrize("ids", ["address", "parameters"])
def test_the_id_is_enough_on_a_machine_with_another_store(serve, connect, monkeypatch, tmp_path, ids):
    standin = serve(ids=ids)
    job = connect(standin).submit(NAP)
    monkeypatch.setenv("ANYJOB_HOME", str(tmp_path / "another"))
    found = connect(standin).get_job(job.id)
    found.cancel()
    assert (found.description, ended(found).state) == (None, State.CANCELED)


def test_a_lost_answer_stays_in_doubt_if_the_service_lists_nothing(serve, connect, monkeypatch):
    standin = serve(lists_activities=False)
    monkeypatch.setattr("anyjob_bes.adaptor.Accepted", lambda *_: InDoubt("lost"))
    service = connect(standin, submit_timeout="1s")
    with pytest.raises(anyjob.SubmissionInDoubt):
        service.submit(TRUE)
    assert len(standin.activities) == 1


def test_a_closed_service_is_waited_for_and_diagnosed(serve, connect):
    standin = serve()
    standin.accepting = False
    with pytest.raises(anyjob.TryLater, match="no new jobs"):
        connect(standin, submit_timeout="1s").submit(TRUE)
    problems = [finding for finding in anyjob.diagnose(standin.url, **standin.options) if "no new jobs" in str(finding)]
    assert len(problems) == 1


def test_the_service_stages_from_and_to_urls(serve, connect, tmp_path):
    standin = serve()
    (standin.store / "in").write_text("text")
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbffor staging\r\n")
    staging = {"stage_in": [("ftp://store.invalid/in", "a")], "stage_out": [("b", "ftp://bob@store.invalid/out")]}
    description = shell("tr a-z A-Z <a >b", **staging)
    refused = connect(standin).submit(description)
    assert (ended(refused).info.cause, "530" in refused.info.message) == (Cause.STAGING, True)
    service = connect(standin, staging_password_file=tmp_path / "password")
    assert ended(service.submit(description)).state is State.DONE
    assert (standin.store / "out").read_text() == "TEXT"
    assert "for staging" not in service.render(description)
    with pytest.raises(anyjob.NotSupported, match="stage_in"):
        service.submit(TRUE.replace(stage_in=["a local file"]))
