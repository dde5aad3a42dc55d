import base64
from html import unescape

import pytest
from playwright.async_api import expect

from tests.console.harness import ITEMS_CSV, fetch_hidden_field, get_button, get_link, post_form
from tests.support.markers import on_sqlite_only
from wenda_bank.prediction_repository import store_predictions
from wenda_bank.predictions import FeatureEffect, Prediction
from wenda_bank.repository import get_item

pytestmark = on_sqlite_only

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'
MOODLE_XML = f"""<quiz><question type="truefalse"><name><text>n</text></name><questiontext format="html">
<text><![CDATA[\\(\\frac{{1}}{{2}}\\) <img src="@@PLUGINFILE@@/a.svg" onerror="alert(1)">
<img src="https://example.org/far.png"><script>alert(1)</script>]]></text>
<file name="a.svg" encoding="base64">{base64.b64encode(SVG).decode()}</file></questiontext>
<answer fraction="100"><text>true</text></answer><answer fraction="0"><text>false</text></answer>
</question></quiz>"""
EDIT_URL = "/banks/own/items/q%2F1/edit"


@pytest.fixture
async def teacher(console):
    """A teacher who has imported `ITEMS_CSV` as the bank `own`."""
    await console.start(samples=False)
    client = await console.open_user_client("lin", "teacher")
    await post_form(client, "/import", {"file": ("a.csv", ITEMS_CSV)}, name="own")
    return client


@pytest.fixture
async def edit_form(teacher):
    return {
        "fingerprint": await fetch_hidden_field(teacher, EDIT_URL, "fingerprint"),
        "text": "Is 2 < 1?",
        "options": ["yes", "no", ""],
        "concepts": 'order:2; logic; "a;b"',
    }


@pytest.fixture
async def lms(console):
    """An API client that has imported `MOODLE_XML` as the bank `figures`."""
    await console.start(samples=False)
    client = await console.open_api_client(banks=())
    await client.post("/api/banks/figures/items", files={"file": ("a.xml", MOODLE_XML)})
    return client


async def test_formulas_and_images_render_offline_and_no_script_runs(console, lms):
    page, requested_urls = await console.open_page("lin", "teacher", banks=["figures"]), []
    page.on("request", lambda request: requested_urls.append(request.url))
    await page.goto("/banks/figures")
    await page.locator(".item-row").click()
    await expect(page.locator(".card .question mfrac")).to_be_visible()
    await expect(page.locator(".question img")).to_have_js_property("naturalWidth", 9)
    assert "alert(1)" not in await page.content()
    assert all(url.startswith(console.url) for url in requested_urls)
    response = await lms.get("/api" + await page.locator(".question img").get_attribute("src"))
    assert "sandbox" in response.headers["content-security-policy"]


async def test_true_false_key_is_edited_in_chinese(console, lms):
    page = await console.open_page("lin", "teacher", banks=["figures"])
    await page.goto("/banks/figures")
    await page.locator(".item-row").click()
    await get_link(page, "Edit").click()
    await page.locator("[name=answer]").fill("錯")
    await get_button(page, "Save").click()
    await expect(page.locator(".key")).to_have_text("Key: False")


async def test_key_that_is_no_option_is_rejected(teacher, edit_form):
    response = await post_form(teacher, EDIT_URL, **edit_form, answer="C")
    assert response.status_code == 422
    assert "none of the options" in response.text


async def test_edit_creates_a_new_edition_that_search_finds(console, teacher, edit_form):
    assert (await post_form(teacher, EDIT_URL, **edit_form, answer="b")).status_code == 303
    item = await console.run_in_transaction(get_item, "own", "q/1")
    assert (item.answer, item.edition, item.concepts) == ("B", 2, {"order": 2, "logic": 1, "a;b": 1})
    assert 'value="order:2;logic;"a;b""' in unescape((await teacher.get(EDIT_URL)).text)
    assert "Is 2 < 1?" in unescape((await teacher.get("/banks/own", params={"concept": "logic"})).text)


async def test_stale_form_does_not_overwrite_an_item(console, teacher, edit_form):
    await post_form(teacher, EDIT_URL, **edit_form, answer="B")
    assert "Someone else" in (await post_form(teacher, EDIT_URL, **edit_form, answer="A")).text
    assert (await console.run_in_transaction(get_item, "own", "q/1")).answer == "B"


async def test_colleague_exports_a_bank_only_after_it_is_shared(console, teacher):
    colleague = await console.open_user_client("wu", "teacher")
    assert (await colleague.get("/banks/own/export")).status_code == 404
    await post_form(teacher, "/banks/own/sharing", name="wu", shared="true")
    assert "Is 1" in (await colleague.get("/banks/own/export", params={"format": "csv"})).text


async def test_item_page_shows_predictions_and_feature_effects(console, teacher):
    prediction = Prediction(0.62, 0.14, "tree", 412, (FeatureEffect("type = <essay>", -0.12),))
    await console.run_in_transaction(store_predictions, "own", {("q2", 1): {"p": prediction}})
    html = (await teacher.get("/banks/own/items/q2")).text
    for expected in ("0.62 ± 0.14", "Regression tree, from 412 items", "type = &lt;essay&gt; −0.12"):
        assert expected in html


async def test_exam_builder_opens_for_a_bank_without_levels(teacher):
    assert "The paper will appear here" in (await teacher.get("/banks/own/blueprint")).text


async def test_results_with_an_invalid_row_are_previewed_but_not_stored(console):
    await console.start()
    teacher, url = await console.open_user_client("lin", "teacher", banks=["maths"]), "/banks/maths/sittings"
    files = {"file": ("marks.csv", "candidate,q01,q02\ns1,5,0\ns2,0,5\ns3,9,0\n")}
    preview = await post_form(teacher, url, files, exam_id="elsewhere", columns="")
    assert "Candidates read: 2." in preview.text
    assert "<li>marks.csv" in preview.text
    assert (await post_form(teacher, url, files, exam_id="elsewhere", confirmed="true")).status_code == 422
    assert await console.is_idle()
