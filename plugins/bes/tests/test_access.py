import pytest
from helpers import TRUE, ended
from throwaway_pki import PKI

import anyjob


def test_a_password_is_sent_and_kept_nowhere(serve, connect, tmp_path):
    standin = serve(password="hunter2")
    job = ended(connect(standin, password_file=None, password="hunter2").submit(TRUE))
    assert job.state is anyjob.State.DONE
    assert {call.certificate for call in standin.server.calls} == {None}
    stored = b"".join(path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file())
    assert (b"job-1" in stored, b"hunter2" in stored) == (True, False)


def test_a_wrong_password_is_tried_once(serve, connect):
    standin = serve(password="hunter2")
    with pytest.raises(anyjob.AuthenticationFailed, match="password") as caught:
        connect(standin, password="hunter3").submit_many([TRUE] * 3)
    assert ("hunter" in str(caught.value), len(standin.server.calls)) == (False, 1)


def test_a_server_that_cannot_be_verified_gets_nothing(serve, connect, tmp_path):
    standin = serve(password="hunter2")
    with pytest.raises(anyjob.AuthenticationFailed, match="verified"):
        connect(standin, ca_path=PKI(tmp_path, "stranger").ca_file).submit(TRUE)
    assert not standin.server.calls


def test_an_expired_proxy_is_named(serve, connect):
    standin = serve()
    with pytest.raises(anyjob.AuthenticationFailed, match=r"old\.pem.*expired"):
        connect(standin, **standin.pki.options(standin.pki.proxy(hours=-1), file="old.pem"))


def test_a_wrong_path_is_named(serve, connect):
    standin = serve()
    standin.url += "x"
    with pytest.raises(anyjob.IncorrectURL, match="hpcbpx answered HTTP 404"):
        connect(standin).submit(TRUE)


def test_a_query_joins_the_address(serve, connect):
    standin = serve()
    standin.services[f"{standin.PATH}?res=factory"] = standin.services.pop(standin.PATH)
    assert connect(standin, query="res=factory").submit(TRUE).native_id.endswith("#job-1")


@pytest.mark.parametrize(
    ("url", "options", "kind", "words"),
    [
        ("bes://", {}, anyjob.IncorrectURL, "host:port"),
        ("bes://alice@127.0.0.1/x", {}, anyjob.AuthenticationFailed, "no password for alice"),
        ("bes://alice@127.0.0.1/x", {"password_file": "/no/such"}, anyjob.AuthenticationFailed, "/no/such"),
        ("bes://alice@127.0.0.1/x", {"password": "a\x01b"}, anyjob.BadParameter, "control character"),
        ("bes://127.0.0.1/x", {"password": "p"}, anyjob.BadParameter, "needs a user"),
        ("bes://127.0.0.1/x", {"reference": "/dev/null"}, anyjob.BadParameter, "no endpoint reference"),
        ("bes://127.0.0.1/x", {"application": "spmd"}, anyjob.BadParameter, "auto, hpc, posix"),
    ],
)
def test_what_is_wrong_is_said_before_anything_is_sent(url, options, kind, words):
    with pytest.raises(kind, match=words):
        anyjob.Service(url, **options)
