import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anyjob import BadParameter, JobDescription
from anyjob_jdl import JDL, words

TEXT = st.text(st.sampled_from("ab '\"\\$*?[]{}~#;&|<>()=!/é"), max_size=8)
NAME = st.from_regex(r"[a-z][a-z *?\['é]{0,4}[a-z]", fullmatch=True)
SANDBOX = st.lists(NAME, unique=True, max_size=3).map(lambda names: [f"in/{name}" for name in names])
JOBS = st.builds(
    JobDescription,
    st.sampled_from(["/bin/x", "./a b", "bin/x", "on-the-path", "/usr/bin/env"]),
    arguments=st.lists(TEXT, max_size=4),
    environment=st.dictionaries(st.sampled_from(["A", "b_1"]), TEXT),
    **dict.fromkeys(["input", "output", "error"], st.none() | st.sampled_from(["a", "it's é"])),
    **dict.fromkeys(["name", "queue"], st.none() | TEXT.filter(bool)),
    stage_in=SANDBOX,
    stage_out=SANDBOX,
    gpus_per_node=st.none() | st.integers(1, 8),
    native=st.just({}) | TEXT.map(lambda text: {"cream": {"MWVersion": text, "Rank": "-other.Load", "X": False}}),
)
PIECES = [
    *("Executable", "Arguments", "Environment", "InputSandbox", "OutputSandbox", "Prologue", "CpuNumber", "nodes"),
    *("StdInput", "OutputSandboxDestURI", "Type", "X", "'a b'"),
]
VALUES = st.text(st.sampled_from("ab=/.'$* \\\"0`"), max_size=6).map(lambda text: f'"{text}"') | st.just("2")


def read(text):
    reading = JDL().read(text.encode())
    assert not reading.obstacles
    return JobDescription(**reading.fields)


def test_a_job_is_written_as_the_guide_asks():
    job = JobDescription(
        "grep", arguments=['a "b"', "c&d"], environment={"A": "1 2"}, stage_out=["out"], processes=4, category="self"
    )
    assert JDL().write(job).splitlines() == [
        "[",
        '  Type = "Job";',
        '  JobType = "Normal";',
        '  Executable = "/usr/bin/env";',
        r"""  Arguments = "-- grep 'a \"b\"' 'c&d'";""",
        """  Environment = {"A='1 2'"};""",
        '  OutputSandbox = {"out"};',
        '  OutputSandboxBaseDestURI = "gsiftp://localhost";',
        "  CPUNumber = 4;",
        "]",
    ]


@pytest.mark.parametrize(
    ("executable", "lines"),
    [
        ("./staged", ['Executable = "staged"', 'Prologue = "staged"']),
        ("./other", ['Executable = "/usr/bin/env"', 'Arguments = "-- ./other"']),
        ("bin/x", ['Executable = "/usr/bin/env"', 'Arguments = "-- bin/x"']),
    ],
)
def test_no_program_is_a_relative_path_which_cream_refuses(executable, lines):
    job = JobDescription(executable, stage_in=["staged"], setup=["chmod u+x ./staged", ">&2 ./staged"])
    text = JDL().write(job)
    assert [line for line in lines if f"  {line};" not in text] == []
    assert read(text) == job


@given(JOBS)
def test_a_job_comes_back_as_it_was(job):
    assert read(JDL().write(job)) == job


@pytest.mark.parametrize(
    "text",
    [
        'Prologue = "p"; PrologueArguments = "1 $X"; InputSandbox = "p"; Environment = {"A=1", "B=$A/b"}',
        'Arguments = "*.txt > all"',
        'InputSandbox = "https://a.invalid/x"; OutputSandbox = "y"; OutputSandboxBaseDestURI = "gsiftp://a.invalid"',
        'JobType = "MPICH"; CPUNumber = 4; HostNumber = 2',
        'OutputSandbox = {"a", "b"}; OutputSandboxDestURI = {"gsiftp://localhost", "gsiftp://localhost/c"}',
    ],
)
def test_what_was_read_can_be_written(text):
    job = read(f'Executable = "/bin/x"; {text}')
    assert read(JDL().write(job)) == job


def test_a_native_attribute_replaces_or_drops_ours():
    job = JobDescription("/x", queue="a", native={"cream": {"queuename": '"b" // c', "TYPE": None}, "slurm": {"x": 1}})
    assert JDL().write(job) == '[\n  JobType = "Normal";\n  Executable = "/x";\n  queuename = "b";\n]\n'


@pytest.mark.parametrize(
    "fields",
    [
        {"arguments": ["`id`"]},
        {"environment": {"A": "two\nlines"}},
        {"output": "$HOME/out"},
        {"output": "/tmp/out"},
        {"error": "err[1]"},
        {"input": "sub/in"},
        {"setup": [">&2 sub/prologue"]},
        {"setup": ["module load x"]},
        {"stage_in": [("a", "sub/a")]},
        {"stage_in": ["a/x", "b/x"]},
        {"stage_out": [("a", "../a")]},
        {"stage_out": [("a", "ftp://a.invalid/a")]},
        {"processes": (1, 2)},
        {"nodes": 3, "processes": 2},
        {"category": "openmp"},
        {"native": {"cream": {"A": '1; Executable = "/bin/y"'}}},
        {"native": {"cream": {"A = 1; B": "2"}}},
    ],
)
def test_what_jdl_cannot_say_is_refused_by_its_field(fields):
    with pytest.raises(BadParameter, match=f"^{next(iter(fields))}: "):
        JDL().write(JobDescription("/bin/x", **fields))


@settings(max_examples=25)
@given(st.lists(st.text(st.sampled_from("a '\"\\$#~=*]}!"), max_size=8), min_size=20, max_size=20))
def test_words_are_split_as_bash_does(texts):
    plain = {text: split for text in texts if (split := words.split(text)) is not None}
    script = "".join(f"printf '<%s>' - {text}\n" for text in plain)
    said = subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout
    assert said == "".join(f"<{word}>" for split in plain.values() for word in ["-", *split])


@given(
    st.binary(max_size=40)
    | st.lists(st.sampled_from([*PIECES, *'[]{}()=;,."\\\n1-', "/*"])).map("".join).map(str.encode)
)
def test_any_bytes_give_a_reading_or_the_line_at_fault(data):
    try:
        complaint = JDL().read(data) and "line "
    except BadParameter as error:
        complaint = str(error)
    assert complaint.startswith("line ")


@given(st.dictionaries(st.sampled_from(PIECES), VALUES | st.lists(VALUES).map(lambda items: f"{{{','.join(items)}}}")))
def test_whatever_is_read_makes_a_description(attributes):
    fields = {}
    with suppress(BadParameter):
        fields = JDL().read("".join(f"{name} = {value};" for name, value in attributes.items()).encode()).fields
    assert JobDescription(**{"executable": "x", **fields}).given.keys() >= fields.keys()
