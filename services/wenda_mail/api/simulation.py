"""Stores a backdated mail history for a demo. The real matcher and triage decide, and nothing is sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.message import EmailMessage

from sqlalchemy import update
from sqlmodel import col

from wenda_mail.conversations.agent_actions import answer_conversation
from wenda_mail.inbound.batch_writer import MatchedMail, triage_and_store
from wenda_mail.inbound.spool import RawMessage
from wenda_mail.learning.repository import load_training_data
from wenda_mail.learning.trainer import FaqTrainer
from wenda_mail.parsing.parser import parse_message
from wenda_mail.schema import ConversationRow, FeedbackRow, RawMessageRow, ReplyRow, ReplyState
from wenda_mail.settings import MailSettings
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.db.unit_of_work import UnitOfWork


@dataclass(frozen=True)
class SimulatedFollowUp:
    """The agent's action if a mail is escalated, and the customer's action if it is not."""

    entry_id: str | None  # The entry that answers the mail, if any.
    agent_text: str  # Sent instead of the entry's answer.
    agent_delay: timedelta
    is_rated: bool


@dataclass(frozen=True)
class SimulatedMail:
    message: EmailMessage
    received_at: datetime
    follow_up: SimulatedFollowUp | None = None


async def store_simulated_mail(uow: UnitOfWork, mails: Sequence[SimulatedMail]) -> None:
    """Triage `mails` with the default settings, and apply their follow-ups. No other mail may exist."""
    settings = MailSettings()
    matcher = FaqTrainer(settings.matching).train(await load_training_data(uow))
    matched_mails = []
    for mail in mails:
        raw_message = RawMessage(bytes(mail.message), str(mail.message["From"]))
        row = vars(raw_message) | {"size": len(raw_message.content), "received_at": mail.received_at}
        await uow.insert_rows(RawMessageRow, [row])
        message = parse_message(raw_message.content, raw_message.envelope_sender)
        matched_mails.append(
            MatchedMail(raw_message.id, mail.received_at, message, matcher.match(message.question))
        )
    decisions = await triage_and_store(uow, settings.policy, matched_mails)
    for mail, matched_mail, decision in zip(mails, matched_mails, decisions, strict=True):
        if mail.follow_up:
            await _apply_follow_up(uow, matched_mail.id, mail.received_at, decision.action, mail.follow_up)
    await uow.execute_statement(update(ReplyRow).values(state=ReplyState.SENT, sent_at=ReplyRow.created_at))
    uow.outbox_rows.clear()


async def _apply_follow_up(
    uow: UnitOfWork, mail_id: str, received_at: datetime, action: TriageAction, follow_up: SimulatedFollowUp
) -> None:
    answered_at = received_at
    feedback: dict[str, object] = {"asked_at": received_at}
    if action is TriageAction.ESCALATE:
        answered_at += follow_up.agent_delay
        entry_ids = [follow_up.entry_id] if follow_up.entry_id else []
        await answer_conversation(uow, mail_id, entries=entry_ids, text=follow_up.agent_text, author="demo")
    elif follow_up.is_rated:
        was_helpful = col(FeedbackRow.predicted_entry_id) == (follow_up.entry_id or "")
        feedback |= {"was_helpful": was_helpful, "learned_at": received_at}
    for statement in (
        update(FeedbackRow).where(col(FeedbackRow.mail_id) == mail_id).values(feedback),
        update(ReplyRow).where(col(ReplyRow.conversation_id) == mail_id).values(created_at=answered_at),
        update(ConversationRow).where(col(ConversationRow.id) == mail_id).values(changed_at=answered_at),
    ):
        await uow.execute_statement(statement)
