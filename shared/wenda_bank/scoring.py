"""Scores candidates' responses by an item's key, and determines the scores that an item can give."""

import re
from dataclasses import dataclass, replace
from typing import Self

from pydantic import with_config

from wenda_bank.item import Item, Response, UnitRules
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.stored_models import STORED_MODEL_CONFIG
from wenda_runtime.tabular.numbers import parse_number
from wenda_runtime.text import normalize_width

MAX_ENUMERATED_OPTION_COUNT = 12  # A multiple-answer item with n options has up to 2^n scores.
CREDIT_TOLERANCE = 1e-4

_MAX_QUANTITY_CHARACTERS = 200
_NUMBER = r"[+-]?(?:\d[\d,]*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"


@with_config(STORED_MODEL_CONFIG)
@dataclass(frozen=True)
class ChoiceKey:
    """The credit of each option of a choice or true/false item, as a fraction of its points."""

    credits: dict[str, float]  # By letter, or by "true" and "false".
    is_multiple: bool = False

    @classmethod
    def from_item(cls, item: Item) -> Self | None:
        """Return the key of `item`, or `None` if it has no options or no key."""
        if not item.answer or item.kind not in ("single", "multiple", "truefalse"):
            return None
        fractions = {response.answer: response.credit for response in item.get_responses()}
        return cls(fractions, item.kind == "multiple")

    def compute_credit(self, label: str) -> float | None:
        """Return the credit of the choice `label`, such as "AC", or `None` if it names no option.

        The empty label is an omitted response. Only a single choice can have a negative credit, as in Moodle.
        """
        if not label:
            return 0
        if "true" in self.credits:
            return self.credits.get(parse_truth_value(label) or "")
        letters = set(label)
        if not letters <= self.credits.keys():
            return None
        if self.is_multiple:
            credit = sum(self.credits[letter] for letter in letters)
            return 1 if credit > 1 - CREDIT_TOLERANCE else max(0, credit)
        return self.credits[label[0]] if len(letters) == 1 else 0


def compute_text_credit(item: Item, text: str) -> float:
    """Return the credit of the first response of a short-answer or numeric `item` that `text` matches."""
    if item.units:
        return _compute_quantity_credit(item, item.units, text)
    matches = (response for response in list_responses_by_precedence(item) if _is_match(item, response, text))
    return next((response.credit for response in matches), 0)


def list_responses_by_precedence(item: Item) -> list[Response]:
    """Return the responses of `item` in the order in which to test them: the catch-all `*` is last."""
    return sorted(item.get_responses(), key=lambda response: response.answer == "*")


def list_attainable_credits(item: Item) -> set[float] | None:
    """Return every credit that the key of `item` can give, or `None` if it can give any from 0 to 1."""
    if item.kind == "essay" or (item.kind == "multiple" and len(item.options) > MAX_ENUMERATED_OPTION_COUNT):
        return None
    if item.kind == "matching":
        prompt_count = max(1, sum(bool(prompt) for prompt, _ in item.pairs))
        return {correct_count / prompt_count for correct_count in range(prompt_count + 1)}
    fractions = [response.credit for response in item.get_responses()]
    if item.units:
        fractions += [_apply_unit_penalty(item.units, credit) for credit in fractions]
    if item.kind != "multiple":
        return {0, 1, *fractions}
    sums = {0.0}
    for credit in fractions:
        sums |= {round(total + credit, 7) for total in sums}
    return {1, *(min(1, max(0, total)) for total in sums)}


def is_one_point_unattainable(item: Item, max_points: float) -> bool:
    """Return whether a score of 1 on `item`, out of `max_points`, can only mean a correct response.

    Markers give partial credit for written answers, whatever the key says.
    """
    if max_points < 1:
        return True
    if item.kind not in ("single", "multiple", "truefalse", "matching"):
        return False
    fractions = list_attainable_credits(item)
    return fractions is not None and all(abs(credit * max_points - 1) > 0.01 for credit in fractions)


def _compute_quantity_credit(item: Item, units: UnitRules, text: str) -> float:
    """Return the credit of a number with a unit. As in Moodle, the right number without it is penalized."""
    text = "".join(normalize_width(text).split())
    number = re.search(
        f"{_NUMBER}$" if units.precedes_number else f"^{_NUMBER}", text[:_MAX_QUANTITY_CHARACTERS]
    )
    if not number:
        return 0
    multipliers = {
        "".join(normalize_width(unit).split()): multiplier for unit, multiplier in units.multipliers
    }
    multiplier = multipliers.get(text[: number.start()] + text[number.end() :])
    value = float(number[0].replace(",", ""))
    for response in list_responses_by_precedence(item):
        if multiplier and _is_within_tolerance(response, value / multiplier):
            return response.credit
        if _is_within_tolerance(response, value):
            return _apply_unit_penalty(units, response.credit)
    return 0


def _apply_unit_penalty(units: UnitRules, credit: float) -> float:
    return max(0, credit - units.penalty * (credit if units.penalty_base == "credit" else 1))


def _is_within_tolerance(response: Response, value: float) -> bool:
    if response.answer == "*":
        return True
    expected = parse_number(response.answer)
    return abs(value - expected) <= response.tolerance + 1e-12 * max(1, abs(expected))


def _is_match(item: Item, response: Response, text: str) -> bool:
    if item.kind == "numeric" and response.answer != "*":
        try:
            return _is_within_tolerance(response, parse_number(text))
        except ValueError:
            return False
    answer, text = normalize_width(response.answer).strip(), normalize_width(text).strip()
    if not item.case_sensitive:
        answer, text = answer.casefold(), text.casefold()
    # Searching for each literal in turn avoids backtracking.
    first, *literals = replace(response, answer=answer).split_at_wildcards()
    if not literals or not text.startswith(first):
        return text == first
    text = text.removeprefix(first)
    for literal in literals[:-1]:
        if (index := text.find(literal)) < 0:
            return False
        text = text[index + len(literal) :]
    return text.endswith(literals[-1])
