"""Messages for people, rendered in English or either Chinese script from one catalog.

The code `bank.not_found` names the table `[not_found]` of `catalog/bank.toml`, which has a template for each
language. Its optional subtables `cli` and `console` replace those templates in that interface.

Templates use `str.format` syntax, with these additional format specifications:

- `{count:row|rows}` selects the singular or the plural by the number.
- `{names}` joins a list with the language's comma, and `{names:quoted}` also quotes each element.
- `{names:or}` and `{names:and}` put the conjunction before the last element.
- `{messages:clauses}`, `{messages:sentences}` and `{messages:lines}` join with semicolons, as sentences, and
  with line breaks.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, get_args, override

Language = Literal["en", "zh-Hant", "zh-Hans"]  # A plain alias, because Typer cannot read a `type` statement.
type Interface = Literal["cli", "console"]
type MessageParameter = str | bool | int | float | LocalizedText | Sequence[MessageParameter] | None

LANGUAGES: tuple[Language, ...] = get_args(Language)
CATALOG_DIRECTORY = Path(__file__).with_name("catalog")

_TRADITIONAL_SUBTAGS = frozenset(("hant", "tw", "hk", "mo"))
_CHINESE_SEPARATORS = {"": "、", "clauses": "；", "sentences": "", "lines": "\n"}
_LIST_SEPARATORS: Mapping[Language, Mapping[str, str]] = {
    "en": {"": ", ", "clauses": "; ", "sentences": " ", "lines": "\n", "or": " or ", "and": " and "},
    "zh-Hant": _CHINESE_SEPARATORS | {"or": " 或 ", "and": " 和 "},
    "zh-Hans": _CHINESE_SEPARATORS | {"or": " 或 ", "and": " 和 "},
}
_QUOTE_TEMPLATES: Mapping[Language, str] = {"en": "{!r}", "zh-Hant": "「{}」", "zh-Hans": "“{}”"}


@dataclass(slots=True, init=False)
class LocalizedText:
    """A message that is not yet rendered: its code in the catalog, and the values for its template."""

    code: str
    parameters: dict[str, MessageParameter]

    def __init__(self, code: str, /, **parameters: MessageParameter) -> None:
        self.code = code
        self.parameters = parameters

    def render(self, language: Language = "en", interface: Interface | None = None) -> str:
        """Return the text in `language`, using the catalog's variant for `interface` if it has one."""
        namespace, _, key = self.code.partition(".")
        entry = load_catalog(namespace)[key]
        template = entry.get(interface, entry)[language]
        return _TemplateFormatter(language, interface).vformat(template, (), self.parameters)

    def __str__(self) -> str:
        return self.render()

    def __hash__(self) -> int:
        hashable_items = (item for item in self.parameters.items() if not isinstance(item[1], list))
        return hash((self.code, frozenset(hashable_items)))


def render_text(
    text: LocalizedText | str, language: Language = "en", interface: Interface | None = None
) -> str:
    """Render `text`. A plain string is the user's own text, such as a file name, and is returned as it is."""
    return text if isinstance(text, str) else text.render(language, interface)


def join_clauses(clauses: Iterable[LocalizedText | str]) -> LocalizedText:
    """Combine messages into one, separated by semicolons."""
    return LocalizedText("runtime.clauses", clauses=list(clauses))


def join_lines(lines: Iterable[LocalizedText | str]) -> LocalizedText:
    """Combine messages into one, each on its own line."""
    return LocalizedText("runtime.lines", lines=list(lines))


def parse_language_tag(tag: str) -> Language | None:
    """Return the language of a BCP 47 tag or a POSIX locale name, or `None` if it is not supported."""
    language, *subtags = re.split(r"[-_.@;]", tag.strip().lower())
    if language != "zh":
        return "en" if language == "en" else None
    is_traditional = "hans" not in subtags and not _TRADITIONAL_SUBTAGS.isdisjoint(subtags)
    return "zh-Hant" if is_traditional else "zh-Hans"


def get_locale_language() -> Language:
    """Return the language that `LC_ALL`, `LC_MESSAGES` or `LANG` selects, in that order, or English."""
    locale_name = os.getenv("LC_ALL") or os.getenv("LC_MESSAGES") or os.getenv("LANG") or ""
    return parse_language_tag(locale_name) or "en"


@cache
def load_catalog(namespace: str) -> dict[str, Any]:
    """Return the entries of one catalog file, by key."""
    import tomllib

    return tomllib.loads((CATALOG_DIRECTORY / f"{namespace}.toml").read_text("utf-8"))


@dataclass
class _TemplateFormatter(Formatter):
    language: Language
    interface: Interface | None

    @override
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if isinstance(value, LocalizedText):
            value = value.render(self.language, self.interface)
        elif isinstance(value, list | tuple):
            return [self.convert_field(element, conversion) for element in value]
        return super().convert_field(value, conversion)

    @override
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, list):
            return self._format_list(value, format_spec)
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            return singular if value == 1 else plural
        return format(value, format_spec)

    def _format_list(self, values: list[Any], style: str) -> str:
        separators = _LIST_SEPARATORS[self.language]
        if style == "quoted":
            return separators[""].join(map(_QUOTE_TEMPLATES[self.language].format, values))
        texts = [self.format_field(value, "") for value in values]
        if style in ("or", "and") and len(texts) > 2:
            texts = [separators[""].join(texts[:-1]), texts[-1]]
        return separators[style].join(texts)
