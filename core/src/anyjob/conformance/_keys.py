"""A job runs once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import anyjob
from anyjob import Capability, State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site

_SUBMIT = """
task = describe("/bin/sh", "-c", 'echo $ANYJOB_INDEX >>"$1/tally"', "sh", sys.argv[1])
result = [job.id for job in open_service().submit_array(task, range(3), key="once")]
"""
# Dies without warning just before, or just after, the back end is given the jobs.
_DIE = """
import os
kind = type(open_service()._engine.backend.adaptor)
def submit(self, requests, real=kind.submit):
    sys.argv[2] == "after" and real(self, requests)
    print("null", flush=True); os._exit(0)
kind.submit = submit
"""


def _ran(site: Site, ids: list[str]) -> list[str]:
    assert [site.ended(site.service.get_job(job_id)).state for job_id in ids] == [State.DONE] * 3
    return site.output('sleep 1; sort "$1/tally"', site.scratch).split()


class TestKeys:
    @clause("G3")
    @needs_no_program
    def test_the_same_key_gives_the_same_job(self, site: Site) -> None:
        job = site.service.submit(site.shell("true"), key="k")
        assert site.service.submit(site.shell("true"), key="k") == job
        with pytest.raises(anyjob.BadParameter, match="differs in arguments"):
            site.service.submit(site.shell("false"), key="k")

    @clause("G3")
    def test_clients_that_race_with_one_key_share_its_jobs(self, site: Site) -> None:
        scratch = site.scratch
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda _: site.elsewhere(_SUBMIT, scratch), range(4)))
        assert answers == [answers[0]] * 4
        assert _ran(site, answers[0]) == ["0", "1", "2"]

    @clause("G2", "G3", "A11")
    @pytest.mark.parametrize("when", ["before", "after"])
    def test_a_client_that_dies_while_submitting_repeats_nothing(self, site: Site, when: str) -> None:
        site.needs(Capability.FIND)
        if when == "before" and "proof of absence" in site.target.lacks:
            pytest.skip(f"{site.service.url} cannot prove that a submit never arrived")
        site.elsewhere(_DIE + _SUBMIT, site.scratch, when)
        assert _ran(site, site.elsewhere(_SUBMIT, site.scratch)) == ["0", "1", "2"]

    @clause("G2", "A11")
    def test_jobs_without_a_key_are_not_lost_with_their_client(self, site: Site) -> None:
        site.needs(Capability.FIND)
        site.elsewhere(_DIE + _SUBMIT.replace(', key="once"', ""), site.scratch, "after")
        (array,) = site.service.list_arrays()
        assert _ran(site, [job.id or "" for job in array]) == ["0", "1", "2"]
