"""Resources, arrays, pacing and reservations, on the test bed."""

import subprocess
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import pytest
from helpers import GATE, TRUE, ended, mpi_program, python, shell, until

import anyjob
from anyjob import NO_LIMIT, Cause, Phase, State
from anyjob.conformance import setting

pytestmark = pytest.mark.live
HELD = TRUE.replace(hold=True)
TALLY = shell("echo 1 >>tally; sleep 1; echo -1 >>tally")
SMALL_ARRAYS = '[ "$*" != "show config" ] || exec echo "MaxArraySize = 3"; exec /usr/bin/scontrol "$@"'


@pytest.fixture
def accounting():
    if setting("TESTBED_SLURM") != "accounting":
        pytest.skip("needs the test bed with accounting")


def shown(job):
    text = subprocess.check_output(["/usr/bin/scontrol", "show", "job", job.native_id], text=True)
    return dict(word.partition("=")[::2] for word in text.split())


def most_at_once(tmp_path):
    return max(accumulate(map(int, (tmp_path / "tally").read_text().split())))


def test_every_resource_reaches_slurm(slurm):
    resources = {"nodes": 1, "processes": (4, 8), "category": "self", "threads_per_process": 2, "gpus_per_node": 2}
    job = slurm.submit(HELD.replace(**resources, memory_per_node="1GiB", priority=-7, rerunnable=False, name="x y"))
    wanted = {"NumTasks": "4", "CPUs/Task": "2", "MinMemoryNode": "1G", "Nice": "7"}
    assert shown(job).items() >= {**wanted, "NumNodes": "1-1", "Requeue": "0", "JobName": "x"}.items()
    assert shown(job)["TresPerNode"] in ("gres:gpu:2", "gres/gpu:2")  # The second in later versions.


def test_a_job_gets_its_gpus(slurm):
    job = ended(slurm.submit(shell("echo $SLURM_JOB_GPUS", resources={"gpu:fake": 2})))
    assert len(job.stdout().split(",")) == 2
    with pytest.raises(anyjob.BadParameter, match="not available"):
        slurm.submit(TRUE.replace(gpus_per_node=5))


def test_native_options_add_replace_and_drop(slurm):
    native = {"constraint": "fast", "time": "3", "partition": None, "contiguous": True}
    description = HELD.replace(wall_time="1h", queue="debug", native={"slurm": native})
    wanted = {"Features": "fast", "TimeLimit": "00:03:00", "Partition": "batch", "Contiguous": "1"}
    assert shown(slurm.submit(description)).items() >= wanted.items()
    assert "--time=3 " in slurm.render(description)


@pytest.mark.parametrize(
    "native", [{"slurm": {"out": "x"}}, {"slurm": {"-p": "x"}}, {"slurm": {"colour": 1}}, {"Slurm": {}}]
)
def test_bad_native_options_are_refused(slurm, native):
    with pytest.raises(anyjob.BadParameter):
        slurm.submit(TRUE.replace(native=native))


def test_a_real_mpi_program(slurm):
    job = ended(slurm.submit(mpi_program(processes=3)))
    assert (job.state, sorted(job.stdout().split())) == (State.DONE, ["0/3/3", "1/3/3", "2/3/3"])


def test_what_the_site_forbids_is_denied(slurm):
    job = slurm.submit(shell("sleep 300", wall_time="5m", rerunnable=False))
    until(lambda: job.refresh().phase is Phase.EXECUTING)
    for forbidden in (
        lambda: job.alter(wall_time="6m"),
        job.requeue,
        lambda: slurm.submit(TRUE.replace(priority=5)),
        lambda: slurm.reservations.request(duration="5m", slots=1),
    ):
        with pytest.raises(anyjob.PermissionDenied):
            forbidden()
    assert job.refresh().wall_time == timedelta(minutes=5)


def test_a_job_that_slurm_has_dropped_does_not_spoil_a_hold_of_others(slurm):
    jobs = slurm.submit_many([TRUE.replace(name=name, start_time=datetime.now(UTC) + timedelta(1)) for name in "ab"])
    subprocess.run(["scancel", jobs[0].native_id], check=True)
    jobs.hold()
    assert jobs[1].refresh().phase is Phase.HELD


def test_a_waiting_job_moves_to_another_queue(slurm):
    (job := slurm.submit(HELD)).alter(queue="debug")
    assert job.info.queue == "debug"
    with pytest.raises(anyjob.BadParameter, match="Invalid partition"):
        job.alter(queue="nowhere")


def test_an_array_is_split_at_the_sites_limit_and_keeps_its_slot_limit(slurm, wrap, tmp_path):
    wrap(scontrol=SMALL_ARRAYS)
    jobs = slurm.submit_array(TALLY, range(7), slot_limit=2)
    assert len({job.native_id.partition("_")[0] for job in jobs}) == 3
    assert [ended(job).state for job in slurm.get_array(jobs.id)] == [State.DONE] * 7
    assert most_at_once(tmp_path) <= 2


def test_a_split_array_can_be_given_a_slot_limit_later(slurm, wrap, tmp_path):
    wrap(scontrol=SMALL_ARRAYS)
    jobs = slurm.submit_array(TALLY.replace(hold=True), range(7))
    jobs.set_slot_limit(2)
    jobs.release()
    assert [ended(job).state for job in jobs] == [State.DONE] * 7
    assert most_at_once(tmp_path) <= 2


def test_bulk_controls_take_a_call_each(slurm, wrap, tmp_path):
    jobs = slurm.submit_array(TRUE.replace(start_time=datetime.now(UTC) + timedelta(days=1)), range(2000))
    wrap(**{name: f'echo {name} >>calls; exec /usr/bin/{name} "$@"' for name in ("scancel", "scontrol")})
    jobs.hold()
    assert {job.info.phase for job in jobs} == {Phase.HELD}
    jobs.cancel()
    assert {ended(job).state for job in jobs} == {State.CANCELED}
    assert (tmp_path / "calls").read_text().split() == ["scontrol", "scancel"]


def test_waiting_tasks_are_listed_as_one_row_until_they_differ(slurm, wrap, tmp_path):
    waiting = TRUE.replace(start_time=datetime.now(UTC) + timedelta(days=1), wall_time="9m")
    jobs = slurm.submit_array(waiting, range(0, 40, 2))
    wrap(squeue='echo "$*" >>calls; exec /usr/bin/squeue "$@"')
    assert jobs[5].refresh().wall_time == timedelta(minutes=9)
    assert "--array" not in (tmp_path / "calls").read_text()
    jobs[1].alter(wall_time="5m")
    assert [job.refresh().wall_time for job in jobs[:3]] == [timedelta(minutes=n) for n in (9, 5, 9)]
    jobs[2].hold()
    assert [job.refresh().phase for job in jobs[:3]] == [Phase.QUEUED, Phase.QUEUED, Phase.HELD]


def test_a_follower_does_not_run_when_scancel_makes_its_predecessor_vanish(slurm, tmp_path):
    tasks = slurm.submit_array(HELD, range(3))
    follower = slurm.submit(shell(": >ran", after=[tasks[1]]))
    subprocess.run(["scancel", tasks[1].native_id], check=True)
    assert ended(follower).info.cause is Cause.DEPENDENCY
    assert not (tmp_path / "ran").exists()


def test_queues_and_machines(slurm):
    assert slurm.monitor.queues() == [("batch", NO_LIMIT, 32, True), ("debug", timedelta(minutes=10), 32, False)]
    (machine,) = slurm.monitor.machines()
    assert (machine.cores, machine.memory, machine.os) == (32, 64000 << 20, "Linux")


@pytest.mark.usefixtures("accounting")
def test_the_project_is_charged(slurm):
    assert shown(slurm.submit(HELD.replace(project="proj1")))["Account"] == "proj1"
    with pytest.raises(anyjob.BadParameter, match="Invalid account"):
        slurm.submit(HELD.replace(project="nobodys"))


@pytest.mark.usefixtures("accounting")
def test_jobs_past_the_sites_cap_are_sent_as_room_frees_also_by_a_later_client(slurm, tmp_path, caplog):
    task = shell(f"{GATE}; echo $ANYJOB_INDEX >>tally", native={"slurm": {"qos": "capped"}})
    with anyjob.Service("slurm://") as first:
        states = [job.state for job in first.submit_array(task, range(14), key="paced")]
    assert states == [State.RUNNING] * 5 + [State.NEW] * 9
    assert "9 jobs were never sent" in caplog.text
    (tmp_path / "gate").touch()
    assert [ended(job).state for job in slurm.submit_array(task, range(14), key="paced")] == [State.DONE] * 14
    assert sorted(map(int, (tmp_path / "tally").read_text().split())) == list(range(14))


@pytest.mark.usefixtures("accounting")
def test_an_operator_reserves_cores_and_runs_a_job_there(tmp_path):
    with anyjob.Service("slurm+ssh://testbed-zsh", ssh_config=setting("TESTBED_SSH_CONFIG")) as service:
        reservations = service.reservations
        despite_jobs = {"slurm": {"flags": "ignore_jobs"}}
        made = reservations.request(duration="5m", slots=2, native=despite_jobs)
        assert (made.end_time - made.start_time, made.slots, made.users) == (timedelta(minutes=5), 2, ("anyjob-zsh",))
        assert "IGNORE_JOBS" in made.native["Flags"]
        job = ended(service.submit(shell("echo $SLURM_JOB_RESERVATION", reservation=made.name)))
        assert job.stdout() == f"{made.name}\n"
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=30)
        later = reservations.request(
            name="later", start_time=start, end_time=start + timedelta(hours=1), slots=1, native=despite_jobs
        )
        assert (later.start_time, reservations.get("later")) == (start, later)
        for reservation in made, "later":
            reservations.terminate(reservation)
        assert reservations.list() == []
        with pytest.raises(anyjob.DoesNotExist):
            reservations.terminate("later")
    program = (
        "import sys; from anyjob.conformance import *\n"
        "target = Target('slurm+ssh://testbed-zsh', {'ssh_config': sys.argv[1]}, may_reserve=True)\n"
        "print(*[check.outcome for check in conform(target, ['A24'])])"
    )
    assert python(program, setting("TESTBED_SSH_CONFIG"), cwd=tmp_path).stdout == "passed\n"
