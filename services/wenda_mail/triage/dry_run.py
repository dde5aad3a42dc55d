"""Triages a sequence of mails as if they arrived on one day, without storing or sending anything."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from wenda_mail.matching.result import EntryScore, MatchResult, QuestionMatch
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.identifiers import generate_short_id
from wenda_mail.parsing.parser import parse_message
from wenda_mail.triage.decision import triage_mail
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import TriageAction, needs_matching
from wenda_mail.triage.state import NO_MATCH, SentReply, TriageState


@dataclass(frozen=True)
class TriageExplanation:
    """The decision on one mail, and its evidence. The field names are the keys of `mail explain --json`."""

    file: str
    action: TriageAction
    reason: str
    detail: str
    question: str
    entries: tuple[str, ...]
    matches: tuple[EntryScore, ...]
    threshold: float | None
    parts: tuple[QuestionMatch, ...]


class TriageDryRun:
    def __init__(self, policy: TriagePolicy, match_question: Callable[[str], MatchResult]) -> None:
        self._state = TriageState(replace(policy, overall_rate_limit=None))
        self._match_question = match_question

    def explain_mail(self, file_name: str, content: bytes) -> TriageExplanation:
        """Triage the raw message `content`, taking the mails of earlier calls into account."""
        state, message = self._state, parse_message(content)
        match_result = (
            self._match_question(message.question) if needs_matching(message, state.policy) else NO_MATCH
        )
        # No replies are stored, so a bounce refers to one if its recipient would have received any.
        if (dsn := message.dsn) and state.sender_reply_counts[strip_subaddress(dsn.recipient)]:
            state.replies_by_dsn[dsn] = SentReply(
                id="", conversation_id="", mail_id="", recipient=dsn.recipient
            )
        decision = triage_mail(state, generate_short_id(), message, match_result)
        state.record_decision(message, decision)
        return TriageExplanation(
            file=file_name,
            action=decision.action,
            reason=decision.reason,
            detail=message.parse_error,
            question=message.question,
            entries=decision.entry_ids,
            matches=match_result.matches,
            threshold=match_result.threshold,
            parts=match_result.parts,
        )
