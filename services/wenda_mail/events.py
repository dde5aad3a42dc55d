"""The mail service's events and queues. Events carry ids, never a customer's address or text."""

from pydantic import ConfigDict, Field

from wenda_mail.matching.result import MatchResult
from wenda_runtime.bus.handlers import Queue
from wenda_runtime.events import EventMetadata, Message
from wenda_runtime.i18n import LocalizedText


class _MailServiceMessage(Message):
    """Event bodies are stored in the outbox and the broker. An alias is the JSON key of its field."""

    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class MailReceived(_MailServiceMessage):
    type = "mail.received"
    mail_id: str


class MailAnswered(_MailServiceMessage):
    type = "mail.answered"
    mail_id: str
    conversation_id: str
    entries: tuple[str, ...]
    is_automatic: bool


class MailEscalated(_MailServiceMessage):
    type = "mail.escalated"
    mail_id: str
    conversation_id: str
    reason: str
    # False if the conversation was already waiting, the mail is spam, or a notification could start a loop.
    should_notify: bool = Field(alias="is_news")


class MailRated(_MailServiceMessage):
    """A customer rated the reply to this mail."""

    type = "mail.rated"
    mail_id: str
    helped: bool


class ReplyDue(_MailServiceMessage):
    type = "reply.due"
    reply_id: str


class SentCopyDue(_MailServiceMessage):
    """A reply was sent, and needs a copy in the Sent folder."""

    type = "reply.unfiled"
    reply_id: str


class WebhookDue(MailEscalated):
    type = "webhook.due"


class MatchRequested(_MailServiceMessage):
    type = "question.tried"
    question: str  # Typed by a team member to test the FAQ.


class MatchCompleted(_MailServiceMessage):
    type = "question.decided"
    match_result: MatchResult = Field(alias="verdict")


class SuggestionsRequested(_MailServiceMessage):
    type = "suggestions.wanted"


class SuggestionsComputed(_MailServiceMessage):
    type = "suggestions.made"
    # Clusters of unanswered mail ids, the largest first. Each starts with its most typical mail.
    groups: list[list[str]]


class ConnectionTestRequested(_MailServiceMessage):
    """Test the connection that is stored under this event's id, or else the effective settings."""

    type = "mailbox.proposed"
    send_to: str  # A team member's address.


class ConnectionTestCompleted(_MailServiceMessage):
    """Each error is empty on success, and otherwise the English text of the corresponding message."""

    type = "mailbox.tried"
    imap_error: str = Field("", alias="reading_fault")
    smtp_error: str = Field("", alias="sending_fault")
    imap_message: LocalizedText | None = None
    smtp_message: LocalizedText | None = None


def build_mail_metadata(mail_id: str) -> EventMetadata:
    """Return the cause for events that follow from a mail. The mail's id is their correlation id."""
    return EventMetadata(mail_id, mail_id)


RECEIVED_MAIL_QUEUE = Queue("mail.arrivals", MailReceived)
ESCALATION_QUEUE = Queue("mail.escalations", MailEscalated)
REPLY_QUEUE = Queue("mail.replies", ReplyDue, batch_size=16)  # A crash resends at most one batch.
SENT_FOLDER_QUEUE = Queue("mail.filing", SentCopyDue, batch_size=16)
WEBHOOK_QUEUE = Queue("mail.webhooks", WebhookDue, batch_size=1)
RATING_QUEUE = Queue("mail.ratings", MailRated)
MATCH_REQUEST_QUEUE = Queue("mail.questions", MatchRequested)
SUGGESTION_QUEUE = Queue("mail.suggestions", SuggestionsRequested, batch_size=1)
CONNECTION_TEST_QUEUE = Queue("mail.trials", ConnectionTestRequested, batch_size=1)
QUEUES: tuple[Queue[Message], ...] = (
    RECEIVED_MAIL_QUEUE,
    ESCALATION_QUEUE,
    REPLY_QUEUE,
    SENT_FOLDER_QUEUE,
    WEBHOOK_QUEUE,
    RATING_QUEUE,
    MATCH_REQUEST_QUEUE,
    SUGGESTION_QUEUE,
    CONNECTION_TEST_QUEUE,
)
