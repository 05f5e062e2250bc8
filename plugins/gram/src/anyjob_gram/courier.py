"""Reaches the site's files. GRAM moves them only as a client of an HTTPS server on our side.

So a short job at the site, the courier, fetches commands from us and sends back their results.
"""

import io
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from anyjob import IncorrectURL, NotSupported, TryLater
from anyjob.adaptor import Command, Result, ServiceURL, Transport
from anyjob_gram import requests
from anyjob_gram.listener import Listener, facing
from anyjob_gram.managers import Managers
from anyjob_gram.messages import STATES, Contact
from anyjob_gram.wire import Wire

_IDLE = 20
"""For how many seconds a courier is used again."""
_BLOCKED = 600
"""For how many seconds no other is sent, when the first has not come through."""


class Courier(Transport):
    """Relative paths start at the user's home directory."""

    contract = 1

    def __init__(self, url: ServiceURL, options: Mapping[str, Any], wire: Wire, service: str) -> None:
        super().__init__(url, options)
        self._wire = wire
        self._service = service
        self._listener: Listener | None = None
        self._job: Contact | None = None
        self._last_used = 0.0
        self._reached = False
        self._blocked_until, self._complaint = 0.0, ""

    def environment(self) -> Mapping[str, str]:
        return {}

    def close(self) -> None:
        if self._listener:
            self._listener.socket.close()
        self._listener = None

    def close_if_idle(self) -> None:
        if time.monotonic() > self._last_used + _IDLE:
            self.close()

    def check(self) -> None:
        """Raises unless files can be moved: `NotSupported` if that takes other options."""
        if not self._reached:
            self.run([Command(["true"])])

    def run(self, commands: Sequence[Command]) -> list[Result]:
        self.close_if_idle()
        batch = _batch(commands)
        try:
            if self._serve(b"GET", batch, self._wire.timeout) is None:
                self._hire(batch)
            results = _results(self._serve(b"PUT", b"", sum(command.timeout for command in commands)) or b"")
        except BaseException:
            self.close()
            raise
        self._last_used = time.monotonic()
        if len(results) != len(commands):
            self.close()
            return [Result(None)] * len(commands)
        return results

    def feed(self, commands: Sequence[Command]) -> list[Result]:
        return self.run(commands)

    def run_unheard(self, command: Command) -> None:
        """Starts a command with no listener, and so with no result."""
        self._managers().create(requests.for_command(command.argv))

    def _hire(self, batch: bytes) -> None:
        """Sends for a new courier, and hands it the batch."""
        self.close()
        listen, announce, gatekeeper = self.settings["listen"], self.settings["announce"], self._wire.gatekeeper
        if listen == "off":
            raise NotSupported("To move files and output, the site has to connect, and the option listen is off.")
        if time.monotonic() < self._blocked_until:
            raise NotSupported(self._complaint)
        with self._wire.explained(gatekeeper):
            self._listener = Listener(self._wire.credentials, listen or facing(gatekeeper), announce)
        try:
            self._job = self._managers().create(requests.for_courier(self._listener.url, self.settings["spool"]))
        except IncorrectURL as error:
            raise NotSupported(f"Files are moved by the fork service in the option file_service. {error}") from None
        if self._serve(b"GET", batch, self._wire.timeout) is not None:
            self._reached = True
            return
        self._complaint = (
            f"{gatekeeper.host} did not connect to {self._listener.outside} for files. "
            "Check firewalls, the options listen and announce, and that the site has globus-url-copy."
        )
        if self._reached or listen or announce:
            raise TryLater(self._complaint)
        self._blocked_until = time.monotonic() + _BLOCKED  # Probably NAT or a firewall, and jobs must still end.
        raise NotSupported(self._complaint)

    def _managers(self) -> Managers:
        return Managers(self._wire, lambda rsl: self._wire.submit(self._service, rsl), self._wire.ask)

    def _serve(self, method: bytes, data: bytes, patience: float) -> bytes | None:
        """Answers the courier's next request with `data`, and returns its body. None if that does not come."""
        deadline, over = time.monotonic() + patience, False
        while self._listener and self._job and time.monotonic() < deadline:
            try:
                if (body := self._listener.answer(method, data)) is not None:
                    return body
            except TimeoutError:
                if over:
                    break
                with suppress(TryLater):  # The courier does not need its job manager.
                    reply = self._managers().ask(self._job, "status")
                    over = bool(reply.refusal) or STATES.get(reply.status) in ("DONE", "FAILED")
        return None


def _batch(commands: Sequence[Command]) -> bytes:
    """A bash script, followed by its commands' inputs as they are, and by a mark. Without that it runs nothing."""
    mark = os.urandom(8).hex()
    inputs = b"".join(command.stdin for command in commands) + mark.encode()
    lines, left = [f'[ "$(tail -c {len(mark)} "$0")" = {mark} ] || exit'], len(inputs)
    for command in commands:
        # export is built in, so no variable shows among a process's arguments.
        steps = [
            ["unset", name] if value is None else ["export", f"{name}={value}"]
            for name, value in command.environment.items()
        ]
        run = "; ".join(map(shlex.join, [*steps, ["exec", "--", *command.argv]]))
        feed = f'tail -c {left} "$0" | head -c {len(command.stdin)}' if command.stdin else ":"
        lines.append(f'{feed} | ({run}) >"$tray/out" 2>"$tray/err"; report')
        left -= len(command.stdin)
    return os.fsencode("\n".join([*lines, "exit\n"])) + inputs


def _results(data: bytes) -> list[Result]:
    """As many as are whole."""
    stream, results = io.BytesIO(data), []
    while head := re.fullmatch(rb"([0-9]{1,3}) ([0-9]{1,9}) ([0-9]{1,9})\n", stream.readline(30)):
        status, *sizes = map(int, head.groups())
        stdout, stderr = map(stream.read, sizes)
        if [len(stdout), len(stderr)] != sizes:
            break
        results.append(Result(status, stdout, stderr))
    return results
