"""Translation in both directions, with no server. The messages are those of the server's source."""

import os
import subprocess
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, JobDescription
from anyjob.adaptor import Request, Submission
from anyjob.kit import outcome_in
from anyjob_unicore import UnicoreAdaptor
from anyjob_unicore.document import document
from anyjob_unicore.reports import observed


def sent(**fields):
    return document(Request("a-1", JobDescription("printf", **fields), None, Submission("a-1", "/")))


def reply(status, message="", log=(), **more):
    return observed({"status": status, "statusMessage": message, "log": [f"Mon: {line}" for line in log], **more})


@pytest.mark.parametrize(
    ("fields", "resources"),
    [
        ({}, {}),
        ({"wall_time": "30h", "memory_per_node": "1MB"}, {"Runtime": "108000", "Memory": "1048576"}),
        ({"wall_time": "119s", "memory_per_node": "2047MiB"}, {"Runtime": "120", "Memory": str(2047 << 20)}),
        ({"processes": (3, 9), "category": "self"}, {"TotalCPUs": "3"}),
        ({"threads_per_process": 4}, {"Nodes": "1", "CPUsPerNode": "4"}),
        ({"nodes": 2, "native": {"unicore": {"GPUs": "1"}}}, {"Nodes": "2", "GPUs": "1"}),
        (
            {"nodes": 2, "processes": 5, "threads_per_process": 2, "category": "self"},
            {"Nodes": "2", "CPUsPerNode": "6"},
        ),
        ({"queue": "a", "native": {"unicore": {"Queue": None, "Exclusive": True}}}, {"Exclusive": "true"}),
    ],
)
def test_resources(fields, resources):
    assert sent(**fields)["Resources"] == resources


def test_attributes():
    start = datetime.fromisoformat("2030-01-01T02:00:00.1+02:00")
    job = sent(start_time=start, native={"unicore": {"Job type": "on_login_node"}})
    assert (job["Not before"], job["Job type"], job["Resources"]) == ("2030-01-01T00:00:01+0000", "on_login_node", {})


@pytest.mark.parametrize(
    "fields",
    [
        {"project": "${1+1}"},
        {"reservation": "a --exclusive"},
        {"name": "`date`"},
        {"memory_per_node": "2GiB"},
        {"native": {"unicore": {"QoS": "a\n#TSI_QUEUE b"}}},
        {"native": {"unicore": {"Job type": "allocate"}}},
        {"processes": 2, "threads_per_process": 2, "category": "self"},
    ],
)
def test_what_the_server_would_misread_is_refused(fields):
    with pytest.raises((anyjob.BadParameter, anyjob.NotSupported), match=r"UNICORE|Job type"):
        sent(**fields)


@settings(max_examples=25)
@given(st.binary(max_size=20).filter(lambda data: b"\0" not in data))
@example(b"'\xff'\\\xfe\n$(date)\xc3\xa9")
def test_any_bytes_reach_the_program(tmp_path_factory, data):
    directory = tmp_path_factory.mktemp("job")
    (directory / "script").write_text(sent(arguments=["%s", os.fsdecode(data)])["Imports"][0]["Data"], "utf-8")
    assert subprocess.run(["bash", "script"], cwd=directory, capture_output=True, check=True).stdout == data


def test_a_job_that_is_not_rerunnable_runs_once(tmp_path):
    (tmp_path / "script").write_text(sent(arguments=["ran"], rerunnable=False)["Imports"][0]["Data"], "utf-8")
    runs = [subprocess.run(["bash", "script"], cwd=tmp_path, capture_output=True).stdout for _ in range(2)]
    assert (runs, outcome_in((tmp_path / "anyjob.log").read_text()).cause) == ([b"ran", b""], Cause.START_FAILURE)


@pytest.mark.parametrize(
    ("message", "job_state", "cause"),
    [
        ("Staging in failed. Reason: quota", None, Cause.STAGING),
        ("Processing failed: Could not submit job: Invalid account", None, Cause.START_FAILURE),
        ("Processing failed: Could not create directory", None, Cause.START_FAILURE),
        ("Failed: Job did not complete normally on BSS", "OUT_OF_MEMORY", Cause.MEMORY_LIMIT),
        ("Failed: Job did not complete normally on BSS", "NODE_FAIL", Cause.NODE_FAILURE),
        ("Failed: Job did not complete normally on BSS", "CANCELLED", Cause.CANCELED_BY_USER),
        ("Failed: Job did not complete normally on BSS", None, Cause.UNDETERMINED),
    ],
)
def test_causes(message, job_state, cause):
    details = f'Detailed job information from batch system: {{"JobId": "1", "JobState": "{job_state}"}}'
    seen = reply("FAILED", message, [details] if job_state else [])
    assert UnicoreAdaptor.states().match(seen.state, seen.fields).cause is cause


def test_trouble_with_a_job_that_the_batch_system_has_is_no_start_failure():
    seen = reply("FAILED", "Processing failed: TSI unavailable", batchSystemID="7")
    assert UnicoreAdaptor.states().match(seen.state, seen.fields).cause is Cause.UNDETERMINED


def test_a_null_is_no_value():
    seen = reply("FAILED", None, exitCode=None, batchSystemID=None)
    assert (seen.fields, seen.exit_code, seen.message) == ({}, None, "")


def test_a_restarted_job_shows_nothing_of_its_last_attempt():
    log = ['Detailed job information from batch system: {"JobState": "TIMEOUT"}', "RESTARTING job."]
    seen = reply("QUEUED", "Job aborted.", log, exitCode="3", queue="N/A")
    assert (seen.fields, seen.exit_code, seen.message, seen.queue, seen.attempts) == ({}, None, "", None, 2)


@pytest.mark.parametrize(("reason", "warned"), [("TSI unavailable", True), ("Can't abort: no batch system ID.", False)])
def test_an_abort_that_missed_the_batch_system(reason, warned):
    seen = reply("FAILED", "Job aborted.", [f"Could not abort action on BSS: {reason}"])
    assert ("may still be running" in seen.message) is warned


@given(st.text(), st.lists(st.text()))
def test_no_words_make_a_failure_a_success(message, log):
    seen = reply("FAILED", message, log, exitCode="0")
    assert UnicoreAdaptor.states().match(seen.state, seen.fields).cause is not None
