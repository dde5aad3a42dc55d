import asyncio

from tests.support.services import wait_until
from wenda_runtime.db.leases import run_with_lease


async def test_job_runs_in_one_holder_at_a_time_and_fails_over(database):
    active_holders = []

    def start_holder(name, stop):
        async def run_job(stop_job):
            active_holders.append(name)
            await stop_job.wait()
            active_holders.remove(name)

        return asyncio.create_task(run_with_lease(database, "job", run_job, stop))

    stop_events = {name: asyncio.Event() for name in "ab"}
    tasks = [start_holder(name, stop) for name, stop in stop_events.items()]
    await wait_until(lambda: active_holders)
    await asyncio.sleep(0.2)
    [first_holder] = active_holders
    stop_events.pop(first_holder).set()
    await wait_until(lambda: active_holders == list(stop_events))
    stop_events.popitem()[1].set()
    await asyncio.gather(*tasks)
