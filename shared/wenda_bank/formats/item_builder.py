"""Builds an `Item` from the fields that a reader parsed, independently of the file format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from operator import attrgetter
from typing import Any

from pydantic import ValidationError

from wenda_bank.item import OPTION_LETTERS, Item, Response, build_default_responses
from wenda_bank.markup import Html, to_html
from wenda_bank.question_types import QuestionType, is_number
from wenda_runtime.errors import InvalidValueError

type ItemFields = dict[str, Any]  # Values for `Item`, by field name, before validation.

ANSWER_BLANK = "_____"
MARKUP_FIELDS = (
    "passage_text",
    "text",
    "explanation",
    "feedback_right",
    "feedback_partial",
    "feedback_wrong",
    "answer",
)

_CONTENT_FIELDS = frozenset((*MARKUP_FIELDS, "markup", "options"))
_CREDIT_TOLERANCE = 1e-4

# Most options have only a letter and a default credit, so a bank's items can share a few instances.
intern_response = lru_cache(maxsize=256, typed=True)(Response)


def generate_item_id(fields: ItemFields, colliding_id: str = "") -> str:
    """Return a hash of the question's content, so that the id does not depend on its position in the file.

    If the id is already in use, passing it as `colliding_id` gives the next one in a deterministic sequence.
    """
    content = (colliding_id, fields.get("text", ""), *fields.get("options", ()), fields.get("answer", ""))
    return "q" + blake2b("\0".join(content).encode(), digest_size=5).hexdigest()


def build_item(fields: ItemFields) -> Item:
    """Validate `fields` as an item. Its markup is HTML if any of its texts is `Html`, and plain otherwise."""
    if Html in map(type, _list_markup_texts(fields)):
        fields = _convert_texts_to_html(fields)
    return Item.model_validate(fields)


def convert_item_to_html(item: Item) -> Item:
    """Return `item` with its texts in HTML."""
    return item if item.markup == "html" else Item.model_validate(_convert_texts_to_html(dict(item)))


def build_draft_item(fields: ItemFields, source_text: str) -> Item:
    """Return an item with the valid values of `fields`. Without an id, it gets a hash of its content."""
    generated_id = generate_item_id(fields if fields.get("text") else fields | {"text": source_text})
    try:
        return build_item(fields | {"id": fields.get("id") or generated_id})
    except ValidationError as error:
        invalid_names = {details["loc"][0] for details in error.errors() if details["loc"]}
        valid_names = fields.keys() - invalid_names if invalid_names else fields.keys() & _CONTENT_FIELDS
        return build_item({"id": generated_id} | {name: fields[name] for name in valid_names if fields[name]})


def build_answer_fields(
    question_type: QuestionType, responses: Sequence[Response], options: Sequence[str] = ()
) -> ItemFields:
    """Return the type, options and key of a question whose format gives a credit for each response."""
    if len(options) > len(OPTION_LETTERS) or (question_type in ("single", "multiple") and len(options) < 2):
        raise InvalidValueError(
            "question_file.invalid_option_count", limit=len(OPTION_LETTERS), option_count=len(options)
        )
    key, has_default_scoring = _validate_responses(question_type, tuple(responses), len(options))
    fields: ItemFields = {"type": question_type, "options": options, "answer": key}
    return fields if has_default_scoring else fields | {"responses": responses}


def build_matching_fields(pairs: Sequence[tuple[str, str]]) -> ItemFields:
    """Return the fields of a matching question. A pair with an empty prompt is a distractor."""
    if not any(prompt for prompt, _ in pairs) or not all(match for _, match in pairs):
        raise InvalidValueError("question_file.incomplete_pairs")
    return {"type": "matching", "pairs": pairs}


def derive_key(question_type: QuestionType, responses: Sequence[Response]) -> str:
    """Return the key that the credits of `responses` imply, or an empty string if none earns credit."""
    max_credit = max(map(attrgetter("credit"), responses), default=0)
    threshold = _CREDIT_TOLERANCE if question_type == "multiple" else max(max_credit, _CREDIT_TOLERANCE)
    correct_answers = [response.answer for response in responses if response.credit >= threshold]
    return "".join(correct_answers if question_type in ("single", "multiple") else correct_answers[:1])


@lru_cache(maxsize=256)
def _validate_responses(
    question_type: QuestionType, responses: tuple[Response, ...], option_count: int
) -> tuple[str, bool]:
    """Return the key, and whether `responses` equal the default responses for that key."""
    for response in responses:
        if not -1 <= response.credit <= 1:
            raise InvalidValueError("question_file.credit_out_of_range", credit=response.credit)
        if question_type == "numeric" and response.answer != "*" and not is_number(response.answer):
            raise InvalidValueError("question_file.answer_not_number", answer=response.answer[:40])
    key = derive_key(question_type, responses)
    if not key:
        raise InvalidValueError("question_file.no_correct_answer")
    defaults = build_default_responses(question_type, key, option_count)
    return key, len(defaults) == len(responses) and all(map(_is_default, responses, defaults, strict=True))


def _is_default(response: Response, default: Response) -> bool:
    return (
        response.answer == default.answer
        and not (response.feedback or response.tolerance or response.is_pattern)
        and abs(response.credit - default.credit) < _CREDIT_TOLERANCE
    )


def _list_markup_texts(fields: ItemFields) -> list[str | None]:
    texts = [*map(fields.get, MARKUP_FIELDS), *fields.get("options", ())]
    if "responses" in fields or "pairs" in fields:
        texts += [response.feedback for response in fields.get("responses", ())]
        texts += [text for pair in fields.get("pairs", ()) for text in pair]
    return texts


def _convert_texts_to_html(fields: ItemFields) -> ItemFields:
    return fields | {
        **{name: to_html(fields[name]) for name in MARKUP_FIELDS if name in fields},
        "markup": "html",
        "options": [to_html(option) for option in fields.get("options", ())],
        "pairs": [(to_html(prompt), to_html(match)) for prompt, match in fields.get("pairs", ())],
        "responses": [
            replace(response, feedback=str(to_html(response.feedback)))
            for response in fields.get("responses", ())
        ],
    }
