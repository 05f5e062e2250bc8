"""Jobs that are submitted together stay jobs of their own."""

from itertools import accumulate

import anyjob
from anyjob import INDEX, Capability, State
from anyjob.conformance._harness import Site, clause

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
        script = 'until [ -e "$1/go" ]; do sleep 0.1; done; echo $ANYJOB_INDEX >>"$1/ran"'
        jobs = site.service.submit_many([site.shell(script, site.scratch)] * 4, slot_limit=1)
        jobs[2].cancel()
        assert site.ended(jobs[2]).state is State.CANCELED
        site.output(': >"$1/go"', site.scratch)
        assert jobs.wait(2 * site.target.patience)
        assert [job.state for job in jobs] == [State.DONE, State.DONE, State.CANCELED, State.DONE]
        assert site.output('sort "$1/ran"', site.scratch).split() == ["0", "1", "3"]
