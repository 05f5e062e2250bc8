"""Jobs that are submitted together stay jobs of their own."""

from itertools import accumulate

import pytest

import anyjob
from anyjob import INDEX, Capability, Phase, State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site

# Prints "+" as it starts and "-" as it ends, into a file that all the jobs share.
TALLY = 'echo + >>"$1/tally"; sleep 0.5; echo - >>"$1/tally"'


def most_at_once(site: Site) -> int:
    marks = site.output('cat "$1/tally"', site.scratch).split()
    return max(accumulate(1 if mark == "+" else -1 for mark in marks))


class TestBulkWork:
    @clause("A5", "D11")
    def test_each_job_has_its_own_result(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        descriptions = [site.shell(f'echo "{n} $ANYJOB_INDEX $1"; exit {n % 3}', f"<{INDEX}>") for n in range(12)]
        jobs = site.service.submit_many(descriptions)
        assert set(anyjob.as_completed(jobs, site.target.patience)) == set(jobs)
        assert len({job.id for job in jobs}) == 12
        assert [job.state is State.DONE for job in jobs] == [n % 3 == 0 for n in range(12)]
        assert [job.stdout() for job in jobs] == [f"{n} {n} <{n}>\n" for n in range(12)]

    @clause("A5", "D8")
    def test_one_bad_job_harms_no_other(self, site: Site) -> None:
        jobs = site.service.submit_many([site.shell("true"), site.describe("/no/such-thing"), site.shell("true")])
        assert jobs.wait(site.target.patience)
        assert [job.state for job in jobs] == [State.DONE, State.FAILED, State.DONE]

    @clause("A5")
    @needs_no_program
    def test_no_jobs_is_no_error(self, site: Site) -> None:
        jobs = site.service.submit_many([])
        jobs.cancel()
        assert (len(jobs), jobs.wait(0)) == (0, True)

    @clause("A16")
    def test_the_slot_limit_holds(self, site: Site) -> None:
        jobs = site.service.submit_many([site.shell(TALLY, site.scratch)] * 5, slot_limit=2)
        assert jobs.wait(2 * site.target.patience)
        assert {job.state for job in jobs} == {State.DONE}
        assert most_at_once(site) <= 2

    @clause("A14", "S13")
    def test_waiting_jobs_can_be_canceled_one_by_one(self, site: Site) -> None:
        jobs = site.service.submit_many([site.gated('echo $ANYJOB_INDEX >>"$1/ran"')] * 4, slot_limit=1)
        jobs[2].cancel()
        assert site.ended(jobs[2]).state is State.CANCELED
        site.open_gate()
        assert jobs.wait(2 * site.target.patience)
        assert [job.state for job in jobs] == [State.DONE, State.DONE, State.CANCELED, State.DONE]
        assert site.output('sort "$1/ran"', site.scratch).split() == ["0", "1", "3"]

    @clause("D11")
    @pytest.mark.parametrize("indices", [[0], [7, 2, 4], [1, 10**12]])
    def test_an_array_takes_any_indices(self, site: Site, indices: list[int]) -> None:
        site.needs(Capability.OUTPUT)
        script = 'echo "$1 $ANYJOB_INDEX $I"; printenv "${ANYJOB_INDEX_VARIABLE:-ANYJOB_INDEX}"'
        task = site.shell(script, INDEX, environment={"I": INDEX}, output=f"{site.scratch}/{INDEX}/out")
        jobs = site.service.submit_array(task, indices)
        assert [site.ended(job).stdout() for job in jobs] == [f"{n} {n} {n}\n{n}\n" for n in indices]
        assert [job.index for job in jobs] == indices

    @clause("D12")
    @needs_no_program
    def test_tasks_whose_outputs_collide_are_refused(self, site: Site) -> None:
        with pytest.raises(anyjob.BadParameter, match="would both write"):
            site.service.submit_array(site.shell("true", output="same"), range(2))
        assert site.service.list_jobs() == []

    @clause("A16")
    def test_the_slot_limit_holds_across_different_resources(self, site: Site) -> None:
        jobs = site.service.submit_many([site.shell(TALLY, site.scratch, name=name) for name in "abbbcd"], slot_limit=2)
        assert jobs.wait(2 * site.target.patience)
        assert most_at_once(site) <= 2

    @clause("A16")
    def test_the_slot_limit_can_be_raised(self, site: Site) -> None:
        jobs = site.service.submit_array(site.shell("sleep 300"), range(4), slot_limit=1)

        def executing() -> int:
            return sum(job.refresh().phase is Phase.EXECUTING for job in jobs)

        site.until(lambda: executing() == 1, "one task to start")
        jobs.set_slot_limit(3)
        site.until(lambda: executing() == 3, "two more to start")

    @clause("A21")
    def test_only_the_failures_are_rerun(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        jobs = site.service.submit_array(
            site.shell("echo $ANYJOB_INDEX; exit $(($ANYJOB_INDEX % ${M:-2}))"), range(1, 5)
        )
        assert jobs.wait(site.target.patience)
        again = jobs.rerun(failures_only=True, environment={"M": 1})
        assert [(site.ended(job).state, job.stdout()) for job in again] == [(State.DONE, "1\n"), (State.DONE, "3\n")]
        assert (jobs[0].state, site.ended(jobs[0].rerun()).stdout()) == (State.FAILED, "1\n")

    @clause("A16")
    def test_canceling_a_waiting_job_frees_no_slot(self, site: Site) -> None:
        jobs = site.service.submit_many([site.shell("sleep 300", name=name) for name in "abbcd"], slot_limit=1)
        site.until(lambda: jobs[0].refresh().phase is Phase.EXECUTING, "the first job to start")
        anyjob.cancel(jobs[1:4])
        assert (anyjob.wait(jobs[1:4], site.target.patience), jobs[4].wait(3)) == (True, False)
        assert jobs[4].refresh().phase is not Phase.EXECUTING
        jobs[0].cancel()
        site.until(lambda: jobs[4].refresh().phase is Phase.EXECUTING, "the last job to start")
