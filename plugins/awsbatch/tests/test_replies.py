"""What moto cannot play, from stubs. The replies are written from AWS's model and documents, not recorded."""

from datetime import UTC, datetime, timedelta

import pytest

import anyjob
from anyjob import Cause, JobDescription, JobInfo, Phase, State
from anyjob.adaptor import Absent, InDoubt, JobRef

from .conftest import URL, record, refs, requests

OURS = "Canceled through anyjob"
TIMEOUT = "Job attempt duration exceeded timeout"
EXITED = "Essential container in task exited"
MEMORY = "OutOfMemoryError: Container killed due to memory usage"


def reason(words, exit_code=None, container_reason=None, **more):
    container = {"exitCode": exit_code, "reason": container_reason}
    return {"statusReason": words, "container": {k: v for k, v in container.items() if v is not None}, **more}


def info_of(http, *records):
    """The status once the library has seen these records of one job, in turn."""
    with anyjob.Service(URL) as service:
        for seen in records:
            http.replies["describejobs"] = [{"jobs": [seen]}]
            info = service.get_job(f"[{URL}]-[j]").refresh()
    return info


@pytest.mark.parametrize(
    ("status", "more", "expected", "exit_code"),
    [
        ("SUBMITTED", {}, Phase.QUEUED, None),
        ("PENDING", {}, Phase.QUEUED, None),
        ("RUNNABLE", {}, Phase.QUEUED, None),
        ("STARTING", {}, Phase.STAGING_IN, None),
        ("RUNNING", {"isTerminated": True}, Phase.EXECUTING, None),
        ("SUCCEEDED", reason(EXITED, 0), State.DONE, 0),
        ("FAILED", reason(EXITED, 3), Cause.EXIT_CODE, 3),
        ("FAILED", reason(EXITED, 137, MEMORY), Cause.MEMORY_LIMIT, 137),
        ("SUCCEEDED", reason(EXITED, 0, MEMORY), Cause.MEMORY_LIMIT, 0),
        ("FAILED", reason(TIMEOUT, 137, isTerminated=True), Cause.TIME_LIMIT, 137),
        ("SUCCEEDED", reason(TIMEOUT, 0), Cause.TIME_LIMIT, 0),
        ("FAILED", reason("Host EC2 (instance i-0123) terminated."), Cause.PREEMPTED, None),
        ("FAILED", reason("Your Spot Task was interrupted.", 143), Cause.PREEMPTED, 143),
        ("FAILED", reason("Dependent Job failed"), Cause.DEPENDENCY, None),
        ("FAILED", reason("Task failed to start", None, "CannotPullContainerError: x"), Cause.START_FAILURE, None),
        ("FAILED", reason(EXITED, 127, "CannotStartContainerError: no such file"), Cause.START_FAILURE, None),
        ("FAILED", reason(OURS, 143), Cause.CANCELED_BY_USER, 143),
        ("SUCCEEDED", reason(OURS, 0), Cause.CANCELED_BY_USER, 0),
        ("SUCCEEDED", reason("From the console", 0, isTerminated=True), Cause.CANCELED_BY_USER, 0),
        ("SUCCEEDED", reason(EXITED, 0, isTerminated=True), State.DONE, 0),
        ("PENDING", {"isCancelled": True}, Cause.CANCELED_BY_USER, None),
        ("FAILED", reason("From the console", 137, isTerminated=True), Cause.CANCELED_BY_USER, 137),
        ("FAILED", reason("Canceled by JobStateTimeLimit action", isCancelled=True), Cause.CANCELED_BY_SYSTEM, None),
        ("FAILED", reason("Something new"), Cause.UNDETERMINED, None),
    ],
)
def test_verdicts(http, status, more, expected, exit_code):
    info = info_of(http, record(status=status, **more))
    assert (info.cause or info.phase or info.state, info.exit_code, info.blocked) == (expected, exit_code, False)
    assert info.state_detail == f"AWS:{status}"


def test_a_failure_with_no_reason_after_our_cancel_is_canceled(http):
    http.replies["describejobs"] = [{"jobs": [record(status="RUNNABLE")]}]
    http.replies["terminatejobs"] = [{"successful": ["j"], "errors": []}]
    with anyjob.Service(URL) as service:
        job = service.get_job(f"[{URL}]-[j]")
        job.cancel()
        http.replies["describejobs"] = [{"jobs": [record(status="FAILED", stoppedAt=1_700_000_090_000)]}]
        info = job.refresh()
    assert (info.state, (info.finished - info.started).seconds, info.started.year) == (State.CANCELED, 90, 2023)


def test_a_job_that_fits_no_machine_is_blocked(http):
    info = info_of(http, record(status="RUNNABLE", statusReason="MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - No"))
    assert (info.blocked, info.message) == (True, "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - No")


def test_a_job_that_is_canceled_between_attempts_ends_and_keeps_its_log(http):
    attempts = [{"stoppedAt": 1, "container": {"logStreamName": "first"}}]
    waiting = record(status="RUNNABLE", attempts=attempts)
    assert info_of(http, waiting).attempts == 2
    info = info_of(http, waiting, record(status="FAILED", attempts=attempts, statusReason=OURS))
    assert (info.state, info.native["log_stream"]) == (State.CANCELED, "first")


def test_a_new_attempt_does_not_begin_with_the_log_of_the_last(http):
    attempts = [{"stoppedAt": 1, "container": {"logStreamName": "first"}}]
    assert "log_stream" not in info_of(http, record(status="STARTING", attempts=attempts)).native


def test_status_asks_for_100_ids_a_call(adaptor, stub):
    ids = [f"j{n}" for n in range(201)]
    for some in ids[:100], ids[100:200], ids[200:]:
        stub("describe_jobs", {"jobs": [record(job_id) for job_id in reversed(some) if job_id != "j7"]}, jobs=some)
    reports = adaptor.status(refs(*ids))
    assert [n for n, report in enumerate(reports) if isinstance(report, Absent)] == [7]


@pytest.mark.parametrize(
    ("status", "summary", "expected"),
    [("SUBMITTED", {}, "SUBMITTED"), ("FAILED", {}, "FAILED"), ("FAILED", {"SUCCEEDED": 1, "FAILED": 1}, None)],
)
def test_a_task_takes_its_arrays_state_only_until_it_has_had_a_record(adaptor, stub, status, summary, expected):
    stub("describe_jobs", {"jobs": []}, jobs=["a:1", "a:2"])
    array = record("a", status, arrayProperties={"size": 2, "statusSummary": summary})
    stub("describe_jobs", {"jobs": [array]}, jobs=["a"])
    assert [getattr(report, "state", None) for report in adaptor.status(refs("a:1", "a:2"))] == [expected, None]


def test_find_reads_every_page_and_absence_proves_nothing(adaptor, stub):
    query = {"jobQueue": "main", "filters": [{"name": "JOB_NAME", "values": ["n"]}]}
    stub("list_jobs", {"jobSummaryList": [{"jobId": "old", "jobName": "n"}], "nextToken": "2"}, **query)
    stub("list_jobs", {"jobSummaryList": [{"jobId": "a", "jobName": "n"}]}, **query, nextToken="2")
    old = record("old", parameters={"anyjob_call": "client-0", "anyjob_tasks": "0-9"})
    stub("describe_jobs", {"jobs": [record("a", parameters={"anyjob_call": "client-1", "anyjob_tasks": "2,7"}), old]})
    seven, five, two = adaptor.find(requests(JobDescription("true", name="n"), indices=[7, 5, 2]))
    assert (seven.native_id, type(five), two.native_id) == ("a:1", InDoubt, "a:0")


def test_cancel_terminates_50_a_call_and_answers_for_each(adaptor, stub):
    ids = [f"j{n}" for n in range(101)]
    denied = {"job": "j3", "code": "AccessDenied", "message": "No"}
    stub("terminate_jobs", {"successful": [], "errors": [denied]}, jobs=ids[:50], reason=OURS)
    stub("terminate_jobs", (500, "ServerException"), jobs=ids[50:100], reason=OURS)
    stub("terminate_jobs", {"successful": ids[100:], "errors": []}, jobs=ids[100:], reason=OURS)
    refused = {n: type(error) for n, error in enumerate(adaptor.cancel(refs(*ids))) if error}
    assert refused == {3: anyjob.PermissionDenied} | dict.fromkeys(range(50, 100), anyjob.TryLater)


def test_a_whole_array_is_canceled_by_its_id_and_a_task_only_once_it_exists(adaptor, stub):
    stub("describe_jobs", {"jobs": [record("b:0")]}, jobs=["b:0", "b:1"])
    stub("terminate_jobs", {"successful": ["a", "b:0"], "errors": []}, jobs=["a", "b:0"], reason=OURS)
    *served, early = adaptor.cancel(refs("a:0", "a:1", handle="2") + refs("b:0", "b:1", handle="3"))
    assert (served, type(early)) == ([None] * 3, anyjob.TryLater)


def logged(**native):
    return JobRef("j", info=JobInfo(native={"log_stream": "s", **native}))


def test_a_log_is_read_past_empty_pages_and_never_twice(adaptor, stub):
    def page(token, following, *lines):
        reply = {"events": [{"message": line} for line in lines], "nextForwardToken": following}
        where = {"logGroupName": "ours", "logStreamName": "s", "startFromHead": True}
        stub("get_log_events", reply, **where, **({"nextToken": token} if token else {}))

    job = logged(log_group="ours")
    page(None, "1", "one"), page("1", "2"), page("2", "3", "two"), page("3", "3")
    assert [adaptor.read_output(job, "stdout", offset) for offset in (0, 4, 8)] == [b"one\n", b"two\n", b""]
    page(None, "1", "one"), page("1", "3", "two")
    assert adaptor.read_output(job, "stdout", 5) == b"wo\n"


def test_a_log_is_read_on_after_its_token_has_expired(adaptor, stub):
    stub("get_log_events", {"events": [{"message": "one"}], "nextForwardToken": "1"})
    stub("get_log_events", (400, "InvalidParameterException"))
    stub("get_log_events", {"events": [{"message": "one"}, {"message": "two"}], "nextForwardToken": "2"})
    assert [adaptor.read_output(logged(), "stdout", offset) for offset in (0, 4)] == [b"one\n", b"two\n"]


def test_the_last_lines_of_a_log_are_waited_for(adaptor, stub):
    def read(since_the_end):
        info = JobInfo(native={"log_stream": "s"}, finished=datetime.now(UTC) - since_the_end)
        return adaptor.read_output(JobRef("j", info=info), "stdout", 0)

    stub("get_log_events", {"events": [{"message": "last"}], "nextForwardToken": "1"})
    assert [read(timedelta(seconds=-3)), read(timedelta(minutes=1))] == [None, b"last\n"]


def test_a_log_that_cannot_be_read_is_not_called_empty(adaptor, stub):
    for _ in range(2):
        stub("get_log_events", (400, "ResourceNotFoundException"))
    assert adaptor.read_output(logged(), "stdout", 0) == b""
    with pytest.raises(anyjob.DoesNotExist, match="expired"):
        adaptor.read_output(logged(exit_code="0"), "stdout", 0)
    with pytest.raises(anyjob.NotSupported, match="splunk"):
        adaptor.read_output(logged(log_driver="splunk"), "stdout", 0)
