"""Listing and naming jobs across services."""

import shutil
from pathlib import Path

import anyjob_standin
import pytest
from helpers import TRUE, python

import anyjob
from anyjob import State
from anyjob._runtime.store.history import History
from anyjob.adaptor import Accepted, Observed


def finish(world, jobs, **details):
    for job in jobs:
        world.set(job, "ended", **{"exit_code": 0, **details})
    assert anyjob.wait(jobs, 30)


def test_it_spans_services_and_an_array_is_one_row(plain, rich, world):
    single, array = plain.submit(TRUE.replace(name="one")), rich.submit_array(TRUE, range(3))
    finish(world, array[:1], exit_code=1)
    rows = anyjob.overview()
    assert [(row.id, row.name, row.state) for row in rows] == [
        (single.id, "one", "Running"),
        (array.id, "true", "Running"),
    ]
    assert rows[1].counts == {"failed": 1, "queued": 2}
    assert [row.id for row in anyjob.overview("rich://")] == [array.id]


def test_jobs_that_have_ended_cost_no_reading(world, monkeypatch):
    with anyjob.Service("plain://") as service:
        finish(world, jobs := [service.submit(TRUE) for _ in range(30)])
    assert [row.id for row in anyjob.overview(everything=True)] == [job.id for job in jobs]
    monkeypatch.setattr(History, "_unread", None)
    assert [(row.id, row.info) for row in anyjob.overview()] == [(job.id, job.info) for job in jobs[-20:]]


def test_an_end_that_nobody_saw_is_found_and_listed_once(world):
    with anyjob.Service("plain://") as service:
        job = service.submit(TRUE)
    world.set(job, "ended", exit_code=0)
    assert [[row.state for row in anyjob.overview()] for _ in range(2)] == [[State.DONE]] * 2


@pytest.mark.parametrize("error", [anyjob.TryLater, anyjob.AuthenticationFailed])
def test_a_service_that_cannot_be_asked_gives_stale_rows(world, error):
    with anyjob.Service("plain://") as service:
        service.submit_array(TRUE, range(2))
    world.outage = error("no")
    assert [(row.state, row.stale) for row in anyjob.overview()] == [(State.RUNNING, True)]


def test_cleaning_leaves_nothing_in_the_index(tmp_path):
    python("import anyjob; anyjob.Service().submit(anyjob.JobDescription('true', name='private')).wait()")
    assert len(anyjob.overview()) == 1
    assert python("import anyjob, time; time.sleep(1.1); print(anyjob.clean('1s')[0].removed)").stdout == "1\n"
    assert anyjob.overview() == []
    assert not any("private" in path.read_text() for path in (tmp_path / "store").rglob("*") if path.is_file())


def test_a_store_without_an_index_is_listed_whole(tmp_path):
    shutil.copytree(Path(__file__).with_name("store-1"), tmp_path / "store")
    assert anyjob.overview(everything=True, refresh=False)


def test_a_short_id_must_fit_one_service(plain, rich, world):
    job = plain.submit(TRUE)
    assert anyjob.find("1").id == anyjob.find(job.id).id == job.id
    world.requests.clear()
    twin = rich.submit(TRUE)
    with pytest.raises(anyjob.BadParameter, match=r"1 could be \[plain://\]-\[1\] or \[rich://\]-\[1\]"):
        anyjob.find("1")
    assert (anyjob.find("1", "rich://").id, rich.find("1")) == (twin.id, twin)
    with pytest.raises(anyjob.DoesNotExist, match="name its service"):
        anyjob.find("11")


def test_an_arrays_number_names_it_only_if_that_is_all_of_it(plain, world, monkeypatch):
    def create(_, request):
        world.jobs[native_id := f"{70 + world.count('submit')}_{request.task}"] = Observed("waiting")
        return Accepted(native_id)

    monkeypatch.setattr(anyjob_standin.Plain, "_create", create)
    whole, split = plain.submit_array(TRUE, [3, 4]), plain.submit_array(TRUE, range(60))
    assert [plain.find(name).id for name in ("71", whole.short_id, split.id)] == [whole.id, whole.id, split.id]
    assert plain.find("71_4") == plain.find(f"{whole.short_id}.4") == whole[1]
    with pytest.raises(anyjob.BadParameter, match="only a part of the array"):
        plain.find("72")
    with pytest.raises(anyjob.DoesNotExist):
        plain.find("7")


def test_the_start_of_an_address_is_no_short_id(plain, world, monkeypatch):
    world.jobs["https://gate/1"] = Observed("waiting")
    monkeypatch.setattr(anyjob_standin.Plain, "_create", lambda *_: Accepted("https://gate/1"))
    job = plain.submit(TRUE)
    assert plain.find("https://gate/1") == plain.find(job.short_id) == job
    with pytest.raises(anyjob.DoesNotExist):
        anyjob.find("https")


def test_a_whole_id_is_found_without_reading_older_records(world, monkeypatch):
    for _ in range(3):
        with anyjob.Service("plain://") as service:
            finish(world, [job := service.submit(TRUE)])
    read, unread = set(), History._unread
    monkeypatch.setattr(History, "_unread", lambda self, name: read.add(name) or unread(self, name))
    assert (anyjob.find(job.id).id, len(read)) == (job.id, 1)


def test_a_password_is_not_offered_to_every_service(plain, world):
    plain.submit(TRUE)
    with pytest.raises(anyjob.BadParameter, match="password: an option is for one service"):
        anyjob.overview(password="hush")
    assert anyjob.overview("plain://", password="hush")


def test_every_job_is_stale_when_its_service_cannot_be_reached(world, monkeypatch):
    with anyjob.Service("plain://") as service:
        ids = [service.submit(TRUE).id for _ in range(5)]

    def unreachable(_):
        raise anyjob.TryLater("no route")

    monkeypatch.setattr(anyjob_standin.Plain, "open", unreachable)
    assert [anyjob.find(job_id).info.stale for job_id in ids] == [True] * 5
