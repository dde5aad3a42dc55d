"""The result of parsing one message."""

from dataclasses import dataclass, field
from enum import StrEnum


class Language(StrEnum):
    TRADITIONAL = "zh-Hant"
    SIMPLIFIED = "zh-Hans"
    ENGLISH = "en"


@dataclass(frozen=True)
class Attachment:
    name: str
    content_type: str
    content: bytes


@dataclass(frozen=True)
class DeliveryStatusNotification:
    """A bounce's delivery status for the returned message."""

    recipient: str  # Empty if the bounce names none.
    status: str  # An enhanced status code such as 5.1.1 (RFC 3463), or empty.
    diagnostic: str
    has_failed: bool  # False if the message was delayed or delivered.
    is_hard_bounce: bool  # The mailbox or its domain does not exist.
    reply_id: str  # The id of Wenda's reply, if the bounce quotes its Message-ID.

    def is_hard_bounce_for(self, address: str) -> bool:
        """Return whether `address` is invalid. It is not if it only forwards to the address that failed."""
        return self.is_hard_bounce and self.recipient in ("", address)


@dataclass(frozen=True)
class ParsedMessage:
    """The fields that triage and matching use. Addresses are lower-case, or empty if missing or malformed."""

    headers: dict[str, list[str]] = field(default_factory=dict)  # By lower-case name, topmost value first.
    envelope_sender: str | None = None  # Empty for the null sender; `None` if unknown.
    sender: str = ""
    sender_name: str = ""
    reply_to: str = ""
    subject: str = ""
    base_subject: str = ""  # `subject` without prefixes such as `Re:`.
    message_id: str = ""
    references: tuple[str, ...] = ()  # Oldest first, ending with the parent message.
    cited_conversation_ids: tuple[str, ...] = ()  # From Wenda's Message-IDs and reference codes.
    question: str = ""  # The subject, unless it has a prefix, and then the reply text.
    reply_text: str = ""  # The start of the body, without quoted text and signature.
    has_only_attachments: bool = False  # There is no reply text, but a picture or a file.
    has_text_in_quote: bool = False  # The author probably also wrote inside or below an unmarked quotation.
    body_excerpt: str = ""  # The start of the body, including quoted text.
    language: Language | None = None
    content_types: frozenset[str] = frozenset()  # The media types of the leaf parts.
    dsn: DeliveryStatusNotification | None = None
    fingerprint: str = ""  # Equal for two deliveries of one message; empty without a Message-ID or Date.
    parse_error: str = ""  # The English text of one of `PARSE_ERRORS`, or empty.

    def get_header(self, name: str) -> str:
        """Return all values of the header `name`, joined by spaces and in lower case."""
        return " ".join(self.headers[name]).lower() if name in self.headers else ""

    @property
    def has_subject_prefix(self) -> bool:
        return self.base_subject != self.subject
