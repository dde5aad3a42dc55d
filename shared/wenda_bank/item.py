"""The item model: a question with its key, metadata and statistics."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, with_config

from wenda_bank.item_statistics import Statistics
from wenda_bank.markup import Markup, to_plain_text
from wenda_bank.question_types import QuestionType, is_number, parse_question_type
from wenda_runtime.stored_models import STORED_MODEL_CONFIG

OPTION_LETTERS = ascii_uppercase
EASY_MIN_P = 0.7
MEDIUM_MIN_P = 0.4
CREDIT_DIGITS = 7  # The precision that Moodle stores.
WILDCARD = re.compile(r"(?<!\\)\*+")


@with_config(STORED_MODEL_CONFIG)
@dataclass(frozen=True, slots=True)
class Response:
    """The credit and feedback for one possible response."""

    answer: str  # An option's letter, "true" or "false", a number, or plain text. "*" matches any other.
    credit: Annotated[float, Field(ge=-1, le=1)] = 1  # A fraction of the item's points.
    feedback: str = ""
    tolerance: NonNegativeFloat = 0
    is_pattern: bool = False  # In `answer`, `*` matches any text and `\*` is an asterisk, as in Moodle.

    def split_at_wildcards(self) -> list[str]:
        """Return the literal texts around the wildcards of `answer`: one more than there are wildcards."""
        if not (self.is_pattern or self.answer == "*"):
            return [self.answer]
        return [literal.replace("\\*", "*") for literal in WILDCARD.split(self.answer)]


@with_config(STORED_MODEL_CONFIG)
@dataclass(frozen=True, slots=True)
class UnitRules:
    """The units in which a numeric answer may be given, and the penalty for a wrong or missing one."""

    # Each unit with the number of it in the key's unit: `(("m", 1), ("cm", 100))`.
    multipliers: Annotated[tuple[tuple[str, PositiveFloat], ...], Field(min_length=1)]
    penalty: Annotated[float, Field(ge=0, le=1)] = 0
    penalty_base: Literal["credit", "points"] = "credit"  # What `penalty` is a fraction of.
    input: Literal["text", "radio", "menu"] = "text"
    precedes_number: bool = False


def build_default_responses(kind: QuestionType, answer: str, option_count: int) -> tuple[Response, ...]:
    """Return the responses that the key `answer` implies when the author gives no credits."""
    if kind in ("short", "numeric"):
        return (Response(answer),)
    return () if kind in ("essay", "matching") else _build_choice_responses(kind, answer, option_count)


@lru_cache(maxsize=4096)
def _build_choice_responses(kind: QuestionType, answer: str, option_count: int) -> tuple[Response, ...]:
    if kind == "truefalse":
        return tuple(Response(value, float(value == answer)) for value in ("true", "false"))
    key_credit = round(1 / len(answer), CREDIT_DIGITS) if answer and kind == "multiple" else 1
    # Without a penalty, selecting every option would earn full credit.
    distractor_credit = -key_credit if kind == "multiple" else 0
    return tuple(
        Response(letter, key_credit if letter in answer else distractor_credit)
        for letter in OPTION_LETTERS[:option_count]
    )


class Item(Statistics):
    """A question with its key, metadata and statistics."""

    id: str = Field(min_length=1, max_length=200)
    edition: int = 1  # Incremented when the wording or key changes, so that earlier sittings stop counting.
    needs_recalibration: bool = False  # It has changed, and no sitting has measured it since.
    markup: Markup = "plain"  # Applies to every displayed text; see `wenda_bank.markup`.
    text: str = ""
    options: tuple[str, ...] = Field((), max_length=len(OPTION_LETTERS))
    answer: str = ""  # With options, the letters of the correct ones: "B" or "AC".
    responses: tuple[Response, ...] = ()  # Empty if `answer` implies them.
    pairs: tuple[tuple[str, str], ...] = ()  # Prompts and their matches. A distractor has an empty prompt.
    case_sensitive: bool = False
    units: UnitRules | None = None
    explanation: str = ""
    feedback_right: str = ""
    feedback_partial: str = ""
    feedback_wrong: str = ""
    type: str = ""
    points: PositiveFloat | None = None
    level: str = ""
    concepts: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # Each concept's relevance.
    passage: str = ""
    passage_text: str = ""
    exposure: NonNegativeInt = 0
    attributes: dict[str, str] = Field(default_factory=dict)

    @property
    def effective_level(self) -> str:
        """The authored difficulty level, or else the one derived from `p`."""
        if self.level or self.p is None:
            return self.level
        return "easy" if self.p >= EASY_MIN_P else "medium" if self.p >= MEDIUM_MIN_P else "hard"

    @property
    def title(self) -> str:
        return self.attributes.get("title", "")

    @property
    def kind(self) -> QuestionType:
        """The question type. `type` is free text, so the content takes precedence over it."""
        declared_type = parse_question_type(self.type)
        if self.pairs:
            return "matching"
        if self.options:
            is_multiple = declared_type == "multiple" or (len(self.answer) > 1 and declared_type != "single")
            return "multiple" if is_multiple else "single"
        if self.answer in ("true", "false") and declared_type in (None, "truefalse", "single"):
            return "truefalse"
        if self.answer and declared_type in ("short", "numeric"):
            return declared_type if is_number(self.answer) else "short"
        return "short" if self.answer and not self.type else "essay"

    def get_responses(self) -> tuple[Response, ...]:
        """Return the authored responses, or else the default ones. With options, there is one for each."""
        return self.responses or build_default_responses(
            self.kind, to_plain_text(self.answer, self.markup), len(self.options)
        )

    def rebuild_responses(self) -> tuple[Response, ...]:
        """Return the default responses for an edited key, with what still applies of the authored ones.

        Each answer keeps its feedback, and a typed key keeps its tolerance and the meaning of its asterisks.
        """
        feedback = {response.answer: response.feedback for response in self.responses}
        old_key = max(self.responses, key=lambda response: response.credit, default=Response(""))
        defaults = build_default_responses(
            self.kind, to_plain_text(self.answer, self.markup), len(self.options)
        )
        return tuple(
            replace(
                response,
                feedback=feedback.get(response.answer, ""),
                tolerance=old_key.tolerance if self.kind == "numeric" else 0,
                is_pattern=old_key.is_pattern and self.kind == "short" and "*" in response.answer,
            )
            for response in defaults
        )

    def iter_markup_texts(self) -> Iterator[str]:
        """Yield every text that is written in `markup`."""
        yield from (self.passage_text, self.text, *self.options, self.explanation)
        yield from (self.feedback_right, self.feedback_partial, self.feedback_wrong)
        yield from (text for pair in self.pairs for text in pair)
        yield from (response.feedback for response in self.responses)
        if not self.options:
            yield self.answer

    def permute_options(self, order: str) -> Self:
        """Return a copy with the options permuted, and the key and responses relettered to match.

        `order` has the current letters in their new order, such as "CAB".
        """
        new_letters = dict(zip(order, OPTION_LETTERS, strict=False))
        responses = (replace(response, answer=new_letters[response.answer]) for response in self.responses)
        return self.model_copy(
            update={
                "options": tuple(self.options[OPTION_LETTERS.index(letter)] for letter in order),
                "answer": "".join(sorted(new_letters.get(letter, letter) for letter in self.answer)),
                "responses": tuple(sorted(responses, key=lambda response: response.answer)),
            }
        )

    def merge_statistics(self, statistics: Statistics) -> Self:
        """Return a copy in which the fields that are set on `statistics` override this item's."""
        updates = {name: getattr(statistics, name) for name in statistics.model_fields_set}
        return self.model_copy(update=updates)
