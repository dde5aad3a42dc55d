"""Queues and handlers, which a service defines in order to consume events."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Event, Message
from wenda_runtime.i18n import LocalizedText


@dataclass(frozen=True)
class Queue[M: Message]:
    """A durable subscription to one event type. `name` starts with the name of its service."""

    name: str
    message_class: type[M]
    batch_size: int = 100  # Events per transaction. Long jobs use 1, so that replicas share them.


@dataclass(frozen=True)
class Topology:
    """All queues of the system. Every process declares them, so events wait for a service that is down."""

    queues: Sequence[Queue[Any]]
    lms_request_types: Sequence[str] = ()  # The types that an LMS may publish.
    lms_event_types: Sequence[str] = ()  # The types that go to the queue of the LMS that requested them.

    @property
    def queue_names(self) -> list[str]:
        return [queue.name for queue in self.queues]

    def get_subscribed_queues(self, event_type: str) -> list[str]:
        """Return the names of the queues that subscribe to `event_type`."""
        return [queue.name for queue in self.queues if queue.message_class.type == event_type]


class LmsRegistry(Protocol):
    """The LMSs that have a queue of their own, and what each LMS may request."""

    async def list_requesters(self) -> Sequence[str]:
        """Return `lms:NAME` for each named LMS."""

    async def authorize_request(self, event: Event[Any]) -> None:
        """Raise `InvalidInputError` if `event.requester` is an LMS that may not send this request."""


class HandlerResult:
    """The fields of a handled event's log line. `details` must contain no mail text, scores or secrets."""

    def __init__(self, outcome: str, **details: object) -> None:
        self.outcome = outcome
        self.details = details


class BatchHandler[M: Message, Prepared](ABC):
    """A handler that processes a whole batch of events with a few statements."""

    queue: Queue[M]

    @abstractmethod
    async def prepare_batch(self, events: Sequence[Event[M]]) -> Sequence[Prepared]:
        """Read and compute a value for each event, with CPU-bound work off the event loop.

        Raise `InvalidInputError` to reject an event.
        """

    @abstractmethod
    async def apply_batch(
        self, uow: UnitOfWork, prepared_events: Sequence[tuple[Event[M], Prepared]], /
    ) -> Sequence[HandlerResult]:
        """Recheck under a lock, write rows and publish events. Raise `StaleStateError` to prepare again.

        It may run again with the same prepared values, so it must have no side effect outside `uow`.
        """

    def build_rejection(self, data: dict[str, Any], cause: LocalizedText) -> Message | None:
        """Return the response to an invalid or parked event, or `None` if its type has none.

        An invalid event without a response is parked. `data` is not validated.
        """
        return None

    async def record_parked_event(self, uow: UnitOfWork, event: Event[M], error: str, /) -> None:
        """Record that the valid `event` will not be processed, unless an operator replays it.

        It is called when the event is parked, and again if it is dropped.
        """
        return


class Handler[M: Message, Prepared](BatchHandler[M, Prepared]):
    """A handler that processes one event at a time. Its events are still committed in batches."""

    @abstractmethod
    async def prepare(self, event: Event[M]) -> Prepared:
        """Do the work of `prepare_batch` for one event."""

    @abstractmethod
    async def apply(self, uow: UnitOfWork, event: Event[M], prepared: Prepared, /) -> HandlerResult:
        """Do the work of `apply_batch` for one event."""

    async def prepare_batch(self, events: Sequence[Event[M]]) -> Sequence[Prepared]:
        return [await self.prepare(event) for event in events]

    async def apply_batch(
        self, uow: UnitOfWork, prepared_events: Sequence[tuple[Event[M], Prepared]], /
    ) -> Sequence[HandlerResult]:
        return [await self.apply(uow, event, prepared) for event, prepared in prepared_events]


type AnyHandler = BatchHandler[Any, Any]
type ConsumerRunner = Callable[[AnyHandler, asyncio.Event], Coroutine[Any, Any, None]]


class HandlerGroup:
    """Handlers whose consumers start and stop together. A queue without a handler keeps its events."""

    def __init__(self, handlers: Sequence[AnyHandler] = ()) -> None:
        self._handlers = handlers
        self._stop_consumers = asyncio.Event()
        self._consumers_stopped = asyncio.Event()
        self._consumers_stopped.set()

    async def replace(self, handlers: Sequence[AnyHandler]) -> None:
        """Switch to `handlers`, and wait until the previous ones have committed their current batches."""
        self._handlers = handlers
        self._stop_consumers.set()
        await self._consumers_stopped.wait()

    async def run(self, run_consumer: ConsumerRunner, stop: asyncio.Event) -> None:
        """Run `run_consumer(handler, stop_consumer)` for each current handler, until `stop` is set."""
        while not stop.is_set():
            self._stop_consumers, self._consumers_stopped = asyncio.Event(), asyncio.Event()
            try:
                await self._run_consumers(run_consumer, stop)
            finally:
                self._consumers_stopped.set()

    async def _run_consumers(self, run_consumer: ConsumerRunner, stop: asyncio.Event) -> None:
        """Run until a stop, a replacement or a failure. The other consumers then finish their batches."""
        consumers = [
            asyncio.create_task(run_consumer(handler, self._stop_consumers)) for handler in self._handlers
        ]
        waiters = [asyncio.create_task(event.wait()) for event in (stop, self._stop_consumers)]
        tasks: list[asyncio.Task[Any]] = [*consumers, *waiters]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            self._stop_consumers.set()
            results = await asyncio.gather(*consumers, return_exceptions=True)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for result in results:
            if isinstance(result, BaseException):
                raise result
