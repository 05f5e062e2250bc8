"""Which files and variables a job has, with and without a shared file system."""

import os
import time
from pathlib import Path

import pytest
from helpers import command_line, ended, python, shell, until

import anyjob
from anyjob import INDEX, Cause, JobDescription, State

pytestmark = pytest.mark.live


def test_by_default_a_job_sees_the_files_and_variables_where_a_machine_shares_them(condor, monkeypatch, tool):
    Path("data").write_text("seen ")
    monkeypatch.setenv("FROM_CLIENT", "two\nsecret lines")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    job = condor.submit(shell('cat data; echo "$FROM_CLIENT $PWD $CUDA_VISIBLE_DEVICES"', hold=True, gpus_per_node=1))
    assert "secret lines" not in tool("condor_q", "-long", job.native_id)
    job.release()
    assert ended(job).stdout() in [f"seen two\nsecret lines {os.getcwd()} {gpu}\n" for gpu in "01"]


def test_an_enclosing_jobs_settings_do_not_reach_a_new_one(condor, monkeypatch):
    for name in "_CONDOR_SCRATCH_DIR", "TMPDIR", "OMP_NUM_THREADS", "CUBACORES", "CONDOR_STARTER_PID", "ANYJOB_INDEX":
        monkeypatch.setenv(name, "/enclosing")
    assert "/enclosing" not in ended(condor.submit(JobDescription("env"))).stdout()


def test_credentials_that_htcondor_sets_for_the_job_are_not_replaced_by_the_clients(condor, monkeypatch):
    for name in "KRB5CCNAME", "X509_USER_PROXY":
        monkeypatch.setenv(name, "/client")
    native = {"condor": {"environment": "KRB5CCNAME=/machine"}}
    job = condor.submit(shell("echo $KRB5CCNAME $X509_USER_PROXY", native=native))
    assert ended(job).stdout() == "/machine /client\n"


def test_a_sandbox_has_a_home_that_exists(sandboxed):
    native = {"condor": {"environment": "HOME=/home/anyjob"}}  # As recent versions set it.
    assert ended(sandboxed.submit(shell(": >~/settings", native=native))).state is State.DONE


def test_by_default_a_job_gets_a_sandbox_where_none_does(sandboxed, monkeypatch, caplog):
    Path("data").write_text("undeclared")
    monkeypatch.setenv("FROM_CLIENT", "secret")
    paths = [Path("data").absolute(), os.environ["ANYJOB_HOME"], Path.home()]
    script = 'ls -A; for path; do [ ! -e "$path" ] || echo "sees $path"; done; echo "$FROM_CLIENT$USER $PATH"; cat data'
    job = ended(sandboxed.submit(shell(script, *paths)))
    assert job.stdout() == "anyjob /usr/local/bin:/usr/bin:/bin\n"
    assert (job.info.machines, job.exit_code) == (("0-apart",), 1)
    assert "stage_in" in job.info.message
    assert caplog.text.count("jobs run in sandboxes") == 1


def test_a_program_of_the_access_point_is_sent_only_from_the_working_directory(sandboxed):
    Path("program").write_text("#!/bin/sh\necho ran")
    Path("program").chmod(0o700)
    near, far = sandboxed.submit_many([JobDescription("./program"), JobDescription(Path("program").absolute())])
    assert ended(near).stdout() == "ran\n"
    assert (ended(far).info.cause, far.exit_code) == (Cause.START_FAILURE, None)
    assert "sandbox" in far.info.message


def test_all_that_a_job_makes_or_changes_comes_back_and_its_inputs_stay_untouched(sandboxed):
    Path("in").mkdir()
    for name in "same", "changed", "replaced":
        Path("in", name).write_text("old\n")
    before = Path("in/same").stat().st_mtime_ns
    script = (
        "echo new >in/changed; echo new >x; touch -d 2001-01-01 x; mv x in/replaced; cp -p in/same copy;"
        'mkdir -p a/empty; echo new >"a/$1"; ln -s a link; echo litter >"$TMPDIR/litter"'
    )
    job = ended(sandboxed.submit(shell(script, "odd, \n$(name)", stage_in=["in"])))
    assert (job.state, job.info.message.split()[0]) == (State.DONE, "link")
    assert {str(path): path.is_file() and path.read_text() for path in Path().rglob("*")} == {
        **dict.fromkeys(["in", "a", "a/empty"], False),
        **dict.fromkeys(["in/same", "copy", "in/changed.~1~", "in/replaced.~1~"], "old\n"),
        **dict.fromkeys(["in/changed", "in/replaced", "a/odd, \n$(name)"], "new\n"),
    }
    assert Path("in/same").stat().st_mtime_ns == before


def test_a_file_that_the_job_never_saw_is_kept_unless_stage_out_names_it(sandboxed):
    for name in "notes", "same", "named":
        Path(name).write_text("old\n")
    Path("notes").chmod(0o600)
    with open("named") as reader:
        plain, naming = sandboxed.submit_many(
            [shell("echo new >>notes; echo old >same"), shell("echo new >named", stage_out=["named"])]
        )
        assert (ended(plain).state, ended(naming).state, naming.info.message) == (State.DONE, State.DONE, "")
        assert reader.read() == "old\n"  # It was not written in place.
    assert "notes, are kept" in plain.info.message
    contents = {path.name: path.read_text() for path in Path().iterdir()}
    assert contents == {"notes": "new\n", "notes.~1~": "old\n", "same": "old\n", "named": "new\n"}
    assert Path("notes").stat().st_mode & 0o777 == 0o600


def test_files_wait_for_a_client_and_a_status_delivers_them(sandboxed, tool, listed):
    with anyjob.Service("condor://") as service:
        job = service.submit(shell("echo 1 >made", hold=True))
    tool("condor_release", job.native_id)
    listed(job.native_id)
    assert [path.name for path in Path().glob("anyjob-*/*")] == ["made"]
    command_line("status", job.id)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"made": "1\n"}


def test_a_file_that_cannot_be_put_in_place_fails_the_job_and_is_not_lost(sandboxed):
    Path("taken").mkdir()
    job = sandboxed.submit(shell("echo 1 >taken; echo 2 >free", hold=True))
    follower = sandboxed.submit(shell("true", after=[job]))
    job.release()
    assert (ended(job).info.cause, ended(follower).info.cause) == (Cause.STAGING, Cause.DEPENDENCY)
    (kept,) = Path().glob("anyjob-*/*")
    assert (kept.read_text(), Path("free").read_text()) == ("1\n", "2\n")
    assert f"{kept.parent} in the working directory: {os.getcwd()}/taken is in the way" in job.info.message


def test_with_stage_out_nothing_else_comes_back(sandboxed):
    script = "mkdir big out; echo 1 >big/file; echo 2 >litter; ln -s ../big out/linked"
    assert ended(sandboxed.submit(shell(script, stage_out=["out"]))).state is State.DONE
    assert sorted(map(str, Path().rglob("*"))) == ["out", "out/linked", "out/linked/file"]


def test_native_inputs_arrive_in_the_working_directory(sandboxed):
    for name in "one", "two":
        Path(name).write_text(name)
    native = {"condor": {"transfer_input_files": "one"}}
    jobs = sandboxed.submit_many([shell("cat *", native=native), shell("cat *", native=native, stage_in=["two"])])
    assert [ended(job).stdout() for job in jobs] == ["one", "onetwo"]


def test_a_task_whose_directory_is_missing_harms_no_other(sandboxed):
    for name in "13":
        Path(name).mkdir()
    jobs = sandboxed.submit_array(shell("echo $ANYJOB_INDEX >made", working_directory=INDEX), range(4))
    assert [ended(job).info.cause for job in jobs] == [Cause.START_FAILURE, None] * 2
    assert [Path(name, "made").read_text() for name in "13"] == ["1\n", "3\n"]


def test_a_follower_reads_what_its_predecessor_sent_back_with_no_client_running(sandboxed, tool):
    with anyjob.Service("condor://") as service:
        first = service.submit(shell("echo passed on >made", hold=True))
        service.submit(JobDescription("cat", input="made", output="read", after=[first]))
        lacking = service.submit(JobDescription("cat", input="never-made", after=[first]))
    tool("condor_release", first.native_id)
    until(lambda: Path("read").read_text() == "passed on\n")
    lacking = sandboxed.get_job(lacking.id)
    assert ended(lacking).info.cause is Cause.START_FAILURE
    assert "cannot read never-made" in lacking.info.message


@pytest.mark.parametrize("fields", [{"stage_in": [("data", "../data")]}, {"stage_out": ["/etc/passwd"]}])
def test_staging_outside_the_sandbox_is_refused(sandboxed, fields):
    Path("data").touch()
    with pytest.raises(anyjob.BadParameter, match="lies outside it"):
        sandboxed.submit(shell("true", **fields))


@pytest.mark.parametrize("file_system", ["shared", "separate"])
def test_an_odd_spool_works_and_is_left_tidy(pool, tmp_path, file_system):
    spool = tmp_path / "it's a $(spool) é"
    Path("data").write_text("1")
    Path("old").write_text("an earlier job's")
    service = pool(spool=str(spool), file_system=file_system)
    job = service.submit(shell("cat data", stage_in=["data"], error="old", hold=True))
    assert job.stderr() == ""
    job.release()
    assert (ended(job).stdout(), job.stderr(), ended(service.submit(shell("true"))).stdout()) == ("1", "", "")
    service.close()
    assert {path.name.partition("-")[2][:1] for path in spool.glob("*/*")} == {"", job._entry.token[-1]}


def test_cleaning_empties_the_spool_and_keeps_the_users_files(sandboxed):
    Path("in").mkdir()
    Path("in/data").write_text("kept")
    task = "anyjob.JobDescription('cat', arguments=['in/data'], stage_in=['in'], output=f'out{anyjob.INDEX}')"
    python(f"import anyjob; anyjob.Service('condor://').submit_array({task}, range(2), slot_limit=2).wait()")
    spool = Path(os.environ["ANYJOB_HOME"], "adaptors", "condor")
    assert list(spool.iterdir())
    time.sleep(1)
    until(lambda: command_line("clean", "--older-than", "1s").returncode == 0 and not list(spool.iterdir()))
    assert [Path(name).read_text() for name in ("in/data", "out0", "out1")] == ["kept"] * 3
