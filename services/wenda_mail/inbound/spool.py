"""Stores raw messages durably. Concurrent messages share one transaction (group commit)."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from wenda_mail.events import MailReceived, build_mail_metadata
from wenda_mail.parsing.identifiers import generate_short_id
from wenda_mail.schema import RawMessageRow
from wenda_runtime.bus.delivery import MAX_BATCH_BYTES
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import split_into_parts


@dataclass(frozen=True)
class RawMessage:
    content: bytes
    envelope_sender: str | None = None
    size: int = 0  # The full size in bytes if `content` has only the headers, and otherwise 0.
    is_stub: bool = False
    id: str = field(default_factory=generate_short_id)


async def store_raw_messages(uow: UnitOfWork, messages: Sequence[RawMessage]) -> None:
    """Insert `messages`, and publish `mail.received` for each."""
    rows = [
        vars(message) | {"size": message.size or len(message.content), "received_at": get_current_time()}
        for message in messages
    ]
    await uow.insert_rows(RawMessageRow, rows)
    for message in messages:
        uow.publish_event(MailReceived(mail_id=message.id), build_mail_metadata(message.id))


class SpoolWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: list[tuple[RawMessage, asyncio.Future[None]]] = []
        self._flush_task: asyncio.Task[None] | None = None

    async def store_message(self, message: RawMessage) -> None:
        """Return once `message` is committed, or raise the error that prevented the commit."""
        commit_future = asyncio.get_running_loop().create_future()
        self._pending.append((message, commit_future))
        if not self._flush_task or self._flush_task.done():
            self._flush_task = asyncio.create_task(self._flush_pending())
        await commit_future

    async def _flush_pending(self) -> None:
        while self._pending:
            batch = next(split_into_parts(self._pending, MAX_BATCH_BYTES, lambda pair: len(pair[0].content)))
            del self._pending[: len(batch)]
            commit_error = None
            try:
                async with self._database.write() as uow:
                    await store_raw_messages(uow, [message for message, _ in batch])
            except Exception as error:
                commit_error = error
            for _, commit_future in batch:
                if commit_future.cancelled():
                    continue
                if commit_error:
                    commit_future.set_exception(commit_error)
                else:
                    commit_future.set_result(None)
