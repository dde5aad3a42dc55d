"""Parses MTEF, the equation format of MathType (version 5) and of Equation Editor 3.0 (version 3).

The reference is "MathType MTEF v.5" in the MathType SDK documentation. Sizes, colors and spacing are skipped.
"""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

type Node = Line | Character | Template | Pile | Matrix

MAX_DEPTH = 100


class Selector(IntEnum):
    """The templates of MTEF 5."""

    ANGLE, PARENTHESIS, BRACE, BRACKET, BAR, DOUBLE_BAR, FLOOR, CEILING, WHITE_BRACKET, INTERVAL = range(10)
    ROOT, FRACTION, UNDERBAR, OVERBAR, ARROW = range(10, 15)
    INTEGRAL, SUM, PRODUCT, COPRODUCT, UNION, INTERSECTION, INTEGRAL_OPERATOR, SUM_OPERATOR = range(15, 23)
    LIMIT, HORIZONTAL_BRACE, HORIZONTAL_BRACKET, LONG_DIVISION = range(23, 27)
    SUBSCRIPT, SUPERSCRIPT, SUBSUPERSCRIPT, DIRAC = range(27, 31)
    VECTOR, TILDE, HAT, ARC, JOINT_STATUS, STRIKE, BOX = range(31, 38)


class Typeface(IntEnum):
    """The styles that affect the meaning of a character. A negative typeface is an explicit font."""

    TEXT = 1
    FUNCTION = 2
    VARIABLE = 3
    VECTOR = 7
    EAST_ASIAN_TEXT = 12
    MARKER = 23


@dataclass(frozen=True, slots=True)
class Character:
    code: int  # MTCode: Unicode, with additions in the private use area.
    typeface: int
    starts_function: bool = False
    embellishments: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Line:
    children: list[Node]


@dataclass(frozen=True, slots=True)
class Template:
    selector: Selector
    variation: int
    children: list[Node]  # The slots, followed by the characters that the template draws.


@dataclass(frozen=True, slots=True)
class Pile:
    alignment: int  # 1 is left, 2 center, 3 right, 4 at the relation and 5 at the decimal point.
    children: list[Node]


@dataclass(frozen=True, slots=True)
class Matrix:
    alignment: int
    column_count: int
    children: list[Node]  # The cells, in row-major order.


class _Record(IntEnum):
    END, LINE, CHARACTER, TEMPLATE, PILE, MATRIX, EMBELLISHMENT, RULER, FONT_STYLE, SIZE = range(10)
    COLOR, COLOR_DEFINITION, FONT_DEFINITION, PREFERENCES, ENCODING_DEFINITION = range(15, 20)
    FUTURE = 100


class _Option(IntFlag):
    NULL_LINE = 0x01
    RULER = 0x02
    LINE_SPACING = 0x04
    NUDGE = 0x08


_TYPESIZE_RECORDS = range(10, 15)
_SUM_LIMITS = 0x40
_VERSION_3_TEMPLATES = {  # The MTEF 5 selector, and the MTEF 5 variation for each of MTEF 3's.
    **{selector: (Selector(selector), (3, 1, 2)) for selector in range(8)},
    **{8 + index: (Selector.INTERVAL, (ends,)) for index, ends in enumerate((0x22, 0x33, 0x23, 0x12, 0x30))},
    13: (Selector.ROOT, (0, 1)),
    14: (Selector.FRACTION, (0, 1)),
    15: (Selector.SUBSUPERSCRIPT, (0, 0, 0)),
    16: (Selector.UNDERBAR, (0, 1)),
    17: (Selector.OVERBAR, (0, 1)),
    18: (Selector.ARROW, (0x14, 0x18)),
    19: (Selector.ARROW, (0x24, 0x28)),
    20: (Selector.ARROW, (0x34, 0x38)),
    21: (Selector.INTEGRAL, (1, 1, 1, 5, 5)),
    22: (Selector.INTEGRAL, (2, 2, 6, 6)),
    23: (Selector.INTEGRAL, (3, 3, 7, 7)),
    24: (Selector.INTEGRAL, (0x41, 0x41, 0x45)),
    25: (Selector.INTEGRAL, (0x46, 0x42)),
    26: (Selector.INTEGRAL, (0x47, 0x43)),
    27: (Selector.HORIZONTAL_BRACE, (1,)),
    28: (Selector.HORIZONTAL_BRACE, (0,)),
    **{29 + 2 * index: (Selector(Selector.SUM + index), (_SUM_LIMITS,) * 3) for index in range(5)},
    **{30 + 2 * index: (Selector(Selector.SUM + index), (0, 0)) for index in range(5)},
    39: (Selector.LIMIT, (0, 0, 0)),
    40: (Selector.LONG_DIVISION, (1, 0)),
    41: (Selector.FRACTION, (2, 6, 3)),
    42: (Selector.INTEGRAL_OPERATOR, (0, 0, 0)),
    43: (Selector.SUM_OPERATOR, (_SUM_LIMITS,) * 3),
    44: (Selector.SUBSUPERSCRIPT, (1, 1, 1)),
    45: (Selector.DIRAC, (3, 1, 2)),
    46: (Selector.VECTOR, (5, 6, 7)),
    47: (Selector.VECTOR, (1, 2, 3)),
    48: (Selector.ARC, (0,)),
}


def parse_mtef(content: bytes) -> Line:
    """Return the equation in `content`. Raises `ValueError` if it is malformed or has another version."""
    try:
        return _MtefParser(content).parse_equation()
    except LookupError as error:
        raise ValueError("MTEF data is truncated or has an unknown template") from error


class _MtefParser:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._offset = 5  # After the version, the platform, and the product with its version.
        self._is_version_3 = content[0] == 3

    def parse_equation(self) -> Line:
        if not self._is_version_3:
            if self._content[0] != 5:
                raise ValueError(f"MTEF version: expected 3 or 5, found {self._content[0]}")
            self._skip_string()  # The application's key.
            self._offset += 1
        return Line(self._parse_object_list(0))

    def _parse_object_list(self, depth: int) -> list[Node]:
        if depth > MAX_DEPTH:
            raise ValueError(f"MTEF data has more than {MAX_DEPTH} levels of nesting")
        nodes: list[Node] = []
        while (tag := self._read_byte()) != _Record.END:
            record = tag & 0x0F if self._is_version_3 else tag
            if _Record.LINE <= record <= _Record.MATRIX:
                nodes.append(self._parse_object(record, self._read_options(tag), depth + 1))
            else:
                self._skip_record(record)
        return nodes

    def _parse_object(self, record: int, options: int, depth: int) -> Node:
        match record:
            case _Record.CHARACTER:
                return self._parse_character(options)
            case _Record.LINE:
                self._offset += 2 if options & _Option.LINE_SPACING else 0
                self._skip_optional_ruler(options)
                return Line([] if options & _Option.NULL_LINE else self._parse_object_list(depth))
            case _Record.TEMPLATE:
                return self._parse_template(depth)
            case _Record.PILE:
                alignment, _ = self._read_byte(), self._read_byte()
                self._skip_optional_ruler(options)
                return Pile(alignment, self._parse_object_list(depth))
            case _:
                _, alignment, _, row_count, column_count = (self._read_byte() for _ in range(5))
                self._offset += (row_count + 4) // 4 + (column_count + 4) // 4  # Two bits for each border.
                cells = self._parse_object_list(depth)
                if not cells or len(cells) != row_count * column_count:
                    raise ValueError(f"MTEF matrix of {row_count}×{column_count} has {len(cells)} cells")
                return Matrix(alignment, column_count, cells)

    def _parse_character(self, options: int) -> Character:
        if options & 0x20:
            raise ValueError("MTEF character has a font position but no MTCode value")
        typeface = self._read_byte()
        typeface = self._read_word() - 0x8000 if typeface == 0xFF else typeface - 0x80
        code = self._read_word()
        if self._is_version_3:
            has_embellishments, starts_function = options & 0x02, False
        else:
            has_embellishments, starts_function = options & 0x01, bool(options & 0x02)
            self._offset += (1 if options & 0x04 else 0) + (2 if options & 0x10 else 0)  # The font position.
        embellishments = []
        while has_embellishments and (tag := self._read_byte()) != _Record.END:
            record = tag & 0x0F if self._is_version_3 else tag
            if record == _Record.EMBELLISHMENT:
                self._read_options(tag)
                embellishments.append(self._read_word() if self._is_version_3 else self._read_byte())
            else:
                self._skip_record(record)
        return Character(code, typeface, starts_function, tuple(embellishments))

    def _parse_template(self, depth: int) -> Template:
        number, variation = self._read_byte(), self._read_byte()
        if self._is_version_3:
            selector, variations = _VERSION_3_TEMPLATES[number]
            variation = variations[variation]
        else:
            selector = Selector(number)
            if variation & 0x80:
                variation = variation & 0x7F | self._read_byte() << 8
        self._offset += 1  # The alignment of a fence, or whether an integral sign expands.
        return Template(selector, variation, self._parse_object_list(depth))

    def _read_options(self, tag: int) -> int:
        """Return the options of the record that starts with `tag`, and skip its nudge."""
        options = tag >> 4 if self._is_version_3 else self._read_byte()
        if options & _Option.NUDGE and self._read_word() == 0x8080:  # Two 16-bit offsets follow.
            self._offset += 4
        return options

    def _skip_record(self, record: int) -> None:
        match record:
            case _Record.RULER:
                self._skip_tab_stops()
            case _Record.FONT_STYLE if self._is_version_3:
                self._offset += 2
                self._skip_string()
            case _Record.FONT_STYLE:
                self._read_unsigned()
                self._offset += 1
            case _Record.SIZE:
                length = {100: 3, 101: 2}.get(self._read_byte(), 1)
                self._offset += length
            case _Record.COLOR:
                self._read_unsigned()
            case _ if record >= _Record.FUTURE:
                length = self._read_unsigned()
                self._offset += length
            case _ if record not in _TYPESIZE_RECORDS:
                self._skip_definition(record)

    def _skip_definition(self, record: int) -> None:
        match record:
            case _Record.COLOR_DEFINITION:
                options = self._read_byte()
                self._offset += 8 if options & 0x01 else 6  # CMYK or RGB.
                if options & 0x04:
                    self._skip_string()
            case _Record.FONT_DEFINITION:
                self._read_unsigned()
                self._skip_string()
            case _Record.ENCODING_DEFINITION:
                self._skip_string()
            case _Record.PREFERENCES:
                self._skip_preferences()
            case _:
                raise ValueError(f"unknown MTEF record {record} at offset {self._offset - 1}")

    def _skip_optional_ruler(self, options: int) -> None:
        if options & _Option.RULER:
            self._offset += 1 if self._is_version_3 else 0  # MTEF 5 omits the record's tag here.
            self._skip_tab_stops()

    def _skip_tab_stops(self) -> None:
        stop_count = self._read_byte()
        self._offset += 3 * stop_count

    def _skip_preferences(self) -> None:
        self._offset += 1
        for _ in ("sizes", "spaces"):  # Arrays of dimensions: strings of nibbles that end with 0xF.
            remaining_count = self._read_byte()
            while remaining_count > 0:
                remaining_count -= divmod(self._read_byte(), 16).count(0xF)
        for _ in range(self._read_byte()):
            if self._read_unsigned():  # A style that has a font also has a character style.
                self._offset += 1

    def _skip_string(self) -> None:
        while self._read_byte():
            pass

    def _read_unsigned(self) -> int:
        value = self._read_byte()
        return self._read_word() if value == 0xFF else value

    def _read_word(self) -> int:
        return self._read_byte() | self._read_byte() << 8

    def _read_byte(self) -> int:
        self._offset += 1
        return self._content[self._offset - 1]
