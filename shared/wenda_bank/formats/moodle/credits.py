"""Rounds credits to the fractions that Moodle accepts. One other fraction makes it refuse the whole file."""

from dataclasses import replace
from functools import lru_cache

from wenda_bank.item import CREDIT_DIGITS, Item, Response
from wenda_bank.scoring import CREDIT_TOLERANCE, list_responses_by_precedence

_FULL_CREDIT = 2520  # The least common multiple of the denominators, so that sums are exact.
# From Moodle's `question_bank::fraction_options`: p/q for q up to 6, tenths, 1/q for q up to 10, and 1/20.
_FRACTIONS = sorted(
    {
        _FULL_CREDIT * numerator // denominator
        for denominator in (4, 6, 10)
        for numerator in range(denominator + 1)
    }
    | {_FULL_CREDIT // denominator for denominator in (7, 8, 9, 20)}
)
_CANDIDATE_COUNT = 4


def round_credits(item: Item) -> list[Response]:
    """Return the responses of `item` in the order of precedence, with credits that Moodle accepts.

    A partial credit becomes neither 0 nor 1, and the correct options of a multiple-answer question still
    add up to full marks. Of a true/false question, Moodle stores only which answer has exactly 100%.
    """
    responses = list_responses_by_precedence(item)
    if item.kind == "truefalse":
        return [replace(response, credit=float(response.answer == item.answer)) for response in responses]
    exact_credits = tuple(response.credit for response in responses)
    rounded_credits = _round_fractions(exact_credits, item.kind == "multiple")
    if rounded_credits == exact_credits:
        return responses
    return [
        replace(response, credit=credit) for response, credit in zip(responses, rounded_credits, strict=True)
    ]


def is_same_credit(first: float, second: float) -> bool:
    return abs(first - second) < CREDIT_TOLERANCE


@lru_cache(maxsize=1024)
def _round_fractions(exact_credits: tuple[float, ...], is_additive: bool) -> tuple[float, ...]:
    fractions = [_list_nearest_fractions(abs(credit))[0] for credit in exact_credits]
    if is_additive:
        positive_indexes = [index for index, credit in enumerate(exact_credits) if credit > 0]
        positive_fractions = _round_preserving_sum([exact_credits[index] for index in positive_indexes])
        for index, fraction in zip(positive_indexes, positive_fractions, strict=True):
            fractions[index] = fraction
    return tuple(
        round((-fraction if credit < 0 else fraction) / _FULL_CREDIT, CREDIT_DIGITS)
        for credit, fraction in zip(exact_credits, fractions, strict=True)
    )


def _list_nearest_fractions(credit: float) -> list[int]:
    if is_same_credit(credit, 0) or is_same_credit(credit, 1):
        return [round(credit) * _FULL_CREDIT]
    return sorted(_FRACTIONS[1:-1], key=lambda fraction: abs(fraction - credit * _FULL_CREDIT))[
        :_CANDIDATE_COUNT
    ]


def _round_preserving_sum(exact_credits: list[float]) -> tuple[int, ...]:
    """Return the fractions with the least squared error among those that have the sum of `exact_credits`.

    If none have it, the nearest larger sum is used, since Moodle caps a grade at full marks.
    """
    best_by_sum: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for credit in exact_credits:
        previous, best_by_sum = best_by_sum, {}
        for fraction in _list_nearest_fractions(credit):
            for total, (error, fractions) in previous.items():
                candidate = (error + (fraction - credit * _FULL_CREDIT) ** 2, (*fractions, fraction))
                best_by_sum[total + fraction] = min(candidate, best_by_sum.get(total + fraction, candidate))
    target = round(sum(exact_credits) * _FULL_CREDIT)
    return best_by_sum[min(best_by_sum, key=lambda total: (total < target, abs(total - target)))][1]
