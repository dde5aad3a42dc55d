"""Review, drafts, undo, archiving and deletion, in a browser and through the HTTP API."""

import io
from uuid import uuid4

import pytest
import pytest_asyncio
import xlsxwriter
from playwright.async_api import expect
from sqlalchemy import func, select

from tests.bank.samples import PNG
from tests.console.harness import build_upload, get_button, get_link, on_each_shared_database, post_form
from wenda.schema import list_tables

pytestmark = pytest.mark.asyncio(loop_scope="module")

CSV = "id,text,A,B,answer\nq1,Which river is the longest?,Nile,Rhine,A\nq2,Which is a prime?,4,five,A\n"
FAULTY_CSV = (
    '題目,答案\n"甲是？\nA. 一 B. 二\n答案：B\n2. 乙是？\nA. 三 B. 四",C\n'
    '丙是？,D\n"A. 五 B. 六 C. 七 D. 八",D\n'
)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("assembly", "calibration", samples=False)
    return module_console


@pytest.fixture
def bank():
    return f"題庫-{uuid4().hex[:8]}"


@pytest_asyncio.fixture(loop_scope="module")
async def page(console):
    return await console.open_page(uuid4().hex, "teacher")


@pytest_asyncio.fixture(loop_scope="module")
async def lms(console, bank):
    """An API client that has created `bank` from `CSV`."""
    client = await console.open_api_client(uuid4().hex, banks=())
    await client.post(f"/api/banks/{bank}/items", files={"file": ("a.csv", CSV)})
    return client


def build_workbook_with_image():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["題目", "A", "B", "答案"])
        sheet.write_row(1, 0, ["<b>圖中是什麼？", "點", "線", "A"])
        sheet.insert_image(1, 0, "a.png", {"image_data": io.BytesIO(PNG)})
    return buffer.getvalue()


async def preview_file(page, bank, name, content):
    await page.goto("/import")
    await page.locator("[name=name]").fill(bank)
    await page.locator("[name=file]").set_input_files(build_upload(name, content))
    await get_button(page, "Preview").click()
    await expect(page.get_by_text("Nothing is stored yet.")).to_be_visible()


async def confirm_import(page):
    await get_button(page, "Import").click()
    await expect(page.get_by_text("Imported.", exact=True)).to_be_visible()


async def request_exam(lms, bank, exam_id):
    request = {"bank": bank, "exam_id": exam_id, "rules": [{"kind": "count", "min": 1, "max": 2}]}
    return await lms.post("/api/exams?wait=120", json=request)


async def test_preview_of_a_new_bank_shows_pictures_beside_the_source_and_only_to_its_uploader(
    console, page, bank
):
    await preview_file(page, bank, "a.xlsx", build_workbook_with_image())
    for side in (".source", ".parsed"):
        await expect(page.locator(f"{side} img")).to_have_js_property("naturalWidth", 1)
        await expect(page.locator(side)).to_contain_text("<b>圖中是什麼？")
    colleague = await console.open_user_client(uuid4().hex, "teacher")
    assert (await colleague.get(page.url)).status_code == 404
    assert (await post_form(colleague, f"{page.url}/confirm")).status_code == 404
    await confirm_import(page)
    await expect(page.locator(".parsed img")).to_have_js_property("naturalWidth", 1)


async def test_conflict_is_reviewed_resolved_and_undone(page, bank):
    await preview_file(page, bank, "a.csv", CSV.encode())
    await confirm_import(page)
    await page.goto(f"/banks/{bank}/items/q1/edit")
    await page.locator("[name=text]").fill("Which river is the longest of all?")
    await get_button(page, "Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()

    await preview_file(
        page, bank, "a.csv", CSV.replace("longest", "oldest").replace("five,A", "five,B").encode()
    )
    conflict, change = page.locator(".review > li").first, page.locator(".review > li").last
    await expect(conflict).to_contain_text("both the bank and the file have changed item q1")
    await expect(change.locator("del")).to_have_text("A")
    await expect(change.locator("ins")).to_have_text("B")
    await get_button(conflict, "Use the file's version").click()
    await expect(page.get_by_text("Changed: 2")).to_be_visible()
    await confirm_import(page)

    await get_button(page, "Undo the import").click()
    await expect(page.locator("#review")).to_contain_text("0 deleted, 2 restored")
    await get_link(page, "Open the bank").click()
    await expect(page.locator(".item-row").first).to_contain_text("longest of all")
    await get_link(page, "Import history").click()
    await expect(page.locator(".list-row").first).to_contain_text("Import undone")


async def test_drafts_are_split_merged_and_corrected(page, bank):
    await preview_file(page, bank, "a.csv", FAULTY_CSV.encode())
    await confirm_import(page)
    await get_link(page, "Correct the drafts").click()
    await page.get_by_label("a.csv, row 3").check()
    await page.get_by_label("a.csv, row 4").check()
    await get_button(page, "Merge the selected drafts").click()
    await expect(page.locator("[name=options]").nth(3)).to_have_value("八")
    await get_button(page, "Add to the bank").click()
    await expect(page.get_by_text("The question is now in the bank.")).to_be_visible()

    await get_link(page, "Correct or split").click()
    await page.locator("[name=before]").fill("2. 乙")
    await get_button(page, "Split").click()
    await expect(page.locator(".review > li")).to_have_count(2)
    await get_link(page, "Correct or split").last.click()
    await get_button(page, "Add to the bank").click()
    await expect(page.locator("#alert")).to_contain_text("none of the options")
    await page.locator("[name=answer]").fill("四")
    await get_button(page, "Add to the bank").click()
    await expect(page.locator(".review > li")).to_have_count(1)
    await get_link(page, "Items").click()
    await expect(page.locator(".item-row .excerpt")).to_have_text(["乙是？", "丙是？"])


async def test_item_and_bank_are_archived_restored_and_deleted(page, bank):
    await preview_file(page, bank, "a.csv", CSV.encode())
    await confirm_import(page)
    await page.get_by_title("q1", exact=True).click()
    await get_button(page, "Archive").click()
    await expect(page.get_by_text("This item is archived.")).to_be_visible()
    await page.goto(f"/banks/{bank}")
    await expect(page.locator(".item-row")).to_have_count(1)
    await get_link(page, "Archive and delete").click()
    await page.get_by_title("q1", exact=True).click()
    await get_button(page, "Restore").click()
    await expect(page.get_by_text("Restored.")).to_be_visible()
    await get_button(page, "Delete").click()
    await expect(page.locator(".item-row")).to_have_count(1)
    await get_link(page, "Archive and delete").click()
    await page.locator("[name=confirmation]").fill(bank)
    await get_button(page, "Delete the bank").click()
    await expect(page.get_by_text("No bank is shared with you")).to_be_visible()


async def test_outdated_preview_is_not_applied(console, bank, lms):
    teacher = await console.open_user_client(uuid4().hex, "teacher", banks=[bank])
    files = {"file": ("a.csv", CSV.replace("five,A", "five,B"))}
    preview_url = (await post_form(teacher, "/import", files, name=bank, dry_run="true")).headers["location"]
    await lms.delete(f"/api/banks/{bank}/items/q2")
    assert (await post_form(teacher, f"{preview_url}/confirm")).status_code == 409


async def test_api_reports_changes_and_corrects_drafts(bank, lms):
    url, files = (
        f"/api/banks/{bank}",
        {"file": ("a.csv", CSV.replace("five,A", "five,B") + "q3,How?,u,v,E\n")},
    )
    changes = (await lms.post(f"{url}/items", files=files, data={"dry_run": "true"})).json()["changes"]
    assert [change["outcome"] for change in changes] == ["changed", "draft"]
    assert (changes[0]["previous"]["answer"], changes[0]["item"]["answer"]) == ("A", "B")
    import_id = (await lms.post(f"{url}/items", files=files, data={"skip_faulty": "true"})).json()[
        "import_id"
    ]
    assert [record["id"] for record in (await lms.get(f"{url}/imports")).json()][:1] == [import_id]
    assert (
        len((await lms.get(f"{url}/imports/{import_id}/questions", params={"show": "attention"})).json()) == 1
    )
    assert "none of the options" in (await lms.get(f"{url}/drafts")).json()[0]["reason"]
    assert (await lms.post(f"{url}/drafts/q3", json={"answer": "B"})).json()["answer"] == "B"
    result = (await lms.post(f"{url}/imports/{import_id}/undo")).json()
    assert (result["restored"], result["kept"]) == (["q2"], ["q3"])


async def test_exams_use_neither_drafts_nor_archived_items_nor_an_archived_bank(bank, lms):
    url = f"/api/banks/{bank}"
    await lms.post(f"{url}/items", files={"file": ("b.csv", FAULTY_CSV)}, data={"skip_faulty": "true"})
    await lms.post(f"{url}/items/q1/archive")
    assert (await request_exam(lms, bank, "first")).json()["forms"][0]["items"] == ["q2"]
    await lms.post(f"{url}/archive")
    assert "is archived" in (await request_exam(lms, bank, "second")).text
    assert (await lms.post(f"{url}/items", files={"file": ("a.csv", CSV)})).status_code == 409


async def test_item_on_an_exam_is_never_deleted(bank, lms):
    url = f"/api/banks/{bank}"
    await lms.post(f"{url}/items/q1/archive")
    await request_exam(lms, bank, "first")
    assert (await lms.delete(f"{url}/items/q2")).status_code == 409
    [record] = (await lms.get(f"{url}/imports")).json()
    result = (await lms.post(f"{url}/imports/{record['id']}/undo")).json()
    assert (result["deleted"], result["archived"]) == (["q1"], ["q2"])
    assert (await lms.delete(f"{url}/exams/first")).status_code == 204
    assert (await lms.delete(f"{url}/items/q2")).status_code == 204


@on_each_shared_database
async def test_deleted_bank_leaves_no_rows_and_frees_its_name(console, bank, lms):
    url = f"/api/banks/{bank}"
    await request_exam(lms, bank, "first")
    results = [
        {"candidate": f"s{number}", "scores": {"q1": number % 2, "q2": number % 3 % 2}} for number in range(9)
    ]
    await lms.post(
        "/api/results?wait=120&until=calibrated", json={"bank": bank, "exam_id": "first", "results": results}
    )
    assert (await lms.delete(f"{url}/exams/first")).status_code == 409
    assert (await lms.delete(url)).status_code == 422
    assert (await lms.delete(url, params={"confirm": bank})).status_code == 204
    async with console.database.read() as session:
        for table in (table for table in list_tables() if "bank" in table.c):
            assert await session.scalar(select(func.count()).where(table.c.bank == bank)) == 0, table.name
    other_lms = await console.open_api_client(uuid4().hex, banks=())
    await other_lms.post(f"{url}/items", files={"file": ("a.csv", "id,text,answer\nz,Why?,So\n")})
    assert (await request_exam(other_lms, bank, "first")).json()["forms"][0]["items"] == ["z"]


async def test_token_cannot_delete_a_shared_bank(console, bank, lms):
    teacher = await console.open_user_client(uuid4().hex, "teacher", banks=[bank])
    other_lms = await console.open_api_client(uuid4().hex, banks=[bank])
    for client in (lms, other_lms):
        assert (await client.delete(f"/api/banks/{bank}", params={"confirm": bank})).status_code == 409
    assert (await teacher.get(f"/banks/{bank}")).status_code == 200
