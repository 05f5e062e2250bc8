"""Whatever is written reads back the same, and whatever is read gives a job or a clear error."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anyjob
from anyjob import BadParameter, JobDescription
from anyjob_rsl import Relation, conjunction, multi_request, with_native
from anyjob_rsl.formats import RSL, XRSL

kinds = pytest.mark.parametrize("kind", [RSL, XRSL])
quick = settings(derandomize=True, deadline=None, max_examples=150)
texts = st.lists(st.sampled_from([*"\"'^#$()*\\\n &|+=é", "(*", "*)", "$(HOME)", "a"]), max_size=6).map("".join)
names = texts.map(lambda text: f"n{text}")


@st.composite
def descriptions(draw):
    nodes, each = draw(st.integers(1, 3)), draw(st.integers(2, 4))
    optional = {
        "arguments": st.lists(texts, max_size=3),
        "environment": st.dictionaries(st.sampled_from(["A", "b_1"]), texts),
        **dict.fromkeys(["output", "error", "name", "queue"], names),
        "input": names.map(lambda name: f"/{name}"),
        "wall_time": st.integers(1, 9999).map(lambda minutes: f"{minutes}m"),
        "memory_per_node": st.integers(1, 999).map(lambda size: f"{12 * size}MiB"),
        "stage_in": st.lists(st.tuples(st.sampled_from(["/a b", "gsiftp://example.org/a"]), names), max_size=2),
        "stage_out": st.lists(st.tuples(names, st.just("gsiftp://example.org/b")), max_size=2),
    }
    parallel = draw(st.sampled_from([{}, {"nodes": nodes, "processes": nodes * each, "category": "self"}]))
    executable = draw(st.sampled_from(["/bin/a b", "on-the-path"]))
    return JobDescription(executable, **draw(st.fixed_dictionaries({}, optional=optional)), **parallel)


@kinds
@quick
@given(descriptions())
def test_a_written_job_reads_back_the_same(kind, description):
    reading = kind().read(kind().write(description).encode())
    assert (JobDescription(**reading.fields), reading.obstacles) == (description, [])


values = st.recursive(
    st.sampled_from(
        ['""', "a", "./a", "/a/", "..", "@a", "0", "3", "999999999", "yes", "mpi", "x://y", "file:/a", "a/ x://y/"]
    )
    | st.sampled_from(["HOME", "SCRATCH_DIRECTORY", "GLOBUSRUN_GASS_URL", "GLOBUS_ID", "X", '""']).map("$({})".format),
    lambda inner: st.lists(inner, max_size=3).flatmap(
        lambda parts: st.sampled_from([" ".join(parts), f"({' '.join(parts)})", "/b#".join(parts)])
    ),
    max_leaves=5,
)
shared = ["executable", "arguments", "environment", "stdin", "stdout", "stderr", "count", "rsl_substitution"]
jobs = st.sampled_from(RSL.dialects).flatmap(
    lambda dialect: st.lists(st.tuples(st.sampled_from(shared) | st.sampled_from(dialect.peculiar), values), max_size=5)
)


@kinds
@quick
@given(jobs.map(lambda pairs: "&" + "".join(f"({name}={value})" for name, value in pairs)) | texts.map("&(a={}".format))
def test_any_text_gives_a_job_or_names_the_line(kind, text):
    try:
        reading = kind().read(text.encode())
    except BadParameter as error:
        reason = str(error)
    else:
        description = JobDescription(**{"executable": "x", **reading.fields})
        with suppress(BadParameter):
            kind().read(kind().write(description).encode())
        reason = next((obstacle.reason for obstacle in reading.obstacles), "line ")
    assert reason.startswith("line ")


@pytest.mark.parametrize(
    ("language", "fields"),
    [
        ("rsl", {"arguments": ["a\rb"]}),
        ("rsl", {"processes": (1, 2)}),
        ("rsl", {"category": "openmp"}),
        ("rsl", {"output": "https://example.org/a"}),
        ("xrsl", {"category": "mpi"}),
        ("xrsl", {"nodes": 4, "processes": 5}),
        ("xrsl", {"stage_in": [("a", "../b")]}),
        ("xrsl", {"stage_out": [("a", "b")]}),
        ("xrsl", {"setup": "true"}),
    ],
)
def test_what_cannot_be_written_is_named(language, fields):
    with pytest.raises(BadParameter, match=next(iter(fields))):
        anyjob.dumps(JobDescription("/bin/x", **fields), language)


def test_rounding_never_grants_less():
    text = anyjob.dumps(JobDescription("/bin/x", wall_time="61s", memory_per_node="1GB"), "rsl")
    assert text == '&(executable="/bin/x")\n (max_wall_time="2")\n (max_memory="954")\n'


def test_native_options_replace_and_drop():
    relations = [Relation("max_wall_time", 1), Relation("queue", "q"), Relation("arguments", [])]
    text = conjunction(with_native(relations, {"maxWallTime": "2", "queue": None, "flag": True}))
    assert multi_request([text]) == '+(&(maxWallTime="2")(flag="yes"))'
    with pytest.raises(BadParameter, match="not an RSL name"):
        conjunction(with_native([], {"a=b)(c": "d"}))
