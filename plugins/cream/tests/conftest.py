import os
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest
from helpers import put_on_path
from throwaway_pki import PKI

import anyjob

from .cream_standin import serving

# Plays globus-url-copy -f LIST on this machine's files, for the tests that have no GridFTP server.
COPY = """for list; do :; done
echo run >>"${0%/*}/runs"
while read -r from to; do
    [ ! -e "${0%/*}/trouble" ] || exec sh "${0%/*}/trouble"
    cp /${from#*://*/} "/${to#*://*/}" || exit
done <"$list"
"""


@pytest.fixture
def pki(tmp_path):
    return PKI(tmp_path / "pki")


@pytest.fixture
def played_gridftp(tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, **{"globus-url-copy": COPY})


@pytest.fixture
def ce(pki, played_gridftp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(pki.server_context(), tmp_path / "ce", "gsiftp://localhost") as ce:
        yield ce


@pytest.fixture
def service(ce, pki):
    options = {"poll_interval": "1s", "absence_grace": "1s", "submit_timeout": "1s", "request_timeout": "20s"}
    with anyjob.Service(ce.url, **options, **pki.options()) as service:
        yield service


@pytest.fixture(scope="module")
def grid():
    """A stand-in with the test bed's certificates and its real GridFTP server, or None without them."""
    if "TESTBED_GRIDFTP" not in os.environ:
        yield None
        return
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{os.environ['TESTBED_PKI']}/hostcert.pem", os.environ["TESTBED_GRIDFTP_KEY"])
    tls.load_verify_locations(capath=os.environ["X509_CERT_DIR"])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
    with (
        mock.patch.dict(os.environ, LD_PRELOAD=os.environ["TESTBED_GRIDFTP_PRELOAD"]),
        TemporaryDirectory(dir=os.environ["TESTBED_GRIDFTP_DIR"]) as directory,
        serving(tls, Path(directory), os.environ["TESTBED_GRIDFTP"]) as ce,
    ):
        yield ce
