from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause
from anyjob.adaptor import Absent, Outcome, Result
from anyjob_drmaa import DrmaaAdaptor
from anyjob_drmaa.reports import verdict
from anyjob_drmaa.session import reply_in

LIMIT = timedelta(minutes=1)
NOTHING, CLEAN = Outcome(Cause.UNDETERMINED), Outcome(None, exit_code=0, finished=datetime.now(UTC))
KILLED = {"end": "signaled", "signal": "SIGKILL"}
# What the libraries for Slurm, and for PBS and LSF, say of a job that the scheduler has forgotten.
MADE_UP = [
    {"state": "DONE", "end": "exited", "exit_code": 0},
    {"state": "FAILED", "end": "signaled", "signal": "unknown signal?!", "usage": ["cpu=0"]},
    {"state": "FAILED", "end": "aborted", "usage": ["cpu=0"]},
]


def cause(seen, canceled=False):
    return DrmaaAdaptor.states().match(seen.state, seen.fields, canceled).cause


@pytest.mark.parametrize(
    ("said", "usage", "expected"),
    [
        ({"end": "aborted"}, [], Cause.UNDETERMINED),
        ({"end": "aborted"}, ["cpu=0.0000"], Cause.START_FAILURE),
        ({"end": "aborted"}, ["start_time=100.0000", "end_time=103.0000", "exit_status=137.0000"], Cause.SIGNAL),
        (KILLED, ["start_time=100", "end_time=159"], Cause.SIGNAL),
        (KILLED, ["start_time=100", "end_time=160"], Cause.TIME_LIMIT),
        (KILLED, ["start_time=1800000000000", "end_time=1800000001000"], Cause.SIGNAL),
        (KILLED, ["start_time=1800000000000000.0000", "end_time=1800000060000000.0000"], Cause.TIME_LIMIT),
        ({"end": "exited", "exit_code": 3}, ["start_time=100", "end_time=160"], Cause.EXIT_CODE),
    ],
)
def test_the_cause_of_a_failure_that_left_no_record(said, usage, expected):
    assert cause(verdict({"state": "FAILED", **said, "usage": usage}, NOTHING, LIMIT, guesses=False)) is expected


@pytest.mark.parametrize("said", MADE_UP)
def test_an_end_that_the_library_made_up_leaves_time_for_the_record_to_show(said):
    assert verdict(said, NOTHING, LIMIT, guesses=True) == Absent(NOTHING)


@pytest.mark.parametrize("said", MADE_UP[1:])
def test_a_failure_that_the_library_made_up_does_not_overrule_a_clean_record(said):
    assert verdict(said, CLEAN, LIMIT, guesses=True) == Absent(CLEAN)


def test_a_job_that_exits_0_when_it_is_told_to_stop_at_its_limit_has_overrun():
    record = CLEAN._replace(cause=Cause.UNDETERMINED, started=CLEAN.finished - LIMIT)
    assert cause(verdict(MADE_UP[2], record, LIMIT, guesses=True)) is Cause.TIME_LIMIT


def test_a_job_that_had_failed_before_our_cancel_is_not_canceled():
    said = {"state": "FAILED", "end": "exited", "exit_code": 3}
    assert cause(verdict(said, CLEAN._replace(exit_code=3), LIMIT, guesses=True), canceled=True) is Cause.EXIT_CODE


@given(
    st.lists(st.text() | st.from_regex(r"(start_time|end_time|cpu|maxvmem|exit_status)=[-0-9.e]*", fullmatch=True)),
    st.text(),
)
def test_any_usage_gives_a_result(usage, signal):
    said = {"state": "FAILED", "end": "aborted", "usage": usage, "signal": signal}
    seen = verdict(said, NOTHING, LIMIT, guesses=False)
    assert (seen.state, seen.wall_time) == ("FAILED", LIMIT)


@given(st.none() | st.integers(0, 110), st.binary() | st.just(b"[" * 100_000))
def test_any_reply_gives_a_result_or_an_error(status, data):
    try:
        reply = reply_in(Result(status, data))
    except anyjob.Error:
        return
    assert (status, type(reply)) == (0, dict)
