"""What is particular to ARC, against the test bed's A-REX."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from helpers import TRUE, command_line, ended, shell, until
from throwaway_pki import INHERIT_ALL, PKI, PROXY_CERT_INFO, Holder, issue, key, named

import anyjob
from anyjob import Cause, State
from anyjob.adaptor import JobRef
from anyjob.conformance import setting

pytestmark = pytest.mark.live


@pytest.fixture
def arc(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with anyjob.Service(setting("TESTBED_ARC"), poll_interval="2s", cancel_on_exit=True) as service:
        yield service


def adaptor(service):
    return service._engine.backend.adaptor


def write_proxy(hours):
    """Of the test bed's user. Returns its expiry."""
    directory = Path(setting("TESTBED_PKI"))
    certificates = x509.load_pem_x509_certificates((directory / "usercert.pem").read_bytes())
    user = Holder(load_pem_private_key((directory / "userkey.pem").read_bytes(), None), certificates)
    info = x509.UnrecognizedExtension(PROXY_CERT_INFO, INHERIT_ALL)
    certificate = issue(user, named(str(hours), certificates[0].subject), key("proxy"), hours, info)
    Holder(key("proxy"), [certificate, *certificates]).write(Path("proxy.pem"))
    return certificate.not_valid_after_utc


def test_a_renewed_proxy_reaches_a_waiting_job(arc):
    write_proxy(2)
    with anyjob.Service(str(arc.url), proxy="proxy.pem", cancel_on_exit=True) as service:
        with mock.patch.object(adaptor(service), "start", return_value=[None]):
            job = service.submit(shell('openssl x509 -in "$X509_USER_PROXY" -noout -enddate -dateopt iso_8601'))
        write_proxy(-1)
        with pytest.raises(anyjob.AuthenticationFailed, match=r"proxy\.pem expired at"):
            job.wait(60)
        renewed = write_proxy(9)
        assert job.refresh().state is State.RUNNING
        with service._engine.calling():
            adaptor(service).start([job._entry.ref()])
        assert f"{renewed:%F %T}" in ended(job).stdout()


def test_an_upload_that_was_cut_short_is_made_again(arc):
    def cut_short(method, path, content, headers):
        if method == "PUT" and path.endswith("anyjob.sh") and not cuts:
            cuts.append(exchange(method, path, content[:100], {"Content-Range": f"bytes 0-99/{len(content)}"}))
            raise anyjob.TryLater("No answer.")
        return exchange(method, path, content, headers)

    Path("data").write_text("whole\n")
    cuts, exchange = [], adaptor(arc).exchange
    with mock.patch.object(adaptor(arc), "exchange", cut_short):
        job = ended(arc.submit(shell("cat data", stage_in=["data"])))
    assert (cuts[0][0], job.stdout()) == (200, "whole\n")


def test_one_delegation_serves_later_clients_until_the_site_drops_it(arc):
    with anyjob.Service(str(arc.url)) as later:
        name = adaptor(arc)._delegations.current()
        assert adaptor(later)._delegations.current() == name
        adaptor(arc).call("POST", f"delegations/{name}?action=delete")
        assert adaptor(later)._delegations.current() != name


def test_the_site_copies_urls_with_the_delegated_proxy(arc):
    holder = arc.submit(shell("echo far >data; until [ -s back ]; do sleep 0.2; done; cat back"))
    until(lambda: holder.wait(0.5) or adaptor(arc).read(holder.native_id, "session/data"))
    there = f"{adaptor(arc).base}/jobs/{holder.native_id}/session"
    Path("near").write_text("near\n")
    files = {"stage_in": [(f"{there}/data", "in"), "near"], "stage_out": [("out", f"{there}/back")]}
    good, bad = arc.submit_many([shell("cat in near >out", **files), TRUE.replace(stage_in=[f"{there}/nothing"])])
    assert ended(good).state is State.DONE, good.info.message
    assert ended(holder).stdout() == "far\nnear\n"
    assert (ended(bad).state, bad.info.cause) == (State.FAILED, Cause.STAGING)


def test_bad_jobs_in_a_batch_are_refused_alone(arc):
    descriptions = [
        TRUE.replace(queue="abacus"),
        TRUE.replace(native={"arc": {"count": "many"}}),
        TRUE.replace(name="(* open"),
        TRUE.replace(native={"arc": {"runtimeenvironment": "NO/SUCH-1"}}),
        shell("echo kept >file; exit 3", output="logs/out é?#;", wall_time="1h", name='é "x"'),
    ]
    jobs = arc.submit_many(descriptions)
    assert jobs.wait(90)
    assert [job.info.cause for job in jobs] == [Cause.START_FAILURE] * 4 + [Cause.EXIT_CODE]
    for job, word in zip(jobs, ["abacus", "count", "name", "submission to LRMS"], strict=False):
        assert word in job.info.message
    assert adaptor(arc).read(jobs[4].native_id, "session/file") == b"kept\n"
    assert adaptor(arc).read(jobs[4].native_id, "session/logs/out é?#;") == b""


def test_resources_arrive_as_the_batch_system_needs_them(arc):
    later = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    asked = {"wall_time": "90m", "priority": -10, "start_time": later, "native": {"arc": {"cputime": "5"}}}
    for job in arc.submit_many([TRUE.replace(**asked)] * 2):
        local = adaptor(arc).text(job.native_id, "diagnose/local").splitlines()
        assert {"priority=40", f"processtime={later:%Y%m%d%H%M%SZ}"} <= set(local)
        assert '( cputime = "300" )( walltime = "5400" )' in adaptor(arc).text(job.native_id, "diagnose/description")


def test_a_job_of_another_tool_is_followed_by_its_id(arc):
    text = b'&(executable="/bin/sh")(arguments="-c" "echo hello; exit 4")(stdout="o")(outputfiles=("o" ""))'
    (created,) = adaptor(arc).items(adaptor(arc).call("POST", "jobs?action=new", text), "job")
    job = ended(arc.get_job(f"[{arc.url}]-[{created['id']}]"))
    assert (job.state_detail, job.info.cause, job.exit_code, job.stdout()) == (
        "ARC:FAILED",
        Cause.EXIT_CODE,
        4,
        "hello\n",
    )


def test_clean_removes_a_job_from_the_site(arc):
    assert command_line("run", "--on", str(arc.url), "--", "echo", "hello").stdout == "hello\n"
    (job,) = arc.list_jobs()
    assert command_line("clean", "--older-than", "1s").returncode == 0
    until(lambda: not adaptor(arc).text(job.native_id, "diagnose/status"))
    with pytest.raises(anyjob.DoesNotExist, match="no longer has the stdout"):
        adaptor(arc).read_output(JobRef(job.native_id, info=job.info), "stdout", 0)


def test_each_way_of_not_getting_in_has_its_own_error(arc, tmp_path):
    directory, stranger = setting("TESTBED_PKI"), PKI(tmp_path).options()
    for url, options, error, words in [
        (arc.url, {"proxy": f"{directory}/unmapped-proxy.pem"}, anyjob.PermissionDenied, "refuses you"),
        (arc.url, {"proxy": f"{directory}/expired-proxy.pem"}, anyjob.AuthenticationFailed, "expired at"),
        (arc.url, {"ca_path": stranger["ca_path"]}, anyjob.AuthenticationFailed, "could not be verified"),
        (os.path.dirname(str(arc.url)) + "/other", {}, anyjob.IncorrectURL, "Check the URL's path"),
    ]:
        with pytest.raises(error, match=words), anyjob.Service(str(url), **options) as service:
            service.submit(TRUE)
