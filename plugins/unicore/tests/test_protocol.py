"""What is particular to UNICORE's server."""

import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import TRUE, ended, shell, until

import anyjob
from anyjob import Cause, Queue, State

from .conftest import NAP, once, running
from .unicore_standin import Job


def test_an_abort_by_someone_else_is_canceled(standin, service):
    job = running(service.submit(NAP))
    standin.jobs[job.native_id].act("abort")
    assert (ended(job).state, job.state_detail) == (State.CANCELED, "UNICORE:FAILED")


def test_a_job_is_canceled_before_its_start_time_and_never_runs(standin, service):
    job = service.submit(TRUE.replace(start_time=datetime.now(UTC) + timedelta(days=1)))
    until(lambda: job.refresh().state_detail == "UNICORE:QUEUED")
    job.cancel()
    assert (ended(job).state, job.state_detail) == (State.CANCELED, "UNICORE:QUEUED")
    (theirs,) = standin.jobs.values()
    theirs.due.set()
    theirs.thread.join()
    assert (theirs.properties["statusMessage"], theirs.process) == ("Job aborted.", None)


def test_a_name_is_not_taken_for_the_servers_log(service):
    assert ended(service.submit(TRUE.replace(name="a: RESTARTING job."))).info.attempts == 1


def test_gpus_are_refused_as_the_server_would_drop_them(standin, service):
    with pytest.raises(anyjob.NotSupported, match="gpus_per_node"):
        service.submit(TRUE.replace(gpus_per_node=1))
    assert not standin.jobs


def test_success_without_an_exit_code_is_not_done(standin, service):
    job = running(service.submit(NAP))
    standin.jobs[job.native_id].end()
    assert ended(job).info.cause is Cause.UNDETERMINED


def test_a_job_of_another_client(standin, service):
    foreign = Job(standin.directory, {"Executable": "echo hello; (exit 3)"})
    standin.jobs[foreign.id] = foreign
    job = ended(service.get_job(f"[{service.url}]-[{foreign.id}]"))
    assert (job.info.cause, job.exit_code, job.stdout()) == (Cause.EXIT_CODE, 3, "hello\n")


@pytest.mark.parametrize("native_id", ["theirs", "../factories"])
def test_an_id_that_is_not_ours_to_see(standin, service, native_id):
    standin.intercept = lambda _, path: path == "/jobs/theirs" and (403, b"")
    with pytest.raises(anyjob.DoesNotExist):
        service.get_job(f"[{service.url}]-[{native_id}]")
    assert {path for _, path, _ in standin.requests} <= {"", "/jobs/theirs"}


def test_output_in_a_file_elsewhere_is_read_live(service, tmp_path):
    job = running(service.submit(NAP.replace(output=f"{tmp_path}/logs/both", error=f"{tmp_path}/logs/./both")))
    assert (job.stdout(), job.stderr()) == ("a long first line\n", "")


def test_an_earlier_file_is_not_taken_for_the_output(service, tmp_path):
    Path("old").write_text("from before")
    job = ended(service.submit(TRUE.replace(input="missing", output=f"{tmp_path}/old")))
    assert (job.info.cause, job.stdout()) == (Cause.START_FAILURE, "")


def test_an_upload_outlasts_its_session(standin, service):
    Path("data").write_text("whole")
    # The upload follows the look at the script.
    standin.intercept = lambda _, path: path.endswith("anyjob.sh") and standin.sessions.clear()
    assert ended(service.submit(shell("cat data", stage_in=["data"]))).stdout() == "whole"
    assert [method for method, *_ in standin.requests].count("PUT") == 2


def test_an_input_that_cannot_be_placed(service):
    Path("data").touch()
    job = ended(service.submit(TRUE.replace(stage_in=[("data", f"{os.devnull}/data")])))
    assert (job.info.cause, job.exit_code) == (Cause.STAGING, None)


def test_queues(standin, service):
    assert service.monitor.queues() == [
        Queue("batch", timedelta(days=2), 64),
        Queue("short", timedelta(minutes=10), 64),
    ]
    with pytest.raises(anyjob.BadParameter, match=r"no queue 'shrot'.*short"):
        service.submit(TRUE.replace(queue="shrot"))
    assert not standin.jobs
    assert ended(service.submit(TRUE.replace(queue="short"))).info.queue == "short"


@pytest.mark.parametrize("partitions", [{"*": {}}, {"DEFAULT_PARTITION": {"Queue": ["mine", "yours"]}}])
def test_other_ways_to_offer_a_queue(standin, service, partitions):
    standin.partitions = partitions
    assert ended(service.submit(TRUE.replace(queue="mine"))).state is State.DONE


def test_a_request_that_the_site_refuses_later(service):
    job = ended(service.submit(TRUE.replace(queue="short", wall_time="1h")))
    assert (job.info.cause, "Runtime=3600" in job.info.message) == (Cause.START_FAILURE, True)


def test_a_closed_site_is_asked_again(standin, service):
    once(standin, "POST", "/jobs", (503, {"errorMessage": "Maintenance"}))
    assert ended(service.submit(TRUE)).state is State.DONE
    assert len(standin.jobs) == 1


def test_a_gateway_that_gives_up_on_a_submit_makes_no_second_job(standin, service):
    def answer(method, *request):
        reply = real(method, *request)
        return (503, b"") if method == "POST" and len(standin.jobs) == 2 else reply

    real, standin.answer = standin.answer, answer
    jobs = service.submit_many([TRUE] * 3)
    assert [ended(job).state for job in jobs] == [State.DONE] * 3
    assert {job.native_id for job in jobs} == set(standin.jobs)


def test_the_servers_words_about_a_failed_submit_reach_the_user(standin, options):
    standin.intercept = lambda method, _: method == "POST" and (500, {"errorMessage": "No target system"})
    service = anyjob.Service(standin.url, **options, submit_timeout="1s")
    with service, pytest.raises(anyjob.SubmissionInDoubt, match="No target system"):
        service.submit(TRUE)


def test_a_site_that_the_gateway_has_lost_ends_no_job(standin, options):
    with anyjob.Service(standin.url, **options, absence_grace="1s") as service:
        job = service.submit(NAP)
        standin.intercept = lambda *_: (404, b"")
        with pytest.raises(anyjob.TryLater):
            job.refresh()
        assert not job.wait(3)


def test_one_jobs_server_error_harms_no_other(standin, service):
    broken, sound = service.submit_many([NAP, TRUE])
    standin.intercept = lambda _, path: broken.native_id in path and (500, {"errorMessage": "Cannot access"})
    with pytest.raises(anyjob.TryLater, match="Cannot access"):
        broken.refresh()
    assert (ended(sound).state, broken.state) == (State.DONE, State.RUNNING)


def test_a_silent_server_is_given_up_on(standin, options):
    once(standin, "GET", "", (200, {}), lambda: time.sleep(3))
    with pytest.raises(anyjob.TryLater, match="timed out"):
        anyjob.Service(standin.url, **options, request_timeout="1s")


def test_output_that_the_site_has_removed_is_not_empty(standin, service):
    job = ended(service.submit(shell("echo 1")))
    standin.jobs.clear()
    with pytest.raises(anyjob.DoesNotExist, match="removed"):
        job.stdout()
