"""Each outcome reaches its requester and no other LMS."""

from contextlib import AsyncExitStack

import pytest

from tests.console.harness import ConsoleHarness
from tests.support.lms import connect_lms
from tests.support.markers import on_postgresql_only
from tests.support.services import TIMEOUT_SECONDS, collect_responses
from wenda.demo import sample_data
from wenda.operations.lms_accounts import add_lms, remove_lms
from wenda.settings import Settings
from wenda_bank.formats import read_bank
from wenda_bank.repository import store_items
from wenda_calibration.api import withdraw_sitting
from wenda_calibration.schema import SittingSenderRow

pytestmark = on_postgresql_only

ITEMS = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")
BANKS_BY_LMS = {"moodle": ["maths"], "canvas": ["physics"]}


@pytest.fixture
async def harness(settings, database, broker):
    broker_settings = Settings.model_validate(settings.model_dump() | broker)
    async with AsyncExitStack() as stack:
        harness = ConsoleHarness(settings, database, stack)
        for bank in ("maths", "physics", "history"):
            await harness.run_in_transaction(store_items, bank, ITEMS)
        for name, banks in BANKS_BY_LMS.items():
            await add_lms(database, broker_settings, name, banks)
            stack.push_async_callback(remove_lms, database, broker_settings, name, ())
        await harness.start("assembly", "calibration", samples=False, **broker)
        yield harness


def build_request(bank):
    return {
        "bank": bank,
        "exam_id": "quiz",
        "objective": {"kind": "random"},
        "rules": [{"kind": "count", "min": 5, "max": 5}],
    }


async def test_outcomes_reach_only_their_requester(harness, broker):
    queue = f"{broker['amqp_namespace']}.lms"
    token = await harness.open_api_client()
    response = await token.post(f"/api/exams?wait={TIMEOUT_SECONDS}", json=build_request("maths"))
    assert response.headers["Wenda-Event"] == "exam.assembled"
    [(event_type, _)] = await collect_responses(harness.database, "exam.requested", build_request("physics"))
    assert event_type == "exam.assembled"

    async with (
        connect_lms(**broker) as shared,
        connect_lms(**broker, name="moodle") as moodle,
        connect_lms(**broker, name="canvas") as canvas,
    ):
        # Each queue's first event answers its own LMS, so the two exams above went to none. All requests
        # have one id, and claim to be Moodle's.
        properties = {
            "message_id": "1",
            "reply_to": f"{queue}.moodle",
            "headers": {"wenda-requester": "lms:moodle"},
        }
        for lms, queue_name, bank, expected_type in (
            (moodle, f"{queue}.moodle", "maths", "exam.assembled"),
            (canvas, f"{queue}.canvas", "maths", "exam.rejected"),
            (canvas, f"{queue}.canvas", "history", "exam.rejected"),
            (shared, queue, "maths", "exam.rejected"),
            (shared, queue, "history", "exam.assembled"),
        ):
            await lms.publish("exam.requested", build_request(bank), **properties)
            event = await lms.receive(queue_name)
            assert (event["type"], event["correlationid"], event["data"]["bank"]) == (
                expected_type,
                "1",
                bank,
            )

        results = sample_data.simulate_results("week-1", ITEMS[:9])
        await moodle.publish("results.graded", results)
        event_types = [(await moodle.receive(f"{queue}.moodle"))["type"] for _ in range(2)]
        assert event_types == ["results.accepted", "items.calibrated"]
        await harness.run_in_transaction(withdraw_sitting, "maths", "week-1")
        event = await moodle.receive(f"{queue}.moodle")
        assert (event["type"], event["data"]["sitting_id"]) == ("sitting.withdrawn", "week-1")
        for queue_name in (queue, f"{queue}.canvas"):
            assert await (await shared.channel.get_queue(queue_name)).get(fail=False) is None


async def test_events_of_earlier_sittings_follow_the_banks_lms(harness, settings, broker):
    queue = f"{broker['amqp_namespace']}.lms"
    broker_settings = Settings.model_validate(settings.model_dump() | broker)
    async with connect_lms(**broker) as shared:
        for sitting_id in ("week-1", "week-2"):
            results = sample_data.simulate_results(sitting_id, ITEMS[:9]) | {"bank": "history"}
            await shared.publish("results.graded", results)
            event_types = [(await shared.receive(queue))["type"] for _ in range(2)]
            assert event_types == ["results.accepted", "items.calibrated"]

        await add_lms(harness.database, broker_settings, "moodle", ["history"])
        await harness.run_in_transaction(withdraw_sitting, "history", "week-1")
        event = await shared.receive(f"{queue}.moodle")
        assert (event["type"], event["data"]["sitting_id"]) == ("sitting.withdrawn", "week-1")
        assert await (await shared.channel.get_queue(queue)).get(fail=False) is None

    await remove_lms(harness.database, broker_settings, "moodle", ["history"])
    assert await harness.list_rows(SittingSenderRow) == []
