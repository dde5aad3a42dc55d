"""Typed CloudEvents 1.0 in structured JSON mode, and the splitting of large events into parts."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from secrets import token_hex
from typing import Annotated, Any, ClassVar, Literal

from msgspec.json import Encoder
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from wenda_runtime.clock import get_current_time
from wenda_runtime.errors import InvalidInputError, InvalidValueError, get_error_message
from wenda_runtime.i18n import LocalizedText

INTERNAL_SOURCE = "wenda"
BARE_DATA_SOURCE = "lms"  # The source assumed for data that arrives without a CloudEvents envelope.
SHARED_LMS = "lms"  # The requester of all requests that are published to the main exchange.
NAMED_LMS_PREFIX = "lms:"
MAX_ID_BYTES = 255  # AMQP's limit for a property.
MAX_EVENT_BYTES = 16 * 2**20  # RabbitMQ 4's default limit.
MAX_RESPONSE_BYTES = 2**20  # A larger response is split, and numbered by its fields `part` and `parts`.

_encode_with_sorted_keys = Encoder(order="sorted").encode


class Message(BaseModel):
    """The data of one type of event."""

    type: ClassVar[str]


def generate_id() -> str:
    """Return 128 random bits in hexadecimal."""
    return token_hex(16)


@dataclass(frozen=True)
class EventMetadata:
    """An event's id, and the id, reply queue and sender of the request that caused it.

    `requester` is `token:NAME`, `lms:NAME`, `SHARED_LMS`, or `None` for the console and the CLI. The
    transport sets it. It is never read from an event's body, which the sender controls.
    """

    id: str
    correlation_id: str
    reply_to: str | None = None
    requester: str | None = None


def is_amqp_lms(requester: str | None) -> bool:
    return requester == SHARED_LMS or (requester or "").startswith(NAMED_LMS_PREFIX)


@dataclass(frozen=True)
class Event[M: Message](EventMetadata):
    """A validated event, as a handler receives it."""

    data: M = field(kw_only=True)


def _validate_id_length(text: str) -> str:
    if not 0 < len(text.encode()) <= MAX_ID_BYTES:
        raise InvalidValueError("runtime.id_length", max_bytes=MAX_ID_BYTES)
    return text


_AmqpShortString = Annotated[str, AfterValidator(_validate_id_length)]


class _CloudEventAttributes(BaseModel):
    specversion: Literal["1.0"]
    id: _AmqpShortString
    source: str = Field(min_length=1)
    type: str
    correlationid: _AmqpShortString | None = None
    replyto: _AmqpShortString | None = None


@dataclass(frozen=True)
class Envelope:
    """A received event whose data is not yet validated. `error` is set if its body could not be decoded."""

    metadata: EventMetadata
    source: str
    event_type: str | None = None
    data: Any = None
    error: LocalizedText | None = None

    @cached_property
    def fingerprint(self) -> bytes:
        """The deduplication key. It covers the data, so a sender that reuses an id loses no event."""
        error_text = str(self.error) if self.error else None
        fields = [self.source, self.metadata.id, self.data, error_text]
        if self.metadata.requester not in (None, SHARED_LMS):  # Each requester chooses its own ids.
            fields.append(self.metadata.requester)
        return blake2b(_encode_with_sorted_keys(fields), digest_size=16).digest()

    def to_event[M: Message](self, message_class: type[M]) -> Event[M]:
        """Validate the data as `message_class`. Raises `InvalidInputError` if the event is invalid."""
        if self.error:
            raise InvalidInputError(self.error)
        if self.event_type not in (None, message_class.type):
            raise InvalidInputError("runtime.event_type_mismatch", expected_type=message_class.type)
        try:
            data = message_class.model_validate(self.data)
        except ValidationError as error:
            raise InvalidInputError(get_error_message(error)) from error
        return Event(**vars(self.metadata), data=data)


def encode_event(message: Message, metadata: EventMetadata) -> bytes:
    """Serialize `message` as a CloudEvent."""
    attributes = {
        "specversion": "1.0",
        "id": metadata.id,
        "source": INTERNAL_SOURCE,
        "type": message.type,
        "time": get_current_time(),
        "datacontenttype": "application/json",
        "correlationid": metadata.correlation_id,
    }
    if metadata.reply_to:
        attributes["replyto"] = metadata.reply_to
    return to_json(attributes | {"data": message}, inf_nan_mode="null")


def decode_event(
    body: bytes, message_id: str, reply_to: str | None = None, requester: str | None = None
) -> Envelope:
    """Parse a CloudEvent, or the bare `data` that an LMS may send instead. Errors go into the envelope."""
    transport_metadata = EventMetadata(message_id, message_id, reply_to, requester)
    try:
        document = parse_json_object(body)
        if "specversion" not in document:
            return Envelope(transport_metadata, BARE_DATA_SOURCE, data=document)
        attributes = _CloudEventAttributes.model_validate(document)
    except InvalidInputError as error:
        return Envelope(transport_metadata, BARE_DATA_SOURCE, error=error.message)
    except ValidationError as error:
        message = LocalizedText("runtime.not_a_cloud_event", cause=get_error_message(error))
        return Envelope(transport_metadata, BARE_DATA_SOURCE, error=message)
    if attributes.source == INTERNAL_SOURCE:
        correlation_id, reply_to = attributes.correlationid or attributes.id, attributes.replyto
    else:
        correlation_id = attributes.id
    metadata = EventMetadata(attributes.id, correlation_id, reply_to, requester)
    return Envelope(metadata, attributes.source, attributes.type, document.get("data"))


def parse_json_object(body: bytes) -> dict[str, Any]:
    """Parse a JSON object that fits in one event and that both databases can store."""
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidInputError("runtime.event_too_large", max_mib=MAX_EVENT_BYTES // 2**20)
    try:
        document = from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInputError("validation.invalid_json", detail=str(error)) from error
    if not isinstance(document, dict):
        raise InvalidInputError("runtime.not_a_json_object")
    if rb"\u0000" in body.replace(rb"\\", b""):
        raise InvalidInputError("runtime.nul_character")
    return document


def split_into_parts[T](
    values: Iterable[T], max_bytes: int, get_size: Callable[[T], int], *, reserved_bytes: int = 0
) -> Iterator[list[T]]:
    """Yield consecutive lists of `values` whose sizes in bytes add up to at most `max_bytes`.

    A larger value is a part of its own, and no values give one empty part. The first part has
    `reserved_bytes` less capacity, for data that only it carries, so it may be empty.
    """
    part: list[T] = []
    part_bytes = reserved_bytes
    for value in values:
        size = get_size(value)
        if part_bytes and part_bytes + size > max_bytes:
            yield part
            part, part_bytes = [], 0
        part.append(value)
        part_bytes += size
    yield part


def join_parts(parts: Sequence[dict[str, Any]], split_fields: Iterable[str]) -> dict[str, Any]:
    """Return the data of the first of `parts`, with each list in `split_fields` concatenated over all."""
    if len(parts) == 1:
        return parts[0]
    joined_lists = {name: [value for part in parts for value in part[name]] for name in split_fields}
    return parts[0] | joined_lists | {"parts": 1}
