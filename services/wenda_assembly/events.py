"""The assembly service's queue."""

from wenda_assembly.messages.request import ExamRequest
from wenda_runtime.bus.handlers import Queue
from wenda_runtime.events import Message

REQUEST_QUEUE = Queue("assembly.requests", ExamRequest, batch_size=1)

QUEUES: tuple[Queue[Message], ...] = (REQUEST_QUEUE,)
