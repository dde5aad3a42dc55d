"""The bank depends only on the current results of its live sittings, whatever their order."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from tests.calibration.simulation import TrueParameters, build_result_rows
from tests.calibration.sittings.samples import ITEM_IDS, PARAMETERS, ROWS
from tests.support.markers import on_postgresql_only, on_sqlite_only
from tests.support.services import TIMEOUT_SECONDS
from wenda.database import open_database
from wenda.settings import Settings
from wenda_bank.item import Item
from wenda_bank.repository import load_items, store_items
from wenda_calibration import api
from wenda_calibration.schema import SittingEvidenceRow
from wenda_calibration.sittings.calibrator import reanalyze_sitting
from wenda_calibration.sittings.intake import append_part, encode_results, get_or_create_sitting
from wenda_runtime.bus.request_reply import wait_for_response

# These fields of a history entry record the bank at the time, and the sitting's comparison with it.
SNAPSHOT_FIELDS = {"bank", "anchor", "misfit"}
LARGE_BANK = TrueParameters.from_seed(20)
ITEM_RANGES = {
    "one": slice(0, 8),
    "two": slice(4, 12),
    "disjoint": slice(16, 20),
    "three": slice(9, 12),
    "four": slice(0, 15),
}


def simulate_rows(item_range, seed):
    scores = LARGE_BANK.simulate_scores(20, seed=seed)
    return build_result_rows(scores[:, item_range], LARGE_BANK.item_ids[item_range])


ROWS_BY_SITTING = {
    sitting_id: simulate_rows(item_range, seed)
    for seed, (sitting_id, item_range) in enumerate(ITEM_RANGES.items())
}


async def withdraw_sitting(harness, sitting_id):
    correlation_id = await harness.run_in_transaction(api.withdraw_sitting, "maths", sitting_id)
    response = await wait_for_response(harness.database, correlation_id, timeout_seconds=TIMEOUT_SECONDS)
    assert response.type == "sitting.withdrawn"


async def calibrate_both_banks(harness, control_rows):
    """Calibrate all sittings in "maths", and in "control" with `control_rows`, if any, for sitting "two"."""
    sittings_by_bank = {"maths": ROWS_BY_SITTING, "control": ROWS_BY_SITTING | {"two": control_rows}}
    for bank, rows_by_sitting in sittings_by_bank.items():
        await harness.store_items(LARGE_BANK.item_ids, bank)
        for sitting_id, rows in rows_by_sitting.items():
            if rows:
                await harness.calibrate_results(rows, bank=bank, exam_id=sitting_id)
    assert await harness.load_items() != await harness.load_items("control")


async def assert_banks_equal(harness):
    assert await harness.load_items() == await harness.load_items("control")
    actual, expected = [
        [
            (entry.sitting_id, entry.findings.model_dump(exclude=SNAPSHOT_FIELDS))
            for entry in await harness.run_query(api.load_item_history, bank, "q10")
        ]
        for bank in ("maths", "control")
    ]
    assert actual == expected


@pytest.mark.parametrize(
    "new_rows",
    [
        simulate_rows(slice(4, 10), seed=50),
        [row | {"scores": dict.fromkeys(row["scores"])} for row in ROWS_BY_SITTING["two"]],
    ],
    ids=["regraded", "ungraded"],
)
@on_sqlite_only
async def test_new_rows_for_a_sitting_give_the_bank_that_never_had_the_old_ones(
    running_calibration, new_rows
):
    await calibrate_both_banks(running_calibration, new_rows)
    result = await running_calibration.calibrate_results(new_rows, exam_id="two")
    assert result["recomputed"] == ["three", "four"]
    await assert_banks_equal(running_calibration)


@on_postgresql_only
async def test_withdrawing_a_sitting_gives_the_bank_that_never_had_it(running_calibration):
    await calibrate_both_banks(running_calibration, None)
    await withdraw_sitting(running_calibration, "two")
    _, rejection = await running_calibration.send_results(ROWS_BY_SITTING["two"], exam_id="two")
    assert "was withdrawn" in rejection["cause"]
    await assert_banks_equal(running_calibration)


async def test_an_items_history_is_in_closing_order_regardless_of_arrival_order(running_calibration):
    harness = running_calibration
    closing_times = {
        "a": "2020-01-03T00:00:00Z",
        "b": "2020-01-01T00:00:00Z",
        "c": "2020-01-01T08:00:00+08:00",
    }
    for bank in ("bca", "acb"):  # Each bank is named after its arrival order.
        await harness.store_items(ITEM_IDS, bank)
        for sitting_id in bank:
            rows = build_result_rows(PARAMETERS.simulate_scores(20, seed=ord(sitting_id)), ITEM_IDS)
            await harness.calibrate_results(
                rows, bank=bank, exam_id=sitting_id, closes_at=closing_times[sitting_id]
            )
        history = await harness.run_query(api.load_item_history, bank, "q1")
        assert [entry.sitting_id for entry in history] == list("bca")
    assert await harness.load_items("acb") == await harness.load_items("bca")


@on_sqlite_only
async def test_withdrawing_the_only_sitting_restores_the_authored_values(running_calibration):
    harness = running_calibration
    await harness.store_items([Item(id=item_id, p=0.5, a=1, b=0) for item_id in ITEM_IDS])
    authored_items = await harness.load_items()
    await harness.calibrate_results(ROWS)
    assert await harness.load_items() != authored_items
    await withdraw_sitting(harness, "quiz")
    assert await harness.load_items() == authored_items
    assert await harness.run_query(api.load_item_history, "maths", "q1") == []


@on_sqlite_only
async def test_a_reworded_item_loses_the_statistics_of_a_withdrawn_sitting(running_calibration):
    harness = running_calibration
    await harness.store_items([Item(id=item_id, text="old") for item_id in ITEM_IDS])
    await harness.calibrate_results(ROWS)
    await harness.store_items([Item(id="q1", text="new")])
    await withdraw_sitting(harness, "quiz")
    assert (await harness.load_items())["q1"].p is None


@on_sqlite_only
async def test_an_earlier_sittings_result_and_report_follow_the_scale(running_calibration):
    harness = running_calibration
    await harness.store_items(ITEM_IDS)
    await harness.calibrate_results(build_result_rows(PARAMETERS.simulate_scores(30, -1.5), ITEM_IDS))
    await harness.calibrate_results(
        build_result_rows(PARAMETERS.simulate_scores(300), ITEM_IDS), exam_id="all"
    )
    bank_difficulties = [item.b for item in (await harness.load_items()).values()]
    for result in (
        await harness.run_query(api.load_sitting_result, "maths", "quiz"),
        (await reanalyze_sitting(harness.database, "maths", "quiz")).result,
    ):
        assert (result.linked, result.notes) == (True, [])
        assert result.ability_mean == pytest.approx(-1.3, abs=0.4)
        assert [item.b for item in result.items] == bank_difficulties
    history = await harness.run_query(api.load_item_history, "maths", "q1")
    assert [entry.findings.b for entry in history] == [bank_difficulties[0]] * 2


@on_sqlite_only
async def test_a_drift_flag_is_removed_with_the_only_sitting_that_it_contradicted(running_calibration):
    harness, item_ids = running_calibration, LARGE_BANK.item_ids
    await harness.store_items(item_ids)
    drifted = TrueParameters(LARGE_BANK.a, LARGE_BANK.b + 3 * (np.arange(20) == 0))
    await harness.calibrate_results(
        build_result_rows(drifted.simulate_scores(100), item_ids), exam_id="first"
    )
    await harness.calibrate_results(build_result_rows(LARGE_BANK.simulate_scores(80, seed=2), item_ids))
    for expected in (True, False):
        [*_, entry] = await harness.run_query(api.load_item_history, "maths", "q1")
        result = await harness.run_query(api.load_sitting_result, "maths", "quiz")
        for findings in (entry.findings, result.items[0]):
            assert ("drift" in [flag.kind for flag in findings.flags]) == expected
        if expected:
            await withdraw_sitting(harness, "first")


@on_sqlite_only
async def test_sittings_from_before_an_upgrade_join_the_next_calibration(running_calibration):
    harness = running_calibration
    for bank in ("maths", "control"):
        await harness.store_items(LARGE_BANK.item_ids, bank)
        for sitting_id in ("one", "two", "disjoint"):
            await harness.calibrate_results(ROWS_BY_SITTING[sitting_id], bank=bank, exam_id=sitting_id)
        if bank == "maths":
            async with harness.database.write() as uow:
                await uow.execute_statement(delete(SittingEvidenceRow))
        await api.withdraw_and_recalibrate_sitting(harness.database, bank, "one")
        await harness.calibrate_results(ROWS_BY_SITTING["four"], bank=bank, exam_id="four")
    await assert_banks_equal(harness)


@st.composite
def draw_sitting_rows(draw):
    """Draw a class of any size and ability on a run of items, with response times and some partial credit."""
    first_item, rng = draw(st.integers(0, 14)), np.random.default_rng(draw(st.integers(0, 1000)))
    item_range = slice(first_item, first_item + draw(st.integers(3, 12)))
    scores = LARGE_BANK.simulate_scores(
        draw(st.sampled_from([3, 12, 30, 120])), draw(st.floats(-1.5, 1.5)), rng
    )
    scores[:, ::7] *= rng.choice([0.5, 1], (len(scores), 1))
    rows = build_result_rows(scores[:, item_range], LARGE_BANK.item_ids[item_range])
    return [row | {"seconds": dict.fromkeys(row["scores"], rng.uniform(20, 90))} for row in rows]


async def calibrate_in_order(database, bank, items, sittings, withdrawn_index=None):
    """Calibrate each of `sittings`, accepting any that is held, then withdraw one. Return the items."""
    async with database.write() as uow:
        await store_items(uow, bank, items)
    for index, rows in enumerate(sittings):
        data = api.ResultsGraded(bank=bank, exam_id=str(index), results=rows)
        async with database.write() as uow:
            part = await encode_results(uow, data)
            append_part(uow, await get_or_create_sitting(uow, data), part)
        if (await api.close_and_calibrate_sitting(database, bank, data.exam_id)).hold:
            await api.accept_and_calibrate_sitting(database, bank, data.exam_id)
    if withdrawn_index is not None:
        await api.withdraw_and_recalibrate_sitting(database, bank, str(withdrawn_index))
    async with database.read() as session:
        return await load_items(session, bank, LARGE_BANK.item_ids)


@settings(max_examples=8)
@given(
    st.lists(draw_sitting_rows(), min_size=3, max_size=5), st.sets(st.integers(0, 19), max_size=3), st.data()
)
def test_neither_the_order_of_sittings_nor_a_withdrawn_one_changes_the_bank(
    tmp_path_factory, sittings, authored_indices, data
):
    items = [
        Item(id=item_id, points=1, **({"p": 0.6, "b": 0.3} if index in authored_indices else {}))
        for index, item_id in enumerate(LARGE_BANK.item_ids)
    ]
    order = data.draw(st.permutations(range(len(sittings))))

    async def compare_banks():
        async with open_database(Settings(data_dir=tmp_path_factory.mktemp("banks"))) as database:
            expected = await calibrate_in_order(database, "control", items, sittings[1:])
            reordered = [sittings[index] for index in order]
            assert await calibrate_in_order(database, "maths", items, reordered, order.index(0)) == expected

    asyncio.run(compare_banks())
