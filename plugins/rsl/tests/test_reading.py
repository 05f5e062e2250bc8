"""What each attribute comes to."""

from datetime import UTC, datetime, timedelta

import pytest

import anyjob
from anyjob import JobDescription
from anyjob_rsl.formats import RSL, XRSL


def read(text, kind=RSL):
    return kind().read(text.encode())


def job(text, kind=RSL):
    reading = read(f"&(executable=/bin/x){text}", kind)
    assert not reading.obstacles
    return JobDescription(**reading.fields)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('a "b c" \'d\' ""', ["a", "b c", "d", ""]),
        ("\"a\"\"b\" 'it''s' ^*\"'**^*", ['a"b', "it's", "\"'*^"]),
        ('a # "b c" # d', ["ab cd"]),
        ('a (* a "comment" *) "(* none *)"', ["a", "(* none *)"]),
        ("x$(A)y $(A)$(A) $(B none) $(A none) $($(C))", ["x1y", "11", "none", "1", "1"]),
        ('"$(A) $HOME" \\n a+b&c|d', ["$(A) $HOME", "\\n", "a+b&c|d"]),
    ],
)
def test_values(text, arguments):
    assert list(job(f"(arguments={text})(rsl_substitution=(A 1)(C A))").arguments) == arguments


def test_touching_values_are_one_only_to_arc():
    assert [job('(arguments=-I"a")', kind).arguments for kind in (RSL, XRSL)] == [("-I", "a"), ("-Ia",)]


@pytest.mark.parametrize("name", ["job.xrsl", "job.rsl"])
def test_arcs_inputs_get_a_sandbox_whatever_the_file_is_called(tmp_path, name):
    (tmp_path / name).write_text('&(executable="/bin/cat")(inputFiles=("notes" "data/notes"))')
    assert anyjob.load(tmp_path / name).working_directory == "{{anyjob.sandbox}}"


def test_a_file_as_people_save_it():
    clean = read('&(executable="/bin/x")\n(arguments="a\nb")\n(max_wall_time=5)\n')
    assert read('\ufeff\r\n& ( EXECUTABLE = "/bin/x" )\r\n\r\n(Arguments="a\r\nb")\t(maxWallTime=5)') == clean
    assert read('+(&(executable=/bin/x)(&(arguments="a\nb")(max_wall_time=5)))') == clean
    assert read('(executable=/bin/x)(arguments="a\nb")(max_wall_time=5)') == clean


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1: found the end of the file"),
        ("&(executable=a)\n(arguments='b)", "line 2: the quote"),
        ('\n&(a="1\n2" (* 3\n *))(b=^*c**d)', "line 4: the quote"),
        ("&(executable=a)\n\n(* b", "line 3: the comment"),
        ("&(executable=a\n(stdout=b)", "line 2: found '='"),
        ("&(executable=a))", "line 1: found '\\)'"),
        ("&(executable=\u201ca\u201d)", "straight quotes"),
        ("&(executable=$())", "a variable is written"),
        ("+(&(executable=a))\n(&(executable=b))", "line 2: a second job"),
        ("|(&(executable=a))(&(executable=b))", "a choice between jobs"),
        ("&(executable=a)".encode("utf-16").decode("latin-1"), "UTF-8"),
        ("&(arguments=" + "(" * 100_000, "nested more than 32 deep"),
        ("&(" * 100_000, "nested more than 32 deep"),
        ("&(arguments=" + "$(" * 100_000, "nested more than 32 deep"),
        ("&(rsl_substitution=(A xx)" + "(A $(A)$(A))" * 60 + ")", "the values exceed"),
    ],
    ids=lambda text: ascii(text[:25]),
)
def test_what_is_not_one_job_is_refused(text, complaint):
    with pytest.raises(anyjob.BadParameter, match=complaint):
        read(text)


@pytest.mark.parametrize("kind", [RSL, XRSL])
def test_either_name_reads_either_dialect(kind):
    assert job("(jobname=a)(walltime=5)", kind) == job("(name=a)(max_wall_time=5)", kind)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("(count=1)(job_type=multiple)(max_wall_time=0)", {}),
        ("(count=4)(job_type=single)", {"processes": 4, "category": "self"}),
        ("(count=4)(jobType=MPI)(hostCount=2)", {"processes": 4, "category": "mpi", "nodes": 2}),
        ("(max_time=1800)", {"wall_time": "30h"}),
        ("(max_memory=100)(min_memory=50)", {"memory_per_node": "100MiB"}),
        ("(directory=/d)(stdout=o)(stdin=i)", {"working_directory": "/d", "output": "o", "input": "i"}),
        ("(environment=(A 1))(environment=(B 2))", {"environment": {"A": 1, "B": 2}}),
        ("(queue=q)(project=p)", {"queue": "q", "project": "p"}),
        ("(maxCpuTime=5)(two_phase=1)", {"native": {"gram": {"max_cpu_time": 5}}}),
        ("(file_stage_in=(gsiftp://example.org/a b))", {"stage_in": [("gsiftp://example.org/a", "b")]}),
        ("(stdout=$(GLOBUSRUN_GASS_URL)/dev/stdout)", {}),
    ],
)
def test_globus_attributes(text, fields):
    assert job(text) == JobDescription("/bin/x", **fields)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (
            "(count=8)(countpernode=4)(memory=100)",
            {"processes": 8, "category": "self", "nodes": 2, "memory_per_node": "400MiB"},
        ),
        ("(stdout=o)(join=yes)", {"output": "o", "error": "o"}),
        ("(stdin=i)", {"input": "i", "stage_in": ["i"]}),
        ('(inputFiles=(a "")(b /c)(d file:///e))', {"stage_in": ["a", ("/c", "b"), ("/e", "d")]}),
        ('(outputFiles=(a/ "")(b srm://example.org/c))', {"stage_out": ["a", ("b", "srm://example.org/c")]}),
        ("(cpuTime=60)", {"wall_time": "1h", "native": {"arc": {"cputime": 60}}}),
        ("(cpuTime=60)(wallTime=90)", {"wall_time": "90m", "native": {"arc": {"cputime": 60}}}),
        ('(startTime="2030-01-02T03:04:05Z")', {"start_time": datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)}),
        ("(gmLog=log)(|(cluster=a.example.org)(cluster=b.example.org))", {"native": {"arc": {"gmlog": "log"}}}),
    ],
)
def test_arc_attributes(text, fields):
    assert job(text, XRSL) == JobDescription("/bin/x", **fields)


@pytest.mark.parametrize("text", ["1590", "1 day, 2 hours, 30 minutes", "26h30m", "P1DT2H30M", " 95400 Seconds"])
def test_arc_times(text):
    assert job(f'(walltime="{text}")').wall_time == timedelta(minutes=1590)


@pytest.mark.parametrize(
    ("text", "attribute", "field"),
    [
        ("(count=4)", "count", "category"),
        ("(job_type=condor)", "job_type", "category"),
        ("(maxWallTime=1.5)", "maxWallTime", "wall_time"),
        ("(max_wall_time=999999999)", "max_wall_time", "wall_time"),
        ('(walltime="1.5 hours")', "walltime", "wall_time"),
        ('(walltime="2 months")', "walltime", "wall_time"),
        ("(queue=a)(queue=b)", "queue", "queue"),
        ("(queue!=a)", "queue", "queue"),
        ("(|(queue=a)(queue=b))", "queue", "queue"),
        ("(dryRun=yes)", "dryRun", None),
        ("(colour=red)", "colour", None),
        ("(maxcputime=(1))", "maxcputime", None),
        ("(username=$(LOGNAME))", "username", None),
        ('(notify="b a@example.org" "e b@example.org")', "notify", None),
        ("(|(rsl_substitution=(A 1))(rsl_substitution=(A 2)))", "rsl_substitution", None),
        ("(stdout=$(NOWHERE))", "stdout", "output"),
        ("(stdout=(a)(b))", "stdout", "output"),
        ("(arguments=$(GLOBUS_ID))", "arguments", "arguments"),
        ("(environment=(A-B c))", "environment", "environment"),
        ("(directory=$(HOME))(file_stage_in=(ftp://example.org/a b))", "file_stage_in", "stage_in"),
        ("(runTimeEnvironment>=APPS/X-1)", "runTimeEnvironment", "setup"),
        ("(inputfiles=(../a b))", "inputfiles", "stage_in"),
        ('(outputfiles=(/ ""))', "outputfiles", "stage_out"),
        ("(join=yes)", "join", "error"),
        ("(starttime=soon)", "starttime", "start_time"),
        ("(jobname=a)(gmlog=b)(directory=/d)", "directory", None),
    ],
)
def test_what_cannot_be_carried_over_is_named(text, attribute, field):
    (obstacle,) = read(f"&(executable=/bin/x)\n{text}").obstacles
    assert (obstacle.attribute, obstacle.field, obstacle.reason[:7]) == (attribute, field, "line 2:")


def test_an_obstacle_can_be_overridden_or_ignored(tmp_path):
    (path := tmp_path / "job.RSL").write_text("&(executable=/bin/x)(count=2)(colour=red)")
    with pytest.raises(anyjob.BadParameter, match=r"count.*colour"):
        anyjob.load(path)
    assert anyjob.load(path, ignore="colour", category="mpi") == JobDescription("/bin/x", processes=2, category="mpi")
