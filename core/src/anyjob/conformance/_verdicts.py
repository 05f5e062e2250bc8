"""A job's end is reported as it was."""

import signal
from itertools import pairwise

import pytest

import anyjob
from anyjob import Cause, JobInfo, State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site


class TestVerdicts:
    @clause("S5", "S7", "A12", "G1")
    @needs_no_program
    def test_success(self, site: Site) -> None:
        job = site.run(site.shell("exit 0"))
        assert (job.state, job.info.cause, job.info.phase) == (State.DONE, None, None)
        assert job.exit_code in (0, None)
        assert job.id == f"[{site.service.url}]-[{job.native_id}]"
        table = site.target.adaptor.states()
        if job.state_detail or not site.target.forgets:
            assert job.state_detail.model == table.model
            assert table.match(job.state_detail.value, job.info.native)

    @clause("S6")
    @pytest.mark.parametrize("code", [1, 3, 99, 100, 127, 137, 255])
    def test_non_zero_exit_is_failed(self, site: Site, code: int) -> None:
        job = site.run(site.shell(f"exit {code}"))
        assert (job.state, job.info.cause) == (State.FAILED, Cause.EXIT_CODE)
        assert (job.exit_code, job.info.signal, job.info.retryable) == (code, None, False)
        with pytest.raises(anyjob.JobFailed, match=f"exit code {code}"):
            job.check()

    @clause("S6")
    @pytest.mark.parametrize("name", ["KILL", "TERM", "INT", "SEGV"])
    def test_death_by_signal_is_failed(self, site: Site, name: str) -> None:
        job = site.run(site.shell(f"ulimit -c 0; kill -s {name} $$; sleep 5"))
        if site.failed(job, Cause.SIGNAL):
            assert (job.exit_code, job.info.signal) == (None, signal.Signals[f"SIG{name}"])

    @clause("S2", "S3", "S4", "S14")
    @needs_no_program
    def test_observers_see_legal_moves(self, site: Site) -> None:
        job = site.service.create_job(site.shell("sleep 1"))
        seen: list[JobInfo] = [job.info]
        job.on_change(lambda _, info: seen.append(info))
        assert (job.state, job.id, job.state_detail) == (State.NEW, None, "")
        job.run()
        assert job.info.state is not State.NEW
        final = site.ended(job).info
        assert [seen[1].state, seen[-1]] == [State.RUNNING, final]
        for before, after in pairwise(info.state for info in seen):
            assert after is before or after in anyjob.TRANSITIONS[before]
        job.cancel()
        assert job.refresh() == final

    @clause("A13", "G5")
    def test_a_timeout_leaves_the_job_alone(self, site: Site) -> None:
        job = site.executing()
        assert job.wait(0.2) is False
        assert job.refresh().state is State.RUNNING
