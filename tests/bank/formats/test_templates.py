"""Every bank template can be imported unchanged."""

import pytest

from tests.bank.samples import parse_sample_items
from wenda_bank.formats.templates import build_template
from wenda_runtime.i18n import LANGUAGES


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".docx", ".xml", ".gift"])
def test_bank_template_contains_the_example_items(tmp_path, suffix, language):
    items = parse_sample_items(tmp_path, f"bank{suffix}", build_template("bank", suffix, language))
    assert [(item.kind, item.answer) for item in items] == [
        ("single", "B"),
        ("truefalse", "true"),
        ("short", "3"),
    ]
