"""Finds the parts of a PDF page that are not linear text: drawings, images and typeset formulas.

A PDF stores a formula as loose glyphs and lines, from which its structure cannot be recovered reliably. So a
formula with a fraction, a root, a bar or an unidentified symbol is kept as a picture.
"""

from collections.abc import Sequence

from wenda_bank.formats.pdf.geometry import Box, Glyph, compute_bounds

MAX_RULE_THICKNESS = 2
_TOUCHING_DISTANCE = 1.5
_MAX_FIGURE_CHARACTERS = 40  # A graphic behind more text than this is a watermark or a frame.


def find_figures(
    rules: Sequence[Box], shapes: Sequence[Box], characters: Sequence[Glyph], font_size: float
) -> tuple[list[Box], list[Glyph]]:
    """Return the areas to render, and a glyph for each answer blank. Underlined characters get the tag `u`.

    `rules` are the horizontal and vertical lines, and `shapes` are all other graphics.
    """
    drawings, radicals = _classify_shapes(shapes, characters, font_size)
    formulas, blanks = [*radicals, *(glyph.box for glyph in characters if glyph.is_symbol)], []
    for box in _merge_boxes(rules):
        if box.width < 25 * font_size and any(box.is_near(other, _TOUCHING_DISTANCE) for other in drawings):
            drawings.append(box)
        elif box.width <= 2 * MAX_RULE_THICKNESS and 0.7 * font_size < box.height < 3 * font_size:
            formulas += (
                [box] if _grow_formula(box, characters, font_size) != box else []
            )  # An absolute value.
        elif box.height <= MAX_RULE_THICKNESS and 0.3 * font_size < box.width < 30 * font_size:
            above, below = (_find_adjacent_glyphs(box, characters, font_size * sign) for sign in (-1, 1))
            if _is_formula_bar(box, above, below, font_size):
                formulas.append(
                    compute_bounds([box, *(glyph.box for glyph in above + below if not glyph.is_prose)])
                )
                continue
            for glyph in above:
                glyph.tags = f"u {glyph.tags}".strip()
            if not above and box.width > font_size:
                blanks.append(Glyph(box._replace(top=box.bottom - font_size), "____", size=font_size))
    formulas = [_grow_formula(box, characters, font_size) for box in _merge_boxes(formulas)]
    figures = _merge_boxes(
        drawings + _merge_boxes(formulas, distance=-_TOUCHING_DISTANCE), distance=-_TOUCHING_DISTANCE
    )
    return [_include_cut_glyphs(box, characters) for box in figures if box.height > 3], blanks


def _classify_shapes(
    shapes: Sequence[Box], characters: Sequence[Glyph], font_size: float
) -> tuple[list[Box], list[Box]]:
    """Return the drawings, and the radical signs."""
    drawings: list[Box] = []
    radicals: list[Box] = []
    for box in _merge_boxes(shapes):
        covered = [glyph for glyph in characters if box.has_center_of(glyph.box)]
        if covered and box.height < 3 * font_size:  # A radical sign, unless it is a button around words.
            radicals += [] if any(glyph.is_prose for glyph in covered) else [box]
        elif len(covered) < _MAX_FIGURE_CHARACTERS:
            drawings.append(box)
    return drawings, radicals


def _find_adjacent_glyphs(rule: Box, characters: Sequence[Glyph], offset: float) -> list[Glyph]:
    top, bottom = sorted((rule.center_y, rule.center_y + offset))
    area = Box(rule.left, top, rule.right, bottom)
    return [
        glyph for glyph in characters if top - 20 < glyph.box.top < bottom and area.has_center_of(glyph.box)
    ]


def _is_formula_bar(rule: Box, above: Sequence[Glyph], below: Sequence[Glyph], font_size: float) -> bool:
    """Return whether `rule` is a fraction bar or an overline. Below an underline, a line of text runs on."""
    if not below:
        return False
    terms = [compute_bounds([glyph.box for glyph in glyphs]) for glyphs in (above, below) if glyphs]
    is_close = terms[-1].top - rule.bottom < 0.3 * font_size
    is_filled = max(term.width for term in terms) > rule.width - 1.5 * font_size
    if not any(glyph.is_prose for glyph in (*above, *below)):
        return is_close and is_filled
    return (
        len(terms) == 2
        and is_close
        and all(abs(term.center_x - rule.center_x) < 0.1 * font_size for term in terms)
        and terms[0].width != terms[1].width
    )


def _grow_formula(formula: Box, characters: Sequence[Glyph], font_size: float) -> Box:
    """Extend `formula` over the adjacent digits, letters and operators."""
    reach = 2 * font_size
    candidates = [
        glyph
        for glyph in characters
        if formula.top - reach < glyph.box.top < formula.bottom + reach and not glyph.is_prose
    ]
    center_x = formula.center_x
    for glyph in sorted(candidates, key=lambda glyph: abs(glyph.box.center_x - center_x)) * 2:
        box = glyph.box
        overlap = min(box.bottom, formula.bottom) - max(box.top, formula.top)
        is_beside = overlap > 0.3 * box.height and formula.is_near(box, 0.5 * font_size)
        # An arrow or the limit of a sum is directly above or below.
        is_attached = (glyph.is_symbol or glyph.size < 0.8 * font_size) and formula.is_near(
            box, 0.1 * font_size
        )
        if is_beside or is_attached:
            formula = compute_bounds([formula, box])
    return formula


def _include_cut_glyphs(figure: Box, characters: Sequence[Glyph]) -> Box:
    return compute_bounds([figure, *(glyph.box for glyph in characters if figure.has_center_of(glyph.box))])


def _merge_boxes(boxes: Sequence[Box], distance: float = _TOUCHING_DISTANCE) -> list[Box]:
    """Return the bounding box of each cluster of `boxes` that are at most `distance` apart."""
    clusters: list[Box] = []
    for box in sorted(boxes, key=lambda box: box.top):
        while touching := [cluster for cluster in clusters if cluster.is_near(box, distance)]:
            clusters = [cluster for cluster in clusters if cluster not in touching]
            box = compute_bounds([box, *touching])
        clusters.append(box)
    return clusters
