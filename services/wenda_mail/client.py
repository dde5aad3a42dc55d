"""Requests to the running mail service. No call has a timeout, so the caller must set one."""

from sqlmodel import col, select

from wenda_mail.events import (
    ConnectionTestCompleted,
    ConnectionTestRequested,
    MatchCompleted,
    MatchRequested,
    SuggestionsComputed,
    SuggestionsRequested,
)
from wenda_mail.mailbox_config.repository import MailboxConnection, store_connection
from wenda_mail.matching.result import MatchResult
from wenda_mail.schema import FeedbackRow
from wenda_runtime.bus.request_reply import send_request, wait_for_response
from wenda_runtime.db.database import Database
from wenda_runtime.events import Message


async def request_match(database: Database, question: str) -> MatchResult:
    """Match `question` with the service's current matcher."""
    return (await _call_service(database, MatchRequested(question=question), MatchCompleted)).match_result


async def request_entry_suggestions(database: Database) -> list[dict[str, str]]:
    """Return clusters of unanswered questions. Each cluster maps mail ids to their questions."""
    clusters = (await _call_service(database, SuggestionsRequested(), SuggestionsComputed)).groups
    statement = select(FeedbackRow.mail_id, FeedbackRow.question).where(
        col(FeedbackRow.mail_id).in_([mail_id for cluster in clusters for mail_id in cluster])
    )
    async with database.read() as session:
        questions = dict((await session.exec(statement)).all())
    suggestions = (
        {mail_id: questions[mail_id] for mail_id in cluster if mail_id in questions} for cluster in clusters
    )
    return list(filter(None, suggestions))


async def request_connection_test(
    database: Database, send_to: str, connection: MailboxConnection | None = None
) -> ConnectionTestCompleted:
    """Test the effective settings, or else `connection`, which becomes active only if the test passes."""
    async with database.write() as uow:
        request_id = uow.publish_event(ConnectionTestRequested(send_to=send_to))
        if connection:  # Stored outside the event, so that its secrets never reach the broker.
            await store_connection(uow, request_id, connection)
    return ConnectionTestCompleted.model_validate((await wait_for_response(database, request_id)).data)


async def _call_service[R: Message](database: Database, request: Message, response_class: type[R]) -> R:
    request_id = await send_request(database, request.type, request.model_dump_json().encode())
    return response_class.model_validate((await wait_for_response(database, request_id)).data)
