"""A job follows its predecessors, and never runs if one of them does not succeed."""

import pytest

from anyjob import Cause, Phase, State
from anyjob.conformance._marks import clause
from anyjob.conformance._site import Site

_NOTE = 'echo "$2" >>"$1/order"'


class TestDependencies:
    @clause("D13")
    def test_followers_run_in_order_after_the_client_has_gone(self, site: Site) -> None:
        site.needs("after")
        array = site.service.submit_array(site.gated('echo first >>"$1/order"'), range(2))
        last = site.elsewhere(
            "with open_service() as service:\n"
            "    note = lambda word: describe('/bin/sh', '-c', sys.argv[3], 'sh', sys.argv[2], word)\n"
            "    second = service.submit(note('second').replace(after=[sys.argv[1]]))\n"
            "    result = service.submit(note('third').replace(after=[second])).id",
            array.id,
            site.scratch,
            _NOTE,
        )
        site.open_gate()
        script = 'until grep -q third "$1/order"; do sleep 0.2; done 2>/dev/null; cat "$1/order"'
        assert site.output(script, site.scratch).split() == ["first", "first", "second", "third"]
        assert site.ended(site.service.get_job(last)).state is State.DONE

    @clause("D13")
    @pytest.mark.parametrize("end", ["fails", "is canceled", "failed long ago"])
    def test_a_failure_runs_down_the_chain(self, site: Site, end: str) -> None:
        first = site.service.submit(site.gated("exit 1"))
        if end == "failed long ago":
            site.open_gate()
            site.ended(first)
        second = site.service.submit(site.shell(_NOTE, site.scratch, "ran", after=[first]))
        third = site.service.submit(site.shell(_NOTE, site.scratch, "ran", after=[second]))
        if end == "is canceled":
            first.cancel()
        else:
            site.open_gate()
        for job in second, third:
            assert (site.ended(job).state, job.info.cause, job.exit_code) == (State.FAILED, Cause.DEPENDENCY, None)
        assert site.output('ls "$1"', site.scratch).split() in ([], ["gate"])

    @clause("D13")
    def test_the_back_end_itself_keeps_back_the_follower_of_a_canceled_task(self, site: Site) -> None:
        site.needs("after", "hold")
        follower = site.elsewhere(
            "with open_service() as service:\n"
            "    tasks = service.submit_array(describe('true').replace(hold=True), range(3))\n"
            "    result = service.submit(describe('touch', sys.argv[1] + '/ran').replace(after=[tasks[1]])).id\n"
            "tasks.cancel()\n"
            "import os; print(json.dumps(result), flush=True); os._exit(0)",
            site.scratch,
        )
        assert site.output('sleep 4; ls "$1"', site.scratch) == ""
        assert site.ended(site.service.get_job(follower)).info.cause is Cause.DEPENDENCY

    @clause("D13")
    def test_a_predecessor_that_is_done_holds_nothing_back(self, site: Site) -> None:
        done, live = site.run(site.shell("true")), site.service.submit(site.gated())
        follower = site.service.submit(site.shell("true", after=[done, live]))
        assert follower.wait(1) is False
        assert follower.refresh().phase in (Phase.QUEUED, Phase.HELD)
        site.open_gate()
        assert site.ended(follower).state is State.DONE
