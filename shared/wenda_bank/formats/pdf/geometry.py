"""Boxes and glyphs on a PDF page. Coordinates are in points, and y points down."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

DESCENT = 0.15  # The part of a character's box that is below the baseline.


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def center_y(self) -> float:
        return (self.top + self.bottom) / 2

    def is_near(self, other: Box, margin: float) -> bool:
        return (
            self.left - margin <= other.right
            and other.left - margin <= self.right
            and self.top - margin <= other.bottom
            and other.top - margin <= self.bottom
        )

    def has_center_of(self, other: Box) -> bool:
        return self.left <= other.center_x <= self.right and self.top <= other.center_y <= self.bottom


@dataclass(slots=True)
class Glyph:
    """A character, an answer blank, or a figure."""

    box: Box
    text: str = ""  # Empty for a figure.
    tags: str = ""  # As in `RichText`.
    size: float = 0  # The font size.
    image: bytes = b""  # A figure as PNG.
    is_symbol: bool = False  # Its font is for mathematics, and `text` may not be what it shows.
    is_prose: bool = False  # It is part of a word or a label, and so not of a formula.

    @property
    def baseline(self) -> float:
        return self.box.bottom - DESCENT * self.size


def compute_bounds(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))
