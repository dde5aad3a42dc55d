"""Assembly and calibration through the pages and the HTTP API. The tests share one start of the services."""

import io
import re
from zipfile import ZipFile

import docx
import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.console.harness import (
    CHINESE_SCRIPTS,
    ITEMS_CSV,
    build_upload,
    download_file,
    extract_error_message,
    extract_text,
    find_english_words,
    get_button,
    get_link,
    post_form,
)
from wenda.demo import sample_data
from wenda_bank.formats import read_bank
from wenda_console.http_api.banks import ShownItem

pytestmark = pytest.mark.asyncio(loop_scope="module")

BANK_FILE = sample_data.SAMPLES_DIRECTORY / "bank.csv"
WAIT = {"wait": 100}
REQUEST = {"bank": "maths", "exam_id": "期中/1", "forms": 2, "rules": [{"kind": "count", "min": 8, "max": 8}]}
EXAM_URL = "/api/banks/maths/exams/期中%2F1"
INFEASIBLE_BLUEPRINT = {"rows": "type", "columns": "level", 'cell:["type","level","single","easy"]': 59}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("assembly", "calibration")
    return module_console


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lms(console):
    return await console.open_api_client()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def exam(lms):
    """The response to `REQUEST`, read from the `Location` of its status 202."""
    response = await lms.post("/api/exams", json=REQUEST)
    return (await lms.get(response.headers["location"], params=WAIT)).json()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def teachers(console):
    return {
        language: await console.open_user_client(language, "teacher", banks=["maths"], language=language)
        for language in CHINESE_SCRIPTS
    }


def build_score_table(item_ids):
    """Return simulated scores as CSV. The first item is scored against a wrong key."""
    items = [item for item in read_bank(BANK_FILE) if item.id in item_ids]
    rows = [["candidate", *item_ids]]
    for result in sample_data.simulate_results("", items, 200)["results"]:
        _, *other_scores = (result["scores"][item_id] for item_id in item_ids)
        first_score = 5 if sum(other_scores) < 2.5 * len(item_ids) else 0
        rows.append([result["candidate"], first_score, *other_scores])
    return "\n".join(",".join(map(str, row)) for row in rows).encode()


async def list_previewed_ids(page):
    return await page.locator("#paper li a").evaluate_all("links => links.map(link => link.title)")


async def import_sample_bank(console, teacher_name, bank):
    """Import the sample bank as a new teacher, and return their page, which shows its items."""
    page = await console.open_page(teacher_name, "teacher")
    await page.goto("/import")
    await page.locator("[name=name]").fill(bank)
    await page.locator("[name=file]").set_input_files(BANK_FILE)
    await get_button(page, "Preview").click()
    await expect(page.locator(".review > li")).to_have_count(50)
    await expect(page.get_by_text("New: 60")).to_be_visible()
    await get_button(page, "Import").click()
    await get_link(page, "Open the bank").click()
    return page


async def fill_blueprint(page):
    """Request eight items by concept and level, and wait for their preview."""
    await page.get_by_label("Rows").select_option("concepts")
    await page.get_by_label("幾何 × Medium").fill("3")
    await page.get_by_label("方程式 × Medium").fill("3")
    await page.get_by_label("數與式 × Easy").fill("2")
    await expect(page.locator("#paper .paper > li")).to_have_count(8)


async def test_api_assembles_and_stores_an_exam(lms, exam):
    assert [len(form["items"]) for form in exam["forms"]] == [8, 8]
    assert (await lms.get(EXAM_URL)).json() == exam


async def test_api_exports_each_form_in_one_archive(lms, exam):
    response = await lms.get(f"{EXAM_URL}/export", params={"format": "xml"})
    archive = ZipFile(io.BytesIO(response.content))
    assert [archive.read(name).count(b'type="multichoice"') for name in archive.namelist()] == [8, 8]


async def test_api_names_each_form_for_canvas_with_the_whole_suffix(lms, exam):
    response = await lms.get(f"{EXAM_URL}/export", params={"format": "zip", "dialect": "canvas"})
    archive = ZipFile(io.BytesIO(response.content))
    assert [name.rpartition("-")[2] for name in archive.namelist()] == ["A.canvas.zip", "B.canvas.zip"]
    assert any(
        name.endswith("assessment_meta.xml") for name in ZipFile(archive.open(archive.filelist[0])).namelist()
    )


async def test_page_reviews_an_exam_for_canvas_and_links_to_its_download(console, exam):
    teacher = await console.open_user_client("exporter", "teacher", banks=["maths"])
    exam_url = EXAM_URL.removeprefix("/api")
    page = await teacher.get(f"{exam_url}/export/review", params={"format": "canvas.zip"})
    assert "Concepts are not kept" in page.text
    assert "/export?format=zip&amp;dialect=canvas" in page.text


@pytest.mark.parametrize("query", [{"form": "9"}, {"candidate": "unknown"}])
async def test_api_export_of_an_unknown_paper_is_not_found(lms, exam, query):
    assert (await lms.get(f"{EXAM_URL}/export", params=query)).status_code == 404


async def test_api_accepts_and_calibrates_results(lms, exam):
    items = [ShownItem.model_validate(item) for item in (await lms.get(f"{EXAM_URL}/items")).json()]
    results = sample_data.simulate_results("期中/1", items, 40)
    accepted = await lms.post("/api/results", json=results, params=WAIT)
    assert (accepted.headers["wenda-event"], accepted.json()["rows"]) == ("results.accepted", 40)
    calibrated = await lms.get(accepted.headers["location"], params=WAIT | {"until": "calibrated"})
    assert {item["id"] for item in calibrated.json()["items"]} == {item.id for item in items}
    assert (await lms.get("/api/banks/maths/sittings/期中%2F1")).json()["candidates"] == 40


async def test_api_rejects_a_misspelled_field(lms):
    response = await lms.post("/api/exams", json=REQUEST | {"froms": 1}, params=WAIT)
    assert (response.status_code, response.json()["status"]) == (422, "invalid")


async def test_body_that_imitates_an_envelope_cannot_name_another_bank(console):
    other_lms = await console.open_api_client("other", banks=())
    await other_lms.post("/api/banks/own/items", files={"file": ("a.csv", ITEMS_CSV.encode())})
    envelope = {"specversion": "1.0", "id": "1", "source": "x", "type": "exam.requested", "data": REQUEST}
    response = await other_lms.post("/api/exams", json=envelope | {"bank": "own"}, params=WAIT)
    assert response.status_code == 422


@pytest.mark.parametrize(("language", "rule_name"), [("zh-Hant", "單選題 × 易"), ("zh-Hans", "单选题 × 易")])
async def test_advice_on_an_infeasible_blueprint_is_in_the_users_script(teachers, language, rule_name):
    preview = await post_form(teachers[language], "/banks/maths/blueprint/preview", **INFEASIBLE_BLUEPRINT)
    issue_form = INFEASIBLE_BLUEPRINT | {"exam_id": "小考", "previewed": '[1, "q01"]'}
    rejection = await post_form(teachers[language], "/banks/maths/blueprint/issue", **issue_form)
    for text in (extract_text(preview.text), extract_error_message(rejection)):
        assert rule_name in text
        assert find_english_words(text) == [], text


@pytest.mark.parametrize("language", CHINESE_SCRIPTS)
async def test_calibration_notes_and_flags_are_in_the_users_script(teachers, language):
    item_ids = [f"q{number}" for number in range(41, 49)]
    form = {"exam_id": "外部", "sitting_id": language, "columns": "ids", "confirmed": "true"}
    files = {"file": ("marks.csv", build_score_table(item_ids))}
    upload = await post_form(teachers[language], "/banks/maths/sittings", files, **form)
    html = (await teachers[language].get(upload.headers["location"])).text.partition("<main")[2]
    flag_texts = re.findall(r'class="badge \w+" title="([^"]+)"', html)
    assert flag_texts
    for text in (*flag_texts, *map(extract_text, re.findall(r"<li>(.*?)</li>", html))):
        assert find_english_words(text, ["IRT"]) == [], text


async def test_teacher_pins_and_swaps_items_and_saves_the_blueprint(console):
    page = await import_sample_bank(console, "wu", "數學/下")
    await page.get_by_role("searchbox").fill("q01 计算")
    await expect(page.locator(".item-row")).to_have_count(1)
    await get_link(page, "Build an exam").click()
    await page.get_by_label("Single choice × Easy").fill("59")
    await expect(page.locator("#paper .callout")).to_contain_text("Single choice × Easy")
    await fill_blueprint(page)
    old_ids = await list_previewed_ids(page)
    await get_button(page, "Pin").first.click()
    await expect(get_button(page, "Pin").first).to_have_attribute("aria-pressed", "true")
    await get_button(page, "Swap").last.click()
    await expect(page.get_by_text("Items left out")).to_be_visible()
    new_ids = await list_previewed_ids(page)
    assert (len(new_ids), set(old_ids) - set(new_ids)) == (8, {old_ids[-1]})

    await page.get_by_label("Title").fill("小考")
    await get_button(page, "Save the blueprint").click()
    await expect(page.get_by_role("status")).to_contain_text("Saved.")
    await get_link(page, "Exams").click()
    await page.locator("a[href*='blueprint?name']").click()
    await expect(page.get_by_label("幾何 × Medium")).to_have_value("3")
    await expect(page.locator("#paper [aria-pressed=true]")).to_have_count(1)


async def test_teacher_issues_an_exam_and_calibrates_the_bank_with_its_results(console):
    page = await import_sample_bank(console, "lin", "數學/上")
    await get_link(page, "Build an exam").click()
    await fill_blueprint(page)
    item_ids = await list_previewed_ids(page)
    await page.get_by_label("Title").fill("小考")
    await page.get_by_label("Exam id").fill("quiz-1")
    await get_button(page, "Issue this paper").click()
    paper = await download_file(page, page.get_by_role("link", name="Paper .docx"))
    assert docx.Document(io.BytesIO(paper)).paragraphs[0].text == "小考"
    score_sheet = await download_file(page, page.get_by_role("link", name="Score sheet"))
    assert "xl/workbook.xml" in ZipFile(io.BytesIO(score_sheet)).namelist()

    await get_link(page, "Upload results").click()
    await page.locator("[name=file]").set_input_files(build_upload("marks.csv", build_score_table(item_ids)))
    await page.get_by_text("Options").click()
    await page.get_by_label("The headings are").select_option("ids")  # q07 could be the seventh question.
    await get_button(page, "Check the file").click()
    await get_button(page, "Yes, calibrate").click()
    await get_link(page, "Read the report").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("小考")
    await page.go_back()
    await get_link(page.get_by_role("table"), "Q1").click()
    await expect(page.locator("table").last).to_contain_text(re.compile("mis-keyed|Negative"))
    await page.goto("/banks/數學%2F上/sittings")
    await get_button(page, "Withdraw").click()
    await expect(page.locator(".list .badge")).to_have_text("Withdrawn")
