"""Runs the kit's scripts under a real bash, with no scheduler."""

import os
import re
import subprocess

import pytest
from helpers import shell
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import anyjob
from anyjob import INDEX, Cause, JobDescription
from anyjob.adaptor import Request, ServiceURL, Submission
from anyjob.kit import ArrayShape, LocalTransport, Variables, expand_ranges, fold_ranges
from anyjob.kit._packs import plan
from anyjob.kit._records import Inbox, Record
from anyjob.kit._script import batch_script

TEXT = st.text(
    st.sampled_from("'\"\\$`!#%\n\r\t ,;é\x01\x7f\x81\udcffaA{}*") | st.characters(codec="utf-8", min_codepoint=1)
)


def requests(descriptions, indices=None):
    submission = Submission("c-1", "/", uniform=indices is not None)
    tasks = zip(indices, descriptions * len(indices), strict=True) if indices else enumerate(descriptions)
    return [Request(f"c-2.{task}", description, task, submission) for task, description in tasks]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "inbox").mkdir()

    def run(pack, edit=str, using=None, **variables):
        script = batch_script(pack, using or Variables("$ID", "SLOT"), lambda _: os.fspath(tmp_path))
        (tmp_path / "script").write_bytes(os.fsencode(edit(script)))
        return subprocess.run(["bash", tmp_path / "script"], env={**os.environ, "ID": "1", **variables}).returncode

    return run


def records(tmp_path):
    inbox = Inbox(LocalTransport(ServiceURL("x"), {}), os.fspath(tmp_path))
    inbox.look()
    return inbox.records


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(TEXT, min_size=1, max_size=5), TEXT)
def test_any_text_stays_text(run, tmp_path, arguments, value):
    description = shell('printf "%s\\0" "$V" "$@"', *arguments, environment={"V": value})
    (pack,) = plan(requests([description]), os.fspath(tmp_path), ArrayShape(100))
    assert run(pack) == 0
    assert (tmp_path / "c-2.0.out").read_bytes().split(b"\0")[:-1] == [os.fsencode(t) for t in [value, *arguments]]


def test_no_text_begins_a_line():
    hostile = "x\n#DIRECTIVE\r\n"
    description = JobDescription(
        hostile, arguments=[hostile], environment={"V": hostile}, setup=hostile, output=hostile
    )
    (pack,) = plan(requests([description]), hostile, ArrayShape(100))
    assert not re.search("^#DIRECTIVE|\r", batch_script(pack, Variables("$ID"), lambda _: hostile), re.MULTILINE)


def test_a_second_copy_does_not_run_and_leaves_the_output_alone(run, tmp_path):
    (pack,) = plan(requests([shell("echo $ID", output="out")]), os.fspath(tmp_path), ArrayShape(100))
    assert [run(pack, ID="1"), run(pack, ID="2")] == [0, 127]
    assert (tmp_path / "out").read_text() == "1\n"
    assert run(pack, ID="1") == 0, "a requeued job keeps its claim"


@pytest.mark.parametrize(("indices", "slot"), [([3, 5, 9], "5"), ([3, 5000, 9], "1")])
def test_a_task_knows_its_index_even_beyond_the_sites_limit(run, tmp_path, indices, slot):
    description = shell('echo $1 $ANYJOB_INDEX; printenv "$ANYJOB_INDEX_VARIABLE"', f"<{INDEX}>")
    (pack,) = plan(requests([description], indices), os.fspath(tmp_path), ArrayShape(100))
    run(pack, SLOT=slot)
    assert (tmp_path / f"c-2.{indices[1]}.out").read_text() == "<{0}> {0}\n{0}\n".format(indices[1])


def test_without_perl_a_signal_shows_as_the_shells_exit_code(run, tmp_path):
    (pack,) = plan(requests([shell("kill -9 $$")]), os.fspath(tmp_path), ArrayShape(100))
    assert run(pack, lambda script: script.replace("-x /usr/bin/perl", "-x /no/perl")) == 137
    assert records(tmp_path)["c-2.0"].outcome()[:3] == (None, 137, None)


def test_a_clean_exit_after_sigterm_proves_nothing(run, tmp_path):
    (pack,) = plan(requests([shell("kill $(ps -o ppid= -p $PPID); exit 0")]), os.fspath(tmp_path), ArrayShape(100))
    run(pack)
    assert records(tmp_path)["c-2.0"].outcome()[:2] == (Cause.UNDETERMINED, 0)


def test_a_bad_interpreter_is_a_start_failure(run, tmp_path):
    (tmp_path / "program").write_text("#!/no/such/python\n")
    (tmp_path / "program").chmod(0o755)
    (pack,) = plan(requests([JobDescription("./program")]), os.fspath(tmp_path), ArrayShape(100))
    run(pack)
    assert (
        tmp_path / "c-2.0+.log"
    ).read_text() == "anyjob: start failure: cannot run ./program: No such file or directory\n"


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([1, 9000, 400_000, 1_100_000])), min_size=1, max_size=15),
    st.data(),
)
def test_leaving_out_a_pack_changes_no_other(kinds, data):
    batch = requests([JobDescription("x", queue=queue, arguments=["y" * size]) for queue, size in kinds])
    packs = list(plan(batch, "/", ArrayShape(100)))
    assert all(
        len(batch_script(pack, Variables("1", "S"), lambda _: "/")) < 4_000_000 or not pack.slots for pack in packs
    )
    assert all(len({request.template.queue for request in pack.requests}) == 1 for pack in packs)
    gone = packs.pop(data.draw(st.integers(0, len(packs) - 1)))
    rest = [request for request in batch if request.token not in {r.token for r in gone.requests}]
    assert not rest or list(plan(rest, "/", ArrayShape(100))) == packs


def test_two_readers_both_see_every_record_and_leave_few_files(tmp_path):
    (tmp_path / "inbox").mkdir()
    readers = [Inbox(LocalTransport(ServiceURL("x"), {}), os.fspath(tmp_path)) for _ in range(2)]
    for number in range(500):
        (tmp_path / "inbox" / f"c-1.{number},1,end,5,768,0.1,").touch()
        if number % 50 == 49:
            readers[number % 3 == 0].look()
    for reader in readers:
        reader.look()
        assert [record.outcome().exit_code for record in reader.records.values()] == [3] * 500
    assert len(os.listdir(tmp_path / "inbox")) < 70


@given(st.sets(st.integers(0, 60), min_size=1))
def test_ranges_survive_a_round_trip(indices):
    assert expand_ranges(fold_ranges(indices)) == sorted(indices)


@pytest.mark.parametrize("text", ["", "3-1", "1-5:0", "a", "0-99999999999"])
def test_bad_ranges_are_refused(text):
    with pytest.raises(anyjob.BadParameter):
        expand_ranges(text)


def test_an_argument_that_is_too_long_is_a_start_failure(run, tmp_path):
    (pack,) = plan(
        requests([JobDescription("true", arguments=["x" * 3_000_000])]), os.fspath(tmp_path), ArrayShape(100)
    )
    assert run(pack) == 127
    assert (tmp_path / "c-2.0+.log").read_text().startswith("anyjob: start failure: cannot run true")


@pytest.mark.parametrize("indices", [[0, 1, 2], [1, 2, 3], [7, 0, 4], [3, 5, 9]])
@pytest.mark.parametrize("shape", [ArrayShape(first=1, spans=1), ArrayShape(spans=0)])
def test_a_task_knows_its_index_in_any_shape_of_array(run, tmp_path, indices, shape):
    (pack,) = plan(requests([shell("echo $ANYJOB_INDEX")], indices), os.fspath(tmp_path), shape._replace(size=100))
    assert list(pack.slots) == list(range(shape.first, shape.first + 3))
    run(pack, SLOT=str(pack.slots[2]))
    assert (tmp_path / f"c-2.{indices[2]}.out").read_text() == f"{indices[2]}\n"


def test_a_reserved_exit_code_is_only_recorded(run, tmp_path):
    (pack,) = plan(requests([shell("exit 99")]), os.fspath(tmp_path), ArrayShape(100))
    assert run(pack, using=Variables("$ID", reserved_exits=(99, 100))) == 1
    assert records(tmp_path)["c-2.0"].outcome().exit_code == 99


def test_the_script_can_count_its_attempts(run, tmp_path):
    (pack,) = plan(requests([shell("true")]), os.fspath(tmp_path), ArrayShape(100))
    for attempt in 1, 2, 3:
        run(pack, using=Variables("$ID", restarts="$(anyjob_restarts)"))
        assert records(tmp_path)["c-2.0"].attempt == attempt


@pytest.mark.parametrize(("status", "canceled"), [(9, True), (15, True), (143 << 8, True), (3 << 8, False)])
def test_a_canceled_job_whose_script_missed_the_signal_is_canceled(status, canceled):
    assert (Record(1, 1, 2, status, canceled=True).outcome().cause is Cause.CANCELED_BY_USER) == canceled
