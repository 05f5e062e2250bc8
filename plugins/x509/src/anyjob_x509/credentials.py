"""Finding the user's proxy and the trusted authorities, and connecting with them."""

import os
import socket
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from anyjob import AuthenticationFailed, Error, TryLater
from anyjob.adaptor import Option, duration_text, local_path, parse_duration
from anyjob_x509.authorities import GridContext, in_der
from anyjob_x509.proxy import MAKE_ONE, Proxy

_USUAL_AUTHORITIES = ("~/.globus/certificates", "/etc/grid-security/certificates")
_LARGEST_PROXY = 1 << 20
# The TLS alerts by which a server turns down a client's certificate.
_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "ACCESS_DENIED", "DECRYPT_ERROR", "HANDSHAKE_FAILURE")

OPTIONS = {
    "proxy": Option("The X.509 proxy file. Default: $X509_USER_PROXY, or /tmp/x509up_u<uid>.", local_path),
    "ca_path": Option(
        "The authorities to trust, as a hashed directory or a PEM file. "
        f"Default: $X509_CERT_DIR, {', '.join(_USUAL_AUTHORITIES)}, or the system's.",
        local_path,
    ),
    "delegation_lifetime": Option("The longest that a delegated proxy lasts, if yours does.", duration_text, "7d"),
}


class Credentials:
    """Made from an adaptor's options, which include `proxy` and `ca_path`. No file is read until it is needed.

    An `anonymous` client shows no certificate, for services that take a password instead.
    """

    def __init__(self, options: Mapping[str, Any], *, anonymous: bool = False) -> None:
        self._named_proxy = options["proxy"] or os.environ.get("X509_USER_PROXY")
        self.proxy_path = local_path(self._named_proxy or f"/tmp/x509up_u{os.getuid()}")
        usual = next(filter(os.path.isdir, map(local_path, _USUAL_AUTHORITIES)), None)
        self.ca_path: str | None = options["ca_path"] or os.environ.get("X509_CERT_DIR") or usual
        """None stands for the system's authorities."""
        self._lifetime = parse_duration(options.get("delegation_lifetime", OPTIONS["delegation_lifetime"].default))
        self._anonymous = anonymous
        self._loaded: tuple[bytes, Proxy] | None = None
        self._contexts: dict[bool, ssl.SSLContext] = {}

    def proxy(self) -> Proxy:
        """What the file holds now, if that is valid now. It is the same object until the file changes."""
        data = self._read_proxy()
        if self._loaded is None or self._loaded[0] != data:
            try:
                self._loaded = data, Proxy(self.proxy_path, data, self._lifetime)
                self._contexts.clear()
            except AuthenticationFailed:
                if self._loaded is None:  # Otherwise the file is being renewed, and the old proxy serves meanwhile.
                    raise
        self._loaded[1].check_dates()
        return self._loaded[1]

    def context(self) -> ssl.SSLContext:
        """Verifies the server's certificate and name. Ask before each use: a new proxy gives a new context."""
        return self._context(own_proxy=False)

    def connect(self, host: str, port: int, timeout: float, *, own_proxy: bool = False) -> ssl.SSLSocket:
        """A connection to a verified peer, on which nothing has been sent. Pass an `OSError` to `explain`.

        With `own_proxy` the peer must hold a proxy that this user has delegated, instead of a host certificate.
        """
        context = self._context(own_proxy)
        with socket.create_connection((host, port), timeout) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection = context.wrap_socket(plain, server_hostname=host)
        try:
            if own_proxy and not self.proxy().is_own(_peer_chain(connection)):
                raise AuthenticationFailed(
                    f"{host}:{port} holds no valid proxy of {self.proxy().identity}, so nothing was sent to it. "
                    "Use a proxy of the certificate that submitted the job."
                )
        except Error:
            connection.close()
            raise
        return connection

    def accept(self, plain: socket.socket) -> ssl.SSLSocket:
        """The server's end of a connection from a holder of this user's proxy. Any other peer raises `OSError`."""
        proxy, context = self.proxy(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
        context.num_tickets = 0  # A resumed session would show no chain.
        self._trust(context)
        context.load_cert_chain(proxy.path, password="")
        connection = context.wrap_socket(plain, server_side=True)
        if not proxy.is_own(_peer_chain(connection)):
            connection.close()
            raise PermissionError(f"the peer holds no proxy of {proxy.identity}")
        return connection

    def explain(self, error: BaseException, where: str) -> AuthenticationFailed | TryLater:
        """The error for a failure of socket, ssl or httpx. `AuthenticationFailed` says that no request arrived.

        Use it for reads too: under TLS 1.3 a server's refusal of the proxy comes after the handshake.
        """
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return AuthenticationFailed(
                f"{where} could not be verified, so nothing was sent to it: {cause.verify_message.rstrip('.')}. "
                f"Check the host name, and that {self.ca_path or 'the system'} has the site's authority "
                "(the option ca_path, or X509_CERT_DIR)."
            )
        alert = (getattr(cause, "reason", None) or "").partition("_ALERT_")[2]
        if any(word in alert for word in _REFUSALS):
            shown = "a client with no certificate" if self._anonymous else f"the proxy {self.proxy_path}"
            return AuthenticationFailed(
                f"{where} refused {shown}: {alert.lower().replace('_', ' ')}. "
                "Check that the site trusts your authority, and that both clocks are right."
            )
        return TryLater(f"{where} did not answer: {str(error).rstrip('.') or type(error).__name__}.")

    def checks(self) -> dict[str, Callable[[], object]]:
        """For `Adaptor.checks`."""
        proxy = {} if self._anonymous else {"proxy": self.proxy}
        return {**proxy, "authorities": lambda: self._trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))}

    def _read_proxy(self) -> bytes:
        try:
            with open(self.proxy_path, "rb") as file:
                status, data = os.fstat(file.fileno()), file.read(_LARGEST_PROXY)
        except OSError as error:
            raise AuthenticationFailed(
                f"The proxy {self.proxy_path} cannot be read: {error.strerror}. {MAKE_ONE} "
                "If it is elsewhere, set X509_USER_PROXY or the option proxy."
            ) from None
        # Anybody can put a file of the default name in /tmp, and would then own our jobs.
        if not self._named_proxy and status.st_uid != os.getuid():
            raise AuthenticationFailed(f"{self.proxy_path} belongs to another user. Set X509_USER_PROXY.")
        if status.st_mode & 0o077:
            raise AuthenticationFailed(
                f"Other users have access to {self.proxy_path}, and its key lets them act as you. "
                "Run chmod 600 on it, and replace it if they may have read it."
            )
        return data

    def _context(self, own_proxy: bool) -> ssl.SSLContext:
        proxy = None if self._anonymous else self.proxy()
        if (context := self._contexts.get(own_proxy)) is None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if own_proxy:
                # OpenSSL refuses a client's certificate in a server's chain, so `connect` verifies this peer.
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            else:
                if self.ca_path and os.path.isdir(self.ca_path):
                    context = GridContext(ssl.PROTOCOL_TLS_CLIENT)
                    context.directory = Path(self.ca_path)
                self._trust(context)
            try:
                if proxy:
                    context.load_cert_chain(proxy.path, password="")
            except OSError as error:
                raise AuthenticationFailed(f"The proxy {self.proxy_path} cannot be used: {error}. {MAKE_ONE}") from None
            self._contexts[own_proxy] = context
        return context

    def _trust(self, context: ssl.SSLContext) -> None:
        try:
            if self.ca_path is None:
                context.load_default_certs()
            elif os.path.isdir(self.ca_path):
                context.load_verify_locations(capath=self.ca_path)
            else:
                context.load_verify_locations(cafile=self.ca_path)
        except OSError as error:
            raise AuthenticationFailed(
                f"The authorities in {self.ca_path} cannot be read: {error.strerror}. "
                "Set X509_CERT_DIR or the option ca_path to a directory of CA certificates."
            ) from None


def _peer_chain(connection: ssl.SSLSocket) -> list[bytes]:
    return in_der(connection._sslobj.get_unverified_chain())  # type: ignore[attr-defined]
