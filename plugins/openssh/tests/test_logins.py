"""On the test bed's sshd."""

import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from helpers import command_line, put_on_path, shell, until

import anyjob
from anyjob.adaptor import Command, ServiceURL
from anyjob.conformance import setting
from anyjob_openssh import OpenSSH

pytestmark = pytest.mark.live


@pytest.fixture
def config(tmp_path):
    """The test bed's configuration, with these lines taking precedence."""

    def config(*lines, edit=str):
        (tmp_path / "config").write_text("\n".join([*lines, edit(Path(setting("TESTBED_SSH_CONFIG")).read_text())]))
        return os.fspath(tmp_path / "config")

    return config


@pytest.fixture
def transport(config):
    transport = OpenSSH(ServiceURL.parse("ssh://testbed-fish"), {"ssh_config": config()})
    yield transport
    transport.close()


def test_an_unknown_host_key_is_refused(config):
    with pytest.raises(anyjob.AuthenticationFailed, match="Host key verification failed"):
        anyjob.Service("ssh://testbed", ssh_config=config("UserKnownHostsFile /dev/null"))


@pytest.mark.parametrize("level", ["INFO", "QUIET"])
def test_a_rejected_key_is_an_authentication_failure(config, level):
    keyless = config(f"LogLevel {level}", edit=lambda text: re.sub("IdentityFile .*", "IdentityFile /no/key", text))
    with pytest.raises(anyjob.AuthenticationFailed, match=r"Permission denied.*`ssh testbed`"):
        anyjob.Service("ssh://testbed", ssh_config=keyless)


def test_a_host_with_no_algorithm_in_common_is_not_tried_again(config):
    with pytest.raises(anyjob.NoSuccess, match="Unable to negotiate"):
        anyjob.Service("ssh://testbed", ssh_config=config("Ciphers aes128-cbc"))


def test_a_server_that_hangs_up_at_once_is_tried_again(config, tmp_path):
    """From OpenSSH 9.5 on, only the verbose log tells this from a refused account."""
    relay = f"ssh -F {setting('TESTBED_SSH_CONFIG')} -W %h:%p testbed"
    proxy = f"ProxyCommand sh -c 'mkdir {tmp_path}/once || exec {relay}; read banner'"
    anyjob.Service("ssh://testbed", ssh_config=config(proxy)).close()
    assert (tmp_path / "once").exists()


def test_an_unreachable_host_gets_one_line(config):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = command_line("run", f"--on=ssh://testbed:{unused.getsockname()[1]}", f"-Ossh_config={config()}", "true")
    assert re.fullmatch(r"anyjob: Cannot reach testbed: .*Connection refused.*`ssh testbed`\.\n", done.stderr)


def test_a_jump_host_and_a_forced_terminal_in_the_config_just_work(config):
    lines = "Host testbed-zsh", "ProxyJump testbed", "RequestTTY force", "RemoteCommand false"
    done = command_line("run", "--on=ssh://testbed-zsh", f"-Ossh_config={config(*lines)}", "sh", "-c", "id -un; pwd")
    assert (done.stdout, done.stderr) == ("anyjob-zsh\n/home/anyjob-zsh\n", "")


def test_jobs_get_the_login_environment_and_not_the_clients(config, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "1")
    done = command_line("run", "--on=ssh://testbed-bash", f"-Ossh_config={config()}", "env")
    assert "TESTBED_PROFILE=read" in done.stdout.splitlines()
    assert "ONLY_HERE" not in done.stdout


def test_a_hung_command_is_ended_without_a_new_login(transport):
    shell_id = Command(["sh", "-c", "echo $SSH_CONNECTION"])
    before, hung, after = transport.run([shell_id, Command(["sleep", "300"], timeout=0.1), shell_id])
    assert (hung.status, after) == (None, before)


def test_files(transport):
    directory = transport.run([Command(["mktemp", "-d"])])[0].text.strip() + "/it's"
    transport.make_directory(directory)
    transport.append(f"{directory}/a", b"one\n")
    transport.append(f"{directory}/a", b"\xfftwo")
    assert transport.read([f"{directory}/a", f"{directory}/b"], 3, 4) == [b"\n\xfftw", None]
    assert transport.names(directory) == ["a"]
    transport.remove(directory, ["a", "b"])
    assert transport.names(directory) == transport.names(f"{directory}/none") == []


def test_tracking_resumes_after_the_connection_is_cut(config):
    with anyjob.Service("ssh://testbed", ssh_config=config()) as service:
        job = service.submit(shell("echo started; sleep 2; exit 6"))
        until(job.stdout)
        service._engine.backend.adaptor.transport._shell._process.kill()
        assert job.wait(60)
    assert job.exit_code == 6


def test_a_connection_that_is_already_authenticated_is_reused_until_it_expires(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    master = ["ssh", "-F", config("ControlPath master"), "testbed"]
    subprocess.run([*master[:-1], "-MNf", "testbed"], check=True)
    keyless = config("ControlPath master", edit=lambda text: re.sub("IdentityFile .*", "IdentityFile /no/key", text))
    put_on_path(monkeypatch, tmp_path, ssh='echo >>logins; exec /usr/bin/ssh "$@"')
    with anyjob.Service("ssh://testbed", ssh_config=keyless) as service:
        job = service.submit(shell("sleep 4; exit 6"))
        subprocess.run(["/usr/bin/ssh", *master[1:-1], "-qO", "exit", "testbed"], check=True)
        with pytest.raises(anyjob.AuthenticationFailed):
            job.wait()
        logins = (tmp_path / "logins").read_text()
        time.sleep(2)
        assert ((tmp_path / "logins").read_text(), job.state) == (logins, anyjob.State.RUNNING)
        config()  # The user has their key again.
        assert job.wait(60)
    assert job.exit_code == 6


def test_one_login_serves_later_processes(config, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.setenv("XDG_RUNTIME_DIR", short)
        (tmp_path / "profiles.toml").write_text(f'[hpc]\nurl = "ssh://testbed"\noptions.ssh_config = "{config()}"')
        assert command_line("login", "hpc", "--idle", "3m").returncode == 0
        try:
            config(edit=lambda text: re.sub("IdentityFile .*", "IdentityFile /no/key", text))
            assert command_line("run", "--on", "hpc", "--", "echo", "in").stdout == "in\n"
        finally:
            assert command_line("logout", "hpc").returncode == 0
        assert "Permission denied" in command_line("run", "--on", "hpc", "--", "true").stderr
        assert "Permission denied" in command_line("login", "hpc").stderr
