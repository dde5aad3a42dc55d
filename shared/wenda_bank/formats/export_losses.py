"""Finds what an LMS format cannot hold of the items that are exported to it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from wenda_bank.formats.lms_export import LmsFormat, get_lms_format
from wenda_bank.formats.moodle.credits import is_same_credit, round_credits
from wenda_bank.formats.moodle.gift_writer import format_gift_answer, list_gift_responses
from wenda_bank.formats.moodle.text_fields import MAX_ID_CHARACTERS, parse_short_answers
from wenda_bank.formats.qti.canvas_writer import format_canvas_answer, list_accepted_responses
from wenda_bank.item import Item, Response, build_default_responses
from wenda_bank.markup.conversion import TEX_FORMULA
from wenda_runtime.i18n import LocalizedText

MAX_LISTED_ITEMS = 10

_UNDISPLAYABLE_FILE = re.compile(r'pictures/\w{32}\.(?:wmf|emf|tiff)"|\[(?:picture|file): ')


@dataclass(frozen=True, slots=True)
class ExportLoss:
    """One way in which some items differ in the LMS."""

    description: LocalizedText
    item_ids: tuple[str, ...]

    def to_text(self) -> LocalizedText:
        item_ids = [
            *self.item_ids[:MAX_LISTED_ITEMS],
            *(["…"] if len(self.item_ids) > MAX_LISTED_ITEMS else []),
        ]
        return LocalizedText(
            "export_loss.summary", description=self.description, count=len(self.item_ids), item_ids=item_ids
        )

    def to_json(self) -> dict[str, object]:
        code = self.description.code.partition(".")[2]
        return {"code": code, "description": str(self.description), "items": self.item_ids}


def find_export_losses(name: str, items: Iterable[Item]) -> list[ExportLoss]:
    """Return what the format of the file `name` loses of `items`, starting with what changes grades."""
    lms_format = get_lms_format(name)
    if lms_format is None:
        return []
    checks = [(description, is_lost) for formats, description, is_lost in _CHECKS if lms_format in formats]
    item_ids: list[dict[str, None]] = [{} for _ in checks]  # An exam's forms may share items.
    for item in items:
        for affected_ids, (_, is_lost) in zip(item_ids, checks, strict=True):
            if is_lost(item):
                affected_ids[item.id] = None
    return [
        ExportLoss(description, tuple(affected_ids))
        for affected_ids, (description, _) in zip(item_ids, checks, strict=True)
        if affected_ids
    ]


def list_exported_responses(item: Item, lms_format: LmsFormat) -> Sequence[Response]:
    """Return the responses of `item` with the answers and credits that are read from its export."""
    responses = _convert_credits(item, lms_format)
    if lms_format == "qti":  # The reader divides each score by the highest that can be earned.
        positive_credits = [response.credit for response in responses if response.credit > 0] or [1]
        max_credit = sum(positive_credits) if item.kind == "multiple" else max(positive_credits)
        return [replace(response, credit=max(-1, response.credit / max_credit)) for response in responses]
    if item.kind == "short" and lms_format == "gift":
        return parse_short_answers(
            replace(response, answer=format_gift_answer(response)) for response in responses
        )
    if item.kind == "short" and lms_format == "canvas":
        return [replace(response, answer=format_canvas_answer(response)) for response in responses]
    return responses


def _convert_credits(item: Item, lms_format: LmsFormat) -> Sequence[Response]:
    """Return the responses of `item` with the credits that they have in the LMS."""
    if lms_format == "qti":
        return item.get_responses()
    if lms_format == "canvas" and item.kind == "multiple":  # Canvas's rule is the default one.
        return build_default_responses(item.kind, item.answer, len(item.options))
    if lms_format == "canvas":
        return [replace(response, credit=1) for response in list_accepted_responses(item)]
    return round_credits(item) if lms_format == "moodle" else list_gift_responses(item)


def _has_different_credits(lms_format: LmsFormat, item: Item) -> bool:
    exported_credits = {
        (response.answer, response.tolerance): response.credit
        for response in reversed(_convert_credits(item, lms_format))
    }
    return not all(
        is_same_credit(response.credit, exported_credits.get((response.answer, response.tolerance), 0))
        for response in item.get_responses()
    )


def _has_untypable_answer(item: Item) -> bool:
    has_markup = item.markup == "html" and re.search(r"<(?:img|math|table)\b", item.answer)
    return bool(has_markup or TEX_FORMULA.search(item.answer)) and item.kind == "short"


def _has_rich_match(item: Item) -> bool:
    return any(
        TEX_FORMULA.search(match) or (item.markup == "html" and "<" in match) for _, match in item.pairs
    )


def _has_undisplayable_file(item: Item) -> bool:
    return _UNDISPLAYABLE_FILE.search("\0".join(item.iter_markup_texts())) is not None


def _has_linked_file(item: Item) -> bool:
    return item.markup == "html" and any('href="pictures/' in text for text in item.iter_markup_texts())


def _has_overall_feedback(item: Item) -> bool:
    return bool(item.feedback_right or item.feedback_partial or item.feedback_wrong)


def _has_typed_answer_feedback(item: Item) -> bool:
    return any(response.feedback for response in item.responses) and item.kind in ("short", "numeric")


_ALL_FORMATS: tuple[LmsFormat, ...] = ("moodle", "gift", "canvas", "qti")
_CHECKS: tuple[tuple[tuple[LmsFormat, ...], LocalizedText, Callable[[Item], object]], ...] = (
    (("gift",), LocalizedText("export_loss.points"), lambda item: item.points not in (None, 1)),
    (("moodle",), LocalizedText("export_loss.rounded_credits"), partial(_has_different_credits, "moodle")),
    (("gift",), LocalizedText("export_loss.rounded_credits"), partial(_has_different_credits, "gift")),
    (("canvas",), LocalizedText("export_loss.partial_credit"), partial(_has_different_credits, "canvas")),
    (
        ("canvas",),
        LocalizedText("export_loss.wildcards"),
        lambda item: any(response.is_pattern for response in item.responses),
    ),
    (
        ("gift",),
        LocalizedText("export_loss.arrow"),
        lambda item: (
            item.kind == "short" and any("->" in response.answer for response in item.get_responses())
        ),
    ),
    (
        ("gift", "canvas"),
        LocalizedText("export_loss.case_sensitivity"),
        lambda item: item.case_sensitive and item.kind == "short",
    ),
    (("gift", "canvas", "qti"), LocalizedText("export_loss.units"), lambda item: item.units),
    (_ALL_FORMATS, LocalizedText("export_loss.untypable_answer"), _has_untypable_answer),
    (("moodle", "gift", "canvas"), LocalizedText("export_loss.match_formatting"), _has_rich_match),
    (_ALL_FORMATS, LocalizedText("export_loss.undisplayable_file"), _has_undisplayable_file),
    (("gift",), LocalizedText("export_loss.linked_file"), _has_linked_file),
    (("gift",), LocalizedText("export_loss.option_order"), lambda item: item.options),
    (("gift",), LocalizedText("export_loss.overall_feedback"), _has_overall_feedback),
    (
        ("moodle",),
        LocalizedText("export_loss.overall_feedback"),
        lambda item: not (item.options or item.pairs) and _has_overall_feedback(item),
    ),
    (("canvas",), LocalizedText("export_loss.partial_feedback"), lambda item: item.feedback_partial),
    (("canvas", "qti"), LocalizedText("export_loss.typed_answer_feedback"), _has_typed_answer_feedback),
    (
        ("gift", "canvas"),
        LocalizedText("export_loss.model_answer"),
        lambda item: item.kind == "essay" and item.answer,
    ),
    (("canvas",), LocalizedText("export_loss.concepts"), lambda item: item.concepts),
    (("moodle", "gift"), LocalizedText("export_loss.long_id"), lambda item: len(item.id) > MAX_ID_CHARACTERS),
)
