"""The pydantic configuration of models that are both stored as JSON and published in a schema."""

from typing import Any

from pydantic import ConfigDict


def _allow_additional_properties(json_schema: dict[str, Any]) -> None:
    del json_schema["additionalProperties"]


# Loading rejects unknown keys, so that a renamed field cannot load as its default. The published schema
# allows them, because a later release may add fields.
STORED_MODEL_CONFIG = ConfigDict(extra="forbid", json_schema_extra=_allow_additional_properties)
