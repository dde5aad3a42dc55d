"""A teacher's work in Traditional Chinese, in a browser. The tests share one start of the services."""

import io
import re
from zipfile import ZipFile

import docx
import numpy as np
import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.console.harness import (
    build_upload,
    download_file,
    extract_text,
    find_english_words,
    get_button,
    get_link,
    post_form,
)
from tests.support.workbooks import read_workbook
from wenda_assembly import api as assembly
from wenda_bank.item import Item
from wenda_bank.repository import get_item, store_items
from wenda_calibration import api as calibration
from wenda_console.banks.blueprints import load_blueprint
from wenda_runtime.tabular import serialize_workbook

pytestmark = pytest.mark.asyncio(loop_scope="module")

CONCEPTS = ("整數", "分數", "幾何")
DIFFICULTY_BY_CONCEPT = {"整數": -1.6, "分數": -1.2, "幾何": 0.9}
ITEMS = [
    Item(
        id=f"bankid{number}",
        text=f"第 {number} 個數 \\(x^2 + {number}\\) 是多少？",
        options=("甲", "乙", "丙", "丁"),
        answer="ABCD"[number % 4],
        type="single",
        level="medium",
        points=5,
        concepts={CONCEPTS[number % 3]: 1},
    )
    for number in range(24)
]
TRUE_KEYS = {item.id: item.answer for item in ITEMS}
MIS_KEYED_ITEM = ITEMS[0].model_copy(update={"answer": "B"})
CELL = 'cell:["type","level","single","medium"]'
PRODUCT_NAMES = ("Wenda", "Excel", "Moodle", "Canvas", "XML", "GIFT", "QTI", "IRT", "MiB", "English")
FILE_SUFFIXES = (".docx", ".xlsx", ".xml", ".gift", ".canvas", ".zip")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("assembly", "calibration", samples=False)
    return module_console


async def open_bank(console, bank, items=ITEMS):
    """Store a bank, and return a page of a teacher who has access to it."""
    await console.run_in_transaction(store_items, bank, items)
    return await console.open_page(f"{bank}老師", "teacher", banks=[bank], locale="zh-TW")


async def assert_chinese(page):
    """Assert that the page has no English word, which also rules out bank ids and field names."""
    text = await page.locator("body").inner_text()
    assert find_english_words(text, (*PRODUCT_NAMES, *FILE_SUFFIXES)) == [], text


def fill_score_sheet(blank_sheet, exam, class_name, surname):
    """Return the sheet with the letters that 30 candidates chose on alternating forms. The last is absent."""
    [rows] = read_workbook(blank_sheet).values()
    rng = np.random.default_rng(int(class_name))
    for number, ability in enumerate(np.linspace(-2.5, 2.5, 30), 1):
        form = exam.get_form(1 + number % 2)
        letters = [
            TRUE_KEYS[item.id]
            if 2 * (ability - DIFFICULTY_BY_CONCEPT[next(iter(item.concepts))]) > rng.logistic()
            else str(rng.choice([letter for letter in "ABCD" if letter != TRUE_KEYS[item.id]]))
            for item in form.items
        ]
        identity = [number, f"{surname}{chr(0x5B50 + number)}", class_name, "AB"[form.form - 1]]
        rows.append([*identity, None, *letters] if number < 30 else [*identity, "缺考"])
    return serialize_workbook({"登分表": rows})


async def test_teacher_goes_from_two_forms_through_two_classes_to_the_report_and_corrects_a_key(console):
    page = await open_bank(console, "數學", [MIS_KEYED_ITEM, *ITEMS[1:]])
    await page.goto("/banks/數學/blueprint")
    await page.get_by_label("複本份數").fill("2")
    await page.get_by_label("總分").fill("50")
    await page.get_by_label("單選題 × 中").fill("12")
    await expect(page.locator("#paper .callout")).to_contain_text("「總分」是 50，但表中的試題至少有 60 分。")
    await assert_chinese(page)
    await page.get_by_label("總分").fill("60")
    await expect(page.locator("#paper .paper > li")).to_have_count(24)
    await expect(page.locator("#paper .statistics").first).to_contain_text(
        re.compile(r"總分鐘數\s*12 預設值")
    )
    await assert_chinese(page)
    await page.get_by_label("標題").fill("期中考")
    await page.get_by_label("考試代號").fill("期中")
    await get_button(page, "以這份試卷出卷").click()
    blank_sheet = await download_file(page, page.get_by_role("link", name="登分表"))
    await assert_chinese(page)

    exam = await console.run_in_transaction(assembly.load_exam, "數學", "期中")
    for class_name, surname in (("701", "王"), ("702", "李")):
        await page.goto("/banks/數學/exams/期中")
        await get_link(page, "上傳成績").click()
        sheet = fill_score_sheet(blank_sheet, exam, class_name, surname)
        await page.locator("[name=file]").set_input_files(build_upload("登分表.xlsx", sheet))
        await get_button(page, "檢查檔案").click()
        await expect(get_button(page, "正確，開始校準")).to_be_visible()
        await assert_chinese(page)
        await get_button(page, "正確，開始校準").click()
        await expect(get_link(page, "閱讀報告")).to_be_visible()
    await assert_chinese(page)

    form = next(form for form in exam.list_papers() if MIS_KEYED_ITEM.id in [item.id for item in form.items])
    number = 1 + [item.id for item in form.items].index(MIS_KEYED_ITEM.id)
    label = f"{'AB'[form.form - 1]}卷第{number}題"
    workbook = read_workbook(await download_file(page, get_link(page, "Excel")))
    assert (label in str(workbook["建議事項"]), "李孑" in str(workbook["學生成績"])) == (True, True)
    assert find_english_words(str(workbook), PRODUCT_NAMES) == []
    await get_link(page, "閱讀報告").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("期中考")
    keys, concepts, candidates, absentees = await page.locator("#advice article ul").all_inner_texts()
    assert keys.startswith(label)
    assert "正確答案可能是 A，而不是 B" in keys
    assert [line.split()[0] for line in concepts.splitlines()] == ["幾何"]
    assert {"701 1 王孑", "702 1 李孑"} <= {line.split("\u2002")[0] for line in candidates.splitlines()}
    assert [line.strip() for line in absentees.splitlines()] == ["701 30 王孮", "702 30 李孮"]
    assert await page.locator("#candidates td:first-child").all_inner_texts() == ["701"] * 29 + ["702"] * 29
    for summary in await page.locator("summary").all():
        await summary.click()
    await assert_chinese(page)

    await page.go_back()
    await get_link(page.locator("#keys"), label).click()
    await get_link(page, "編輯").click()
    await page.locator("[name=answer]").fill("A")
    await get_button(page, "儲存").click()
    await expect(page.locator(".callout")).to_contain_text("「期中」是用舊答案計分的。")
    await get_button(page, "重新計分").click()
    await expect(page.get_by_role("status")).to_contain_text("已重新計分。")
    await expect(page.get_by_role("row", name=label)).not_to_contain_text("答案可能有誤")
    item = await console.run_in_transaction(get_item, "數學", MIS_KEYED_ITEM.id)
    assert (item.held, item.p > 0.5, item.discrimination > 0.3) == (False, True, True)
    await page.goto("/banks/數學/exams/期中")
    archive = ZipFile(io.BytesIO(await download_file(page, page.get_by_role("link", name="教師卷"))))
    paragraphs = docx.Document(io.BytesIO(archive.read(archive.namelist()[form.form - 1]))).paragraphs
    assert [paragraph.text for paragraph in paragraphs if "【答案】" in paragraph.text][
        number - 1
    ] == "【答案】A"


async def test_enter_keeps_the_reviewed_paper_and_saving_asks_before_replacing(console):
    page = await open_bank(console, "國文")
    colleague = await console.open_user_client("同事", "teacher", banks=["國文"])
    await post_form(
        colleague, "/banks/國文/blueprint/save", title="小考", rows="type", columns="level", **{CELL: 3}
    )
    await page.goto("/banks/國文/blueprint")
    await page.get_by_label("單選題 × 中").fill("5")
    await expect(page.locator("#paper .paper > li")).to_have_count(5)
    await get_button(page, "換題").first.click()
    await expect(page.locator("#paper .chip")).to_have_count(1)
    posted_urls = []
    page.on("request", lambda request: posted_urls.append(request.url))
    for label in ("考試代號", "標題"):
        await page.get_by_label(label).fill("小考")
        await page.get_by_label(label).press("Enter")
    await get_button(page, "儲存藍圖").click()
    await expect(page.locator("#save-conflict")).to_contain_text("同事")
    assert [url.rpartition("/")[2] for url in posted_urls] == ["save"]
    assert (await console.run_in_transaction(load_blueprint, "國文", "小考")).item_count == 3
    await assert_chinese(page)

    await get_button(page, "取代那份藍圖").click()
    await expect(page.locator("#save-conflict")).to_be_empty()
    await page.get_by_label("單選題 × 中").fill("6")
    await expect(page.locator("#paper .paper > li")).to_have_count(6)
    async with page.expect_response("**/save"):
        await get_button(page, "儲存藍圖").click()
    assert (await console.run_in_transaction(load_blueprint, "國文", "小考")).item_count == 6


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def builder_client(console):
    await console.run_in_transaction(store_items, "理化", ITEMS)
    return await console.open_user_client("理化老師", "teacher", banks=["理化"], language="zh-TW")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({CELL: 13, "forms": 2}, "題庫只有 24 題，組 2 份試卷時每份最多 12 題"),
        ({"total_points": 500}, "「總分」是 500，但表中的試題最多只有 50 分"),
        ({"max_minutes": 5}, "「最多分鐘數」是 5，但依其他設定至少需要 10。"),
        ({"min_p": 60}, "「平均難度 P 下限」是 60，但依其他設定最多只能達到 0.5。"),
        ({"min_minutes": 50, "max_minutes": 4}, "「最少分鐘數」是 50，大於「最多分鐘數」的 4。"),
        ({'concept:"幾何"': 9}, "「幾何」要 9 題，但依其他設定最多只能有 8 題。"),
        ({CELL: 1, "pinned": ['[1, "bankid1"]', '[1, "bankid2"]']}, "請取消固定"),
    ],
)
async def test_conflict_names_the_input_and_its_true_bound(builder_client, fields, expected):
    form = {"rows": "type", "columns": "level", CELL: 10} | fields
    text = extract_text((await post_form(builder_client, "/banks/理化/blueprint/preview", **form)).text)
    assert expected in text
    assert find_english_words(text) == []


async def test_item_with_a_negative_discrimination_needs_attention(console):
    items = [Item(id=item_id, discrimination=value) for item_id, value in (("reversed", -1), ("sound", 0.4))]
    await console.run_in_transaction(store_items, "歷史", items)
    client = await console.open_user_client("歷史老師", "teacher", banks=["歷史"])
    text = extract_text((await client.get("/banks/歷史", params={"attention": "true"})).text)
    assert ("reversed" in text, "Negative discrimination" in text, "sound" in text) == (True, True, False)


def build_score_table(candidate_count, difficulties):
    rng = np.random.default_rng(candidate_count)
    logits = 1.5 * (rng.normal(size=(candidate_count, 1)) - difficulties)
    rows = [[number, *(5 * row)] for number, row in enumerate(logits > rng.logistic(size=logits.shape), 1)]
    header = ["學號", *(f"第{number}題" for number in range(1, len(difficulties) + 1))]
    return "\n".join(",".join(map(str, row)) for row in [header, *rows]).encode()


async def test_teacher_accepts_one_held_sitting_and_withdraws_another(console):
    page = await open_bank(console, "生物")
    client = await console.open_user_client("助教", "teacher", banks=["生物"])
    request = {"bank": "生物", "exam_id": "期末", "rules": [{"kind": "count", "min": 24}]}
    await assembly.wait_for_exam(console.database, await assembly.request_exam(console.database, request))
    difficulties = np.linspace(-2, 2, 24)
    for sitting_id, table in (
        ("甲班", build_score_table(200, difficulties)),
        ("乙班", build_score_table(40, difficulties[::-1])),
        ("丙班", build_score_table(41, difficulties[::-1])),
    ):
        form = {"exam_id": "期末", "sitting_id": sitting_id, "confirmed": "true"}
        await post_form(client, "/banks/生物/sittings", {"file": ("marks.csv", table)}, **form)
    await page.goto("/banks/生物/sittings")
    await expect(get_link(page, "待您確認")).to_have_count(2)
    await get_link(page, "丙班").click()
    await expect(page.locator("#hold")).to_contain_text("第1題")
    await assert_chinese(page)
    await get_button(page, "撤回").click()
    await get_link(page, "待您確認").click()
    await get_button(page, "成績無誤，更新題庫").click()
    await expect(page.locator("#hold")).to_have_count(0)
    sittings = await console.run_in_transaction(calibration.list_sittings, "生物")
    assert [sitting.state for sitting in sittings] == ["withdrawn", "calibrated", "calibrated"]


async def test_negative_discrimination_in_one_sitting_needs_attention_despite_the_authors_estimate(console):
    page = await open_bank(
        console, "地理", [item.model_copy(update={"discrimination": 0.6}) for item in ITEMS[:6]]
    )
    client = await console.open_user_client("地理助教", "teacher", banks=["地理"])
    rows = [[f"s{index}", *[5 * (index > 3)] * 5, 5 * (index <= 3)] for index in range(8)]
    table = "\n".join(",".join(map(str, row)) for row in [["id", *(item.id for item in ITEMS[:6])], *rows])
    await post_form(
        client,
        "/banks/地理/sittings",
        {"file": ("marks.csv", table.encode())},
        exam_id="小考",
        confirmed="true",
    )
    assert (await console.run_in_transaction(get_item, "地理", "bankid5")).discrimination > 0
    await page.goto("/banks/地理?attention=true")
    await expect(page.locator(".item-row")).to_contain_text(["第 5 個數"])
    await expect(page.locator(".item-row .badge.danger")).to_have_count(1)
    await expect(page.locator(".item-row")).to_have_count(1)
    await assert_chinese(page)
    await page.locator(".item-row").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("第 5 個數")
    await assert_chinese(page)

    await calibration.withdraw_and_recalibrate_sitting(console.database, "地理", "小考")
    await page.goto("/banks/地理?attention=true")
    await expect(page.locator(".item-row")).to_have_count(0)
