"""Uploading results in the console, and sending them with API tokens."""

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.console.harness import build_upload, extract_error_message, post_form
from wenda_bank.repository import get_item, store_items

pytestmark = pytest.mark.asyncio(loop_scope="module")

WAIT = {"wait": 100, "until": "calibrated"}
ITEM_IDS = ["q01", "q02", "q03", "q04", "q05"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("assembly", "calibration")
    return module_console


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lms(console):
    return await console.open_api_client()


async def issue_exam(lms, exam_id):
    rules = [{"kind": "include", "where": {"id": ITEM_IDS}}, {"kind": "count", "min": 5, "max": 5}]
    response = await lms.post(
        "/api/exams", json={"bank": "maths", "exam_id": exam_id, "rules": rules}, params={"wait": 100}
    )
    assert response.status_code == 200, response.text


async def post_results(client, exam_id, **fields):
    rows = [
        {"candidate": index, "scores": {item_id: 5 * (index > rank) for rank, item_id in enumerate(ITEM_IDS)}}
        for index in range(7)
    ]
    return await client.post(
        "/api/results", json={"bank": "maths", "exam_id": exam_id, "results": rows} | fields, params=WAIT
    )


def build_sheet(letters):
    rows = (f"701,{seat},{name},{','.join(letters)}" for seat, name in enumerate(["林美", "吳安", "何雨"], 1))
    return "\n".join(["班級,座號,姓名,第1題,第2題,第3題,第4題,第5題", *rows]).encode()


async def test_two_tokens_results_never_replace_each_other(console, lms):
    await post_results(lms, "tokens")
    other = await post_results(await console.open_api_client("other"), "tokens")
    assert other.json()["candidates"] == 14
    assert (await post_results(lms, "tokens")).json()["candidates"] == 14


async def test_an_lms_may_ask_to_be_told_instead_of_replacing(lms):
    await post_results(lms, "careful")
    response = await post_results(
        lms, "careful", results=[{"candidate": 0, "scores": dict.fromkeys(ITEM_IDS, 5)}], allow_replace=False
    )
    assert response.status_code == 422
    assert "1 candidate: 0 (5 marks)" in response.json()["cause"]


async def test_results_do_not_calibrate_an_item_that_was_rewritten_after_the_exam(console, lms):
    await issue_exam(lms, "before")
    item = await console.run_in_transaction(lambda uow: get_item(uow, "maths", "q05", as_authored=True))
    await console.run_in_transaction(store_items, "maths", [item.model_copy(update={"text": "另一題"})])
    result = (await post_results(lms, "before")).json()
    assert "Changed since" in next(note for note in result["notes"] if note.endswith("q05."))
    assert next(item for item in result["items"] if item["id"] == "q05")["bank"] is None


async def test_a_teacher_sees_whose_results_a_file_replaces_and_must_consent(console, lms):
    await issue_exam(lms, "小考")
    teacher = await console.open_user_client("lin", "teacher", banks=["maths"], language="zh-Hant")
    url, form = "/banks/maths/sittings", {"exam_id": "小考", "confirmed": "true"}
    assert (
        await post_form(teacher, url, {"file": ("甲.csv", build_sheet("AAAAA"))}, **form)
    ).status_code == 303
    regrade = build_sheet("BCDBC")
    refusal = await post_form(teacher, url, {"file": ("乙.csv", regrade)}, replace="true", **form)
    assert "這會取代 3 位考生已儲存的成績：701 1 林美" in extract_error_message(refusal)

    page = await console.open_page("wu", "teacher", banks=["maths"], locale="zh-TW")
    await page.goto(f"{url}?exam_id=小考")
    await page.locator("[name=file]").set_input_files(build_upload("乙.csv", regrade))
    await page.locator(".upload-form button").click()
    await expect(page.locator("#mapping")).to_contain_text("701 2 吳安")
    await page.get_by_label("同意取代這些成績").check()
    await page.locator("[name=confirmed]").click()
    await page.wait_for_url("**/sittings/*")
    assert (await lms.get("/api/banks/maths/sittings/小考")).json()["revision"] == 2
