"""Every released interface is unchanged. Additions are allowed."""

import pytest

from tests.compatibility.interfaces import DESCRIPTIONS, describe_json_output, list_commands, load_snapshot


def list_key_paths(lines):
    """Expand each `command: path: key=type ...` to one entry for each key, and one for its type."""
    return [
        f"{location}: {entry}"
        for location, _, typed_keys in (line.rpartition(":") for line in lines)
        for typed_key in typed_keys.split()
        for entry in {typed_key.partition("=")[0], typed_key}
    ]


@pytest.mark.parametrize("name", ["commands", "openapi", "asyncapi", "routes", "settings"])
def test_released_interface_is_unchanged(name):
    current_lines = set(DESCRIPTIONS[name]())
    missing_lines = [line for line in load_snapshot(name) if line not in current_lines]
    assert not missing_lines, "\n".join(["Removed or changed:", *missing_lines])


def test_every_command_with_json_output_prints_its_released_keys():
    lines = list(describe_json_output())
    expected_commands = {
        name
        for name, command in list_commands().items()
        if any("--json" in parameter.opts for parameter in command.params)
    }
    assert {line.partition(":")[0] for line in lines} == expected_commands
    current_paths = set(list_key_paths(lines))
    missing_paths = [
        path for path in list_key_paths(load_snapshot("json_output")) if path not in current_paths
    ]
    assert not missing_paths, "\n".join(["Removed or changed:", *missing_paths])
