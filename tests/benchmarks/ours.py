"""anyjob's three interfaces, at their defaults."""

import json
import os
import subprocess
import sys
from datetime import timedelta

from contestant import Contestant


def fields_of(work):
    return {
        "environment": work.environment,
        "wall_time": work.minutes and timedelta(minutes=work.minutes),
        "memory_per_node": work.megabytes and f"{work.megabytes}MiB",
        "hold": work.hold,
        "start_time": work.start_time,
        "stage_in": work.stage_in and [work.stage_in],
        "stage_out": work.stage_out and [work.stage_out],
        "working_directory": work.directory,
    }


def describe(work):
    from anyjob import JobDescription

    return JobDescription(work.command[0], arguments=work.command[1:], **fields_of(work))


def _live(jobs):
    return sum(not job.state.final for job in jobs)


class Api(Contestant):
    def __init__(self, site):
        import anyjob

        super().__init__(site)
        self.anyjob, self.url, self.options = anyjob, site.url(), site.options()
        for name in anyjob.__all__:
            getattr(anyjob, name)
        self.service = self.connect()

    def connect(self):
        return self.anyjob.Service(self.url, **self.options)

    def submit_each(self, works):
        return [self.service.submit(describe(work)) for work in works]

    def submit_many(self, works):
        return self.service.submit_many(map(describe, works))

    def submit_array(self, work, count):
        return self.service.submit_array(describe(work), range(count))

    def status(self, jobs):
        jobs[0].refresh()
        return _live(jobs)

    def list(self, jobs):
        with self.connect() as service:
            return len(service.list_jobs(state="running"))

    def reattach(self, jobs):
        found = self.anyjob.find(self.id_of(jobs), **self.options)
        return _live([found] if len(jobs) == 1 else found)

    def cancel(self, jobs):
        self.anyjob.cancel(jobs)

    def run(self, works):
        jobs = self.submit_each(works) if len(works) == 1 else self.submit_many(works)
        self.anyjob.wait(jobs)
        assert all(job.state is self.anyjob.State.DONE for job in jobs), jobs
        return jobs

    def output(self, jobs):
        return sum(len(job.stdout()) for job in jobs)

    def stage(self, work):
        self.run([work])

    def close(self):
        self.service.close()

    def id_of(self, jobs):
        return jobs[0].id if len(jobs) == 1 else jobs.id


class Asyncio(Api):
    """Many submits are gathered, as a loop that awaits each would only be the blocking one."""

    def __init__(self, site):
        import asyncio

        from anyjob import aio

        self.aio, self.gather, self.runner = aio, asyncio.gather, asyncio.Runner()
        super().__init__(site)

    def complete(self, awaitable):
        return self.runner.get_loop().run_until_complete(awaitable)

    def gathered(self, awaitables):
        async def gather():
            return await self.gather(*awaitables)

        return self.complete(gather())

    def connect(self):
        return self.complete(self.aio.Service(self.url, **self.options).open())

    def submit_each(self, works):
        return self.gathered([self.service.submit(describe(work)) for work in works])

    def submit_many(self, works):
        return self.complete(super().submit_many(works))

    def submit_array(self, work, count):
        return self.complete(super().submit_array(work, count))

    def status(self, jobs):
        self.complete(jobs[0].refresh())
        return _live(jobs)

    def list(self, jobs):
        service = self.connect()
        count = len(self.complete(service.list_jobs(state="running")))
        self.complete(service.close())
        return count

    def reattach(self, jobs):
        found = self.complete((service := self.connect()).find(self.id_of(jobs)))
        self.complete(service.close())
        return _live([found] if len(jobs) == 1 else found)

    def cancel(self, jobs):
        self.complete(self.aio.cancel(jobs))

    def run(self, works):
        jobs = self.submit_each(works) if len(works) == 1 else self.submit_many(works)
        self.complete(self.aio.wait(jobs))
        assert all(job.state is self.anyjob.State.DONE for job in jobs), jobs
        return jobs

    def output(self, jobs):
        return sum(map(len, self.gathered([job.stdout() for job in jobs])))

    def close(self):
        self.complete(self.service.close())


class Command(Api):
    """Each step is a process, so its time includes starting Python, the imports and any login.

    There is no command that submits different jobs at once, so the API does that for it.
    """

    skips = ("loop",)
    borrowed = ("submit_many",)

    def connect(self):
        return None

    def anyjob_command(self, verb, *words):
        options = [f"--option={name}={value}" for name, value in self.options.items()]
        command = [os.path.join(os.path.dirname(sys.executable), "anyjob"), verb, "--on", self.url, *options, *words]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True).stdout

    def submitted(self, work, *flags):
        fields = {**fields_of(work), "wall_time": work.minutes and f"{work.minutes}m"}
        flags = [*flags, *(f"--env={name}={value}" for name, value in fields.pop("environment").items())]
        for name, value in fields.items():
            value = value[0] if isinstance(value, list) else value
            flags += [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True)] if value else []
        return self.anyjob_command("submit", *flags, "--", *work.command).decode().strip()

    def submit_each(self, works):
        (work,) = works
        return self.submitted(work)

    def submit_many(self, works):
        with super().connect() as service:
            return service.submit_many(map(describe, works)).id

    def submit_array(self, work, count):
        return self.submitted(work, f"--array=0-{count - 1}")

    def status(self, job_id):
        (line,) = [line for line in self.anyjob_command("status", job_id).decode().splitlines() if line[:6] == "status"]
        counts = [word.replace(",", "") for word in line.split()[1:]]
        return sum(int(word) for word in counts if word.isdigit()) if counts[0].isdigit() else 1

    reattach = status

    def list(self, job_id):
        (row,) = json.loads(self.anyjob_command("ls", "--json"))
        return sum(row["counts"].values())

    def cancel(self, job_id):
        self.anyjob_command("cancel", job_id)

    def run(self, works):
        job_id = self.submit_each(works) if len(works) == 1 else self.submit_many(works)
        self.anyjob_command("wait", job_id)
        return job_id

    def output(self, job_id):
        return len(self.anyjob_command("logs", job_id))

    def close(self):
        pass
