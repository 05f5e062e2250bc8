"""The script that puts a sandbox's files in place. No server is needed."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from anyjob_condor.access_point import library


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def contents(directory="."):
    return {str(path.relative_to(directory)): path.read_text() for path in Path(directory).rglob("*") if path.is_file()}


def deliver(*boxes):
    """All at once."""
    script = library("deliver.bash") + 'for box; do deliver "$PWD" "$box" ../log "" & done; wait'
    return subprocess.run(["bash", "-c", script, "bash", *boxes], capture_output=True, text=True, check=True).stdout


def test_odd_names_arrive_and_each_earlier_version_is_kept():
    names = ["-t", ".hidden", "*", "a b/\n$(c)\n", "a b/deeper/d"]
    for version in "123":
        write({f"box/{name}": version for name in names})
        assert deliver("box") == ""
    ends = {"": "3", ".~1~": "1", ".~2~": "2"}
    assert contents() == {name + end: version for name in names for end, version in ends.items()}


def test_deliveries_that_race_lose_and_repeat_nothing():
    write({f"box{n}/out/{name}": str(n) for n in range(8) for name in (n, "common")})
    assert deliver(*[f"box{n}" for n in range(8)] * 2) == ""
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert sorted(contents("out").values()) == sorted("01234567" * 2)


def test_links_are_followed_also_to_another_file_system():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        write(
            {f"{far}/file": "old", f"{far}/out/a": "old", "box/file": "new", "box/out/a": "new", "box/out/b/c": "new"}
        )
        for name in "file", "out":
            Path(name).symlink_to(f"{far}/{name}")
        assert deliver("box") == ""
        assert contents(far) == {
            **dict.fromkeys(["file", "out/a", "out/b/c"], "new"),
            **dict.fromkeys(["file.~1~", "out/a.~1~"], "old"),
        }
    assert [path.is_symlink() for path in Path().iterdir()] == [True, True]


def test_a_directory_does_not_replace_a_file_and_a_later_try_finishes():
    write({"out": "mine", "box/out/a": "1", "box/b": "2"})
    assert deliver("box") == f"box {Path.cwd()}/out is in the way\n"
    assert contents() == {"out": "mine", "box/out/a": "1", "b": "2"}
    Path("out").unlink()
    assert (deliver("box"), contents()) == ("", {"out/a": "1", "b": "2"})
