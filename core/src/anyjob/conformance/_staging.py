"""Files travel whole, in both directions."""

import random
from pathlib import Path

import pytest

from anyjob import INDEX, Capability, Cause, JobInfo, Phase, State
from anyjob.conformance._launch import AWKWARD_NAME
from anyjob.conformance._marks import clause
from anyjob.conformance._site import Site


def _contents(directory: Path) -> dict[Path, tuple[bytes | None, int]]:
    """Each file's bytes, and whether its owner may run it and others may read it."""
    return {
        path.relative_to(directory): (path.read_bytes() if path.is_file() else None, path.stat().st_mode & 0o104)
        for path in directory.rglob("*")
    }


class TestStaging:
    @pytest.fixture(autouse=True)
    def _stages(self, site: Site) -> None:
        site.needs(Capability.STAGING)

    @clause("D17")
    def test_a_staged_program_is_made_executable(self, site: Site) -> None:
        Path("program").write_text("#!/bin/sh\n")
        assert site.run(site.describe("./run me", stage_in=[("program", "run me")])).state is State.DONE

    @clause("D17", "S8")
    def test_a_directory_goes_there_and_back(self, site: Site) -> None:
        Path("tree/empty").mkdir(parents=True)
        Path("tree", AWKWARD_NAME).write_bytes(random.Random(1).randbytes(9_000_000))
        for name, mode in ("program", 0o755), ("secret", 0o600), ("nothing", 0o644):
            Path("tree", name).write_text("" if name == "nothing" else '#!/bin/sh\ncp -Rp "$1" "$2"\n')
            Path("tree", name).chmod(mode)
        staging = {"stage_in": ["tree"], "stage_out": [("copy", "back/here")], "working_directory": site.scratch}
        job = site.service.create_job(site.describe("tree/program", arguments=["tree", "copy"], **staging))
        seen: list[JobInfo] = []
        job.on_change(lambda _, info: seen.append(info))
        job.run()
        assert site.ended(job).state is State.DONE
        assert _contents(Path("back/here")) == _contents(Path("tree"))
        assert (seen[0].phase, seen[-2].phase) == (Phase.STAGING_IN, Phase.STAGING_OUT)

    @clause("D17")
    def test_each_task_has_files_of_its_own(self, site: Site) -> None:
        for name in "shared", "in1", "in2":
            Path(name).write_text(f"{name} ")
        staging = {
            "stage_in": ["shared", f"in{INDEX}"],
            "stage_out": [f"out{INDEX}"],
            "working_directory": site.scratch,
        }
        jobs = site.service.submit_array(site.shell("cat shared in$1 >out$1", INDEX, **staging), [1, 2])
        assert jobs.wait(site.target.patience)
        assert [Path(name).read_text() for name in ("out1", "out2")] == ["shared in1 ", "shared in2 "]

    @clause("D17")
    def test_a_missing_input_keeps_the_job_from_running(self, site: Site) -> None:
        job = site.run(site.shell(": >ran", stage_in=["no-such-input"], working_directory=site.scratch))
        assert (job.state, job.info.cause) == (State.FAILED, Cause.STAGING)
        assert "no-such-input" in job.info.message
        assert site.output('ls "$1"', site.scratch) == ""

    @clause("D17")
    def test_a_missing_output_fails_the_job_and_the_others_still_arrive(self, site: Site) -> None:
        Path("lost").write_text("from before")
        job = site.run(site.shell("echo 1 >made", stage_out=["lost", "made"], working_directory=site.scratch))
        assert (job.state, job.info.cause) == (State.FAILED, Cause.STAGING)
        assert (Path("lost").read_text(), Path("made").read_text()) == ("from before", "1\n")

    @clause("D17")
    def test_a_failed_job_keeps_its_own_cause(self, site: Site) -> None:
        job = site.run(site.shell("echo 1 >log; exit 3", stage_out=["result", "log"], working_directory=site.scratch))
        assert (job.info.cause, job.exit_code, Path("log").read_text()) == (Cause.EXIT_CODE, 3, "1\n")

    @clause("D17", "A13")
    def test_another_process_fetches_the_output(self, site: Site) -> None:
        site.needs("stage_out", Capability.STAGING)
        job_id = site.elsewhere(
            "script = 'until [ -e \"$0/gate\" ]; do sleep 0.1; done; echo 1 >result'\n"
            "job = describe('/bin/sh', '-c', script, sys.argv[1])\n"
            "result = open_service().submit(job.replace(working_directory=sys.argv[1], stage_out=['result'])).id",
            site.scratch,
        )
        site.open_gate()
        job = site.ended(site.service.get_job(job_id))
        job.fetch("elsewhere")
        assert job.state is State.DONE
        assert Path("result").read_text() == Path("elsewhere/result").read_text() == "1\n"

    @clause("D17")
    def test_links_are_followed_and_private_files_stay_private(self, site: Site) -> None:
        site.output('cd "$1"; mkdir in; echo old >real; chmod 600 real; ln -s ../real in/data', site.scratch)
        Path("data").write_text("new")
        Path("kept").touch(0o600)
        Path("link").symlink_to("kept")
        staging = {"stage_in": [("data", "in/")], "stage_out": [("made", "link")], "working_directory": site.scratch}
        script = 'cat "$1/real" >made; chmod 644 made; ls -l "$1/real"'
        assert site.output(script, site.scratch, **staging).startswith("-rw-------")
        assert (Path("kept").read_text(), Path("kept").stat().st_mode & 0o777) == ("new", 0o600)

    @clause("D17")
    def test_a_broken_link_is_not_left_out_in_silence(self, site: Site) -> None:
        script = "mkdir out; ln -s nowhere out/a; echo 1 >out/b"
        job = site.run(site.shell(script, stage_out=["out"], working_directory=site.scratch))
        assert (job.info.cause, Path("out/b").read_text()) == (Cause.STAGING, "1\n")
