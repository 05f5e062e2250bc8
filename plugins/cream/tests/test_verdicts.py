"""What each of CREAM's states and exit codes comes to."""

import signal
import threading

import pytest
from helpers import GATE, ended, shell, until
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import Observed
from anyjob_cream import CreamAdaptor, sandbox

from .cream_worker import Job

NAMES = "REGISTERED PENDING IDLE RUNNING REALLY-RUNNING HELD DONE-OK DONE-FAILED ABORTED CANCELLED UNKNOWN PURGED"
STATUSES = [
    ("REGISTERED", {}, Phase.QUEUED),
    ("PENDING", {}, Phase.QUEUED),
    ("IDLE", {}, Phase.QUEUED),
    ("RUNNING", {}, Phase.EXECUTING),
    ("REALLY-RUNNING", {}, Phase.EXECUTING),
    ("HELD", {}, State.SUSPENDED),
    ("UNKNOWN", {}, Phase.QUEUED),
    ("DONE-OK", {"exitCode": "0"}, State.DONE),
    ("DONE-OK", {"exitCode": "3"}, Cause.EXIT_CODE),
    ("DONE-OK", {"exitCode": "W"}, Phase.STAGING_OUT),
    ("DONE-OK", {"exitCode": "N/A"}, Cause.UNDETERMINED),
    ("DONE-OK", {}, Cause.UNDETERMINED),
    ("DONE-FAILED", {"exitCode": "W", "failureReason": "reason=1"}, Cause.UNDETERMINED),
    ("DONE-FAILED", {"exitCode": "0", "failureReason": "Cannot upload file://a into gsiftp://b"}, Cause.STAGING),
    ("DONE-FAILED", {"failureReason": "Cannot move /w/../anyjob-run.sh to /w"}, Cause.STAGING),
    ("DONE-FAILED", {"failureReason": "Job has been terminated (got SIGXCPU)"}, Cause.TIME_LIMIT),
    ("DONE-FAILED", {"failureReason": "Prologue failed with error 1"}, Cause.START_FAILURE),
    ("ABORTED", {"exitCode": "999", "failureReason": "job not found!"}, Cause.UNDETERMINED),
    ("ABORTED", {"description": "submission to BLAH failed [retry count=3]"}, Cause.START_FAILURE),
    ("CANCELLED", {"description": "Cancelled by user"}, Cause.CANCELED_BY_USER),
    ("CANCELLED", {"description": "Cancelled by CE admin"}, Cause.CANCELED_BY_SYSTEM),
    ("PURGED", {}, Cause.UNDETERMINED),
]


def test_the_table_has_all_twelve_names():
    assert {name for row in CreamAdaptor.states().rows for name in row.native} == set(NAMES.split())


@pytest.mark.parametrize(("name", "details", "expected"), STATUSES)
def test_a_job_that_another_client_submitted(ce, service, tmp_path, name, details, expected):
    ce.jobs["CREAM1"] = Job("CREAM1", "O=throwaway,CN=Test User", "", tmp_path / "theirs")
    ce.jobs["CREAM1"].move(name, **details)
    info = service.get_job(f"[{ce.url}]-[CREAM1]").info
    assert (info.state_detail, info.cause or info.phase or info.state) == (f"gLite:{name}", expected)
    assert info.exit_code == {State.DONE: 0, Cause.EXIT_CODE: 3}.get(expected)
    assert not ce.asked("JobStart") + ce.asked("JobPurge")


@pytest.mark.parametrize(
    ("script", "theirs", "ours"),
    [
        ("exit 3", "3", (Cause.EXIT_CODE, 3, None)),
        ("kill -9 $$", "137", (Cause.SIGNAL, None, 9)),
        # The whole job is killed, as for memory, and CREAM's wrapper loses the signal.
        ("kill -9 0", "0", (Cause.UNDETERMINED, None, None)),
    ],
)
def test_done_ok_is_no_proof_of_success(service, script, theirs, ours):
    info = ended(service.submit(shell(script))).info
    assert (info.state, info.state_detail, info.native["exit"]) == (State.FAILED, "gLite:DONE-OK", theirs)
    assert (info.cause, info.exit_code, info.signal) == ours


def test_a_program_that_is_told_to_stop_and_exits_cleanly_is_not_done(ce, service, tmp_path):
    job = service.submit(shell(f'trap "exit 0" TERM; : >"$1"; {GATE}', tmp_path / "ready"))
    until((tmp_path / "ready").exists)
    until(lambda: ce.history[0].process).signal(signal.SIGTERM)
    assert (ended(job).state, job.info.cause) == (State.FAILED, Cause.UNDETERMINED)


def test_unknown_leaves_a_job_as_it_was(ce, service):
    job = service.submit(shell(GATE))
    until(lambda: job.refresh().state_detail == "gLite:REALLY-RUNNING")
    ce.history[0].move("UNKNOWN")
    assert (job.refresh().state_detail, job.info.phase, job.info.blocked) == ("gLite:UNKNOWN", Phase.EXECUTING, True)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_sandbox_that_comes_after_the_verdict_is_waited_for(ce, pki, arrives):
    ce.gates["IDLE"] = threading.Event()
    grace = "60s" if arrives else "1s"
    with anyjob.Service(ce.url, poll_interval="1s", absence_grace=grace, **pki.options()) as service:
        job = service.submit(shell("echo late"))
        ce.history[0].move("DONE-OK", exitCode="W")
        if arrives:
            assert job.refresh().phase is Phase.STAGING_OUT
            ce.gates["IDLE"].set()
        assert (ended(job).info.cause, job.stdout()) == ((None, "late\n") if arrives else (Cause.UNDETERMINED, ""))


def test_a_job_is_not_given_up_while_its_result_cannot_be_fetched(ce, service, tmp_path):
    job = service.submit(shell(GATE, working_directory=tmp_path))
    (tmp_path / "bin/trouble").write_text("echo 'No space left on device' >&2; exit 1")
    (tmp_path / "gate").touch()
    until(lambda: ce.history[0].state == "DONE-OK")
    assert job.wait(2) is False
    with pytest.raises(anyjob.TryLater, match="No space left"):
        job.refresh()
    (tmp_path / "bin/trouble").unlink()
    assert ended(job).state is State.DONE


@given(st.lists(st.sampled_from(["anyjob: ", "start: 1,\n", "end: 2,", "0", ",", "t", "\n", "url: x"])).map("".join))
def test_no_log_but_a_whole_one_gives_success(log):
    seen = sandbox.with_result(Observed("DONE-OK", exit_code=0), log)
    if seen.fields["record"] == "read" and not seen.cause:
        assert ("start: 1," in log, "end: 2,0" in log, seen.exit_code) == (True, True, 0)
    else:
        assert seen.exit_code is None or seen.cause
