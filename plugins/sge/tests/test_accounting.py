"""qacct's records, in the words of each member of the family."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from helpers import put_on_path
from hypothesis import given
from hypothesis import strategies as st

from anyjob import Cause
from anyjob_sge import GridEngineAdaptor, accounting, ids

TABLE = GridEngineAdaptor.states()
NAME = "sim+0123456789abcdef-2.0"
QUEUES = {"short.q": {"h_rt": "00:10:00", "h_vmem": "2G", "s_rt": "INFINITY"}}
ENFORCED = {"failed": "37  : qmaster enforced h_rt, h_cpu, or h_vmem limit", "exit_status": 137}
KILLED = {"failed": "100 : assumedly after job", "exit_status": 137}


def qacct(**facts):
    facts = {"jobname": NAME, "jobnumber": 7, "taskid": "undefined", "failed": 0, "exit_status": 0, **facts}
    return "=" * 62 + "\n" + "".join(f"{key:12} {value}   \n" for key, value in facts.items())


def verdicts(text):
    return list(accounting.verdicts(text, lambda queue: QUEUES.get(queue, {})))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({}, None),
        ({"exit_status": "137 (Killed)"}, Cause.EXIT_CODE),
        (KILLED, Cause.SIGNAL),
        ({**KILLED, "exit_status": 0}, Cause.UNDETERMINED),
        ({**KILLED, "exit_status": 138, "category": "-l s_rt=60", "ru_wallclock": "61s"}, Cause.TIME_LIMIT),
        ({**KILLED, "category": "-l h_rt=60", "ru_wallclock": "50s"}, Cause.SIGNAL),
        ({**ENFORCED, "category": "-l h_rt=60", "ru_wallclock": "50s"}, Cause.TIME_LIMIT),
        ({**ENFORCED, "category": "-l h_rt=600", "ru_wallclock": "9s"}, Cause.SIGNAL),
        ({**ENFORCED, "category": "-l h_cpu=5,h_rt=600", "cpu": "10.2s", "slots": 2}, Cause.TIME_LIMIT),
        ({**ENFORCED, "category": "-l h_rt=30,h_vmem=1G", "maxvmem": "1.2GB"}, Cause.MEMORY_LIMIT),
        ({**ENFORCED, "qname": "short.q", "ru_wallclock": "600s"}, Cause.TIME_LIMIT),
        ({**ENFORCED, "qname": "short.q", "ru_wallclock": "9s", "maxvmem": "2.1GB"}, Cause.MEMORY_LIMIT),
        (ENFORCED, Cause.SIGNAL),
        ({"failed": "19 : before writing exit_status"}, Cause.NODE_FAILURE),
        # Open Cluster Scheduler
        ({**KILLED, "submit_cmd_line": "qsub -l h_rt=60 -w e x", "ru_wallclock": "61"}, Cause.TIME_LIMIT),
        ({**KILLED, "submit_cmd_line": "qsub -l h_vmem=100M x", "maxvmem": "120000000"}, Cause.MEMORY_LIMIT),
        # Univa
        ({"failed": "44  : execd enforced h_rt limit", "exit_status": 137}, Cause.TIME_LIMIT),
        ({"failed": "46  : execd enforced h_vmem limit", "exit_status": 137}, Cause.MEMORY_LIMIT),
        ({"failed": "52  : cgroups enforced memory limit", "exit_status": 137}, Cause.MEMORY_LIMIT),
    ],
)
def test_the_cause(facts, cause):
    ((_, _, seen),) = verdicts(qacct(failed="25 : rescheduling") + qacct(**facts))
    assert TABLE.match(seen.state, seen.fields).cause is cause


@pytest.mark.parametrize("failed", ["25 : rescheduling", "26 : opening input/output file", "28 : changing into"])
def test_exit_status_0_of_a_job_that_never_ran_is_no_verdict(failed):
    ((_, _, seen),) = verdicts(qacct(failed=failed))
    assert (TABLE.match(seen.state, seen.fields), seen.exit_code) == (None, None)


def test_the_record_of_another_job_with_the_same_number_is_kept_apart():
    text = qacct(exit_status=3, taskid=2) + qacct(jobname="old", taskid=2)
    found = [(native_id, mark, seen.exit_code) for native_id, mark, seen in verdicts(text)]
    assert found == [("7.2", ids.mark_in(NAME), 3), ("7.2", "", 0)]


@pytest.mark.parametrize(
    ("end", "cpu"),
    [
        ("Sat Jan  2 14:11:03 2027", "1.500s"),
        ("2027-01-02 14:11:03.000000", "1.500"),
        ("01/02/2027 14:11:03.000", "1.5"),
    ],
)
def test_times(end, cpu):
    ((_, _, seen),) = verdicts(qacct(end_time=end, cpu=cpu))
    assert (seen.finished, seen.cpu_time) == (datetime(2027, 1, 2, 14, 11, 3, tzinfo=UTC), timedelta(seconds=1.5))


def in_colons(job, task, process):
    return ":".join(map(str, [*"abcd", NAME, job, *[0] * 29, task, *[0] * 5, process or "NONE", 0, 0, 0]))


def in_json(job, task, process):
    facts = {"job_number": job, "task_number": task, "job_name": NAME, "account": '"pe_taskid":"NONE"'}
    return json.dumps(facts | ({"pe_taskid": process} if process else {}), separators=(",", ":"))


@pytest.mark.parametrize(("name", "line"), [("accounting", in_colons), ("accounting.jsonl", in_json)])
def test_qacct_is_given_the_jobs_own_lines(tmp_path, monkeypatch, name, line):
    wanted = [line(4_000_000_000, 0, None), line(8, 2, "NONE")]
    others = [line(4_000_000_000, 0, "1.node"), line(8, 3, None), line(80, 2, None)]
    (tmp_path / "cell/common").mkdir(parents=True)
    (tmp_path / "cell/common" / name).write_text("\n".join([*others, *wanted, ""]))
    monkeypatch.setenv("SGE_ROOT", str(tmp_path))
    monkeypatch.setenv("SGE_CELL", "cell")
    put_on_path(monkeypatch, tmp_path, qacct='cat "$2"')

    def printed(script):
        return subprocess.check_output(["sh", "-c", script], input="4000000000\n8.2\n", text=True).splitlines()

    assert printed(accounting.RECENT) == printed(accounting.ALL) == wanted
    assert set(printed(accounting.LATEST_CALLS)) == {"+0123456789abcdef-2"}


KEYS = ["failed", "exit_status", "taskid", "start_time", "cpu", "maxvmem", "ru_wallclock", "slots", "category"]
VALUES = st.text("0123456789:.-,/ sGBkT", max_size=30) | st.text(st.characters(exclude_characters="\n"), max_size=10)


@given(st.text(), st.dictionaries(st.sampled_from(KEYS), VALUES))
def test_any_record_gives_one_verdict(noise, facts):
    assert len(verdicts(noise + "\n" + qacct(**ENFORCED | facts))) == 1
