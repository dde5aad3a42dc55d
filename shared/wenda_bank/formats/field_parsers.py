"""Parses the free-form keys, concepts and difficulties that teachers type in a table or a document."""

import re
from collections.abc import Callable, Mapping, Sequence

from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.formats.parse_context import DifficultyDirection, Location
from wenda_bank.item import OPTION_LETTERS
from wenda_bank.markup import Html
from wenda_bank.question_types import is_number, parse_question_type, parse_truth_value
from wenda_runtime.errors import InvalidInputError, InvalidValueError
from wenda_runtime.text import normalize_width

_MAX_SHORT_ANSWER_CHARACTERS = 40
_KEY_SEPARATOR = re.compile(r"[\s,;、。.|/&+()\[\]和及與与或選选]|\band\b")
_LABELED_OPTION = re.compile(r"\(?([A-Z])[.、):]\s*(.+)", re.DOTALL)
_TRUTH_VALUES_BY_LABEL = {"1": "true", "0": "false", "A": "true", "B": "false"}
_VARIABLE_NAMES = frozenset("nNoOvVxXyYt")  # These are truth values only in a declared true/false question.
_WEIGHTED_CONCEPT = re.compile(r"(.*?)\s*[:：]\s*([\d.,]+(?:e[-+]\d+)?)", re.DOTALL)
_CHARACTER_TO_QUOTE = re.compile(r'[;；\n"]')
_QUOTED_NAME = r'"(?:[^"]|"")*"'


def parse_option_key(answer: str, options: Sequence[str]) -> str:
    """Return the key's letters. `answer` may be `B`, `a, c`, `(2)`, `B. Paris` or an option's text."""
    letters = OPTION_LETTERS[: len(options)]
    if len(answer) == 1 and answer in letters:
        return answer
    normalized_answer = normalize_width(answer)
    labels = _KEY_SEPARATOR.sub("", normalized_answer).upper()
    options_by_letter = dict(zip(letters, options, strict=False))
    text_matches = [letter for letter, option in options_by_letter.items() if option == answer]
    if _is_label_selection(labels, letters) and (answer.isupper() or not text_matches):
        return "".join(sorted(labels))
    if len(text_matches) == 1:
        return text_matches[0]
    labeled = _LABELED_OPTION.fullmatch(normalized_answer)
    if labeled and normalize_width(options_by_letter.get(labeled[1], "")) == labeled[2]:
        return labeled[1]
    if _is_label_selection(labels, "123456789"[: len(options)]):
        return "".join(sorted(letters[int(digit) - 1] for digit in labels))
    option_truth_values = [parse_truth_value(option) for option in options]
    if (truth_value := parse_truth_value(answer)) and option_truth_values.count(truth_value) == 1:
        return letters[option_truth_values.index(truth_value)]
    raise InvalidValueError("question_file.answer_not_option", answer=answer[:40], last_letter=letters[-1:])


def normalize_answer(fields: ItemFields) -> None:
    """Convert `fields["answer"]` in place to its stored form, and infer `fields["type"]` if it is absent."""
    answer = fields.get("answer", "")
    declared_type = parse_question_type(fields.get("type", ""))
    if options := fields.get("options"):
        answer = answer and parse_option_key(answer, options)
        inferred_type = "multiple" if len(answer) > 1 else "single"
    elif declared_type == "truefalse" and answer:
        answer = parse_truth_value(answer) or _TRUTH_VALUES_BY_LABEL.get(answer)
        if not answer:
            raise InvalidValueError("question_file.answer_not_boolean", answer=fields["answer"][:40])
        inferred_type = "truefalse"
    elif not declared_type and answer not in _VARIABLE_NAMES and (truth_value := parse_truth_value(answer)):
        answer, inferred_type = truth_value, "truefalse"
    elif "pairs" in fields:
        inferred_type = "matching"
    else:
        inferred_type = "numeric" if is_number(answer) else "short" if _is_short_answer(answer) else "essay"
    if answer:
        fields["answer"] = answer
    fields.setdefault("type", inferred_type)


def parse_concepts(
    text: str, parse_relevance: Callable[[str], float], split_on_commas: bool = False
) -> dict[str, float]:
    """Parse a list such as `sets:3;logic` into each concept's relevance, which defaults to 1.

    A colon that is not followed by a number is part of the name. A name that contains a semicolon is quoted,
    as in CSV.
    """
    concepts = {}
    separators = ";；\n、,，" if split_on_commas else ";；\n"
    for entry in re.findall(rf"(?: *{_QUOTED_NAME})?[^{separators}]*", text):
        weighted = _WEIGHTED_CONCEPT.fullmatch(entry.strip())
        if name := weighted[1] if weighted else entry.strip().removesuffix(":"):
            if re.fullmatch(_QUOTED_NAME, name) and _CHARACTER_TO_QUOTE.search(name[1:-1]):
                name = name[1:-1].replace('""', '"')
            concepts[name] = parse_relevance(weighted[2]) if weighted else 1
    return concepts


def format_concepts(concepts: Mapping[str, float]) -> str:
    """Format `concepts` so that `parse_concepts` returns the same mapping."""
    return ";".join(_format_concept(name, relevance) for name, relevance in concepts.items())


def build_difficulty_fields(
    difficulty: float, high_means: DifficultyDirection | None, location: Location
) -> ItemFields:
    """Convert `difficulty` to `p`, the proportion of points earned. Authors mean either `p` or `1 - p`."""
    if high_means is None:
        raise InvalidInputError("question_file.ambiguous_difficulty", location=location, value=difficulty)
    return {"p": difficulty if high_means == "easy" else round(1 - difficulty, 12)}


def _is_label_selection(labels: str, valid_labels: str) -> bool:
    """Return whether `labels` is a non-empty subset of `valid_labels`, without repetition."""
    return bool(labels) and set(labels) <= set(valid_labels) and len(set(labels)) == len(labels)


def _is_short_answer(answer: str) -> bool:
    is_plain_line = "\n" not in answer and not isinstance(answer, Html)
    return is_plain_line and 0 < len(answer) <= _MAX_SHORT_ANSWER_CHARACTERS


def _format_concept(name: str, relevance: float) -> str:
    if _CHARACTER_TO_QUOTE.search(name):
        name = '"' + name.replace('"', '""') + '"'
    return name if relevance == 1 and ":" not in name and "：" not in name else f"{name}:{relevance:.12g}"
