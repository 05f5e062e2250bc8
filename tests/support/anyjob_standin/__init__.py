"""A stand-in back end in memory, which runs nothing. Tests set its jobs' states and inject its faults.

plain:// has only what the contract requires. rich:// adds the two-phase life of a grid service.
"""

from collections import defaultdict, deque

import anyjob
from anyjob import adaptor
from anyjob.adaptor import Absent, Accepted, InDoubt, Observed, Option, Pace, Rejected


class World:
    def __init__(self):
        self.reset()

    def reset(self):
        self.jobs = {}
        self.requests = {}
        self.calls = []
        self.faults = defaultdict(deque)
        self.outage = None
        self.cap = None
        self.lose_replies = 0

    def set(self, job, state, **details):
        self.jobs[job.native_id] = Observed(state, **details)

    def count(self, method):
        return sum(name == method for name, _ in self.calls)

    def enter(self, method, jobs=None):
        assert jobs is None or len(jobs) > 0
        self.calls.append((method, jobs))
        if self.faults[method]:
            raise self.faults[method].popleft()
        if self.outage:
            raise self.outage


world = World()


class Plain(adaptor.Adaptor):
    contract = 1
    fields = frozenset({"arguments", "environment", "queue", "name"})
    options = {"flavour": Option("Anything."), "password": Option("Never stored.", secret=True)}  # noqa: RUF012
    pace = Pace(idle=0.05, busy=0.005, absence=0.3)

    def open(self):
        world.enter("open")
        world.options = self.context.options

    def largest_batch(self):
        return 50

    def submit(self, requests):
        world.enter("submit", requests)
        live = sum(getattr(seen, "state", "ended") not in ("ended", "aborted") for seen in world.jobs.values())
        if world.cap is not None and live + len(requests) > world.cap:
            raise anyjob.QueueFull("too many jobs")
        answers = [self._create(request) for request in requests]
        if world.lose_replies:
            world.lose_replies -= 1
            return [InDoubt("timed out")] * len(requests)
        return answers

    def _create(self, request):
        if request.description.queue == "nowhere":
            return Rejected(anyjob.BadParameter("no queue called nowhere"))
        native_id = str(len(world.requests) + 1)
        world.requests[native_id], world.jobs[native_id] = request, Observed("waiting")
        return Accepted(native_id, f"port-1/{native_id}")

    def status(self, jobs):
        world.enter("status", jobs)
        return [world.jobs.get(job.native_id, Absent()) for job in jobs]

    def cancel(self, jobs):
        world.enter("cancel", jobs)
        for job in jobs:
            if getattr(world.jobs.get(job.native_id), "state", "ended") != "ended":
                world.jobs[job.native_id] = Observed("aborted")
        return [None] * len(jobs)


class Rich(Plain, adaptor.Starts, adaptor.Disposes, adaptor.Finds):
    def start(self, jobs):
        world.enter("start", jobs)
        return [None] * len(jobs)

    def dispose(self, jobs):
        world.enter("dispose", jobs)
        for job in jobs:
            world.jobs.pop(job.native_id, None)

    def find(self, requests):
        world.enter("find", requests)
        known = {request.token: native_id for native_id, request in world.requests.items()}
        never = Rejected(anyjob.TryLater("never arrived"))
        return [Accepted(known[r.token], f"port-1/{known[r.token]}") if r.token in known else never for r in requests]


@adaptor.hookimpl
def anyjob_adaptor(scheme):
    return {"plain": Plain, "rich": Rich}[scheme]
