"""Finds the cells of ruled tables on a PDF page."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from wenda_bank.formats.pdf.figures import MAX_RULE_THICKNESS
from wenda_bank.formats.pdf.geometry import Box

_MIN_FRAME_FRACTION = 0.92  # Of the page's height. A longer rule is the frame of the page.
_TOLERANCE = 3  # In points. Borders are drawn in segments, which leave gaps at the corners.


def list_table_rows(rules: Sequence[Box], page_height: float) -> Iterator[list[Box]]:
    """Yield the cells of each row that `rules` enclose, from the top. A nested table stays in its cell."""
    verticals = [
        rule
        for rule in rules
        if rule.width <= MAX_RULE_THICKNESS < rule.height < _MIN_FRAME_FRACTION * page_height
    ]
    verticals = _join_segments(verticals)
    horizontals = [rule for rule in rules if rule.height <= MAX_RULE_THICKNESS < rule.width]
    left_edge = min((rule.left for rule in verticals if _is_left_border(rule, horizontals)), default=None)
    if left_edge is None:
        return
    borders = [rule.center_y for rule in horizontals if abs(rule.left - left_edge) < 2 * _TOLERANCE]
    # A row that is split between pages may have no border at the page break.
    left_rules = [rule for rule in verticals if abs(rule.left - left_edge) < _TOLERANCE]
    borders += [min(rule.top for rule in left_rules), max(rule.bottom for rule in left_rules)]
    for top, bottom in pairwise(_merge_coordinates(borders)):
        edges = _merge_coordinates(
            [
                rule.center_x
                for rule in verticals
                if rule.top < top + _TOLERANCE and rule.bottom > bottom - _TOLERANCE
            ]
        )
        if len(edges) > 2:
            yield [Box(left, top, right, bottom) for left, right in pairwise(edges)]


def _join_segments(verticals: Sequence[Box]) -> list[Box]:
    joined: list[Box] = []
    for rule in sorted(verticals, key=lambda rule: (round(rule.center_x), rule.top)):
        if (
            joined
            and round(joined[-1].center_x) == round(rule.center_x)
            and joined[-1].is_near(rule, _TOLERANCE)
        ):
            joined[-1] = joined[-1]._replace(bottom=max(joined[-1].bottom, rule.bottom))
        else:
            joined.append(rule)
    return joined


def _is_left_border(vertical: Box, horizontals: Sequence[Box]) -> bool:
    return any(
        abs(rule.left - vertical.left) < _TOLERANCE and rule.is_near(vertical, _TOLERANCE)
        for rule in horizontals
    )


def _merge_coordinates(coordinates: Sequence[float]) -> list[float]:
    merged: list[float] = []
    for coordinate in sorted(coordinates):
        if not merged or coordinate - merged[-1] > _TOLERANCE:
            merged.append(coordinate)
    return merged
