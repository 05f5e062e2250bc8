"""The small helpers that adaptors share."""

from types import SimpleNamespace

import pytest

from anyjob import INDEX, BadParameter, JobDescription, Machine
from anyjob.adaptor import Hint, JobRef, Request, Submission
from anyjob.kit import ArrayShape, Inventory, Lookout, _machines, by_array, fewest_processes, one_of, plan


def requests(*descriptions):
    return [Request(f"c-2.{task}", job, task, Submission("c-1", "/")) for task, job in enumerate(descriptions)]


def test_a_pack_is_named_after_its_program_if_it_has_only_one():
    (alike,) = plan(requests(*[JobDescription(f"/bin/sim{INDEX}")] * 2), "/", ArrayShape(9))
    (mixed,) = plan(requests(JobDescription("a"), JobDescription("b")), "/", ArrayShape(9))
    assert (alike.program, mixed.program) == ("sim", "")


def test_jobs_of_one_kind_share_a_pack_whatever_their_lengths():
    batch = requests(*(JobDescription("a", arguments=["x" * 4 * n], queue=f"q{n % 6}") for n in range(1000)))
    assert len(list(plan(batch, "/", ArrayShape(1001)))) == 6


def test_tasks_are_gathered_by_array():
    assert by_array(["7.2", "8", "7.0"], lambda job: job.partition(".")[::2]) == {"7": [2, 0], "8": []}


def test_a_range_of_processes_comes_to_its_least():
    assert [fewest_processes(JobDescription("a", processes=given)) for given in (None, 3, (2, 8))] == [None, 3, 2]


def test_an_inventory_looks_only_for_a_choice_and_notices_a_change(monkeypatch):
    now, arm = [1.0], JobDescription("a", arch="arm64")
    monkeypatch.setattr(_machines, "time", SimpleNamespace(monotonic=lambda: now[0]))
    looks = [[Machine("old", arch="aarch64"), Machine("other", arch="x86_64")], [Machine("new", arch="aarch64")]]
    inventory = Inventory(lambda: looks.pop(0))
    assert (inventory.chosen(JobDescription("a")), len(looks)) == ([], 2)
    assert [machine.name for _ in range(2) for machine in inventory.chosen(arm)] == ["old", "old"]
    now[0] += 60
    assert [machine.name for machine in inventory.chosen(arm)] == ["new"]


def test_a_choice_of_words():
    assert one_of("auto", "shared")("Shared") == "shared"
    with pytest.raises(BadParameter, match="one of auto, shared, not 3"):
        one_of("auto", "shared")(3)


def test_a_lookout_gives_each_hint_once_and_only_while_jobs_live():
    class Source:
        def __init__(self, directory):
            self.hints, self.directory = [], directory

        def look(self):
            self.hints.append(Hint(self.directory))

    first, second = (JobRef("1", "/spool/c/pack", request) for request in requests(*[JobDescription("a")] * 2))
    lookout = Lookout(Source)
    lookout.watch([first, second, JobRef("a stranger's")])
    assert lookout.hints() == [Hint("/spool/c")]
    assert (lookout.unwatch([first]), lookout.hints()) == ([], [Hint("/spool/c")])
    assert (lookout.unwatch([second]), lookout.hints()) == ([lookout.at("/spool/c")], [])
