"""The documentation agrees with the product."""

import json
import re
import shlex
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from typer.main import get_command

from tests.support.command import run_wenda
from wenda import asyncapi
from wenda.cli import app
from wenda.settings import Settings, get_variable_name
from wenda_assembly.api import ExamRequest
from wenda_calibration.api import ResultsGraded
from wenda_mail.triage.rules import RULES
from wenda_runtime.i18n import CATALOG_DIRECTORY

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def find_commands(page):
    """Return the arguments of each `wenda` command in a code block or in inline code."""
    block_commands = re.findall(r"^ *(?:uv run )?wenda (.+?)(?: +#.*| [>&|].*)?$", page, re.MULTILINE)
    return block_commands + re.findall(r"`wenda ([^`\n]+)`", page)


def test_the_example_commands_of_the_readme_succeed(tmp_path):
    (tmp_path / "services").symlink_to(ROOT / "services")
    section = re.search(r"## Try it on files\n(.*?)\n## ", PAGES["README.md"], re.DOTALL)[1]
    commands = find_commands(re.sub("`.*?`", "", section))
    assert len(commands) >= 3
    for command in commands:
        process = run_wenda(tmp_path, *shlex.split(command))
        assert (process.returncode, bool(process.stdout)) == (0, True), (command, process.stderr)


@pytest.mark.parametrize("page_name", PAGES)
def test_every_documented_command_and_option_exists(page_name):
    root_command = get_command(app)
    for line in find_commands(PAGES[page_name]):
        command, words = root_command, line.split()
        while words and hasattr(command, "commands") and re.fullmatch("[a-z][a-z-]*", words[0]):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {
            option for parameter in command.params for option in parameter.opts + parameter.secondary_opts
        }
        assert set(re.findall(r"--[a-z-]+", line)) <= options | {"--help"}, line


@pytest.mark.parametrize("page_name", PAGES)
def test_every_relative_link_has_a_target(page_name):
    directory = ROOT if page_name == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page_name])
    assert [target for target in targets if not (directory / target).exists()] == []


def test_the_example_requests_are_valid():
    decoder, model_by_key = json.JSONDecoder(), {"rules": ExamRequest, "results": ResultsGraded}
    examples = [
        decoder.raw_decode(page, match.end() - 1)[0]
        for page in PAGES.values()
        for match in re.finditer(r'^ *\{(?=\s*"(exam_id|bank)")', page, re.MULTILINE)
    ]
    requests = [
        model.model_validate(example)
        for example in examples
        for key, model in model_by_key.items()
        if key in example
    ]
    assert {type(request) for request in requests} == set(model_by_key.values())


def test_the_settings_page_lists_every_setting_and_no_page_names_another():
    variable_names = set(map(get_variable_name, Settings.model_fields))
    assert set(re.findall(r"WENDA_\w+", PAGES["settings.md"])) == variable_names
    assert set(re.findall(r"WENDA_(?!TEST_)[A-Z_]+[A-Z]\b", "".join(PAGES.values()))) == variable_names


def test_the_triage_rules_are_listed_in_order():
    table = PAGES["mail.md"].partition("| Action | Rule |")[2].partition("\n\n")[0]
    rule_column = "".join(row.split("|")[2] for row in table.splitlines()[2:])
    assert re.findall(r"`([a-z-]+)`", rule_column) == [rule.name for rule in RULES]


def test_the_asyncapi_file_matches_the_event_models():
    assert json.loads((ROOT / "docs" / "asyncapi.json").read_text("utf-8")) == asyncapi.build_document()


def test_the_asyncapi_document_is_valid_under_the_official_schema():
    schema_path = ROOT / ".tools/node_modules/@asyncapi/specs/schemas/3.0.0-without-$id.json"
    if not schema_path.exists():
        pytest.skip("run: npm install --no-save --prefix .tools @asyncapi/specs")
    Draft7Validator(json.loads(schema_path.read_bytes())).validate(asyncapi.build_document())


def test_nothing_installs_wenda_by_name_because_that_name_on_pypi_is_another_project():
    catalogs = [path.read_text("utf-8") for path in CATALOG_DIRECTORY.glob("*.toml")]
    assert re.findall(r"(?:pip install|uv add) +['\"]?wenda\b.*", "".join([*PAGES.values(), *catalogs])) == []
