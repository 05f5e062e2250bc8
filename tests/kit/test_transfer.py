"""Staging and output over a transport. A stand-in for ssh starts a shell on this machine."""

import os
import random
import shutil
import subprocess
import tracemalloc
from collections import deque
from contextlib import closing
from pathlib import Path

import pytest
from helpers import GATE, ended, put_on_path, shell, until

import anyjob
from anyjob.adaptor import Request, ServiceURL, Submission
from anyjob.kit import pack_inputs, staging_functions
from anyjob.kit._download import download
from anyjob.kit._upload import upload
from anyjob_openssh import OpenSSH

NAMES = ["-rf", ".hidden", "a b", "it's", "new\nline\n", "back\\tslash", "*", "é\udcff", "long" * 50]
TOOLS = "base64 cat chmod dd find head mkdir mv readlink rm stat tail tar wc xargs"


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    put_on_path(monkeypatch, tmp_path, ssh=f"umask 022; HOME={tmp_path} SHELL=/bin/sh exec sh")
    umask = os.umask(0o022)
    yield
    os.umask(umask)


@pytest.fixture
def commands(monkeypatch):
    """All that is run on the target."""
    seen, run = [], OpenSSH.run
    monkeypatch.setattr(OpenSSH, "run", lambda self, commands: seen.extend(commands) or run(self, commands))
    return seen


@pytest.fixture(params=["own tools", "busybox", "bsdtar", "no tar"])
def transport(request, monkeypatch, tmp_path):
    if request.param in ("busybox", "bsdtar") and not shutil.which(request.param):
        pytest.skip(f"there is no {request.param}")
    tools = {
        "busybox": {name: f'exec busybox {name} "$@"' for name in TOOLS.split()},
        "bsdtar": {"tar": f'exec {shutil.which("bsdtar")} "$@"'},
        "no tar": {"tar": "exit 127"},
    }
    put_on_path(monkeypatch, tmp_path, **tools.get(request.param, {}))
    (tmp_path / ".profile").write_text(f"PATH={os.environ['PATH']}\n")
    with closing(OpenSSH(ServiceURL.parse("ssh://stand-in"), {"ssh_config": None})) as transport:
        yield transport


only_own_tools = pytest.mark.parametrize("transport", ["own tools"], indirect=True)


@pytest.fixture(params=["up", "down"])
def copy(request, transport):
    def copy(*pairs):
        pairs = [(os.path.abspath(source), os.path.abspath(destination)) for source, destination in pairs]
        deque(upload(transport, pairs, "label") if request.param == "up" else download(transport, pairs), maxlen=0)

    return copy


def make(path, data=b"new", mode=0o644):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    Path(path).chmod(mode)


def contents(top):
    return {
        os.fspath(path.relative_to(top)): (path.read_bytes() if path.is_file() else None, path.stat().st_mode & 0o777)
        for path in Path(top).rglob("*")
    }


def test_a_tree_arrives_as_it_is(copy):
    draw = random.Random(0)
    for name in NAMES:
        make(f"tree/{name}/{name}", draw.randbytes(draw.choice([0, 9, 70_000])), draw.choice([0o644, 0o600, 0o755]))
    os.link("tree/-rf/-rf", "tree/again")
    os.symlink("a b", "tree/link")
    os.mkdir("tree/private", 0o700)
    shutil.copytree("tree", "expected")
    copy(("tree", "new/place"))
    assert contents("new/place") == contents("expected")


def test_a_merge_follows_links_and_shows_no_file_to_anyone_new(copy):
    for name in "usual", "private", "group", "link", "linked/file", "added":
        make(f"tree/{name}")
    for name, mode in ("to/usual", 0o644), ("to/private", 0o600), ("to/group", 0o640), ("far/real", 0o600):
        make(name, b"old", mode)
    os.symlink("../far/real", "to/link")
    os.symlink("../far", "to/linked")
    copy(("tree", "to"))
    modes = {"usual": 0o644, "private": 0o600, "group": 0o640, "link": 0o600, "added": 0o644}
    assert {name: contents("to")[name] for name in modes} == {name: (b"new", mode) for name, mode in modes.items()}
    assert contents("far") == {"real": (b"new", 0o600), "file": (b"new", 0o644)}
    assert sorted(os.listdir("to")) == sorted(os.listdir("tree"))


@only_own_tools
def test_a_directory_in_a_files_place_is_an_error(copy):
    for name in "tree/a", "tree/b", "to/b/kept":
        make(name)
    with pytest.raises(anyjob.NoSuccess, match="not a plain file"):
        copy(("tree", "to"))
    assert sorted(contents("to")) == ["a", "b", "b/kept"]


@only_own_tools
def test_a_link_that_leads_in_a_circle_is_an_error(copy):
    os.mkdir("tree")
    os.symlink(".", "tree/a")
    os.symlink(".", "tree/b")
    with pytest.raises(anyjob.NoSuccess, match=r"loop|levels of symbolic links"):
        copy(("tree", "to"))


@only_own_tools
def test_many_small_files_take_few_commands(copy, commands):
    for number in range(600):
        make(f"tree/{number}", b"%d" % number)
    copy(*[(f"tree/{number}", f"to/{number}") for number in range(600)])
    assert contents("to") == contents("tree")
    assert len(commands) < 12


@only_own_tools
def test_memory_does_not_grow_with_a_files_size(copy, monkeypatch):
    for module in "_upload", "_download":
        monkeypatch.setattr(f"anyjob.kit.{module}.PIECE", 1 << 18)
    with open("large", "wb") as file:
        file.truncate(8 << 20)
    tracemalloc.start()
    try:
        copy(("large", "to"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert os.path.getsize("to") == 8 << 20
    assert peak < 3 << 20


@pytest.mark.parametrize("transport", ["no tar"], indirect=True)
def test_a_file_of_exactly_one_piece_may_follow_an_empty_one(copy, monkeypatch):
    monkeypatch.setattr("anyjob.kit._upload.PIECE", 8)
    make("tree/a", b"")
    make("tree/b", b"12345678")
    copy(("tree", "to"))
    assert contents("to") == contents("tree")


@only_own_tools
@pytest.mark.parametrize("count", [1, 3])
def test_an_upload_that_is_cut_short_leaves_no_half_file(transport, monkeypatch, tmp_path, count):
    for number in range(count):
        make(f"tree/{number}", b"x" * 5000)
    feed = transport.feed
    monkeypatch.setattr(transport, "feed", lambda commands: feed([c._replace(stdin=c.stdin[:4000]) for c in commands]))
    with pytest.raises(anyjob.NoSuccess, match="a piece of it was lost"):
        deque(upload(transport, [(f"{tmp_path}/tree", f"{tmp_path}/to")], "label"), maxlen=0)
    assert os.listdir("to") == []


@only_own_tools
def test_a_draft_that_an_outage_left_does_not_lend_its_mode_to_a_private_file(transport, tmp_path):
    make("secret", mode=0o600)
    make("to/.anyjob-label.part", b"half of another file")
    deque(upload(transport, [(f"{tmp_path}/secret", f"{tmp_path}/to/secret")], "label"), maxlen=0)
    assert contents("to") == {"secret": (b"new", 0o600)}


def test_a_sandbox_merges_what_exists_and_moves_the_rest_whole(tmp_path):
    for name in "tree/kept", "tree/link", "tree/new/deep/file":
        make(name)
    os.chmod("tree/new", 0o555)
    for name in "sandbox/tree/kept", "sandbox/real":
        make(name, b"old", 0o600)
    os.symlink("../real", "sandbox/tree/link")
    job = anyjob.JobDescription("true", stage_in=["tree"])
    with open("sandbox/anyjob-in.tar", "wb") as file:
        pack_inputs(Request("c-1", job, None, Submission("c-1", os.fspath(tmp_path))), file)
    subprocess.run(["bash", "-c", f"{staging_functions(job)}anyjob_unpack"], cwd="sandbox", check=True)
    files = {name: facts for name, facts in contents("sandbox").items() if facts[0]}
    replaced = dict.fromkeys(["real", "tree/kept", "tree/link"], (b"new", 0o600))
    assert files == {**replaced, "tree/new/deep/file": (b"new", 0o644)}


@pytest.fixture
def service():
    with anyjob.Service("ssh://stand-in", cancel_on_exit=True) as service:
        yield service


@pytest.mark.parametrize("output", [None, f"out/{anyjob.INDEX}"])
def test_the_output_of_many_tasks_takes_few_commands(service, commands, output):
    task = shell("[ $1 != 7 ] || printf %070000d 0; echo $1; echo e$1 >&2", anyjob.INDEX, output=output)
    jobs = service.submit_array(task, range(100))
    assert jobs.wait(150)
    commands.clear()
    expected = [("0" * 70_000 * (n == 7) + f"{n}\n", f"e{n}\n") for n in range(100)]
    assert [(job.stdout(), job.stderr()) for job in jobs] == expected
    assert len(commands) < 30


def test_only_the_output_of_tasks_that_have_ended_is_read_ahead(service):
    jobs = service.submit_array(shell(f"echo a; [ $ANYJOB_INDEX != 2 ] || {GATE}; echo b"), range(3), slot_limit=3)
    until(jobs[2].stdout)
    assert [job.stdout() for job in [*map(ended, jobs[:2])]] == ["a\nb\n"] * 2
    Path("gate").touch()
    assert ended(jobs[2]).stdout() == "a\nb\n"
