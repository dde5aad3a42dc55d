"""The actions that an agent can take on a conversation."""

from collections.abc import Sequence

from sqlalchemy import update
from sqlmodel import col

from wenda_mail.conversations.queries import ConversationDetail, load_conversation
from wenda_mail.conversations.search import index_text
from wenda_mail.conversations.transitions import (
    acquire_triage_lock,
    build_conversation_values,
    enqueue_reply,
    join_answers,
    set_conversation_state,
)
from wenda_mail.events import MailAnswered, build_mail_metadata
from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.repository import load_answers, require_entry
from wenda_mail.learning.repository import create_entry_from_questions, retain_case
from wenda_mail.parsing.headers import is_no_reply
from wenda_mail.parsing.text import strip_invisible, to_single_line
from wenda_mail.schema import (
    ConversationRow,
    ConversationState,
    CustomerRow,
    MailRow,
    NoteRow,
    ReplyFileRow,
    ReplyKind,
    ReplyRow,
    SearchTextRow,
)
from wenda_mail.triage.decision import DRAFT_REASON
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, NotFoundError

MAX_TEXT_CHARACTERS = 100_000
MAX_ATTACHMENTS_MIB = 18  # 25 MiB in Base64, which is the limit of most providers.


class RevisionConflictError(ConflictError):
    """The conversation's revision differs from the one that the agent last saw."""


async def answer_conversation(
    uow: UnitOfWork,
    conversation_id: str,
    *,
    entries: Sequence[str] = (),
    text: str = "",
    files: Sequence[tuple[str, bytes]] = (),
    author: str = "",
    expected_revision: int | None = None,
    policy: TriagePolicy | None = None,
) -> str:
    """Reply with `text`, or else with the answers of the FAQ `entries`, and return the reply's id.

    `text` without `entries` is a one-off answer. `files` are pairs of name and content. With `policy`, a
    reply to one of the support addresses is rejected.
    """
    detail = await _load_for_update(uow, conversation_id, expected_revision)
    conversation, mail = detail.conversation, detail.latest_customer_mail
    _validate_recipient(detail.customer, policy)
    if sum(len(content) for _, content in files) > MAX_ATTACHMENTS_MIB * 2**20:
        raise InvalidInputError("conversation.attachments_too_large", limit_mib=MAX_ATTACHMENTS_MIB)
    for entry_id in entries:
        await require_entry(uow, entry_id)
    text = strip_invisible(text).strip() or join_answers(entries, await load_answers(uow, entries))
    if not 0 < len(text) <= MAX_TEXT_CHARACTERS:
        raise InvalidInputError("conversation.invalid_answer", limit=MAX_TEXT_CHARACTERS)

    reply_values = enqueue_reply(
        uow,
        ReplyKind.AGENT,
        conversation.id,
        mail.id,
        conversation.customer,
        text=text,
        entry_ids=entries,
        author=author,
    )
    reply_id: str = reply_values["id"]
    await uow.insert_rows(ReplyRow, [reply_values])
    await uow.insert_rows(
        ReplyFileRow,
        [{"reply_id": reply_id, "name": to_single_line(name), "content": content} for name, content in files],
    )
    index_text(uow, mail, text)
    await set_conversation_state(uow, conversation.id, ConversationState.ANSWERED, "agent")
    event = MailAnswered(
        mail_id=mail.id, conversation_id=conversation.id, entries=tuple(entries), is_automatic=False
    )
    uow.publish_event(event, build_mail_metadata(mail.id))
    if _is_training_case(detail, entries):
        await retain_case(
            uow, mail.question, next(iter(entries), None), mail_id=mail.id, customer=mail.customer
        )
    return reply_id


async def approve_draft(
    uow: UnitOfWork,
    conversation_id: str,
    *,
    files: Sequence[tuple[str, bytes]] = (),
    author: str = "",
    expected_revision: int | None = None,
) -> str:
    """Send the drafted answer, and return the reply's id."""
    detail = await _load_for_update(uow, conversation_id, expected_revision)
    conversation = detail.conversation
    # Matched entries alone are not a draft: a mail also has them after a rule or a negative rating escalates.
    is_draft = conversation.state == ConversationState.WAITING and conversation.reason == DRAFT_REASON
    entry_ids = (detail.latest_customer_mail.match_result or {}).get("entries")
    if not (is_draft and entry_ids):
        raise ConflictError("conversation.no_draft", conversation_id=conversation_id)
    return await answer_conversation(uow, conversation_id, entries=entry_ids, files=files, author=author)


async def close_conversation(
    uow: UnitOfWork, conversation_id: str, expected_revision: int | None = None
) -> None:
    detail = await _load_for_update(uow, conversation_id, expected_revision)
    await set_conversation_state(uow, detail.conversation.id, ConversationState.CLOSED, "agent")


async def reopen_conversation(uow: UnitOfWork, conversation_id: str) -> None:
    detail = await _load_for_update(uow, conversation_id)
    await set_conversation_state(uow, detail.conversation.id, ConversationState.WAITING, "reopened")


async def create_entry_from_conversation(uow: UnitOfWork, conversation_id: str, entry: FaqEntry) -> None:
    """Add `entry` to the FAQ, and retain the customer's latest mail as a case for it."""
    mail = (await _load_for_update(uow, conversation_id)).latest_customer_mail
    await create_entry_from_questions(uow, [], entry)
    if mail.question and not mail.detail:
        await retain_case(uow, mail.question, entry.id, mail_id=mail.id, customer=mail.customer)


async def assign_conversation(uow: UnitOfWork, conversation_id: str, assignee: str | None) -> None:
    (await _load_for_update(uow, conversation_id)).conversation.assignee = assignee


async def unassign_conversations(uow: UnitOfWork, assignee: str) -> None:
    """Remove `assignee` from all conversations."""
    statement = update(ConversationRow).where(col(ConversationRow.assignee) == assignee).values(assignee=None)
    await uow.execute_statement(statement)


async def add_note(uow: UnitOfWork, conversation_id: str, author: str, text: str) -> None:
    detail = await _load_for_update(uow, conversation_id)
    text = strip_invisible(text).strip()
    if not 0 < len(text) <= MAX_TEXT_CHARACTERS:
        raise InvalidInputError("conversation.invalid_note", limit=MAX_TEXT_CHARACTERS)
    uow.add(
        NoteRow(
            conversation_id=detail.conversation.id, author=author, text=text, created_at=get_current_time()
        )
    )
    index_text(uow, detail.latest_customer_mail, text)


async def restore_ignored_mail(uow: UnitOfWork, mail_id: str) -> None:
    """Escalate an ignored mail as a new conversation."""
    await acquire_triage_lock(uow)
    mail = await uow.get(MailRow, mail_id)
    if not mail or mail.action != TriageAction.IGNORE:
        raise NotFoundError("mail.ignored_not_found", mail_id=mail_id)
    mail.action, mail.reason, mail.conversation_id = TriageAction.ESCALATE, "restored", mail.id
    await uow.execute_statement(
        update(SearchTextRow).where(col(SearchTextRow.mail_id) == mail.id).values(conversation_id=mail.id)
    )
    conversation_values = build_conversation_values(
        mail.id, mail.customer, mail.subject, mail.received_at, ConversationState.WAITING, mail.reason
    )
    uow.add(ConversationRow(**conversation_values))
    if mail.customer and not await uow.get(CustomerRow, mail.customer):
        uow.add(
            CustomerRow(
                address=mail.customer, name="", first_seen_at=mail.received_at, last_seen_at=mail.received_at
            )
        )


def _validate_recipient(customer: CustomerRow | None, policy: TriagePolicy | None) -> None:
    if not customer:
        raise InvalidInputError("conversation.no_sender")
    if is_no_reply(customer.address) or (policy and policy.is_own_address(customer.address)):
        raise InvalidInputError("conversation.unmonitored_address", address=customer.address)
    if customer.undeliverable:
        raise ConflictError("conversation.address_suppressed", address=customer.address)


def _is_training_case(detail: ConversationDetail, entry_ids: Sequence[str]) -> bool:
    """Return whether the latest mail and this answer pair one self-contained question with one label.

    A follow-up such as "It still fails" qualifies only if the agent picks an entry for it.
    """
    mail = detail.latest_customer_mail
    has_agent_reply = any(reply.kind == ReplyKind.AGENT for reply in detail.replies)
    is_initial_question = mail.id == detail.conversation.id and not has_agent_reply
    is_readable = bool(mail.question) and not mail.detail
    return is_readable and len(entry_ids) <= 1 and (is_initial_question or bool(entry_ids))


async def _load_for_update(
    uow: UnitOfWork, conversation_id: str, expected_revision: int | None = None
) -> ConversationDetail:
    await acquire_triage_lock(uow)
    detail = await load_conversation(uow, conversation_id)
    if expected_revision not in (None, detail.conversation.revision):
        raise RevisionConflictError(
            "conversation.revision_conflict",
            conversation_id=conversation_id,
            expected_revision=expected_revision,
            revision=detail.conversation.revision,
        )
    return detail
