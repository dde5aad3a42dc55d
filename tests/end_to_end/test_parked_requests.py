"""What an HTTP client sees of a request that is parked."""

from contextlib import AsyncExitStack

from tests.console.harness import ConsoleHarness
from tests.support.markers import on_sqlite_only
from tests.support.sample_handlers import load_parked_events
from tests.support.services import TIMEOUT_SECONDS
from wenda.demo import sample_data
from wenda_bank.formats import read_bank
from wenda_calibration.sittings.handlers import ResultsHandler
from wenda_runtime.bus.parked_events import replay_events


@on_sqlite_only
async def test_parked_request_is_rejected_until_its_replay_gives_the_outcome(settings, database, monkeypatch):
    async def fail_prepare(*_):
        raise RuntimeError("internal detail")

    items = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")
    results = sample_data.simulate_results("week-1", items[:9]) | {"final": False}
    monkeypatch.setattr(ResultsHandler, "prepare", fail_prepare)
    async with AsyncExitStack() as stack:
        console = ConsoleHarness(settings, database, stack)
        await console.start("calibration")
        lms = await console.open_api_client()
        response = await lms.post("/api/results", params={"wait": TIMEOUT_SECONDS}, json=results)
        assert (response.status_code, response.json()["message"]["code"]) == (422, "runtime.request_parked")
        assert "internal detail" not in response.text

        monkeypatch.undo()
        await console.run_in_transaction(
            replay_events, [row.id for row in await load_parked_events(database)]
        )
        response = await lms.get(response.headers["location"], params={"wait": TIMEOUT_SECONDS})
        assert (response.status_code, response.headers["Wenda-Event"]) == (200, "results.accepted")
