"""Parses OpenDocument spreadsheets. They store each cell's displayed text beside its value."""

from itertools import product
from zipfile import ZipFile

from lxml import etree

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular.grid import MAX_CELLS, Grid, Position, build_cell, format_value

type Element = etree._Element

_OFFICE, _TABLE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text", "style")
)
_LINK = "{http://www.w3.org/1999/xlink}href"
_MAX_REPEATED_SPACES = 1000
_MAX_SPARSE_CELLS = MAX_CELLS // 5  # A cell in a dictionary takes several times the memory of one in a list.


def parse_ods(archive: ZipFile, source: str, with_formats: bool) -> dict[str, Grid | None]:
    """Return each sheet by name, or `None` for a hidden one."""
    worksheets: dict[str, Grid | None] = {}
    hidden_styles: set[str | None] = set()
    sheet = _SheetBuilder(archive, source, with_formats)
    tags = (f"{_STYLE}table-properties", f"{_TABLE}table-row", f"{_TABLE}table")
    with archive.open("content.xml") as file:
        for _, element in etree.iterparse(file, tag=tags, resolve_entities=False):
            if element.tag == f"{_TABLE}table-row":
                sheet.add_row(element)
            elif element.tag == f"{_TABLE}table":
                is_hidden = element.get(f"{_TABLE}style-name") in hidden_styles
                worksheets[element.get(f"{_TABLE}name", "")] = (
                    None if is_hidden else sheet.build_grid(element)
                )
                sheet = _SheetBuilder(archive, source, with_formats)
            elif element.get(f"{_TABLE}display") == "false":
                hidden_styles.update(
                    style.get(f"{_STYLE}name") for style in element.iterancestors(f"{_STYLE}style")
                )
            element.clear()
    return worksheets


class _SheetBuilder:
    def __init__(self, archive: ZipFile, source: str, with_formats: bool) -> None:
        self._archive = archive
        self._source = source
        self._with_formats = with_formats
        self._cells: dict[Position, str] = {}
        self._merged_ranges: list[tuple[Position, Position]] = []
        self._image_names: list[tuple[Position, str]] = []
        self._hidden_rows: set[int] = set()
        self._row = 0

    def add_row(self, row: Element) -> None:
        previous_cell_count = len(self._cells)
        row_count, column = int(row.get(f"{_TABLE}number-rows-repeated", 1)), 0
        for element in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
            column_count = int(element.get(f"{_TABLE}number-columns-repeated", 1))
            if cell := self._convert_cell(element):
                if len(self._cells) + row_count * column_count > _MAX_SPARSE_CELLS:
                    raise InvalidInputError(
                        "table.too_many_cells", source=self._source, limit=_MAX_SPARSE_CELLS
                    )
                positions = product(
                    range(self._row, self._row + row_count), range(column, column + column_count)
                )
                self._cells.update(dict.fromkeys(positions, cell))
            if span := element.get(f"{_TABLE}number-rows-spanned"):
                self._merged_ranges.append(((self._row, column), (self._row + int(span) - 1, column)))
            if self._with_formats and len(element):
                images = element.iterfind("{*}frame/{*}image[1]")
                self._image_names += [((self._row, column), image.get(_LINK, "")) for image in images]
            column += column_count
        if len(self._cells) > previous_cell_count and row.get(f"{_TABLE}visibility", "visible") != "visible":
            self._hidden_rows.update(range(self._row, self._row + row_count))
        self._row += row_count

    def build_grid(self, table: Element) -> Grid:
        grid = Grid.from_cells(
            dict.fromkeys((position for position, _ in self._image_names), "") | self._cells
        )
        contents = {
            name: self._archive.read(name)
            for name in {name for _, name in self._image_names} & set(self._archive.namelist())
        }
        for position, name in self._image_names:
            grid.add_image(position, contents.get(name, b""))
        grid.fill_merged_cells(self._merged_ranges)
        grid.has_unread_images = table.find(f"{_TABLE}shapes") is not None  # Anchored to the page.
        grid.hidden_rows = self._hidden_rows
        return grid

    def _convert_cell(self, element: Element) -> str:
        text = "\n".join(map(_get_text, element.iterchildren(f"{_TEXT}p"))).strip()
        if number := element.get(f"{_OFFICE}value"):
            value = format_value(float(number))
        elif date := element.get(f"{_OFFICE}date-value"):
            value = date.replace("T", " ")
        else:
            value = element.get(f"{_OFFICE}boolean-value", "").upper() or text
        return build_cell(value, text) if self._with_formats else value


def _get_text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), _MAX_REPEATED_SPACES)
    if element.tag in (f"{_TEXT}tab", f"{_TEXT}line-break"):
        return "\t" if element.tag == f"{_TEXT}tab" else "\n"
    return (element.text or "") + "".join(_get_text(child) + (child.tail or "") for child in element)
