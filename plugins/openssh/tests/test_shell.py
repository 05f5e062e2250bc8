"""The framing, on shells of this machine: it needs no server."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anyjob.adaptor import Command, Result
from anyjob_openssh.shell import Shell, shell_text

BYTES = st.binary(max_size=200).map(lambda data: data.replace(b"\0", b"'"))


@pytest.fixture(scope="module", params=["sh", "bash"])
def run(request):
    if not shutil.which(request.param):
        pytest.skip(f"there is no {request.param}")
    shell = Shell(["sh", "-c", f"printf 'a banner'; printf noise >&2; exec {request.param}"])
    yield lambda *commands: shell.exchange([(shell_text(command), command.timeout) for command in commands])
    shell.close()


@settings(max_examples=60)
@given(BYTES, BYTES, BYTES)
def test_any_bytes_arrive_and_come_back(run, stdin, argument, value):
    argv = ["sh", "-c", 'cat; printf %s "$1$V" >&2; exit 3', "sh", os.fsdecode(argument)]
    assert run(Command(argv, stdin, {"V": os.fsdecode(value)})) == [Result(3, stdin, argument + value)]


def test_many_large_requests_do_not_deadlock(run):
    commands = [Command(["cat"], b"%d" % number * 100) for number in range(1000)]
    assert [result.stdout for result in run(*commands)] == [command.stdin for command in commands]


def test_a_command_cannot_eat_or_end_the_stream(run):
    results = run(Command(["cat"]), Command(["no-such-command"]), Command(["echo", "still here"]))
    assert [(result.status, result.stdout) for result in results] == [(0, b""), (127, b""), (0, b"still here\n")]


@pytest.mark.parametrize("cut", range(40, 140, 20))
def test_a_request_that_is_cut_off_does_not_run(tmp_path, cut):
    shell = Shell(["sh", "-c", f"dd bs=1 count={cut + len(str(tmp_path)) + 30} 2>/dev/null | sh"])
    assert shell.exchange([(b"echo >%s/ran" % bytes(tmp_path), 5)]) == []
    assert not (tmp_path / "ran").exists()
