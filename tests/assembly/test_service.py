"""Requests on a stored bank, on both databases."""

from contextlib import nullcontext

import pytest

from tests.assembly.builders import build_count_rule, generate_items
from tests.support.services import start_services
from wenda_assembly import api, service, worker
from wenda_assembly.handler import ExamRequestHandler
from wenda_assembly.messages.request import ExamRequest
from wenda_bank.repository import store_items
from wenda_runtime.errors import NotFoundError, StaleStateError
from wenda_runtime.events import Event

REQUEST = {"bank": "algebra", "exam_id": "week 1", "rules": [build_count_rule(4)]}
SHUFFLED_DELIVERY = {"delivery": "shuffled", "candidates": ["s1", "s2"]}
ITEMS = [item.model_copy(update={"options": ("x", "y", "z"), "answer": "A"}) for item in generate_items(12)]
EACH_ITEM_ONCE = {item.id: 1 for item in ITEMS}


class InlineWorker:
    """Runs the worker's functions in the test process, which has already loaded the kernels."""

    async def run(self, function, *arguments):
        return function(*arguments)


async def store_bank(database, **item_changes):
    async with database.write() as uow:
        await store_items(uow, "algebra", [item.model_copy(update=item_changes) for item in ITEMS])


async def send_exam_request(database, **changes):
    return await api.wait_for_exam(database, await api.request_exam(database, REQUEST | changes))


async def load_exposure(database):
    async with database.read() as session:
        return await api.load_exposure(session, "algebra")


def build_event(exam_id, **changes):
    return Event(exam_id, exam_id, data=ExamRequest.model_validate(REQUEST | {"exam_id": exam_id} | changes))


@pytest.fixture
def inline_worker(monkeypatch):
    monkeypatch.setattr(worker, "_pool_cache", {})
    return InlineWorker()


@pytest.fixture
def handler(database, inline_worker):
    return ExamRequestHandler(database, inline_worker)


@pytest.fixture
async def running_service(settings, database, inline_worker, monkeypatch):
    monkeypatch.setattr(service, "WorkerProcess", lambda: nullcontext(inline_worker))
    await store_bank(database)
    async with start_services(settings, "assembly"):
        yield


async def test_worker_process_assembles_from_the_current_bank_and_history(settings, database):
    await store_bank(database)
    async with start_services(settings, "assembly"):
        first = await send_exam_request(database)
        await store_bank(database, answer="C")
        second = await send_exam_request(database, exam_id="week 2", avoid={"recent": 1})
        third = await send_exam_request(database, exam_id="week 3", max_exposure=1)
    assert second.bank_version > first.bank_version
    assert third.objective < second.objective < first.objective
    assert await load_exposure(database) == EACH_ITEM_ONCE
    async with database.read() as session:
        assert [exam.exam_id for exam in await api.list_exams(session)] == ["week 3", "week 2", "week 1"]


async def test_dry_run_stores_nothing(database, running_service):
    assert (await send_exam_request(database, dry_run=True)).dry_run
    assert await load_exposure(database) == {}
    async with database.read() as session:
        with pytest.raises(NotFoundError, match="no exam 'week 1'"):
            await api.load_exam(session, "algebra", "week 1")


async def test_duplicate_request_returns_the_stored_exam(database, running_service):
    first = await send_exam_request(database, **SHUFFLED_DELIVERY)
    assert await send_exam_request(database, **SHUFFLED_DELIVERY) == first
    assert await load_exposure(database) == dict.fromkeys(first.forms[0].items, 1)


async def test_exam_id_cannot_be_reused_for_a_different_request(database, running_service):
    await send_exam_request(database, **SHUFFLED_DELIVERY)
    rejection = await send_exam_request(database)
    assert "different request" in rejection.reason
    assert rejection.localized_reason.code == "assembly.exam_id_in_use"


async def test_unknown_bank_is_rejected_with_a_suggestion(database, running_service):
    assert "did you mean 'algebra'" in (await send_exam_request(database, bank="algebar")).reason


async def test_malformed_request_is_rejected_as_invalid(database, running_service):
    assert (await send_exam_request(database, rules="none")).status == "invalid"


async def test_infeasible_request_is_rejected_with_its_conflict(database, running_service):
    assert (await send_exam_request(database, rules=[build_count_rule(13)])).conflict == ["rule 1"]
    assert await load_exposure(database) == {}


async def test_issued_paper_is_unaffected_by_rewording(database, running_service):
    response = await send_exam_request(database, **SHUFFLED_DELIVERY)
    await store_bank(database, text="Another question", answer="C")
    async with database.read() as session:
        paper = (await api.load_exam(session, "algebra", "week 1")).get_paper("s2")
    assert [item.id for item in paper.items] == response.papers[1].items
    assert {item.options["ABC".index(item.answer)] for item in paper.items} == {"x"}


@pytest.mark.parametrize(
    ("item_changes", "objective_kind"), [({"discrimination": None}, "discrimination"), ({}, "random")]
)
async def test_successive_exams_use_every_item_once(database, handler, item_changes, objective_kind):
    await store_bank(database, **item_changes)
    for exam_id in "123":
        event = build_event(exam_id, objective={"kind": objective_kind})
        prepared = await handler.prepare(event)
        async with database.write() as uow:
            await handler.apply(uow, event, prepared)
    assert await load_exposure(database) == EACH_ITEM_ONCE


async def test_concurrent_requests_cannot_exceed_max_exposure(database, handler):
    await store_bank(database)
    first_event, second_event = build_event("a", max_exposure=1), build_event("b", max_exposure=1)
    first_prepared, second_prepared = await handler.prepare(first_event), await handler.prepare(second_event)
    async with database.write() as uow:
        await handler.apply(uow, first_event, first_prepared)
    with pytest.raises(StaleStateError):
        async with database.write() as uow:
            await handler.apply(uow, second_event, second_prepared)


@pytest.mark.parametrize("is_reworded_later", [False, True])
async def test_corrected_key_reaches_each_shuffled_paper(database, running_service, is_reworded_later):
    await send_exam_request(database, **SHUFFLED_DELIVERY)
    await store_bank(database, answer="C")
    if is_reworded_later:
        async with database.write() as uow:
            for item in ITEMS:
                await api.correct_exam_keys(uow, "algebra", item.model_copy(update={"answer": "C"}))
        await store_bank(database, text="Another question", answer="B")
    async with database.read() as session:
        exam = await api.load_exam(session, "algebra", "week 1")
    for paper, printed_paper in zip(exam.outcome.papers, exam.list_papers(), strict=True):
        expected = {item.id: "ABC"[item.options.index("z")] for item in printed_paper.items}
        assert {item.id: item.answer for item in printed_paper.items} == paper.keys == expected


async def test_deleting_an_exam_subtracts_its_exposure_and_archiving_does_not(database, running_service):
    await store_bank(database)
    for exam_id in ("archived", "deleted"):
        await send_exam_request(database, exam_id=exam_id, forms=3)
    async with database.write() as uow:
        await api.archive_exam(uow, "algebra", "archived")
        await api.delete_exam(uow, "algebra", "deleted")
    async with database.read() as session:
        assert await api.list_exams(session, "algebra") == []
        assert [exam.exam_id for exam in await api.list_exams(session, archived=True)] == ["archived"]
    assert await load_exposure(database) == EACH_ITEM_ONCE
