"""Converts the XML of a Word document to lines of formatted text."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape

from wenda_bank.formats.archives import Package
from wenda_bank.formats.paper.option_parser import parse_option_table
from wenda_bank.formats.paper.patterns import FIELD_MARKER
from wenda_bank.formats.paper.question_table import convert_question_row, parse_column_fields
from wenda_bank.formats.paper.rich_text import (
    HIGHLIGHT_TAG,
    SYMBOL_FONT_TO_UNICODE,
    CellGrid,
    DocumentLine,
    RichText,
    is_colored,
    join_document_lines,
)
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.formats.word.eq_field import FieldCharacter, convert_eq_field_to_tex
from wenda_bank.formats.word.mathtype import convert_mathtype_to_tex
from wenda_bank.formats.word.namespaces import M, R, W
from wenda_bank.formats.word.numbering import ListNumbering, get_property
from wenda_bank.formats.word.omml_reader import UnsupportedElementError, convert_omml_to_tex
from wenda_bank.formats.xml import Element, parse_xml
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

EMUS_PER_PIXEL = 9525

_TAGS_BY_RUN_PROPERTY = {
    f"{W}{name}": tag for name, tag in {"b": "b", "i": "i", "u": "u", "strike": "s", "em": "em"}.items()
}
_TAGS_BY_VERTICAL_ALIGNMENT = {"superscript": "sup", "subscript": "sub"}
_TAG_ORDER = (*_TAGS_BY_RUN_PROPERTY.values(), *_TAGS_BY_VERTICAL_ALIGNMENT.values(), HIGHLIGHT_TAG)
_CHARACTERS_BY_TAG = {f"{W}tab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
_NUMBERED_LINE = re.compile(r"^\s*\d+[.．、]", re.MULTILINE)
# Option labels, which show that a table is used only for layout.
_QUESTION_SYNTAX = re.compile(
    r"(?s)^[\s\ufffc]*[(（]?A[.．、)）].*[\s\ufffc][(（]?B[.．、)）]|[(（]A[)）].*[(（]B[)）]", re.MULTILINE
)


class WordDocumentParser:
    """Parses the parts of a .docx package, and adds its images to `context`."""

    def __init__(self, package: Package, context: ParseContext) -> None:
        self._package = package
        self._context = context
        self._numbering = ListNumbering(self._load_part("numbering.xml"), self._load_part("styles.xml"))
        relationships = self._load_part("_rels/document.xml.rels")
        self._targets_by_id = {
            relationship.get("Id"): relationship.get("Target", "")
            for relationship in (() if relationships is None else relationships)
        }
        self._pending_notes: list[LocalizedText] = []
        self._field_instructions: list[list[FieldCharacter]] = []  # One for each open field, innermost last.

    def parse_lines(self) -> list[DocumentLine]:
        """Return the non-blank lines of the document body."""
        document = self._load_part("document.xml")
        if document is None or (body := document.find(f"{W}body")) is None:
            raise InvalidInputError("question_file.not_word_document", source=self._context.source)
        return list(self._parse_blocks(body))

    def _load_part(self, name: str) -> Element | None:
        content = self._package.read_member(f"word/{name}")
        return parse_xml(content, f"{self._context.source}/{name}") if content else None

    def _parse_blocks(self, parent: Element) -> Iterator[DocumentLine]:
        for block in parent:
            if block.tag == f"{W}p":
                label = RichText.from_text(self._numbering.generate_label(block))
                paragraph = RichText.join([label, *self._parse_inline(block)])
                for line in re.finditer(r"[^\n]*\S[^\n]*", paragraph.text):
                    yield DocumentLine(paragraph[line.start() : line.end()], notes=tuple(self._pending_notes))
                    self._pending_notes.clear()
            elif block.tag == f"{W}tbl":
                yield from self._parse_table(block)
            elif block.tag in (f"{W}sdt", f"{W}sdtContent", f"{W}customXml", f"{W}ins"):
                yield from self._parse_blocks(block)

    def _parse_table(self, table: Element) -> Iterator[DocumentLine]:
        """Yield a data table as one object, and a layout table of questions or options as ordinary lines."""
        cell_elements = [list(row.iterchildren(f"{W}tc")) for row in table.iterchildren(f"{W}tr")]
        rows = [[list(self._parse_blocks(cell)) for cell in row] for row in cell_elements]
        lines = [line for row in rows for cell in row for line in cell]
        cells = tuple(tuple(map(join_document_lines, row)) for row in rows)
        notes = tuple(note for line in lines for note in line.notes)
        fields = parse_column_fields([cell.text for cell in cells[0]]) if cells else []
        if fields and len(rows) > 1:
            for row, row_cells in zip(rows, cells, strict=True):
                if len(row) != len(fields):  # A heading in merged cells.
                    yield from (line for cell in row for line in cell)
                elif not parse_column_fields([cell.text for cell in row_cells]):
                    yield from convert_question_row(dict(zip(fields, row, strict=True)))
        elif options := parse_option_table(cells):
            yield from (DocumentLine(option, notes=notes) for option in options)
        elif _is_layout_table(cells):
            yield from lines
        elif lines:
            yield DocumentLine(RichText.from_object(_format_table(cell_elements, cells)), cells, notes)

    def _parse_inline(self, parent: Element, html_tags: str = "") -> Iterator[RichText]:
        for child in parent:
            tag = str(child.tag)
            if tag == f"{W}t" or tag in _CHARACTERS_BY_TAG:
                text = _CHARACTERS_BY_TAG.get(tag, child.text or "")
                if text.isspace() and text != "\n" and "u" in html_tags.split():  # An answer blank.
                    yield RichText.from_text("_" * (4 if text == "\t" else len(text)))
                else:
                    yield RichText.from_text(text, html_tags)
            elif tag == f"{W}r":
                yield from self._parse_inline(child, _get_html_tags(child))
            elif tag in (f"{W}drawing", f"{W}pict", f"{W}object"):
                yield self._parse_figure(child)
            elif tag == f"{M}oMath":
                yield self._parse_equation(child)
            elif tag == f"{W}sym":
                yield self._parse_symbol(child, html_tags)
            elif tag in (f"{W}instrText", f"{W}fldChar"):
                yield from self._parse_field_part(child, html_tags)
            elif not tag.endswith(("Pr", "}del", "}moveFrom", "}Fallback", "}rt")):
                yield from self._parse_inline(child, html_tags)

    def _parse_field_part(self, part: Element, html_tags: str) -> Iterator[RichText]:
        """Collect a field's instruction, which spans several runs, and yield it at its end if it is `EQ`."""
        instructions, part_type = self._field_instructions, part.get(f"{W}fldCharType")
        if part_type == "begin":
            instructions.append([])
        elif instructions and part_type is None:
            alignment = next((tag for tag in html_tags.split() if tag in ("sup", "sub")), "")
            instructions[-1] += [(character, alignment) for character in part.text or ""]
        elif instructions and part_type == "end":
            instruction = instructions.pop()
            if re.match(r"\s*eq\b", "".join(character for character, _ in instruction), re.IGNORECASE):
                try:
                    yield _format_formula(convert_eq_field_to_tex(instruction))
                except ValueError:
                    yield self._add_placeholder(
                        "EQ field", LocalizedText("question_file.eq_field_not_converted")
                    )

    def _parse_symbol(self, symbol: Element, html_tags: str) -> RichText:
        font = symbol.get(f"{W}font")
        character = chr(int(re.sub("[^0-9A-Fa-f]", "", symbol.get(f"{W}char", ""))[-2:] or "0", 16))
        if font == "Symbol" and character in SYMBOL_FONT_TO_UNICODE:
            return RichText.from_text(SYMBOL_FONT_TO_UNICODE[character], html_tags)
        note = LocalizedText("question_file.symbol_not_converted", font=font)
        return self._add_placeholder(f"symbol of the font {font}", note)

    def _parse_equation(self, math: Element) -> RichText:
        try:
            tex = convert_omml_to_tex(math).strip()
        except UnsupportedElementError as error:
            note = LocalizedText("question_file.equation_not_converted", element=str(error))
            return self._add_placeholder(f"equation with a part named {error}", note)
        return _format_formula(tex)

    def _parse_figure(self, figure: Element) -> RichText:
        ole_object = next(figure.iter("{*}OLEObject"), None)
        program = None if ole_object is None else ole_object.get("ProgID", "embedded")
        targets = [
            self._targets_by_id.get(image.get(f"{R}embed") or image.get(f"{R}id"), "")
            for image in figure.iter("{*}blip", "{*}imagedata")
        ]
        if ole_object is not None or (len(targets) == 1 and targets[0].lower().endswith(".wmf")):
            ole_target = "" if ole_object is None else self._targets_by_id.get(ole_object.get(f"{R}id"), "")
            ole_bytes, preview_bytes = (
                self._read_target(name) or b"" for name in (ole_target, [*targets, ""][0])
            )
            with suppress(ValueError):  # It is not an equation, or cannot be converted: use its picture.
                return _format_formula(convert_mathtype_to_tex(ole_bytes, preview_bytes))
        if not targets and program is None:
            note = LocalizedText("question_file.drawing_not_converted")
            return self._add_placeholder("drawing or text box", note)
        if not targets:
            note = LocalizedText("question_file.object_not_converted", program=program)
            return self._add_placeholder(f"{program} object", note)
        if program is not None:
            self._pending_notes.append(LocalizedText("question_file.object_kept_as_image", program=program))
        size_attributes = _get_size_attributes(figure) if len(targets) == 1 else {}
        return RichText.from_object("".join(self._add_image(target, size_attributes) for target in targets))

    def _add_image(self, target: str, size_attributes: dict[str, str]) -> str:
        attributes = size_attributes | {"src": target}
        return self._context.add_image(self._read_target(target), attributes, self._context.source)

    def _read_target(self, target: str) -> bytes | None:
        return self._package.read_member(posixpath.normpath(posixpath.join("/word", target))[1:])

    def _add_placeholder(self, label: str, note: LocalizedText) -> RichText:
        """Record `note`, and return the placeholder for content that cannot be converted.

        `label` is part of the item's text and generated id, so it must not be changed or localized.
        """
        self._pending_notes.append(note)
        return RichText.from_object(escape(f"[{label}]"))


def _format_formula(tex: str) -> RichText:
    return RichText.from_object(escape(f"\\({tex}\\)", quote=False)) if tex else RichText()


def _is_layout_table(cells: CellGrid) -> bool:
    """Return whether a table holds questions, options or a solution, and not data."""
    text = "\n".join(cell.text for row in cells for cell in row)
    has_one_column = all(sum(map(bool, row)) <= 1 for row in cells)
    if has_one_column and len(_NUMBERED_LINE.findall(text)) > 1:
        return True
    has_solution = any(
        marker.lastgroup in ("answer", "explanation") and marker[0].strip()[-1] in "】:："
        for marker in FIELD_MARKER.finditer(text)
    )
    return has_solution or _QUESTION_SYNTAX.search(text) is not None


def _get_html_tags(run: Element) -> str:
    """Return the space-separated HTML tags that correspond to the formatting of `run`."""
    tags = set()
    for element in run[0] if len(run) and run[0].tag == f"{W}rPr" else ():
        name, value = str(element.tag), element.get(f"{W}val", "")
        if name in _TAGS_BY_RUN_PROPERTY and value not in ("0", "false", "none"):
            tags.add(_TAGS_BY_RUN_PROPERTY[name])
        elif name == f"{W}vertAlign" and value in _TAGS_BY_VERTICAL_ALIGNMENT:
            tags.add(_TAGS_BY_VERTICAL_ALIGNMENT[value])
        elif (name == f"{W}highlight" and value not in ("none", "white")) or (
            name == f"{W}color" and _is_colored(value)
        ):
            tags.add(HIGHLIGHT_TAG)
    return " ".join(tag for tag in _TAG_ORDER if tag in tags) if tags else ""


def _is_colored(color: str) -> bool:
    return re.fullmatch("[0-9A-Fa-f]{6}", color) is not None and is_colored(bytes.fromhex(color))


def _get_size_attributes(figure: Element) -> dict[str, str]:
    """Return the displayed `width` and `height` in pixels, from a DrawingML extent or a VML style."""
    if (extent := next(figure.iter("{*}extent"), None)) is not None:
        lengths = {"width": extent.get("cx", ""), "height": extent.get("cy", "")}
        return {
            name: str(round(int(emus) / EMUS_PER_PIXEL)) for name, emus in lengths.items() if emus.isdecimal()
        }
    styles = " ".join(shape.get("style", "") for shape in figure.iter("{*}shape"))
    return {
        name: str(round(float(points) * 4 / 3))
        for name, points in re.findall(r"(?<!-)(width|height):(\d+\.?\d*)pt", styles)
    }


def _format_table(cell_elements: list[list[Element]], cells: CellGrid) -> str:
    rows = (
        "".join(map(_format_cell, row_elements, row, strict=True))
        for row_elements, row in zip(cell_elements, cells, strict=True)
    )
    return "<table><tbody>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</tbody></table>"


def _format_cell(element: Element, content: RichText) -> str:
    column_span = get_property(element, "tcPr/gridSpan")
    start_tag = f'<td colspan="{column_span}">' if column_span.isdecimal() else "<td>"
    return f"{start_tag}{content.to_html()}</td>"
