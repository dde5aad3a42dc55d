"""The matcher for the stored FAQ. It is retrained in the background while the last one stays in use."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from time import perf_counter
from typing import Self

from wenda_mail.faq.repository import get_faq_version, load_lexicon
from wenda_mail.learning import worker
from wenda_mail.learning.repository import list_unanswered_feedback, load_training_data
from wenda_mail.learning.suggestions import MAX_CLUSTERED_QUESTIONS, EntrySuggestion, suggest_entries
from wenda_mail.matching.result import MatchResult
from wenda_mail.settings import FaqSettings
from wenda_mail.status_flags import FAQ_FAILING
from wenda_runtime.clock import wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import RetryAbortedError, is_database_outage, retry_on_database_outage
from wenda_runtime.db.status_flags import clear_status_flag, set_status_flag
from wenda_runtime.errors import format_error
from wenda_runtime.logs import log
from wenda_runtime.process.worker import WorkerProcess

POLL_SECONDS = 0.5
RETRY_DELAY_SECONDS = 5
MAX_SMALL_FAQ_CHARACTERS = 5000


class LiveMatcher:
    """An async context manager that keeps the matcher in `matching_worker` at the stored FAQ's version."""

    def __init__(self, settings: FaqSettings, database: Database, matching_worker: WorkerProcess) -> None:
        self._options = settings.matching
        self._database = database
        self._matching_worker = matching_worker
        self._version = -1
        self._is_empty = True
        self._refresh_lock = asyncio.Lock()
        self._stop_event = asyncio.Event()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._training_worker = await stack.enter_async_context(WorkerProcess())
            await self._refresh_matcher()
            self._exit_stack = stack.pop_all()
        self._poll_task = asyncio.create_task(self._poll_faq_version())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stop_event.set()
        async with self._exit_stack:
            with suppress(RetryAbortedError):
                await self._poll_task

    async def match_questions(self, questions: Sequence[str]) -> list[MatchResult]:
        if self._is_empty:  # Otherwise mail that arrives just after the first import would be escalated.
            await self._try_refresh_matcher()
        return await self._matching_worker.run(worker.match_questions, questions)

    async def suggest_entries(self) -> list[EntrySuggestion]:
        """Cluster the recent unanswered questions, in the training process."""
        async with self._database.read() as session:
            records = await list_unanswered_feedback(session, MAX_CLUSTERED_QUESTIONS)
            lexicon = await load_lexicon(session)
        return await self._training_worker.run(suggest_entries, records, lexicon)

    async def _poll_faq_version(self) -> None:
        while not await wait_until_set(self._stop_event, POLL_SECONDS):
            if not await retry_on_database_outage(self._try_refresh_matcher):
                await wait_until_set(self._stop_event, RETRY_DELAY_SECONDS)

    async def _try_refresh_matcher(self) -> bool:
        """Refresh the matcher, and return whether that succeeded.

        After an error the previous matcher stays in use. If it is empty, it escalates all mail.
        """
        try:
            await self._refresh_matcher()
        except Exception as error:
            if is_database_outage(error):
                raise
            log.warning("faq not refreshed", error=format_error(error))
            async with self._database.write() as uow:
                await set_status_flag(uow, FAQ_FAILING, format_error(error))
            return False
        return True

    async def _refresh_matcher(self) -> None:
        async with self._refresh_lock:
            start_time = perf_counter()
            async with self._database.read() as session:
                # Read the version first, so that the training data is at least as new as it.
                if (version := await get_faq_version(session)) == self._version:
                    return
                training_data = await load_training_data(session)
            # Training on a small FAQ takes less time than starting another process.
            is_small = (
                not self._options.semantic_model and training_data.character_count <= MAX_SMALL_FAQ_CHARACTERS
            )
            training_worker = self._matching_worker if is_small else self._training_worker
            pickled_matcher = await training_worker.run(worker.train_matcher, self._options, training_data)
            threshold = await self._matching_worker.run_initializer(worker.install_matcher, pickled_matcher)
            async with self._database.write() as uow:
                await clear_status_flag(uow, FAQ_FAILING)
            self._version, self._is_empty = version, threshold is None
        if threshold:
            log.info(
                "faq fitted",
                version=version,
                threshold=round(threshold.value, 3),
                basis=threshold.basis.value,
                seconds=round(perf_counter() - start_time, 2),
            )
