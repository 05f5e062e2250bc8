"""Controls reach the whole job."""

import time

import pytest

import anyjob
from anyjob import Capability, Cause, Phase, State
from anyjob.conformance._harness import Site, clause

# A child, a grandchild with no parent, and one that ignores SIGTERM: each adds to a file while it lives.
_FAMILY = """
beat() { for n in $(seq 3000); do echo >>"$1"; sleep 0.1; done; }
beat "$1/child" &
(beat "$1/orphan" &)
(trap '' TERM; beat "$1/stubborn") &
until [ -s "$1/child" ] && [ -s "$1/orphan" ] && [ -s "$1/stubborn" ]; do sleep 0.1; done
"""
_STILL_BEATING = 'before=$(wc -l "$1"/*); sleep 1; [ "$before" = "$(wc -l "$1"/*)" ] || echo yes'


class TestControl:
    @clause("A14", "S13")
    def test_cancel_ends_the_whole_process_tree(self, site: Site) -> None:
        job = site.executing(_FAMILY, site.scratch)
        job.cancel()
        assert (site.ended(job).state, job.info.cause) == (State.CANCELED, Cause.CANCELED_BY_USER)
        assert site.output(_STILL_BEATING, site.scratch) == ""

    @clause("S13")
    def test_a_canceled_job_that_exits_cleanly_is_canceled(self, site: Site) -> None:
        job = site.executing("trap 'exit 0' TERM")
        job.cancel()
        assert site.ended(job).state is State.CANCELED

    @clause("S13")
    def test_cancel_straight_after_submit(self, site: Site) -> None:
        job = site.service.submit(site.shell("sleep 300"))
        job.cancel()
        assert site.ended(job).state is State.CANCELED

    @clause("S3", "S13")
    def test_a_late_cancel_changes_nothing(self, site: Site) -> None:
        job = site.run(site.shell("exit 3"))
        job.cancel()
        assert (job.refresh().state, job.exit_code) == (State.FAILED, 3)

    @clause("A15")
    def test_suspend_and_resume(self, site: Site) -> None:
        site.needs(Capability.SUSPEND)
        job = site.executing(_FAMILY, site.scratch)
        with pytest.raises(anyjob.IncorrectState):
            job.resume()
        job.suspend()
        site.until(lambda: job.refresh().state is State.SUSPENDED, f"{job} to be suspended")
        time.sleep(0.3)
        assert site.output(_STILL_BEATING, site.scratch) == ""
        job.resume()
        site.until(lambda: job.refresh().phase is Phase.EXECUTING, f"{job} to go on")
        assert site.output(_STILL_BEATING, site.scratch) == "yes\n"

    @clause("A14", "A15")
    def test_a_suspended_job_can_be_canceled(self, site: Site) -> None:
        site.needs(Capability.SUSPEND)
        job = site.executing()
        job.suspend()
        job.cancel()
        assert site.ended(job).state is State.CANCELED

    @clause("A3")
    def test_undeclared_controls_are_refused(self, site: Site) -> None:
        if Capability.SUSPEND in site.service.capabilities:
            pytest.skip(f"{site.service.url} declares every control")
        with pytest.raises(anyjob.NotSupported):
            site.executing().suspend()
