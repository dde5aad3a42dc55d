"""Read queries for the console and the CLI: lists of conversations and ignored mail, and their details."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.conversations.search import build_search_conditions
from wenda_mail.parsing.errors import PARSE_ERRORS
from wenda_mail.parsing.identifiers import REFERENCE_CODE
from wenda_mail.schema import (
    ConversationRow,
    ConversationState,
    CustomerRow,
    MailRow,
    NoteRow,
    RawMessageRow,
    ReplyFileRow,
    ReplyKind,
    ReplyRow,
    ReplyState,
    SearchTextRow,
)
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.columns import is_in_bound_list
from wenda_runtime.errors import NotFoundError
from wenda_runtime.i18n import LocalizedText

EXCERPT_CHARACTERS = 200

type TimelineEntry = tuple[str, MailRow | ReplyRow | NoteRow]


@dataclass(frozen=True)
class ConversationSummary:
    conversation: ConversationRow
    name: str  # The customer's display name.
    excerpt: str  # The start of the first mail's reply text.


@dataclass(frozen=True)
class ConversationDetail:
    conversation: ConversationRow
    customer: CustomerRow | None
    mails: Sequence[MailRow]
    replies: Sequence[ReplyRow]
    notes: Sequence[NoteRow]

    @property
    def latest_customer_mail(self) -> MailRow:
        """The latest mail that was not ignored. Every conversation has one."""
        return [mail for mail in self.mails if mail.action != TriageAction.IGNORE][-1]

    @property
    def timeline(self) -> list[TimelineEntry]:
        """Pairs of `mail`, `reply` or `note` and its row, oldest first, without notifications to the team."""
        entries: list[tuple[datetime, TimelineEntry]] = [
            *((mail.received_at, ("mail", mail)) for mail in self.mails),
            *(
                (reply.created_at, ("reply", reply))
                for reply in self.replies
                if reply.kind != ReplyKind.NOTIFICATION
            ),
            *((note.created_at, ("note", note)) for note in self.notes),
        ]
        return [entry for _, entry in sorted(entries, key=lambda timed_entry: timed_entry[0])]


@dataclass(frozen=True)
class MailBacklog:
    """The unfinished work. The field names are keys of `status --json`."""

    waiting_for_a_person: int
    replies_waiting: int
    oldest_reply_at: datetime | None
    sending_error: str | None


async def list_conversations(
    session: AsyncSession,
    state: ConversationState,
    rows: slice,
    *,
    assignee: str | None = None,
    reason: str = "",
) -> list[ConversationSummary]:
    """Return the slice `rows` of the conversations in `state`: oldest first if waiting, else newest first.

    An empty `assignee` selects unassigned conversations, and `None` selects all.
    """
    statement = select(ConversationRow.id).where(ConversationRow.state == state)
    if assignee is not None:
        statement = statement.where(col(ConversationRow.assignee) == (assignee or None))
    if reason:
        statement = statement.where(ConversationRow.reason == reason)
    changed_at = col(ConversationRow.changed_at)
    statement = statement.order_by(changed_at if state is ConversationState.WAITING else changed_at.desc())
    return await _load_summaries(session, (await session.exec(statement.slice(rows.start, rows.stop))).all())


async def search_conversations(session: AsyncSession, query: str, rows: slice) -> list[ConversationSummary]:
    """Return the slice `rows` of the conversations in which a text has every term, latest match first."""
    statement = (
        select(SearchTextRow.conversation_id)
        .where(col(SearchTextRow.conversation_id).is_not(None), *build_search_conditions(query))
        .order_by(col(SearchTextRow.number).desc())
    )
    limit = 2 * rows.stop
    while True:  # A conversation can have many matching texts, so the limit grows until the page is full.
        hits = (await session.exec(statement.limit(limit))).all()
        conversation_ids = list(dict.fromkeys(filter(None, hits)))
        if len(conversation_ids) >= rows.stop or len(hits) < limit:
            return await _load_summaries(session, conversation_ids[rows])
        limit *= 4


async def list_ignored_mail(session: AsyncSession, query: str, rows: slice) -> Sequence[MailRow]:
    """Return the slice `rows` of the ignored mail that contains every term of `query`, newest first."""
    newest_first = col(MailRow.received_at).desc()
    if conditions := build_search_conditions(query):
        statement = (
            select(SearchTextRow.mail_id)
            .where(col(SearchTextRow.conversation_id).is_(None), *conditions)
            .order_by(col(SearchTextRow.number).desc())
        )
    else:
        statement = select(MailRow.id).where(MailRow.action == TriageAction.IGNORE).order_by(newest_first)
    is_in_page = col(MailRow.id).in_(statement.slice(rows.start, rows.stop))
    return (await session.exec(select(MailRow).where(is_in_page).order_by(newest_first))).all()


async def count_waiting_conversations(session: AsyncSession) -> int:
    statement = select(func.count()).where(ConversationRow.state == ConversationState.WAITING)
    return (await session.exec(statement)).one()


async def load_conversation(session: AsyncSession, conversation_id: str) -> ConversationDetail:
    """Return a conversation with its mails, replies and notes. `conversation_id` may be a reference code."""
    conversation = await session.get(
        ConversationRow, REFERENCE_CODE.sub(r"\1", conversation_id), populate_existing=True
    )
    if not conversation:
        raise NotFoundError("conversation.not_found", conversation_id=conversation_id)
    mails = select(MailRow).where(MailRow.conversation_id == conversation.id)
    replies = select(ReplyRow).where(ReplyRow.conversation_id == conversation.id)
    notes = select(NoteRow).where(NoteRow.conversation_id == conversation.id)
    return ConversationDetail(
        conversation,
        await session.get(CustomerRow, conversation.customer),
        (await session.exec(mails.order_by(col(MailRow.received_at)))).all(),
        (await session.exec(replies.order_by(col(ReplyRow.created_at)))).all(),
        (await session.exec(notes.order_by(col(NoteRow.id)))).all(),
    )


async def load_reply_file_names(
    session: AsyncSession, detail: ConversationDetail
) -> dict[str, dict[int, str]]:
    """Return the names of the attachments in `detail`, by reply id and file id."""
    names: dict[str, dict[int, str]] = {reply.id: {} for reply in detail.replies}
    statement = (
        select(ReplyFileRow.reply_id, ReplyFileRow.id, ReplyFileRow.name)
        .where(col(ReplyFileRow.reply_id).in_(names))
        .order_by(col(ReplyFileRow.id))
    )
    for reply_id, file_id, name in await session.exec(statement):
        names[reply_id][file_id] = name
    return names


async def load_reply_file(session: AsyncSession, file_id: int) -> ReplyFileRow:
    file = await session.get(ReplyFileRow, file_id)
    if not file:
        raise NotFoundError("mail.attachment_not_found", file_id=file_id)
    return file


async def load_raw_message(session: AsyncSession, mail_id: str) -> bytes:
    row = await session.get(RawMessageRow, mail_id)
    if not row:
        raise NotFoundError("mail.not_found", mail_id=mail_id)
    return row.content


async def load_backlog(session: AsyncSession) -> MailBacklog:
    statement = select(func.count(), func.min(col(ReplyRow.created_at)), func.max(col(ReplyRow.error)))
    reply_count, oldest_reply_at, error = (
        await session.exec(statement.where(ReplyRow.state == ReplyState.WAITING))
    ).one()
    return MailBacklog(
        await count_waiting_conversations(session), reply_count, oldest_reply_at, error or None
    )


def localize_stored_error(text: str) -> LocalizedText | str:
    """Return the catalog message whose English form is `text`, a mail's `detail` or a reply's `error`.

    Any other text is a mail server's own, and is returned unchanged.
    """
    cause = text.partition(": ")[2]
    messages = (
        *PARSE_ERRORS,
        LocalizedText("mail.replies_held"),
        LocalizedText("mail.reply_discarded"),
        LocalizedText("mail.address_suppressed"),
        LocalizedText("mail.reply_parked"),
        LocalizedText("mail.template_failed", name=cause),
        LocalizedText("mailbox.address_unsupported", cause=cause),
        LocalizedText("mailbox.token_unavailable", cause=cause),
        LocalizedText("mailbox.token_refused", cause=cause),
    )
    return text and next((message for message in messages if str(message) == text), text)


async def _load_summaries(
    session: AsyncSession, conversation_ids: Sequence[str]
) -> list[ConversationSummary]:
    """Return the summaries in the order of `conversation_ids`, omitting conversations that were deleted."""
    excerpt = func.substr(MailRow.question, 1, EXCERPT_CHARACTERS)
    statement = (
        select(ConversationRow, CustomerRow.name, MailRow.base_subject, excerpt)
        .join(MailRow, col(MailRow.id) == ConversationRow.id)
        .outerjoin(CustomerRow, col(CustomerRow.address) == ConversationRow.customer)
        .where(is_in_bound_list(ConversationRow.id, "ids"))
    )
    rows = await session.exec(statement, params={"ids": list(conversation_ids)})
    summaries = {
        conversation.id: ConversationSummary(conversation, name or "", question.removeprefix(f"{subject}\n"))
        for conversation, name, subject, question in rows
    }
    return [
        summaries[conversation_id] for conversation_id in conversation_ids if conversation_id in summaries
    ]
