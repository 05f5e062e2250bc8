"""The other libraries, at their defaults. A site's file names the executor."""

import logging
import os
from datetime import timedelta
from pathlib import Path

from contestant import Contestant


class PsiJ(Contestant):
    """It has no arrays, and no call that asks for a status now."""

    executor_name = "local"

    def __init__(self, site):
        import psij

        super().__init__(site)
        self.psij, self.executor = psij, psij.JobExecutor.get_instance(self.executor_name)

    def custom_attributes(self, work):
        return {}

    def job(self, work, **more):
        psij, name = self.psij, self.executor_name
        attributes = psij.JobAttributes(
            duration=timedelta(minutes=work.minutes or 10),
            custom_attributes={f"{name}.{key}": value for key, value in self.custom_attributes(work).items()},
        )
        resources = work.megabytes and psij.ResourceSpecV1(memory=work.megabytes << 20)
        program, *arguments = work.command
        spec = psij.JobSpec(
            program, arguments, environment=work.environment, resources=resources, attributes=attributes, **more
        )
        return psij.Job(spec)

    def submitted(self, job):
        self.executor.submit(job)
        return job

    def submit_each(self, works):
        return [self.submitted(self.job(work)) for work in works]

    submit_many = submit_each

    def cancel(self, jobs):
        for job in jobs:
            job.cancel()

    def run(self, works):
        jobs = [self.submitted(self.job(w, stdout_path=Path(f"{n}.out").absolute())) for n, w in enumerate(works)]
        assert all(job.wait().state == self.psij.JobState.COMPLETED for job in jobs)
        return jobs

    def output(self, jobs):
        return sum(len(job.spec.stdout_path.read_text()) for job in jobs)


class Submitit(Contestant):
    """It learns the states of Slurm jobs only from accounting, and has no list."""

    executor_name = "LocalExecutor"

    def __init__(self, site):
        import submitit

        super().__init__(site)
        logging.disable()  # It warns at each poll that the test bed has no accounting.
        self.make_executor = getattr(submitit, self.executor_name)
        self.command_function = submitit.helpers.CommandFunction

    def parameters(self, work):
        return {"timeout_min": work.minutes or 10}

    def executor(self, work):
        executor = self.make_executor("submitit", max_num_timeout=0)
        executor.update_parameters(**self.parameters(work))
        return executor

    def function(self, work):
        return self.command_function(
            work.command, False, env=(work.environment and os.environ | work.environment) or None
        )

    def submit_each(self, works):
        return [self.executor(work).submit(self.function(work)) for work in works]

    def submit_many(self, works):
        """An array for each kind of resources."""
        kinds = {}
        for work in works:
            kinds.setdefault((work.minutes, work.megabytes), []).append(work)
        return [
            job for some in kinds.values() for job in self.executor(some[0]).submit_array([*map(self.function, some)])
        ]

    def cancel(self, jobs):
        for job in jobs:
            job.cancel()

    def run(self, works):
        jobs = self.submit_many(works) if len(works) > 1 else self.submit_each(works)
        for job in jobs:
            job.result()
        return jobs

    def output(self, jobs):
        return sum(len(job.result()) for job in jobs)
