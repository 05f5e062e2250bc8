"""Jobs as plain processes, under a runner on the target."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from anyjob import Error, IncorrectState, Machine, NoSuccess, PermissionDenied, Phase, Queue, TryLater
from anyjob.adaptor import (
    Absent,
    Accepted,
    Alters,
    Answer,
    Context,
    Finds,
    Hint,
    Holds,
    InDoubt,
    JobRef,
    LimitsSlots,
    Monitors,
    Option,
    Pace,
    Refusals,
    Rejected,
    Renders,
    Report,
    Request,
    Requeues,
    Signals,
    Stream,
    Suspends,
    Watches,
)
from anyjob.kit import SCRIPT_FIELDS, STAGING_FIELDS, SpoolAdaptor
from anyjob_local import specs
from anyjob_local.link import Link
from anyjob_local.target import Target

_ABSENT = Absent()


class LocalAdaptor(
    SpoolAdaptor, Finds, Watches, Suspends, Holds, Signals, Alters, Requeues, LimitsSlots, Renders, Monitors
):
    """Plain processes on this machine."""

    contract = 1
    tested_against = "real processes on Debian 12; MPICH 4.0"
    takes_transport = False
    pace = Pace(busy=0, watch=0.05, absence=0)
    fields = SCRIPT_FIELDS.union(
        STAGING_FIELDS,
        {"name", "hold", "rerunnable", "after", "priority", "wall_time", "start_time"},
        {"nodes", "processes", "threads_per_process", "candidate_machines", "os", "arch"},
    )
    options: ClassVar[Mapping[str, Option]] = {
        **SpoolAdaptor.options,
        "python": Option("The Python on the target that runs the job runner."),
    }
    # What an enclosing batch job says of its own CPUs, memory and ranks.
    inherited = (
        r"(?!SLURM_(CONF|JWT|CLUSTERS|MPI_TYPE)|PMIX_MCA|LSB_DEFAULT)(SLURMD?|PMIX?|LSB)_.*"
        r"|PBS_(JOB|NODE|ARRAY|NUM|NP|TASK).*|PE_HOSTFILE|NSLOTS"
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._target = Target(self.transport, context.options["python"])
        self._links: dict[str, Link] = {}
        self._own: Link | None = None
        self._own_environment: dict[str, str] = {}

    def close(self) -> None:
        self._dismiss()
        super().close()

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return {**super().checks(), "Python for the runner": self._target.machine}

    def largest_batch(self) -> int:
        return sys.maxsize

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        directory = self.client_directory(requests[0])
        self.prepare(directory)
        refusals = {r.token: Rejected(error) for r in requests if (error := self._target.refusal(r.template))}
        fit = [request for request in requests if request.token not in refusals]
        try:
            links = [self._hand_over(self._order(fit), directory)] if fit else []
        except TryLater as error:
            return [refusals.get(request.token) or InDoubt(str(error)) for request in requests]
        return [refusals.get(request.token) or _answer(request, links) for request in requests]

    def render(self, request: Request) -> str:
        return json.dumps(self._order([request])["specs"][0], indent=2, ensure_ascii=False) + "\n"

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
        return [_answer(request, links) for request in requests]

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

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("hold", jobs)

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._control("release", jobs)

    def signal(self, jobs: Sequence[JobRef], name: str) -> Refusals:
        return self._control("signal", jobs, name)

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        def forbidden(job: JobRef) -> Error | None:
            once = job.request and job.request.template.rerunnable is False
            return PermissionDenied("It was submitted with rerunnable=False.") if once else None

        return self._control("requeue", jobs, unless=forbidden)

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        def forbidden(job: JobRef) -> Error | None:
            ceiling = 0 if job.info.phase in (Phase.QUEUED, Phase.HELD) else job.info.priority or 0
            return self._target.priority_refusal(changes.get("priority"), ceiling)

        return self._control("alter", jobs, specs.scheduling(changes), unless=forbidden)

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        for refusal in filter(None, self._control("set_slot_limit", jobs, limit)):
            raise refusal

    def queues(self) -> Sequence[Queue]:
        return ()

    def machines(self) -> Sequence[Machine]:
        return [self._target.machine()]

    def hints(self) -> Sequence[Hint]:
        for link in self._links.values():
            if not link.exited:
                link.look()
        return [Hint(token) for link in self._links.values() for token in link.take_news()]

    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        return False if self._link(job.handle).wrote_nothing(job.native_id, stream) else None

    def _order(self, requests: Sequence[Request]) -> dict[str, Any]:
        return specs.order(requests, lambda request: self.working_directory(request, request.template))

    def _hand_over(self, order: dict[str, Any], directory: str) -> Link:
        """To our runner, or to a new one if that has gone or started out with other variables."""
        environment = dict(self.transport.environment())
        own = self._own
        fitting = own and own.path.startswith(directory) and environment == self._own_environment
        # A runner that dies before its answer may have started the jobs all the same.
        if own and fitting and (own.ask(order) or any(token in own.jobs for token in order["tokens"])):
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

    def _control(
        self,
        verb: str,
        jobs: Sequence[JobRef],
        *arguments: object,
        unless: Callable[[JobRef], Error | None] = lambda _: None,
    ) -> Refusals:
        refusals = {job.native_id: unless(job) for job in jobs}
        for link, tokens in self._by_link([job for job in jobs if not refusals[job.native_id]]).items():
            try:
                if not link.ask({"verb": verb, "tokens": tokens, "arguments": arguments}):
                    if verb != "cancel":
                        raise IncorrectState("The job's runner has gone, so it can only be canceled.")
                    link.inspect(tokens, kill=True)
            except (TryLater, IncorrectState) as error:
                refusals.update(dict.fromkeys(tokens, error))
        return [refusals.get(job.native_id) for job in jobs]

    def _by_link(self, jobs: Sequence[JobRef]) -> dict[Link, list[str]]:
        return {self._link(path): tokens for path, tokens in specs.by_runner(jobs).items() if path}

    def _link(self, path: str) -> Link:
        if path not in self._links:
            self._links[path] = Link(self._target, path)
        return self._links[path]


def _answer(request: Request, links: Sequence[Link]) -> Answer:
    for link in links:
        if seen := link.jobs.get(request.token):
            return Accepted(request.token, link.path, seen)
    return Rejected(TryLater("The job runner did not take the job."))
