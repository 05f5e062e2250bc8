from types import SimpleNamespace

import pytest

from anyjob import AuthenticationFailed, BadParameter, QueueFull, SubmissionInDoubt, TryLater
from anyjob.adaptor import Accepted, InDoubt, Rejected
from anyjob.kit import _calls, in_turn, polls, submit_each


def reply(item):
    assert item is not None, "this one was not to be tried"
    if isinstance(item, Exception):
        raise item
    return item


def test_one_jobs_refusal_spares_the_others():
    refusal = BadParameter("No.")
    assert submit_each([refusal, Accepted("2")], reply) == [Rejected(refusal), Accepted("2")]


@pytest.mark.parametrize("outage", [TryLater("Down."), QueueFull("Full."), AuthenticationFailed("Expired.")])
def test_an_outage_holds_for_the_rest(outage):
    assert in_turn([1, outage, None, None], reply) == [1, outage, outage, outage]


def test_only_the_job_that_was_sent_is_in_doubt():
    first, second, third = submit_each([Accepted("1"), SubmissionInDoubt("Lost."), None], reply)
    assert (first, second, type(third.error)) == (Accepted("1"), InDoubt("Lost."), TryLater)


def test_an_adaptor_says_what_halts():
    passing, lasting = TryLater("This job only."), BadParameter("All jobs.")
    assert in_turn([passing, lasting, None], reply, lambda error: error is lasting) == [passing, lasting, lasting]


def test_polls_slow_down_and_look_last_at_the_deadline(monkeypatch):
    pauses = []
    monkeypatch.setattr(_calls, "time", SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append))
    assert [sum(pauses) for _ in polls(6)] == pytest.approx([0, 0.1, 0.3, 0.7, 1.5, 3.1, 5.1, 6])
