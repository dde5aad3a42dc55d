"""Sends replies through the relay, records the results, and copies sent replies to the Sent folder."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import update
from sqlmodel import col

from wenda_mail.conversations.transitions import acquire_triage_lock, fail_reply, suppress_address
from wenda_mail.events import REPLY_QUEUE, SENT_FOLDER_QUEUE, ReplyDue, SentCopyDue
from wenda_mail.outbound.composer import ComposedReply, compose_replies
from wenda_mail.schema import ReplyKind, ReplyRow, ReplyState
from wenda_mail.settings import MailSettings
from wenda_mail.status_flags import RELAY_FAILING, REPLIES_HELD
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.smtp_client import DeliveryResult, SmtpConnectionPool
from wenda_mail.transport.smtp_errors import DeliveryStatus, redact_addresses
from wenda_runtime.bus.handlers import BatchHandler, Handler, HandlerResult
from wenda_runtime.clock import CLOCK_TOLERANCE_SECONDS, get_current_time, get_time_after
from wenda_runtime.columns import is_in_bound_list
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.status_flags import clear_status_flag, load_status_flags, set_status_flag
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import format_error
from wenda_runtime.events import Event
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.logs import log

# The retry delay doubles from `resend_seconds` up to this multiple: by default from a minute to an hour.
MAX_BACKOFF_FACTOR = 60
_MAX_ATTEMPTS_BY_STATUS = {
    DeliveryStatus.DEFERRED: 102,  # Four days at the default delays (RFC 5321, section 4.5.4.1).
    DeliveryStatus.ACCOUNT_ERROR: 102,
    DeliveryStatus.RELAY_DENIED: 4,  # Seven minutes, in which a relay that was misconfigured may be repaired.
}
_RELAY_FAILURES = (DeliveryStatus.PAUSED, DeliveryStatus.ACCOUNT_ERROR)
# An attempt that takes longer continues outside its batch, and renews its reply's lock at this interval.
SLOW_ATTEMPT_SECONDS = 3.0
LOCK_SECONDS = 15.0

# The condition on the state keeps a bounce that was committed first.
_MARK_AS_SENT = (
    update(ReplyRow)
    .where(is_in_bound_list(ReplyRow.id, "ids"), col(ReplyRow.state) == ReplyState.WAITING)
    .values(state=ReplyState.SENT, error="")
)


type _Job = tuple[Event[ReplyDue], DeliveryResult | None]


class ReplyHandler(BatchHandler[ReplyDue, DeliveryResult | None]):
    """Sends a batch while preparing it. The result is `None` for a reply that is erased or not waiting.

    A relay may take 10 minutes to accept a message, so a batch does not wait for a slow attempt. That attempt
    locks its reply and stores its own result. Its event is published again, to take over after a crash.
    """

    queue = REPLY_QUEUE

    def __init__(self, settings: MailSettings, database: Database, smtp_pool: SmtpConnectionPool) -> None:
        self._settings = settings
        self._database = database
        self._smtp_pool = smtp_pool
        self._is_failure_flag_set = False
        self._slow_attempts: dict[str, asyncio.Task[None]] = {}  # By reply id.

    async def prepare_batch(self, events: Sequence[Event[ReplyDue]]) -> list[DeliveryResult | None]:
        # Read first: a slow attempt that ends during the query must not be repeated from the stale row.
        slow_reply_ids = set(self._slow_attempts)
        async with self._database.read() as session:
            flags = await load_status_flags(session)
            if REPLIES_HELD in flags:
                error = str(LocalizedText("mail.replies_held"))
                retry_at = get_time_after(self._settings.resend_seconds)
                return [DeliveryResult(DeliveryStatus.HELD, error, retry_at)] * len(events)
            replies = await compose_replies(
                session, self._settings, [event.data.reply_id for event in events]
            )
        self._is_failure_flag_set = RELAY_FAILING in flags
        # `pop` ensures that a reply with two events in the batch is sent once.
        return await asyncio.gather(
            *(
                self._send_reply(event, replies.pop(event.data.reply_id, None), slow_reply_ids)
                for event in events
            )
        )

    async def apply_batch(self, uow: UnitOfWork, jobs: Sequence[_Job]) -> list[HandlerResult]:
        outcomes = await self._store_results(uow, jobs)
        for (event, _), (_, retry_at) in zip(jobs, outcomes, strict=True):
            if retry_at:
                uow.publish_event(event.data, event, due_at=retry_at)
        return [handler_result for handler_result, _ in outcomes]

    async def record_parked_event(self, uow: UnitOfWork, event: Event[ReplyDue], error: str) -> None:
        await acquire_triage_lock(uow)
        reply = await uow.get(ReplyRow, event.data.reply_id)
        if reply and reply.state == ReplyState.WAITING:
            reply.error = str(LocalizedText("mail.reply_parked"))
            await fail_reply(uow, reply)

    async def close(self) -> None:
        """Give slow attempts a moment to finish, and cancel the rest. Their events retry them."""
        if tasks := list(self._slow_attempts.values()):
            await asyncio.wait(tasks, timeout=SLOW_ATTEMPT_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _send_reply(
        self, event: Event[ReplyDue], composed_reply: ComposedReply | None, slow_reply_ids: set[str]
    ) -> DeliveryResult | None:
        if not composed_reply or composed_reply.reply.state != ReplyState.WAITING:
            return None
        reply = composed_reply.reply
        in_progress = DeliveryResult(DeliveryStatus.SENDING, "", get_time_after(SLOW_ATTEMPT_SECONDS))
        if reply.id in slow_reply_ids:
            return in_progress
        if self._is_locked(reply):
            return DeliveryResult(DeliveryStatus.SENDING, "", reply.locked_until)
        if composed_reply.error:
            return DeliveryResult(DeliveryStatus.FAILED, composed_reply.error)

        started = asyncio.Event()
        attempt = asyncio.create_task(self._attempt_delivery(composed_reply, started))
        try:
            await started.wait()
            await asyncio.wait([attempt], timeout=SLOW_ATTEMPT_SECONDS)
            if attempt.done():
                return attempt.result()
            await self._lock_reply(reply.id)
        except asyncio.CancelledError:
            attempt.cancel()
            raise
        self._slow_attempts[reply.id] = asyncio.create_task(self._finish_slow_attempt(event, attempt))
        return in_progress

    def _is_locked(self, reply: ReplyRow) -> bool:
        """Return whether `reply` has an unexpired lock. A longer one predates a clock change."""
        max_seconds = max(LOCK_SECONDS, self._compute_retry_delay(reply)) + CLOCK_TOLERANCE_SECONDS
        return reply.locked_until is not None and get_current_time() < reply.locked_until < get_time_after(
            max_seconds
        )

    def _compute_retry_delay(self, reply: ReplyRow) -> float:
        """Return the seconds from the last failed attempt of `reply` to its next."""
        return min(2.0 ** (reply.attempts - 1), MAX_BACKOFF_FACTOR) * self._settings.resend_seconds

    async def _attempt_delivery(
        self, composed_reply: ComposedReply, started: asyncio.Event
    ) -> DeliveryResult:
        reply = composed_reply.reply
        try:
            return await self._smtp_pool.send_message(
                reply.recipient, composed_reply.content, is_retry=reply.attempts > 0, on_start=started.set
            )
        except Exception as error:  # Raising would resend the rest of the batch.
            return DeliveryResult(DeliveryStatus.DEFERRED, format_error(error))

    async def _finish_slow_attempt(
        self, event: Event[ReplyDue], attempt: asyncio.Task[DeliveryResult]
    ) -> None:
        reply_id = event.data.reply_id
        try:
            while not (await asyncio.wait([attempt], timeout=SLOW_ATTEMPT_SECONDS))[0]:
                await self._lock_reply(reply_id)
            result = await retry_on_database_outage(partial(self._store_slow_result, event, attempt.result()))
            log.info(ReplyDue.type, service="mail", outcome=result.outcome, **result.details)
        finally:
            attempt.cancel()
            del self._slow_attempts[reply_id]

    async def _store_slow_result(self, event: Event[ReplyDue], result: DeliveryResult) -> HandlerResult:
        async with self._database.write() as uow:
            [(handler_result, retry_at)] = await self._store_results(uow, [(event, result)])
            await _set_reply_lock(uow, event.data.reply_id, retry_at)
        return handler_result

    async def _lock_reply(self, reply_id: str) -> None:
        async def write_lock() -> None:
            async with self._database.write() as uow:
                await _set_reply_lock(uow, reply_id, get_time_after(LOCK_SECONDS))

        await retry_on_database_outage(write_lock)

    async def _store_results(
        self, uow: UnitOfWork, jobs: Sequence[_Job]
    ) -> list[tuple[HandlerResult, datetime | None]]:
        """Store the result of each job, and return its log fields and the time of its retry, if any."""
        failures = [result for _, result in jobs if result and result.status is not DeliveryStatus.SENT]
        if failures:
            await acquire_triage_lock(uow)
        sent_ids = [
            event.data.reply_id for event, result in jobs if result and result.status is DeliveryStatus.SENT
        ]
        await uow.execute_statement(_MARK_AS_SENT, {"ids": sent_ids, "sent_at": get_current_time()})
        if relay_error := next((result.error for result in failures if result.status in _RELAY_FAILURES), ""):
            await set_status_flag(uow, RELAY_FAILING, redact_addresses(relay_error))
        elif sent_ids and self._is_failure_flag_set:
            await clear_status_flag(uow, RELAY_FAILING)
        return [await self._store_result(uow, event, result) for event, result in jobs]

    async def _store_result(
        self, uow: UnitOfWork, event: Event[ReplyDue], result: DeliveryResult | None
    ) -> tuple[HandlerResult, datetime | None]:
        """Request the Sent copy of a sent reply. Compute any other's retry time, or mark it as failed."""
        reply_id = event.data.reply_id
        if result and result.status is DeliveryStatus.SENT:
            if self._settings.imap_url:
                uow.publish_event(SentCopyDue(reply_id=reply_id), event)
            return HandlerResult("sent", reply_id=reply_id), None
        reply = await uow.get(ReplyRow, reply_id)
        if not (result and reply and reply.state == ReplyState.WAITING):
            return HandlerResult("withdrawn", reply_id=reply_id), None

        reply.error = result.error or reply.error
        # A pause is not counted as an attempt, so a reply never expires during one.
        retry_at = result.paused_until or await self._count_failed_attempt(uow, reply, result)
        outcome = result.status if retry_at else "failed"
        return HandlerResult(outcome, reply_id=reply_id, error=redact_addresses(result.error)), retry_at

    async def _count_failed_attempt(
        self, uow: UnitOfWork, reply: ReplyRow, result: DeliveryResult
    ) -> datetime | None:
        """Return the time of the next attempt. If there is none, mark `reply` as failed."""
        reply.attempts += 1
        if reply.attempts < _MAX_ATTEMPTS_BY_STATUS.get(result.status, 1):
            return get_time_after(self._compute_retry_delay(reply))
        if result.status is DeliveryStatus.INVALID_ADDRESS and reply.kind != ReplyKind.NOTIFICATION:
            await suppress_address(uow, reply.recipient, result.error)
        await fail_reply(uow, reply)
        return None


async def _set_reply_lock(uow: UnitOfWork, reply_id: str, locked_until: datetime | None) -> None:
    await uow.execute_statement(
        update(ReplyRow).where(col(ReplyRow.id) == reply_id).values(locked_until=locked_until)
    )


class SentFolderHandler(Handler[SentCopyDue, str]):
    """Appends a copy of each reply that was sent to a customer to the mailbox's Sent folder."""

    queue = SENT_FOLDER_QUEUE

    def __init__(self, settings: MailSettings, database: Database, imap_client: ImapClient) -> None:
        self._settings = settings
        self._database = database
        self._imap_client = imap_client

    async def prepare(self, event: Event[SentCopyDue]) -> str:
        reply_id = event.data.reply_id
        async with self._database.read() as session:
            composed_reply = (await compose_replies(session, self._settings, [reply_id])).get(reply_id)
        if (
            not (composed_reply and composed_reply.content)
            or composed_reply.reply.kind == ReplyKind.NOTIFICATION
        ):
            return "not filed"
        await self._imap_client.append_to_sent_folder(composed_reply.message_id, composed_reply.content)
        return "filed"

    async def apply(self, uow: UnitOfWork, event: Event[SentCopyDue], prepared: str) -> HandlerResult:
        return HandlerResult(prepared, reply_id=event.data.reply_id)
