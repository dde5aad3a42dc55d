"""Decides whether a parsed question can be trusted. One that cannot becomes a draft, with the reason."""

import re
from collections.abc import Iterator, Sequence

from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.key_entries import is_key_text
from wenda_bank.formats.paper.option_parser import UPPERCASE_LABELS
from wenda_bank.formats.paper.question_parser import ParsedQuestion
from wenda_bank.formats.paper.rich_text import OBJECT_CHARACTER, UNKNOWN_CHARACTER, DocumentLine, RichText
from wenda_bank.formats.paper.segmenter import Question
from wenda_runtime.i18n import LocalizedText

_NEIGHBOR_COUNT = 3  # On each side.
_MAX_OPTION_OVERFLOW = 30  # The characters that may follow the first line of the last option.
_SINGLE_CHOICE_NAME = re.compile(r"[單单]|single", re.IGNORECASE)
_AMENDMENT = re.compile(
    r"更正[後后]?的?答案|答案[應应]?(?:更正|改[為为])|^\W*(?:更正|勘[誤误])\W"
    r"|[A-HＡ-Ｈ題题者][)）,，\s]*(?:(?:均|皆|都|一律)[給给]分|送分(?![題题]))"
    r"|答案\W*[A-H](?:\W*[A-H])+\W*[均皆都]可\W*$"
)
_QUESTION_REFERENCE = re.compile(r"第\s*(\d{1,4}(?:\s*[、,，]\s*\d{1,4})*)\s*[題题]")


def flag_amended_keys(questions: Sequence[Question], lines: Sequence[DocumentLine]) -> None:
    """Set `draft_reason` of each choice question that an erratum in `lines` names or is part of."""
    amendments = {line.text for line in lines if _AMENDMENT.search(line.text)}
    texts_by_number = {
        int(number): text
        for text in sorted(amendments)
        for numbers in _QUESTION_REFERENCE.findall(text)
        for number in re.findall(r"\d+", numbers)
    }
    for question in questions if amendments else ():
        own_lines = [*question.lines[1:], *(line for entry in question.entries for line in entry.lines)]
        own_texts = (
            line.text
            for line in own_lines
            if _AMENDMENT.search(line.text) and not _QUESTION_REFERENCE.search(line.text)
        )
        text = texts_by_number.get(question.number or 0) or next(own_texts, "")
        if text and question.has_options:
            question.draft_reason = LocalizedText(
                "paper.amended_key", text=text[:60].replace(OBJECT_CHARACTER, "…")
            )


def find_draft_reasons(questions: Sequence[ParsedQuestion]) -> list[LocalizedText | None]:
    """Return why each question must be a draft, or `None` for one that passes. Implied keys are applied."""
    neighbors = [
        [
            other
            for other in questions[max(index - _NEIGHBOR_COUNT, 0) : index + _NEIGHBOR_COUNT + 1]
            if other is not parsed and other.options
        ]
        for index, parsed in enumerate(questions)
    ]
    return [next(_list_draft_reasons(*pair), None) for pair in zip(questions, neighbors, strict=True)]


def _list_draft_reasons(
    parsed: ParsedQuestion, neighbors: Sequence[ParsedQuestion]
) -> Iterator[LocalizedText]:
    is_key_unconfirmed = False
    if implied := parsed.implied_key:
        # One colored option or one letter in a stem may be chance. A key is shown like this throughout.
        is_key_unconfirmed = 2 * sum(map(_has_key_in_text, neighbors)) < len(neighbors)
        parsed.keys.append(implied.key)
        if not is_key_unconfirmed:
            parsed.stem, parsed.options = implied.stem, implied.options
    yield from parsed.draft_reasons
    yield from filter(None, [parsed.question.draft_reason])
    if not parsed.stem and not parsed.question.passage_lines:
        yield LocalizedText("question_file.missing_text")
    distinct_keys = list(dict.fromkeys(key if key.islower() else "".join(sorted(key)) for key in parsed.keys))
    if len(distinct_keys) > 1:
        first, second = ({"true": "√", "false": "×"}.get(key, key) for key in distinct_keys[:2])
        yield LocalizedText("paper.conflicting_keys", first=first, second=second)
    if any(UNKNOWN_CHARACTER in text.text for text in (parsed.stem, parsed.answer, *parsed.options)):
        yield LocalizedText("paper.unknown_character")
    if parsed.options:
        yield from _list_option_draft_reasons(parsed, neighbors)
        yield from _list_key_draft_reasons(parsed, neighbors)
    elif not parsed.keys:
        yield from _list_open_question_draft_reasons(parsed)
    if implied and is_key_unconfirmed:
        yield LocalizedText("paper.unconfirmed_key", key=implied.key)


def _has_key_in_text(parsed: ParsedQuestion) -> bool:
    return parsed.implied_key is not None or (bool(parsed.keys) and "（　）" in parsed.stem.text)


def _list_option_draft_reasons(
    parsed: ParsedQuestion, neighbors: Sequence[ParsedQuestion]
) -> Iterator[LocalizedText]:
    options = parsed.options
    for label, option in zip(UPPERCASE_LABELS, options, strict=False):
        if not option:
            yield LocalizedText("paper.empty_option", label=label)
        elif _has_placeholder(option):
            yield LocalizedText("paper.option_not_converted", label=label)
    overflow = options[-1].text.partition("\n")[2]
    if len(overflow) > _MAX_OPTION_OVERFLOW and not any("\n" in option.text for option in options[:-1]):
        yield LocalizedText("paper.text_after_options", text=overflow[:30].replace(OBJECT_CHARACTER, "…"))
    # With fewer options than its neighbors, a question may have lost a label in the text of another option.
    next_label = UPPERCASE_LABELS[len(options) : len(options) + 1]
    has_fewer_options = 2 * sum(len(other.options) > len(options) for other in neighbors) > len(neighbors)
    if has_fewer_options and re.search(rf"(?<![A-Z]){next_label}(?![A-Za-z]).", options[-1].text[1:]):
        yield LocalizedText("paper.stray_option", label=next_label)
    # A false marker, such as the heading 答案 of a column, cuts off the options below it.
    solution = "\n".join(text.text for text in parsed.explanations)
    solution_labels = re.findall(r"(?m)^\s*[(（]?([A-J])[.．、)）]", solution)
    if has_fewer_options and solution_labels[:1] == [next_label]:
        yield LocalizedText("paper.stray_option", label=next_label)


def _has_placeholder(content: RichText) -> bool:
    return OBJECT_CHARACTER in content.text and any(tags.startswith("[") for tags in content.formats)


def _list_key_draft_reasons(
    parsed: ParsedQuestion, neighbors: Sequence[ParsedQuestion]
) -> Iterator[LocalizedText]:
    if not parsed.keys:
        yield LocalizedText("question_file.answer_not_found")
        return
    key, letters = parsed.keys[0], UPPERCASE_LABELS[: len(parsed.options)]
    if not set(key) <= set(letters):
        yield LocalizedText("question_file.answer_not_option", answer=key, last_letter=letters[-1])
    # Letters that are out of order answer an ordering question, several blanks, or several questions.
    if len(set(key)) < len(key) or (list(key) != sorted(key) and parsed.declared_type != "multiple"):
        yield LocalizedText("paper.key_is_sequence", key=key)
    has_multiple_neighbor = any(
        len(other_key) > 1
        for other in neighbors
        for other_key in other.keys
        if other.type_name == parsed.type_name
    )
    if len(key) > 1 and _SINGLE_CHOICE_NAME.search(parsed.type_name) and not has_multiple_neighbor:
        yield LocalizedText("paper.several_keys_for_single_choice", key=key)
    key_options = [option for label, option in zip(letters, parsed.options, strict=True) if label in key]
    for label, option in zip(letters, parsed.options, strict=True):
        if label not in key and option in key_options and len(option.text) > 1:
            yield LocalizedText("paper.distractor_equals_key", label=label)


def _list_open_question_draft_reasons(parsed: ParsedQuestion) -> Iterator[LocalizedText]:
    """Yield a reason if a question without options or a truth value seems to need either."""
    answer = parsed.answer.text.strip()
    declared_type = parsed.declared_type
    if declared_type == "truefalse" and not answer:
        yield LocalizedText("question_file.answer_not_found")
    if parsed.is_composite or declared_type not in (None, "single", "multiple"):
        return
    has_blank = "__" in parsed.stem.text
    has_letter_key = is_key_text(answer) and re.match(patterns.LETTER_KEY, answer)
    has_brackets = re.search(r"[(（]\s*[)）][\s。.\ufffc]*\Z", parsed.stem.text)
    has_digit_key = declared_type and re.match(r"[(（]?[1-5][)）]?\n", answer)
    if has_digit_key or (has_letter_key and (declared_type or not has_blank)):
        yield LocalizedText("question_file.options_not_found")
    elif not answer and (declared_type or has_brackets):
        yield (
            LocalizedText("question_file.options_not_found")
            if declared_type
            else LocalizedText("question_file.answer_not_found")
        )
