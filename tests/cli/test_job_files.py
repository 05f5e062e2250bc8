from pathlib import Path

import pytest
from helpers import command_line

import anyjob

JDL = '[ Executable = "/bin/echo"; Arguments = "a b"; Epilogue = "/bin/true"; ]'


def test_flags_may_follow_a_job_file_and_override_it():
    Path("job.toml").write_text('executable = "sh"\narguments = ["-c", "echo $A$B"]\nenvironment = {A = 1, B = 2}')
    assert command_line("run", "job.toml", "--on", "local://", "-e", "B=3").stdout == "13\n"
    Path("job.toml").rename("job")
    assert command_line("run", "job", "--from", "toml").stdout == "12\n"


def test_what_follows_a_program_is_the_programs():
    assert command_line("run", "echo", "--from", "x", "--on", "y").stdout == "--from x --on y\n"
    assert command_line("run", "--", "./job.toml").returncode == 127


def test_a_misspelt_key_gets_its_file_and_the_right_key(invoke):
    Path("job.toml").write_text('executable = "true"\nwalltime = "1h"')
    assert "job.toml: there is no key 'walltime'. Did you mean 'wall_time'?" in invoke("submit", "job.toml").stderr


def test_what_cannot_be_carried_over_is_listed_until_it_is_ignored():
    Path("old.jdl").write_text(JDL)
    checked = command_line("convert", "--check", "old.jdl")
    assert (checked.returncode, "--ignore epilogue" in checked.stderr.lower()) == (1, True)
    assert command_line("run", "old.jdl").returncode == 125
    assert command_line("convert", "--check", "old.jdl", "--ignore", "EPILOGUE").returncode == 0
    assert command_line("run", "old.jdl", "--ignore", "epilogue").stdout == "a b\n"


@pytest.mark.parametrize("name", anyjob.formats())
def test_a_job_survives_each_format(invoke, name):
    job = anyjob.JobDescription("/bin/echo", arguments=["a b", "it's <&>"], environment={"V": '"1"'}, output="out")
    Path("job.toml").write_text(anyjob.dumps(job, "toml"))
    Path(f"copy.{name}").write_text(invoke("convert", "job.toml", "--to", name).stdout)
    copy = anyjob.load(f"copy.{name}")
    assert (copy.executable, copy.arguments, copy.environment) == (job.executable, job.arguments, job.environment)


def test_a_field_that_a_format_lacks_is_not_dropped_in_silence():
    job = anyjob.JobDescription("/bin/true", setup="module load x")
    with pytest.raises(anyjob.Untranslatable, match="setup"):
        anyjob.dumps(job, "jsdl")
    assert "module" not in anyjob.dumps(job, "jsdl", ignore="setup")


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("job.txt", b"", "does not say which format"),
        ("job.toml", b" " * (1 << 21), "1 MiB"),
        ("job.toml", b"", "executable"),
    ],
    ids=["suffix", "size", "empty"],
)
def test_a_file_that_is_no_job_is_refused(name, data, words):
    Path(name).write_bytes(data)
    with pytest.raises(anyjob.BadParameter, match=f"{name}: .*{words}"):
        anyjob.load(name)


def test_a_variable_that_cannot_be_read_is_not_dropped_in_silence_for_another(caplog):
    Path("old.jdl").write_text('[ Executable = "/bin/env"; Environment = {"A=1", "B=`date`"}; ]')
    assert anyjob.load("old.jdl", environment={"C": "3"}).environment == {"A": "1", "C": "3"}
    assert "as in B. That item is left out" in caplog.text


def test_a_field_can_be_ignored_under_its_flags_name():
    Path("job.toml").write_text('executable = "true"\nwall_time = "1h"')
    assert anyjob.load("job.toml", ignore="wall-time").wall_time is None


def test_a_batch_script_gets_told_what_will_not_work(invoke):
    Path("job.sh").write_text("#!/bin/sh\n#SBATCH --time=5\n")
    said = invoke("submit", "--dry-run", "job.sh", "--on", "hpc").stderr
    for words in "write ./job.sh", "chmod +x", "#SBATCH lines in job.sh are not read", "names no site":
        assert words in said
    Path("job.sh").write_text("#!/bin/sh\n#NOTE - nothing\n")
    Path("job.sh").chmod(0o700)
    assert invoke("submit", "--dry-run", "--", "./job.sh", "--on", "hpc").stderr == ""


def test_a_schedulers_flag_gets_ours(invoke):
    assert "--memory-per-node" in invoke("submit", "--mem=1G", "true").stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.jdl", 'Executable = "/bin/cat"; Arguments = "notes"; InputSandbox = {"data/notes"};'),
        ("job.xrsl", '&(executable="/bin/cat")(arguments="notes")(inputFiles=("notes" "data/notes"))'),
    ],
)
def test_a_sandbox_replaces_none_of_the_users_files(name, text):
    Path(name).write_text(text)
    Path("data").mkdir()
    Path("data/notes").write_text("for the job")
    Path("notes").write_text("mine")
    Path("profiles.toml").write_text('[here]\nurl = "local://"\nworking_directory = "scratch"')
    Path("job.toml").write_text(anyjob.dumps(anyjob.load(name), "toml"))
    for flags in [name, "--key", "one"], [name, "--key", "one"], ["job.toml"], [name, "--on", "here"]:
        assert command_line("run", *flags).stdout == "for the job"
    assert Path("notes").read_text() == "mine"
    assert len(list(Path("scratch").glob("anyjob-sandbox-*/notes"))) == 1
    assert "sandbox}}" not in anyjob.dumps(anyjob.load(name), "jsdl", ignore=["stage_in", "native"])


def test_only_equal_jobs_share_a_sandbox():
    Path("input").touch()
    fields = {"working_directory": "{{anyjob.sandbox}}", "stage_in": ["input"], "output": "result"}
    one, two = (anyjob.JobDescription("printenv", arguments=["N"], environment={"N": n}, **fields) for n in (1, 2))
    with anyjob.Service("local://") as service:
        jobs = [service.submit(one, key="one"), service.submit(two)]
        assert anyjob.wait(jobs, 60)
        assert [job.stdout() for job in jobs] == ["1\n", "2\n"]
        assert service.submit(anyjob.JobDescription(**dict(reversed(one.given.items()))), key="one") == jobs[0]
