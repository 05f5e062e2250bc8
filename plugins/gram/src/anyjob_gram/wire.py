"""GRAM's HTTP over TLS: one connection for each request."""

import selectors
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ssl import SSLSocket

import h11

from anyjob import IncorrectURL, PermissionDenied
from anyjob_gram import messages
from anyjob_gram.messages import Address, Contact
from anyjob_x509 import Credentials, Proxy

_AHEAD = 4
_REFUSAL_TIME = 0.5


class Wire:
    def __init__(self, credentials: Credentials, gatekeeper: Address, timeout: float) -> None:
        self.credentials = credentials
        self.gatekeeper = gatekeeper
        self.timeout = timeout
        self.expected = 0
        """How many submits are about to be made."""
        self._ahead: dict[SSLSocket, tuple[float, Proxy]] = {}

    def ping(self, service: str) -> None:
        with self.explained(self.gatekeeper, service), self._greeted(b"0") as connection:
            _answer(connection, _post(connection, self.gatekeeper, f"ping/{service}", b""), self.timeout)

    def submit(self, service: str, rsl: str) -> str:
        self.expected = max(self.expected - 1, 0)
        with self.explained(self.gatekeeper, service), self._first_ready() as connection:
            head = _exactly(connection, 4)  # A DER sequence, with two bytes of length.
            request = head + _exactly(connection, int.from_bytes(head[2:]))
            # The new certificate alone: with its chain, the gatekeeper waits for ever.
            connection.sendall(self.credentials.proxy().delegate(request).der)
            http = _post(connection, self.gatekeeper, f"/{service}", messages.job_request(rsl))
            with suppress(OSError):
                self._prepare(self.expected)  # While the gatekeeper works.
            return _answer(connection, http, self.timeout)

    def ask(self, contact: Contact, query: str) -> str:
        with self.explained(contact.manager), self._to_manager(contact) as connection:
            return _answer(connection, _query(connection, contact, query), self.timeout)

    def cancel(self, contacts: Sequence[Contact]) -> dict[Contact, str]:
        """The replies that come at once, as a refusal does. Consent comes only when the job is dead."""
        replies = {}
        with self.explained(contacts[0].manager), ExitStack() as stack:
            connections = {to: stack.enter_context(self._to_manager(to)) for to in contacts}
            sent = {to: _query(connection, to, "cancel") for to, connection in connections.items()}
            deadline = time.monotonic() + _REFUSAL_TIME
            for to, connection in connections.items():
                with suppress(TimeoutError):
                    replies[to] = _answer(connection, sent[to], deadline - time.monotonic())
        return replies

    def renew(self, contact: Contact) -> str:
        """Gives the job and its manager a new proxy. Here, unlike at the gatekeeper, each token follows its length."""
        with self.explained(contact.manager), self._to_manager(contact) as connection:
            reply = _answer(connection, _query(connection, contact, "renew"), self.timeout)
            if messages.Reply(reply).refusal:
                return reply
            connection.sendall(_token(b"D"))
            request = _exactly(connection, min(int.from_bytes(_exactly(connection, 4)), messages.LONGEST))
            # And here the chain must follow the certificate: without it, the job manager crashes.
            connection.sendall(_token(self.credentials.proxy().delegate(request).der_chain))
            return _answer(connection, _posted(contact.manager, "/", b"")[0], self.timeout)

    def drop_prepared(self, older_than: float = 10) -> None:
        for connection, (since, proxy) in list(self._ahead.items()):
            if since <= time.monotonic() - older_than or proxy is not self.credentials.proxy():
                del self._ahead[connection]
                connection.close()

    @contextmanager
    def explained(self, peer: Address, service: str | None = None) -> Iterator[None]:
        """Turns a failure to connect or to hear into anyjob's error. Only a gatekeeper has services."""
        try:
            yield
        except OSError as error:
            status = error.status if service and isinstance(error, _Refused) else None
            if status == 404:
                raise IncorrectURL(
                    f"{peer} has no service {service!r}. Ask the site for its name, such as jobmanager-pbs."
                ) from None
            if status == 403:
                raise PermissionDenied(
                    f"{peer} has no account for {self.credentials.proxy().identity}. "
                    "Ask the site to add you to its grid-mapfile."
                ) from None
            raise self.credentials.explain(error, str(peer)) from error

    def _prepare(self, submits: int) -> None:
        """Most of a submit's time goes on the gatekeeper making a key. This has it make a few side by side."""
        while len(self._ahead) < min(submits, _AHEAD):
            self._ahead[self._greeted(b"D")] = time.monotonic(), self.credentials.proxy()

    def _first_ready(self) -> SSLSocket:
        """One key may take ten times as long to make as another."""
        self.drop_prepared()
        self._prepare(1)
        with suppress(OSError):  # A gatekeeper may limit its connections.
            self._prepare(self.expected)
        with selectors.DefaultSelector() as selector:
            for connection in self._ahead:
                selector.register(connection, selectors.EVENT_READ, connection)
            ready = {key.data for key, _ in selector.select(self.timeout)}
        for connection in self._ahead:
            if connection in ready:
                del self._ahead[connection]
                return connection
        raise TimeoutError("timed out")

    def _greeted(self, flag: bytes) -> SSLSocket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self.credentials.connect(*self.gatekeeper, self.timeout))
            if connection.version() == "TLSv1.3":
                _exactly(connection, 1)
            connection.sendall(flag)
            on_failure.pop_all()
        return connection

    def _to_manager(self, contact: Contact) -> SSLSocket:
        return self.credentials.connect(*contact.manager, self.timeout, own_proxy=True)


class _Refused(ConnectionError):
    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP status {status}")
        self.status = status


def events(connection: socket.socket, http: h11.Connection, timeout: float) -> Iterator[h11.Event]:
    """The head of one HTTP message, and then the pieces of its body."""
    deadline = time.monotonic() + timeout
    try:
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Event) and not isinstance(event, h11.ConnectionClosed):
                yield event
            elif event is not h11.NEED_DATA:
                raise ConnectionResetError("the connection was closed")
            else:
                connection.settimeout(max(deadline - time.monotonic(), 0.001))
                http.receive_data(connection.recv(1 << 16))
                if time.monotonic() > deadline + 1:
                    raise TimeoutError("timed out")
    except h11.RemoteProtocolError as error:
        raise ConnectionError("it closed the connection, or does not speak HTTP") from error


def _answer(connection: SSLSocket, http: h11.Connection, timeout: float) -> str:
    body = b""
    for event in events(connection, http, timeout):
        if isinstance(event, h11.Response) and event.status_code != 200:
            raise _Refused(event.status_code)
        if isinstance(event, h11.Data) and len(body := body + event.data) > messages.LONGEST:
            raise ConnectionError("its answer is too long for GRAM")
    return body.rstrip(b"\0").decode(errors="replace")


def _query(connection: SSLSocket, contact: Contact, query: str) -> h11.Connection:
    return _post(connection, contact.manager, str(contact), messages.query(query))


def _post(connection: SSLSocket, to: Address, target: str, body: bytes) -> h11.Connection:
    http, data = _posted(to, target, body)
    connection.sendall(data)
    return http


def _posted(to: Address, target: str, body: bytes) -> tuple[h11.Connection, bytes]:
    """Globus wants exactly these headers, in this order."""
    http = h11.Connection(h11.CLIENT)
    headers = [("Host", to.host), ("Content-Type", "application/x-globus-gram"), ("Content-Length", str(len(body)))]
    message = h11.Request(method="POST", target=target, headers=headers), h11.Data(body), h11.EndOfMessage()
    return http, b"".join(http.send(event) or b"" for event in message)


def _token(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _exactly(connection: SSLSocket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionResetError("the connection was closed")
        data += more
    return data
