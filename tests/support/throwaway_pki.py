"""An authority with host and user certificates and proxies, in a directory. It needs no root."""

import hashlib
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

PROXY_CERT_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
INHERIT_ALL = bytes.fromhex("300c300a06082b06010505071501")
SIGNS_OTHERS = x509.KeyUsage(*[False] * 5, key_cert_sign=True, crl_sign=True, encipher_only=False, decipher_only=False)
YEAR = 365 * 24


@cache
def key(label):
    """Making a key is slow, so a process makes each only once."""
    return rsa.generate_private_key(65537, 2048)


def certificate_request(private_key, encoding=Encoding.PEM):
    """What a service sends to be delegated to."""
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    return request.sign(private_key, hashes.SHA256()).public_bytes(encoding)


class Holder(NamedTuple):
    key: rsa.RSAPrivateKey
    chain: list[x509.Certificate]

    def write(self, path):
        """In the order of a proxy file, which also suits `load_cert_chain`."""
        first, *rest = (certificate.public_bytes(Encoding.PEM) for certificate in self.chain)
        secret = self.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        path.touch(0o600)
        path.write_bytes(b"".join([first, secret, *rest]))
        return path


def issue(issuer, subject, private_key, hours, *extensions):
    """Self-signed if there is no issuer. With negative hours it has expired."""
    now = datetime.now(UTC)
    builder = (
        x509.CertificateBuilder()
        .issuer_name(issuer.chain[0].subject if issuer else subject)
        .subject_name(subject)
        .public_key(private_key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now + timedelta(hours=min(hours, 0) - 1))
        .not_valid_after(now + timedelta(hours=hours))
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=not isinstance(extension, x509.SubjectAlternativeName))
    # Python's default context insists on these from 3.13 on.
    signer = issuer.key if issuer else private_key
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(private_key.public_key()), critical=False)
    builder = builder.add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
    )
    return builder.sign(signer, hashes.SHA256())


def named(common_name, parent=None):
    above = parent or x509.Name.from_rfc4514_string("O=throwaway")
    return x509.Name([*above, x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


class PKI:
    """Two of these trust each other only if they have the same `name`, which is in lower case."""

    def __init__(self, directory, name="authority"):
        self.directory, self.name = directory, name
        certificate = issue(None, named(name), key(name), YEAR, x509.BasicConstraints(True, None), SIGNS_OTHERS)
        self.authority = Holder(key(name), [certificate])
        self.ca_directory = directory / "certificates"
        self.ca_directory.mkdir(parents=True, exist_ok=True)
        # OpenSSL finds an authority by this hash of its name.
        digest = hashlib.sha1(certificate.subject.public_bytes()[2:]).digest()
        self.ca_file = self.ca_directory / f"{digest[3::-1].hex()}.0"
        self.ca_file.write_bytes(certificate.public_bytes(Encoding.PEM))

    def host(self, name="localhost", hours=YEAR):
        addresses = [x509.IPAddress(ip_address("127.0.0.1"))] if name == "localhost" else []
        return self._certify(name, hours, x509.SubjectAlternativeName([x509.DNSName(name), *addresses]))

    def user(self, name="Test User", hours=YEAR):
        return self._certify(name, hours, x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH]))

    def proxy(self, issuer=None, hours=12, info=INHERIT_ALL):
        """An RFC 3820 proxy of `user()`, or of another holder."""
        issuer = issuer or self.user()
        subject, private_key = named("1", issuer.chain[0].subject), key(f"proxy {len(issuer.chain)}")
        certificate = issue(issuer, subject, private_key, hours, x509.UnrecognizedExtension(PROXY_CERT_INFO, info))
        return Holder(private_key, [certificate, *issuer.chain])

    def options(self, proxy=None, file="proxy.pem"):
        """Writes a proxy, over any earlier one, and returns the options with which a `Service` uses it."""
        return {"proxy": str((proxy or self.proxy()).write(self.directory / file)), "ca_path": str(self.ca_directory)}

    def server_context(self, holder=None, clients=ssl.CERT_REQUIRED):
        """For a server that is `host()`, or another holder, and admits this authority's users and their proxies."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain((holder or self.host()).write(self.directory / "server.pem"))
        context.load_verify_locations(self.ca_file)
        context.verify_mode = clients
        context.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
        return context

    def _certify(self, name, hours, extension):
        private_key, end_entity = key(f"{self.name} {name}"), x509.BasicConstraints(False, None)
        return Holder(private_key, [issue(self.authority, named(name), private_key, hours, end_entity, extension)])
