"""The ordered table of rules that forbid an automatic answer."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from wenda_mail.parsing.identifiers import OWN_MESSAGE_ID
from wenda_mail.parsing.message import ParsedMessage
from wenda_mail.triage import automated_mail
from wenda_mail.triage.agent_request import is_agent_request
from wenda_mail.triage.authentication import has_failed_authentication, is_flagged_as_spam
from wenda_mail.triage.policy import TriagePolicy, has_form_fields
from wenda_mail.triage.sensitive_topics import has_sensitive_topic

FAILED_AUTHENTICATION_REASON = "unverified-sender"


class TriageAction(StrEnum):
    REPLY = "reply"
    ESCALATE = "escalate"
    IGNORE = "ignore"


@dataclass(frozen=True)
class RuleContext:
    """A message, with the part of the triage state that concerns it."""

    message: ParsedMessage
    policy: TriagePolicy
    customer: str
    is_duplicate: bool = False
    is_in_conversation: bool = False
    is_follow_up_unverified: bool = False
    is_undeliverable: bool = False
    sender_reply_count: int = 0
    subject_reply_count: int = 0
    overall_reply_count: int = 0


@dataclass(frozen=True)
class TriageRule:
    name: str  # Stored and logged as the mail's `reason`.
    action: TriageAction
    matches: Callable[[RuleContext], bool]
    allows_acknowledgement: bool = False


def _is_own_mail(mail: RuleContext) -> bool:
    message, policy = mail.message, mail.policy
    if OWN_MESSAGE_ID.match(message.message_id):
        return True
    # A group sets X-Loop to its own address, which may be the support address.
    if policy.address in message.get_header("x-loop").split() and not policy.is_from_own_group(message):
        return True
    return policy.is_own_address(mail.customer) and not policy.is_web_form(message)


def _is_from_external_list(mail: RuleContext) -> bool:
    return automated_mail.has_list_headers(mail.message) and not mail.policy.is_from_own_group(mail.message)


def _is_list_mail(mail: RuleContext) -> bool:
    return _is_from_external_list(mail) and not (
        mail.policy.is_addressed_to_alias(mail.message) or _is_possible_form_submission(mail)
    )


def _is_system_notification(mail: RuleContext) -> bool:
    is_automated = automated_mail.is_auto_submitted(mail.message) and mail.policy.is_web_form(mail.message)
    return is_automated and mail.customer == mail.message.sender and not _is_possible_form_submission(mail)


def _is_possible_form_submission(mail: RuleContext) -> bool:
    """Return whether a customer may be the author. Forms have the same senders and headers as newsletters."""
    message, policy = mail.message, mail.policy
    has_external_customer = (
        _get_base_domain(mail.customer) != _get_base_domain(message.sender)
        and "list-id" not in message.headers
    )
    is_submission = policy.is_web_form(message) and (has_external_customer or has_form_fields(message))
    return is_submission or message.sender in policy.trusted_forms


def _get_base_domain(address: str) -> list[str]:
    """Return the last two labels of the domain of `address`."""
    return address.rpartition("@")[2].split(".")[-2:]


def _has_unverified_sender(mail: RuleContext) -> bool:
    return has_failed_authentication(mail.message, mail.policy.authserv_id)


def _is_trusted_form(mail: RuleContext) -> bool:
    return mail.message.sender in mail.policy.trusted_forms and mail.customer != mail.message.sender


def _is_untrusted_form(mail: RuleContext) -> bool:
    return mail.policy.is_web_form(mail.message) and not _is_trusted_form(mail)


def _is_reply_suppressed(mail: RuleContext) -> bool:
    message, policy = mail.message, mail.policy
    # Exchange adds this header to every message that passes through a distribution group.
    return automated_mail.has_reply_suppression_header(message) and not (
        policy.is_from_own_group(message) or policy.is_addressed_to_alias(message)
    )


def _is_auto_generated(mail: RuleContext) -> bool:
    return automated_mail.is_auto_submitted(mail.message) and not _is_trusted_form(mail)


def _is_possibly_automated(mail: RuleContext) -> bool:
    return automated_mail.is_possibly_automated(mail.message) and not _is_trusted_form(mail)


def _is_follow_up(mail: RuleContext) -> bool:
    return mail.is_in_conversation or bool(mail.message.cited_conversation_ids)


def _is_over_subject_limit(mail: RuleContext) -> bool:
    return mail.subject_reply_count >= mail.policy.subject_rate_limit


def _is_over_overall_limit(mail: RuleContext) -> bool:
    limit = mail.policy.overall_rate_limit
    return limit is not None and mail.overall_reply_count >= limit


def _is_agent_request(mail: RuleContext) -> bool:
    return is_agent_request(mail.message.question)


def _is_sensitive(mail: RuleContext) -> bool:
    return has_sensitive_topic(mail.message.question)


IGNORE = TriageAction.IGNORE
ESCALATE = TriageAction.ESCALATE

RULES = (
    TriageRule("complaint-report", IGNORE, lambda mail: automated_mail.is_complaint_report(mail.message)),
    TriageRule("read-receipt", IGNORE, lambda mail: automated_mail.is_read_receipt(mail.message)),
    TriageRule("bounce", IGNORE, lambda mail: mail.message.dsn is not None),  # RFC 3464
    TriageRule("own-mail", IGNORE, _is_own_mail),
    TriageRule("auto-reply", IGNORE, lambda mail: automated_mail.is_auto_reply(mail.message)),
    TriageRule("null-sender", IGNORE, lambda mail: mail.message.envelope_sender == ""),  # RFC 5321, 4.5.5
    TriageRule("mailing-list", IGNORE, _is_list_mail),  # RFC 5230, section 4.6
    TriageRule("machine-notice", IGNORE, _is_system_notification),
    TriageRule("repeat", IGNORE, lambda mail: mail.is_duplicate),
    TriageRule("no-sender", ESCALATE, lambda mail: not mail.customer),
    TriageRule(FAILED_AUTHENTICATION_REASON, ESCALATE, _has_unverified_sender),
    TriageRule("spam", ESCALATE, lambda mail: is_flagged_as_spam(mail.message)),
    TriageRule("web-form", ESCALATE, _is_untrusted_form),
    TriageRule("replies-suppressed", ESCALATE, _is_reply_suppressed),
    TriageRule("auto-generated", ESCALATE, _is_auto_generated),
    TriageRule("maybe-automatic", ESCALATE, _is_possibly_automated),
    TriageRule(
        "list-to-alias", ESCALATE, lambda mail: _is_from_external_list(mail) and not _is_trusted_form(mail)
    ),
    TriageRule("undeliverable", ESCALATE, lambda mail: mail.is_undeliverable),
    TriageRule("unverified-follow-up", ESCALATE, lambda mail: mail.is_follow_up_unverified),
    TriageRule("follow-up", ESCALATE, _is_follow_up),
    TriageRule("sender-cap", ESCALATE, lambda mail: mail.sender_reply_count >= mail.policy.sender_rate_limit),
    TriageRule("conversation-cap", ESCALATE, _is_over_subject_limit),
    TriageRule("overall-cap", ESCALATE, _is_over_overall_limit),
    TriageRule(
        "unreadable", ESCALATE, lambda mail: bool(mail.message.parse_error), allows_acknowledgement=True
    ),
    TriageRule("wants-a-person", ESCALATE, _is_agent_request, allows_acknowledgement=True),
    TriageRule("sensitive", ESCALATE, _is_sensitive, allows_acknowledgement=True),
    TriageRule(
        "text-in-quote", ESCALATE, lambda mail: mail.message.has_text_in_quote, allows_acknowledgement=True
    ),
    TriageRule("empty", ESCALATE, lambda mail: not mail.message.question, allows_acknowledgement=True),
    TriageRule(
        "attachment-only",
        ESCALATE,
        lambda mail: mail.message.has_only_attachments,
        allows_acknowledgement=True,
    ),
)


def find_triage_rule(mail: RuleContext) -> TriageRule | None:
    """Return the first rule that forbids an automatic answer to `mail`, or `None`."""
    return next((rule for rule in RULES if rule.matches(mail)), None)


def needs_matching(message: ParsedMessage, policy: TriagePolicy) -> bool:
    """Return whether `message` has a question and no rule ignores it.

    Mail that is escalated is matched too, so that the agent sees the best entries as suggestions.
    """
    mail = RuleContext(message, policy, policy.get_customer_address(message))
    return bool(message.question) and not any(rule.matches(mail) for rule in RULES if rule.action is IGNORE)
