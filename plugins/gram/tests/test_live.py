"""What is particular to GRAM, on the real gatekeeper."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import TRUE, ended, shell, until

import anyjob
from anyjob import Cause, JobDescription, Phase, State
from anyjob.conformance import setting
from anyjob_gram.managers import Handle
from anyjob_gram.wire import Wire

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("name", "proxy", "error", "words"),
    [
        ("jobmanager-none", "proxy.pem", anyjob.IncorrectURL, "no service 'jobmanager-none'"),
        ("jobmanager", "unmapped-proxy.pem", anyjob.PermissionDenied, "Unmapped User.*grid-mapfile"),
        ("jobmanager", "expired-proxy.pem", anyjob.AuthenticationFailed, "expired-proxy.pem expired at 20"),
        ("jobmanager", "no-proxy.pem", anyjob.AuthenticationFailed, "no-proxy.pem cannot be read"),
    ],
)
def test_refusals_say_what_to_do(connect, name, proxy, error, words):
    with pytest.raises(error, match=words):
        connect(name, proxy=f"{setting('TESTBED_PKI')}/{proxy}").submit(TRUE)


def test_a_proxy_that_is_about_to_expire_is_refused(connect):
    with pytest.raises(anyjob.AuthenticationFailed, match="expires too soon"):
        connect(delegation_lifetime="2m").submit(TRUE)


@pytest.mark.parametrize(
    ("name", "fields", "error", "words"),
    [
        ("jobmanager", {"native": {"gram": {"colour": "red"}}}, anyjob.BadParameter, "GRAM error 1,"),
        ("jobmanager", {"native": {"gram": {"twoPhase": None}}}, anyjob.BadParameter, "twoPhase"),
        ("jobmanager", {"arguments": [os.urandom(50_000).hex()]}, anyjob.BadParameter, "GRAM takes 64000"),
        ("jobmanager", {"queue": "long"}, anyjob.NotSupported, "misread queue"),
        ("jobmanager-fork", {"memory_per_node": "1GiB"}, anyjob.NotSupported, "misread memory_per_node"),
    ],
    ids=["unknown", "ours", "long", "default", "ignored"],
)
def test_a_job_that_cannot_be_had_is_refused(connect, name, fields, error, words):
    with pytest.raises(error, match=words):
        connect(name).submit(TRUE.replace(**fields))


def test_a_manager_without_exit_codes_misreports_nothing(connect):
    jobs = connect("jobmanager-fork-poll").submit_many([TRUE, shell("exit 3"), shell("kill -9 $$")])
    assert [(ended(job).state, job.exit_code, job.info.signal) for job in jobs] == [
        (State.DONE, 0, None),
        (State.FAILED, 3, None),
        (State.FAILED, None, 9),
    ]


@pytest.mark.parametrize("name", ["TERM", "KILL"])
def test_a_job_that_the_site_ends_is_no_success(connect, name):
    job = ended(connect().submit(shell(f"trap 'exit 0' TERM; kill -s {name} 0; sleep 5")))
    assert (job.state, job.info.cause) == (State.FAILED, Cause.UNDETERMINED)


def test_a_login_script_that_exits_is_no_success(connect, tmp_path):
    service = connect()
    adaptor = service._engine.backend.adaptor
    Path(".profile").write_text("exit 0\n")
    real = adaptor.tell_gatekeeper
    adaptor.tell_gatekeeper = lambda rsl: real(
        rsl.replace('(arguments="-c" "', f'(arguments="-c" "HOME={tmp_path}; ', 1)
    )
    assert ended(service.submit(TRUE)).info.cause is Cause.START_FAILURE


def test_a_gatekeeper_that_takes_one_connection_at_a_time_gets_all_jobs(connect, monkeypatch):
    greeted = Wire._greeted

    def only_one(wire, flag):
        if wire._ahead:
            raise ConnectionRefusedError
        return greeted(wire, flag)

    monkeypatch.setattr(Wire, "_greeted", only_one)
    assert [ended(job).state for job in connect().submit_many([TRUE] * 3)] == [State.DONE] * 3


def test_a_job_and_its_pipes_have_their_usual_signals(connect):
    assert ended(connect().submit(shell("yes | head -n 1"))).stderr() == ""


def test_a_job_gets_a_renewed_proxy(connect):
    script = 'until openssl x509 -in "$X509_USER_PROXY" -noout -checkend 36000; do sleep 0.5; done'
    job = connect(delegation_lifetime="1h").submit(shell(script))
    until(lambda: job.refresh().phase is Phase.EXECUTING)
    assert Handle.read(job._entry.handle).expires < (datetime.now(UTC) + timedelta(hours=2)).timestamp()
    assert ended(connect().get_job(job.id)).state is State.DONE


def test_a_job_of_globusruns_can_be_followed_and_canceled(connect):
    service = connect()
    command = ["globusrun", "-q", "-b", "-r", str(service.url).removeprefix("gram://")]
    variables = os.environ | {"LD_PRELOAD": setting("TESTBED_GRAM_PRELOAD")}
    contact = subprocess.check_output([*command, "&(executable=/bin/sleep)(arguments=300)"], env=variables, text=True)
    job = service.get_job(f"[{service.url}]-[{contact.strip()}]")
    assert job.state is State.RUNNING
    job.cancel()
    assert ended(job).state is State.CANCELED


def test_globus_parses_the_files_that_are_written(connect):
    awkward = ['a"b', "(* $(X)", "#^'\n"]
    text = anyjob.dumps(JobDescription("/usr/bin/printf", arguments=["<%s>", *awkward], output="out"), "rsl")
    service = connect()
    service._engine.backend.adaptor.tell_gatekeeper(f'{text}(directory="{os.getcwd()}")')
    until(lambda: Path("out").exists() and Path("out").read_text() == "".join(f"<{word}>" for word in awkward))


def test_a_loaded_file_runs_and_sees_what_gram_says_of_itself(connect):
    Path("job.rsl").write_text("&(executable=/usr/bin/printenv)(arguments=WHO)(environment=(WHO $(GLOBUS_ID)))")
    assert "Test User" in ended(connect().submit(anyjob.load("job.rsl"))).stdout()
