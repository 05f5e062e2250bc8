"""What a grid directory keeps beside each authority, `HASH.0`: its revocation list and its signing policy.

OpenSSL knows no signing policies, and its own check of the lists refuses every authority that has none.
"""

import base64
import ssl
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from cryptography import x509

from anyjob_x509.policy import permits


class _Checking:
    """Makes the checks part of the handshake, so that they come before any request."""

    context: "GridContext"
    _sslobj: Any

    def do_handshake(self, *arguments: Any) -> None:
        super().do_handshake(*arguments)  # type: ignore[misc]
        if reason := _objection(in_der(self._sslobj.get_verified_chain()), self.context.directory):
            error = ssl.SSLCertVerificationError(reason)
            error.verify_message = reason
            raise error


class GridContext(ssl.SSLContext):
    """Also refuses a peer whose certificate, or one above that, is revoked or outside its authority's policy."""

    directory: Path
    sslsocket_class = type("Socket", (_Checking, ssl.SSLSocket), {})
    sslobject_class = type("Object", (_Checking, ssl.SSLObject), {})


def in_der(chain: Any) -> list[bytes]:
    """For the chains of `_sslobj`. SSLSocket has methods of its own for them only from Python 3.13 on."""
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain or ()]


def _objection(chain: Sequence[bytes], directory: Path) -> str | None:
    installed = {}
    for path in directory.glob("*.[0-9]"):
        with suppress(OSError):  # A link can outlive its authority.
            installed[path] = b"".join(path.read_bytes().split())
    policies: list[tuple[Path, x509.Name]] = []
    for issuer, der in pairwise(reversed(chain)):
        certificate, text = x509.load_der_x509_certificate(der), base64.b64encode(issuer)
        files = [path for path, pem in installed.items() if text in pem]
        lists = [path.with_suffix(f".r{path.suffix[1]}") for path in files]
        own = [path.with_suffix(".signing_policy") for path in files]
        # An authority with no policy is bound by the one above it, or that could sign any name through it.
        policies = [(path, certificate.issuer) for path in own if path.exists()] or policies
        reasons = [_revocation(path, certificate) for path in lists if path.exists()]
        reasons += [_overreach(path, authority, certificate) for path, authority in policies]
        if reason := next(filter(None, reasons), None):
            return reason
    return None


def _revocation(path: Path, certificate: x509.Certificate) -> str | None:
    try:
        revoked = x509.load_pem_x509_crl(path.read_bytes())
        entry = revoked.get_revoked_certificate_by_serial_number(certificate.serial_number)
    except (OSError, ValueError):
        return f"the revocation list {path} cannot be read, so run fetch-crl"
    if entry is None:
        return None
    return f"{certificate.subject.rfc4514_string()} was revoked on {entry.revocation_date_utc:%F}"


def _overreach(path: Path, authority: x509.Name, certificate: x509.Certificate) -> str | None:
    try:
        if permits(path.read_text("utf-8", "replace"), authority, certificate.subject):
            return None
    except (OSError, ValueError):
        return f"the signing policy {path} cannot be read"
    return f"the signing policy {path} does not let its authority vouch for {certificate.subject.rfc4514_string()}"
