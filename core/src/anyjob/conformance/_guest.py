"""The library lives inside other people's programs, and outages come and go."""

from concurrent.futures import ThreadPoolExecutor

from anyjob import State
from anyjob.conformance._marks import clause
from anyjob.conformance._site import Site

_FORK = """
import os
service = open_service()
before = service.submit(describe("/bin/sh", "-c", "sleep 1; exit 3"))
if (child := os.fork()) == 0:
    job = service.submit(describe("/bin/sh", "-c", "exit 4"))
    anyjob.wait([before, job])
    sys.exit(before.exit_code * 10 + job.exit_code)
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
after = service.submit(describe("/bin/sh", "-c", "exit 5"))
anyjob.wait([before, after])
result = [status, before.exit_code, after.exit_code]
"""
_LEAKS = """
import os, signal, threading
def holdings():
    try:
        children = bool(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        children = False
    handlers = [repr(signal.getsignal(number)) for number in signal.valid_signals()]
    return [len(os.listdir("/dev/fd")), threading.active_count(), children, handlers]
before = holdings()
with open_service() as service:
    service.submit(describe("true")).wait()
    live = service.submit(describe("sleep", "2"))
    during = holdings()
result = [before, during, holdings()]
"""
_OUTAGE = """
service = open_service()
kind = type(service._engine.backend.adaptor)
real, asked = kind.status, []
def status(self, jobs):
    asked.append(1)
    if len(asked) == 1:
        return [anyjob.adaptor.Absent()] * len(jobs)
    if len(asked) < 4:
        raise anyjob.TryLater("an outage")
    return real(self, jobs)
kind.status = status
import threading
job, seen, told = service.create_job(describe("/bin/sh", "-c", "sleep 1; exit 3")), [], threading.Event()
job.on_change(lambda _, info: (seen.append(info.stale), info.state.final and told.set()))
job.run()
job.wait()
told.wait()
result = [job.exit_code, any(seen), job.info.stale]
"""


class TestLivingInAProgram:
    @clause("G7")
    def test_threads_share_a_service(self, site: Site) -> None:
        with ThreadPoolExecutor(8) as pool:
            jobs = list(pool.map(lambda code: site.run(site.shell(f"exit {code}")), range(1, 17)))
        assert [job.exit_code for job in jobs] == list(range(1, 17))

    @clause("G7")
    def test_parent_and_child_both_go_on_after_a_fork(self, site: Site) -> None:
        assert site.elsewhere(_FORK) == [34, 3, 5]

    @clause("G7")
    def test_nothing_is_left_behind_and_no_signal_handler_is_set(self, site: Site) -> None:
        before, during, after = site.elsewhere(_LEAKS)
        assert after == before
        assert during[-1] == before[-1]

    @clause("G7", "A13")
    def test_a_program_exits_while_its_job_runs(self, site: Site) -> None:
        job = site.service.get_job(site.elsewhere("result = open_service().submit(describe('sleep', '900')).id"))
        assert job.state is State.RUNNING
        job.cancel()

    @clause("G1", "G4", "S9", "S10")
    def test_a_missed_listing_and_an_outage_change_no_result(self, site: Site) -> None:
        assert site.elsewhere(_OUTAGE) == [3, True, False]
