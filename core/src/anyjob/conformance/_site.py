"""How the tests drive a back end. They see it only through jobs, so they work on any."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

import anyjob
from anyjob import Capability, Cause, Job, JobDescription, Phase, State
from anyjob.conformance._target import Target, setting
from anyjob.conformance._wire import Wire


class Site:
    def __init__(self, target: Target, service: anyjob.Service) -> None:
        self.target = target
        self.service = service
        self.reads_output = Capability.OUTPUT in service.capabilities

    def needs(self, *needs: Capability | str) -> None:
        """Skips the test unless the service has these capabilities and fields."""
        for need in needs:
            if need in self.target.forbidden:
                pytest.skip(f"{self.target.adaptor.__name__} allows {need} only to operators")
            if need not in (self.service.capabilities if isinstance(need, Capability) else self.service.fields):
                kind = "capability" if isinstance(need, Capability) else "field"
                pytest.skip(f"{self.target.adaptor.__name__} does not declare the {kind} {need}")

    def wire(self, service: anyjob.Service) -> Wire:
        return Wire(service._engine.backend.adaptor, self.target.wire, self.target.silence)

    def another_service(self, **options: Any) -> anyjob.Service:
        return anyjob.Service(self.target.url, **{**self.target.options, **options})

    def describe(self, executable: str, **fields: Any) -> JobDescription:
        self.needs(*fields)
        return JobDescription(executable, **{**self.target.fields, **fields})

    def shell(self, script: str, *arguments: str, **fields: Any) -> JobDescription:
        return self.describe("/bin/sh", arguments=["-c", script, "sh", *arguments], **fields)

    def run(self, description: JobDescription) -> Job:
        return self.ended(self.service.submit(description))

    def ended(self, job: Job) -> Job:
        assert job.wait(self.target.patience), f"expected an end within {self.target.patience} s, got {job}"
        return job

    def succeed(self, script: str, *arguments: str, **fields: Any) -> Job:
        job = self.run(self.shell(script, *arguments, **fields))
        assert job.state is State.DONE, f"expected success, got {job} with {self.reads_output and job.stderr()!r}"
        return job

    def output(self, script: str, *arguments: str, **fields: Any) -> str:
        """What a script prints on the target."""
        if not self.reads_output and os.path.isdir(self.target.scratch):
            path = fields.setdefault("output", f"{self.scratch}/.{os.urandom(6).hex()}")
            self.succeed(script, *arguments, **fields)
            return Path(path).read_bytes().decode(errors="replace")
        self.needs(Capability.OUTPUT)
        return self.succeed(script, *arguments, **fields).stdout()

    def executing(self, script: str = "", *arguments: str, **fields: Any) -> Job:
        """A job that has run `script` and now sleeps."""
        ready = "" if self.target.live_output else f"{self.scratch}/.{os.urandom(6).hex()}"
        announce = f": >{shlex.quote(ready)}; " * bool(ready)
        nap = f"{script}\n{announce}echo ready; for n in $(seq 300); do sleep 1; done"
        job = self.service.submit(self.shell(nap, *arguments, **fields))
        self.until(lambda: job.refresh().phase is Phase.EXECUTING, f"{job} to be executing")
        if ready:
            self.succeed('until [ -e "$1" ]; do sleep 0.1; done', ready)
        elif self.reads_output:
            self.until(lambda: "ready" in job.stdout(), f"output from {job}")
        return job

    def gated(self, script: str = "", **fields: Any) -> JobDescription:
        """A job that waits for `open_gate`, and then runs `script` with the scratch directory as $1."""
        return self.shell(f'until [ -e "$1/gate" ]; do sleep 0.1; done; {script}', self.scratch, **fields)

    def open_gate(self) -> None:
        self.succeed(': >"$1/gate"', self.scratch)

    def failed(self, job: Job, cause: Cause) -> bool:
        """Asserts that the job has failed, and why if the back end can tell. Says whether it can."""
        told = "causes" not in self.target.lacks
        assert job.state is State.FAILED, f"expected a failure, got {job}"
        assert job.info.cause is cause or not told, f"expected the cause {cause}, got {job}"
        return told

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + self.target.patience
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.05)

    @cached_property
    def scratch(self) -> str:
        """A directory on the target that all jobs see."""
        if self.target.scratch:
            self.succeed('mkdir -m 700 "$1"', path := f"{self.target.scratch}/anyjob-conformance.{os.urandom(6).hex()}")
            return path
        return self.output('mktemp -d "$PWD/anyjob-conformance.XXXXXX"').strip()

    def elsewhere(self, program: str, *arguments: str) -> Any:
        """Runs Python in another process, with `open_service()` and `describe()`, and returns its `result`."""
        preamble = (
            "import anyjob, json, sys\n"
            "url, options, fields = json.loads(sys.stdin.read())\n"
            "open_service = lambda: anyjob.Service(url, **options)\n"
            "describe = lambda program, *words: anyjob.JobDescription(program, arguments=words, **fields)\n"
        )
        child = subprocess.run(
            [sys.executable, "-c", f"{preamble}{program}\nprint(json.dumps(result))", *arguments],
            input=json.dumps([self.target.url, self.target.options, self.target.fields], default=str),
            capture_output=True,
            text=True,
            timeout=2 * self.target.patience,
        )
        assert child.returncode == 0, child.stderr
        return json.loads(child.stdout)


@pytest.fixture
def site(
    request: pytest.FixtureRequest, target: Target, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Site]:
    if target.variable:
        setting(target.variable)
    if not (target.runs_programs or hasattr(request.function, "needs_no_program")):
        pytest.skip(f"{target.url} runs no program")
    monkeypatch.setenv("ANYJOB_HOME", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    with anyjob.Service(target.url, cancel_on_exit=target.runs_programs, **target.options) as service:
        site = Site(target, service)
        yield site
        if "scratch" in vars(site):
            service.submit(site.describe("rm", arguments=["-rf", "--", site.scratch])).wait(target.patience)
