"""Descriptions to xRSL, and A-REX's answers to states. Replies are played here, in the shapes of ARC 6 and 7."""

import json

import httpx
import pytest
from helpers import TRUE
from hypothesis import given
from hypothesis import strategies as st
from throwaway_pki import PKI

import anyjob
from anyjob import Cause, JobInfo, Phase, State
from anyjob.adaptor import Absent, JobRef, Observed, Request, Submission, Unreachable
from anyjob_arc import ArcAdaptor
from anyjob_arc.reports import parse
from anyjob_arc.xrsl import xrsl
from anyjob_x509 import Https

REQUEST = Request("a-1", TRUE, None, Submission("a-1", "/"))


def info(name="a", states=("arcrest:RUNNING", "nordugrid:INLRMS:R"), **more):
    return {"status-code": "200", "id": name, "info_document": {"ComputingActivity": {"State": list(states), **more}}}


def reply(body, status=201, reason="Created"):
    return [status, reason, body if isinstance(body, bytes) else json.dumps(body).encode(), ""]


@pytest.fixture
def played(tmp_path, monkeypatch):
    """A service whose replies come from `played.replies`, by path. Any other path is not found."""

    def exchange(_, method, path, content, headers):
        service.calls.append(path)
        return service.replies.get(path, reply(b"", 404, "Not found"))

    class Played(anyjob.Service):
        def status(self, *names, last=JobInfo(), request=None):  # noqa: B008
            return self._engine.backend.adaptor.status([JobRef(name, "", request, last) for name in names])

    monkeypatch.setattr(ArcAdaptor, "exchange", exchange)
    with Played("arc://localhost", delegate="no", **PKI(tmp_path).options()) as service:
        service.replies, service.calls = {}, []
        yield service


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"memory_per_node": "1GB"}, '(memory="954")'),
        ({"threads_per_process": 4, "memory_per_node": "8GiB"}, '(count="4")(countpernode="4")(memory="2048")'),
        ({"processes": (6, 9), "nodes": 2, "threads_per_process": 2}, '(count="12")(countpernode="6")'),
        ({"processes": 8, "memory_per_node": "1GiB"}, '(count="8")(memory="1024")'),
        ({"queue": "a", "native": {"arc": {"Queue": "b", "cpu_time": 2}}}, '(queue="b")(cputime="120")'),
        ({"queue": "a", "native": {"arc": {"queue": None, "dryrun": True}}}, '(dryrun="yes")'),
        ({"native": {"arc": {"runtimeenvironment": "A B-1"}}}, '(runtimeenvironment="A")(runtimeenvironment="B-1")'),
    ],
)
def test_fields_become_attributes(fields, expected):
    assert xrsl(TRUE.replace(**fields), None) == xrsl(TRUE, None) + expected


def test_each_output_names_the_delegation_as_arc_7_needs_it():
    text = xrsl(TRUE.replace(stage_out=[("a", "https://localhost/a")]), "d1")
    assert '(outputfiles=("/" "") ("a" "https://localhost/a" "delegationid=d1"))(delegationid="d1")' in text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"processes": 3, "nodes": 2}, "does not divide"),
        ({"priority": 51}, "-49 to 50"),
        ({"queue": "a\nb"}, "line breaks"),
        ({"native": {"arc": {"cputim": 1}}}, "Did you mean 'cputime'"),
        ({"native": {"arc": {"executable": "x"}}}, "cannot be set"),
        ({"stage_in": [("https://localhost/a", "../a")]}, "not a file in it"),
        ({"stage_out": [("@list", "https://localhost/a")]}, "not a file in it"),
    ],
)
def test_what_arc_would_drop_or_misread_is_refused(fields, words):
    with pytest.raises((anyjob.BadParameter, anyjob.NotSupported), match=words):
        xrsl(TRUE.replace(**fields), None)


@pytest.mark.parametrize(
    ("state", "failure", "exit_code", "meaning"),
    [
        ("QUEUING", "", None, Phase.QUEUED),
        ("HELD", "", None, Phase.HELD),
        ("FAILED", "LRMS error: (-1) Job timeout", None, Cause.TIME_LIMIT),
        ("FAILED", "LRMS error: (271) job killed: vmem", "271", Cause.MEMORY_LIMIT),
        ("FAILED", "LRMS error: (-1) Node fail", None, Cause.NODE_FAILURE),
        ("FAILED", "LRMS error: (-1) Job died unexpectedly", None, Cause.UNDETERMINED),
        ("FAILED", "Job is canceled by external request", None, Cause.CANCELED_BY_USER),
        ("FAILED", "User file: /anyjob.sh - Timeout waiting", None, Cause.STAGING),
        ("WIPED", "", "0", State.DONE),
        ("WIPED", "", None, Cause.UNDETERMINED),
    ],
)
def test_what_batch_systems_say_has_its_meaning(state, failure, exit_code, meaning):
    seen = parse(info(states=[f"arcrest:{state}"], Error=failure, ExitCode=exit_code))
    row = ArcAdaptor.states().match(seen.state, seen.fields)
    assert (row.phase or row.cause or row.state) is meaning
    assert seen.exit_code in (0, None)


def test_running_means_nothing_until_the_batch_system_has_been_asked():
    guessed, known = parse(info(states=["arcrest:RUNNING"])), parse(info())
    phases = [ArcAdaptor.states().match(seen.state, seen.fields).phase for seen in (guessed, known)]
    assert phases == [Phase.QUEUED, Phase.EXECUTING]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"job": info()}, Observed),
        ({"job": [info()]}, Observed),
        ({"job": {"status-code": "404", "id": "a", "info_document": ""}}, Absent),
        ({"job": {"status-code": "500", "id": "a"}}, Unreachable),
        ({"job": info("another")}, Unreachable),
        ({"job": []}, Unreachable),
        (b"", Unreachable),
    ],
)
def test_only_a_jobs_own_404_makes_it_absent(played, body, expected):
    played.replies["jobs?action=info"] = reply(body)
    assert type(*played.status("a")) is expected


def test_a_job_is_not_lost_because_the_proxy_is_somebody_elses(tmp_path, monkeypatch):
    def request(_, method, url, **arguments):
        return httpx.Response(201, json={"job": {"id": "a", "status-code": "201" if url.endswith("new") else "404"}})

    monkeypatch.setattr(Https, "request", request)
    pki = PKI(tmp_path)
    with anyjob.Service("arc://localhost", delegate="no", **pki.options()) as service:
        adaptor = service._engine.backend.adaptor
        (accepted,) = adaptor.submit([REQUEST])
        jobs = [JobRef(accepted.native_id, accepted.handle)]
        pki.options(pki.proxy(pki.user("Robot")))
        assert isinstance(*adaptor.status(jobs), Unreachable)
        assert "belongs to /O=throwaway/CN=Test User" in str(*adaptor.cancel(jobs))
        pki.options()
        assert isinstance(*adaptor.status(jobs), Absent)


@pytest.mark.parametrize("answer", [reply(b"<html>", 200), reply(b"[" * 100_000), reply(b"", 503, "Unavailable")])
def test_an_answer_that_is_not_arcs_is_an_outage(played, answer):
    played.replies["jobs?action=info"] = answer
    with pytest.raises(anyjob.TryLater):
        played.status("a")


def test_many_jobs_take_one_call_for_500_and_an_old_answer_takes_nothing_back(played):
    names = [f"j{number}" for number in range(1000)]
    played.replies["jobs?action=info"] = reply({"job": [info(name, ["arcrest:ACCEPTED"]) for name in names]})
    reports = played.status(*names, last=JobInfo(State.RUNNING, phase=Phase.EXECUTING))
    assert ({seen.state for seen in reports}, played.calls) == ({"RUNNING"}, ["jobs?action=info"] * 2)


def test_an_end_without_an_exit_code_is_not_yet_a_success(played):
    played.replies = {"jobs?action=info": reply({"job": info()}), "jobs/a/diagnose/status": reply(b"FINISHED", 200)}
    assert played.status("a")[0].state == "RUNNING"
    played.replies["jobs/a/diagnose/diag"] = reply(b"exitcode=0\n", 200)
    assert played.status("a")[0].state == "FINISHED"


@pytest.mark.parametrize(
    ("exit_code", "end", "state"),
    [
        ("0", "", State.DONE),
        (None, "anyjob: end: 2,0,0,\n", State.DONE),
        (None, "", State.FAILED),
        ("1", "anyjob: end: 2,0,0,t\n", State.FAILED),
    ],
    ids=["ARC's own exit code", "the log alone", "killed outright", "stopped gracefully"],
)
def test_finished_is_no_success_unless_the_program_came_to_its_end(played, exit_code, end, state):
    finished = info(states=["arcrest:FINISHED"], ExitCode=exit_code, ComputingManagerEndTime="2020-01-02T03:04:05Z")
    played.replies["jobs?action=info"] = reply({"job": finished})
    played.replies["jobs/a/session/anyjob.log"] = reply(f"anyjob: start: 1,\n{end}".encode(), 200)
    (seen,) = played.status("a", request=REQUEST)
    assert ArcAdaptor.states().match(seen.state, seen.fields).state is state


def test_a_job_that_failed_before_arc_described_it_has_its_reason(played):
    played.replies["jobs?action=info"] = reply({"job": info(states=["arcrest:FAILED"])})
    played.replies["jobs/a/diagnose/failed"] = reply(b"Could not process job description\n", 200)
    (seen,) = played.status("a")
    assert ArcAdaptor.states().match(seen.state, seen.fields).cause is Cause.START_FAILURE


def refused(reason):
    return reply({"job": {"status-code": "500", "reason": reason}})


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply(b"", 500, "No more jobs allowed"), anyjob.QueueFull),
        (reply({"job": [{"status-code": "500", "reason": "No more jobs allowed"}]}), anyjob.QueueFull),
        (refused("New job submission is not allowed"), anyjob.PermissionDenied),
        (refused("Request has no queue defined and none is allowed for this user"), anyjob.PermissionDenied),
        (refused("Job is not allowed by external plugin: no"), anyjob.PermissionDenied),
        (refused("Failed to pass external plugin: timeout"), anyjob.TryLater),
        (refused("Failed registering job in A-REX"), anyjob.TryLater),
        (refused("Failed to create session directory"), anyjob.TryLater),
        (refused("Job description is too big"), anyjob.BadParameter),
        (reply(b"", 403, "Operation is not allowed"), anyjob.PermissionDenied),
    ],
)
def test_a_refused_submit_says_whether_to_try_again(played, answer, error):
    played.replies["jobs?action=new"] = answer
    try:
        (rejected,) = played._engine.backend.adaptor.submit([REQUEST])
        refusal = rejected.error
    except anyjob.Error as raised:
        refusal = raised
    assert type(refusal) is error


@pytest.mark.parametrize("url", ["arc://", "arc://me@localhost"])
def test_a_url_needs_a_host_and_no_user(url):
    with pytest.raises(anyjob.IncorrectURL, match="arc://host"), anyjob.Service(url) as service:
        service.submit(TRUE)


_NAMES = st.sampled_from(
    ["State", "Error", "ExitCode", "ExecutionNode", "StartTime", "UsedTotalCPUTime", "UsedMainMemory"]
)
_WORDS = st.text() | st.integers().map(str) | st.just("arcrest:FAILED") | st.none()


@given(
    st.dictionaries(
        _NAMES, st.recursive(_WORDS, lambda inner: st.lists(inner) | st.dictionaries(_NAMES, inner), max_leaves=4)
    )
)
def test_any_document_gives_a_report_and_none_an_absence(activity):
    assert isinstance(parse(info(**activity)), Observed | Unreachable)
