"""The interface between a transport and a consumer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Envelope, decode_event

MAX_BATCH_BYTES = 4 * 2**20
# Handler failures are retried through the outbox, so a redelivery means that a process or connection died.
DELIVERY_LIMIT = 10
# Negative values of `failure_count`. The consumer does not process such an event, but only reports its state.
PARKED_BY_TRANSPORT = -1
DROPPED_BY_OPERATOR = -2
DELIVERY_LIMIT_ERROR = f"expired, or delivered {DELIVERY_LIMIT} times without a result"


@dataclass(frozen=True, eq=False)
class Delivery:
    """One delivery of an encoded event to one queue."""

    body: bytes
    message_id: str
    reply_to: str | None
    requester: str | None
    failure_count: int
    tag: int  # The AMQP delivery tag, or the id of the outbox row.

    @cached_property
    def envelope(self) -> Envelope:
        return decode_event(self.body, self.message_id, self.reply_to, self.requester)


class Receiver(Protocol):
    """The source of one queue's deliveries. An event is redelivered until it is acknowledged."""

    async def receive_batch(self) -> Sequence[Delivery]:
        """Wait for the next batch and return it. The batch is empty when the consumer must stop."""

    async def mark_processed(self, uow: UnitOfWork, deliveries: Sequence[Delivery]) -> None:
        """Record `deliveries` as processed, inside the transaction that processes them."""

    async def acknowledge_batch(self) -> None:
        """Acknowledge the last batch, after all its deliveries are committed."""
