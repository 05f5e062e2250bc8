"""A job gets what it asks for, or is refused."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

import anyjob
from anyjob import NO_LIMIT, Capability, Cause, State
from anyjob.adaptor import parse_duration
from anyjob.conformance._launch import SAMPLES
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site


class TestResources:
    @clause("D10", "S8")
    def test_the_time_limit_is_the_cause(self, site: Site) -> None:
        limit = site.target.shortest_limit
        job = site.service.submit(site.shell("trap 'exit 0' TERM; sleep 900 & wait", wall_time=limit))
        assert job.wait(parse_duration(limit).total_seconds() + site.target.patience)
        site.failed(job, Cause.TIME_LIMIT)

    @clause("D9")
    @pytest.mark.parametrize("hours", [24, 30])
    def test_a_long_limit_is_granted_as_asked(self, site: Site, hours: int) -> None:
        job = site.service.submit(site.shell("true", wall_time=f"{hours}h", hold=True))
        site.until(lambda: job.refresh().wall_time, f"{job} to show its limit")
        assert job.info.wall_time == timedelta(hours=hours)

    @clause("D10")
    def test_a_job_does_not_start_before_its_time(self, site: Site) -> None:
        start = datetime.now(UTC) + timedelta(seconds=3)
        assert int(site.output("date +%s", start_time=start)) >= int(start.timestamp())

    @clause("D14")
    def test_several_processes_need_a_category(self, site: Site) -> None:
        with pytest.raises(anyjob.BadParameter, match="category"):
            site.service.submit(site.shell("true", processes=2))
        assert site.output("echo $ANYJOB_PROCESSES", processes=2, category="self") == "2\n"
        assert 1 <= int(site.output("echo $ANYJOB_PROCESSES", processes=(1, 3), category="self")) <= 3

    @clause("D14")
    def test_openmp_is_told_its_threads(self, site: Site) -> None:
        assert site.output("echo $OMP_NUM_THREADS", threads_per_process=2, category="openmp") == "2\n"

    @clause("D15", "A23")
    def test_a_job_runs_on_its_candidate_machine(self, site: Site) -> None:
        site.needs(Capability.MONITOR, "candidate_machines")
        machine = next(machine for machine in site.service.monitor.machines() if machine.available)
        wishes: dict[str, Any] = {"candidate_machines": [machine.name], "os": machine.os, "arch": machine.arch}
        if site.target.forgets:  # It tells only while the job runs.
            assert site.executing(**wishes).info.machines == (machine.name,)
        else:
            job = site.run(site.shell("true", **wishes))
            assert (job.state, job.info.machines) == (State.DONE, (machine.name,))

    @clause("D15")
    @pytest.mark.parametrize("field", ["candidate_machines", "os", "arch"])
    def test_a_job_that_no_machine_fits_is_refused(self, site: Site, field: str) -> None:
        with pytest.raises(anyjob.BadParameter, match="abacus"):
            site.service.submit(site.shell("true", **{field: "abacus"}))

    @clause("D16")
    @needs_no_program
    def test_render_submits_nothing_and_other_adaptors_options_do_no_harm(self, site: Site) -> None:
        site.needs(Capability.RENDER)
        description = site.shell("some-telling-word").replace(native={"somebody-elses": {"option": 1}})
        assert "some-telling-word" in site.service.render(description)
        assert site.service.list_jobs() == []

    @clause("D10")
    @pytest.mark.parametrize(
        "field", ["queue", "project", "reservation", "wall_time", "memory_per_node", "gpus_per_node"]
    )
    @needs_no_program
    def test_a_declared_field_changes_what_is_submitted(self, site: Site, field: str) -> None:
        site.needs(Capability.RENDER, field)
        renderings = [site.service.render(site.shell("true", **fields)) for fields in ({}, {field: SAMPLES[field]})]
        plain, changed = (re.sub(r"\w{16}-[0-9]+", "TOKEN", text) for text in renderings)
        assert changed != plain, f"{field} is declared, and makes no difference"

    @clause("A23")
    def test_monitoring(self, site: Site) -> None:
        site.needs(Capability.MONITOR)
        assert {"mpi", "openmp", "self"} <= set(site.service.monitor.categories())
        for queue in site.service.monitor.queues():
            assert queue.max_wall_time in (None, NO_LIMIT) or isinstance(queue.max_wall_time, timedelta)
            assert queue.max_slots in (None, NO_LIMIT) or isinstance(queue.max_slots, int)
        if "machines" in site.target.lacks:
            with pytest.raises(anyjob.NotSupported):
                site.service.monitor.machines()
        else:
            assert any(machine.cores and machine.memory for machine in site.service.monitor.machines())

    @clause("A24")
    def test_a_reservation_is_made_listed_and_ended(self, site: Site) -> None:
        site.needs(Capability.RESERVATIONS)
        reservations = site.service.reservations
        assert all(reservation.name for reservation in reservations.list())
        if not site.target.may_reserve:
            return
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=30)
        made = reservations.request(start_time=start, duration="5m", slots=1)
        try:
            assert (made.start_time, made.end_time) == (start, start + timedelta(minutes=5))
        finally:
            reservations.terminate(made)
        assert made.name not in [reservation.name for reservation in reservations.list()]
