"""Storing an uploaded file's results, and rescoring them."""

import pytest

from tests.support.workbooks import read_workbook
from wenda_bank.formats.results.event_builder import GradedResults
from wenda_bank.item import Item
from wenda_calibration import api
from wenda_runtime.errors import ConflictError, InvalidInputError

SITTING_FIELDS = {"bank": "maths", "exam_id": "quiz"}
ITEM = Item(id="q1", text="Which?", options=("x", "y", "z"), answer="A", points=2)
ROWS = [
    {"candidate": f"s{index}", "scores": {"q1": 2 * (choice == "A")}, "choices": {"q1": choice}}
    for index, choice in enumerate("ABBBBBCC")
]


@pytest.fixture
def storage():
    return {}


async def prepare_upload(harness, rows):
    return await harness.run_query(api.prepare_upload, SITTING_FIELDS, GradedResults(rows))


async def store_rows(harness, rows, allow_replace=False):
    return await harness.run_in_transaction(
        api.store_upload, await prepare_upload(harness, rows), allow_replace
    )


async def calibrate_item(harness):
    return (await api.close_and_calibrate_sitting(harness.database, "maths", "quiz")).items[0]


async def test_results_are_queued_if_the_service_is_not_running(stopped_calibration):
    await stopped_calibration.store_items([ITEM])
    request_id = await store_rows(stopped_calibration, ROWS)
    assert await api.wait_for_calibration(stopped_calibration.database, request_id) == ("queued", None)


async def test_the_client_waits_until_the_sitting_is_calibrated(running_calibration):
    await running_calibration.store_items([ITEM])
    request_id = await store_rows(running_calibration, ROWS)
    assert await api.wait_for_calibration(running_calibration.database, request_id) == ("calibrated", None)
    assert (await running_calibration.list_calibrated_events())[-1]["candidates"] == 8


async def test_an_invalid_row_is_raised_with_its_localized_cause(stopped_calibration):
    await stopped_calibration.store_items([Item(id="q1", points=1)])
    with pytest.raises(InvalidInputError, match=r"row 1 \(s0\), item 'q1'") as raised:
        await prepare_upload(stopped_calibration, ROWS)
    assert "第 1 筆（s0），試題「q1」：分數超過配分 1 分" in raised.value.message.render("zh-Hant", "console")


async def test_changing_a_stored_score_requires_consent(stopped_calibration):
    harness, regrade = stopped_calibration, [ROWS[0], {"candidate": "s1", "scores": {"q1": 2}}]
    await harness.store_items([ITEM])
    await store_rows(harness, ROWS)
    await store_rows(harness, ROWS)
    with pytest.raises(ConflictError, match=r"1 candidate: s1 \(1 mark\)"):
        await store_rows(harness, regrade)
    await store_rows(harness, regrade, allow_replace=True)
    assert (await prepare_upload(harness, regrade)).replacements == []


async def test_consent_does_not_cover_results_that_arrive_after_the_preview(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items([ITEM])
    upload = await prepare_upload(harness, [{"candidate": "s1", "scores": {"q1": 2}}])
    await store_rows(harness, ROWS)
    with pytest.raises(ConflictError, match="in the meantime"):
        await harness.run_in_transaction(api.store_upload, upload, True)


async def test_rescoring_applies_a_corrected_key_to_the_stored_choices(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items([ITEM])
    await store_rows(harness, [*ROWS, {"candidate": "marks only", "scores": {"q1": 2}}])
    assert await harness.run_query(api.list_rescorable_sittings, "maths", "q1") == []
    await harness.store_items([ITEM.model_copy(update={"answer": "B"})])
    assert await harness.run_query(api.list_rescorable_sittings, "maths", "q1") == [
        api.RescorableSitting("quiz", "quiz", has_choices=True, changed_count=6, unrecorded_count=1)
    ]
    await harness.run_in_transaction(api.rescore_sitting, "maths", "quiz", "q1")
    findings = await calibrate_item(harness)
    assert [(option.option, option.n) for option in findings.options if option.is_key] == [("B", 5)]
    assert (findings.n, findings.bank is not None) == (8, True)
    assert await harness.run_query(api.list_rescorable_sittings, "maths", "q1") == []


async def test_choices_are_not_rescored_for_a_rewritten_item(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items([ITEM])
    await store_rows(harness, ROWS)
    await harness.store_items([ITEM.model_copy(update={"text": "Which not?", "answer": "B"})])
    with pytest.raises(ConflictError, match="no marks from an earlier key"):
        await harness.run_in_transaction(api.rescore_sitting, "maths", "quiz", "q1")


async def test_a_row_without_scores_is_an_absentee_and_replaces_nothing(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items([ITEM])
    await store_rows(harness, ROWS)
    await store_rows(harness, [{"candidate": name, "name": "林", "scores": {}} for name in ("s0", "s9")])
    [absentee] = await harness.run_query(api.load_absentees, "maths", "quiz")
    assert absentee.label == "s9 林"


async def test_an_event_needs_consent_only_to_change_uploaded_scores(running_calibration):
    harness = running_calibration
    await harness.store_items([ITEM, Item(id="q2", points=5)])
    await store_rows(harness, ROWS)

    async def send_scores(scores, **fields):
        return await harness.send_results([{"candidate": "s1", "scores": scores}], **fields)

    for own_score in (3, 4):
        assert (await send_scores({"q2": own_score}))[0] == "results.accepted"
    for scores in ({"q1": 2}, {}):
        response_type, data = await send_scores(scores)
        assert (response_type, "1 candidate: s1 (1 mark)" in data["cause"]) == ("results.rejected", True)
    assert (await send_scores({"q1": 2}, allow_replace=True))[0] == "results.accepted"


async def test_the_report_deducts_penalties_from_totals_but_not_from_item_statistics(stopped_calibration):
    harness = stopped_calibration
    await harness.store_items([ITEM, Item(id="q2", points=5)])
    scores = [{}, {"q1": 2, "q2": 3}, {"q1": -0.5, "q2": 4}, {"q1": -1}]
    await store_rows(harness, [{"candidate": f"s{index}", "scores": row} for index, row in enumerate(scores)])
    assert (await calibrate_item(harness)).mean_fraction == pytest.approx(1 / 3)
    report = await api.render_sitting_report(harness.database, "maths", "quiz", ".xlsx", "zh-Hant")
    rows = read_workbook(report)["學生成績"]
    assert [list(row[1:3]) for row in rows] == [["倒扣", "總分"], ["", 5], [-0.5, 3.5], [-1, -1]]
