import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenda_runtime.text import normalize_text, normalize_width, suggest_name, to_simplified


@given(st.text())
def test_normalize_width_equals_nfkc(text):
    assert normalize_width(text) == unicodedata.normalize("NFKC", text)


def test_normalize_text_ignores_width_and_case():
    assert normalize_text("ＳＴＲＡßＥ（１）") == "strasse(1)"


def test_script_conversion_continues_after_nul_and_lone_surrogates():
    assert to_simplified("題\0庫\ud800試") == "题 库?试"


@pytest.mark.parametrize(("name", "expected"), [("algbra", "Algebra"), ("ALGEBRA", "Algebra"), ("zoo", None)])
def test_suggest_name(name, expected):
    assert suggest_name(name, ["Algebra", "History"]) == expected
