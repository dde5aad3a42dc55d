"""The tables of mail, conversations, customers, replies, the mailbox and the FAQ.

Commands print rows as JSON. A serialization alias is the JSON key of its column.
"""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Index, text
from sqlmodel import Field, SQLModel

from wenda_runtime.columns import UtcTime, build_serial_key

_IS_ASSIGNED = text("assignee IS NOT NULL")


class ConversationState(StrEnum):
    WAITING = "waiting"  # For an agent.
    ANSWERED = "answered"
    CLOSED = "closed"


class ReplyKind(StrEnum):
    ANSWER = "answer"
    ACKNOWLEDGEMENT = "acknowledgement"
    AGENT = "agent"
    NOTIFICATION = "notice"  # To the team.


class ReplyState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    BOUNCED = "bounced"


class RawMessageRow(SQLModel, table=True):
    """A message exactly as it was received, including attachments."""

    __tablename__ = "raw_message"

    id: str = Field(primary_key=True)
    received_at: datetime = Field(sa_type=UtcTime)
    envelope_sender: str | None = Field(index=True)
    size: int  # In bytes. It exceeds `len(content)` if only the headers of an oversized message were fetched.
    content: bytes
    is_stub: bool = False  # The IMAP server did not return the message, so `content` has at most its headers.


class MailRow(SQLModel, table=True):
    """The parsed fields of the raw message with the same id, and the triage decision on it."""

    __tablename__ = "mail"
    __table_args__ = (Index("ix_mail_action", "action", "received_at"),)
    model_config = {"serialize_by_alias": True}

    id: str = Field(primary_key=True)
    received_at: datetime = Field(sa_type=UtcTime)
    conversation_id: str | None = Field(index=True)
    customer: str = Field(index=True)
    fingerprint: str = Field(index=True)
    message_id: str = Field(index=True)
    references: str
    subject: str
    base_subject: str = Field(serialization_alias="topic")
    question: str
    language: str | None
    action: str
    reason: str
    detail: str  # A bounce's diagnostic, or a parse error.
    match_result: dict[str, Any] | None = Field(sa_type=JSON, serialization_alias="verdict")
    # The sender failed authentication, or continued a conversation without proof of being its customer.
    is_sender_unverified: bool = False

    @property
    def body(self) -> str:
        """The reply text: `question` without its leading subject."""
        return self.question.removeprefix(f"{self.base_subject}\n").strip()


class ConversationRow(SQLModel, table=True):
    __tablename__ = "conversation"
    __table_args__ = (
        Index("ix_conversation_state", "state", "changed_at", "reason"),
        Index(
            "ix_conversation_assignee",
            "assignee",
            "state",
            "changed_at",
            sqlite_where=_IS_ASSIGNED,
            postgresql_where=_IS_ASSIGNED,
        ),
    )

    id: str = Field(primary_key=True)  # The id of its first mail.
    customer: str = Field(index=True)
    subject: str
    state: str
    reason: str
    revision: int  # Incremented by every transition, for optimistic locking between agents.
    opened_at: datetime = Field(sa_type=UtcTime)
    changed_at: datetime = Field(sa_type=UtcTime)  # When it entered `state`.
    assignee: str | None = None


class NoteRow(SQLModel, table=True):
    """An internal note, which is never sent to the customer."""

    __tablename__ = "note"

    id: int = build_serial_key()
    conversation_id: str = Field(foreign_key="conversation.id", ondelete="CASCADE", index=True)
    author: str
    text: str
    created_at: datetime = Field(sa_type=UtcTime)


class SearchTextRow(SQLModel, table=True):
    """The normalized text of a mail, answer or note. The table is narrow, so that a scan reads few pages."""

    __tablename__ = "search_text"

    number: int = build_serial_key()
    mail_id: str = Field(foreign_key="mail.id", ondelete="CASCADE", index=True)
    conversation_id: str | None  # `None` for ignored mail.
    words: str


class CustomerRow(SQLModel, table=True):
    __tablename__ = "customer"

    address: str = Field(primary_key=True)
    name: str
    first_seen_at: datetime = Field(sa_type=UtcTime)
    last_seen_at: datetime = Field(sa_type=UtcTime)
    undeliverable: str | None = None  # The error for which mail to `address` is suppressed.


class ReplyRow(SQLModel, table=True):
    """An outgoing mail of any `ReplyKind`."""

    __tablename__ = "reply"
    __table_args__ = (
        Index("ix_reply_mailbox", "mailbox", "created_at"),
        Index("ix_reply_echoed_subject", "echoed_subject", "created_at"),
    )
    model_config = {"serialize_by_alias": True}

    id: str = Field(primary_key=True)
    conversation_id: str = Field(index=True)
    mail_id: str
    kind: str
    author: str
    recipient: str
    mailbox: str  # `recipient` without a subaddress: the key of the rate limit per sender.
    # The key of the per-subject rate limit.
    echoed_subject: str | None = Field(serialization_alias="echoed_topic")
    entries: list[str] = Field(sa_type=JSON)
    text: str
    state: str = Field(index=True)
    attempts: int
    error: str
    created_at: datetime = Field(sa_type=UtcTime)
    sent_at: datetime | None = Field(sa_type=UtcTime)
    # No attempt starts before this time. It is set only for an attempt that outlasts its batch.
    locked_until: datetime | None = Field(default=None, sa_type=UtcTime)


class ReplyFileRow(SQLModel, table=True):
    """A file that an agent attached to a reply."""

    __tablename__ = "reply_file"

    id: int = build_serial_key()
    reply_id: str = Field(foreign_key="reply.id", ondelete="CASCADE", index=True)
    name: str
    content: bytes


class ReplyCounterRow(SQLModel, table=True):
    """The number of automatic replies in one minute. The overall rate limit sums 60 rows at any volume."""

    __tablename__ = "reply_counter"

    minute: datetime = Field(primary_key=True, sa_type=UtcTime)
    count: int


class TemplateRow(SQLModel, table=True):
    """A team's override of a bundled template."""

    __tablename__ = "template"

    name: str = Field(primary_key=True)
    source: str


class MailboxCursorRow(SQLModel, table=True):
    """The polling position in an IMAP folder."""

    __tablename__ = "mailbox_cursor"

    mailbox: str = Field(primary_key=True)
    uid_validity: int = Field(sa_type=BigInteger)
    last_uid: int = Field(sa_type=BigInteger)
    not_before: datetime = Field(sa_type=UtcTime)  # Older mail is skipped, even if it has a new UID.
    newest_at: datetime = Field(sa_type=UtcTime)  # The next `not_before`, if UIDVALIDITY changes.
    # The messages up to `last_uid` that could not be fetched yet: the number of polls so far, by UID.
    pending_poll_counts: dict[str, int] = Field(default_factory=dict, sa_type=JSON)


class MailboxConnectionRow(SQLModel, table=True):
    """A mailbox configured in the console: the active one, or one that is being tested."""

    __tablename__ = "mailbox_connection"

    name: str = Field(primary_key=True)
    settings: dict[str, Any] = Field(sa_type=JSON)


class RenewedTokenRow(SQLModel, table=True):
    """The OAuth refresh token that a provider issued to replace the configured one."""

    __tablename__ = "renewed_token"

    configured_digest: str = Field(primary_key=True)  # SHA-256 of the configured token.
    token: str


class FaqStateRow(SQLModel, table=True):
    """The FAQ's single row of global state, which a migration inserts."""

    __tablename__ = "faq_state"

    id: int = Field(primary_key=True)
    version: int  # Incremented by every change that requires retraining the matcher.
    link_key: bytes  # The HMAC key of rating links.
    lexicon: dict[str, Any] = Field(sa_type=JSON)


class EntryRow(SQLModel, table=True):
    __tablename__ = "faq_entry"

    id: str = Field(primary_key=True)
    position: int
    answer: str
    phrasings: list[str] = Field(sa_type=JSON)
    agents_only: bool = False
    expires_at: datetime | None = Field(default=None, sa_type=UtcTime)


class EntryBaseRow(SQLModel, table=True):
    """The merge base of a stored or deleted entry. See `faq.merge`."""

    __tablename__ = "faq_entry_base"

    entry_id: str = Field(primary_key=True)
    content: str  # A `FaqEntry` with digests in place of its texts, as JSON.


class FaqImportRow(SQLModel, table=True):
    """An import that can be undone."""

    __tablename__ = "faq_import"
    __table_args__ = {"sqlite_autoincrement": True}  # A repeated undo must not revert a later import.

    id: int = build_serial_key()
    source: str
    author: str
    imported_at: datetime = Field(sa_type=UtcTime)
    added_count: int
    changed_count: int
    undo_log: str  # An `UndoLog`, as JSON.


class FeedbackRow(SQLModel, table=True):
    """A `FeedbackRecord`. Training cases are derived from these rows, so erasing a row erases its case."""

    __tablename__ = "faq_feedback"
    model_config = {"serialize_by_alias": True}

    mail_id: str = Field(primary_key=True)
    customer: str = Field(index=True)
    question: str
    asked_at: datetime = Field(sa_type=UtcTime, index=True)
    predicted_entry_id: str | None = Field(default=None, serialization_alias="guess")
    confidence: float | None = None
    is_confident: bool = Field(default=False, serialization_alias="sure")
    is_labeled: bool = Field(default=False, serialization_alias="labelled")
    label_entry_id: str | None = Field(default=None, serialization_alias="label")
    was_helpful: bool | None = Field(default=None, serialization_alias="helped")
    # When it was labeled or rated. An undo resets it to `None`.
    learned_at: datetime | None = Field(
        default=None, sa_type=UtcTime, index=True, serialization_alias="taught_at"
    )
