"""Choice questions, whose options both versions of QTI reference by identifier."""

from collections.abc import Collection, Mapping

from wenda_bank.formats.item_builder import ItemFields, build_answer_fields
from wenda_bank.item import CREDIT_DIGITS, OPTION_LETTERS, Response
from wenda_bank.question_types import QuestionType, parse_truth_value


def build_choice_fields(
    question_type: QuestionType,
    options: Mapping[str, str],
    option_credits: Mapping[str, float],
    option_feedback: Mapping[str, str],
) -> ItemFields:
    """Return the answer fields of a choice question. The keys of each mapping are option identifiers.

    QTI represents a true/false question as a choice between two options.
    """
    truth_values = [parse_truth_value(option) or "" for option in options.values()]
    is_true_false = question_type == "truefalse" and sorted(truth_values) == ["false", "true"]
    responses = [
        Response(label, option_credits.get(identifier, 0), option_feedback.get(identifier, ""))
        for label, identifier in zip(truth_values if is_true_false else OPTION_LETTERS, options, strict=False)
    ]
    if is_true_false:
        responses.sort(key=lambda response: response.answer, reverse=True)
        return build_answer_fields("truefalse", responses)
    choice_type: QuestionType = "multiple" if question_type == "multiple" else "single"
    return build_answer_fields(choice_type, responses, list(options.values()))


def distribute_credit(correct_ids: Collection[str], option_ids: Collection[str]) -> dict[str, float]:
    """Give each correct option an equal fraction of the credit, and each other option the negative of it."""
    credit = round(1 / max(1, len(correct_ids)), CREDIT_DIGITS)
    return {identifier: credit if identifier in correct_ids else -credit for identifier in option_ids}
