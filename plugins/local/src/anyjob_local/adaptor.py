"""Jobs as plain processes, under a runner on the target."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from anyjob import Error, IncorrectState, NoSuccess, TryLater
from anyjob.adaptor import (
    Absent,
    Accepted,
    Answer,
    Context,
    Finds,
    Hint,
    InDoubt,
    JobRef,
    LimitsSlots,
    Option,
    Pace,
    Refusals,
    Rejected,
    Report,
    Request,
    Stream,
    Suspends,
    Watches,
)
from anyjob.kit import SpoolAdaptor, setup_script
from anyjob_local.link import Link

_ANY_PYTHON = 'for p in python3 /usr/libexec/platform-python; do command -v $p >/dev/null && break; done; exec $p "$@"'
_ABSENT = Absent()


class LocalAdaptor(SpoolAdaptor, Finds, Watches, Suspends, LimitsSlots):
    """Plain processes on this machine."""

    contract = 1
    takes_transport = False
    pace = Pace(busy=0, watch=0.05, absence=0)
    fields = frozenset({"arguments", "environment", "setup", "working_directory", "input", "output", "error", "name"})
    options: ClassVar[Mapping[str, Option]] = {
        **SpoolAdaptor.options,
        "python": Option("The Python on the target that runs the job runner."),
    }
    # What an enclosing batch job says of its own CPUs, memory and ranks.
    inherited = (
        r"(?!SLURM_(CONF|JWT|CLUSTERS))(SLURMD?|SRUN|PMIX?|LSB)_.*"
        r"|PBS_(JOB|NODE|ARRAY|NUM|NP|TASK).*|PE_HOSTFILE|NSLOTS"
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._links: dict[str, Link] = {}
        self._own: Link | None = None
        self._own_environment: dict[str, str] = {}

    def close(self) -> None:
        self._dismiss()
        super().close()

    def largest_batch(self) -> int:
        return sys.maxsize

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        submission = requests[0].submission
        directory = self.client_directory(requests[0])
        self.prepare(directory)
        order = {
            "verb": "submit",
            "submission": submission.id,
            "limit": submission.slot_limit,
            "tokens": [request.token for request in requests],
            "specs": [self._spec(request) for request in (requests[:1] if submission.uniform else requests)],
        }
        try:
            link = self._hand_over(order, directory)
        except TryLater as error:
            return [InDoubt(str(error))] * len(requests)
        return [self._answer(request, [link]) for request in requests]

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        directory = self.client_directory(requests[0])
        self.prepare(directory)
        # A runner that has not got to the request yet will drop it. One that has, tells in its log.
        self.transport.append(f"{directory}/{requests[0].token.partition('.')[0]}+void", b"")
        names = [name for name in self.transport.names(directory) if name.endswith("+pipe")]
        links = [self._link(f"{directory}/{name.removesuffix('+pipe')}") for name in names]
        for link in links:
            link.look()
            link.ask({"verb": "ping"})
        return [self._answer(request, links) for request in requests]

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        reports: dict[str, Report] = {}
        for link, tokens in self._by_link(jobs).items():
            reports |= link.reports(tokens)
        return [reports.get(job.native_id, _ABSENT) for job in jobs]

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("cancel", jobs)

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("suspend", jobs)

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("resume", jobs)

    def hints(self) -> Sequence[Hint]:
        for link in self._links.values():
            if not link.exited:
                link.look()
        hints = [hint for link in self._links.values() for hint in link.hints]
        for link in self._links.values():
            link.hints.clear()
        return hints

    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        link = self._link(job.handle)
        if not link.exited:
            link.look()
        seen = link.jobs.get(job.native_id)
        return False if (seen and not seen.started) or stream in link.empty.get(job.native_id, ()) else None

    def _spec(self, request: Request) -> dict[str, Any]:
        description = request.template
        spec = {name: value for name, value in description.given.items() if name in ("input", "output", "error")}
        spec["directory"] = self.working_directory(request, description)
        if description.setup:
            spec["script"] = setup_script(description)
        else:
            spec["argv"] = description.executable, *description.arguments
            spec["environment"] = description.environment
        return spec

    def _hand_over(self, order: dict[str, Any], directory: str) -> Link:
        """To our runner, or to a new one if that has gone or started out with other variables."""
        environment = dict(self.transport.environment())
        own = self._own
        if own and environment == self._own_environment and own.path.startswith(directory) and own.ask(order):
            return own
        self._dismiss()
        link = self._link(f"{directory}/runner-{os.urandom(3).hex()}")
        dropped = self.not_inherited()
        given = {name: value for name, value in environment.items() if name not in dropped}
        try:
            link.launch(order, given if self.transport.local else None)
        except NoSuccess:
            del self._links[link.path]
            raise
        self._own, self._own_environment = link, environment
        return link

    def _dismiss(self) -> None:
        """Let our runner exit as soon as its jobs have ended."""
        if self._own and not self._own.exited:
            with suppress(Error):
                self._own.tell('{"verb":"close"}')
        self._own = None

    def _answer(self, request: Request, links: Sequence[Link]) -> Answer:
        for link in links:
            if seen := link.jobs.get(request.token):
                return Accepted(request.token, link.path, seen)
        return Rejected(TryLater("The job runner did not take the job."))

    def _control(self, verb: str, jobs: Sequence[JobRef]) -> Refusals:
        refusals: dict[str, Error] = {}
        for link, tokens in self._by_link(jobs).items():
            try:
                if not link.ask({"verb": verb, "tokens": tokens}):
                    if verb != "cancel":
                        raise IncorrectState("The job's runner has gone, so it can only be canceled.")
                    link.inspect(tokens, kill=True)
            except (TryLater, IncorrectState) as error:
                refusals.update(dict.fromkeys(tokens, error))
        return [refusals.get(job.native_id) for job in jobs]

    def _by_link(self, jobs: Sequence[JobRef]) -> dict[Link, list[str]]:
        tokens: dict[str, list[str]] = {}
        for job in jobs:
            tokens.setdefault(job.handle, []).append(job.native_id)
        return {self._link(path): listed for path, listed in tokens.items() if path}

    def _link(self, path: str) -> Link:
        if path not in self._links:
            chosen = self.context.options["python"] or (sys.executable if self.transport.local else None)
            self._links[path] = Link(self.transport, [chosen] if chosen else ["sh", "-c", _ANY_PYTHON, "sh"], path)
        return self._links[path]
