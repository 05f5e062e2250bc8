"""Files and output on the real gatekeeper, with a listener and without."""

import socket
import ssl
import tempfile
import threading
from pathlib import Path

import pytest
from helpers import TRUE, ended, shell, until

import anyjob
from anyjob import Cause, JobDescription, State
from anyjob.adaptor import Command
from anyjob.conformance import setting
from anyjob_gram import requests
from anyjob_gram.listener import Listener

pytestmark = pytest.mark.live


@pytest.fixture(params=["file", "gsiftp"])
def here(request, connect, monkeypatch):
    """The URL of the current directory."""
    if request.param == "file":
        yield Path.cwd().as_uri()
    else:
        with tempfile.TemporaryDirectory(dir=setting("TESTBED_GRIDFTP_DIR")) as directory:
            monkeypatch.chdir(directory)
            yield setting("TESTBED_GRIDFTP") + directory


def test_the_job_manager_copies_from_and_to_urls(connect, here):
    Path("program").write_text('#!/bin/sh\ncat "a b/in" >"out put"; exit $1')
    Path("it's in é").write_text("data")
    Path("back 1").write_text("earlier")
    inputs = [(f"{here}/program", "program"), (f"{here}/it's in é", "a b/in")]
    jobs = connect().submit_many(
        JobDescription("./program", arguments=[code], stage_in=inputs + more, stage_out=[(name, f"{here}/back {n}")])
        for n, (code, more, name) in enumerate(
            [(0, [], "out put"), (0, [], "a b"), (3, [], "none"), (0, [(f"{here}/none", "x")], "out put")]
        )
    )
    assert [ended(job).info.cause for job in jobs] == [None, Cause.STAGING, Cause.EXIT_CODE, Cause.STAGING]
    assert (Path("back 0").read_text(), jobs[2].exit_code) == ("data", 3)
    assert Path("back 1").read_text() == "earlier"


@pytest.mark.parametrize("listen", ["127.0.0.1", "off"])
def test_clean_removes_the_sites_files(connect, tmp_path, listen):
    service = connect(listen=listen, spool=str(tmp_path / "spool"))
    job = ended(service.submit(TRUE))
    (directory,) = Path("spool").iterdir()
    assert directory.stat().st_mode & 0o777 == 0o700
    with service._engine.calling():
        service._engine.backend.call("clean", [job._entry.ref()])
    until(lambda: not directory.exists())


@pytest.fixture
def firewall(monkeypatch):
    """Sends couriers to a closed port, and lists them."""
    couriers, for_courier = [], requests.for_courier
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def misdirected(url, spool):
            couriers.append(url)
            return for_courier(f"https://127.0.0.1:{closed.getsockname()[1]}/", spool)

        monkeypatch.setattr(requests, "for_courier", misdirected)
        yield couriers


@pytest.mark.parametrize(("options", "tries"), [({"listen": "off"}, 0), ({}, 1)])
def test_out_of_the_sites_reach_grams_own_word_stands(connect, firewall, options, tries):
    service = connect(**options)
    good, bad = service.submit_many([TRUE, shell("exit 200")])
    assert (ended(good).state, ended(bad).exit_code) == (State.DONE, 200)
    for refused in good.stdout, lambda: service.submit(TRUE.replace(stage_out=["a"])):
        with pytest.raises(anyjob.NotSupported, match=r"options? listen"):
            refused()
    assert len(firewall) == tries


@pytest.mark.parametrize(("name", "outputs"), [("jobmanager-fork-poll", []), ("jobmanager-fork", ["made"])])
def test_a_result_out_of_reach_is_an_error_and_is_kept(connect, name, outputs):
    with connect(name, listen="127.0.0.1", cancel_on_exit=False) as service:
        gated = shell('until [ -e "$1" ]; do sleep 0.1; done; echo data | tee made', Path("gate").absolute())
        job_id = service.submit(gated.replace(stage_out=outputs)).id
    Path("gate").touch()
    with pytest.raises(anyjob.NotSupported, match=r"has ended.*option listen"):
        connect(name, listen="off").get_job(job_id).wait(90)
    job = ended(connect(name, listen="127.0.0.1").get_job(job_id))
    assert (job.state, job.stdout(), Path("made").exists()) == (State.DONE, "data\n", bool(outputs))


def test_a_result_out_of_reach_can_be_given_up(connect):
    job = connect("jobmanager-fork-poll", listen="off").submit(TRUE)
    with pytest.raises(anyjob.NotSupported):
        job.wait(90)
    job.cancel()
    assert ended(job).state is State.CANCELED


def test_a_site_that_cannot_connect_is_reported(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        adaptor = connect(announce=f"127.0.0.1:{closed.getsockname()[1]}")._engine.backend.adaptor
        with pytest.raises(anyjob.TryLater, match=r"did not connect to 127\.0\.0\.1.*firewalls"):
            adaptor.transport.run([Command(["true"])])


@pytest.mark.parametrize("proxy", [None, "unmapped-proxy.pem"])
def test_the_listener_faces_only_the_gatekeeper_and_tells_strangers_nothing(connect, monkeypatch, proxy):
    context, heard, listen = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), [], Listener.__init__
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if proxy:
        context.load_cert_chain(f"{setting('TESTBED_PKI')}/{proxy}")

    def ask(plain, path):
        try:
            with plain, context.wrap_socket(plain) as connection:
                connection.sendall(f"GET /{path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
                heard.append(connection.recv(100))
        except OSError:
            heard.append(b"")

    def listen_for_a_stranger(listener, *arguments):
        listen(listener, *arguments)
        place = listener.socket.getsockname()
        assert place[0] == "127.0.0.1"
        strangers.append(threading.Thread(target=ask, args=[socket.create_connection(place), listener.url[-16:]]))
        strangers[0].start()

    strangers = []
    monkeypatch.setattr(Listener, "__init__", listen_for_a_stranger)
    transport = connect()._engine.backend.adaptor.transport
    results = [transport.run([Command(["cat"], stdin=b"it's \xff")])[0].stdout for _ in range(2)]
    transport.close()
    strangers[0].join()
    assert (results, heard, len(strangers)) == ([b"it's \xff"] * 2, [b""], 1)
