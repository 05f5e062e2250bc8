"""Reaches the site's files. GRAM moves them only as a client of GASS, an HTTPS server on our side.

So a short job at the site, the courier, fetches commands from us and sends back their results. We start to listen
when there are files to move, and talk only to holders of the user's own proxy.
"""

import errno
import io
import os
import re
import shlex
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import h11

from anyjob import BadParameter, Error, IncorrectURL, NotSupported, TryLater
from anyjob.adaptor import Command, Result, ServiceURL, Transport
from anyjob_gram import requests
from anyjob_gram.managers import Managers
from anyjob_gram.messages import STATES, Address, Contact
from anyjob_gram.wire import Wire, events

_IDLE = 20
"""For how many seconds a courier is used again."""
_BLOCKED = 600
_LARGEST_RESULTS = 1 << 28


def address(text: object) -> str:
    """For an `Option`."""
    _parsed(str(text))
    return str(text)


def _parsed(text: str) -> Address:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9][A-Za-z0-9.-]*))(?::([0-9]{1,5}))?", text)
    if not match or int(match[3] or 0) >= 1 << 16:
        raise BadParameter(f"{text!r} is not an address. Write HOST or HOST:PORT.")
    return Address(match[1] or match[2], int(match[3] or 0))


class Courier(Transport):
    """Relative paths start at the user's home directory."""

    contract = 1

    def __init__(self, url: ServiceURL, options: Mapping[str, Any], wire: Wire, service: str) -> None:
        super().__init__(url, options)
        self._wire = wire
        self._service = service
        self._listener: socket.socket | None = None
        self._job: Contact | None = None
        self._url = ""
        self._last_used = 0.0
        self._reached = False
        self._blocked_until = 0.0

    def environment(self) -> Mapping[str, str]:
        return {}

    def close(self) -> None:
        if self._listener:
            self._listener.close()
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
        try:
            batch = b"{\n" + b"".join(map(_line, commands)) + b"}\n"  # One that is cut off does not run at all.
            if self._listener is None or self._serve(b"GET", batch, self._wire.timeout) is None:
                self._hire()
                if self._serve(b"GET", batch, self._wire.timeout) is None:
                    raise self._unreached()
            self._reached = True
            results = _results(self._serve(b"PUT", b"", sum(command.timeout for command in commands)) or b"")
        except BaseException:
            self.close()
            raise
        self._last_used = time.monotonic()
        if len(results) != len(commands):
            self.close()
            return [Result(None)] * len(commands)
        return results

    def run_unheard(self, command: Command) -> None:
        """Starts a command with no listener, and so with no result."""
        self._managers().create(requests.for_command(command.argv))

    def _hire(self) -> None:
        self.close()
        place = self._place()
        try:
            family = socket.AF_INET6 if ":" in place.host else socket.AF_INET
            self._listener = socket.create_server(place, family=family)
        except OSError as error:
            kind = TryLater if error.errno == errno.EADDRINUSE else NotSupported
            raise kind(f"The option listen needs an address of this machine, with a free port: {error}.") from None
        outside = _parsed(self.settings["announce"]) if self.settings["announce"] else place._replace(port=0)
        outside = outside._replace(port=outside.port or self._listener.getsockname()[1])
        # No secret: it keeps an earlier courier that comes to the same port from taking this one's work.
        self._url = f"https://{outside}/{os.urandom(8).hex()}"
        try:
            self._job = self._managers().create(requests.for_courier(self._url, self.settings["spool"]))
        except IncorrectURL as error:
            raise NotSupported(
                f"Files are moved by the fork service that the option file_service names. {error}"
            ) from None

    def _place(self) -> Address:
        if self.settings["listen"] == "off":
            raise NotSupported("To move files and output, the site has to connect, and the option listen is off.")
        if self.settings["listen"]:
            return _parsed(self.settings["listen"])
        if time.monotonic() < self._blocked_until:
            raise NotSupported(self._not_connected())
        # The one address that faces the gatekeeper. Connecting a datagram socket sends nothing.
        with self._wire.explained(gatekeeper := self._wire.gatekeeper):
            family, kind, _, _, far = min(socket.getaddrinfo(*gatekeeper, type=socket.SOCK_DGRAM))
            with socket.socket(family, kind) as route:
                route.connect(far)
                return Address(route.getsockname()[0], 0)

    def _unreached(self) -> Error:
        if self._reached or self.settings["listen"] or self.settings["announce"]:
            return TryLater(self._not_connected())
        # Probably a firewall or NAT. Jobs must still end, and no call should wait for that again soon.
        self._blocked_until = time.monotonic() + _BLOCKED
        return NotSupported(self._not_connected())

    def _not_connected(self) -> str:
        return (
            f"{self._wire.gatekeeper.host} did not connect to {self._url.split('/')[2]} for files. "
            "Check firewalls, the options listen and announce, and that the site has globus-url-copy."
        )

    def _managers(self) -> Managers:
        return Managers(self._wire, lambda rsl: self._wire.submit(self._service, rsl), self._wire.ask)

    def _serve(self, method: bytes, data: bytes, patience: float) -> bytes | None:
        """Answers the courier's next request with `data`, and returns its body. None if that does not come."""
        assert self._listener
        assert self._job
        deadline, over = time.monotonic() + patience, False
        self._listener.settimeout(2)
        while time.monotonic() < deadline:
            try:
                plain, _ = self._listener.accept()
            except TimeoutError:
                if over:
                    return None
                with suppress(TryLater):  # The courier does not need its job manager.
                    reply = self._managers().ask(self._job, "status")
                    over = bool(reply.refusal) or STATES.get(reply.status) in ("DONE", "FAILED")
                continue
            plain.settimeout(10)
            with suppress(OSError), plain, self._wire.credentials.accept(plain) as connection:
                return self._answer(connection, method, data)
        return None

    def _answer(self, connection: socket.socket, method: bytes, data: bytes) -> bytes:
        body, expected = io.BytesIO(), (method, self._url.rpartition("/")[2].encode())
        for event in events(connection, h11.Connection(h11.SERVER), 300):
            if isinstance(event, h11.Request) and (event.method, event.target.rpartition(b"/")[2]) != expected:
                raise ConnectionError("this is not our courier's next request")
            if isinstance(event, h11.Data) and body.write(event.data) and body.tell() > _LARGEST_RESULTS:
                raise ConnectionError("the results are too long")
        connection.settimeout(300)
        connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(data), data))
        return body.getvalue()


def _line(command: Command) -> bytes:
    """printf and export are built in, so neither input nor variables show among any process's arguments."""
    steps = [
        ["unset", name] if value is None else ["export", f"{name}={value}"]
        for name, value in command.environment.items()
    ]
    run = "; ".join(map(shlex.join, [*steps, ["exec", "--", *command.argv]]))
    feed = shlex.quote(os.fsdecode(command.stdin))
    return os.fsencode(f'printf %s {feed} | ({run}) >"$tray/out" 2>"$tray/err"; report\n')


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
