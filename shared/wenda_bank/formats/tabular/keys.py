"""Resolves the keys of a sheet's rows. An ambiguous key needs evidence from the other rows."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.formats.question_text import OPTION_LABEL, is_letter_key
from wenda_bank.item import OPTION_LETTERS
from wenda_bank.question_types import is_number, parse_question_type
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.text import normalize_width

_DIGIT_KEY = re.compile(r"\(?\d+\)?(?:[\s,;、|]+\(?\d\)?)*")
_MIN_LABELED_SIMILARITY = 0.6


class KeyResolver:
    def __init__(self, rows: Sequence[ItemFields], has_option_columns: bool) -> None:
        self._rows = rows
        self._has_option_columns = has_option_columns

    def resolve_key(self, fields: ItemFields) -> None:
        """Replace an ambiguous `fields["answer"]` with letters, or raise `InvalidValueError`."""
        answer, options = fields.get("answer", ""), fields.get("options")
        if not options:
            self._reject_letter_key(answer, fields.get("type", ""))
        elif len(answer) > 1 and (label := OPTION_LABEL.match(answer)) and answer not in options:
            fields["answer"] = _resolve_labeled_key(label, options) or answer
        elif not answer.isalpha() and _DIGIT_KEY.fullmatch(normalize_width(answer)):
            fields["answer"] = self._resolve_digit_key(answer, options)

    def _reject_letter_key(self, answer: str, type_name: str) -> None:
        declared_type = parse_question_type(type_name)
        is_choice = declared_type in ("single", "multiple")
        if is_letter_key(answer) and (
            is_choice or (not declared_type and (self._has_option_columns or self._has_mostly_letter_keys))
        ):
            raise InvalidValueError("question_table.key_without_options", answer=answer)

    def _resolve_digit_key(self, answer: str, options: Sequence[str]) -> str:
        by_position, by_value = _read_as_positions(answer, options), _read_as_value(answer, options)
        if by_value and by_position in (None, by_value):
            return by_value
        if not by_position:
            return answer
        evidence = self._evidence
        if evidence["zero"]:
            raise InvalidValueError("question_table.zero_based_keys", answer=answer)
        if by_value and bool(evidence["position"]) != bool(evidence["value"]):
            return by_position if evidence["position"] else by_value
        if by_value or (evidence["value"] >= evidence["position"] and all(map(is_number, options))):
            raise InvalidValueError("question_table.ambiguous_key", answer=answer, letters=by_position)
        return by_position

    @cached_property
    def _evidence(self) -> Counter[str]:
        """The number of rows whose key can only be a `position`, only a `value`, or is a `zero` position."""
        counts = Counter[str]()
        for fields in self._rows:
            answer, options = fields.get("answer", ""), fields.get("options")
            if options and answer and not is_letter_key(answer):
                by_position, by_value = _read_as_positions(answer, options), _read_as_value(answer, options)
                counts["position"] += bool(by_position and not by_value)
                counts["value"] += bool(by_value and not by_position)
                counts["zero"] += answer == "0" and not by_value
        return counts

    @cached_property
    def _has_mostly_letter_keys(self) -> bool:
        answers = [fields["answer"] for fields in self._rows if "answer" in fields]
        return 2 * sum(map(is_letter_key, answers)) > len(answers)


def _read_as_positions(answer: str, options: Sequence[str]) -> str | None:
    """Return the letters of the options that the digits of `answer` count to from 1, or `None`."""
    if not _DIGIT_KEY.fullmatch(answer := normalize_width(answer)):
        return None
    numbers = [int(digit) for digit in answer if digit.isdecimal()]
    is_valid = len(set(numbers)) == len(numbers) and all(1 <= number <= len(options) for number in numbers)
    return (
        "".join(OPTION_LETTERS[number - 1] for number in sorted(numbers))
        if is_valid and len(options) <= len(OPTION_LETTERS)
        else None
    )


def _read_as_value(answer: str, options: Sequence[str]) -> str | None:
    """Return the letter of the only option that equals `answer` as text or as a number, or `None`."""
    answer, texts = normalize_width(answer), list(map(normalize_width, options))
    letters = [letter for letter, text in zip(OPTION_LETTERS, texts, strict=False) if text == answer]
    if not letters and is_number(answer):
        numbers = (float(text) if is_number(text) else None for text in texts)
        letters = [
            letter for letter, number in zip(OPTION_LETTERS, numbers, strict=False) if number == float(answer)
        ]
    return letters[0] if len(letters) == 1 else None


def _resolve_labeled_key(label: re.Match[str], options: Sequence[str]) -> str | None:
    """Return the letter of a key such as `(B) Paris`, if that option is the one most like its text."""
    from rapidfuzz.distance.Indel import normalized_similarity

    text, *option_texts = (
        "".join(normalize_width(text).split()) for text in (label.string[label.end() :], *options)
    )
    similarities = dict(
        zip(OPTION_LETTERS, (normalized_similarity(text, option) for option in option_texts), strict=False)
    )
    letter = normalize_width(label[1])
    is_closest = similarities.get(letter, 0) >= max(_MIN_LABELED_SIMILARITY, *similarities.values())
    return letter if is_closest and not is_letter_key(label.string) else None
