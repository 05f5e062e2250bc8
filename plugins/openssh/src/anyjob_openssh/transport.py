"""Logs in with the user's own `ssh`, and keeps one shell open on the far side."""

import hashlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from anyjob import AuthenticationFailed, Error, IncorrectURL, NoSuccess, TryLater
from anyjob.adaptor import Command, Option, Result, ServiceURL, Transport, local_path
from anyjob_openssh.shell import Shell, shell_text

# `ssh host command` skips the profile, where sites put the scheduler on the PATH. So a login
# shell is asked for its variables. This much of sh is also valid in tcsh, zsh and fish. The blank
# lines answer a profile that asks something, and sed does not wait for what it starts in the background.
# The sh of OpenBSD, and mksh, have no printf built in.
_LOGIN = rb"""
case $KSH_VERSION in *KSH*) anyjob_print='print -rn --' ;; esac
anyjob_login="/bin/sh -c 'echo; echo anyjob-begin; export -p; echo anyjob-end'"
anyjob_login=$(printf '\n\n\n%s\n' "$anyjob_login" | "${SHELL:-/bin/sh}" -l 2>/dev/null | sed '/^anyjob-end$/q')
case $anyjob_login in *anyjob-begin*anyjob-end*)
    anyjob_login=${anyjob_login##*anyjob-begin}; command eval "${anyjob_login%anyjob-end*}" 2>/dev/null ;;
esac
unset anyjob_login; cd
timeout -k 1 9 true 2>/dev/null && anyjob_timeout='timeout -k 1'
awk 'BEGIN { for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/) {
    value = ENVIRON[name]; gsub(/\n/, " ", value); print name "=" value } }'"""
_REJECTED = (
    r"Permission denied|Too many authentication failures|Authentication failed|"
    r"Host key verification failed|HOST IDENTIFICATION HAS CHANGED"
)
_MISCONFIGURED = (
    r"ssh: (command )?not found|Can't open user config|Bad owner or permissions|bad configuration options|"
    r"line [0-9]+: Bad |ControlPath too long|too long for Unix domain socket|name contains invalid characters|"
    r"Unable to negotiate"
)
_CHATTER = ("Authenticated to ", "Transferred: ", "Bytes per second: ")
_BLOCK = 1 << 18
_RAW = 1 << 15
"""From this size, input is worth the two round trips that it takes to send it as it is."""


class OpenSSH(Transport):
    contract = 1
    options: ClassVar[Mapping[str, Option]] = {
        "ssh_config": Option("A file to use instead of ~/.ssh/config.", local_path),
    }

    def __init__(self, url: ServiceURL, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        if url.host is None:
            raise IncorrectURL(f"{url} names no host. Write {url}HOST, with a host name or an alias of yours.")
        self._shell: Shell | None = None
        self._environment: dict[str, str] = {}
        self._no_remote_command = ["RemoteCommand=none"]

    def open(self) -> None:
        self._connected(may_prompt=True)

    def close(self) -> None:
        if self._shell:
            self._shell.close()
        self._shell = None

    def log_in(self, idle_seconds: float) -> None:
        self.log_out()
        os.makedirs(os.path.dirname(self._socket), 0o700, exist_ok=True)
        keeping = ["ControlMaster=yes", f"ControlPersist={idle_seconds:.0f}", "ServerAliveInterval=60"]
        # A file, as the process that stays behind would keep a pipe open.
        with tempfile.TemporaryFile("w+", errors="replace") as said:
            master = ["/bin/sh", "-c", 'exec "$@"', "sh", *self._ssh([self._control_path, *keeping], "-N", "-f")]
            if subprocess.run(master, stdin=subprocess.DEVNULL, stdout=said, stderr=said).returncode:
                said.seek(0)
                raise self._failure(said.read())

    def log_out(self) -> None:
        """Connections that are in use stay until their programs end."""
        if os.path.lexists(self._socket):
            subprocess.run(self._ssh([self._control_path], "-Ostop"), capture_output=True)
            with suppress(FileNotFoundError):
                os.unlink(self._socket)

    def environment(self) -> Mapping[str, str]:
        if not self._environment:
            self._connected()
        return self._environment

    def run(self, commands: Sequence[Command]) -> list[Result]:
        results = self._connected().exchange([(shell_text(command), command.timeout) for command in commands])
        return results + [self._lost] * (len(commands) - len(results))

    def feed(self, commands: Sequence[Command]) -> list[Result]:
        if all(len(command.stdin) < _RAW for command in commands):
            return super().feed(commands)
        shell, results = self._connected(), []
        for command in commands:
            result = shell.feed(shell_text(command._replace(stdin=b"")), command.stdin, command.timeout)
            if result is None:
                break
            results.append(result)
        return results + [self._lost] * (len(commands) - len(results))

    def read(self, paths: Sequence[str], offset: int = 0, limit: int = 1 << 22) -> list[bytes | None]:
        """For the later pieces of a large file, dd saves a copy on each side. Not every dd has `fullblock`."""
        if len(paths) == 1 and offset and offset % _BLOCK == limit % _BLOCK == 0:
            script = f'[ -f "$1" ] && exec dd if="$1" bs={_BLOCK} skip="$2" count="$3" iflag=fullblock'
            (result,) = self.run([Command.shell(script, paths[0], str(offset // _BLOCK), str(limit // _BLOCK))])
            if result.status == 0:
                return [result.stdout]
        return super().read(paths, offset, limit)

    @property
    def _lost(self) -> Result:
        return Result(None, stderr=f"the connection to {self.url.host} was lost or hung".encode())

    def _connected(self, *, may_prompt: bool = False) -> Shell:
        if self._shell and self._shell.alive:
            return self._shell
        self.close()
        # Someone may have to find their phone for a one-time code.
        patience = 300 if may_prompt and os.isatty(0) else 45
        pauses = [0.2, 0.5, 1, 2]
        while True:
            shell = Shell(self._command(may_prompt), may_prompt=may_prompt)
            if replies := shell.exchange([(_LOGIN, patience)]):
                break
            if self._no_remote_command and "Bad configuration option: remotecommand" in shell.last_words:
                self._no_remote_command = []  # It came with OpenSSH 7.6.
            elif pauses and re.search("(kex|ssh)_exchange_identification", shell.last_words):
                time.sleep(pauses.pop(0))  # A busy sshd drops some connections before any login (MaxStartups).
            else:
                raise self._failure(shell.last_words)
        self._environment = dict(
            line.partition("=")[::2] for line in os.fsdecode(replies[0].stdout).split("\n") if line
        )
        self._shell = shell
        return shell

    @cached_property
    def _socket(self) -> str:
        """Of the connection that `log_in` keeps. A home may be shared by machines, and a socket's path is short."""
        whose = repr((os.uname().nodename, self.settings["ssh_config"], self.url.user, self.url.host, self.url.port))
        directory = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~/.ssh")
        return f"{directory}/anyjob-{hashlib.sha256(os.fsencode(whose)).hexdigest()[:16]}"

    @property
    def _control_path(self) -> str:
        return f'ControlPath="{self._socket.replace("%", "%%")}"'

    def _command(self, may_prompt: bool) -> list[str]:
        kept = [self._control_path, "ControlMaster=no"] if os.path.exists(self._socket) else []
        batch = [] if may_prompt else ["BatchMode=yes"]
        return [*self._ssh([*kept, *batch, "RequestTTY=no", *self._no_remote_command]), "exec /bin/sh"]

    def _ssh(self, overrides: Sequence[str], *flags: str) -> list[str]:
        url = self.url
        settings = {"-F": self.settings["ssh_config"], "-l": url.user, "-p": url.port}
        # Forwardings are for the user's own sessions. Only at this level does ssh always say why it failed.
        always = ["ClearAllForwardings=yes", "ForwardX11=no", "LogLevel=VERBOSE"]
        return [
            "ssh",
            *(f"{flag}{value}" for flag, value in settings.items() if value),
            *(f"-o{override}" for override in [*always, *overrides]),
            *flags,
            "--",
            url.host or "",
        ]

    def _failure(self, said: str) -> Error:
        lines = [line.strip() for line in said.splitlines() if line.strip(" @\r") and not line.startswith(_CHATTER)]
        words = " ".join(lines[-3:]).rstrip(".") or "no answer came in time"
        host = self.url.host
        if re.search(_REJECTED, said):
            asks = re.search(r"Permission denied \(.*(password|keyboard-interactive)", said)
            advice = ", or run `anyjob login` if it asks for a password or a code" if asks else ", then try again"
            return AuthenticationFailed(f"Cannot log in to {host}: {words}. Get `ssh {host}` to work{advice}.")
        if re.search(_MISCONFIGURED, said):
            return NoSuccess(f"Cannot run ssh: {words}. Install OpenSSH or mend its configuration.")
        return TryLater(f"Cannot reach {host}: {words}. Check the name and the network with `ssh {host}`.")
