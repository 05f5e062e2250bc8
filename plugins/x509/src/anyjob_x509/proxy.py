"""A proxy file, and what RFC 3820 lets its holder do."""

import base64
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from anyjob import AuthenticationFailed, NoSuccess

MAKE_ONE = "Make a new one with voms-proxy-init, arcproxy or grid-proxy-init."
CLOCK_SKEW = timedelta(minutes=5)

_PROXY_CERT_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
# Values of that extension, in DER. Limited is Globus's policy 1.3.6.1.4.1.3536.1.1.1.9.
_INHERIT_ALL = bytes.fromhex("300c 300a 0608 2b06010505071501")
_LIMITED = bytes.fromhex("300f 300d 060b 2b060104019b5001010109")
_LEGACY_NAMES = ("/CN=proxy", "/CN=limited proxy")
_SIGN_AND_ENCIPHER = x509.KeyUsage(True, False, True, False, False, False, False, False, False)
_PEM_REQUEST = re.compile(rb"-----BEGIN (?:NEW )?CERTIFICATE REQUEST-----([^-]*)-----END")
# The first OCTET STRING after the identifier of VOMS attributes, 1.3.6.1.4.1.8005.100.100.4.
_FIRST_ATTRIBUTE = re.compile(rb"\x06\x0a\x2b\x06\x01\x04\x01\xbe\x45\x64\x64\x04.*?\x04\x81?(.)(/.*)", re.DOTALL)
_UP_TO_VERSION = re.compile(rb"\A((?:\x30(?:[\x00-\x7f]|\x81.|\x82..)){2}\x02\x01).", re.DOTALL)


class Delegation(NamedTuple):
    """A certificate for a key that a service holds. There is no secret in it."""

    der: bytes
    """The new certificate alone."""
    pem: str
    """The new certificate, followed by the chain that vouches for it."""
    expires: datetime
    der_chain: bytes
    """The same certificates as in `pem`, end to end."""


class Proxy:
    """The contents of a proxy file at one moment. A certificate with its unencrypted key serves too."""

    def __init__(self, path: str, data: bytes, longest_delegation: timedelta) -> None:
        self.path = path
        self._longest_delegation = longest_delegation
        try:
            self._chain = x509.load_pem_x509_certificates(data)
            # The check of an RSA key takes longer than a submit, and this key is the user's own.
            key = serialization.load_pem_private_key(data, None, unsafe_skip_rsa_key_validation=True)
            if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
                raise ValueError
            self._key = key
            self._owner = self._chain[len(list(takewhile(_proxy_info, self._chain)))]
        except (ValueError, TypeError, IndexError, UnsupportedAlgorithm, x509.InvalidVersion):
            raise AuthenticationFailed(
                f"{path} is not a proxy: that is PEM text with a certificate, its unencrypted RSA or EC key, "
                f"and your own certificate. {MAKE_ONE}"
            ) from None
        if self._owner.subject.rdns[:-1] == self._owner.issuer.rdns and self.identity.endswith(_LEGACY_NAMES):
            raise AuthenticationFailed(f"{path} is a legacy Globus proxy, not one by RFC 3820. {MAKE_ONE}")
        self.expires = min(certificate.not_valid_after_utc for certificate in self._chain)

    @property
    def identity(self) -> str:
        """The user's name as sites write it, such as /O=Example/CN=Test User. Renewing the proxy does not change it."""
        return "".join(f"/{part.rfc4514_attribute_name}={part.value!s}" for part in self._owner.subject)

    @property
    def role(self) -> str:
        """The first VOMS attribute, such as /vo/Role=pilot, or empty. Only a proxy of the same role renews another."""
        found = _FIRST_ATTRIBUTE.search(b"".join(link.tbs_certificate_bytes for link in self._chain))
        return found[2][: found[1][0]].decode(errors="replace") if found else ""

    def check_dates(self) -> None:
        now, starts = datetime.now(UTC), self._chain[0].not_valid_before_utc
        if self.expires <= now:
            raise AuthenticationFailed(f"The proxy {self.path} expired at {self.expires:%F %T} UTC. {MAKE_ONE}")
        if starts > now + CLOCK_SKEW:
            raise AuthenticationFailed(f"The proxy {self.path} is not valid until {starts:%F %T} UTC. Check the clock.")

    def delegate(self, request: bytes | str) -> Delegation:
        """Sign a service's certificate request, in PEM or DER. Only its key is used: we choose name and rights."""
        issuer, serial = self._chain[0], x509.random_serial_number() >> 96
        name = x509.RelativeDistinguishedName([x509.NameAttribute(x509.NameOID.COMMON_NAME, str(serial))])
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(issuer.subject)
            .subject_name(x509.Name([*issuer.subject.rdns, name]))
            .public_key(_requested_key(request.encode() if isinstance(request, str) else request))
            .serial_number(serial)
            .not_valid_before(datetime.now(UTC) - CLOCK_SKEW)
            .not_valid_after(self.delegation_end())
            .add_extension(_SIGN_AND_ENCIPHER, critical=True)
            .add_extension(x509.UnrecognizedExtension(_PROXY_CERT_INFO, self._policy()), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        chain = [certificate, *self._chain]
        pem = b"".join(link.public_bytes(serialization.Encoding.PEM) for link in chain)
        der = [link.public_bytes(serialization.Encoding.DER) for link in chain]
        return Delegation(der[0], pem.decode(), certificate.not_valid_after_utc, b"".join(der))

    def should_renew(self, expires: datetime) -> bool:
        """Whether to replace a delegation that ends then: yes if a tenth of a new one's life would be gained."""
        end = self.delegation_end()
        return end > expires and end - expires > (end - datetime.now(UTC)) / 10

    def is_own(self, chain: Sequence[bytes]) -> bool:
        """Whether these DER certificates, leaf first, are valid proxies that descend from the user's certificate."""
        now = datetime.now(UTC)
        try:
            proxies = list(takewhile(_proxy_info, map(x509.load_der_x509_certificate, chain)))
            for proxy, issuer in zip(proxies, [*proxies[1:], self._owner], strict=False):
                proxy.verify_directly_issued_by(issuer)
        except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
            return False
        return bool(proxies) and all(
            proxy.not_valid_before_utc - CLOCK_SKEW <= now < proxy.not_valid_after_utc for proxy in proxies
        )

    def delegation_end(self) -> datetime:
        """When a delegation that is made now expires."""
        return min(self.expires, datetime.now(UTC) + self._longest_delegation)

    def _policy(self) -> bytes:
        infos = [_proxy_info(certificate) for certificate in self._chain]
        # The extension may open with an INTEGER: how many more proxies may follow this one.
        if any(info[2:4] == b"\x02\x01" and info[4] <= depth for depth, info in enumerate(infos)):
            raise AuthenticationFailed(f"The path length of the proxy {self.path} forbids delegation. {MAKE_ONE}")
        return _LIMITED if any(_LIMITED[4:] in info for info in infos) else _INHERIT_ALL


def _proxy_info(certificate: x509.Certificate) -> bytes:
    """Empty unless it is a proxy certificate."""
    return b"".join(e.value.public_bytes() for e in certificate.extensions if e.oid == _PROXY_CERT_INFO)


def _requested_key(request: bytes) -> rsa.RSAPublicKey | ec.EllipticCurvePublicKey:
    try:
        der = base64.b64decode(pem[1]) if (pem := _PEM_REQUEST.search(request)) else request
        # ARC writes version 2, which does not exist and which the parser refuses.
        key = x509.load_der_x509_csr(_UP_TO_VERSION.sub(b"\\1\0", der)).public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise NoSuccess(f"The service sent {request[:60]!r} instead of a certificate request.") from None
    if isinstance(key, ec.EllipticCurvePublicKey) or (isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048):
        return key
    raise NoSuccess("The service wants a proxy for a weak key. Ask the site to use RSA with 2048 bits or more.")
