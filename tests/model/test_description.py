import dataclasses
import enum
import pickle
from datetime import timedelta
from pathlib import Path

import pytest

from anyjob import INDEX, BadParameter, JobDescription
from anyjob._model.description import CHECKS, Fields
from anyjob.conformance import clause
from anyjob.conformance._launch import SAMPLES


def test_the_three_lists_of_fields_agree():
    assert (
        {field.name for field in dataclasses.fields(JobDescription)}
        == set(CHECKS)
        == {"executable", *Fields.__annotations__}
    )


def test_values_take_one_form():
    job = JobDescription(Path("sim"), arguments=[Path("a"), 1, 0.5], wall_time="2h", memory_per_node="1KiB", setup="x")
    assert (job.executable, job.arguments, job.setup) == ("sim", ("a", "1", "0.5"), ("x",))
    assert (job.wall_time, job.memory_per_node, job.queue) == (timedelta(hours=2), 1024, None)


@clause("D1")
def test_it_is_frozen_all_the_way_down():
    variables = {"A": "1"}
    job = JobDescription("x", environment=variables)
    variables["A"] = "2"
    with pytest.raises(dataclasses.FrozenInstanceError):
        job.queue = "other"
    with pytest.raises(TypeError):
        job.environment["A"] = "3"
    assert job.environment == {"A": "1"}


def test_copies_are_equal():
    job = JobDescription("x", native={"a": {"b": 1, "c": None}}, **SAMPLES)
    assert len({job, job.replace(), dataclasses.replace(job), pickle.loads(pickle.dumps(job))}) == 1
    assert job.replace(queue=None).queue is None
    assert JobDescription("x", hold=False, arguments=[]) == JobDescription("x")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"walltime": "1h"}, "no field 'walltime'. Did you mean 'wall_time'"),
        ({"queu": None}, "Did you mean 'queue'"),
        ({"executable": ""}, "needs an executable"),
        ({"arguments": "-n 4"}, "arguments: expected a list"),
        ({"arguments": ["a\0"]}, "NUL"),
        ({"arguments": [None]}, "expected text"),
        ({"arguments": ["\ud800"]}, "not valid Unicode"),
        ({"environment": {"A B": "1"}}, "'A B' is not a variable name"),
        ({"wall_time": 60}, "wall_time: 60 is not a duration"),
        ({"nodes": 0}, "nodes: expected 1 or more"),
        ({"nodes": True}, "whole number"),
        ({"processes": (4, 2)}, "minimum, maximum"),
        ({"hold": "no"}, "True or False"),
        ({"start_time": "soon"}, "start_time: expected a datetime"),
    ],
)
@clause("D1")
def test_mistakes_are_named(fields, words):
    with pytest.raises(BadParameter, match=words):
        JobDescription(**{"executable": "x", **fields})


def test_the_index_is_filled_in():
    job = JobDescription("x", arguments=[f"-{INDEX}"], environment={"I": INDEX}, output=f"{INDEX}/{INDEX}").for_index(7)
    assert (job.arguments, job.environment, job.output) == (("-7",), {"I": "7"}, "7/7")


def test_repr_hides_the_variables_values():
    assert "hunter2" not in repr(JobDescription("x", environment={"TOKEN": "hunter2"}))


def test_a_kind_of_text_becomes_plain_text():
    """Or a script would get its name, and its pack would differ once it has been read from the store."""
    fast = enum.Enum("Mode", {"FAST": "fast"}, type=str).FAST
    job = JobDescription(fast, arguments=[fast], environment={fast: fast})
    texts = [job.executable, *job.arguments, *job.environment, *job.environment.values()]
    assert [f"{text} {text!r}" for text in texts] == ["fast 'fast'"] * 4
