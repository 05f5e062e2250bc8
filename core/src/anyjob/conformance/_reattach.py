"""Jobs outlive their client."""

import pytest

import anyjob
from anyjob import State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site


class TestReattaching:
    @clause("A12", "A13")
    def test_a_job_outlives_the_process_that_submitted_it(self, site: Site) -> None:
        job_id = site.elsewhere(
            "with open_service() as service:\n"
            "    result = service.submit(describe('/bin/sh', '-c', 'sleep 1; echo late; exit 5')).id"
        )
        job = site.ended(site.service.get_job(job_id))
        assert (job.id, job.state, job.exit_code) == (job_id, State.FAILED, 5)
        assert job.description
        assert job.description.executable == "/bin/sh"
        assert not site.reads_output or job.stdout() == "late\n"

    @clause("A12", "A14")
    def test_another_process_can_cancel(self, site: Site) -> None:
        job = site.executing()
        states = site.elsewhere(
            "job = open_service().get_job(sys.argv[1]); result = [job.state]\n"
            "job.cancel(); job.wait(); result.append(job.state)",
            job.id or "",
        )
        assert states == [State.RUNNING, State.CANCELED]
        assert site.ended(job).state is State.CANCELED

    @clause("A12", "S3")
    def test_the_id_alone_gives_the_result(self, site: Site) -> None:
        job = site.run(site.shell("exit 7"))
        found = site.elsewhere("result = repr(anyjob.get_job(sys.argv[1]).info)", job.id or "")
        assert found == repr(job.info)

    @clause("A12")
    @needs_no_program
    def test_an_unknown_id_does_not_exist(self, site: Site) -> None:
        with pytest.raises(anyjob.DoesNotExist):
            site.service.get_job(f"[{site.service.url}]-[{site.target.adaptor.unused_id}]")

    @clause("A22")
    def test_arrays_and_jobs_are_found_from_another_process(self, site: Site) -> None:
        single = site.run(site.shell("true", name="single"))
        array = site.service.submit_array(site.shell("exit $ANYJOB_INDEX", name="sweep"), [0, 3], key="sweep-1")
        found = site.elsewhere(
            "service = open_service(); array = service.get_array(sys.argv[1]); array.wait()\n"
            "ids = lambda things: [thing.id for thing in things]\n"
            "result = [[job.exit_code for job in array], ids(service.list_jobs()),"
            " ids(service.list_jobs(name='single')), ids(service.list_jobs(state='failed')),"
            " ids(service.list_arrays(key='sweep-1'))]",
            array.id,
        )
        assert found[1:] == [[single.id, array[0].id, array[1].id], [single.id], [array[1].id], [array.id]]
        assert found[0][1] == 3
