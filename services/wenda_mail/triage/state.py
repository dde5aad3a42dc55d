"""The state that triage reads, the decision that it returns, and how a decision advances the state."""

from collections import Counter
from dataclasses import dataclass, field

from wenda_mail.matching.result import MatchReason, MatchResult
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.message import DeliveryStatusNotification, ParsedMessage
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import FAILED_AUTHENTICATION_REASON, TriageAction

NO_MATCH = MatchResult((), MatchReason.NO_QUESTION)  # The result for a message that needs no matching.


@dataclass(frozen=True)
class SentReply:
    """A reply that a delivery status notification refers to."""

    id: str
    conversation_id: str
    mail_id: str
    recipient: str
    is_notification: bool = False


@dataclass(frozen=True)
class Bounce:
    """The consequences of a failed delivery of `reply`."""

    reply: SentReply
    error: str
    should_suppress_address: bool
    should_escalate: bool


@dataclass(frozen=True)
class TriageDecision:
    """Everything that follows from one mail."""

    action: TriageAction
    reason: str
    customer: str
    conversation_id: str | None  # The mail's own id if it opens a conversation.
    entry_ids: tuple[str, ...] = ()  # The FAQ entries of the automatic answer.
    should_acknowledge: bool = False
    should_notify: bool = False  # Whether the team is notified of the conversation that the mail opens.
    deciding_match: MatchResult | None = None  # `None` if a rule decided.
    bounce: Bounce | None = None
    is_sender_unverified: bool = False  # Agents see a warning that the mail may be forged.

    @property
    def has_automatic_reply(self) -> bool:
        return self.action is TriageAction.REPLY or self.should_acknowledge


@dataclass
class TriageState:
    """The state derived from earlier mail. The service loads it for each batch; a dry run starts empty."""

    policy: TriagePolicy
    fingerprints: set[str] = field(default_factory=set)
    # By customer and thread key, so that no header can attach mail to another customer's conversation.
    conversation_ids: dict[tuple[str, str], str] = field(default_factory=dict)
    undeliverable_addresses: set[str] = field(default_factory=set)
    withdrawn_entry_ids: set[str] = field(default_factory=set)  # Deleted or restricted since matching.
    replies_by_dsn: dict[DeliveryStatusNotification, SentReply] = field(default_factory=dict)
    bounced_reply_ids: set[str] = field(default_factory=set)
    # The automatic replies within the window of each rate limit.
    sender_reply_counts: Counter[str] = field(default_factory=Counter)
    subject_reply_counts: Counter[str | None] = field(default_factory=Counter)
    overall_reply_count: int = 0

    def record_decision(self, message: ParsedMessage, decision: TriageDecision) -> None:
        """Update the state with the `decision` on `message`, for the triage of the next mail."""
        if bounce := decision.bounce:
            self.bounced_reply_ids.add(bounce.reply.id)
            if bounce.should_suppress_address:
                self.undeliverable_addresses.add(bounce.reply.recipient)
        if decision.action is not TriageAction.IGNORE and decision.conversation_id:
            self.fingerprints.add(message.fingerprint)
            keys = [decision.conversation_id]
            # A forged mail could otherwise draw the customer's follow-ups into its conversation.
            if decision.reason != FAILED_AUTHENTICATION_REASON:
                keys += [message.message_id, format_subject_key(message.base_subject)]
            for key in keys:
                self.conversation_ids[decision.customer, key] = decision.conversation_id
        if decision.has_automatic_reply:
            self.sender_reply_counts[strip_subaddress(decision.customer)] += 1
            self.overall_reply_count += 1
            if (subject := get_echoed_subject(message)) is not None:
                self.subject_reply_counts[subject] += 1


def get_echoed_subject(message: ParsedMessage) -> str | None:
    """Return the base subject of a reply that has no References header, or `None` for any other message.

    An autoresponder that drops References and changes its address still repeats the subject.
    """
    return message.base_subject if message.has_subject_prefix and not message.references else None


def list_thread_keys(message: ParsedMessage) -> list[str]:
    """Return the keys that may link `message` to a conversation, the most reliable first."""
    subject = get_echoed_subject(message)
    subject_keys = [format_subject_key(subject)] if subject else []
    return [*message.cited_conversation_ids, *reversed(message.references), *subject_keys]


def format_subject_key(base_subject: str) -> str:
    """Return a thread key that cannot equal a conversation id or a Message-ID."""
    return f"subject {base_subject}"
