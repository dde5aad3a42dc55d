"""Matches an LMS's questions to items, by their text or their name."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from html import unescape

from wenda_bank.formats.lms_export import get_question_name
from wenda_bank.item import Item
from wenda_bank.markup import to_plain_text
from wenda_runtime.text import normalize_width

MIN_REWORDED_SIMILARITY = 0.6
MAX_COMPARED_CHARACTERS = 500

_PLACEHOLDER_PATTERN = re.compile(r"\[(?:picture|response\w*)\]|[\s_^]")
_TAG_PATTERN = re.compile(r"</?(?:p|div|br|span|img|b|i|u|em|strong|su[bp]|[uo]l|li|t[dhr]|table)\b[^<>]*>")
_ESCAPED_CHARACTER_PATTERN = re.compile(r"[<>&\"']")
_NUMBER_PREFIX_PATTERN = re.compile(r"(\d{1,4})\.\s+(.*)", re.DOTALL)


def normalize_lms_text(text: str) -> str:
    """Return `text` without what an LMS adds or drops. Moodle writes bold text in capitals."""
    return _PLACEHOLDER_PATTERN.sub("", normalize_width(text).casefold())


def match_by_text(texts: Sequence[str], items: Sequence[Item], is_ordered: bool) -> list[Item | None]:
    """Return the item for each question text, or `None` where no single item fits.

    `is_ordered` is whether `items` are a paper. Its order decides between equal texts, and identifies a
    reworded question, only if all the other questions are in that order.
    """
    stems = [
        normalize_lms_text(to_plain_text(f"{item.passage_text} {item.text}", item.markup)) for item in items
    ]
    texts = [normalize_lms_text(unescape(_TAG_PATTERN.sub("", text))) for text in texts]
    exact_index = _index_texts(stems, str)
    lossy_index = _index_texts(stems, _strip_escaped_characters)
    fitting_indices = []
    for text in texts:
        # Canvas deletes entities such as &lt; and &amp; from its headings.
        indices = lossy_index.get(_strip_escaped_characters(text), [])
        if _ESCAPED_CHARACTER_PATTERN.search(text):
            indices = exact_index.get(text) or indices
        fitting_indices.append(indices or _find_by_summary(text, exact_index, items))
    unique_indices = [indices[0] if len(indices) == 1 else None for indices in fitting_indices]
    if is_ordered and len(texts) == len(items):
        is_in_order = all(
            not indices or position in indices for position, indices in enumerate(fitting_indices)
        )
        has_evidence = 2 * sum(map(bool, fitting_indices)) >= len(texts)
        if is_in_order:
            return [
                item if indices or has_evidence or _is_similar(text, stem) else None
                for item, indices, text, stem in zip(items, fitting_indices, texts, stems, strict=True)
            ]
    if is_ordered:
        unmatched_indices = set(range(len(items))).difference(*fitting_indices)
        for position, text in enumerate(texts):
            if not fitting_indices[position]:
                similar = [index for index in unmatched_indices if _is_similar(text, stems[index])]
                unique_indices[position] = similar[0] if len(similar) == 1 else None
    return _select_distinct(unique_indices, items)


def match_by_name(names: Sequence[str], items: Sequence[Item], is_ordered: bool) -> list[Item | None]:
    """Return the item for each question name. In an exported paper, a name starts with its number."""
    name_index = _index_texts([get_question_name(item) for item in items], normalize_lms_text)
    unique_indices: list[int | None] = []
    for name in names:
        indices = name_index.get(normalize_lms_text(name), [])
        if not indices and (match := _NUMBER_PREFIX_PATTERN.fullmatch(name)):
            indices = name_index.get(normalize_lms_text(match[2]), [])
            if is_ordered and int(match[1]) - 1 in indices:
                indices = [int(match[1]) - 1]
        unique_indices.append(indices[0] if len(indices) == 1 else None)
    return _select_distinct(unique_indices, items)


def _index_texts(texts: Sequence[str], get_key: Callable[[str], str]) -> dict[str, list[int]]:
    indices = defaultdict[str, list[int]](list)
    for index, text in enumerate(texts):
        indices[get_key(text)].append(index)
    return indices


def _strip_escaped_characters(text: str) -> str:
    return _ESCAPED_CHARACTER_PATTERN.sub("", text)


def _find_by_summary(text: str, stem_index: dict[str, list[int]], items: Sequence[Item]) -> list[int]:
    """Return the items that fit Moodle's summary of a question: its stem, and then its options or pairs."""
    for separator in reversed(list(re.finditer("[:{]", text))):
        indices = stem_index.get(text[: separator.start()], [])
        listed_text = text[separator.start() :]
        counts = [
            sum(
                normalize_lms_text(to_plain_text(option, items[index].markup)) in listed_text
                for option in items[index].options or [prompt for prompt, _ in items[index].pairs]
            )
            for index in indices
        ]
        if indices:
            return [index for index, count in zip(indices, counts, strict=True) if count == max(counts)]
    return []


def _is_similar(text: str, stem: str) -> bool:
    matcher = SequenceMatcher(None, text[:MAX_COMPARED_CHARACTERS], stem[:MAX_COMPARED_CHARACTERS], False)
    return matcher.quick_ratio() >= MIN_REWORDED_SIMILARITY and matcher.ratio() >= MIN_REWORDED_SIMILARITY


def _select_distinct(indices: Sequence[int | None], items: Sequence[Item]) -> list[Item | None]:
    return [None if index is None or indices.count(index) > 1 else items[index] for index in indices]
