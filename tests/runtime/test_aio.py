import asyncio
import functools
import threading

import anyjob_standin
import pytest
from helpers import GATE, TRUE, python, shell

import anyjob
from anyjob import State, aio


def in_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


@pytest.mark.parametrize("name", ["Service", "Job", "JobArray"])
def test_it_mirrors_the_blocking_api(name):
    assert {member for member in dir(getattr(anyjob, name)) if member[0] != "_"} <= set(dir(getattr(aio, name)))


@in_loop
async def test_a_pipeline(tmp_path):
    async with aio.Service("local://") as service:
        parts = await service.submit_array(
            shell("echo $ANYJOB_INDEX", output=f"{tmp_path}/{anyjob.INDEX}.txt"), range(3)
        )
        total = await service.submit(shell('cat "$1"/*.txt; exit 3', tmp_path, after=[parts]))
        seen = []
        total.on_change(lambda job, info: seen.append((job, info.state)))
        assert {job async for job in aio.as_completed(parts)} == set(parts)
        assert b"".join([data async for _, data in total.follow()]) == b"0\n1\n2\n"
        assert ((await total).exit_code, [info.state for info in await parts]) == (3, [State.DONE] * 3)
        with pytest.raises(anyjob.JobFailed):
            await total.check()
        assert (await (await aio.get_job(total.id)).stdout()) == "0\n1\n2\n"
        assert seen[-1] == (total, State.FAILED)


@in_loop
async def test_concurrent_submits_are_merged_and_each_has_its_own_answer(world):
    odd = [TRUE.replace(queue="nowhere"), TRUE.replace(nodes=2), TRUE.replace(arguments=[anyjob.INDEX])]
    async with aio.Service("plain://") as service:
        results = await asyncio.gather(*map(service.submit, [TRUE] * 40 + odd), return_exceptions=True)
        assert [type(error) for error in results[40:]] == [
            anyjob.BadParameter,
            anyjob.NotSupported,
            anyjob.BadParameter,
        ]
        assert (world.count("submit"), len({job.id for job in results[:40]})) == (1, 40)
        assert (results[7].index, world.requests["8"].description, await service.list_arrays()) == (None, TRUE, [])


@in_loop
async def test_concurrent_cancels_are_merged_and_each_has_its_own_answer(world, monkeypatch):
    real = anyjob_standin.Plain.cancel

    def cancel(self, jobs):
        real(self, [job for job in jobs if job.native_id != "3"])
        return [anyjob.PermissionDenied("not yours") if job.native_id == "3" else None for job in jobs]

    monkeypatch.setattr(anyjob_standin.Plain, "cancel", cancel)
    async with aio.Service("plain://") as service:
        jobs = list(await service.submit_many([TRUE] * 5))
        results = await asyncio.gather(*(job.cancel() for job in [*jobs, jobs[0]]), return_exceptions=True)
        refusal = results.pop(2)
        assert (type(refusal), refusal.jobs) == (anyjob.PermissionDenied, (jobs.pop(2).blocking,))
        assert (results, world.count("cancel")) == ([None] * 5, 1)
        assert {info.state for info in await asyncio.gather(*jobs)} == {State.CANCELED}


@in_loop
async def test_merged_jobs_run_like_single_ones(tmp_path):
    """They all have to run at once, which is more than there are cores."""
    script = 'touch "$1/$$"; until [ "$(ls "$1" | wc -l)" -ge 70 ]; do sleep 0.5; done; echo "<$ANYJOB_INDEX>"'
    (tmp_path / "met").mkdir()
    async with aio.Service("local://", cancel_on_exit=True) as service:
        jobs = await asyncio.gather(*[service.submit(shell(script, tmp_path / "met")) for _ in range(70)])
        threads = threading.active_count()
        assert {info.state for info in await asyncio.gather(*jobs)} == {State.DONE}
        assert threading.active_count() <= threads + 3
        again = await jobs[5].rerun()
        await again
        assert await jobs[5].stdout() == await again.stdout() == "<>\n"
        assert anyjob.find(again.short_id).id == again.id


@in_loop
async def test_the_loop_runs_while_the_back_end_hangs(world, monkeypatch):
    entered, go_on, real = threading.Event(), threading.Event(), anyjob_standin.Plain.status

    def hang(self, jobs):
        entered.set()
        assert go_on.wait(60)
        return real(self, jobs)

    async with aio.Service("plain://") as service:
        job = await service.submit(TRUE)
        monkeypatch.setattr(anyjob_standin.Plain, "status", hang)
        await asyncio.to_thread(entered.wait)
        job.on_change(lambda *_: None)
        calls = asyncio.gather(job.refresh(), service.submit(TRUE))
        assert (await job.wait(0.1), calls.done()) == (False, False)
        go_on.set()
        await calls


@in_loop
async def test_canceling_a_wait_leaves_the_job_alone(tmp_path):
    async with aio.Service("local://") as service:
        job = await service.submit(shell(GATE, working_directory=tmp_path))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(job, 0.1)
        with pytest.raises(TimeoutError):
            await anext(aio.as_completed([job], 0.1))
    (tmp_path / "gate").touch()
    assert (await job).state is State.DONE


@in_loop
async def test_a_rejected_login_is_raised_from_await(world):
    async with aio.Service("plain://") as service:
        job = await service.submit(TRUE)
        world.outage = anyjob.AuthenticationFailed("expired")
        with pytest.raises(anyjob.AuthenticationFailed):
            await job
        world.outage = None
        world.set(job, "ended", exit_code=0)
        assert (await job).state is State.DONE


@in_loop
async def test_a_submit_that_is_canceled_before_its_turn_is_not_sent(world):
    async with aio.Service("plain://") as service:
        dropped, kept = (asyncio.ensure_future(service.submit(TRUE.replace(name=name))) for name in "ab")
        await asyncio.sleep(0)
        dropped.cancel()
        await kept
    assert [request.description.name for request in world.requests.values()] == ["b"]


def test_a_job_can_be_used_in_a_forked_child():
    program = """
import asyncio, os, signal, anyjob.aio
async def start():
    job = await anyjob.aio.Service().submit(anyjob.JobDescription("echo", arguments=["hi"]))
    await job, await asyncio.gather(job.stdout(), job.stdout())
    return job
job = asyncio.run(start())
if not os.fork():
    signal.alarm(60)
    os.write(1, asyncio.run(job.stdout()).encode())
    os._exit(0)
os.wait()
"""
    assert python(program).stdout == "hi\n"


@pytest.mark.skipif(not hasattr(asyncio, "eager_task_factory"), reason="it came with Python 3.12")
@in_loop
async def test_calls_are_merged_where_tasks_start_eagerly(world):
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    async with aio.Service("plain://") as service, asyncio.timeout(30):
        await asyncio.gather(*map(service.submit, [TRUE] * 3))
    assert (world.count("submit"), len(world.requests)) == (1, 3)


@in_loop
async def test_a_task_can_cancel_its_job_while_the_loop_shuts_down():
    async def cancel_at_the_end(job):
        try:
            await asyncio.Event().wait()
        finally:
            await job.cancel()

    async with aio.Service("plain://") as service, asyncio.timeout(30):
        first, second = await service.submit_many([TRUE] * 2)
        before = asyncio.all_tasks()
        tasks = [asyncio.create_task(cancel_at_the_end(second)), asyncio.create_task(first.cancel())]
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        for task in [*tasks, *asyncio.all_tasks() - before]:  # As `asyncio.run` does.
            task.cancel()
        await asyncio.wait(tasks)
        assert (await second).state is State.CANCELED
