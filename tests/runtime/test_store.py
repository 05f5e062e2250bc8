import errno
import os
import shutil
import stat
import time
from pathlib import Path

import pytest
from helpers import TRUE, command_line, ended, python, shell, until

import anyjob
from anyjob import Cause, State
from anyjob._runtime.store import journal
from anyjob.conformance import clause


@pytest.fixture
def store():
    return Path(os.environ["ANYJOB_HOME"])


@pytest.fixture
def disk(monkeypatch):
    """Set `room` to the bytes that the journal may still write."""

    class Disk:
        room = None

    def opener(*arguments, **options):
        file = open(*arguments, **options)  # noqa: SIM115
        real = file.write

        def write(data):
            if Disk.room is not None and len(data) > Disk.room:
                real(data[: Disk.room])
                Disk.room = 0
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(data)

        file.write = write
        return file

    monkeypatch.setattr(journal, "open", opener, raising=False)
    return Disk


@clause("G8")
def test_only_the_owner_can_read_it(store):
    python(
        "import os, anyjob; os.umask(0); anyjob.Service().submit(anyjob.JobDescription('id'), key='k').wait()",
        check=True,
    )
    assert len(paths := [store, *store.rglob("*")]) > 8
    assert not [path for path in paths if stat.S_IMODE(path.lstat().st_mode) & 0o077]


@clause("G8")
def test_a_newer_store_is_refused(store):
    store.mkdir()
    (store / "format").write_text("2\n")
    with pytest.raises(anyjob.NoSuccess, match=r"has format '2'.*Upgrade anyjob"):
        anyjob.Service()


def test_a_store_of_format_1_opens_whole(store):
    shutil.copytree(Path(__file__).with_name("store-1"), store)
    with anyjob.Service("plain://") as service:
        single, done, failed = service.list_jobs()
        assert service.submit_array(TRUE.replace(arguments=[anyjob.INDEX]), [4, 9], key="sweep")[1] == failed
    assert (single.id, single.state, single.description.environment) == ("[plain://]-[1]", State.CANCELED, {"A": "é"})
    assert [(job.index, job.exit_code, job.info.machines) for job in (done, failed)] == [
        (4, 0, ("n1",)),
        (9, 3, ("n1",)),
    ]


@clause("G8")
def test_a_journal_torn_at_any_byte_loses_no_accepted_job(world, store):
    with anyjob.Service("rich://") as service:
        ids = [job.id for job in service.submit_many([TRUE] * 2, key="k")]
    (path,) = store.glob("journal/*/*")
    whole = path.read_bytes()
    # What comes before the back end is called is forced to disk first.
    for length in range(whole.index(b"\n", whole.index(b" sending ")) + 1, len(whole), 7):
        for other in store.glob("journal/*/*"):
            other.unlink()
        path.write_bytes(whole[:length])
        with anyjob.Service("rich://") as service:
            assert [job.id for job in service.submit_many([TRUE] * 2, key="k")] == ids
    assert len(world.requests) == 2


def test_with_a_full_disk_nothing_is_submitted(world, rich, disk):
    disk.room = 20
    with pytest.raises(anyjob.NoSuccess, match="No space left"):
        rich.submit(TRUE)
    assert not world.requests


def test_a_disk_that_fills_up_later_loses_no_result(world, rich, disk, caplog):
    job = rich.submit(TRUE)
    disk.room = 20
    world.set(job, "ended", exit_code=3)
    assert ended(job).exit_code == 3
    assert caplog.text.count("No space left") == 1
    assert not world.count("dispose"), "the back end has the only lasting copy"
    disk.room = None
    rich.close()
    world.jobs.clear()
    with anyjob.Service("rich://") as later:
        assert later.get_job(job.id).exit_code == 3


def test_a_key_is_free_again_if_its_job_was_rejected(plain):
    with pytest.raises(anyjob.BadParameter, match="nowhere"):
        plain.submit(TRUE.replace(queue="nowhere"), key="k")
    assert plain.list_jobs(key="k") == []
    mended = plain.submit(TRUE, key="k")
    assert plain.list_jobs(key="k") == [mended]


def test_leaving_with_unsent_jobs_says_so_and_a_later_client_sends_them(world, caplog):
    world.cap = 3
    with anyjob.Service("plain://") as service:
        first = service.submit_array(TRUE, range(5), key="k")
    assert "2 jobs were never sent to plain://. Submit again with the key 'k'" in caplog.text
    with anyjob.Service("plain://") as service:
        jobs = service.submit_array(TRUE, range(5), key="k")
        for job in jobs:
            until(lambda: job.id)  # noqa: B023
            world.set(job, "ended")
        assert (jobs.wait(30), jobs.id, len(world.requests)) == (True, first.id, 5)


def test_filters(world, plain):
    old = plain.submit(TRUE.replace(name="old", queue="a"))
    time.sleep(0.01)
    array = plain.submit_many([TRUE, TRUE.replace(queue="a")], key="k")
    world.set(array[0], "ended")
    ended(array[0])
    assert plain.list_jobs(queue="a") == [old, array[1]]
    assert plain.list_jobs(state=[State.DONE, "failed"]) == [array[0]]
    assert (plain.list_jobs(until=old.info.submitted), plain.list_jobs(name="old", key="k")) == ([old], [])
    assert plain.list_jobs(since=old.info.submitted) == list(array)
    assert [found.id for found in plain.list_arrays(state="done")] == [array.id]
    with pytest.raises(anyjob.BadParameter, match="Did you mean 'state'"):
        plain.list_jobs(stat="done")


class TestCleaning:
    def submit(self, script, *, wait, **fields):
        program = (
            "import anyjob, sys\n"
            "with anyjob.Service() as service:\n"
            f"    description = anyjob.JobDescription('sh', arguments=['-c', sys.argv[1]], **{fields})\n"
            "    job = service.submit(description, key=sys.argv[1])\n"
            f"    print(job.id); {wait} and job.wait()"
        )
        return python(program, script, check=True).stdout.strip()

    def test_only_old_finished_jobs_go(self, store, tmp_path):
        finished = self.submit("echo default; echo mine >&2", wait=True, error=os.fspath(tmp_path / "mine"))
        unobserved, live = self.submit("echo later", wait=False), self.submit("echo up; sleep 300", wait=False)
        time.sleep(2)
        assert command_line("clean").stdout == "local://: removed 0 jobs, kept 3\n"
        assert command_line("clean", "--older-than=1s", "--dry-run").stdout == "local://: would remove 2 jobs, kept 1\n"
        assert command_line("clean", "--older-than=1s").stdout == "local://: removed 2 jobs, kept 1\n"
        with anyjob.Service() as service:
            for gone in finished, unobserved:
                with pytest.raises(anyjob.DoesNotExist):
                    service.get_job(gone)
            job = service.get_job(live)
            assert (job.stdout(), (tmp_path / "mine").read_text()) == ("up\n", "mine\n")
            assert [len(list(store.glob(pattern))) for pattern in ("adaptors/local/*", "keys/*/*")] == [1, 1]
            job.cancel()
            assert ended(job).info.cause is Cause.CANCELED_BY_USER

    def test_a_users_file_in_the_spool_stays(self, store):
        self.submit("echo default", wait=True)
        (spool,) = store.glob("adaptors/local/*")
        (spool / "notes.out").write_text("mine")
        time.sleep(1.1)
        assert anyjob.clean("1s")[0].removed == 1
        assert os.listdir(spool) == ["notes.out"]

    def test_the_jobs_of_a_client_that_still_runs_stay(self):
        with anyjob.Service() as service:
            ended(service.submit(shell("true")))
            time.sleep(1.1)
            assert anyjob.clean("1s")[0].removed == 0
