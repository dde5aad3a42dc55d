"""Stores the triage decisions on a batch of mails as rows and events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec import to_builtins
from sqlalchemy import func, update
from sqlmodel import col

from wenda_mail.conversations.search import index_mails
from wenda_mail.conversations.transitions import (
    build_conversation_values,
    enqueue_reply,
    escalate_conversation,
    join_answers,
    suppress_address,
)
from wenda_mail.events import MailAnswered, MailEscalated, build_mail_metadata
from wenda_mail.faq.repository import load_approved_answers
from wenda_mail.inbound.triage_repository import increment_reply_counter, load_triage_state
from wenda_mail.learning.repository import store_feedback
from wenda_mail.learning.training_data import FeedbackRecord
from wenda_mail.matching.result import MatchResult
from wenda_mail.parsing.message import ParsedMessage
from wenda_mail.schema import (
    ConversationRow,
    ConversationState,
    CustomerRow,
    MailRow,
    ReplyKind,
    ReplyRow,
    ReplyState,
)
from wenda_mail.triage.decision import triage_mail
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import TriageAction
from wenda_mail.triage.state import Bounce, TriageDecision, get_echoed_subject
from wenda_runtime.db.unit_of_work import RowValues, UnitOfWork
from wenda_runtime.events import Message


@dataclass(frozen=True)
class MatchedMail:
    id: str
    received_at: datetime
    message: ParsedMessage
    match_result: MatchResult


type TriagedMail = tuple[MatchedMail, TriageDecision]


async def triage_and_store(
    uow: UnitOfWork, policy: TriagePolicy, mails: Sequence[MatchedMail]
) -> list[TriageDecision]:
    """Load the state, triage `mails` in order, and store and return the decisions.

    The caller must hold the triage lock if another process may be triaging.
    """
    state = await load_triage_state(uow, policy, [mail.message for mail in mails])
    entry_ids = {entry_id for mail in mails for entry_id in mail.match_result.entries}
    answers = await load_approved_answers(uow, entry_ids)
    state.withdrawn_entry_ids = entry_ids - answers.keys()
    decisions = []
    for mail in mails:
        decision = triage_mail(state, mail.id, mail.message, mail.match_result)
        state.record_decision(mail.message, decision)
        decisions.append(decision)
    await TriageBatchWriter(uow, answers).write_decisions(list(zip(mails, decisions, strict=True)))
    return decisions


class TriageBatchWriter:
    """Writes decisions and makes none. Nearly every mail opens a conversation, so inserts are batched."""

    def __init__(self, uow: UnitOfWork, answers: Mapping[str, str]) -> None:
        self._uow = uow
        self._answers = answers

    async def write_decisions(self, batch: Sequence[TriagedMail]) -> None:
        uow = self._uow
        await self._open_conversations(
            [(mail, decision) for mail, decision in batch if decision.conversation_id == mail.id]
        )
        await uow.insert_rows(MailRow, [_build_mail_values(mail, decision) for mail, decision in batch])
        await self._upsert_customers(batch)
        # After the inserts, because a follow-up may continue a conversation that this batch opened.
        for mail, decision in batch:
            if decision.bounce:
                await self._write_bounce(decision.bounce)
            elif decision.action is TriageAction.ESCALATE and decision.conversation_id not in (None, mail.id):
                await escalate_conversation(uow, str(decision.conversation_id), mail.id, decision.reason)
        await index_mails(uow, [mail.id for mail, _ in batch])
        feedback = [
            FeedbackRecord.from_match_result(mail.id, decision.customer, mail.message.question, match_result)
            for mail, decision in batch
            if (match_result := decision.deciding_match)
        ]
        await store_feedback(uow, feedback)

    async def _open_conversations(self, batch: Sequence[TriagedMail]) -> None:
        """Insert a conversation for each mail, with its automatic reply if any, and publish their events."""
        conversation_rows, reply_rows = [], []
        for mail, decision in batch:
            is_answered = decision.action is TriageAction.REPLY
            state = ConversationState.ANSWERED if is_answered else ConversationState.WAITING
            conversation_rows.append(
                build_conversation_values(
                    mail.id, decision.customer, mail.message.subject, mail.received_at, state, decision.reason
                )
            )
            if decision.has_automatic_reply:
                reply_rows.append(
                    enqueue_reply(
                        self._uow,
                        ReplyKind.ANSWER if is_answered else ReplyKind.ACKNOWLEDGEMENT,
                        conversation_id=mail.id,
                        mail_id=mail.id,
                        recipient=decision.customer,
                        text=join_answers(decision.entry_ids, self._answers),
                        entry_ids=decision.entry_ids,
                        echoed_subject=get_echoed_subject(mail.message),
                    )
                )
            self._uow.publish_event(_build_opening_event(mail.id, decision), build_mail_metadata(mail.id))
        await self._uow.insert_rows(ConversationRow, conversation_rows)
        await self._uow.insert_rows(ReplyRow, reply_rows)
        if reply_rows:
            await increment_reply_counter(self._uow, len(reply_rows))

    async def _upsert_customers(self, batch: Sequence[TriagedMail]) -> None:
        """Update each customer's `last_seen_at`, and their name unless the mail may be forged."""
        rows: dict[str, dict[str, Any]] = {}
        for mail, decision in batch:
            if (address := decision.customer) and decision.action is not TriageAction.IGNORE:
                row = rows.setdefault(
                    address, {"address": address, "name": "", "first_seen_at": mail.received_at}
                )
                row["last_seen_at"] = mail.received_at
                if address == mail.message.sender and not decision.is_sender_unverified:
                    row["name"] = mail.message.sender_name or row["name"]
        if rows:
            insert = self._uow.build_upsert(CustomerRow)
            updated_values = {
                "name": func.coalesce(func.nullif(insert.excluded.name, ""), CustomerRow.name),
                "last_seen_at": insert.excluded.last_seen_at,
            }
            upsert = insert.on_conflict_do_update(index_elements=["address"], set_=updated_values)
            await self._uow.execute_statement(upsert, list(rows.values()))

    async def _write_bounce(self, bounce: Bounce) -> None:
        reply = bounce.reply
        await self._uow.execute_statement(
            update(ReplyRow)
            .where(col(ReplyRow.id) == reply.id)
            .values(state=ReplyState.BOUNCED, error=bounce.error)
        )
        if bounce.should_suppress_address:
            await suppress_address(self._uow, reply.recipient, bounce.error)
        if bounce.should_escalate:
            await escalate_conversation(self._uow, reply.conversation_id, reply.mail_id, "reply-bounced")


def _build_opening_event(mail_id: str, decision: TriageDecision) -> Message:
    if decision.action is TriageAction.REPLY:
        return MailAnswered(
            mail_id=mail_id, conversation_id=mail_id, entries=decision.entry_ids, is_automatic=True
        )
    return MailEscalated(
        mail_id=mail_id, conversation_id=mail_id, reason=decision.reason, should_notify=decision.should_notify
    )


def _build_mail_values(mail: MatchedMail, decision: TriageDecision) -> RowValues:
    message = mail.message
    return {
        "id": mail.id,
        "received_at": mail.received_at,
        "conversation_id": decision.conversation_id,
        "customer": decision.customer,
        "fingerprint": message.fingerprint,
        "message_id": message.message_id,
        "references": " ".join(message.references),
        "subject": message.subject,
        "base_subject": message.base_subject,
        "question": message.question,
        "language": message.language,
        "action": decision.action,
        "reason": decision.reason,
        "detail": message.dsn.diagnostic if message.dsn else message.parse_error,
        "is_sender_unverified": decision.is_sender_unverified,
        "match_result": to_builtins(mail.match_result),
    }
