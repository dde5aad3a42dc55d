"""Accepting, merging, closing and rejecting the parts of a sitting."""

import pytest
from pydantic_core import to_json
from sqlmodel import select

from tests.calibration.simulation import build_result_rows
from tests.calibration.sittings.samples import ITEM_IDS, PARAMETERS, ROWS
from tests.support.markers import on_postgresql_only, on_sqlite_only
from tests.support.services import wait_until
from wenda_bank.item import Item
from wenda_calibration import api
from wenda_calibration.sittings import calibrator
from wenda_runtime.bus.request_reply import send_request
from wenda_runtime.clock import get_time_after
from wenda_runtime.db.schema import OutboxRow
from wenda_runtime.events import join_parts

MONDAY = "2026-03-01T12:00:00+08:00"
TUESDAY = "2026-03-02T12:00:00+08:00"

# The fields of the second row, the fields of the event, and the expected cause.
INVALID_PARTS = [
    ({"scores": {"q1": 3}}, {}, "row 2 (乙), item 'q1': the score is above its 2 points"),
    ({"scores": {"q2": 3}}, {"points": {"q2": 1}}, "item 'q2': the score is above its 1 points"),
    ({"scores": {"q2": 1e300}}, {}, "the score is above"),
    ({"scores": {"q1": -9}}, {}, "row 2 (乙), item 'q1': the score is further below 0"),
    ({"scores": {"q9": 1}}, {}, "row 2 (乙), item 'q9': the bank has no such item"),
    ({"scores": {f"x{index}": 1 for index in range(12)}}, {}, "'x9': the bank has no such item; and 2 more"),
    ({"scores": {"q1": "full"}}, {}, "results[1].scores.q1"),
    ({"choices": {"q1": "C"}}, {}, "item 'q1': the choice is not the letter"),
    ({"seconds": {"q1": -4}}, {}, "the time is negative"),
    ({}, {"points": {"q9": 1}}, "points: the bank has no item 'q9'"),
    ({}, {"bank": "math"}, "did you mean 'maths'?"),
    ({}, {"closes_at": "2027-03-01T12:00:00"}, "closes_at"),
    ({}, {"closes_at": "0001-01-01T00:00:00+08:00"}, "closes_at"),
    ({}, {"closesAt": MONDAY}, "did you mean 'closes_at'?"),
]


async def is_due_queue_empty(session):
    return not (await session.exec(select(OutboxRow).where(OutboxRow.type == "sitting.due"))).all()


@on_postgresql_only
async def test_only_each_candidates_latest_row_counts(running_calibration):
    harness = running_calibration
    await harness.store_items(ITEM_IDS, "control")
    await harness.store_items(ITEM_IDS)
    await harness.calibrate_results(ROWS, bank="control")
    outdated_rows = build_result_rows(PARAMETERS.simulate_scores(30, seed=9), ITEM_IDS, graded_at=MONDAY)
    await harness.send_results(outdated_rows[:10], final=False)
    await harness.send_results(ROWS[:19:-1], final=False, graded_at=TUESDAY)
    await harness.send_results(ROWS[15:25], final=False, graded_at=TUESDAY)
    assert (await harness.load_items())["q1"].p is None
    first_result = await harness.calibrate_results(outdated_rows[10:])
    second_result = await harness.calibrate_results(ROWS[:16], final=False, graded_at=TUESDAY)
    assert (first_result["revision"], second_result["revision"], second_result["candidates"]) == (1, 2, 40)
    assert await harness.load_items() == await harness.load_items("control")


@pytest.mark.parametrize("rows_with_points", [ROWS, []], ids=["superseded rows", "no rows"])
@on_sqlite_only
async def test_points_stated_by_any_part_apply_to_the_whole_sitting(running_calibration, rows_with_points):
    harness = running_calibration
    await harness.store_items([Item(id=item_id, points=1) for item_id in ITEM_IDS])
    await harness.send_results(rows_with_points, points={"q1": 10}, final=False)
    result = await harness.calibrate_results([row | {"scores": row["scores"] | {"q1": 4}} for row in ROWS])
    assert (result["items"][0]["points"], result["items"][0]["p"]) == (10, pytest.approx(0.4))


async def test_a_sitting_closes_at_its_latest_closing_time_even_after_a_restart(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items(ITEM_IDS)
    async with harness.run_service():
        _, accepted = await harness.send_results(ROWS[:20], closes_at=get_time_after(3600))
        await harness.send_results(ROWS[20:30])
        assert not accepted["calibrating"]
        assert (await harness.run_query(api.list_sittings))[0].state == "open"
        await harness.send_results(ROWS[30:], closes_at=get_time_after(1))
    async with harness.run_service():
        await wait_until(harness.list_calibrated_events)
    [sitting] = await harness.run_query(api.list_sittings)
    assert (sitting.state, sitting.candidates, sitting.revision) == ("calibrated", 40, 1)


@on_postgresql_only
async def test_replicas_close_a_sitting_once(stopped_calibration, broker):
    harness = stopped_calibration
    await harness.store_items(ITEM_IDS)
    async with harness.run_service(**broker), harness.run_service(**broker):
        closes_at = get_time_after(0.5)
        await harness.send_results(ROWS, closes_at=closes_at)
        data = {"bank": "maths", "exam_id": "quiz", "sitting_id": "quiz", "closes_at": closes_at}
        for _ in range(4):
            await send_request(harness.database, "sitting.due", to_json(data))
        await wait_until(harness.list_calibrated_events)
        await wait_until(lambda: harness.run_query(is_due_queue_empty))
    assert len(await harness.list_calibrated_events()) == 1
    [sitting] = await harness.run_query(api.list_sittings)
    assert sitting.revision == 1


@on_sqlite_only
async def test_invalid_parts_are_rejected_with_row_and_cause_and_change_nothing(running_calibration):
    harness = running_calibration
    await harness.store_items([Item(id="q1", points=2, options=("x", "y"), answer="A"), "q2"])
    authored_items = await harness.load_items()
    for row_fields, event_fields, expected_cause in INVALID_PARTS:
        rows = [{"candidate": "甲", "scores": {"q1": 2}}, {"candidate": "乙", "scores": {}} | row_fields]
        event_type, data = await harness.send_results(rows, **event_fields)
        assert (event_type, data["sitting_id"]) == ("results.rejected", "quiz")
        assert expected_cause in data["cause"]
    assert await harness.load_items() == authored_items
    assert await harness.run_query(api.list_sittings) == []


@on_sqlite_only
async def test_a_large_result_is_published_in_parts(running_calibration, monkeypatch):
    monkeypatch.setattr(calibrator, "MAX_ITEM_BYTES_PER_PART", 3000)
    await running_calibration.store_items(ITEM_IDS)
    await running_calibration.calibrate_results(ROWS)
    parts = await running_calibration.list_calibrated_events()
    assert len(parts) > 1
    assert [(part["part"], part["parts"]) for part in parts] == [
        (number, len(parts)) for number in range(1, len(parts) + 1)
    ]
    assert [item["id"] for item in join_parts(parts, ["items"])["items"]] == ITEM_IDS
