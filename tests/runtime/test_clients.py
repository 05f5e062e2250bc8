"""Several clients on one store, and submits that do not go through."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyjob_standin
import pytest
from helpers import GATE, TRUE, ended, python, shell, until

import anyjob
from anyjob import Phase, State


def test_a_second_client_cancels_what_is_unsent_only_between_the_senders_calls(world, plain, monkeypatch):
    real, sending = anyjob_standin.Plain.submit, threading.Event()
    monkeypatch.setattr(anyjob_standin.Plain, "submit", lambda *call: sending.set() or time.sleep(0.2) or real(*call))
    (sender := threading.Thread(target=plain.submit_array, args=[TRUE, range(200), "k"])).start()
    sending.wait()
    with anyjob.Service("plain://") as other:
        (jobs := other.list_arrays()[0]).cancel()
        sender.join()
        assert jobs.wait(30)
    assert [seen.state for seen in world.jobs.values()] == ["aborted"] * 200


def test_unsent_jobs_without_a_key_are_their_live_senders_business(world, plain):
    world.cap = 1
    array = plain.submit_array(TRUE, range(2))
    with anyjob.Service("plain://") as other, pytest.raises(anyjob.IncorrectState, match="only the program"):
        other.get_array(array.id)[1].cancel()


def test_a_second_client_follows_jobs_that_the_first_is_still_sending(world, plain):
    world.cap = 1
    array = plain.submit_array(TRUE, range(3), key="k")
    with anyjob.Service("plain://") as other:
        watched = other.get_array(array.id)
        assert watched.wait(0.1) is False
        for job in array:
            until(lambda: job.id)  # noqa: B023
            world.set(job, "ended")
        assert watched.wait(30)


def test_waiting_for_jobs_that_nobody_sends_raises(world, plain):
    world.cap = 2
    bystander = plain.submit(TRUE)
    with anyjob.Service("plain://") as first:
        array_id = first.submit_array(TRUE, range(3), key="k").id
    with pytest.raises(anyjob.IncorrectState, match=r"nobody is sending them\. Submit again with the key 'k'"):
        plain.get_array(array_id)[2].wait(30)
    assert bystander.state is State.RUNNING


def test_a_login_that_expires_half_way_loses_no_job(world, plain, monkeypatch):
    real = anyjob_standin.Plain.submit

    def submit(adaptor, requests):
        if len(world.requests) == 50 and not world.faults["expired"]:
            world.faults["expired"].append(True)
            raise anyjob.AuthenticationFailed("expired")
        return real(adaptor, requests)

    monkeypatch.setattr(anyjob_standin.Plain, "submit", submit)
    jobs = plain.submit_array(TRUE, range(120))
    assert sum(job.id is not None for job in jobs) == 50
    until(lambda: jobs.wait(0.01) or jobs[-1].id)
    assert len(world.requests) == 120


def test_an_interrupted_submit_leaves_a_job_that_can_be_canceled(world, monkeypatch):
    def submit(adaptor, requests):
        anyjob_standin.Plain.submit(adaptor, requests)
        raise KeyboardInterrupt

    monkeypatch.setattr(anyjob_standin.Rich, "submit", submit)
    with anyjob.Service("rich://") as service:
        with pytest.raises(KeyboardInterrupt):
            (job := service.create_job(TRUE)).run()
        job.cancel()
        assert ended(job).state is State.CANCELED
    assert world.count("cancel") == 1


class TestFetching:
    @pytest.fixture
    def job(self, tmp_path, monkeypatch):
        """It has ended, and its client has not seen that."""
        monkeypatch.chdir(tmp_path)
        Path("work").mkdir()
        with anyjob.Service() as service:
            job = service.submit(shell(f"{GATE}; echo old >r; : >over", working_directory="work", stage_out=["r"]))
        Path("work/gate").touch()
        until(Path("work/over").exists)
        return job

    def test_the_first_result_stands(self, job):
        with anyjob.Service() as other:
            assert ended(other.get_job(job.id)).state is State.DONE
        shutil.rmtree("work")
        assert ended(job).state is State.DONE

    def test_listing_and_cleaning_overwrite_nothing(self, job):
        Path("r").write_text("new")
        with anyjob.Service() as other:
            (listed,) = other.list_jobs()
            until(lambda: listed.info.phase is Phase.STAGING_OUT)
            time.sleep(1.1)
            anyjob.clean("1s", dry_run=True)
            assert Path("r").read_text() == "new"
            assert (ended(listed).state, Path("r").read_text()) == (State.DONE, "old\n")


def test_cleaning_keeps_what_a_resuming_client_shares_with_a_live_job():
    submit = "service.submit(anyjob.JobDescription('sleep', arguments=[n]), key=n)"
    dies = "type(service._engine.backend.adaptor).submit = lambda *_: os._exit(0)"
    start = "import anyjob, os, sys; service = anyjob.Service()\n"
    for seconds in "0", "300":
        python(f"{start}{dies}; n = sys.argv[1]; {submit}", seconds, check=True)
    live = python(f"{start}for n in '0', '300': job = {submit}\nprint(job.id)", check=True).stdout.strip()
    time.sleep(1.5)
    assert anyjob.clean("1s")[0].removed == 0
    with anyjob.Service() as service:
        (job := service.get_job(live)).cancel()
        assert ended(job).state_detail == "Process:CANCELED"


@pytest.mark.parametrize("field", ["stage_in", "stage_out"])
def test_two_files_of_one_job_cannot_share_a_destination(field):
    with anyjob.Service() as service, pytest.raises(anyjob.BadParameter, match="a/r and b/r would both be copied to r"):
        service.submit(TRUE.replace(**{field: ["a/r", "b/r"]}))


def test_threads_that_submit_with_one_key_share_the_jobs(world, plain):
    world.faults["submit"].extend([anyjob.TryLater("busy")] * 2)
    with ThreadPoolExecutor() as pool:
        arrays = list(pool.map(lambda _: plain.submit_array(TRUE, range(3), key="k"), range(4)))
    assert len({job for array in arrays for job in array}) == len(world.requests) == 3
