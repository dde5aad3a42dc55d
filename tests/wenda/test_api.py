"""The services' `api` modules import on use, so the front ends load only what they need."""

import re
import subprocess
import sys
from importlib import import_module
from importlib.resources import files

import pytest

from wenda_runtime.lazy_exports import find_exports

API_MODULES = ("wenda_assembly.api", "wenda_calibration.api", "wenda_console.api", "wenda_mail.api")
ALGORITHM_LIBRARIES = {"highspy", "jieba", "numba", "scipy"}


def list_loaded_modules(*statements):
    """Return the names in `sys.modules` after a new interpreter has run `statements`."""
    script = "\n".join([*statements, "import sys", "print(*sys.modules)"])
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("module_name", API_MODULES)
def test_every_exported_name_resolves_to_its_definition(module_name):
    module = import_module(module_name)
    exports = find_exports(module_name)
    assert exports
    for name, source_module_name in exports.items():
        assert getattr(module, name) is getattr(import_module(source_module_name), name)


def test_a_name_that_is_not_exported_is_an_attribute_error():
    with pytest.raises(AttributeError, match="has no attribute 'ImapClient'"):
        _ = import_module("wenda_mail.api").ImapClient


def test_loading_the_command_tree_imports_no_large_library():
    large_libraries = ALGORITHM_LIBRARIES | {"numpy", "pydantic", "sqlalchemy"}
    assert large_libraries & list_loaded_modules("import wenda.cli") == set()


def test_commands_that_work_on_files_do_not_import_sqlalchemy():
    assert "sqlalchemy" not in list_loaded_modules(
        "from wenda.settings import load_settings",
        "from wenda_assembly.api import assemble_from_items",
        "from wenda_calibration.api import analyze_scores, fit_and_predict, read_calibration_input",
        "from wenda_mail.api import FaqTrainer, explain_mail_files, read_training_data, replay_history",
    )


def test_no_api_name_that_the_console_uses_imports_a_tokenizer_compiler_or_solver():
    source = "".join(path.read_text("utf-8") for path in files("wenda_console").rglob("*.py"))
    attribute_names = set(re.findall(r"\b(?:mail|assembly|calibration)(?:_api)?\.(\w+)", source))
    imports = [
        f"from {module_name} import {name}"
        for module_name in API_MODULES
        for name in attribute_names.intersection(find_exports(import_module(module_name).__name__))
    ]
    assert "from wenda_mail.api import load_conversation" in imports
    assert ALGORITHM_LIBRARIES & list_loaded_modules("import wenda_console.service", *imports) == set()
