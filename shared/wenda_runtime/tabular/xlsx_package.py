"""Reads what calamine omits from an .xlsx file: formats, images and hidden rows."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, lru_cache, reduce
from html import escape
from zipfile import ZipFile

from lxml import etree

from wenda_runtime.tabular.grid import FormattedCell, Grid, Position, build_cell
from wenda_runtime.tabular.number_formats import BUILTIN_FORMATS, format_number

type Element = etree._Element

_WORKBOOK_PATH = "xl/workbook.xml"
_CELL_REFERENCE = re.compile(r"([A-Z]{1,3})(\d+)")
_CHARACTER_FORMAT = re.compile(rb"<(?:\w+:)?(?:vertAlign|u)[ /]")
_HIDDEN_ATTRIBUTE = re.compile(rb"""hidden=["'](?:1|true)""")
_WPS_IMAGE_FORMULA = re.compile(r'DISPIMG\("([^"]+)"')
_TAGS_BY_ALIGNMENT = {"superscript": "sup", "subscript": "sub"}
_EMU_PER_POINT = 12_700
_EMU_PER_CHARACTER = 66_675  # Seven pixels, the width of a digit in the default font.
_DEFAULT_ROW_POINTS = 15
_DEFAULT_COLUMN_CHARACTERS = 9


@lru_cache(maxsize=1024)
def parse_column_letters(letters: bytes) -> int:
    """Return the index of a column such as `AB`, counted from 0."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0) - 1


class XlsxPackage:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = set(archive.namelist())
        self._read_image = cache(self._read_part)  # Many cells may show one image.
        self._workbook = self._parse_part(_WORKBOOK_PATH)
        targets = self._load_relationships(_WORKBOOK_PATH)
        paths = {
            sheet.get("name", ""): targets.get(_get_attribute(sheet, "id"))
            for sheet in self._workbook.iter("{*}sheet")
        }
        self.sheet_paths = {name: path for name, path in paths.items() if path and path in self._names}

    def add_formats_and_images(self, sheet_name: str, grid: Grid) -> None:
        """Replace each cell of `grid` that shows more than its value with a `FormattedCell`."""
        path = self.sheet_paths[sheet_name]
        has_images = any(name.startswith("xl/media/") for name in self._names)
        if not (
            self._format_codes
            or self._html_strings
            or has_images
            or _CHARACTER_FORMAT.search(self._read_part(path))
        ):
            return
        row_sizes: dict[int, float] = {}
        column_sizes: dict[int, float] = {}
        with self._archive.open(path) as file:
            for _, element in etree.iterparse(file, tag=("{*}row", "{*}col"), resolve_entities=False):
                for cell in element.iterchildren("{*}c"):
                    self._format_cell(cell, grid)
                if height := element.get("ht"):
                    row_sizes[int(element.get("r", 0)) - 1] = float(height) * _EMU_PER_POINT
                elif width := element.get("width"):
                    columns = range(int(element.get("min", 1)) - 1, min(int(element.get("max", 1)), 2**10))
                    column_sizes |= dict.fromkeys(columns, float(width) * _EMU_PER_CHARACTER)
                element.clear()
        for position, image_path in self._iter_floating_images(path, row_sizes, column_sizes):
            grid.add_image(position, self._read_image(image_path))

    def find_hidden_rows(self, sheet_name: str) -> set[int]:
        """Return the index of each row that is hidden, by hand or by a filter."""
        path = self.sheet_paths[sheet_name]
        hidden_rows: set[int] = set()
        if not _HIDDEN_ATTRIBUTE.search(self._read_part(path)):
            return hidden_rows
        row_number = 0
        with self._archive.open(path) as file:
            for _, row in etree.iterparse(file, tag="{*}row", resolve_entities=False):
                row_number = int(row.get("r", row_number + 1))
                if row.get("hidden") in ("1", "true"):
                    hidden_rows.add(row_number - 1)
                row.clear()
        return hidden_rows

    def _format_cell(self, cell: Element, grid: Grid) -> None:
        cell_type, value = cell.get("t", "n"), cell.findtext("{*}v") or ""
        format_code = self._format_codes.get(cell.get("s", "0")) if cell_type == "n" and value else None
        html = self._html_strings.get(value) if cell_type == "s" else None
        image_path = None
        if cell_type == "inlineStr":
            html = _convert_runs_to_html(cell)
        elif cell_type in ("e", "str"):
            formula = _WPS_IMAGE_FORMULA.search(cell.findtext("{*}f") or value)
            image_path = self._cell_image_paths.get(formula[1] if formula else cell.get("vm", ""))
        if not (format_code or html or image_path) or not (
            reference := _CELL_REFERENCE.fullmatch(cell.get("r", ""))
        ):
            return
        position = int(reference[2]) - 1, parse_column_letters(reference[1].encode())
        text = grid.get_cell(position)
        if format_code:
            grid.set_cell(position, build_cell(text, format_number(float(value), format_code, self._is_1904)))
        elif image_path:
            grid.set_cell(position, "")
            grid.add_image(position, self._read_image(image_path))
        elif html and text:
            formatted_cell = FormattedCell.from_cell(text)
            formatted_cell.html = html
            grid.set_cell(position, formatted_cell)

    def _iter_floating_images(
        self, sheet_path: str, row_sizes: Mapping[int, float], column_sizes: Mapping[int, float]
    ) -> Iterator[tuple[Position, str]]:
        """Yield the cell and the path of each image that floats over the sheet."""
        for path in self._load_relationships(sheet_path).values():
            if not (path.startswith("xl/drawings/") and path.endswith(".xml")):
                continue
            targets = self._load_relationships(path)
            for anchor in self._parse_part(path).iter("{*}twoCellAnchor", "{*}oneCellAnchor"):
                row = _find_anchor_index(anchor, "row", row_sizes, _DEFAULT_ROW_POINTS * _EMU_PER_POINT)
                column = _find_anchor_index(
                    anchor, "col", column_sizes, _DEFAULT_COLUMN_CHARACTERS * _EMU_PER_CHARACTER
                )
                for image in anchor.iter("{*}blip"):
                    yield (row, column), targets.get(_get_attribute(image, "embed"), "")

    @cached_property
    def _is_1904(self) -> bool:
        return any(
            element.get("date1904") in ("1", "true") for element in self._workbook.iter("{*}workbookPr")
        )

    @cached_property
    def _format_codes(self) -> dict[str, str]:
        """The number format of each cell style that has one other than General, by the style's index."""
        styles = self._parse_part("xl/styles.xml")
        codes = BUILTIN_FORMATS | {
            int(element.get("numFmtId", 0)): element.get("formatCode", "")
            for element in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        style_codes = (
            codes.get(int(style.get("numFmtId", 0))) for style in styles.iterfind("{*}cellXfs/{*}xf")
        )
        return {str(index): code for index, code in enumerate(style_codes) if code and code != "General"}

    @cached_property
    def _html_strings(self) -> dict[str, str]:
        """The shared strings that have character formats, as HTML, by index."""
        path = "xl/sharedStrings.xml"
        if not _CHARACTER_FORMAT.search(self._read_part(path)):
            return {}
        strings = map(_convert_runs_to_html, self._parse_part(path).iterchildren("{*}si"))
        return {str(index): html for index, html in enumerate(strings) if html}

    @cached_property
    def _cell_image_paths(self) -> dict[str, str]:
        """The images that are placed in cells: Excel's by a cell's `vm` attribute, and WPS's by name."""
        wps_path, excel_path = "xl/cellimages.xml", "xl/richData/richValueRel.xml"
        targets = self._load_relationships(wps_path)
        paths = {
            properties.get("name", ""): targets.get(_get_attribute(image, "embed"), "")
            for picture in self._parse_part(wps_path).iter("{*}pic")
            for properties, image in zip(picture.iter("{*}cNvPr"), picture.iter("{*}blip"), strict=False)
        }
        targets = self._load_relationships(excel_path)
        image_paths = {
            str(index): targets.get(_get_attribute(element, "id"), "")
            for index, element in enumerate(self._parse_part(excel_path).iter("{*}rel"))
        }
        rich_values = [
            value.findtext("{*}v") or ""
            for value in self._parse_part("xl/richData/rdrichvalue.xml").iter("{*}rv")
        ]
        metadata = self._parse_part("xl/metadata.xml")
        value_indices = [int(block.get("i", 0)) for block in metadata.iter("{*}rvb")]
        for number, record in enumerate(metadata.iterfind("{*}valueMetadata/{*}bk/{*}rc"), 1):
            paths[str(number)] = image_paths.get(rich_values[value_indices[int(record.get("v", 0))]], "")
        return paths

    def _read_part(self, path: str) -> bytes:
        return self._archive.read(path) if path in self._names else b""

    def _parse_part(self, path: str) -> Element:
        """Return the root element of the part at `path`, or an empty element if there is no such part."""
        return etree.fromstring(
            self._read_part(path) or b"<missing/>", etree.XMLParser(resolve_entities=False)
        )

    def _load_relationships(self, path: str) -> dict[str, str]:
        """Return the path of each part that the part at `path` refers to, by relationship id."""
        directory, name = posixpath.split(path)
        return {
            element.get("Id", ""): posixpath.normpath(
                posixpath.join(directory, element.get("Target", ""))
            ).lstrip("/")
            for element in self._parse_part(f"{directory}/_rels/{name}.rels").iter("{*}Relationship")
        }


def _get_attribute(element: Element, local_name: str) -> str:
    """Return an attribute in any namespace, because the strict and transitional formats differ in that."""
    return next((value for name, value in element.items() if name.endswith(f"}}{local_name}")), "")


def _convert_runs_to_html(string: Element) -> str:
    """Return a rich string as HTML, or an empty string if no run is underlined, superscript or subscript."""
    texts, has_format = [], False
    for run in string.iter("{*}r"):
        text = escape(run.findtext("{*}t") or "", quote=False).replace("\n", "<br>")
        tags = [_TAGS_BY_ALIGNMENT.get(element.get("val", "")) for element in run.iter("{*}vertAlign")]
        tags += ["u" for element in run.iter("{*}u") if element.get("val") != "none"]
        for tag in filter(None, tags):
            text, has_format = f"<{tag}>{text}</{tag}>", True
        texts.append(text)
    return "".join(texts).strip() if has_format else ""


def _find_anchor_index(anchor: Element, axis: str, sizes: Mapping[int, float], default_size: float) -> int:
    """Return the row or column in which an image starts, disregarding a small overlap with the one before."""
    index, offset = (int(anchor.findtext(f"{{*}}from/{{*}}{name}") or 0) for name in (axis, f"{axis}Off"))
    size = sizes.get(index, default_size)
    if (end_index := anchor.findtext(f"{{*}}to/{{*}}{axis}")) is not None:
        end_offset = int(anchor.findtext(f"{{*}}to/{{*}}{axis}Off") or 0)
        overflow = (
            sizes.get(index + 1, default_size)
            if int(end_index) > index + 1
            else end_offset * (int(end_index) - index)
        )
    else:
        extents = (
            int(extent.get("cy" if axis == "row" else "cx", 0)) for extent in anchor.iterchildren("{*}ext")
        )
        overflow = offset + next(extents, 0) - size
    return index + 1 if offset > size / 2 and overflow > size - offset else index
