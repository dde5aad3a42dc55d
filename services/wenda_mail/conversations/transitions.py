"""State transitions of conversations and replies. The caller must hold the triage lock."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import update
from sqlmodel import col

from wenda_mail.events import MailEscalated, ReplyDue, build_mail_metadata
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.identifiers import generate_short_id
from wenda_mail.schema import ConversationRow, ConversationState, CustomerRow, ReplyKind, ReplyRow, ReplyState
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import RowValues, UnitOfWork


async def acquire_triage_lock(uow: UnitOfWork) -> None:
    """Serialize changes to conversations until `uow` ends.

    The lock is global because rate limits span all senders. Parsing, matching and sending run outside it.
    """
    await uow.acquire_locks("mail desk")


def build_conversation_values(
    mail_id: str, customer: str, subject: str, opened_at: datetime, state: ConversationState, reason: str
) -> RowValues:
    """Return the column values of the conversation that the mail `mail_id` opens."""
    return {
        "id": mail_id,
        "customer": customer,
        "subject": subject,
        "state": state,
        "reason": reason,
        "revision": 1,
        "opened_at": opened_at,
        "changed_at": opened_at,
    }


async def set_conversation_state(
    uow: UnitOfWork, conversation_id: str, state: ConversationState, reason: str
) -> bool:
    """Set `state` and `reason`, increment the revision, and return whether the state changed.

    `changed_at` changes only with the state, so a waiting conversation keeps its position in the inbox.
    """
    conversation = await uow.get(ConversationRow, conversation_id, populate_existing=True)
    if not conversation:
        return False
    has_changed = conversation.state != state
    conversation.state, conversation.reason = state, reason
    conversation.revision += 1
    if has_changed:
        conversation.changed_at = get_current_time()
    await uow.flush()
    return has_changed


async def escalate_conversation(uow: UnitOfWork, conversation_id: str, mail_id: str, reason: str) -> None:
    """Make a conversation wait for an agent. The team is notified unless it was already waiting."""
    has_changed = await set_conversation_state(uow, conversation_id, ConversationState.WAITING, reason)
    event = MailEscalated(
        mail_id=mail_id, conversation_id=conversation_id, reason=reason, should_notify=has_changed
    )
    uow.publish_event(event, build_mail_metadata(mail_id))


async def fail_reply(uow: UnitOfWork, reply: ReplyRow) -> None:
    """Mark `reply` as failed, and escalate its conversation, because the customer may have no answer."""
    reply.state = ReplyState.FAILED
    if reply.kind != ReplyKind.NOTIFICATION:
        await escalate_conversation(uow, reply.conversation_id, reply.mail_id, "reply-failed")


async def suppress_address(uow: UnitOfWork, address: str, error: str) -> None:
    """Mark `address` as undeliverable, so that no more mail is sent to it."""
    statement = update(CustomerRow).where(col(CustomerRow.address) == address).values(undeliverable=error)
    await uow.execute_statement(statement)


def enqueue_reply(
    uow: UnitOfWork,
    kind: ReplyKind,
    conversation_id: str,
    mail_id: str,
    recipient: str,
    *,
    text: str = "",
    entry_ids: Sequence[str] = (),
    author: str = "",
    echoed_subject: str | None = None,
) -> RowValues:
    """Publish `reply.due` for a new reply, and return its column values, which the caller must insert."""
    reply_id = generate_short_id()
    uow.publish_event(ReplyDue(reply_id=reply_id), build_mail_metadata(mail_id))
    return {
        "id": reply_id,
        "conversation_id": conversation_id,
        "mail_id": mail_id,
        "kind": kind,
        "author": author,
        "recipient": recipient,
        "mailbox": strip_subaddress(recipient),
        "echoed_subject": echoed_subject,
        "entries": list(entry_ids),
        "text": text,
        "state": ReplyState.WAITING,
        "attempts": 0,
        "error": "",
        "created_at": get_current_time(),
        "sent_at": None,
    }


def join_answers(entry_ids: Sequence[str], answers: Mapping[str, str]) -> str:
    """Return the distinct answers of `entry_ids`, in order, as paragraphs."""
    return "\n\n".join(dict.fromkeys(answers[entry_id] for entry_id in entry_ids))
