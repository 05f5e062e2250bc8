"""What any library may do, played by a stand-in."""

import os
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import TRUE, ended, shell, until

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import JobRef
from anyjob_drmaa.systems import system_for

UNDETERMINED, RUNNING, DONE, FAILED, NO_SUCH_JOB = 0x00, 0x20, 0x30, 0x40, -18


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler for the stand-in")
    built = tmp_path_factory.mktemp("drmaa") / "standin.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-w", "-o", built, Path(__file__).with_name("standin.c")], check=True)
    return os.fspath(built)


@pytest.fixture
def connect(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **options: anyjob.Service("drmaa://", library=library, **{"absence_grace": "1s", **options})


@pytest.fixture
def drmaa(connect):
    with connect() as service:
        yield service


def say(state):
    Path("next").write_text(str(state))
    Path("next").rename("state")


def test_a_job_runs_on_a_system_that_is_not_known(drmaa):
    job = ended(drmaa.submit(shell('echo "$1"; exit 3', "a\nb")))
    assert (job.native_id, job.exit_code, job.state_detail, job.stdout()) == ("7.server", 3, "DRMAA:DONE", "a\nb\n")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (0x10, (State.RUNNING, Phase.QUEUED, None, False)),
        (0x11, (State.RUNNING, Phase.HELD, "system", True)),
        (0x12, (State.RUNNING, Phase.HELD, "user", False)),
        (0x13, (State.RUNNING, Phase.HELD, "user", False)),
        (0x21, (State.SUSPENDED, None, "system", False)),
        (0x22, (State.SUSPENDED, None, "user", False)),
    ],
)
def test_the_users_holds_are_told_from_the_systems(drmaa, code, status):
    say(code)
    job = drmaa.submit(TRUE)
    assert (job.refresh().state, job.info.phase, job.info.held_by, job.info.blocked) == status
    if job.info.held_by == "system":
        with pytest.raises(anyjob.PermissionDenied):
            job.resume() if job.state is State.SUSPENDED else job.release()


def test_a_library_that_passes_on_its_variables_passes_none_of_an_enclosing_job(drmaa, monkeypatch):
    for name in "SLURM_NTASKS", "ANYJOB_INDEX", "SLURM_DRMAA_CONF":
        monkeypatch.setenv(name, "9")
    assert ended(drmaa.submit(shell('echo "$SLURM_NTASKS,$ANYJOB_INDEX,$SLURM_DRMAA_CONF"'))).stdout() == ",,9\n"


def test_the_library_keeps_the_settings_of_slurms_own_authentication(connect, monkeypatch):
    monkeypatch.setenv("SLURM_SACK_SOCKET", "kept")
    with connect() as drmaa:  # The stand-in runs the job in the library's environment.
        assert ended(drmaa.submit(shell('echo "$SLURM_SACK_SOCKET"'))).stdout() == "kept\n"


def test_undetermined_is_asked_about_again(connect):
    say(RUNNING)
    with connect(absence_grace="1h") as drmaa:
        job = drmaa.submit(TRUE)
        job.refresh()
        say(UNDETERMINED)
        until(lambda: job.refresh().stale)
        assert job.info.phase is Phase.EXECUTING
        say(RUNNING)
        until(lambda: not job.refresh().stale)


@pytest.mark.parametrize("state", [UNDETERMINED, NO_SUCH_JOB, DONE, FAILED])
def test_a_job_without_a_result_ends_and_is_not_done(connect, state):
    say(state)
    with connect(poll_interval="1s") as drmaa:
        assert ended(drmaa.submit(TRUE)).info.cause is Cause.UNDETERMINED


@pytest.mark.parametrize("state", [UNDETERMINED, NO_SUCH_JOB, DONE, FAILED])
def test_the_exit_record_decides_where_the_library_does_not(drmaa, state):
    job = drmaa.submit(shell("exit 3", hold=True))
    say(RUNNING)
    subprocess.run(["sh", "command"])
    say(state)
    assert (ended(job).info.cause, job.exit_code) == (Cause.EXIT_CODE, 3)


def test_a_job_that_we_terminated_is_canceled(drmaa):
    say(RUNNING)
    (job := drmaa.submit(TRUE)).cancel()
    assert (ended(job).state, job.state_detail) == (State.CANCELED, "DRMAA:FAILED")


@pytest.mark.parametrize("error", [1, 2, 3])
def test_an_error_is_no_absence(drmaa, error):
    say(-error)
    job = drmaa.submit(TRUE)
    with pytest.raises(anyjob.TryLater):
        job.refresh()
    assert (job.wait(1.5), job.info.stale) == (False, True)


@pytest.mark.parametrize(("fault", "words"), [("crash", "crashed"), ("hang", "no answer in time")])
def test_a_crash_or_a_hang_is_an_outage(connect, fault, words):
    say(RUNNING)
    Path("fault").write_text(f"{fault} job_ps")
    with connect(command_timeout="4s" if fault == "hang" else "60s", poll_interval="1s") as drmaa:
        job = drmaa.submit(TRUE)
        with pytest.raises(anyjob.TryLater, match=words):
            job.refresh()
        Path("fault").unlink()
        until(lambda: not job.wait(0.1) and job.info.phase is Phase.EXECUTING)


@pytest.mark.parametrize("function", ["run_job", "control"])
def test_a_crash_in_the_middle_of_a_submit_runs_the_job_once(drmaa, function):
    Path("fault").write_text(f"once {function}")
    assert ended(drmaa.submit(shell("echo >>runs"))).state is State.DONE
    assert (Path("runs").read_text(), Path("fault").exists()) == ("\n", False)


def test_a_later_job_with_the_same_id_does_not_hide_an_old_result(connect):
    with connect() as drmaa:
        job_id = drmaa.submit(shell("exit 3", hold=True)).id
    subprocess.run(["sh", "command"])
    for record in Path().glob("store/adaptors/drmaa/*/inbox/*"):
        token, attempt, event, when, *rest = record.name.split(",")
        record.rename(record.with_name(",".join([token, attempt, event, str(int(when) - 3600), *rest])))
    say(RUNNING)
    with connect() as drmaa:
        assert ended(drmaa.get_job(job_id)).exit_code == 3


@pytest.mark.parametrize("later", ["0", "5"])
@pytest.mark.parametrize(("ran", "ours"), [(False, (Cause.UNDETERMINED, None)), (True, (Cause.EXIT_CODE, 3))])
def test_the_end_of_a_later_job_with_the_same_id_is_not_ours(connect, ran, ours, later):
    with connect() as drmaa:
        job_id = drmaa.submit(shell("exit 3", hold=True)).id
    if ran:
        subprocess.run(["sh", "command"])
    Path("status").write_text(later)
    with connect(poll_interval="1s") as drmaa:
        job = ended(drmaa.get_job(job_id))
        assert (job.info.cause, job.exit_code) == ours


def test_the_id_for_all_jobs_names_none(drmaa):
    with pytest.raises(anyjob.DoesNotExist):
        drmaa.get_job("[drmaa://]-[DRMAA_JOB_IDS_SESSION_ALL]")


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"native": {"drmaa": {"native_specification": "-q big -h"}}}, anyjob.BadParameter),
        ({"wall_time": "1h"}, anyjob.NotSupported),
        ({"start_time": datetime(2100, 1, 1, tzinfo=UTC)}, anyjob.NotSupported),
        ({"name": "a b"}, anyjob.BadParameter),
        ({"native": {"drmaa": {"remote_command": "x"}}}, anyjob.BadParameter),
    ],
)
def test_what_the_library_cannot_take_is_refused(drmaa, fields, error):
    with pytest.raises(error, match=next(iter(fields))):
        drmaa.submit(TRUE.replace(**fields))
    assert not Path("command").exists()


def test_a_spool_path_that_a_shell_would_misread_is_refused(connect, tmp_path):
    with connect(spool=os.fspath(tmp_path / "a b")) as drmaa, pytest.raises(anyjob.BadParameter, match="spool"):
        drmaa.submit(TRUE)


def test_a_time_limit_goes_up_to_whole_minutes_for_slurms_library():
    assert system_for("SLURM 22.05.8", []).time_limit(timedelta(seconds=30)) == "00:01:00"


def test_a_library_that_cannot_terminate_a_job_which_has_ended_is_no_error(connect):
    say(RUNNING)
    with connect(poll_interval="1h") as drmaa:
        job = drmaa.submit(TRUE)
        Path("refusal").write_text("1")
        with pytest.raises(anyjob.NoSuccess):
            job.cancel()
        adaptor = drmaa._engine.backend.adaptor
        drmaa.close()
        say(DONE)
        with closing(adaptor):
            assert adaptor.cancel([JobRef(job.native_id)]) == [None]


@pytest.mark.parametrize("path", ["/no/such-thing.so", "libm.so.6"])
def test_a_wrong_library_says_what_to_do(path):
    with pytest.raises(anyjob.NoSuccess, match="DRMAA_LIBRARY_PATH"), anyjob.Service("drmaa://", library=path) as drmaa:
        drmaa.submit(TRUE)


@pytest.mark.parametrize("url", ["drmaa://elsewhere", "drmaa+ssh://elsewhere", "drmaa:///path"])
def test_the_url_names_no_place(url):
    with pytest.raises(anyjob.IncorrectURL):
        anyjob.Service(url)
