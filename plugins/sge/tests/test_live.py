"""Grid Engine's traps, on the test bed."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import GATE, TRUE, alive, ended, shell, until

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import JobRef

pytestmark = pytest.mark.live
REFUSED = 'echo "error: commlib error: got select error (Connection refused)" >&2; exit 1'


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def executing(service, description):
    job = service.submit(description)
    until(lambda: job.refresh().phase is Phase.EXECUTING)
    return job


def qsub(*options):
    return output("qsub", "-terse", "-b", "y", "-j", "y", *options).strip()


@pytest.mark.parametrize("code", [99, 100])
def test_exit_codes_that_are_orders_to_grid_engine_just_end_the_job(sge, code):
    job = ended(sge.submit(shell(f"echo >>runs; exit {code}", rerunnable=True)))
    assert (job.exit_code, job.info.attempts, Path("runs").read_text()) == (code, 1, "\n")
    assert output("qstat", "-j", job.native_id) == ""


def test_a_job_in_the_error_state_is_removed_and_says_why(sge):
    job = sge.submit(TRUE.replace(hold=True))
    output("qalter", "-o", "/no/such-thing/log", job.native_id)
    job.release()
    assert (ended(job).info.cause, job.state_detail) == (Cause.START_FAILURE, "SGE:Eqw")
    assert job.info.message.startswith('can\'t open output file "/no/such-thing/log"')
    assert output("qstat", "-j", job.native_id) == ""


def test_a_job_from_elsewhere_is_left_in_the_error_state(sge):
    number = qsub("-o", "/no/such-thing/log", "true")
    job = sge.get_job(f"[sge://]-[{number}]")
    until(lambda: job.refresh().blocked)
    assert "such-thing" in job.info.message
    job.cancel()
    assert ended(job).state is State.CANCELED


def test_a_finished_job_from_elsewhere_is_found_in_the_accounting(sge, wrap):
    number = qsub("-o", "/dev/null", "exit", "4")
    until(lambda: output("qacct", "-j", number))
    # It is not among the recent records, and only Son of Grid Engine's qacct has -m.
    wrap(tail="exit 0", qacct='[ "$1" != -m ] && exec $real "$@"')
    assert ended(sge.get_job(f"[sge://]-[{number}]")).exit_code == 4


@pytest.mark.parametrize("text", ["*", "all", "-u", "1,2"])
def test_an_id_that_is_a_pattern_names_no_job(sge, text):
    sge.submit(TRUE.replace(hold=True))
    with pytest.raises(anyjob.DoesNotExist):
        sge.get_job(f"[sge://]-[{text}]")


def test_without_accounting_the_exit_records_decide(sge, wrap):
    wrap(qacct="echo no such file >&2; exit 1")
    jobs = sge.submit_many([TRUE, shell("exit 3"), shell("kill -s TERM $$")])
    assert [(ended(job).exit_code, job.info.signal) for job in jobs] == [(0, None), (3, None), (None, 15)]
    assert jobs[0].state is State.DONE


def test_an_end_is_asked_about_though_the_accounting_file_never_shows_it(sge, wrap):
    wrap(tail="exit 1")
    with anyjob.Service("sge://", poll_interval="1h") as service:
        assert ended(service.submit(shell("sleep 1; exit 3"))).exit_code == 3


def test_a_waiting_job_that_another_program_deletes_is_never_done(sge):
    job = sge.submit(TRUE.replace(hold=True))
    output("qdel", job.native_id)
    assert ended(job).info.cause is Cause.UNDETERMINED


def test_a_renamed_job_is_still_ours(sge):
    job = sge.submit(TRUE.replace(hold=True))
    output("qalter", "-N", "renamed", "-p", "-7", job.native_id)
    until(lambda: job.refresh().priority == -7)


def test_another_job_with_our_number_is_not_ours(sge, wrap):
    other = qsub("-h", "-o", "/dev/null", "true")
    wrap(qsub=f"echo {other}")
    try:
        job = sge.submit(TRUE)
        assert ended(job).info.cause is Cause.UNDETERMINED
    finally:
        assert "has deleted" in output("qdel", other)


def test_odd_text_in_other_jobs_changes_nothing(sge):
    odd = os.fsdecode(b"\xff\x01</hard_request><state>Eqw</state>")
    other = qsub("-h", "-N", "a<&\"'b", "-l", f"arch={odd}", "-ac", f"x={odd}", "true")
    try:
        assert sge.get_job(f"[sge://]-[{other}]").info.phase is Phase.HELD
        assert ended(sge.submit(TRUE)).state is State.DONE
    finally:
        output("qdel", other)


def test_qdel_gets_no_more_ids_than_it_reports_on(sge, wrap):
    wrap(qdel="echo $# >>counts")
    adaptor = sge._engine.backend.adaptor
    assert adaptor.cancel_jobs([JobRef(str(64_000_000 + n)) for n in range(501)]) == [None] * 501
    assert Path("counts").read_text().split() == ["500", "1"]


def test_an_outage_leaves_a_job_stale(sge, wrap):
    job = sge.submit(TRUE.replace(hold=True))
    wrap(qstat=f'[ -e back ] && exec $real "$@"; {REFUSED}')
    with pytest.raises(anyjob.TryLater, match="Grid Engine does not answer"):
        until(lambda: not job.refresh())
    assert (job.state, job.info.stale) == (State.RUNNING, True)
    Path("back").touch()
    assert job.refresh().stale is False


def test_a_submit_whose_answer_is_lost_is_found(sge, wrap):
    wrap(qsub='echo >>calls; $real "$@" >/dev/null; echo "failed receiving gdi request response" >&2; exit 1')
    assert ended(sge.submit(shell("echo >>runs"))).state is State.DONE
    assert (Path("calls").read_text(), Path("runs").read_text()) == ("\n", "\n")


def test_a_submit_waits_at_the_cap_on_jobs(sge, wrap):
    full = "echo 'Unable to run job: job rejected: Only 5 jobs are allowed per user' >&2; exit 25"
    wrap(qsub=f'[ -e met ] && exec $real "$@"; : >met; {full}')
    assert ended(sge.submit_many([TRUE])[0]).state is State.DONE


def test_the_clients_variables_reach_the_job_and_no_listing(sge, monkeypatch):
    monkeypatch.setenv("SECRET", "a,b\n'hunter2")
    monkeypatch.setenv("PATH", f"/first:{os.environ['PATH']}")
    monkeypatch.setenv("NSLOTS", "64")
    job = sge.submit(shell('printf "%s|" "$SECRET" "${PATH%%:*}" "$NSLOTS"', hold=True))
    assert job.native_id in (listed := output("qstat", "-j", job.native_id))
    assert "hunter2" not in listed
    job.release()
    assert ended(job).stdout() == "a,b\n'hunter2|/first|1|"


def test_the_users_default_options_apply_and_do_no_harm(sge, monkeypatch):
    monkeypatch.setenv("TZ", "XXX+9")
    monkeypatch.delenv("LC_ALL", raising=False)
    Path(".sge_request").write_text("-V -cwd -sync y -j n -o /no/such-thing -S /bin/csh -shell y -q short.q\n")
    job = ended(sge.submit(shell("echo $QUEUE $TZ ${LC_ALL-unset}")))
    assert (job.state, job.stdout()) == (State.DONE, "short.q XXX+9 unset\n")


@pytest.mark.parametrize("default", ["-q short.q", "-l arch=none", "-pe none", "-U nobody", "-s r -u nobody"])
def test_the_sites_default_filters_for_qstat_hide_no_job(sge, monkeypatch, default):
    job = sge.submit(TRUE.replace(hold=True, queue="all.q", gpus_per_node=9, native={"sge": {"w": None}}))
    common = Path("root/default/common")
    common.mkdir(parents=True)
    for path in Path(os.environ["SGE_ROOT"], "default/common").iterdir():
        (common / path.name).symlink_to(path)
    (common / "sge_qstat").write_text(f"{default}\n")
    monkeypatch.setenv("SGE_ROOT", os.path.abspath("root"))
    assert f" {job.native_id} " not in output("qstat")
    assert (job.refresh().phase, job.info.stale, job.info.queue) == (Phase.HELD, False, "all.q")


def test_a_spool_path_may_hold_grid_engines_separators(sge, tmp_path):
    with anyjob.Service("sge://", spool=os.fspath(tmp_path / "a b,c:d")) as service:
        jobs = service.submit_array(shell("echo $ANYJOB_INDEX"), range(2))
        assert [ended(job).stdout() for job in jobs] == ["0\n", "1\n"]


def test_times_do_not_depend_on_the_clients_zone(sge, monkeypatch):
    monkeypatch.setenv("TZ", "XXX+9")
    before = datetime.now(UTC).replace(microsecond=0)
    job = ended(sge.submit(TRUE.replace(start_time=before + timedelta(seconds=1))))
    assert before <= job.info.started <= job.info.finished <= datetime.now(UTC)


def test_a_hold_of_the_sites_is_told_from_the_users(sge, wrap):
    job = sge.submit(TRUE.replace(hold=True))
    assert (job.refresh().held_by, job.info.blocked) == ("user", False)
    # Only a manager can place one, so the two listings change places.
    wrap(qstat="exec $real $(echo \"$*\" | sed 's/ hu$/ HS/; s/ hsho$/ hu/; s/ HS$/ hsho/')")
    until(lambda: job.refresh().held_by == "system")
    assert job.info.blocked
    with pytest.raises(anyjob.PermissionDenied):
        job.release()


def test_waiting_for_another_job_is_no_hold(sge):
    follower = sge.submit(TRUE.replace(after=[sge.submit(TRUE.replace(hold=True))]))
    until(lambda: follower.refresh().state_detail == "SGE:hqw")
    assert follower.info.phase is Phase.QUEUED
    follower.hold()
    assert follower.info.held_by == "user"


def test_a_native_dependency_adds_to_after(sge):
    first, second = (sge.submit(TRUE.replace(hold=True)) for _ in range(2))
    script = sge.render(TRUE.replace(after=[first], native={"sge": {"hold_jid": second.native_id}}))
    assert f" -hold_jid {first.native_id},{second.native_id} " in script


def test_what_would_have_no_effect_is_an_error(sge):
    job = executing(sge, shell(GATE, rerunnable=False, wall_time="5m"))
    with pytest.raises(anyjob.IncorrectState, match="rerunnable=True"):
        job.requeue()
    with pytest.raises(anyjob.IncorrectState, match="keeps its queue and its time limit"):
        job.alter(wall_time="9m")
    with pytest.raises(anyjob.PermissionDenied, match="only lower"):
        job.alter(priority=5)


def test_every_requeue_ends_the_old_run_and_is_counted(sge):
    Path("runs").touch()
    job, _ = sge.submit_many([shell(f"echo $$ >>runs; {GATE}", rerunnable=True), TRUE.replace(rerunnable=True)])
    for runs in 1, 2:
        until(lambda runs=runs: Path("runs").read_text().count("\n") == runs)
        until(lambda runs=runs: (job.refresh().phase, job.info.attempts) == (Phase.EXECUTING, runs))
        if runs == 2:
            job.suspend()
        job.requeue()
    until(lambda: Path("runs").read_text().count("\n") == 3)
    assert [alive(pid) for pid in Path("runs").read_text().split()] == [False, False, True]
    Path("gate").touch()
    assert (ended(job).state, job.info.attempts) == (State.DONE, 3)


def test_a_rerunnable_job_ends_as_any_other(sge):
    scripts = ["exit 137", "kill -s INT $$; sleep 9", "kill -s KILL $$"]
    jobs = sge.submit_many([shell(script, rerunnable=True) for script in scripts])
    assert [(ended(job).exit_code, job.info.signal) for job in jobs] == [(137, None), (None, 2), (None, 9)]


def test_alter_keeps_the_other_requests_and_takes_whole_arrays(sge):
    jobs = sge.submit_array(TRUE.replace(hold=True, wall_time="9m", gpus_per_node=1), range(2))
    with pytest.raises(anyjob.NotSupported, match="whole arrays"):
        jobs[0].alter(wall_time="5m")
    jobs.alter(wall_time="5m", queue="short.q")
    assert {(job.refresh().wall_time, job.info.queue) for job in jobs} == {(timedelta(minutes=5), "short.q")}
    assert "gpu=1" in output("qstat", "-j", jobs[0].native_id.partition(".")[0])


@pytest.mark.parametrize(
    ("fields", "error", "advice"),
    [
        ({"queue": "nope"}, anyjob.BadParameter, "qconf -sql"),
        ({"project": "nope"}, anyjob.BadParameter, "qconf -sprjl"),
        ({"resources": {"nope": 1}}, anyjob.BadParameter, "qconf -sc"),
        ({"reservation": "999999"}, anyjob.BadParameter, "reservation"),
        ({"reservation": "mine"}, anyjob.BadParameter, "reservation's number"),
        ({"priority": 5}, anyjob.PermissionDenied, "only lower"),
        ({"memory_per_node": "900TiB"}, anyjob.BadParameter, "no machine has"),
        ({"gpus_per_node": 9}, anyjob.BadParameter, "no suitable queues"),
        ({"threads_per_process": 900}, anyjob.BadParameter, "no suitable queues"),
        ({"queue": "short.q", "wall_time": "1h"}, anyjob.BadParameter, "no suitable queues"),
        ({"nodes": 2, "category": "self"}, anyjob.BadParameter, r"smp \(\$pe_slots\)"),
    ],
)
def test_a_job_that_could_never_run_is_refused(sge, fields, error, advice):
    with pytest.raises(error, match=advice):
        sge.submit(TRUE.replace(**fields))


def test_a_missing_set_up_says_what_to_do(sge, monkeypatch):
    monkeypatch.setenv("SGE_ROOT", "/no/such-thing")
    with pytest.raises(anyjob.NoSuccess, match=r"settings\.sh"):
        sge.submit(TRUE)
