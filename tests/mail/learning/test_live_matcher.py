import os
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager
from multiprocessing import active_children

import pytest

from tests.support.markers import on_postgresql_only, on_sqlite_only
from tests.support.services import wait_until
from wenda.operations.status import load_status
from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_mail.faq.importer import import_faq
from wenda_mail.learning.live_matcher import MAX_SMALL_FAQ_CHARACTERS, LiveMatcher
from wenda_mail.learning.repository import (
    delete_customer_feedback,
    export_customer_feedback,
    retain_case,
    store_feedback,
)
from wenda_mail.learning.training_data import FeedbackRecord
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.process.worker import WorkerProcess

CUSTOMER = "lin@example.org"
QUESTION = "可以刷悠遊卡嗎？"  # The sample FAQ has no phrasing like it.
CARD_ENTRY = FaqEntry("card", "可以。", (QUESTION,))


@asynccontextmanager
async def start_matcher(settings, database):
    async with WorkerProcess() as worker, LiveMatcher(settings, database, worker) as matcher:
        yield matcher


async def match_question(matcher):
    (result,) = await matcher.match_questions([QUESTION])
    return result


async def wait_for_entries(entry_ids, *matchers):
    async def has_expected_entries():
        return all([(await match_question(matcher)).entries == entry_ids for matcher in matchers])

    await wait_until(has_expected_entries)


@on_postgresql_only
async def test_every_replica_applies_learning_and_erasure(mail_harness, settings, database):
    async with start_matcher(settings, database) as first, start_matcher(settings, database) as second:
        assert (await match_question(first)).reason == "empty-faq"
        await mail_harness.import_sample_faq()
        assert (await match_question(first)).reason == "unsure"
        await mail_harness.run_in_transaction(store_feedback, [FeedbackRecord("m1", CUSTOMER, QUESTION)])
        assert [suggestion.group for suggestion in await first.suggest_entries()] == ["m1"]

        await mail_harness.run_in_transaction(
            retain_case, QUESTION, "payment", mail_id="m1", customer=CUSTOMER
        )
        await wait_for_entries(("payment",), first, second)

        await mail_harness.run_in_transaction(delete_customer_feedback, CUSTOMER)
        await wait_for_entries((), first, second)
        assert await mail_harness.run_in_transaction(export_customer_feedback, CUSTOMER) == []


@on_sqlite_only
async def test_a_large_faq_is_trained_in_a_separate_process(mail_harness, settings, database):
    await mail_harness.import_sample_faq()
    unrelated_processes = set(active_children())
    long_answer = "條款" * (MAX_SMALL_FAQ_CHARACTERS // 8)
    long_entries = [FaqEntry(f"terms{index}", long_answer, (f"第{index}條",)) for index in range(4)]
    async with start_matcher(settings, database) as matcher:
        assert len(set(active_children()) - unrelated_processes) == 1
        await mail_harness.run_in_transaction(import_faq, Faq((*long_entries, CARD_ENTRY)))
        await wait_for_entries(("card",), matcher)
        assert len(set(active_children()) - unrelated_processes) == 2


@on_sqlite_only
async def test_a_crashed_matching_process_is_restarted_with_its_matcher(mail_harness, settings, database):
    await mail_harness.run_in_transaction(import_faq, Faq((CARD_ENTRY,)))
    async with WorkerProcess() as worker, LiveMatcher(settings, database, worker) as matcher:
        with pytest.raises(BrokenProcessPool):
            await worker.run(os._exit, 1)
        assert (await match_question(matcher)).entries == ("card",)


@on_sqlite_only
async def test_a_missing_embedding_model_fails_at_startup_even_without_a_faq(settings, database, tmp_path):
    invalid_settings = settings.model_copy(update={"semantic_model": str(tmp_path / "missing")})
    with pytest.raises(InvalidInputError, match="no such directory"):
        async with start_matcher(invalid_settings, database):
            pass


@on_sqlite_only
async def test_mail_is_escalated_and_a_problem_is_reported_while_training_fails(
    mail_harness, settings, database, monkeypatch
):
    async with start_matcher(settings, database) as matcher:
        with monkeypatch.context() as patch:
            patch.setattr("wenda_mail.learning.worker.train_matcher", divmod)  # Picklable, and raises.
            await mail_harness.run_in_transaction(import_faq, Faq((CARD_ENTRY,)))
            assert (await match_question(matcher)).entries == ()
            status = await mail_harness.run_in_transaction(load_status, settings)
            assert list(status.problems) == ["faq-failing"]
        assert (await match_question(matcher)).entries == ("card",)
        assert (await mail_harness.run_in_transaction(load_status, settings)).problems == {}
