"""Computes the labels of Word's automatically numbered paragraphs, which are not stored in their text."""

import re
from collections import defaultdict

from wenda_bank.formats.word.namespaces import W
from wenda_bank.formats.xml import Element

_CHINESE_DIGITS = "〇一二三四五六七八九"
_ROMAN_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")


class ListNumbering:
    """The counters of a document's lists, defined by the roots of its `numbering.xml` and `styles.xml`."""

    def __init__(self, numbering: Element | None, styles: Element | None) -> None:
        self._lists = _index_elements(numbering, "num", "numId")
        self._abstract_lists = _index_elements(numbering, "abstractNum", "abstractNumId")
        self._styles = _index_elements(styles, "style", "styleId")
        self._counters: defaultdict[str, dict[int, int]] = defaultdict(dict)  # By abstract list, then level.
        self._started_levels: set[tuple[str, int]] = set()

    def generate_label(self, paragraph: Element) -> str:
        """Increment the counters and return the label of `paragraph`. Call once per paragraph, in order."""
        style = self._styles.get(get_property(paragraph, "pPr/pStyle"))
        list_id, raw_level = (
            get_property(paragraph, path) or get_property(style, path)
            for path in ("pPr/numPr/numId", "pPr/numPr/ilvl")
        )
        if list_id not in self._lists:
            return ""
        level = int(raw_level) if raw_level.isdecimal() else 0
        counters = self._increment_counter(list_id, level)

        def format_counter(field: re.Match[str]) -> str:
            field_level = int(field[1]) - 1
            number_format = self._get_level_property(list_id, field_level, "numFmt")
            return format_list_number(counters.get(field_level, 1), number_format)

        if self._get_level_property(list_id, level, "numFmt") == "bullet":
            return "• "
        # LibreOffice leaves its own placeholder `%1%` for a level that the .doc file does not display.
        template = re.sub(r"%?\d%\.(?=%)", "", self._get_level_property(list_id, level, "lvlText"))
        label = re.sub(r"%(\d)", format_counter, template)
        return f"{label}. " if label[-1:].isascii() and label[-1:].isalnum() else f"{label} "

    def _increment_counter(self, list_id: str, level: int) -> dict[int, int]:
        """Increment the counter of `level`, reset those of deeper levels, and return the list's counters."""
        counters = self._counters[get_property(self._lists[list_id], "abstractNumId")]
        override = get_property(_find_level(self._lists[list_id], "lvlOverride", level), "startOverride")
        if override and (list_id, level) not in self._started_levels:
            counters.pop(level, None)
        self._started_levels.add((list_id, level))
        start = override or self._get_level_property(list_id, level, "start")
        counters[level] = counters[level] + 1 if level in counters else int(start) if start.isdecimal() else 1
        for deeper_level in [other_level for other_level in counters if other_level > level]:
            del counters[deeper_level]
        return counters

    def _get_level_property(self, list_id: str, level: int, name: str) -> str:
        definition = _find_level(_find_level(self._lists[list_id], "lvlOverride", level), "lvl", level)
        if definition is None:
            abstract_list = self._abstract_lists.get(get_property(self._lists[list_id], "abstractNumId"))
            definition = _find_level(abstract_list, "lvl", level)
        return get_property(definition, name)


def get_property(parent: Element | None, path: str) -> str:
    """Return the `w:val` attribute of the descendant at `path`, or an empty string if there is none."""
    element = None if parent is None else parent.find(W + path.replace("/", f"/{W}"))
    return "" if element is None else element.get(f"{W}val", "")


def format_list_number(number: int, number_format: str) -> str:
    """Format `number` in a Word `numFmt` such as `upperLetter`, falling back to decimal digits."""
    if number_format.endswith("Letter") and 0 < number <= 26:
        return chr(ord("A" if number_format == "upperLetter" else "a") + number - 1)
    if number_format.endswith("Roman") and 0 < number <= len(_ROMAN_NUMERALS):
        numeral = _ROMAN_NUMERALS[number - 1]
        return numeral if number_format == "upperRoman" else numeral.lower()
    if number_format.startswith("decimalEnclosedCircle") and 0 < number <= 20:
        return chr(ord("①") + number - 1)
    if number_format == "ideographTraditional" and 0 < number <= 10:
        return "甲乙丙丁戊己庚辛壬癸"[number - 1]
    if number_format.startswith(("chinese", "taiwanese", "japanese", "ideograph")) and 0 < number < 100:
        tens, ones = divmod(number, 10)
        prefix = f"{_CHINESE_DIGITS[tens]}十".removeprefix("一") if tens else ""
        return prefix + (_CHINESE_DIGITS[ones] if ones else "")
    return str(number)


def _index_elements(root: Element | None, tag: str, id_attribute: str) -> dict[str, Element]:
    elements = () if root is None else root.iter(W + tag)
    return {element.get(W + id_attribute, ""): element for element in elements}


def _find_level(parent: Element | None, tag: str, level: int) -> Element | None:
    return None if parent is None else parent.find(f"{W}{tag}[@{W}ilvl='{level}']")
