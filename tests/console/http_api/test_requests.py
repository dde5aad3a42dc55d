from uuid import uuid4

import pytest
import pytest_asyncio

from tests.console.harness import on_each_shared_database
from wenda.demo import sample_data
from wenda_console.auth.api_tokens import revoke_token
from wenda_runtime.db.schema import OutboxRow

pytestmark = [pytest.mark.asyncio(loop_scope="module"), on_each_shared_database]

REQUEST = sample_data.build_exam_request("week-1")
KEY_HEADER = {"Idempotency-Key": "one"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start()
    return module_console


@pytest_asyncio.fixture(loop_scope="module")
async def lms(console):
    return await console.open_api_client(uuid4().hex)


async def test_request_with_the_same_idempotency_key_is_published_once(console, lms):
    is_request = OutboxRow.type == "exam.requested"
    earlier_ids = {row.event_id for row in await console.list_rows(OutboxRow, is_request)}
    first = await lms.post("/api/exams", json=REQUEST, headers=KEY_HEADER)
    second = await lms.post("/api/exams", json=dict(reversed(REQUEST.items())), headers=KEY_HEADER)
    assert (first.status_code, first.json()) == (202, second.json())
    event_ids = {row.event_id for row in await console.list_rows(OutboxRow, is_request)}
    assert len(event_ids - earlier_ids) == 1


async def test_idempotency_key_cannot_be_reused_for_other_data(lms):
    await lms.post("/api/exams", json=REQUEST, headers=KEY_HEADER)
    response = await lms.post("/api/exams", json=REQUEST | {"seed": 2}, headers=KEY_HEADER)
    assert (response.status_code, response.json()["code"]) == (409, "console.idempotency_key_reused")


async def test_tokens_share_neither_idempotency_keys_nor_requests(console, lms):
    other_lms = await console.open_api_client("other")
    response = await lms.post("/api/exams", json=REQUEST, headers=KEY_HEADER)
    assert (await other_lms.post("/api/exams", json=REQUEST, headers=KEY_HEADER)).json() != response.json()
    assert (await other_lms.get(response.headers["location"])).status_code == 404


async def test_revoked_token_cannot_read_its_request(console):
    lms = await console.open_api_client("revoked")
    response = await lms.post("/api/exams", json=REQUEST)
    await console.run_in_transaction(revoke_token, "revoked")
    assert (await lms.get(response.headers["location"])).status_code == 401


async def test_invalid_json_is_rejected(lms):
    response = await lms.post("/api/exams", content="{")
    assert response.status_code == 422
    assert "not valid JSON" in response.json()["error"]


async def test_request_for_a_bank_without_a_grant_is_not_found(lms):
    assert (await lms.post("/api/results", json={"bank": "physics"})).status_code == 404
