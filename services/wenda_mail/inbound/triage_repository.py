"""Loads the triage state for a batch of messages, and stores the counter of automatic replies."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, func
from sqlmodel import col, select

from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.message import DeliveryStatusNotification, ParsedMessage
from wenda_mail.schema import (
    ConversationRow,
    CustomerRow,
    MailRow,
    ReplyCounterRow,
    ReplyKind,
    ReplyRow,
    ReplyState,
)
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import FAILED_AUTHENTICATION_REASON, TriageAction
from wenda_mail.triage.state import SentReply, TriageState, format_subject_key, get_echoed_subject
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork

SENDER_LIMIT_WINDOW = timedelta(days=1)
SUBJECT_LIMIT_WINDOW = timedelta(hours=1)
OVERALL_LIMIT_WINDOW = timedelta(hours=1)
SUBJECT_THREADING_WINDOW = timedelta(days=7)
BOUNCE_WINDOW = timedelta(days=7)


async def load_triage_state(
    uow: UnitOfWork, policy: TriagePolicy, messages: Sequence[ParsedMessage]
) -> TriageState:
    """Return the stored state that concerns `messages`, in a few queries and one more for each bounce."""
    customers = {policy.get_customer_address(message) for message in messages}
    known_fingerprints = select(MailRow.fingerprint).where(
        col(MailRow.fingerprint).in_({message.fingerprint for message in messages} - {""})
    )
    undeliverable_addresses = select(CustomerRow.address).where(
        col(CustomerRow.address).in_(customers), col(CustomerRow.undeliverable).is_not(None)
    )
    overall_reply_count = select(func.sum(ReplyCounterRow.count)).where(
        ReplyCounterRow.minute > get_current_time() - OVERALL_LIMIT_WINDOW
    )
    mailboxes = set(map(strip_subaddress, customers))
    subjects = set(map(get_echoed_subject, messages)) - {None}
    state = TriageState(
        policy,
        fingerprints=set(await uow.exec(known_fingerprints)),
        conversation_ids=await _load_conversation_ids(uow, messages, customers),
        undeliverable_addresses=set(await uow.exec(undeliverable_addresses)),
        sender_reply_counts=await _count_replies(uow, col(ReplyRow.mailbox), mailboxes, SENDER_LIMIT_WINDOW),
        subject_reply_counts=await _count_replies(
            uow, col(ReplyRow.echoed_subject), subjects, SUBJECT_LIMIT_WINDOW
        ),
        overall_reply_count=(await uow.exec(overall_reply_count)).one() or 0,
    )
    for dsn in {message.dsn for message in messages if message.dsn}:
        if reply := await _find_reported_reply(uow, dsn):
            state.replies_by_dsn[dsn] = SentReply(
                reply.id,
                reply.conversation_id,
                reply.mail_id,
                reply.recipient,
                is_notification=reply.kind == ReplyKind.NOTIFICATION,
            )
            if reply.state == ReplyState.BOUNCED:
                state.bounced_reply_ids.add(reply.id)
    return state


async def increment_reply_counter(uow: UnitOfWork, reply_count: int) -> None:
    """Add `reply_count` to the current minute. The first increment of a minute deletes expired counters."""
    minute = get_current_time().replace(second=0, microsecond=0)
    statement = (
        uow.build_upsert(ReplyCounterRow)
        .values(minute=minute, count=reply_count)
        .on_conflict_do_update(index_elements=["minute"], set_={"count": ReplyCounterRow.count + reply_count})
        .returning(col(ReplyCounterRow.count))
    )
    if (await uow.execute_statement(statement)).scalar_one() == reply_count:
        is_expired = col(ReplyCounterRow.minute) < minute - OVERALL_LIMIT_WINDOW
        await uow.execute_statement(delete(ReplyCounterRow).where(is_expired))


async def _count_replies(
    uow: UnitOfWork, column: Any, values: Collection[str | None], window: timedelta
) -> Counter[Any]:
    """Count the automatic replies within `window`, for each of the `values` of `column`."""
    if not values:
        return Counter()
    statement = select(column, func.count()).where(
        column.in_(values),
        ReplyRow.created_at > get_current_time() - window,
        col(ReplyRow.kind).in_([ReplyKind.ANSWER, ReplyKind.ACKNOWLEDGEMENT]),
    )
    return Counter(dict((await uow.exec(statement.group_by(column))).all()))


async def _load_conversation_ids(
    uow: UnitOfWork, messages: Sequence[ParsedMessage], customers: set[str]
) -> dict[tuple[str, str], str]:
    """Return the conversations that `messages` may continue, by customer and thread key."""
    conversation_ids: dict[tuple[str, str], str] = {}
    if cited_ids := {cited_id for message in messages for cited_id in message.cited_conversation_ids}:
        cited_conversations = select(ConversationRow.customer, ConversationRow.id).where(
            col(ConversationRow.id).in_(cited_ids)
        )
        for customer, cited_id in await uow.exec(cited_conversations):
            conversation_ids[customer, cited_id] = cited_id

    earlier_mails = (
        select(MailRow.customer, col(MailRow.conversation_id), MailRow.message_id, MailRow.base_subject)
        .where(col(MailRow.customer).in_(customers), MailRow.action != TriageAction.IGNORE)
        .where(MailRow.reason != FAILED_AUTHENTICATION_REASON)
        .order_by(col(MailRow.received_at))
    )
    if references := {reference for message in messages for reference in message.references}:
        statement = earlier_mails.where(col(MailRow.message_id).in_(references))
        for customer, conversation_id, message_id, _ in await uow.exec(statement):
            conversation_ids[customer, message_id] = str(conversation_id)
    if subjects := set(filter(None, map(get_echoed_subject, messages))):
        statement = earlier_mails.where(
            col(MailRow.base_subject).in_(subjects),
            MailRow.received_at > get_current_time() - SUBJECT_THREADING_WINDOW,
        )
        for customer, conversation_id, _, subject in await uow.exec(statement):
            conversation_ids[customer, format_subject_key(subject)] = str(conversation_id)
    return conversation_ids


async def _find_reported_reply(uow: UnitOfWork, dsn: DeliveryStatusNotification) -> ReplyRow | None:
    """Return the reply whose Message-ID `dsn` quotes, or else the latest recent reply to its recipient."""
    if dsn.reply_id:
        return await uow.get(ReplyRow, dsn.reply_id)
    # Some servers return no headers, and some relays replace the Message-ID.
    statement = select(ReplyRow).where(
        ReplyRow.mailbox == strip_subaddress(dsn.recipient),
        ReplyRow.recipient == dsn.recipient,
        col(ReplyRow.sent_at) > get_current_time() - BOUNCE_WINDOW,
    )
    return (await uow.exec(statement.order_by(col(ReplyRow.created_at).desc()).limit(1))).first()
