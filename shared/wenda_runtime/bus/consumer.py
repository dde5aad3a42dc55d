"""Passes one queue's events to its handler: deduplicates, prepares, commits in batches, retries and parks."""

import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from time import perf_counter
from typing import Any

from wenda_runtime.bus import inbox
from wenda_runtime.bus.delivery import DELIVERY_LIMIT_ERROR, DROPPED_BY_OPERATOR, Delivery, Receiver
from wenda_runtime.bus.handlers import AnyHandler, HandlerResult
from wenda_runtime.bus.monitoring import record_batch_metrics
from wenda_runtime.bus.parked_events import park_event
from wenda_runtime.clock import get_time_after
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, StaleStateError, format_error
from wenda_runtime.events import Event, Message
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.logs import log

MAX_STALE_RETRIES = 20
_LOG_LEVELS_BY_OUTCOME = {"retry": "warning", "parked": "error"}


@dataclass
class _WorkItem:
    delivery: Delivery
    event: Event[Any]
    is_prepared: bool = False
    prepared: Any = None
    stale_retry_count: int = 0


class Consumer:
    """Processes the deliveries of `receiver` with `handler`, on either transport."""

    def __init__(
        self,
        database: Database,
        handler: AnyHandler,
        receiver: Receiver,
        retry_delays: Sequence[float],
        authorize: Callable[[Event[Any]], Awaitable[None]] | None = None,
    ) -> None:
        self._database = database
        self._handler = handler
        self._queue_name = handler.queue.name
        self._message_class = handler.queue.message_class
        self._receiver = receiver
        self._retry_delays = retry_delays
        self._authorize = authorize
        self._log = log.bind(service=self._queue_name.partition(".")[0])
        self._batch_start_time = 0.0

    async def run(self) -> None:
        """Process batches until the receiver stops."""
        while deliveries := await self._receiver.receive_batch():
            self._batch_start_time = perf_counter()
            await self._process_deliveries(deliveries)
            await self._receiver.acknowledge_batch()

    async def _process_deliveries(self, deliveries: Sequence[Delivery]) -> None:
        handled_fingerprints = await self._find_handled_fingerprints(deliveries)
        items_by_event_id: dict[str, _WorkItem] = {}
        duplicates, deferred_deliveries = [], []
        for delivery in deliveries:
            envelope = delivery.envelope
            if envelope.fingerprint in handled_fingerprints:
                duplicates.append(delivery)
            elif delivery.failure_count < 0:
                await self._process_marker(delivery)
            elif envelope.metadata.id in items_by_event_id:  # Ids must be unique within a transaction.
                deferred_deliveries.append(delivery)
            else:
                try:
                    event = envelope.to_event(self._message_class)
                except Exception as error:
                    await self._record_failure(delivery, error)
                else:
                    items_by_event_id[event.id] = _WorkItem(delivery, event)
        if duplicates:
            await self._process_duplicates(duplicates)
        if items_by_event_id:
            await self._process_items(list(items_by_event_id.values()))
        if deferred_deliveries:
            await self._process_deliveries(deferred_deliveries)

    async def _find_handled_fingerprints(self, deliveries: Sequence[Delivery]) -> set[bytes]:
        envelopes = [delivery.envelope for delivery in deliveries]
        return await retry_on_database_outage(
            lambda: inbox.find_handled_fingerprints(self._database, self._queue_name, envelopes)
        )

    async def _process_items(self, items: Sequence[_WorkItem]) -> None:
        try:
            await retry_on_database_outage(lambda: self._prepare_items(items))
            await self._commit_batch(
                [item.delivery for item in items], lambda uow: self._apply_items(uow, items)
            )
        except Exception as error:
            await self._recover_from_error(items, error)

    async def _prepare_items(self, items: Sequence[_WorkItem]) -> None:
        # An item stays prepared if its batch fails to commit, because preparing it may have sent a mail.
        if unprepared_items := [item for item in items if not item.is_prepared]:
            if self._authorize:
                for item in unprepared_items:
                    await self._authorize(item.event)
            values = await self._handler.prepare_batch([item.event for item in unprepared_items])
            for item, value in zip(unprepared_items, values, strict=True):
                item.is_prepared, item.prepared = True, value

    async def _apply_items(self, uow: UnitOfWork, items: Sequence[_WorkItem]) -> Sequence[HandlerResult]:
        envelopes = [item.delivery.envelope for item in items]
        results = await self._handler.apply_batch(uow, [(item.event, item.prepared) for item in items])
        await inbox.record_handled_events(uow, self._queue_name, envelopes, results)
        await inbox.store_responses(uow, envelopes)
        return results

    async def _recover_from_error(self, items: Sequence[_WorkItem], error: Exception) -> None:
        if len(items) > 1:  # Isolate the event that failed.
            for item in items:
                await self._process_items([item])
            return
        [item] = items
        if await self._find_handled_fingerprints([item.delivery]):  # Another replica committed it first.
            await self._process_duplicates([item.delivery])
        elif isinstance(error, StaleStateError) and item.stale_retry_count < MAX_STALE_RETRIES:
            retry_count = item.stale_retry_count + 1
            await self._process_items([_WorkItem(item.delivery, item.event, stale_retry_count=retry_count)])
        else:
            await self._record_failure(item.delivery, error)

    async def _process_duplicates(self, deliveries: Sequence[Delivery]) -> None:
        async def republish_responses(uow: UnitOfWork) -> list[HandlerResult]:
            await inbox.republish_responses(uow, [delivery.envelope for delivery in deliveries])
            return [HandlerResult("repeat")] * len(deliveries)

        await self._commit_batch(deliveries, republish_responses)

    async def _record_failure(self, delivery: Delivery, error: Exception) -> None:
        async def reject_or_retry(uow: UnitOfWork) -> list[HandlerResult]:
            if isinstance(error, InvalidInputError):
                return [await self._reject_event(uow, delivery, error.message)]
            return [await self._schedule_retry(uow, delivery, error)]

        async def park_with_error(uow: UnitOfWork) -> list[HandlerResult]:
            park_event(uow, self._queue_name, self._message_class.type, delivery, format_error(error))
            return [HandlerResult("parked", error=format_error(error))]

        try:
            await self._commit_batch([delivery], reject_or_retry)
        except Exception:  # An error in one of the handler's hooks must not block the queue.
            await self._commit_batch([delivery], park_with_error)

    async def _reject_event(self, uow: UnitOfWork, delivery: Delivery, cause: LocalizedText) -> HandlerResult:
        """Publish a rejection. It leaves no inbox row, so the request can succeed once its cause is fixed."""
        envelope, cause_text = delivery.envelope, str(cause)
        rejection = self._build_rejection(delivery, cause)
        if rejection is None:
            return await self._park_event(uow, delivery, cause_text)
        # The id is deterministic, so that the client can deduplicate the rejections of a redelivered request.
        event_id = blake2b(envelope.fingerprint + cause_text.encode(), digest_size=16).hexdigest()
        uow.publish_response(envelope.metadata, rejection, event_id)
        await inbox.store_responses(uow)
        return HandlerResult("rejected", cause=cause_text[:300])

    async def _schedule_retry(self, uow: UnitOfWork, delivery: Delivery, error: Exception) -> HandlerResult:
        if delivery.failure_count >= len(self._retry_delays):
            return await self._park_event(uow, delivery, format_error(error))
        delay_seconds = self._retry_delays[delivery.failure_count]
        uow.enqueue_encoded_event(
            self._message_class.type,
            delivery.body,
            delivery.envelope.metadata,
            due_at=get_time_after(delay_seconds),
            queue=self._queue_name,
            failure_count=delivery.failure_count + 1,
        )
        frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
        return HandlerResult(
            "retry", error=format_error(error), retry_in=delay_seconds, raised_at=frames[-3:]
        )

    def _build_rejection(self, delivery: Delivery, cause: LocalizedText) -> Message | None:
        data = delivery.envelope.data
        return self._handler.build_rejection(data if isinstance(data, dict) else {}, cause)

    async def _park_event(self, uow: UnitOfWork, delivery: Delivery, error: str) -> HandlerResult:
        park_event(uow, self._queue_name, self._message_class.type, delivery, error)
        await self._report_parked_event(uow, delivery, error)
        return HandlerResult("parked", error=error)

    async def _report_parked_event(self, uow: UnitOfWork, delivery: Delivery, error: str) -> None:
        """Tell the requester and the handler. `error` is internal, so the requester does not get it."""
        is_dropped = delivery.failure_count == DROPPED_BY_OPERATOR
        cause = (
            LocalizedText("runtime.request_dropped")
            if is_dropped
            else LocalizedText("runtime.request_parked")
        )
        if rejection := self._build_rejection(delivery, cause):
            uow.publish_response(delivery.envelope.metadata, rejection)
            await inbox.store_responses(uow, is_parked=True)
        try:
            event = delivery.envelope.to_event(self._message_class)
        except InvalidInputError:
            return
        await self._handler.record_parked_event(uow, event, error)

    async def _process_marker(self, delivery: Delivery) -> None:
        """Report an event that its transport has parked, or that an operator has dropped."""
        is_dropped = delivery.failure_count == DROPPED_BY_OPERATOR

        async def report_event(uow: UnitOfWork) -> list[HandlerResult]:
            await self._report_parked_event(uow, delivery, "dropped" if is_dropped else DELIVERY_LIMIT_ERROR)
            return [HandlerResult("reported", is_dropped=is_dropped)]

        async def skip_event(_uow: UnitOfWork) -> list[HandlerResult]:
            return [HandlerResult("not reported", error=hook_error)]

        try:
            await self._commit_batch([delivery], report_event)
        except Exception as error:  # An error in one of the handler's hooks must not block the queue.
            hook_error = format_error(error)
            await self._commit_batch([delivery], skip_event)

    async def _commit_batch(
        self,
        deliveries: Sequence[Delivery],
        write_changes: Callable[[UnitOfWork], Awaitable[Sequence[HandlerResult]]],
    ) -> None:
        """Run `write_changes` in a transaction, and log the result that it returns for each delivery."""

        async def run_transaction() -> list[tuple[Delivery, HandlerResult]]:
            async with self._database.write() as uow:
                results = await write_changes(uow)
                await self._receiver.mark_processed(uow, deliveries)
                return list(zip(deliveries, results, strict=True))

        delivery_results = await retry_on_database_outage(run_transaction)
        duration_seconds = perf_counter() - self._batch_start_time
        duration_ms = round(1000 * duration_seconds, 1)
        record_batch_metrics(
            self._queue_name, [result.outcome for _, result in delivery_results], duration_seconds
        )
        for delivery, result in delivery_results:
            metadata = delivery.envelope.metadata
            fields = {"outcome": result.outcome, **result.details, "duration_ms": duration_ms}
            write_log = getattr(self._log, _LOG_LEVELS_BY_OUTCOME.get(result.outcome, "info"))
            write_log(
                self._message_class.type,
                **fields,
                event_id=metadata.id,
                correlation_id=metadata.correlation_id,
            )
