"""Operator tasks: status queries, holding replies after a restore, and data retention."""

from datetime import datetime

from sqlalchemy import delete, exists, func
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.conversations.transitions import acquire_triage_lock, fail_reply
from wenda_mail.events import MailReceived, ReplyDue, build_mail_metadata
from wenda_mail.learning.repository import purge_feedback_before
from wenda_mail.schema import (
    ConversationRow,
    ConversationState,
    CustomerRow,
    MailRow,
    RawMessageRow,
    ReplyRow,
    ReplyState,
)
from wenda_mail.status_flags import REPLIES_HELD
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.db.status_flags import clear_status_flag, load_status_flags, set_status_flag
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError
from wenda_runtime.i18n import LocalizedText

PURGE_BATCH_SIZE = 200

_IS_UNSENT = col(ReplyRow.state) == ReplyState.WAITING


async def find_last_mail_time(session: AsyncSession) -> datetime | None:
    """Return when the latest mail was received, or `None` if there is none."""
    statement = select(func.max(col(MailRow.received_at)))
    # One query for each action, because the index is on (action, received_at).
    times = [(await session.exec(statement.where(MailRow.action == action))).one() for action in TriageAction]
    return max(filter(None, times), default=None)


async def list_mail_ids(session: AsyncSession, conversation_id: str) -> list[str]:
    """Return the ids of a conversation's mails, which are the correlation ids of all its events."""
    statement = select(MailRow.id).where(MailRow.conversation_id == conversation_id.removeprefix("W-"))
    return list(await session.exec(statement))


async def hold_replies(uow: UnitOfWork) -> None:
    """Suspend sending after a restore, and republish unfinished work: a backup has no broker events."""
    await set_status_flag(uow, REPLIES_HELD)
    is_triaged = exists().where(col(MailRow.id) == RawMessageRow.id)
    for mail_id in await uow.exec(select(RawMessageRow.id).where(~is_triaged)):
        uow.publish_event(MailReceived(mail_id=mail_id), build_mail_metadata(mail_id))
    for reply_id, mail_id in await uow.exec(select(ReplyRow.id, ReplyRow.mail_id).where(_IS_UNSENT)):
        uow.publish_event(ReplyDue(reply_id=reply_id), build_mail_metadata(mail_id))


async def release_replies(uow: UnitOfWork, discard: bool) -> int:
    """Resume sending, and return the number of held replies. With `discard`, those replies fail instead."""
    await acquire_triage_lock(uow)
    if REPLIES_HELD not in await load_status_flags(uow):
        raise ConflictError("mail.no_replies_held")
    await clear_status_flag(uow, REPLIES_HELD)
    if not discard:
        return (await uow.exec(select(func.count()).where(_IS_UNSENT))).one()
    replies = (await uow.exec(select(ReplyRow).where(_IS_UNSENT))).all()
    error = str(LocalizedText("mail.reply_discarded"))
    for reply in replies:
        reply.error = error
        await fail_reply(uow, reply)
    return len(replies)


async def purge_expired_mail(uow: UnitOfWork, before: datetime) -> bool:
    """Delete one batch of mail older than `before`, and return whether more may remain.

    Waiting conversations, conversations with unsent replies, and training cases are kept.
    """
    await acquire_triage_lock(uow)
    expired_conversations = select(ConversationRow.id).where(
        col(ConversationRow.state).in_([ConversationState.ANSWERED, ConversationState.CLOSED]),
        ConversationRow.changed_at < before,
        ~exists().where(col(ReplyRow.conversation_id) == ConversationRow.id, _IS_UNSENT),
    )
    conversation_ids = list(await uow.exec(expired_conversations.limit(PURGE_BATCH_SIZE)))
    expired_ignored_mail = select(MailRow.id).where(
        MailRow.action == TriageAction.IGNORE,
        MailRow.received_at < before,
        col(MailRow.conversation_id).is_(None),
    )
    mail_ids = [
        *await uow.exec(select(MailRow.id).where(col(MailRow.conversation_id).in_(conversation_ids))),
        *await uow.exec(expired_ignored_mail.limit(PURGE_BATCH_SIZE)),
    ]
    is_expired = col(ConversationRow.id).in_(conversation_ids)
    addresses = set(await uow.exec(select(ConversationRow.customer).where(is_expired)))
    has_conversation = exists().where(col(ConversationRow.customer) == CustomerRow.address)
    for statement in (
        delete(ReplyRow).where(col(ReplyRow.conversation_id).in_(conversation_ids)),
        delete(RawMessageRow).where(col(RawMessageRow.id).in_(mail_ids)),
        delete(MailRow).where(col(MailRow.id).in_(mail_ids)),
        delete(ConversationRow).where(is_expired),
        delete(CustomerRow).where(
            col(CustomerRow.address).in_(addresses),
            col(CustomerRow.undeliverable).is_(None),
            ~has_conversation,
        ),
    ):
        await uow.execute_statement(statement)
    await purge_feedback_before(uow, before)
    return bool(mail_ids)
