"""Controls reach the whole job."""

import time
from collections.abc import Callable
from datetime import timedelta

import pytest

import anyjob
from anyjob import Capability, Cause, Phase, State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site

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
        # Some back ends report the cancel while a process that ignores SIGTERM still has a moment's grace.
        assert any(site.output(_STILL_BEATING, site.scratch) == "" for _ in range(5))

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

    @clause("A17", "S4")
    def test_a_held_job_waits_for_its_release(self, site: Site) -> None:
        site.needs(Capability.HOLD)
        job = site.service.submit(site.shell("true", hold=True))
        assert job.wait(1.5) is False
        assert (job.refresh().state, job.info.phase) == (State.RUNNING, Phase.HELD)
        assert job.info.held_by in ("user", None)
        job.hold()  # Holding it again is no error.
        job.release()
        assert site.ended(job).state is State.DONE

    @clause("A17")
    def test_one_waiting_task_can_be_held(self, site: Site) -> None:
        site.needs(Capability.HOLD, Capability.SLOT_LIMIT)
        first, second, third = jobs = site.service.submit_array(site.gated(), range(3), slot_limit=1)
        site.until(lambda: first.refresh().phase is Phase.EXECUTING, f"{first} to start")
        with pytest.raises(anyjob.IncorrectState):
            first.hold()
        try:
            second.hold()
        except anyjob.NotSupported:
            pytest.skip(f"{site.service.url} holds only whole arrays")
        site.open_gate()
        assert (site.ended(third).state, second.refresh().phase) == (State.DONE, Phase.HELD)
        jobs.release()
        assert site.ended(second).state is State.DONE

    @clause("A18")
    def test_a_signal_arrives_once_and_harms_nothing_else(self, site: Site) -> None:
        site.needs(Capability.SIGNAL, Capability.OUTPUT)
        job = site.executing("trap 'echo got it; sleep 1; exit 0' USR1")
        job.signal("USR1")
        assert (site.ended(job).state, job.stdout()) == (State.DONE, "ready\ngot it\n")

    @clause("A19")
    def test_info_shows_what_alter_was_granted(self, site: Site) -> None:
        site.needs(Capability.ALTER)
        description = site.shell("true", hold=True, wall_time="9m", priority=-1)
        changed, other = site.service.submit_array(description, [1, 2])
        try:
            changed.alter(wall_time="5m", priority=-3)
        except anyjob.NotSupported:  # Some back ends alter only whole arrays.
            (changed := site.service.submit(description)).alter(wall_time="5m", priority=-3)
        assert (changed.info.wall_time, changed.info.priority) == (timedelta(minutes=5), -3)
        assert (other.refresh().wall_time, other.info.priority) == (timedelta(minutes=9), -1)

    @clause("A20", "S8")
    def test_a_requeued_job_is_the_same_job_and_its_last_attempt_counts(self, site: Site) -> None:
        site.needs(Capability.REQUEUE)
        script = 'mkdir "$1/once" 2>/dev/null || { echo again; exit 7; }; trap "exit 0" TERM'
        job = site.executing(script, site.scratch, rerunnable=True)
        job_id = job.id
        job.requeue()
        assert job.wait(3 * site.target.patience)
        assert (job.id, job.exit_code, job.info.attempts) == (job_id, 7, 2)
        assert not site.reads_output or job.stdout() == "again\n"

    @clause("A3")
    def test_what_the_site_forbids_is_denied(self, site: Site) -> None:
        if not site.target.forbidden:
            pytest.skip(f"{site.service.url} forbids nothing")
        job = site.executing(rerunnable=True)
        for capability in site.target.forbidden:
            with pytest.raises(anyjob.PermissionDenied):
                getattr(job, capability.name.lower())()
        assert job.refresh().phase is Phase.EXECUTING

    @clause("A3")
    @needs_no_program
    def test_undeclared_operations_are_refused(self, site: Site) -> None:
        job = site.service.create_job(site.shell("true"))
        operations: dict[Capability, Callable[[], object]] = {
            Capability.SUSPEND: job.suspend,
            Capability.HOLD: job.hold,
            Capability.REQUEUE: job.requeue,
            Capability.SIGNAL: lambda: job.signal("USR1"),
            Capability.ALTER: lambda: job.alter(priority=-1),
            Capability.OUTPUT: job.stdout,
            Capability.STAGING: job.fetch,
            Capability.RENDER: lambda: site.service.render(site.shell("true")),
            Capability.MONITOR: site.service.monitor.queues,
            Capability.RESERVATIONS: site.service.reservations.list,
        }
        if not (undeclared := operations.keys() - site.service.capabilities):
            pytest.skip(f"{site.service.url} declares every operation")
        for capability in undeclared:
            with pytest.raises(anyjob.NotSupported):
                operations[capability]()

    @clause("A18")
    def test_a_sigterm_of_our_own_is_no_cancel(self, site: Site) -> None:
        site.needs(Capability.SIGNAL)
        job = site.executing("trap 'exit 3' TERM")
        job.signal("TERM")
        assert (site.ended(job).state, job.exit_code) == (State.FAILED, 3)
