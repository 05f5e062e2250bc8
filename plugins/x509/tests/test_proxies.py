"""Finding, reading and delegating proxies."""

import os
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from throwaway_pki import INHERIT_ALL, PROXY_CERT_INFO, Holder, certificate_request, issue, key, named

from anyjob import AuthenticationFailed, NoSuccess
from anyjob_x509 import Proxy

LIMITED = bytes.fromhex("300f300d060b2b060104019b5001010109")
REQUEST = certificate_request(key("service"), Encoding.DER)
WEEK = timedelta(days=7)
fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def path_length(count):
    return bytes([0x30, 0x0F, 2, 1, count]) + INHERIT_ALL[2:]


def damaged(data):
    changes = st.tuples(st.integers(0, len(data)), st.integers(0, 3), st.binary(max_size=3))
    return changes.map(lambda change: data[: change[0]] + change[2] + data[change[0] + change[1] :])


def test_an_option_wins_over_the_variable_and_that_over_the_usual_place(credentials, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".globus/certificates").mkdir(parents=True)

    def places(**options):
        found = credentials(**{"proxy": None, "ca_path": None, **options})
        return found.proxy_path, found.ca_path

    monkeypatch.setenv("X509_USER_PROXY", "")
    monkeypatch.setenv("X509_CERT_DIR", "")
    assert places() == (f"/tmp/x509up_u{os.getuid()}", f"{tmp_path}/.globus/certificates")
    monkeypatch.setenv("X509_USER_PROXY", "/a")
    monkeypatch.setenv("X509_CERT_DIR", "/b")
    assert places() == ("/a", "/b")
    assert places(proxy="/c", ca_path="/d") == ("/c", "/d")


def test_somebody_elses_file_in_the_usual_place_is_refused(pki, credentials, monkeypatch):
    monkeypatch.delenv("X509_USER_PROXY", raising=False)
    found = credentials(proxy=None)
    found.proxy_path = pki.options()["proxy"]
    assert found.proxy().identity == "/O=throwaway/CN=Test User"
    monkeypatch.setattr(os, "getuid", lambda: -1)
    with pytest.raises(AuthenticationFailed, match="belongs to another user"):
        found.proxy()


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620])
def test_a_key_that_is_open_to_others_is_refused_until_it_is_not(credentials, mode):
    found = credentials()
    context = found.context()
    os.chmod(found.proxy_path, mode)
    with pytest.raises(AuthenticationFailed, match=r"Other users have access to .*proxy\.pem.*chmod 600"):
        found.context()
    os.chmod(found.proxy_path, 0o400)
    assert found.context() is context


def test_missing_files_are_named(credentials):
    checks = credentials(proxy="/no/proxy", ca_path="/no/authorities").checks()
    for subject, check in checks.items():
        with pytest.raises(AuthenticationFailed, match=f"/no/{subject} cannot be read: No such file"):
            check()
    assert list(checks) == ["proxy", "authorities"]


@pytest.mark.parametrize("expired", ["proxy", "user"])
def test_an_expired_proxy_says_when_and_works_once_it_is_renewed(pki, credentials, expired):
    holder = pki.proxy(hours=-2) if expired == "proxy" else pki.proxy(pki.user(hours=-2))
    found, when = credentials(holder), min(link.not_valid_after_utc for link in holder.chain)
    with pytest.raises(
        AuthenticationFailed, match=f"{pki.directory}/proxy.pem expired at {when:%Y-%m-%d %H:%M:%S} UTC"
    ):
        found.context()
    pki.options()
    assert found.context().verify_mode is ssl.CERT_REQUIRED


def test_a_file_from_another_system_is_the_same_proxy(pki, credentials):
    found, file = credentials(), pki.directory / "proxy.pem"
    expires = found.proxy().expires
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    assert (found.proxy().expires, found.context().check_hostname) == (expires, True)


def test_a_half_written_renewal_interrupts_nothing(pki, credentials):
    found = credentials()
    context = found.context()
    os.truncate(found.proxy_path, 1500)
    assert found.context() is context


def test_other_files_are_refused_without_a_prompt(pki, credentials):
    found, user = credentials(), pki.user()
    certificate = user.chain[0].public_bytes(Encoding.PEM)
    locked = user.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"word"))
    for data in b"", certificate, certificate + locked:
        (pki.directory / "proxy.pem").write_bytes(data)
        with pytest.raises(AuthenticationFailed, match="is not a proxy"):
            found.context()
    with pytest.raises(AuthenticationFailed, match=r"cannot be used.*mismatch"):
        credentials(Holder(key("service"), pki.proxy().chain)).context()


@pytest.mark.parametrize("name", ["proxy", "limited proxy"])
def test_a_legacy_proxy_is_not_taken_for_the_users_certificate(pki, credentials, name):
    user = pki.user()
    certificate = issue(user, named(name, user.chain[0].subject), key("service"), 1)
    with pytest.raises(AuthenticationFailed, match="legacy Globus proxy"):
        credentials(Holder(key("service"), [certificate, *user.chain])).proxy()


@pytest.mark.parametrize(
    "request_",
    [
        REQUEST,
        certificate_request(key("service")).decode().replace("\n", "\r\n"),
        certificate_request(key("service")).replace(b"CERTIFICATE", b"NEW CERTIFICATE"),
        REQUEST.replace(b"\x02\x01\x00", b"\x02\x01\x02", 1),
    ],
    ids=["DER", "PEM", "old label", "ARC's version"],
)
def test_a_delegation_is_a_proxy_that_openssl_accepts(pki, credentials, request_):
    proxy = credentials().proxy()
    delegation = proxy.delegate(request_)
    chain = x509.load_pem_x509_certificates(delegation.pem.encode())
    assert (chain[0].public_bytes(Encoding.DER), delegation.expires) == (delegation.der, proxy.expires)
    assert "PRIVATE" not in delegation.pem

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(pki.ca_file)
    context.load_cert_chain(Holder(key("service"), chain).write(pki.directory / "delegated.pem"))
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context.wrap_bio(back, there, server_hostname="localhost")
    server = pki.server_context().wrap_bio(there, back, server_side=True)
    for side in client, server:
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
    server.do_handshake()
    assert server.getpeercert(binary_form=True) == delegation.der


def test_a_delegation_has_no_more_rights_than_its_issuer(pki, credentials):
    def policy(holder):
        certificate = x509.load_der_x509_certificate(credentials(holder).proxy().delegate(REQUEST).der)
        return certificate.extensions.get_extension_for_oid(PROXY_CERT_INFO).value.value

    assert policy(pki.user()) == policy(pki.proxy(info=path_length(1))) == INHERIT_ALL
    assert policy(pki.proxy(info=LIMITED)) == LIMITED
    for holder in pki.proxy(info=path_length(0)), pki.proxy(pki.proxy(info=path_length(1))):
        with pytest.raises(AuthenticationFailed, match="forbids delegation"):
            policy(holder)


def test_only_strong_keys_are_signed(credentials):
    proxy = credentials().proxy()
    assert proxy.delegate(certificate_request(ec.generate_private_key(ec.SECP256R1()))).expires == proxy.expires
    with pytest.raises(NoSuccess, match="weak key"):
        proxy.delegate(certificate_request(rsa.generate_private_key(65537, 1024)))


def test_a_delegation_is_renewed_when_that_gains_a_tenth(pki, credentials):
    now = datetime.now(UTC)
    proxy = credentials(pki.proxy(hours=10)).proxy()
    assert [proxy.should_renew(now + timedelta(hours=left)) for left in (-1, 8, 9.5, 11)] == [True, True, False, False]
    capped = credentials(pki.user(), delegation_lifetime="10h").proxy()
    expires = capped.delegate(REQUEST).expires
    assert abs(expires - now - timedelta(hours=10)) < timedelta(minutes=5)
    assert (capped.should_renew(expires), capped.should_renew(now + timedelta(hours=8))) == (False, True)


def test_the_role_is_the_first_voms_attribute(pki, credentials):
    attributes = b"\x06\x0a+\x06\x01\x04\x01\xbeEdd\x041\x2e0\x2c\xa0\x13\x86\x11vo://localhost:99"
    attributes += b"0\x15\x04\x0e/vo/Role=pilot\x04\x03/vo"
    user, voms = pki.user(), x509.ObjectIdentifier("1.3.6.1.4.1.8005.100.100.5")
    extensions = [x509.UnrecognizedExtension(*pair) for pair in [(PROXY_CERT_INFO, INHERIT_ALL), (voms, attributes)]]
    certificate = issue(user, named("1", user.chain[0].subject), key("service"), 1, *extensions)
    assert credentials(Holder(key("service"), [certificate, *user.chain])).proxy().role == "/vo/Role=pilot"
    assert credentials().proxy().role == ""


@fuzzed
@given(sent=damaged(REQUEST) | damaged(certificate_request(key("service"))) | st.binary())
def test_any_request_is_signed_or_refused(credentials, sent):
    try:
        outcome = credentials().proxy().delegate(sent).pem
    except NoSuccess as error:
        outcome = str(error)
    assert outcome.startswith(("-----BEGIN CERTIFICATE-----", "The service "))


@fuzzed
@given(data=st.data())
def test_no_damaged_certificate_is_taken_for_our_own(pki, data):
    holder = pki.proxy()
    whole = holder.chain[0].public_bytes(Encoding.DER)
    proxy = Proxy("file", holder.write(pki.directory / "proxy.pem").read_bytes(), WEEK)
    position = data.draw(st.integers(0, 600))
    changed = whole[:position] + bytes([whole[position] ^ data.draw(st.integers(1, 255))]) + whole[position + 1 :]
    assert (proxy.is_own([whole]), proxy.is_own([changed])) == (True, False)
