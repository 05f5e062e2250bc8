"""Faults between the adaptor and its back end change no job's story."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import pytest

import anyjob
from anyjob import State
from anyjob.adaptor import Absent
from anyjob.conformance._marks import clause
from anyjob.conformance._site import Site
from anyjob.conformance._wire import never_submitted


class TestFaults:
    @clause("A8", "S9", "G4")
    @pytest.mark.parametrize("fault", ["outage", "garbage"])
    def test_a_failed_query_ends_no_job(self, site: Site, fault: str) -> None:
        running = site.executing()
        with site.another_service(absence_grace="1s", poll_interval="1s") as watcher:
            job, wire = watcher.get_job(running.id or ""), site.wire(watcher)
            with wire.tapped(wire.garbage if fault == "garbage" else wire.silence):
                assert job.wait(6) is False, f"expected a job that is stale at worst, got {job}"
            running.cancel()
            assert site.ended(job).state is State.CANCELED

    @clause("A6", "A11", "G2")
    @pytest.mark.parametrize("lost", range(4))
    def test_a_lost_reply_never_runs_a_job_twice(self, site: Site, lost: int) -> None:
        description = site.shell('echo ran >>"$1/tally"', site.scratch)
        job, calls = None, count()

        def lose(name: str, call: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
            reply = call()
            return wire.silence(name, call, arguments) if next(calls) == lost else reply

        with site.another_service() as service:
            with suppress(anyjob.SubmissionInDoubt), (wire := site.wire(service)).tapped(lose):
                job = service.submit(description)
            assert job is None or site.ended(job).state is State.DONE
        runs = site.output('sleep 1; cat "$1/tally"; true', site.scratch).split()
        assert runs == ["ran"] or (job is None and not runs)

    @clause("A8", "S5", "S10")
    def test_a_vanished_job_is_absent_and_harms_no_other(self, site: Site) -> None:
        live = site.executing()._entry.ref()
        vanished, engine = never_submitted(live, site.target.adaptor.unused_id), site.service._engine
        with engine.calling():
            gone, other = engine.backend.call_each("status", [vanished, live])
        assert isinstance(gone, Absent), f"expected Absent for a job that the back end does not know, got {gone}"
        assert gone.outcome is None or gone.outcome.cause is not None
        assert not isinstance(other, Absent)

    @clause("G6", "S5")
    def test_a_result_waits_for_a_client_that_is_away(self, site: Site) -> None:
        program = "result = open_service().submit(describe('/bin/sh', '-c', sys.argv[1], 'sh', sys.argv[2])).id"
        job_id = site.elsewhere(
            program, 'until [ -e "$1/gate" ]; do sleep 0.1; done; : >"$1/over"; exit 9', site.scratch
        )
        site.open_gate()
        site.output('until [ -e "$1/over" ]; do sleep 0.1; done; sleep 1', site.scratch)
        assert site.ended(site.service.get_job(job_id)).exit_code == 9
