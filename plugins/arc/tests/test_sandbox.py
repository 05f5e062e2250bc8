"""The job's script and its archives, run here as a worker node would."""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from helpers import shell
from hypothesis import given, settings
from hypothesis import strategies as st

import anyjob
from anyjob import Cause
from anyjob.adaptor import Observed, Request, Submission
from anyjob.kit import copy_trouble, pack_inputs, unpack_outputs
from anyjob_arc import sandbox

NAMES = st.text(
    st.characters(codec="utf-8", exclude_characters="\0/") | st.sampled_from("'\"$\n\\* -"), min_size=1, max_size=20
)


def run(description, client, node):
    """Returns the job's exit status."""
    request = Request("a-1", description, None, Submission("a-1", os.fspath(client)))
    (node / sandbox.SCRIPT).write_bytes(sandbox.script(request, description))
    with open(node / sandbox.INPUTS, "wb") as archive:
        pack_inputs(request, archive)
    return subprocess.run(["bash", sandbox.SCRIPT], cwd=node, timeout=60, start_new_session=True).returncode


def fetch(description, client, node):
    with open(node / sandbox.OUTPUTS, "rb") as archive:
        list(unpack_outputs(archive, description.stage_out, client, (node / sandbox.COMPLAINTS).read_text()))


@settings(max_examples=15)
@given(NAMES.filter(lambda name: name not in (".", "..")))
def test_a_file_of_any_name_goes_there_and_back(name):
    with tempfile.TemporaryDirectory() as client, tempfile.TemporaryDirectory() as node:
        Path(client, name).write_text("sent")
        files = {"stage_in": [(f"./{name}", f"./{name}")], "stage_out": [(f"./{name}", "back"), (f"./{name}", "twice")]}
        job = shell('printf " and changed" >>"$1"', name, **files)
        assert run(job, client, Path(node)) == 0
        fetch(job, client, Path(node))
        assert Path(client, "back").read_text() == Path(client, "twice").read_text() == "sent and changed"


def test_the_whole_sandbox_can_be_an_output(tmp_path):
    (node := tmp_path / "node").mkdir()
    job = shell("echo 1 >made", stage_out=[(".", "all")])
    assert run(job, tmp_path, node) == 0
    fetch(job, tmp_path, node)
    assert (tmp_path / "all/made").read_text() == "1\n"


def test_a_program_that_is_told_to_stop_and_exits_with_0_fails_the_job(tmp_path):
    assert run(shell("trap 'exit 0' TERM; kill -s TERM 0; sleep 5"), tmp_path, tmp_path) == 1
    assert sandbox.explained(Observed("FAILED"), (tmp_path / sandbox.LOG).read_text()).exit_code == 0


def test_an_input_that_cannot_be_put_in_its_place_keeps_the_program_from_running(tmp_path):
    (tmp_path / "data").touch()
    assert run(shell(": >ran", stage_in=[("data", "/dev/null/data")]), tmp_path, tmp_path) == 1
    seen = sandbox.explained(Observed("FAILED"), (tmp_path / sandbox.LOG).read_text())
    assert (seen.cause, "/dev/null" in seen.message, (tmp_path / "ran").exists()) == (Cause.STAGING, True, False)


def test_an_input_that_vanished_before_its_upload_is_named(tmp_path):
    script = sandbox.failing_script(copy_trouble(FileNotFoundError(2, "No such file", "it's $gone")))
    assert subprocess.run(["bash"], input=script, cwd=tmp_path).returncode == 1
    seen = sandbox.explained(Observed("FAILED"), (tmp_path / sandbox.LOG).read_text())
    assert (seen.cause, seen.message) == (Cause.STAGING, "Cannot copy it's $gone: No such file.")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("0/../../out", tarfile.REGTYPE),
        ("0//out", tarfile.REGTYPE),
        ("1", tarfile.REGTYPE),
        ("0/link", tarfile.SYMTYPE),
    ],
)
def test_an_archive_cannot_write_outside_what_was_asked_for(tmp_path, name, kind):
    member, file = tarfile.TarInfo(name), io.BytesIO()
    member.type, member.linkname = kind, ".."
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(member)
    file.seek(0)
    with pytest.raises(anyjob.NoSuccess, match="among the job's outputs"):
        list(unpack_outputs(file, [("there", "here")], tmp_path / "a/b", ""))
    assert list(tmp_path.iterdir()) == []


def test_half_an_archive_leaves_no_half_file(tmp_path):
    (node := tmp_path / "node").mkdir()
    job = shell("head -c 100000 /dev/zero >big", stage_out=["big"])
    run(job, tmp_path, node)
    os.truncate(node / sandbox.OUTPUTS, 50_000)
    with pytest.raises(anyjob.NoSuccess, match="damaged"):
        fetch(job, tmp_path, node)
    assert list(tmp_path.iterdir()) == [node]
