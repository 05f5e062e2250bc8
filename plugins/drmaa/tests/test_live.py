"""Grid Engine's library, on the test bed."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from helpers import TRUE, ended, shell

import anyjob
from anyjob import Cause, Phase, State
from anyjob.conformance import setting
from anyjob_drmaa.session import SessionTransport

pytestmark = pytest.mark.live


@pytest.fixture
def drmaa(tmp_path, monkeypatch):
    setting("TESTBED_SGE")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    with anyjob.Service("drmaa://", cancel_on_exit=True, poll_interval="3s") as service:
        yield service


def test_two_sessions_in_one_program_and_no_tunable_in_their_jobs(drmaa):
    with anyjob.Service("drmaa://") as other:
        job = shell('echo "${GLIBC_TUNABLES-unset}"', native={"drmaa": {"native_specification": "-V"}})
        jobs = [service.submit(job) for service in (drmaa, other)]
        assert [(ended(job).state_detail, job.stdout()) for job in jobs] == [("DRMAA:DONE", "unset\n")] * 2


def test_bulk_work_is_one_array(drmaa):
    jobs = drmaa.submit_many([shell(f"echo {n}", hold=True) for n in range(30)])
    assert len({job.native_id.partition(".")[0] for job in jobs}) == 1
    jobs[29].release()
    assert ended(jobs[29]).stdout() == "29\n"
    jobs.cancel()
    assert jobs.wait(60)
    assert {job.state for job in jobs[:29]} == {State.CANCELED}


def test_a_whole_array_is_controlled_in_one_request(drmaa, monkeypatch):
    asked, run = [], SessionTransport.run
    monkeypatch.setattr(SessionTransport, "run", lambda self, commands: asked.extend(commands) or run(self, commands))
    jobs = drmaa.submit_array(TRUE.replace(start_time=datetime.now(UTC) + timedelta(days=1)), range(3))
    jobs.hold()
    assert {job.refresh().held_by for job in jobs} == {"user"}
    jobs.release()
    assert {job.refresh().phase for job in jobs} == {Phase.QUEUED}
    jobs.cancel()
    assert {ended(job).state for job in jobs} == {State.CANCELED}
    number = jobs[0].native_id.partition(".")[0]
    assert [list(command.argv[3:]) for command in asked if command.argv[1] == "control"] == [[number]] * 3


def test_a_start_time_is_kept_in_any_zone_and_is_no_hold(drmaa, monkeypatch):
    start = (datetime.now(UTC) + timedelta(days=2)).replace(microsecond=0)
    job = drmaa.submit(TRUE.replace(start_time=start))
    assert (job.refresh().phase, job.info.blocked) == (Phase.QUEUED, False)
    monkeypatch.setenv("TZ", "UTC")
    assert start.ctime() in subprocess.run(["qstat", "-j", job.native_id], capture_output=True, text=True).stdout


def test_a_native_hold_is_kept(drmaa):
    job = drmaa.submit(TRUE.replace(native={"drmaa": {"native_specification": "-h"}}))
    assert job.refresh().held_by == "user"
    job.release()
    assert ended(job).state is State.DONE


def test_an_end_that_leaves_no_record_shows_without_a_poll(drmaa):
    with anyjob.Service("drmaa://", poll_interval="1h") as service:
        job = service.submit(TRUE.replace(hold=True))
        job.refresh()
        subprocess.run(["qdel", job.native_id], check=True, capture_output=True)
        assert (ended(job).info.cause, job.state_detail) == (Cause.UNDETERMINED, "DRMAA:FAILED")


def test_an_id_that_only_begins_with_a_jobs_number_names_no_job(drmaa):
    job = drmaa.submit(TRUE.replace(hold=True))
    with pytest.raises(anyjob.DoesNotExist):
        drmaa.get_job(f"[drmaa://]-[{job.native_id}x]")


def test_the_native_specification_reaches_the_scheduler(drmaa):
    def queue(name):
        return shell("echo $QUEUE", wall_time="1m", native={"drmaa": {"native_specification": f"-q {name}"}})

    assert ended(drmaa.submit(queue("short.q"))).stdout() == "short.q\n"
    with pytest.raises(anyjob.BadParameter, match="unknown queue"):
        drmaa.submit(queue("nope"))
    with pytest.raises(anyjob.BadParameter, match="drmaa_nope: the library does not take"):
        drmaa.submit(TRUE.replace(native={"drmaa": {"nope": "1"}}))
