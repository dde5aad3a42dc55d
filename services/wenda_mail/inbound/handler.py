"""Handles `mail.received`: parses and matches a batch outside the triage lock, then triages it inside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Row, exists
from sqlmodel import col, select

from wenda_mail.conversations.transitions import acquire_triage_lock
from wenda_mail.events import RECEIVED_MAIL_QUEUE, MailReceived
from wenda_mail.inbound.batch_writer import MatchedMail, triage_and_store
from wenda_mail.learning.live_matcher import LiveMatcher
from wenda_mail.parsing.errors import NOT_FETCHED, NOT_PROCESSED, TRUNCATED
from wenda_mail.parsing.message import ParsedMessage
from wenda_mail.parsing.parser import parse_header_section, parse_messages
from wenda_mail.schema import MailRow, RawMessageRow
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import needs_matching
from wenda_mail.triage.state import NO_MATCH
from wenda_runtime.bus.handlers import BatchHandler, HandlerResult
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Event
from wenda_runtime.process.worker import WorkerProcess

MAX_BATCHED_MESSAGE_BYTES = 2**17  # Larger messages are loaded one at a time, to bound memory.
_IS_TRIAGED = exists().where(col(MailRow.id) == RawMessageRow.id)


class MailReceivedHandler(BatchHandler[MailReceived, MatchedMail | None]):
    queue = RECEIVED_MAIL_QUEUE

    def __init__(
        self, policy: TriagePolicy, database: Database, worker: WorkerProcess, matcher: LiveMatcher
    ) -> None:
        self._policy = policy
        self._database = database
        self._worker = worker
        self._matcher = matcher

    async def prepare_batch(self, events: Sequence[Event[MailReceived]]) -> list[MatchedMail | None]:
        mail_ids = [event.data.mail_id for event in events]
        mails = await self._parse_mails(mail_ids, MAX_BATCHED_MESSAGE_BYTES)
        for large_mail_id in set(mail_ids) - set(mails):
            mails |= await self._parse_mails([large_mail_id])
        mails_to_match = [mail for mail in mails.values() if needs_matching(mail.message, self._policy)]
        match_results = await self._matcher.match_questions(
            [mail.message.question for mail in mails_to_match]
        )
        for mail, match_result in zip(mails_to_match, match_results, strict=True):
            mails[mail.id] = replace(mail, match_result=match_result)
        return [mails.get(mail_id) for mail_id in mail_ids]

    async def apply_batch(
        self, uow: UnitOfWork, jobs: Sequence[tuple[Event[MailReceived], MatchedMail | None]]
    ) -> list[HandlerResult]:
        await acquire_triage_lock(uow)
        # A mail may have been erased since it was prepared, or published twice after a restore.
        mail_ids = [event.data.mail_id for event, _ in jobs]
        untriaged_ids = set(
            await uow.exec(select(RawMessageRow.id).where(col(RawMessageRow.id).in_(mail_ids), ~_IS_TRIAGED))
        )
        mails = list({mail.id: mail for _, mail in jobs if mail and mail.id in untriaged_ids}.values())
        decisions = await triage_and_store(uow, self._policy, mails)
        results = {
            mail.id: HandlerResult(
                decision.action,
                reason=decision.reason,
                conversation_id=decision.conversation_id,
                entries=mail.match_result.entries,
            )
            for mail, decision in zip(mails, decisions, strict=True)
        }
        return [results.get(mail_id) or HandlerResult("withdrawn") for mail_id in mail_ids]

    async def record_parked_event(self, uow: UnitOfWork, event: Event[MailReceived], error: str) -> None:
        """Triage the mail by its headers alone, so that an agent gets it."""
        await acquire_triage_lock(uow)
        statement = select(RawMessageRow).where(RawMessageRow.id == event.data.mail_id, ~_IS_TRIAGED)
        if row := (await uow.exec(statement)).first():
            message = parse_header_section(row.content, row.envelope_sender, str(NOT_PROCESSED))
            await triage_and_store(
                uow, self._policy, [MatchedMail(row.id, row.received_at, message, NO_MATCH)]
            )

    async def _parse_mails(
        self, mail_ids: Sequence[str], max_bytes: int | None = None
    ) -> dict[str, MatchedMail]:
        """Parse the raw messages of up to `max_bytes` in the worker process. They are not matched yet."""
        statement = select(RawMessageRow).where(col(RawMessageRow.id).in_(mail_ids))
        if max_bytes:
            statement = statement.where(RawMessageRow.size <= max_bytes)
        rows = await self._database.fetch_rows(statement)
        messages = await self._worker.run(
            parse_messages, [(row.content, row.envelope_sender) for row in rows]
        )
        return {
            row.id: MatchedMail(row.id, row.received_at, _mark_if_incomplete(row, message), NO_MATCH)
            for row, message in zip(rows, messages, strict=True)
        }


def _mark_if_incomplete(row: Row[Any], message: ParsedMessage) -> ParsedMessage:
    if row.is_stub:
        return replace(message, parse_error=str(NOT_FETCHED))
    return replace(message, parse_error=str(TRUNCATED)) if row.size > len(row.content) else message
