"""Real TLS connections to servers on loopback."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import NoneType

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from throwaway_pki import Holder, issue, key, named

from anyjob import AuthenticationFailed, BadParameter, IncorrectURL, SubmissionInDoubt, TryLater
from anyjob_x509 import Https


class Handler(BaseHTTPRequestHandler):
    """Answers with the serial number of the client's certificate, or fails as the path says."""

    protocol_version = "HTTP/1.1"

    def handle(self):
        try:
            self.connection.do_handshake()
            super().handle()
        except OSError:
            # Closing with the request unread would reset the connection, and could overtake the alert.
            with suppress(OSError):
                while socket.socket.recv(self.connection, 4096):
                    pass

    def do_POST(self):
        self.server.arrived.append(self.path)
        body = (self.connection.getpeercert() or {}).get("serialNumber", "anonymous").encode()
        self.close_connection = self.path != "/"
        if self.path == "/stall":
            self.rfile.read()
        elif self.path != "/drop":
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) + (self.path == "/truncate")))
            self.end_headers()
            self.wfile.write(body)


@pytest.fixture
def serve():
    servers = []

    def start(context):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.arrived, server.url = [], f"https://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def post(credentials, url, repeatable=False, **arguments):
    https = Https(credentials)
    try:
        return https.request("POST", url, repeatable=repeatable, **arguments)
    finally:
        https.close()


def test_a_renewed_proxy_replaces_the_one_on_a_kept_connection(pki, credentials, serve):
    server, first, second = serve(pki.server_context()), pki.proxy(), pki.proxy()
    https = Https(credentials(first))
    shown = [https.request("POST", server.url, repeatable=True).text]
    pki.options(second)
    shown.append(https.request("POST", server.url, repeatable=True).text)
    https.close()
    assert [int(serial, 16) for serial in shown] == [holder.chain[0].serial_number for holder in (first, second)]


def test_an_anonymous_client_needs_no_proxy_and_takes_authorities_from_a_file(pki, credentials, serve):
    server = serve(pki.server_context(clients=ssl.CERT_OPTIONAL))
    assert post(credentials(anonymous=True, proxy="/missing", ca_path=str(pki.ca_file)), server.url).text == "anonymous"


@pytest.mark.parametrize("anonymous", [False, True])
def test_nothing_is_sent_to_a_server_that_cannot_be_verified(pki, stranger, credentials, serve, anonymous):
    hosts = {"issuer": stranger.host(), "mismatch": pki.host("other.example"), "expired": pki.host(hours=-1)}
    for reason, host in hosts.items():
        server = serve(pki.server_context(host))
        with pytest.raises(AuthenticationFailed, match=f"could not be verified.*{reason}.*{pki.ca_directory}"):
            post(credentials(anonymous=anonymous), server.url)
        assert server.arrived == []


def revoke(pki, holder):
    """On a list that is long out of date."""
    then = datetime(2020, 1, 2, tzinfo=UTC)
    entry = x509.RevokedCertificateBuilder(holder.chain[0].serial_number, then).build()
    builder = x509.CertificateRevocationListBuilder(pki.authority.chain[0].subject, then, then, [], [entry])
    text = builder.sign(pki.authority.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    pki.ca_file.with_suffix(".r0").write_bytes(text)


def test_nothing_is_sent_to_a_server_that_has_been_revoked(pki, credentials, serve):
    host, client = pki.host(), credentials()
    server, other = serve(pki.server_context(host)), serve(pki.server_context())
    client.connect("localhost", server.server_port, 30).close()
    revoke(pki, host)
    with pytest.raises(AuthenticationFailed, match=r"CN=localhost,O=throwaway was revoked on 2020-01-02"):
        post(client, server.url)
    with pytest.raises(ssl.SSLCertVerificationError, match="was revoked"):
        client.connect("localhost", server.server_port, 30)
    assert (server.arrived, post(client, other.url).status_code) == ([], 200)


def test_revocation_holds_inside_the_tunnel_of_an_https_web_proxy(pki, credentials):
    revoke(pki, host := pki.host())
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = credentials().context().wrap_bio(back, there, server_hostname="localhost")
    for side in client, pki.server_context(host).wrap_bio(there, back, server_side=True):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    with pytest.raises(ssl.SSLCertVerificationError, match="was revoked"):
        client.do_handshake()


def below_another_authority(pki):
    """That authority, and a host of its own."""
    certificate = issue(pki.authority, named("lower"), key("service"), 1, x509.BasicConstraints(True, None))
    lower = Holder(key("service"), [certificate])
    return lower, Holder(key("forger"), [issue(lower, named("localhost"), key("forger"), 1), certificate])


def test_a_revoked_authority_takes_its_servers_with_it(pki, credentials, serve):
    lower, host = below_another_authority(pki)
    server = serve(pki.server_context(host))
    assert post(credentials(), server.url).status_code == 200
    revoke(pki, lower)
    with pytest.raises(AuthenticationFailed, match="CN=lower,O=throwaway was revoked"):
        post(credentials(), server.url)


def test_a_damaged_revocation_list_stops_only_its_own_authority(pki, stranger, credentials, serve):
    server = serve(pki.server_context())
    stranger.ca_file.rename(pki.ca_directory / stranger.ca_file.name).with_suffix(".r0").write_text("<html>")
    (pki.ca_directory / "00000000.r0").write_text("left behind")
    assert post(credentials(), server.url).status_code == 200
    pki.ca_file.with_suffix(".r0").write_text("<html>")
    with pytest.raises(AuthenticationFailed, match=r"\.r0 cannot be read"):
        post(credentials(), server.url)


def restrict(pki, subjects):
    entry = "access_id_CA X509 '/O=throwaway/CN=authority'\npos_rights globus CA:sign\n"
    pki.ca_file.with_suffix(".signing_policy").write_text(f"{entry}cond_subjects globus '{subjects}'\n")


def test_nothing_is_sent_to_a_server_outside_its_authoritys_policy(pki, credentials, serve):
    server = serve(pki.server_context())
    for subjects, words in [('"/O=other/*"', "does not let.*CN=localhost,O=throwaway"), ("'", "cannot be read")]:
        restrict(pki, subjects)
        with pytest.raises(AuthenticationFailed, match=rf"\.signing_policy {words}"):
            post(credentials(), server.url)
    assert server.arrived == []
    restrict(pki, '"/O=other/*" "/O=throwaway/*"')
    assert post(credentials(), server.url).status_code == 200


def test_a_policy_binds_a_lower_authority_that_has_none(pki, credentials, serve):
    server = serve(pki.server_context(below_another_authority(pki)[1]))
    restrict(pki, '"/O=throwaway/CN=lower"')
    with pytest.raises(AuthenticationFailed, match="vouch for CN=localhost"):
        post(credentials(), server.url)
    restrict(pki, '"/O=throwaway/*"')
    assert post(credentials(), server.url).status_code == 200


def test_an_unusable_web_proxy_is_named_without_its_password(pki, credentials, serve, monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://me:hunter2@localhost:0")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(BadParameter, match="HTTPS_PROXY") as raised:
        post(credentials(), serve(pki.server_context()).url)
    assert "hunter2" not in str(raised.value)


def test_plain_http_is_refused(credentials):
    with pytest.raises(IncorrectURL, match="not an https address"):
        post(credentials(), "http://localhost:0/")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_refused_proxy_is_not_in_doubt(pki, stranger, credentials, serve, version):
    context = pki.server_context()
    context.maximum_version = version
    with pytest.raises(AuthenticationFailed, match=r"refused the proxy .*proxy\.pem: unknown ca"):
        post(credentials(stranger.proxy()), serve(context).url)


def test_a_request_to_a_closed_port_was_not_sent(credentials):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TryLater, match="refused"):
            post(credentials(), f"https://127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize("path", ["/drop", "/truncate", "/stall"])
@pytest.mark.parametrize(("repeatable", "error"), [(False, SubmissionInDoubt), (True, TryLater)])
def test_a_lost_answer_is_in_doubt_unless_the_request_can_be_repeated(pki, credentials, serve, path, repeatable, error):
    with pytest.raises(error):
        post(credentials(), serve(pki.server_context()).url + path, repeatable, timeout=(30, 0.2, 30, 30))


def test_a_peer_may_hold_a_delegation_from_an_earlier_proxy(pki, credentials, serve):
    server = serve(pki.server_context(pki.proxy(pki.proxy())))
    with credentials().connect("localhost", server.server_port, 30, own_proxy=True) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"
    with pytest.raises(ssl.SSLCertVerificationError):
        credentials().connect("localhost", server.server_port, 30)


def test_any_other_peer_is_not_taken_for_our_own(pki, stranger, credentials, serve):
    forged = pki.proxy(Holder(key("forger"), pki.user().chain))
    others = [
        pki.host(),
        pki.proxy(pki.user("Other")),
        stranger.proxy(),
        pki.proxy(hours=-1),
        forged,
        pki.proxy(forged),
    ]
    for holder in others:
        server = serve(pki.server_context(holder))
        with pytest.raises(AuthenticationFailed, match="holds no valid proxy of /O=throwaway/CN=Test User"):
            credentials().connect("localhost", server.server_port, 30, own_proxy=True)


@pytest.mark.parametrize("name", ["Test User", "Other"])
def test_only_our_own_proxies_are_accepted(pki, credentials, name):
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
    client.load_cert_chain(pki.proxy(pki.proxy(pki.user(name))).write(pki.directory / "theirs.pem"))
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(lambda: credentials().accept(near).close())
        with client.wrap_socket(far):
            assert isinstance(accepted.exception(), PermissionError if name == "Other" else NoneType)
