"""The AsyncAPI document of the LMS's events: `python -m wenda.asyncapi > docs/asyncapi.json`."""

import json
from importlib.metadata import version
from typing import Any, override

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import TaggedUnionSchema

from wenda_assembly.api import ExamAssembled, ExamRejected, ExamRequest
from wenda_calibration.api import (
    ItemsCalibrated,
    ResultsAccepted,
    ResultsGraded,
    ResultsRejected,
    SittingWithdrawn,
)
from wenda_runtime.events import Message

# Wenda validates requests, and serializes responses.
MESSAGES: list[tuple[type[Message], JsonSchemaMode]] = [
    (ExamRequest, "validation"),
    (ResultsGraded, "validation"),
    (ExamAssembled, "serialization"),
    (ExamRejected, "serialization"),
    (ResultsAccepted, "serialization"),
    (ResultsRejected, "serialization"),
    (ItemsCalibrated, "serialization"),
    (SittingWithdrawn, "serialization"),
]
_CHANNEL_BINDINGS = {
    "amqp": {"is": "routingKey", "exchange": {"name": "wenda", "type": "topic", "durable": True}}
}
_DESCRIPTION = (
    "A named LMS publishes its requests to the exchange `wenda.lms.NAME` in place of `wenda`, and reads the"
    " events that Wenda sends from the queue `wenda.lms.NAME`."
)


class _AsyncApiSchemaGenerator(GenerateJsonSchema):
    @override
    def tagged_union_schema(self, schema: TaggedUnionSchema) -> JsonSchemaValue:
        """Omit OpenAPI's `discriminator` object, which AsyncAPI forbids. Each member's tag is a `const`."""
        json_schema = super().tagged_union_schema(schema)
        json_schema.pop("discriminator", None)
        return json_schema


def build_document() -> dict[str, Any]:
    """Return the AsyncAPI 3.0 document. A request may be a CloudEvent, or only its `data`."""
    references, schemas = models_json_schema(
        MESSAGES, ref_template="#/components/schemas/{model}", schema_generator=_AsyncApiSchemaGenerator
    )
    channels, operations = {}, {}
    for message, mode in MESSAGES:
        is_request = mode == "validation"
        data_schema = references[message, mode]
        event_schema = _build_cloud_event_schema(message.type, data_schema)
        payload = {"anyOf": [event_schema, data_schema]} if is_request else event_schema
        channels[message.type] = {
            "address": message.type,
            "messages": {"event": {"payload": payload}},
            "bindings": _CHANNEL_BINDINGS,
        }
        operations[message.type] = {
            "action": "receive" if is_request else "send",
            "channel": {"$ref": f"#/channels/{message.type}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Wenda", "version": version("wenda"), "description": _DESCRIPTION},
        "defaultContentType": "application/cloudevents+json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas["$defs"]},
    }


def _build_cloud_event_schema(event_type: str, data_schema: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "required": ["specversion", "id", "source", "type", "data"],
        "properties": {
            "specversion": {"const": "1.0"},
            "type": {"const": event_type},
            **{name: {"type": "string"} for name in ("id", "source", "time", "correlationid")},
            "data": data_schema,
        },
    }


if __name__ == "__main__":
    print(json.dumps(build_document(), indent=1))
