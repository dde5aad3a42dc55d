"""Triage as a pure function, which the service and the dry run share."""

from dataclasses import replace

from wenda_mail.matching.result import MatchReason, MatchResult
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.identifiers import NOTIFICATION_SUBJECT_PREFIX
from wenda_mail.parsing.message import DeliveryStatusNotification, ParsedMessage
from wenda_mail.triage.authentication import has_failed_authentication, has_passed_authentication
from wenda_mail.triage.rules import RuleContext, TriageAction, find_triage_rule
from wenda_mail.triage.state import Bounce, TriageDecision, TriageState, get_echoed_subject, list_thread_keys

DRAFT_REASON = "draft"  # The answer needs an agent's approval.


def triage_mail(
    state: TriageState, mail_id: str, message: ParsedMessage, match_result: MatchResult
) -> TriageDecision:
    """Return the decision on one mail. The first rule that matches decides, and otherwise `match_result`.

    No argument is modified. Pass the result to `state.record_decision` before the next call.
    """
    policy = state.policy
    customer = policy.get_customer_address(message)
    existing_id = _find_conversation_id(state, message, customer)
    context = _build_rule_context(state, message, customer, existing_id)
    rule = find_triage_rule(context)
    is_unverified = context.is_follow_up_unverified or has_failed_authentication(message, policy.authserv_id)
    if rule and rule.action is TriageAction.IGNORE:
        if message.dsn:
            return _triage_dsn(state, message.dsn, rule.name, customer)
        return TriageDecision(
            rule.action, rule.name, customer, existing_id, is_sender_unverified=is_unverified
        )

    match_result = _restrict_match(state, match_result)
    reason = rule.name if rule else match_result.reason
    if not rule and match_result.entries:
        return TriageDecision(
            TriageAction.REPLY, reason, customer, mail_id, match_result.entries, deciding_match=match_result
        )
    # Notifying the team of a reply to a notification could start a loop with an autoresponder.
    is_reply_to_notification = (
        NOTIFICATION_SUBJECT_PREFIX in message.subject or customer == policy.notification_address
    )
    can_acknowledge = policy.sends_acknowledgements and not policy.drafts_only
    return TriageDecision(
        TriageAction.ESCALATE,
        reason,
        customer,
        existing_id or mail_id,
        should_acknowledge=can_acknowledge and (not rule or rule.allows_acknowledgement),
        should_notify=not is_reply_to_notification and reason != "spam",
        deciding_match=None if rule else match_result,
        is_sender_unverified=is_unverified,
    )


def _find_conversation_id(state: TriageState, message: ParsedMessage, customer: str) -> str | None:
    """Return the conversation that `message` continues. Mail that failed authentication has none."""
    policy = state.policy
    if not customer or has_failed_authentication(message, policy.authserv_id) or policy.is_web_form(message):
        return None
    conversation_ids = (state.conversation_ids.get((customer, key)) for key in list_thread_keys(message))
    return next(filter(None, conversation_ids), None)


def _is_verified(state: TriageState, message: ParsedMessage, customer: str, conversation_id: str) -> bool:
    """Return whether `message` proves that it is from the customer of the conversation that it continues.

    Anyone can write a From address and guess a subject, and some clients' Message-IDs are predictable. The
    conversation's id is random, and is sent only to the customer.
    """
    if conversation_id in message.cited_conversation_ids:
        return True
    return customer == message.sender and has_passed_authentication(message, state.policy.authserv_id)


def _build_rule_context(
    state: TriageState, message: ParsedMessage, customer: str, conversation_id: str | None
) -> RuleContext:
    return RuleContext(
        message,
        state.policy,
        customer,
        is_duplicate=bool(message.fingerprint) and message.fingerprint in state.fingerprints,
        is_in_conversation=conversation_id is not None,
        is_follow_up_unverified=conversation_id is not None
        and not _is_verified(state, message, customer, conversation_id),
        is_undeliverable=customer in state.undeliverable_addresses,
        sender_reply_count=state.sender_reply_counts[strip_subaddress(customer)],
        subject_reply_count=state.subject_reply_counts[get_echoed_subject(message)],
        overall_reply_count=state.overall_reply_count,
    )


def _restrict_match(state: TriageState, match_result: MatchResult) -> MatchResult:
    """Remove the entries from `match_result` if they must not be sent automatically."""
    if not state.withdrawn_entry_ids.isdisjoint(match_result.entries):
        return replace(match_result, entries=(), reason=MatchReason.NOT_APPROVED)
    if match_result.entries and state.policy.drafts_only:
        return replace(match_result, entries=(), reason=DRAFT_REASON)
    return match_result


def _triage_dsn(
    state: TriageState, dsn: DeliveryStatusNotification, reason: str, sender: str
) -> TriageDecision:
    """Attribute `dsn` to the recipient that it reports on. It has effects only if it refers to a reply."""
    reply = state.replies_by_dsn.get(dsn)
    if not reply:
        return TriageDecision(TriageAction.IGNORE, reason, dsn.recipient or sender, None)
    bounce = None
    if dsn.has_failed:
        bounce = Bounce(
            reply,
            dsn.diagnostic or dsn.status,
            should_suppress_address=not reply.is_notification and dsn.is_hard_bounce_for(reply.recipient),
            should_escalate=not reply.is_notification and reply.id not in state.bounced_reply_ids,
        )
    return TriageDecision(TriageAction.IGNORE, reason, reply.recipient, reply.conversation_id, bounce=bounce)
