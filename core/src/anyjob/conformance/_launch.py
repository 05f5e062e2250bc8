"""A job gets exactly what its description says."""

import os
from typing import Any

import pytest

import anyjob
from anyjob import Capability, Cause, State
from anyjob.conformance._marks import clause, needs_no_program
from anyjob.conformance._site import Site

AWKWARD = [
    "",
    "a b",
    " lead and trail ",
    "it's",
    'say "so"',
    "$HOME `id` $(id) ${x}",
    "!! !1",
    "100% %j %a %%",
    "a,b=c;d&e|f<g>h",
    "one\ntwo\r\n\n",
    "\n#SBATCH --hold\n#PBS -h\n#$ -h\n#BSUB -H",
    "back\\slash \\\\ \\n\\",
    "* ? [a] ~ {a,b}",
    "-n",
    "é 日本語 🙂",
]
AWKWARD_NAME = 'it\'s "a" $x !1 %j, é\n#SBATCH --hold'
SAMPLES: dict[str, Any] = {
    "environment": {"A": "1"},
    "setup": ["true"],
    "working_directory": "/",
    "input": "/dev/null",
    "output": "/dev/null",
    "error": "/dev/null",
    "name": "x",
    "queue": "x",
    "project": "x",
    "priority": -1,
    "hold": True,
    "rerunnable": True,
    "start_time": "2000-01-01T00:00",
    "after": ["[x://]-[1]"],
    "reservation": "x",
    "wall_time": "1h",
    "nodes": 2,
    "processes": 2,
    "threads_per_process": 2,
    "memory_per_node": "1GiB",
    "gpus_per_node": 1,
    "resources": {"x": 1},
    "candidate_machines": ["x"],
    "os": "x",
    "arch": "x",
    "stage_in": ["x"],
    "stage_out": ["x"],
}


class TestLaunch:
    @clause("D2")
    def test_arguments_arrive_unchanged(self, site: Site) -> None:
        assert site.output("printf '<%s>' \"$@\"", *AWKWARD) == "".join(f"<{text}>" for text in AWKWARD)

    @clause("D2", "D6")
    def test_variables_arrive_unchanged(self, site: Site) -> None:
        variables = {f"V{number}": text for number, text in enumerate(AWKWARD)}
        script = "printf '<%s>' " + " ".join(f'"${{{name}?}}"' for name in variables)
        assert site.output(script, environment=variables) == "".join(f"<{text}>" for text in AWKWARD)

    @clause("D2", "D4", "D5")
    def test_paths_arrive_unchanged(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        directory = f"{site.scratch}/{AWKWARD_NAME}"
        site.output('mkdir "$1" && echo fed >"$1/$2"', directory, AWKWARD_NAME)
        files = {"input": AWKWARD_NAME, "output": f"new/{AWKWARD_NAME}", "error": f"{directory}/err/{AWKWARD_NAME}"}
        where = 'printf "%s\\n" "$1"' if site.target.scratch else "pwd"  # A sandbox has a name of its own.
        job = site.run(site.shell(f"{where}; cat; echo oops >&2", directory, working_directory=directory, **files))
        assert (job.state, job.stdout(), job.stderr()) == (State.DONE, f"{directory}\nfed\n", "oops\n")
        assert site.output('cat "$1/new/$2" "$1/err/$2"', directory, AWKWARD_NAME) == f"{directory}\nfed\noops\n"

    @clause("D2")
    @needs_no_program
    def test_a_name_adds_no_directive(self, site: Site) -> None:
        try:
            job = site.run(site.shell("true", name=AWKWARD_NAME))
        except anyjob.BadParameter as error:
            if "name" not in str(error):
                raise
        else:
            assert job.state is State.DONE

    @clause("D3")
    def test_a_bare_executable_is_found_on_the_path(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        assert site.run(site.describe("printf", arguments=["%s", "$0"])).stdout() == "$0"

    @clause("D3", "D4")
    def test_a_relative_executable_is_found_in_the_working_directory(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        site.output('echo "echo found" >"$1/a b"; chmod +x "$1/a b"', site.scratch)
        assert site.run(site.describe("./a b", working_directory=site.scratch)).stdout() == "found\n"

    @clause("D5")
    def test_output_is_kept_apart(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        job = site.run(site.shell("printf 'out\\377'; printf err >&2; cat; exit 4"))
        assert (job.stdout(), job.stderr()) == ("out\ufffd", "err")
        assert sorted(job.follow()) == [("stderr", b"err"), ("stdout", b"out\xff")]

    @clause("D5")
    def test_a_silent_job_has_empty_output(self, site: Site) -> None:
        site.needs(Capability.OUTPUT)
        job = site.run(site.shell("true"))
        assert (job.stdout(), job.stderr()) == ("", "")

    @clause("D5")
    def test_large_output_is_whole(self, site: Site) -> None:
        text = site.output("awk 'BEGIN { for (i = 0; i < 900000; i++) print i }'")
        assert text == "".join(f"{number}\n" for number in range(900_000))

    @clause("D5")
    def test_one_file_takes_both_streams_and_starts_empty(self, site: Site) -> None:
        path = f"{site.scratch}/both"
        site.output('echo "an earlier, longer text" >"$1"', path)
        assert site.output("echo 1; echo 2 >&2; echo 3", output=path, error=path) == "1\n2\n3\n"

    @clause("D2", "D6")
    @pytest.mark.parametrize("more", [{}, {"setup": ["true"]}], ids=["alone", "after setup"])
    def test_variables_that_mean_something_to_a_wrapper_arrive_too(self, site: Site, more: dict[str, Any]) -> None:
        site.needs(Capability.OUTPUT)
        variables = {"UID": "7", "OPTIND": "a[$(exit)]", "SECONDS": "1h", "IFS": "5", "PERL5OPT": "-Mno::such"}
        job = site.run(site.describe("printenv", arguments=list(variables), environment=variables, **more))
        assert job.stdout().splitlines() == list(variables.values())

    @clause("D6")
    def test_variables_are_on_no_command_line(self, site: Site) -> None:
        script = 'ps -A -ww -o args= | while read -r line; do case $line in *"$SECRET"*) echo "$line";; esac; done'
        assert site.output(script, environment={"SECRET": os.urandom(8).hex()}) == ""

    @clause("D7")
    def test_setup_lines_run_first(self, site: Site) -> None:
        setup = ['export FROM_SETUP="$GIVEN too"', "export GIVEN=overwritten", "echo set up"]
        output = site.output('echo "$GIVEN, $FROM_SETUP"', setup=setup, environment={"GIVEN": "this"})
        assert output == "set up\nthis, this too\n"

    @clause("D7", "D8")
    @pytest.mark.parametrize("line", ["false", "no-such-command", "exit 0", "false\ntrue", "if then"])
    def test_a_failing_setup_line_is_a_start_failure(self, site: Site, line: str) -> None:
        job = site.run(site.shell("echo ran", setup=["true", line]))
        assert (job.state, job.info.cause, job.exit_code) == (State.FAILED, Cause.START_FAILURE, None)
        assert not site.reads_output or "ran" not in job.stdout()

    @clause("D8")
    @pytest.mark.parametrize("field", ["executable", "working_directory", "input", "output"])
    def test_a_missing_path_is_a_start_failure(self, site: Site, field: str) -> None:
        path = "/dev/null/no-such-thing" if field == "output" else "/no/such-thing"
        description = site.describe(path) if field == "executable" else site.shell("true", **{field: path})
        try:
            job = site.run(description)
        except anyjob.BadParameter as error:
            message = str(error)
        else:
            if not site.failed(job, Cause.START_FAILURE):
                return
            assert job.exit_code is None
            message = job.info.message
        assert "such-thing" in message

    @clause("D10")
    @needs_no_program
    def test_undeclared_fields_are_refused(self, site: Site) -> None:
        undeclared = SAMPLES.keys() - site.service.fields
        if not undeclared:
            pytest.skip(f"{site.service.url} declares every field")
        for name in undeclared:
            with pytest.raises(anyjob.NotSupported, match=name):
                site.service.submit(site.describe("true").replace(**{name: SAMPLES[name]}))
