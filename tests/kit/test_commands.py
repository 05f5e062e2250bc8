"""Runs real commands through the base of the batch adaptors."""

from typing import ClassVar

import pytest

from anyjob import BadParameter, NoSuccess, QueueFull, SubmissionInDoubt, TryLater
from anyjob.adaptor import Context, Result, ServiceURL
from anyjob.kit import BatchAdaptor, Complaints


class Toy(BatchAdaptor):
    command_environment: ClassVar = {"TOY_STYLE": "plain"}
    meanings = ("full", QueueFull, ""), ("down|timed out", TryLater, ""), ("bad", BadParameter, "Mend it.")
    refusal = staticmethod(Complaints("Toy", meanings).error)
    submit_command = parse_submit = query = cancel_jobs = None


@pytest.fixture
def toy(tmp_path):
    return Toy(Context(ServiceURL.parse("toy://"), {"spool": None, "command_timeout": "60s"}, str(tmp_path)))


def test_the_command_environment_does_not_reach_a_submit_command(toy):
    assert toy.output("printenv", "TOY_STYLE") == "plain\n"
    assert "TOY_STYLE" not in toy.command(["submit"]).environment


def test_a_failure_raises_its_meaning_unless_it_means_empty(toy):
    failing = "sh", "-c", "echo bad id >&2; exit 1"
    with pytest.raises(BadParameter, match=r"^bad id\. Mend it\.$"):
        toy.output(*failing, empty_if="no jobs")
    assert toy.output(*failing, empty_if="bad id") == ""


@pytest.mark.parametrize(
    ("status", "words", "meaning"),
    [
        (0, b"bad", SubmissionInDoubt),
        (None, b"", SubmissionInDoubt),
        (1, b"timed out", SubmissionInDoubt),
        (1, b"down", TryLater),
        (None, b"full", QueueFull),
        (1, b"bad", BadParameter),
        (1, b"odd", NoSuccess),
    ],
)
def test_a_submit_without_an_id_is_in_doubt_unless_it_was_refused(toy, status, words, meaning):
    assert type(toy.no_id(Result(status, stderr=words), unsent="down")) is meaning
