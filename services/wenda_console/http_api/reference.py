"""The OpenAPI document, and a reference page that is rendered from it and loads no external resources."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse
from pydantic.json_schema import models_json_schema

from wenda_assembly.api import ExamRequest
from wenda_calibration.api import ResultsGraded
from wenda_console.http_api import banks, messages
from wenda_console.web.authorization import create_reference_router
from wenda_console.web.request_context import AuthorizedContext

router = create_reference_router()

_ERROR_SCHEMA = {
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "The message, in English"},
        "code": {
            "type": "string",
            "description": "Identifies the message, such as `console.bank_not_shared`",
        },
        "parameters": {"type": "object", "description": "The values in the message, by name"},
    },
    "required": ["error"],
}
_ERROR_RESPONSE = {
    "description": "Error",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}
# FastAPI documents these, but the console's error handler never returns them.
_UNUSED_SCHEMA_NAMES = ("HTTPValidationError", "ValidationError")


@router.get("/api/openapi.json")
async def get_openapi_document() -> Response:
    return JSONResponse(build_openapi_document())


@router.get("/api/docs")
async def show_reference(context: AuthorizedContext) -> Response:
    return context.render_page(
        "admin/api_reference.html", openapi=build_openapi_document(), format_schema_type=_format_schema_type
    )


@cache
def build_openapi_document() -> dict[str, Any]:
    """Return the OpenAPI document, with the schemas of request bodies and of errors."""
    document = get_openapi(
        title="Wenda",
        version=version("wenda"),
        routes=[*messages.router.routes, *banks.router.routes],
        separate_input_output_schemas=False,
    )
    _, request_schemas = models_json_schema(
        [(ExamRequest, "validation"), (ResultsGraded, "validation")],
        ref_template="#/components/schemas/{model}",
    )
    schemas = document["components"]["schemas"] | request_schemas["$defs"] | {"Error": _ERROR_SCHEMA}
    document["components"] = {
        "schemas": {name: schemas[name] for name in sorted(schemas) if name not in _UNUSED_SCHEMA_NAMES},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"] = {
                status: response
                for status, response in operation["responses"].items()
                if "HTTPValidationError" not in str(response)
            } | {"4XX": _ERROR_RESPONSE}
    return document | {"security": [{"token": []}]}


def _format_schema_type(schema: dict[str, Any]) -> str:
    """Return a short notation for a JSON schema, such as `[string] | null`."""
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_format_schema_type, alternatives))
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return " | ".join(f'"{value}"' for value in values)
    if isinstance(value_schema := schema.get("additionalProperties"), dict):
        return f"{{name: {_format_schema_type(value_schema)}}}"
    if "items" in schema:
        return f"[{_format_schema_type(schema['items'])}]"
    return str(schema.get("type", "any"))
