"""Checks the message catalog against itself, and against every call site in the source code."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from string import Formatter

import pytest

from wenda_runtime.i18n import CATALOG_DIRECTORY, LANGUAGES, load_catalog

ROOT = Path(__file__).parents[2]
INTERFACES = ("cli", "console")
CLI_OPTION = re.compile(r"(?<![\w-])--[a-z]", re.ASCII)

ENTRIES = {
    f"{path.stem}.{key}": entry
    for path in sorted(CATALOG_DIRECTORY.glob("*.toml"))
    for key, entry in load_catalog(path.stem).items()
}


@dataclass
class CallSite:
    location: str
    code: str | None  # `None` if it is not a string literal.
    parameter_names: set[str | None]  # `None` stands for `**` unpacking.


def list_variants(entry):
    """Return the interface, or `None` for the default, and the templates by language of each variant."""
    default_templates = {key: value for key, value in entry.items() if key not in INTERFACES}
    return [(None, default_templates), *((name, entry[name]) for name in INTERFACES if name in entry)]


def parse_field_names(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def get_last_name(node):
    """Return `b` for the expression `b` or `a.b`."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def find_subclass_names(base_name, class_nodes):
    names = {base_name}
    for node in class_nodes:
        if base_name in map(get_last_name, node.bases):
            names |= find_subclass_names(node.name, class_nodes)
    return names


@pytest.fixture(scope="module")
def call_sites():
    """Each call that passes a code to `LocalizedText` or to a subclass of `LocalizedError`."""
    paths = [*ROOT.glob("services/**/*.py"), *ROOT.glob("shared/**/*.py")]
    nodes = [(path, node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    class_nodes = [node for _, node in nodes if isinstance(node, ast.ClassDef)]
    error_names = find_subclass_names("LocalizedError", class_nodes)
    sites = []
    for path, node in nodes:
        if not (isinstance(node, ast.Call) and node.args):
            continue
        callee, argument = get_last_name(node.func), node.args[0]
        # An error also accepts a `LocalizedText`, which is checked where it is built.
        has_code = node.keywords or isinstance(argument, ast.Constant | ast.JoinedStr | ast.BinOp)
        is_forwarding = list(map(ast.unparse, node.keywords)) == ["**parameters"]  # From another message.
        if (callee == "LocalizedText" and not is_forwarding) or (callee in error_names and has_code):
            code = argument.value if isinstance(argument, ast.Constant) else None
            location = f"{path.relative_to(ROOT)}:{node.lineno}"
            sites.append(CallSite(location, code, {keyword.arg for keyword in node.keywords}))
    return sites


def test_each_variant_has_all_languages_with_the_same_fields():
    invalid_variants = [
        (code, interface)
        for code, entry in ENTRIES.items()
        for interface, templates in list_variants(entry)
        if set(templates) != set(LANGUAGES)
        or len({frozenset(parse_field_names(template)) for template in templates.values()}) != 1
    ]
    assert invalid_variants == []


def test_only_cli_messages_name_a_command_line_option():
    invalid_variants = [
        (code, interface)
        for code, entry in ENTRIES.items()
        for interface, templates in list_variants(entry)
        if interface != "cli"
        and not code.startswith("cli.")
        and any(map(CLI_OPTION.search, templates.values()))
    ]
    assert invalid_variants == []


def test_each_call_site_has_a_literal_code_from_the_catalog(call_sites):
    assert [(site.location, site.code) for site in call_sites if site.code not in ENTRIES] == []


def test_each_call_site_passes_exactly_the_fields_of_its_templates(call_sites):
    mismatches = []
    for site in call_sites:
        if entry := ENTRIES.get(site.code):
            field_names = set().union(
                *(parse_field_names(templates["en"]) for _, templates in list_variants(entry))
            )
            if site.parameter_names != field_names:
                mismatches.append((site.location, site.code, site.parameter_names ^ field_names))
    assert mismatches == []


def test_each_entry_is_used(call_sites):
    assert sorted(ENTRIES.keys() - {site.code for site in call_sites}) == []
