"""Getting jobs out and finding them again, on the stand-in back end."""

from pathlib import Path

import anyjob_standin
import pytest
from helpers import TRUE, until

import anyjob
from anyjob import INDEX, Cause, JobDescription, State
from anyjob.conformance import clause


def test_bulk_work_goes_out_in_the_adaptors_batches(world, plain):
    jobs = plain.submit_many([JobDescription("x", arguments=[INDEX])] * 120)
    assert [len(batch) for method, batch in world.calls if method == "submit"] == [50, 50, 20]
    sent = world.requests[jobs[77].native_id].description
    assert (sent.arguments, sent.environment, jobs[77].index) == (("77",), {"ANYJOB_INDEX": "77"}, 77)


def test_nothing_is_sent_if_one_description_is_unsupported(world, plain):
    with pytest.raises(anyjob.NotSupported, match="plain:// does not support gpus_per_node"):
        plain.submit_many([TRUE, TRUE.replace(gpus_per_node=1)])
    assert not world.requests


def test_a_single_job_has_no_index(plain):
    with pytest.raises(anyjob.BadParameter, match="single job has none"):
        plain.submit(TRUE.replace(arguments=[INDEX]))


def test_a_rejection_is_raised_unless_that_would_lose_jobs(plain):
    bad = TRUE.replace(queue="nowhere")
    with pytest.raises(anyjob.BadParameter, match="no queue called nowhere"):
        plain.submit_many([bad, bad])
    good, rejected = plain.submit_many([TRUE, bad])
    assert (good.state, rejected.state, rejected.info.cause) == (State.RUNNING, State.FAILED, Cause.START_FAILURE)


def test_a_passing_outage_is_retried(world, plain):
    world.faults["submit"].append(anyjob.TryLater("busy"))
    assert plain.submit(TRUE).state is State.RUNNING
    world.outage = anyjob.TryLater("still busy")
    with pytest.raises(anyjob.TryLater, match="still busy"):
        plain.submit(TRUE)
    assert len(world.requests) == 1


def test_a_lost_answer_is_looked_up(world, rich):
    world.lose_replies = 1
    assert rich.submit(TRUE).native_id == "1"
    assert len(world.requests) == 1


def test_a_crash_in_the_adaptor_is_a_doubt_and_not_a_rejection(world, rich):
    world.faults["submit"].append(RuntimeError("half way"))
    rich.submit(TRUE)
    assert [method for method, _ in world.calls if method in ("submit", "find")] == ["submit", "find", "submit"]


def test_a_lost_answer_is_never_repeated_where_it_cannot_be_looked_up(world, plain):
    world.lose_replies = 1
    with pytest.raises(anyjob.SubmissionInDoubt, match="timed out"):
        plain.submit(TRUE)
    assert len(world.requests) == 1


def test_the_core_keeps_to_a_slot_limit_where_the_adaptor_cannot(world, plain):
    jobs = plain.submit_many([TRUE] * 5, slot_limit=2)
    assert [job.state for job in jobs] == [State.RUNNING] * 2 + [State.NEW] * 3
    jobs[2].cancel()
    world.set(jobs[0], "ended")
    until(lambda: jobs[3].id)
    assert [job.id is not None for job in jobs] == [True, True, False, True, False]


@clause("A7", "A10")
def test_the_life_of_a_two_phase_job(world, rich, tmp_path):
    """As with GRAM: started once its handle is saved, moved to another port, disposed of once its result is."""
    job = rich.submit(TRUE)
    assert [method for method, _ in world.calls[:3]] == ["open", "submit", "start"]
    world.set(job, "running", handle="port-2/1")
    until(lambda: job.state_detail == "Standin:running")
    rich.close()
    with anyjob.Service("rich://") as later:
        again = later.get_job(job.id)
        assert world.calls[-1][1][0].handle == "port-2/1"
        world.set(again, "ended", exit_code=0)
        assert again.wait(30)
    assert not world.jobs
    assert job.wait(30)
    assert job.info == again.info


def test_options_are_remembered_but_secrets_are_not(world, tmp_path):
    with anyjob.Service("plain://", flavour="mint", password="hunter2") as service:
        job = service.submit(TRUE)
    world.set(job, "ended")
    assert anyjob.get_job(job.id).state is State.DONE
    assert (world.options["flavour"], world.options["password"]) == ("mint", None)
    assert not any(b"hunter2" in path.read_bytes() for path in Path(tmp_path).rglob("*") if path.is_file())


def test_a_misspelt_option_is_named():
    with pytest.raises(anyjob.BadParameter, match=r"no option 'flavor'\. Did you mean 'flavour'"):
        anyjob.Service("plain://", flavor="mint")


def test_a_job_submitted_by_other_means_can_be_followed(world, plain):
    world.jobs["77"] = anyjob.adaptor.Observed("running")
    job = plain.get_job("77")
    assert (job.id, job.description, job.state_detail) == ("[plain://]-[77]", None, "Standin:running")
    job.cancel()
    assert job.wait(30)


def test_a_reused_number_means_the_latest_job(world):
    for name in "old", "new":
        world.reset()
        with anyjob.Service("plain://") as service:
            service.submit(TRUE.replace(name=name))
    with anyjob.Service("plain://") as service:
        assert service.get_job("1").description.name == "new"


def test_a_login_that_is_rejected_for_one_job_is_made_again_by_the_next_call(plain, world, monkeypatch):
    expired = anyjob.AuthenticationFailed("the token has expired")
    with monkeypatch.context() as patch:
        patch.setattr(anyjob_standin.Plain, "_create", lambda *_: anyjob.adaptor.Rejected(expired))
        with pytest.raises(anyjob.AuthenticationFailed):
            plain.submit(TRUE)
    logins = world.count("open")
    job = plain.submit(TRUE)
    assert world.count("open") == logins + 1

    monkeypatch.setattr(anyjob_standin.Plain, "cancel", lambda *_: [expired])
    with pytest.raises(anyjob.AuthenticationFailed):
        job.cancel()
    plain.submit(TRUE)
    assert world.count("open") == logins + 2


def test_jobs_that_are_sent_again_keep_their_order(world, rich, monkeypatch):
    """A later `find` gets them in that order, and has to arrive at the same packs."""
    answers = [anyjob.adaptor.Rejected(anyjob.TryLater("busy")), anyjob.adaptor.InDoubt("timed out")]
    real, canned = anyjob_standin.Plain.submit, [answers]
    monkeypatch.setattr(anyjob_standin.Plain, "submit", lambda *given: canned.pop() if canned else real(*given))
    rich.submit_array(TRUE, [7, 3])
    assert [request.task for request in world.requests.values()] == [7, 3]
