from uuid import uuid4

import pytest
import pytest_asyncio

from tests.console.harness import ITEMS_CSV, on_each_shared_database

pytestmark = [pytest.mark.asyncio(loop_scope="module"), on_each_shared_database]

BIG5_FILE = {"file": ("題庫.csv", ITEMS_CSV.encode("cp950"))}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start(samples=False)
    return module_console


@pytest_asyncio.fixture(loop_scope="module")
async def lms(console):
    return await console.open_api_client(uuid4().hex, banks=())


@pytest.fixture
def items_url():
    """The items of a new bank, whose name has a slash."""
    return f"/api/banks/數學%2F{uuid4().hex}/items"


async def test_invalid_file_and_dry_run_store_nothing(lms, items_url):
    response = await lms.post(items_url, files={"file": ("b.csv", f"{ITEMS_CSV}q3,?,a|b,Z,\n")})
    assert (response.status_code, response.json()["error"][:5]) == (422, "b.csv")
    response = await lms.post(items_url, files=BIG5_FILE, data={"dry_run": "true"})
    assert len(response.json()["preview"]) == 2
    assert (await lms.get("/api/banks")).json() == []


async def test_second_upload_changes_nothing(lms, items_url):
    assert (await lms.post(items_url, files=BIG5_FILE)).json()["added"] == 2
    assert (await lms.post(items_url, files=BIG5_FILE)).json()["unchanged"] == 2


async def test_another_token_cannot_upload_to_a_claimed_name(console, lms, items_url):
    await lms.post(items_url, files=BIG5_FILE)
    other_lms = await console.open_api_client("other", banks=())
    response = await other_lms.post(items_url, files=BIG5_FILE)
    assert (response.status_code, response.json()["code"]) == (422, "console.name_taken")


async def test_items_are_returned_as_html_by_id_and_by_search_in_either_script(lms, items_url):
    await lms.post(items_url, files=BIG5_FILE)
    assert (await lms.get(f"{items_url}/q%2F1")).json()["html"]["text"] == "Is 1 &lt; 2?"
    matches = (await lms.get(items_url, params={"q": "导数"})).json()
    assert matches["total"] == 1
    assert "<math" in matches["items"][0]["html"]["text"]


async def test_openapi_document_defines_every_schema_that_it_references(lms):
    response = await lms.get("/api/openapi.json")
    references = {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]}
    assert {"ExamRequest", "ResultsGraded", "ExamAssembled"} <= references
    assert references <= set(response.json()["components"]["schemas"])


async def test_reference_page_lists_the_routes(lms):
    assert "/api/results" in (await lms.get("/api/docs")).text
