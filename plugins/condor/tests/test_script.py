"""The part of a job's script that is HTCondor's. No server is needed: the tests stand in for its starter."""

import select
import subprocess

import pytest

from anyjob_condor.access_point import library


@pytest.fixture
def start(tmp_path):
    def started(program, **streams):
        script = f"anyjob_settings() {{ :; }}; anyjob_environment() {{ :; }}\n{library('job.bash')}{program}\n"
        (tmp_path / "script").write_text(script)
        return subprocess.Popen(["bash", "script", "0", "box"], cwd=tmp_path, **streams)

    return started


@pytest.mark.parametrize(("stream", "descriptor"), [("stdout", 1), ("stderr", 2)])
def test_a_job_lasts_until_its_streamed_output_has_been_taken(start, stream, descriptor):
    with start(f"echo last words >&{descriptor}; exit 3", **{stream: subprocess.PIPE}) as job:
        pipe = getattr(job, stream)
        select.select([pipe], [], [])
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(0.5)
        assert (pipe.read(), job.wait()) == (b"last words\n", 3)


def test_neither_a_file_nor_a_process_left_behind_keeps_a_job_from_ending(start, tmp_path):
    with open(tmp_path / "out", "w") as file, start("echo 1; yes >&2 &", stdout=file, stderr=subprocess.PIPE) as job:
        job.communicate(timeout=60)
    assert (job.returncode, (tmp_path / "out").read_text()) == (0, "1\n")
