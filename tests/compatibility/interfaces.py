"""Describes the public interfaces as lines of text, one fact a line.

After a release, `python -m tests.compatibility.interfaces` records its interfaces in `snapshots/`.
"""

import json
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

from pydantic import TypeAdapter
from typer.main import get_command

from tests.support.command import build_environment
from wenda.asyncapi import build_document
from wenda.cli import app
from wenda.settings import Settings
from wenda_console.app import ROUTERS
from wenda_console.http_api.reference import build_openapi_document

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
PROJECT_DIRECTORY = Path(__file__).parents[2]
PROSE_KEYWORDS = ("title", "summary", "description")


def list_commands(command=None, words=()):
    """Return the leaves of the command tree by their full names, such as `faq lexicon import`."""
    command = command or get_command(app)
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {
        name: leaf
        for word, subcommand in command.commands.items()
        for name, leaf in list_commands(subcommand, (*words, word)).items()
    }


def describe_commands():
    for name, command in list_commands().items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        options = [parameter for parameter in command.params if parameter not in arguments]
        required_options = [option.opts[0] for option in options if option.required]
        # This line also changes when a command gains a required parameter.
        required_arguments = [format_argument(argument) for argument in arguments if argument.required]
        yield " ".join([f"{name}: requires", *(required_arguments + required_options or ["nothing"])])
        for position, argument in enumerate(arguments, 1):
            yield f"{name}: argument {position} {format_argument(argument)} {format_values(argument)}"
        for option in options:
            yield f"{name}: {'/'.join(option.opts + option.secondary_opts)} {format_values(option)}"


def format_argument(argument):
    return (argument.metavar or argument.name).upper()


def format_values(parameter):
    """Return the type, range or choices of a command's parameter, with its default."""
    schema = TypeAdapter(parameter.type_descriptor.annotation).json_schema()
    (schema,) = schema.get("$defs", {"": schema}).values()
    schema = schema.get("items", schema)
    facts = ["|".join(schema["enum"]) if "enum" in schema else schema.get("format", schema["type"])]
    facts += ["repeated"] if parameter.multiple or parameter.nargs < 0 else []
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    values = {"min": parameter.min, "max": parameter.max, "default": default}
    return " ".join(facts + [f"{key}={value!r}" for key, value in values.items() if value is not None])


def strip_prose(node):
    """Remove titles and descriptions. A property with such a name is not a string, so it stays."""
    if isinstance(node, list):
        return [strip_prose(element) for element in node]
    if not isinstance(node, dict):
        return node
    return {
        key: strip_prose(value)
        for key, value in node.items()
        if not (key in PROSE_KEYWORDS and isinstance(value, str))
    }


def format_json(node):
    text = json.dumps(strip_prose(node), ensure_ascii=False, sort_keys=True)
    return re.sub(r'\{"\$ref": "#/[^"]*/([^"/]+)"\}', r"<\1>", text)


def describe_schemas(schemas):
    for name, schema in schemas.items():
        keywords = {keyword: value for keyword, value in schema.items() if keyword != "properties"}
        if "required" in keywords:
            keywords["required"] = sorted(keywords["required"])
        yield f"{name}: {format_json(keywords)}"
        for field, field_schema in schema.get("properties", {}).items():
            yield f"{name}.{field}: {format_json(field_schema)}"


def describe_openapi():
    openapi = build_openapi_document()
    yield f"security: {format_json([openapi['security'], openapi['components']['securitySchemes']])}"
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route, parameters = f"{method.upper()} {path}", operation.get("parameters", [])
            required = sorted(parameter["name"] for parameter in parameters if parameter["required"])
            yield f"{route}: {operation['operationId']} requires {format_json(required)}"
            for parameter in parameters:
                yield f"{route}: {parameter['in']} {parameter['name']} {format_json(parameter['schema'])}"
            if "requestBody" in operation:
                yield f"{route}: body {format_json(operation['requestBody'])}"
            for status, response in operation["responses"].items():
                yield f"{route}: {status} {format_json(response)}"
    yield from describe_schemas(openapi["components"]["schemas"])


def describe_asyncapi():
    asyncapi = build_document()
    for key in ("asyncapi", "defaultContentType"):
        yield f"{key}: {asyncapi[key]}"
    for section in ("operations", "channels"):
        for name, entry in asyncapi[section].items():
            for key, value in entry.items():
                yield f"{name} {key}: {format_json(value)}"
    yield from describe_schemas(asyncapi["components"]["schemas"])


def describe_routes():
    """Yield every HTTP route. The name of a path parameter is no part of a URL."""
    routes = [route for router in ROUTERS for route in router.routes]
    for route in sorted(routes, key=lambda route: route.path):
        for method in route.methods:
            yield f"{method} {re.sub(r'{.*?}', '*', route.path)}"


def describe_settings():
    schema = Settings.model_json_schema()
    for name, field_schema in sorted(schema["properties"].items()):
        # The class name of an enum is no part of a setting.
        reference = field_schema.pop("$ref", None)
        definition = schema["$defs"][reference.rpartition("/")[2]] if reference else {}
        yield f"WENDA_{name.upper()}: {format_json(definition | field_schema)}"
    yield f"required: {format_json(schema.get('required', []))}"


def describe_json_output():
    """Yield the keys of each object that `--json` prints. The commands run in a process of their own."""
    process = subprocess.run(
        [sys.executable, "-m", "tests.compatibility.json_output"],
        cwd=PROJECT_DIRECTORY,
        env=build_environment(),
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    yield from process.stdout.splitlines()


DESCRIPTIONS = {
    "commands": describe_commands,
    "openapi": describe_openapi,
    "asyncapi": describe_asyncapi,
    "routes": describe_routes,
    "settings": describe_settings,
    "json_output": describe_json_output,
}


def load_snapshot(name):
    return (SNAPSHOT_DIRECTORY / f"{name}.txt").read_text("utf-8").splitlines()


if __name__ == "__main__":
    for name in sys.argv[1:] or DESCRIPTIONS:
        lines = [f"{line}\n" for line in DESCRIPTIONS[name]()]
        (SNAPSHOT_DIRECTORY / f"{name}.txt").write_text("".join(lines), "utf-8")
