"""A minimal service for testing the bus."""

import json
from collections import Counter
from contextlib import nullcontext

from sqlalchemy import func
from sqlmodel import select

from tests.support.services import run_in_background
from wenda_runtime.bus.handlers import Handler, HandlerResult, Queue, Topology
from wenda_runtime.bus.parked_events import list_parked_events
from wenda_runtime.db.schema import OutboxRow
from wenda_runtime.events import EventMetadata, Message
from wenda_runtime.process.runner import Service, run_services


class TaskRequested(Message):
    type = "task.requested"
    name: str


class TaskCompleted(Message):
    type = "task.completed"
    name: str


class TaskRejected(Message):
    type = "task.rejected"
    cause: str


REQUEST_QUEUE = Queue("sample.requests", TaskRequested)
FIRST_COMPLETION_QUEUE = Queue("first.completions", TaskCompleted)
SECOND_COMPLETION_QUEUE = Queue("second.completions", TaskCompleted)
TOPOLOGY = Topology(
    [REQUEST_QUEUE, FIRST_COMPLETION_QUEUE, SECOND_COMPLETION_QUEUE],
    lms_request_types=[TaskRequested.type],
    lms_event_types=[TaskCompleted.type, TaskRejected.type],
)


class TaskHandler(Handler):
    """Completes each task. While `errors_by_name` has errors for a task, each attempt raises one."""

    queue = REQUEST_QUEUE

    def __init__(self, **errors_by_name):
        self.errors_by_name = errors_by_name
        self.prepare_counts = Counter()
        self.transactions = set()
        self.parked_events = []

    async def prepare(self, event):
        self.prepare_counts[event.data.name] += 1
        return event.data.name

    async def apply(self, uow, event, name):
        self.transactions.add(uow)
        uow.publish_response(event, TaskCompleted(name=name))
        if self.errors_by_name.get(name):
            raise self.errors_by_name[name].pop()
        return HandlerResult("completed")

    def build_rejection(self, data, cause):
        return TaskRejected(cause=str(cause))

    async def record_parked_event(self, uow, event, error):
        self.parked_events.append((event.data.name, error))


class RecordingHandler(Handler):
    """Records the events that it receives."""

    def __init__(self, queue=FIRST_COMPLETION_QUEUE):
        self.queue = queue
        self.events = []

    @property
    def names(self):
        return sorted(event.data.name for event in self.events)

    async def prepare(self, event):
        return None

    async def apply(self, uow, event, prepared):
        self.events.append(event)
        return HandlerResult("recorded")


def override_settings(settings, **overrides):
    return type(settings).model_validate(settings.model_dump() | overrides)


def run_handlers(settings, database, *handlers, handler_groups=(), **overrides):
    """Return a context manager that runs the handlers as one service, with `overrides` for its settings."""
    settings = override_settings(settings, **overrides)
    factories = {"test": lambda: nullcontext(Service(handlers, handler_groups=handler_groups))}
    return run_in_background(
        lambda stop, ready: run_services(settings, database, TOPOLOGY, factories, stop, ready)
    )


async def request_tasks(database, *names, event_id=None):
    """Publish a request for each name. Its id is `event_id`, or else the name."""
    async with database.write() as uow:
        for name in names:
            metadata = EventMetadata(event_id or name, event_id or name)
            uow.enqueue_encoded_event(TaskRequested.type, json.dumps({"name": name}).encode(), metadata)


async def load_parked_events(database):
    async with database.read() as session:
        return await list_parked_events(session)


async def is_outbox_empty(database):
    async with database.read() as session:
        return (await session.exec(select(func.count()).select_from(OutboxRow))).one() == 0
