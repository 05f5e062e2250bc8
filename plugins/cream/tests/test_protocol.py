"""What is sent to the service, and what is made of its refusals."""

import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from helpers import GATE, TRUE, ended, python, shell, until
from soap_standin import fault
from throwaway_pki import PKI

import anyjob
from anyjob import State
from anyjob_cream import CreamAdaptor

from .cream_standin import DELEGATION, JOBS, contracts
from .cream_worker import attributes


def test_the_stand_in_holds_both_sides_to_the_makers_wsdl(ce):
    if not contracts():
        pytest.skip("there is no cream under ANYJOB_TEST_DATA, so no message is validated")
    assert ce.server.contracts.keys() == ce.server.services.keys()


def test_bulk_work_takes_few_calls_and_no_filter_is_empty(ce, service, tmp_path):
    ce.gates["IDLE"] = threading.Event()
    bystander = service.submit(TRUE)
    jobs = service.submit_array(TRUE, range(150))
    until(lambda: all(job.state == "IDLE" for job in ce.history))
    jobs.cancel()
    assert jobs.wait(60)
    assert [len(ce.asked(name)) for name in ("JobRegister", "JobStart", "JobCancel", "putProxy")] == [3, 3, 1, 1]
    assert len((tmp_path / "bin/runs").read_text().split()) == 3
    assert all(call.body.find("{*}jobId") is not None for call in ce.server.calls if "JobStatus" in call.action)
    assert (bystander.refresh().state_detail, len(ce.jobs)) == ("gLite:IDLE", 151)


def test_a_pending_job_is_canceled_once_the_server_allows_it(ce, service):
    ce.gates = {"PENDING": threading.Event(), "IDLE": threading.Event()}
    job = service.submit(TRUE)
    freeing = threading.Thread(target=lambda: until(lambda: ce.asked("JobCancel")[1:]) and ce.gates["PENDING"].set())
    freeing.start()
    job.cancel()
    freeing.join()
    assert (ended(job).state, job.state_detail) == (State.CANCELED, "gLite:CANCELLED")


def test_a_cancel_that_the_server_never_takes_is_reported(ce, pki):
    ce.gates["PENDING"] = threading.Event()
    with anyjob.Service(ce.url, request_timeout="5s", **pki.options()) as service:
        job = service.submit(TRUE)
        with pytest.raises(anyjob.TryLater, match="PENDING"):
            job.cancel()


def test_a_canceled_jobs_output_can_still_be_read(ce, service, tmp_path):
    job = service.submit(shell(f'echo so far; : >"$1"; {GATE}', tmp_path / "ready", output="named"))
    until((tmp_path / "ready").exists)
    job.cancel()
    assert ended(job).state is State.CANCELED
    assert until(job.stdout) == "so far\n"


def test_a_job_is_purged_once_nothing_of_it_is_left_to_fetch(ce, pki, tmp_path):
    program = """if True:
        import anyjob, sys
        with anyjob.Service(sys.argv[1], proxy=sys.argv[2], ca_path=sys.argv[3], poll_interval="1s") as service:
            plain = anyjob.JobDescription("echo", arguments=["kept"])
            jobs = service.submit_many([plain, anyjob.JobDescription("touch", arguments=["a"], stage_out=["a"])])
            jobs.wait()
            print(jobs[0].stdout(), jobs[1].native_id)"""
    kept, staging = python(program, ce.url, *pki.options().values()).stdout.split()
    assert (kept, list(ce.jobs)) == ("kept", [staging])
    time.sleep(2)  # Only jobs of some age are cleaned.
    assert [(cleaned.removed, cleaned.error) for cleaned in anyjob.clean("1s")] == [(2, None)]
    assert (ce.jobs, list(tmp_path.glob("store/adaptors/cream/*"))) == ({}, [])


def test_a_job_whose_registration_went_unanswered_is_found_and_not_registered_again(ce, pki, monkeypatch):
    real = CreamAdaptor.post

    def post(self, url, action, message):
        reply = real(self, url, action, message)
        return "<html>" if action.endswith("JobRegister") and len(ce.history) == 2 else reply

    monkeypatch.setattr(CreamAdaptor, "post", post)
    with anyjob.Service(ce.url, **pki.options()) as service:
        ids = [service.submit(shell(GATE)).native_id for _ in range(2)]
    assert (list(ce.jobs), len(ce.asked("JobList")), len(ce.asked("JobStart"))) == (ids, 1, 2)


def test_a_job_whose_client_never_started_it_is_started_by_the_next(ce, service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(CreamAdaptor, "start", lambda self, jobs: [None] * len(jobs))
        job = service.submit(TRUE)
        assert job.refresh().state_detail == "gLite:REGISTERED"
    assert ended(job).state is State.DONE


def test_a_failed_upload_leaves_no_job_behind(ce, service, tmp_path):
    (tmp_path / "bin/trouble").write_text("echo '500 Disk quota exceeded' >&2; exit 1")
    with pytest.raises(anyjob.NoSuccess, match="Disk quota exceeded"):
        service.submit(TRUE)
    assert (len(ce.history), ce.jobs) == (1, {})


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("AuthorizationFault", anyjob.PermissionDenied),
        ("InvalidArgumentFault", anyjob.BadParameter),
        ("JobSubmissionDisabledFault", anyjob.TryLater),
        ("GenericFault", anyjob.TryLater),
    ],
)
def test_a_refusal_keeps_the_servers_words(ce, service, name, error):
    ce.refusals["JobRegister"] = name
    with pytest.raises(error, match="not now: the site says so"):
        service.submit(TRUE)


@pytest.mark.parametrize("trouble", ["database error occurred", "cannot write the job wrapper (jobId = CREAM1)!"])
def test_the_servers_own_trouble_is_not_blamed_on_the_job(ce, service, trouble):
    ce.trouble = trouble
    with pytest.raises(anyjob.TryLater, match=trouble[:12]):
        service.submit(TRUE)


@pytest.mark.parametrize("path", [DELEGATION, JOBS])
def test_a_user_whom_the_site_does_not_admit_is_not_told_to_try_later(ce, pki, path):
    ce.server.services[path] = lambda call: fault("Authorization error", code="env:Sender")
    with pytest.raises(anyjob.PermissionDenied, match="VO"), anyjob.Service(ce.url, **pki.options()) as service:
        service.submit(TRUE)


def test_a_batch_system_that_the_site_lacks_is_refused_at_once(ce, pki):
    service = anyjob.Service(ce.url.replace("-fork-", "-abacus-"), **pki.options())
    with service, pytest.raises(anyjob.BadParameter, match="abacus not supported"):
        service.submit(TRUE)
    assert len(ce.asked("JobRegister")) == 1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"batchsystem": "fork", "queuename": "short", "cpunumber": "1"}),
        ({"queue": "long", "gpus_per_node": 2}, {"queuename": "long", "gpunumber": "2"}),
        ({"processes": 2, "threads_per_process": 4, "category": "self"}, {"cpunumber": "8", "smpgranularity": "4"}),
        ({"nodes": 2, "threads_per_process": 4}, {"cpunumber": "8", "hostnumber": "2"}),
        ({"native": {"cream": {"CERequirements": "other.A > 1"}}}, {"cerequirements": "other.A > 1"}),
    ],
)
def test_resources_reach_the_jdl_and_users_text_does_not(ce, service, fields, expected):
    ce.gates["PENDING"] = threading.Event()
    service.submit(shell("`secret`", environment={"A": "secret"}, **fields))
    assert attributes(ce.history[0].jdl).items() >= expected.items()
    assert "secret" not in ce.history[0].jdl


@pytest.mark.parametrize(
    "fields", [{"native": {"cream": {"executable": '"x"'}}}, {"stage_in": ["ftp://me:secret@a.invalid/x"]}]
)
def test_what_cannot_be_sent_is_refused_before_anything_is(ce, service, fields):
    with pytest.raises(anyjob.BadParameter, match=f"^{next(iter(fields))}: (?!.*secret)"):
        service.submit(TRUE.replace(**fields))
    assert not ce.asked("JobRegister")


@pytest.mark.parametrize(
    "url", ["cream://", "cream://localhost", "cream://localhost/cream-pbs", "cream://me@a/cream-b-c"]
)
def test_a_malformed_url(url):
    with pytest.raises(anyjob.IncorrectURL, match="cream-BATCHSYSTEM-QUEUE"):
        anyjob.Service(url)


def test_a_missing_gridftp_client_is_named(ce, service, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(anyjob.NoSuccess, match="globus-gass-copy-progs"):
        service.submit(TRUE)


def test_nothing_is_sent_without_good_credentials_on_both_sides(ce, pki, tmp_path):
    with pytest.raises(anyjob.AuthenticationFailed, match=r"proxy\.pem expired at"):
        anyjob.Service(ce.url, **pki.options(pki.proxy(hours=-1)))
    with pytest.raises(anyjob.AuthenticationFailed, match="could not be verified"):
        anyjob.Service(ce.url, **pki.options() | {"ca_path": PKI(tmp_path / "other", "stranger").ca_directory})
    assert not ce.server.calls


def hours_left(ce):
    (delegation,) = ce.delegations.held.values()
    return round((delegation.chain[0].not_valid_after_utc - datetime.now(UTC)) / timedelta(hours=1))


def test_a_new_proxy_prolongs_running_jobs_and_an_older_one_does_not_shorten_them(ce, pki, service):
    job = service.submit(shell(GATE))
    assert hours_left(ce) == 12
    pki.options(pki.proxy(hours=48))
    job.refresh()
    with anyjob.Service(ce.url, **pki.options(pki.proxy(hours=2), "short.pem")) as other:
        other.submit(shell(GATE))
    assert (hours_left(ce), len(ce.asked("putProxy"))) == (48, 2)


def test_a_renewal_that_fails_is_told_once_and_stops_nothing(ce, pki, service, caplog):
    job = service.submit(shell(GATE))
    ce.server.services[DELEGATION] = lambda call: fault("Failure on storage interaction")
    pki.options(pki.proxy(hours=48))
    assert [job.refresh().stale, job.refresh().stale, caplog.text.count("Failure on storage")] == [False, False, 1]


def test_the_delegation_is_made_again_if_it_is_lost_or_another_client_was_first(ce, pki):
    with anyjob.Service(ce.url, **pki.options()) as first, anyjob.Service(ce.url, **pki.options()) as second:
        first.submit(TRUE)
        second.submit(TRUE)
        ce.delegations.held.clear()
        first.submit(TRUE)
    assert (len(ce.history), len(ce.asked("putProxy"))) == (3, 3)
