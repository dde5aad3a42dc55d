"""Tracks which agents have a conversation open."""

from collections.abc import Sequence

from sqlmodel import select

from wenda_console.schema import ConversationViewerRow
from wenda_runtime.clock import get_current_time, get_time_after
from wenda_runtime.db.unit_of_work import UnitOfWork

VIEWER_TIMEOUT_SECONDS = 15  # An open page sends a heartbeat every 5 seconds.


async def record_heartbeat(
    uow: UnitOfWork, user_name: str, conversation_id: str, is_writing: bool
) -> Sequence[ConversationViewerRow]:
    """Record that an agent has a conversation open, and return the other agents who have it open."""
    values = {"conversation_id": conversation_id, "is_writing": is_writing, "seen_at": get_current_time()}
    upsert = uow.build_upsert(ConversationViewerRow).values(name=user_name, **values)
    await uow.execute_statement(upsert.on_conflict_do_update(index_elements=["name"], set_=values))
    statement = select(ConversationViewerRow).where(
        ConversationViewerRow.conversation_id == conversation_id,
        ConversationViewerRow.name != user_name,
        ConversationViewerRow.seen_at > get_time_after(-VIEWER_TIMEOUT_SECONDS),
    )
    return (await uow.exec(statement)).all()
