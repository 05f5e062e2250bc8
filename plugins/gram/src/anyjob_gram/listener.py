"""Our side of GASS: an HTTPS server that talks only to holders of the user's own proxy, and only when asked to."""

import errno
import io
import os
import re
import socket
from contextlib import suppress

import h11

from anyjob import BadParameter, NotSupported, TryLater
from anyjob_gram.messages import Address
from anyjob_gram.wire import events
from anyjob_x509 import Credentials

_LARGEST_BODY = 1 << 28


def address(text: object) -> str:
    """For an `Option`."""
    _parsed(str(text))
    return str(text)


def facing(peer: Address) -> str:
    """The one address of this machine that leads to the peer. Connecting a datagram socket sends nothing."""
    family, kind, _, _, far = min(socket.getaddrinfo(*peer, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as route:
        route.connect(far)
        return str(Address(route.getsockname()[0], 0))


class Listener:
    def __init__(self, credentials: Credentials, listen: str, announce: str | None) -> None:
        self._credentials = credentials
        place = _parsed(listen)
        try:
            self.socket = socket.create_server(place, family=socket.AF_INET6 if ":" in place.host else socket.AF_INET)
        except OSError as error:
            kind = TryLater if error.errno == errno.EADDRINUSE else NotSupported
            raise kind(f"The option listen needs an address of this machine, with a free port: {error}.") from None
        self.socket.settimeout(2)
        outside = _parsed(announce or listen)
        self.outside = outside._replace(port=outside.port or self.socket.getsockname()[1])
        # No secret: it keeps an earlier courier that comes to the same port from taking this one's work.
        self._name = os.urandom(8).hex()
        self.url = f"https://{self.outside}/{self._name}"

    def answer(self, method: bytes, data: bytes) -> bytes | None:
        """Answers one request with `data`, and returns its body. None for any other caller; `TimeoutError` for none."""
        plain, _ = self.socket.accept()
        plain.settimeout(10)
        with suppress(OSError), plain, self._credentials.accept(plain) as connection:
            body, expected = io.BytesIO(), (method, self._name.encode())
            for event in events(connection, h11.Connection(h11.SERVER), 300):
                if isinstance(event, h11.Request) and (event.method, event.target.rpartition(b"/")[2]) != expected:
                    return None
                if isinstance(event, h11.Data) and body.write(event.data) and body.tell() > _LARGEST_BODY:
                    return None
            connection.settimeout(300)
            connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(data) + data)
            return body.getvalue()
        return None


def _parsed(text: str) -> Address:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9][A-Za-z0-9.-]*))(?::([0-9]{1,5}))?", text)
    if not match or int(match[3] or 0) >= 1 << 16:
        raise BadParameter(f"{text!r} is not an address. Write HOST or HOST:PORT.")
    return Address(match[1] or match[2], int(match[3] or 0))
