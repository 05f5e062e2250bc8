"""Dependencies and slot limits hold with no client running."""

import json
from itertools import accumulate
from pathlib import Path

import pytest
from helpers import GATE, TRUE, ended, python, shell, until

from anyjob import Cause, Phase, State

pytestmark = pytest.mark.live
CLIENT = """
import anyjob, json
service = anyjob.Service("condor://")
shell = lambda script, **fields: anyjob.JobDescription("sh", arguments=["-c", script], **fields)
"""


def keepers(tool, job):
    constraint = f'AnyjobGate == "keeper" && AnyjobToken == "{job._entry.request().client}"'
    return tool("condor_q", "-constraint", constraint, "-af", "ClusterId").split()


def test_the_limit_holds_and_the_keeper_goes(pool, tool, listed):
    task = "shell('echo 1 >>tally; sleep 1; echo -1 >>tally')"
    array_id = python(f"{CLIENT}print(service.submit_array({task}, range(5), slot_limit=2).id)").stdout.strip()
    until(lambda: Path("tally").exists() and len(Path("tally").read_text().split()) == 10, 90)
    assert max(accumulate(map(int, Path("tally").read_text().split()))) <= 2
    job = pool().get_array(array_id)[0]
    for keeper in keepers(tool, job):
        listed(keeper)


def test_a_failure_removes_the_followers(pool, tool, listed):
    program = (
        "first = service.submit(shell('exit 1', hold=True)); second = service.submit(shell(': >ran', after=[first]))\n"
        "third = service.submit(shell(': >ran', after=[second])); print(json.dumps([first.native_id, third.native_id]))"
    )
    first, third = json.loads(python(CLIENT + program).stdout)
    tool("condor_release", first)
    listed(third)
    assert ended(pool().get_job(f"[condor://]-[{third}]")).info.cause is Cause.DEPENDENCY
    assert not Path("ran").exists()


def test_a_job_held_at_a_limit_is_set_to_remove_itself(condor, tool):
    job = condor.submit(shell("true", hold=True))
    tool("condor_qedit", job.native_id, "EnteredCurrentStatus", "0")
    expression = tool("condor_q", job.native_id, "-af:r", "PeriodicRemove")
    for code, removed in ("15", "false"), ("46", "true"), ("21", "false"):
        supposed = expression.strip().replace("HoldReasonCode", code).replace("HoldReasonSubCode", "0")
        assert tool("condor_q", job.native_id, "-af", supposed).strip() == removed


def test_jobs_without_their_keeper_say_so_and_a_new_limit_brings_one(condor, tool):
    first, second = jobs = condor.submit_array(shell(GATE), range(2), slot_limit=1)
    until(lambda: first.refresh().phase is Phase.EXECUTING)
    assert "waits for a slot" in second.refresh().message
    tool("condor_rm", *keepers(tool, first))
    until(lambda: second.refresh().blocked)
    assert "anyjob-keeper" in second.info.message
    jobs.set_slot_limit(2)
    until(lambda: second.refresh().phase is Phase.EXECUTING)


def test_a_limit_can_be_given_later_and_a_released_job_waits_for_a_slot(condor):
    first, second = jobs = condor.submit_array(shell(GATE, hold=True), range(2))
    jobs.set_slot_limit(1)
    second.release()
    until(lambda: second.refresh().phase is Phase.EXECUTING)
    first.release()
    assert (first.wait(3), first.refresh().phase) == (False, Phase.QUEUED)
    Path("gate").touch()
    assert ended(first).state is State.DONE


def test_a_gate_that_opens_while_the_limit_is_changed_is_no_denial(condor, wrap):
    jobs = condor.submit_array(TRUE.replace(hold=True), range(2))
    none_yet = "echo 'Failed to set attribute \"AnyjobGate\" by constraint' >&2; exit 1"
    wrap(condor_qedit=f'case $2 in member*) {none_yet} ;; esac; exec "$real" "$@"')
    jobs.set_slot_limit(1)
    jobs.release()
    assert [ended(job).state for job in jobs] == [State.DONE] * 2


def test_a_plain_job_needs_no_keeper(condor, tool):
    assert keepers(tool, condor.submit(TRUE.replace(hold=True))) == []
