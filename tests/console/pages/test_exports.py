"""The page that says what an LMS format loses."""

import pytest

from tests.console.harness import extract_text
from wenda_bank.item import Item, Response
from wenda_bank.repository import store_items

ITEM = Item(id="q/1", text="巴黎", type="short", answer="*黎", responses=(Response("*黎", is_pattern=True),))
REVIEW_URL = "/banks/maths/export/review"


@pytest.fixture
async def console(console):
    await console.start(samples=False)
    await console.run_in_transaction(store_items, "maths", [ITEM])
    return console


async def test_losses_are_listed_before_the_download_if_there_are_any(console):
    teacher = await console.open_user_client("lin", "teacher", banks=["maths"], language="zh-Hant")
    page = (await teacher.get(REVIEW_URL, params={"format": "canvas.zip"})).text
    assert "Canvas 不支援萬用字元" in extract_text(page)
    assert 'href="/banks/maths/items/q%2F1"' in page
    assert 'href="/banks/maths/export?format=canvas.zip"' in page
    download = await teacher.get("/banks/maths/export", params={"format": "canvas.zip"})
    assert download.headers["content-disposition"].endswith("maths.canvas.zip")
    lossless_download = await teacher.get(REVIEW_URL, params={"format": "xml"}, follow_redirects=True)
    assert "<text>*黎</text>" in lossless_download.content.decode()
