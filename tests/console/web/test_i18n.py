import re
from importlib.resources import files

import pytest
from jinja2 import UndefinedError

from tests.console.harness import CHINESE_SCRIPTS
from wenda_console.web.i18n import load_translations, negotiate_language
from wenda_console.web.rendering import get_environment
from wenda_runtime.i18n import LocalizedText

MARKED_MESSAGE = re.compile(r"""\b_\(\s*(?:"((?:[^"\\]|\\.)+)"|'([^']+)')""")


def extract_message_ids():
    package = files("wenda_console")
    return {
        (double_quoted or single_quoted).replace("\\\\", "\\")
        for path in (*package.rglob("*.py"), *package.rglob("*.html"))
        for double_quoted, single_quoted in MARKED_MESSAGE.findall(path.read_text("utf-8"))
    }


@pytest.mark.parametrize("language", CHINESE_SCRIPTS)
def test_translations_cover_exactly_the_marked_messages(language):
    assert set(load_translations(language)) == extract_message_ids()


@pytest.mark.parametrize("language", CHINESE_SCRIPTS)
def test_translations_keep_their_placeholders(language):
    for message_id, translation in load_translations(language).items():
        assert translation
        assert sorted(re.findall(r"\{\w+\}", message_id)) == sorted(re.findall(r"\{\w+\}", translation))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("zh-TW,en;q=0.5", "zh-Hant"),
        ("zh-HK", "zh-Hant"),
        ("zh-CN", "zh-Hans"),
        ("fr, zh;q=0.8", "zh-Hans"),
        ("en-GB,zh-TW;q=0.5", "en"),
        ("", "en"),
    ],
)
def test_first_supported_language_is_negotiated(header, expected):
    assert negotiate_language(header) == expected


def test_template_renders_a_catalog_message_in_its_language_and_escapes_it():
    template = get_environment("zh-Hant").from_string("{{ message }}")
    message = LocalizedText("console.user_not_found", name="<b>")
    assert template.render(message=message) == "找不到使用者「&lt;b&gt;」"


@pytest.mark.parametrize("source", ["{{ missing }}", "{% if row.missing %}{% endif %}"])
def test_undefined_name_in_a_template_raises(source):
    with pytest.raises(UndefinedError):
        get_environment("en").from_string(source).render(row=object())


def test_every_template_compiles():
    environment = get_environment("en")
    assert [environment.get_template(name) for name in environment.list_templates()]
