"""Handlers for the console's requests that need the live matcher."""

from wenda_mail.events import (
    MATCH_REQUEST_QUEUE,
    SUGGESTION_QUEUE,
    MatchCompleted,
    MatchRequested,
    SuggestionsComputed,
    SuggestionsRequested,
)
from wenda_mail.learning.live_matcher import LiveMatcher
from wenda_mail.matching.result import MatchResult
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Event

MAX_SUGGESTIONS = 50
MAX_MAILS_PER_SUGGESTION = 200


class QuestionTestHandler(Handler[MatchRequested, MatchResult]):
    """Matches a test question, without sending a reply or storing feedback."""

    queue = MATCH_REQUEST_QUEUE

    def __init__(self, matcher: LiveMatcher) -> None:
        self._matcher = matcher

    async def prepare(self, event: Event[MatchRequested]) -> MatchResult:
        (result,) = await self._matcher.match_questions([event.data.question])
        return result

    async def apply(
        self, uow: UnitOfWork, event: Event[MatchRequested], prepared: MatchResult
    ) -> HandlerResult:
        uow.publish_response(event, MatchCompleted(match_result=prepared))
        return HandlerResult("tried", reason=prepared.reason)


class EntrySuggestionHandler(Handler[SuggestionsRequested, SuggestionsComputed]):
    """Responds with clusters of unanswered questions, each as a list of mail ids."""

    queue = SUGGESTION_QUEUE

    def __init__(self, matcher: LiveMatcher) -> None:
        self._matcher = matcher

    async def prepare(self, event: Event[SuggestionsRequested]) -> SuggestionsComputed:
        suggestions = (await self._matcher.suggest_entries())[:MAX_SUGGESTIONS]
        groups = [list(suggestion.mails)[:MAX_MAILS_PER_SUGGESTION] for suggestion in suggestions]
        return SuggestionsComputed(groups=groups)

    async def apply(
        self, uow: UnitOfWork, event: Event[SuggestionsRequested], prepared: SuggestionsComputed
    ) -> HandlerResult:
        uow.publish_response(event, prepared)
        return HandlerResult("grouped", groups=len(prepared.groups))
