"""The framing, on shells of this machine: it needs no server."""

import os
import random
import shutil
from contextlib import closing

import pytest
from helpers import put_on_path
from hypothesis import given, settings
from hypothesis import strategies as st

from anyjob import AuthenticationFailed
from anyjob.adaptor import Command, Result, ServiceURL
from anyjob_openssh import OpenSSH
from anyjob_openssh.shell import Shell

BYTES = st.binary(max_size=200).map(lambda data: data.replace(b"\0", b"'"))


@pytest.fixture(scope="module", params=["dash", "bash --posix", "busybox sh", "ksh", "mksh", "zsh --emulate sh"])
def transport(request, tmp_path_factory):
    """A stand-in for ssh starts each of these as the host's /bin/sh."""
    if not shutil.which(program := request.param.split()[0]):
        pytest.skip(f"there is no {program}")
    home = tmp_path_factory.mktemp("home")
    login = f"printf 'a banner'; printf noise >&2; HOME={home} SHELL=/bin/sh LC_ALL=C.UTF-8 exec {request.param}"
    with closing(stand_in()) as transport:
        with pytest.MonkeyPatch.context() as monkeypatch:
            put_on_path(monkeypatch, home, ssh=login)
            transport.open()
        transport._command = lambda _: pytest.fail("the connection was lost")
        yield transport


@pytest.fixture(scope="module")
def run(transport):
    return lambda *commands: transport.run(commands)


def stand_in():
    return OpenSSH(ServiceURL.parse("ssh://stand-in"), {"ssh_config": None})


@settings(max_examples=20)
@given(BYTES, BYTES, BYTES)
def test_any_bytes_arrive_and_come_back(run, stdin, argument, value):
    argv = ["sh", "-c", 'cat; printf %s "$1$V" >&2; exit 3', "sh", os.fsdecode(argument)]
    assert run(Command(argv, stdin, {"V": os.fsdecode(value)})) == [Result(3, stdin, argument + value)]


def test_many_large_requests_do_not_deadlock(run):
    commands = [Command(["cat"], b"%d" % number * 2000) for number in range(50)]
    assert [result.stdout for result in run(*commands)] == [command.stdin for command in commands]


def test_a_command_cannot_eat_or_end_the_stream(run):
    results = run(Command(["cat"]), Command(["/no/such-command"]), Command(["echo", "still here"]))
    assert [(result.status, result.stdout) for result in results] == [(0, b""), (127, b""), (0, b"still here\n")]


def test_input_is_too_long_for_any_process_to_have_had_it_as_an_argument(run):
    assert run(Command(["wc", "-c"], b"x" * 140_000))[0].text.strip() == "140000"


def test_a_command_that_a_signal_ends_has_no_status(run):
    assert run(Command(["sh", "-c", "kill -9 $$"]))[0].status is None


@pytest.mark.parametrize("size", [0, 1000, 300_000])
def test_any_bytes_can_be_fed(transport, size):
    data = random.Random(size).randbytes(size)
    assert transport.feed([Command(["cat"], data), Command.shell("cat; exit 3", stdin=b"\0")]) == [
        (0, data, b""),
        (3, b"\0", b""),
    ]


@pytest.mark.parametrize("reader", ["exit 5", "dd bs=1 count=9 >/dev/null; exit 5"])
def test_fed_bytes_that_are_left_over_are_not_taken_for_requests(transport, tmp_path, reader):
    data = b"\necho >%s/ran\n'\0\xf0" % bytes(tmp_path) * 5000
    assert transport.feed([Command.shell(reader, stdin=data)])[0].status == 5
    assert transport.run([Command(["echo", "still here"])])[0].stdout == b"still here\n"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("program", ["sh", "bash"])
def test_fed_bytes_are_not_taken_for_requests_if_head_dies(monkeypatch, tmp_path, program):
    put_on_path(monkeypatch, tmp_path, head="kill -9 $$")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    with closing(Shell([program])) as shell:
        assert shell.feed(b"wc -c", b"\necho >%s/ran\n\xf0" % bytes(tmp_path) * 100, 60).stdout.strip() == b"0"
        assert shell.exchange([(b"echo still here", 60)])[0].stdout == b"still here\n"
    assert not (tmp_path / "ran").exists()


def test_a_large_file_is_read_in_pieces(transport, tmp_path):
    (tmp_path / "file").write_bytes(data := random.Random(0).randbytes(700_000))
    pieces = [transport.read([f"{tmp_path}/file"], n << 18, 1 << 18)[0] for n in range(4)]
    assert (b"".join(pieces), transport.read([f"{tmp_path}/none"], 1 << 18)) == (data, [None])


@pytest.mark.parametrize("cut", range(40, 140, 20))
def test_a_request_that_is_cut_off_does_not_run(tmp_path, cut):
    shell = Shell(["sh", "-c", f"dd bs=1 count={cut + len(str(tmp_path)) + 30} 2>/dev/null | sh"])
    assert shell.exchange([(b"echo >%s/ran" % bytes(tmp_path), 5)]) == []
    assert not (tmp_path / "ran").exists()


def test_a_profile_that_asks_or_starts_something_does_not_spoil_the_login(monkeypatch, tmp_path):
    (tmp_path / ".profile").write_text(
        f"read answer; (until [ -e {tmp_path}/over ]; do sleep 1; done) & export SITE=read\n"
    )
    put_on_path(monkeypatch, tmp_path, ssh=f"HOME={tmp_path} SHELL=/bin/sh exec sh")
    transport = stand_in()
    try:
        assert transport.environment()["SITE"] == "read"
    finally:
        (tmp_path / "over").touch()
        transport.close()


@pytest.mark.parametrize(
    "refusal",
    [
        "mkdir $HOME/once && echo 'ssh_exchange_identification: read: Connection reset by peer'",
        "mkdir $HOME/once && echo 'kex_exchange_identification: Connection closed by remote host'",
        "echo $* | grep -q RemoteCommand && echo 'command-line: line 0: Bad configuration option: remotecommand'",
    ],
)
def test_a_busy_server_or_an_old_client_gets_another_try(monkeypatch, tmp_path, refusal):
    put_on_path(monkeypatch, tmp_path, ssh=f"export HOME={tmp_path}; {refusal} >&2 && exit 255; exec sh")
    with closing(stand_in()) as transport:
        assert transport.run([Command(["echo", "in"])])[0].stdout == b"in\n"


@pytest.mark.parametrize(("methods", "advised"), [("publickey", False), ("publickey,keyboard-interactive", True)])
def test_a_host_that_wants_a_code_points_to_login(monkeypatch, tmp_path, methods, advised):
    put_on_path(monkeypatch, tmp_path, ssh=f"echo 'me@stand-in: Permission denied ({methods}).' >&2; exit 255")
    with pytest.raises(AuthenticationFailed) as raised:
        stand_in().open()
    assert ("anyjob login" in str(raised.value)) == advised
