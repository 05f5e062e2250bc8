"""The whole library against moto, where a job has ended as soon as it is submitted, and has run nothing."""

import json

import boto3
import pytest

import anyjob
from anyjob import Cause, JobDescription, State
from anyjob_awsbatch.api import Api

from .conftest import SMALL, URL

TRUE = JobDescription("true")


def submitted(moto, queue="main"):
    listed = moto.list_jobs(jobQueue=queue, filters=[{"name": "JOB_NAME", "values": ["*"]}])["jobSummaryList"]
    return [job["jobId"] for job in listed if ":" not in job["jobId"]]


def test_a_job_goes_out_as_described_and_its_log_comes_back(connect, moto):
    description = JobDescription(
        "sim", arguments=["$(HOME)"], name="a-1", queue="other", wall_time="30h", threads_per_process=4
    )
    job = connect(job_definition="small", absence_grace="1s").submit(description.replace(memory_per_node="24GB"))
    job.check()
    (sent,) = moto.describe_jobs(jobs=submitted(moto, "other"))["jobs"]
    assert (sent["jobId"], sent["jobName"], sent["container"]["command"]) == (job.native_id, "a-1", ["sim", "$(HOME)"])
    assert (job.state_detail, job.info.queue, job.info.wall_time) == ("AWS:SUCCEEDED", "other", description.wall_time)

    logs = boto3.Session(region_name="eu-west-1").client("logs")
    stream = {"logGroupName": "/aws/batch/job", "logStreamName": sent["container"]["logStreamName"]}
    logs.create_log_group(logGroupName="/aws/batch/job")
    logs.create_log_stream(**stream)
    logs.put_log_events(**stream, logEvents=[{"timestamp": sent["createdAt"], "message": text} for text in ("a", "é")])
    assert (job.stdout(), job.stderr(), job.stdout()) == ("a\né\n", "", "a\né\n")
    assert connect(job_definition="small", absence_grace="1s").get_job(job.id).stdout() == "a\né\n"


def test_a_failure_without_a_reason_is_undetermined(connect, monkeypatch):
    monkeypatch.setenv("MOTO_SIMPLE_BATCH_FAIL_AFTER", "0")
    job = connect(job_definition="small").submit(TRUE)
    assert job.wait(60)
    assert (job.state, job.info.cause, job.exit_code) == (State.FAILED, Cause.UNDETERMINED, None)


def test_an_array_is_one_native_array_and_is_followed_as_one(connect, moto):
    service = connect(job_definition="small:1")
    jobs = service.submit_array(TRUE, range(5, 155))
    (parent,) = submitted(moto)
    assert [job.native_id for job in jobs] == [f"{parent}:{slot}" for slot in range(150)]
    service.submit(TRUE.replace(after=[jobs])).check()
    assert jobs.wait(60)
    assert {job.state for job in jobs} == {State.DONE}


def test_an_image_is_registered_once_unless_its_definition_is_changed(connect, moto):
    def definitions():
        return [d for d in moto.describe_job_definitions()["jobDefinitions"] if d["jobDefinitionName"] != "small"]

    for _ in range(2):
        connect(image="example.org/sim:1").submit(TRUE)
    (made,) = definitions()
    assert made["containerProperties"]["image"] == "example.org/sim:1"

    other = {"image": "other", "resourceRequirements": SMALL}
    moto.register_job_definition(
        jobDefinitionName=made["jobDefinitionName"], type="container", containerProperties=other
    )
    job = connect(image="example.org/sim:1").submit(TRUE)
    assert moto.describe_jobs(jobs=[job.native_id])["jobs"][0]["jobDefinition"].endswith(":3")


def test_rendering_registers_nothing(connect, moto):
    assert json.loads(connect(image="sim").render(TRUE))["containerOverrides"]["command"] == ["true"]
    assert len(moto.describe_job_definitions()["jobDefinitions"]) == 1


@pytest.mark.parametrize("names", [[None], [None] * 3, ["a", "b", "a"]])
def test_a_lost_reply_submits_nothing_twice(connect, moto, monkeypatch, names):
    connect(job_definition="small").submit(TRUE.replace(name="a"))  # Not to be taken for one of ours.
    real, lost = Api.call, []

    def call(api, operation, **parameters):
        reply = real(api, operation, **parameters)
        if operation == "submit_job" and not lost:
            lost.append(reply["jobId"])
            raise anyjob.SubmissionInDoubt("no answer")
        return reply

    monkeypatch.setattr(Api, "call", call)
    service, descriptions = connect(job_definition="small"), [TRUE.replace(name=name) for name in names]
    jobs = service.submit_many(descriptions) if len(names) > 1 else [service.submit(TRUE)]
    assert anyjob.wait(jobs, 60)
    assert jobs[0].native_id == lost[0] + ":0" * (len(names) > 1)
    assert len({job.native_id for job in jobs}) == len(names)
    assert len(submitted(moto)) == 1 + len(set(names))


@pytest.mark.parametrize(
    ("url", "options", "error", "words"),
    [
        ("awsbatch://", {}, anyjob.IncorrectURL, "REGION/QUEUE"),
        ("awsbatch://eu-west-1", {}, anyjob.IncorrectURL, "REGION/QUEUE"),
        ("awsbatch://example.org/main", {}, anyjob.IncorrectURL, "REGION/QUEUE"),
        ("awsbatch://eu-west-1/mian", {"image": "x"}, anyjob.BadParameter, "no job queue 'mian'. Did you mean 'main'"),
        (URL, {}, anyjob.BadParameter, "option image or job_definition"),
        (URL, {"image": "x", "job_definition": "small"}, anyjob.BadParameter, "not both"),
        (URL, {"job_definition": "small:2"}, anyjob.BadParameter, "no active job definition 'small:2'"),
        (URL, {"job_definition": "big"}, anyjob.BadParameter, "no active job definition 'big'"),
        (URL, {"image": "x", "aws_profile": "nobody"}, anyjob.AuthenticationFailed, "nobody.*aws configure"),
    ],
)
def test_a_mistake_names_the_next_step(connect, moto, url, options, error, words):
    with pytest.raises(error, match=words):
        connect(url, **options).submit(TRUE)
    assert submitted(moto) == []


def test_a_definition_that_would_ignore_the_command_is_refused(connect, moto):
    pod = {"podProperties": {"containers": [{"image": "busybox"}]}}
    moto.register_job_definition(jobDefinitionName="pod", type="container", eksProperties=pod)
    with pytest.raises(anyjob.NotSupported, match="EKS"):
        connect(job_definition="small").submit(TRUE.replace(native={"awsbatch": {"jobDefinition": "pod"}}))


def test_an_arn_of_another_region_is_not_taken_for_its_namesake(connect, moto):
    arn = moto.describe_job_definitions()["jobDefinitions"][0]["jobDefinitionArn"]
    for ours in arn, arn.removesuffix(":1"):
        connect(job_definition=ours).submit(TRUE).check()
    with pytest.raises(anyjob.BadParameter, match="no active job definition"):
        connect(job_definition=arn.replace("eu-west-1", "us-east-1")).submit(TRUE)


def test_a_disabled_queue(connect, moto):
    moto.update_job_queue(jobQueue="main", state="DISABLED")
    with pytest.raises(anyjob.BadParameter, match=r"disabled.*update-job-queue"):
        connect(job_definition="small").submit(TRUE)
