"""A seeded state machine over the whole runtime, with a fake clock and no threads.

The back end is the stand-in. It loses replies, goes down, leaves jobs out of listings, serves old
reports, requeues and forgets, while the client is restarted. `truth` is what really happened.
"""

import os
import tempfile
import time
from contextlib import ExitStack, suppress
from itertools import pairwise
from unittest import mock

from anyjob_standin import Rich, world
from helpers import TRUE
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import anyjob
from anyjob import TRANSITIONS, Cause, State
from anyjob._runtime.engine import Engine
from anyjob.adaptor import Absent, Observed, Outcome, Pace

PICK = st.integers(0, 20)
KEYS = st.sampled_from("abc")


class Killed(BaseException):
    pass


class Tracking(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        world.reset()
        self.now = 1000.0
        self.truth, self.past, self.distortions = {}, {}, {}
        self.traceless, self.verdicts, self.arrays, self.moves = set(), {}, {}, {}
        self.die_after_submit = False
        self.stack = ExitStack()
        for patch in (
            mock.patch.dict(os.environ, ANYJOB_HOME=self.stack.enter_context(tempfile.TemporaryDirectory())),
            mock.patch.multiple(time, monotonic=lambda: self.now, sleep=self.sleep),
            mock.patch.object(os, "fsync"),
            mock.patch.object(Engine, "_keep_tracking"),
            mock.patch.multiple(
                Rich, pace=Pace(), status=lambda _, jobs: self.status(jobs), submit=self.fragile_submit()
            ),
        ):
            self.stack.enter_context(patch)
        self.service = anyjob.Service("rich://")

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)

    def fragile_submit(self):
        real = Rich.submit

        def submit(adaptor, requests):
            answers = real(adaptor, requests)
            if self.die_after_submit:
                self.die_after_submit = False
                raise Killed
            return answers

        return submit

    def status(self, jobs):
        world.enter("status", jobs)
        reports = []
        for job in jobs:
            report = world.jobs.get(job.native_id, Absent())
            until, distorted = self.distortions.get(job.native_id, (0, None))
            if self.now >= until:
                self.distortions.pop(job.native_id, None)
            reports.append(distorted if self.now < until else report)
            self.past.setdefault(job.native_id, []).append(report)
        return reports

    def pick(self, number, *states):
        fitting = [n for n, seen in world.jobs.items() if isinstance(seen, Observed) and seen.state in states]
        return fitting[number % len(fitting)] if fitting else None

    def change(self, native_id, state, more_attempts=0, **details):
        attempts = (world.jobs[native_id].attempts or 1) + more_attempts
        world.jobs[native_id] = Observed(state, attempts=attempts, **details)

    @rule(key=KEYS, fault=st.sampled_from([None, "lost reply", "killed", "refused"]))
    def submit(self, key, fault):
        world.lose_replies, self.die_after_submit = int(fault == "lost reply"), fault == "killed"
        world.faults["submit"].extend([anyjob.TryLater("busy")] * (fault == "refused"))
        try:
            jobs = self.service.submit_many([TRUE.replace(name=key)] * 2, key=key)
        except Killed:
            self.restart()
        except (anyjob.TryLater, anyjob.SubmissionInDoubt):
            assert world.outage
        else:
            if key not in self.arrays:
                for job in jobs:
                    self.moves[key, job.index] = moves = [job.state]
                    job._entry.observe(lambda _, info, moves=moves: moves.append(info.state))
            self.arrays[key] = jobs
        self.die_after_submit = False

    @initialize()
    def begin(self):
        self.submit("a", None)

    @rule()
    def restart(self):
        self.service._engine.sender.backlog.clear()
        self.arrays, outage, world.outage = {}, world.outage, None
        self.service, world.outage = anyjob.Service("rich://"), outage

    @rule(number=PICK, state=st.sampled_from(["running", "paused"]))
    def run(self, number, state):
        if native_id := self.pick(number, "waiting", "running", "paused"):
            self.change(native_id, state)
            self.time_passes(31)

    @rule(number=PICK)
    def requeue(self, number):
        if native_id := self.pick(number, "running", "paused"):
            self.change(native_id, "waiting", more_attempts=1)

    @rule(number=PICK, code=st.sampled_from([0, 3]))
    def end(self, number, code):
        if native_id := self.pick(number, "waiting", "running", "paused"):
            self.change(native_id, "ended", exit_code=code)
            self.truth[native_id] = code

    @rule(number=PICK, record=st.booleans())
    def forget(self, number, record):
        if native_id := self.pick(number, "waiting", "running", "ended"):
            seen = world.jobs.pop(native_id)
            if record and seen.state == "ended":
                world.jobs[native_id] = Absent(Outcome(None, seen.exit_code, attempts=seen.attempts))
            else:
                self.traceless.add(native_id)

    @rule(number=PICK, age=st.none() | PICK, seconds=st.sampled_from([0.5, 60]))
    def distort(self, number, age, seconds):
        """For less than the grace period, a job is missing from listings, or they show an old report."""
        native_id = self.pick(number, "waiting", "running", "paused", "ended")
        if native_id and native_id not in self.distortions:
            past = [seen for seen in self.past.get(native_id, ()) if isinstance(seen, Observed)]
            self.distortions[native_id] = self.now + seconds, past[age % len(past)] if past and age else Absent()
            self.time_passes(seconds)

    @rule(down=st.booleans())
    def outage(self, down):
        world.outage = anyjob.TryLater("down") if down else None

    @precondition(lambda self: self.arrays)
    @rule(number=PICK)
    def cancel(self, number):
        jobs = [job for array in self.arrays.values() for job in array if job.native_id]
        if jobs and isinstance(world.jobs.get((job := jobs[number % len(jobs)]).native_id), Observed):
            with suppress(anyjob.TryLater):
                job.cancel()

    @rule(seconds=st.sampled_from([0.1, 2, 40, 200]))
    def time_passes(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.sleep(min(max(self.service._engine._step(), 0.01), end - self.now))

    @invariant()
    def no_job_runs_twice(self):
        sent = [(request.template.name, request.task) for request in world.requests.values()]
        assert len(sent) == len(set(sent))

    @invariant()
    def verdicts_are_true_and_stay(self):
        for job in (job for array in self.arrays.values() for job in array):
            if job.id in self.verdicts or job.state.final:
                assert self.verdicts.setdefault(job.id, job.info) == job.info
            if job.info.cause is Cause.UNDETERMINED:
                assert job.native_id in self.traceless
            elif job.state is State.CANCELED:
                assert job.native_id not in self.truth or job.native_id in self.traceless
            elif job.state.final:
                assert (job.exit_code, job.state is State.DONE) == (code := self.truth[job.native_id], code == 0)

    @invariant()
    def observers_see_legal_moves(self):
        assert all(b is a or b in TRANSITIONS[a] for moves in self.moves.values() for a, b in pairwise(moves))

    def teardown(self):
        """Once the trouble is over, every job is there and ends in bounded time."""
        with self.stack:
            self.outage(False)
            for key in "abc":
                self.submit(key, None)
            self.time_passes(40)
            while self.pick(0, "waiting", "running", "paused"):
                self.end(0, 0)
            self.time_passes(300)
            assert [job.state.final for array in self.arrays.values() for job in array] == [True] * 6
            self.no_job_runs_twice()
            self.verdicts_are_true_and_stay()


TestTracking = Tracking.TestCase
TestTracking.settings = settings(max_examples=200, stateful_step_count=50)
