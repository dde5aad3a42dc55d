"""Waiting for a response, and splitting and joining its parts."""

import pytest

from wenda_runtime.bus.inbox import store_responses
from wenda_runtime.bus.request_reply import wait_for_response
from wenda_runtime.events import EventMetadata, Message, join_parts, split_into_parts


class ReportAccepted(Message):
    type = "report.accepted"


class ReportCompleted(Message):
    type = "report.completed"
    rows: list[str]
    part: int
    parts: int


@pytest.fixture
async def request_id(database):
    """The id of a request that has a one-part response, and then a two-part response."""
    request = EventMetadata("request", "request")
    async with database.write() as uow:
        uow.publish_response(request, ReportAccepted())
        uow.publish_response(request, ReportCompleted(rows=["a", "b"], part=1, parts=2))
        uow.publish_response(request, ReportCompleted(rows=["c"], part=2, parts=2))
        await store_responses(uow)
    return request.id


async def test_earliest_response_is_returned_even_with_a_zero_timeout(database, request_id):
    assert (await wait_for_response(database, request_id, timeout_seconds=0)).type == ReportAccepted.type


async def test_matching_response_is_returned_with_all_its_parts(database, request_id):
    response = await wait_for_response(
        database, request_id, until=lambda response: response.type == ReportCompleted.type, timeout_seconds=0
    )
    assert join_parts(response.parts, ["rows"]) == {"rows": ["a", "b", "c"], "part": 1, "parts": 1}


async def test_each_response_is_tested_once_until_the_timeout(database, request_id):
    responses = []
    with pytest.raises(TimeoutError):
        await wait_for_response(database, request_id, until=responses.append, timeout_seconds=0.1)
    assert [response.type for response in responses] == [ReportAccepted.type, ReportCompleted.type]


@pytest.mark.parametrize(
    ("values", "reserved_bytes", "expected_parts"),
    [
        ([], 0, [[]]),
        (["ab", "cd", "e"], 0, [["ab", "cd"], ["e"]]),
        (["oversized", "a", "oversized"], 0, [["oversized"], ["a"], ["oversized"]]),
        (["ab", "cd", "ef"], 1, [["ab"], ["cd", "ef"]]),
        (["ab"], 3, [[], ["ab"]]),
    ],
)
def test_values_are_split_by_size(values, reserved_bytes, expected_parts):
    assert list(split_into_parts(values, 4, len, reserved_bytes=reserved_bytes)) == expected_parts
