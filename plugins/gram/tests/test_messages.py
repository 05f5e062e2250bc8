"""Replies, logs and requests, with no service."""

import base64
import gzip
import re
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import TRUE
from hypothesis import given, settings
from hypothesis import strategies as st
from throwaway_pki import PKI

import anyjob
from anyjob import Cause, JobDescription, State
from anyjob._runtime.track import Track, advance
from anyjob.adaptor import Absent, Command, JobRef, Request, Submission, Unreachable
from anyjob_gram import GramAdaptor, courier, messages, requests, verdicts
from anyjob_gram.resources import resources, vet

URL = "gram://localhost:1/jobmanager-pbs"
JOB = JobRef("1/2", "https://localhost:2/1/2/ 0", Request("c-2", TRUE, None, Submission("c-1", "/")))
MANAGER = "job-manager-url: https://localhost:2/3/4/\r\n"
STARTED = "anyjob: start: 1700000000,\n"
quick = settings(derandomize=True, deadline=None)


def ending(status, flags=""):
    return f"{STARTED}anyjob: end: 1700000001,{status},0.1,{flags}\n"


def reply(status, refusal=0, failure=0, code=None):
    exit_code = "" if code is None else f'exit-code: "{code}"\r\n'
    return f"status: {status}\r\nfailure-code: {refusal}\r\njob-failure-code: {failure}\r\n{exit_code}"


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYJOB_HOME", str(tmp_path / "store"))
    with anyjob.Service(URL, **PKI(tmp_path).options()) as service:
        yield service


@pytest.fixture
def status(service):
    def status(text, log="", job=JOB):
        adaptor = service._engine.backend.adaptor
        adaptor.ask_manager, adaptor.renew = lambda *_: text, lambda *_: 0
        adaptor.tell_gatekeeper = lambda rsl: f"status: {121 if 'restart' in rsl else 0}\r\n{MANAGER}"

        def read_logs(_):
            if isinstance(log, Exception):
                raise log
            return [log]

        adaptor.read_logs = read_logs
        return adaptor.status([job])[0]

    return status


@pytest.mark.parametrize(
    ("text", "log", "state", "cause"),
    [
        (reply(1), "", State.RUNNING, None),
        (reply(16), "", State.SUSPENDED, None),
        (reply(4, failure=131), "", State.RUNNING, None),
        (reply(8), ending(0), State.DONE, None),
        (reply(8), ending(768), State.FAILED, Cause.EXIT_CODE),
        (reply(8), ending(0, "t"), State.FAILED, Cause.UNDETERMINED),
        (reply(8, code=143), ending(0), State.FAILED, Cause.UNDETERMINED),
        (reply(8, code=271), STARTED, State.FAILED, Cause.UNDETERMINED),
        (reply(8, code=137), ending(9), State.FAILED, Cause.SIGNAL),
        (reply(8, code=137), anyjob.NotSupported(), State.FAILED, Cause.EXIT_CODE),
        (reply(4), f"{STARTED}anyjob: time limit\n", State.FAILED, Cause.TIME_LIMIT),
        (reply(4), ending(0), State.FAILED, Cause.UNDETERMINED),
        (reply(4, failure=9), "", State.CANCELED, Cause.CANCELED_BY_SYSTEM),
        (reply(4, failure=17), "", State.FAILED, Cause.START_FAILURE),
    ],
)
def test_verdicts(status, text, log, state, cause):
    info = advance(Track(), status(text, log), GramAdaptor.states(), 0, 0).info
    assert (info.state, info.cause) == (state, cause)


def test_a_refused_call_says_nothing_of_the_job(status):
    assert "GRAM error 162" in status(reply(4, refusal=162)).reason


def test_done_without_an_exit_code_waits_for_the_log(status):
    assert isinstance(status(reply(8), STARTED), Absent)
    assert status(reply(8), anyjob.TryLater("why")) == Unreachable("why")
    assert status(reply(8), anyjob.NotSupported()).lasting


def test_a_dropped_job_is_not_lost_while_its_log_is_unread(status):
    assert status(reply(0, refusal=156), anyjob.NotSupported()).lasting
    assert status(reply(0, refusal=156), "") == Absent()


def test_the_log_does_not_prove_that_files_reached_their_urls(status):
    copying = JOB.request._replace(template=TRUE.replace(stage_out=[("a", "gsiftp://localhost/a")]))
    reports = [status(reply(0, refusal=156), ending(0), job) for job in (JOB, JOB._replace(request=copying))]
    assert [report.outcome.cause for report in reports] == [None, Cause.STAGING]


def test_an_address_that_is_not_ours_is_refused_before_the_job_is_sent(tmp_path, service):
    with (
        anyjob.Service(URL, listen="[1:2]", **PKI(tmp_path).options()) as service,
        pytest.raises(anyjob.NotSupported, match="an address of this machine"),
    ):
        service.submit(TRUE.replace(stage_out=["a"]))


def test_done_alone_is_no_success_for_a_job_of_others():
    seen = verdicts.observed(messages.Reply(reply(8)))
    assert advance(Track(), seen, GramAdaptor.states(), 0, 0).info.cause is Cause.UNDETERMINED


def test_a_quoted_message_adds_no_field():
    text = 'status: 37\r\ngt3-failure-message: "no \\"q\\"\r\nstatus: 0\r\n"\r\n'
    answer = messages.Reply(text)
    assert (answer.status, 'It says: no "q" status: 0.' in str(answer.error(37, "site"))) == (37, True)


@quick
@given(st.lists(st.sampled_from(["status: ", "exit-code: ", "8", "-", '"', "\\", "\r\n", "\0", "٣"])).map("".join))
def test_any_text_is_a_reply_or_a_passing_fault(text):
    with suppress(anyjob.TryLater):
        assert verdicts.observed(messages.Reply(text)).state


@quick
@given(st.binary(max_size=9), st.binary(max_size=9), st.integers(1, 9))
def test_results_that_are_cut_short_are_not_taken(out, err, missing):
    data = b"3 %d %d\n%b%b" % (len(out), len(err), out, err)
    assert (courier._results(data * 2), courier._results(data[:-missing])) == ([(3, out, err)] * 2, [])


@settings(quick, max_examples=10)
@given(st.lists(st.binary(), min_size=1, max_size=3), st.integers(1, 30))
def test_a_batch_gives_each_command_its_own_bytes_and_runs_only_if_it_is_whole(inputs, missing):
    def run(batch):
        with tempfile.TemporaryDirectory() as tray:
            Path(tray, "batch").write_bytes(batch)
            script = f'{report}\nexport -f report; tray="$1" bash "$1/batch"'
            return courier._results(subprocess.run(["bash", "-c", script, "bash", tray], capture_output=True).stdout)

    report = re.search("^report.*", requests._library("courier.bash"), re.MULTILINE)[0]
    batch = courier._batch([Command(["cat"], data) for data in inputs])
    assert (run(batch), run(batch[:-missing])) == ([(0, data, b"") for data in inputs], [])


def test_a_batch_system_is_told_what_the_job_needs(service):
    fields = {"processes": 4, "nodes": 2, "memory_per_node": "1GiB", "wall_time": "61s", "queue": 'q")(a=b'}
    job = JobDescription("secret-word", category="self", native={"gram": {"email_on_abort": True}}, **fields)
    rsl = service.render(job).partition("\n")[0]
    assert rsl.endswith(
        '(job_type="single")(two_phase="604800")(queue="q"")(a=b")(count="4")(host_count="2")'
        '(max_wall_time="2")(max_memory="2048")(email_on_abort="yes")'
    )
    packed = re.search('"ANYJOB_SCRIPT" "([A-Za-z0-9+/]+)"', rsl)[1]
    assert b"secret-word" in gzip.decompress(base64.b64decode(packed))


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("jobmanager-slurm", {"nodes": 2, "processes": 7}, {"host_count": "2", "count": "4", "max_memory": "1024"}),
        ("jobmanager-slurm", {"processes": 4}, {"count": "4", "max_memory": "256"}),
        ("jobmanager-pbs", {"processes": 4}, {"count": "4", "max_memory": "1024"}),
        ("jobmanager-condor", {"processes": 1}, {"count": "1", "min_memory": "1024"}),
        ("jobmanager-other", {"nodes": 2, "processes": 4}, {"host_count": "2", "count": "4", "max_memory": "512"}),
        ("jobmanager", {"processes": 4, "memory_per_node": None}, {}),
    ],
)
def test_each_batch_systems_module_gets_the_numbers_that_it_needs(name, fields, expected):
    job = TRUE.replace(**{"category": "self", "memory_per_node": "1GiB", **fields})
    assert {relation.attribute: str(relation.value) for relation in resources(job, name)} == expected


@pytest.mark.parametrize(
    ("system", "field"),
    [("sge", "processes"), ("condor", "processes"), ("condor", "queue"), ("sge", "nodes"), ("lsf", "nodes")],
)
def test_what_a_module_would_ignore_or_run_twice_is_refused(system, field):
    with pytest.raises(anyjob.NotSupported, match=f"A {system} service .* {field}"):
        vet(TRUE.replace(category="self", **{field: "long" if field == "queue" else 2}), f"jobmanager-{system}")


def test_a_bad_value_holds_up_no_other_job(service):
    adaptor, replies = service._engine.backend.adaptor, ["status: 87\r\n", f"status: 110\r\n{MANAGER}"]
    adaptor.tell_gatekeeper = lambda _: replies.pop(0)
    refused, accepted = adaptor.submit([JOB.request] * 2)
    assert (type(refused.error), accepted.native_id) == (anyjob.BadParameter, "3/4")


@pytest.mark.parametrize("url", ["gram://", "gram://me@localhost", "gram://localhost/a/b", "gram+ssh://localhost"])
def test_a_wrong_url_is_refused(url, service):
    with pytest.raises(anyjob.IncorrectURL):
        anyjob.Service(url).render(TRUE)


def test_a_gatekeeper_that_says_nothing_is_given_up(tmp_path, service):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"gram://127.0.0.1:{silent.getsockname()[1]}"
        with anyjob.Service(url, request_timeout="1s", **PKI(tmp_path).options()) as service:
            (answer,) = service._engine.backend.adaptor.submit([JOB.request])
    assert (type(answer.error), "timed out" in str(answer.error)) == (anyjob.TryLater, True)
