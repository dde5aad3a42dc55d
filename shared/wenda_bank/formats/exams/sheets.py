"""Builds the tables that accompany a paper: score sheet, answer key and table of specifications."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from wenda_bank.formats.exams.protocols import PaperLike, format_form_name, sum_points
from wenda_bank.formats.lms_export import format_number
from wenda_bank.item import Item
from wenda_bank.markup import to_plain_text
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import CellValue, normalize_heading

type SheetRows = list[list[CellValue]]  # The first row is the header.

_COGNITIVE_LEVEL_ATTRIBUTES = (
    *("認知層次", "认知层次", "能力層次", "能力层次"),
    *("cognitivelevel", "cognitive", "bloom", "dok"),
)


def format_points_label(points: float, translations: Mapping[str, str]) -> str:
    """Return the suffix that states an item's points, such as " (2 marks)"."""
    return translations["one_mark" if points == 1 else "marks"].format(format_number(points))


def build_score_sheet(papers: Sequence[PaperLike], translations: Mapping[str, str]) -> SheetRows:
    """Return a blank sheet with a column for each question number and a row for each named candidate."""
    header: list[CellValue] = [translations[key] for key in ("candidate", "name", "class", "form", "absent")]
    point_sequences = {tuple(item.points or 1 for item in paper.items) for paper in papers}
    for index in range(max(map(len, point_sequences))):
        distinct_points = {points[index] for points in point_sequences if index < len(points)}
        label = format_points_label(distinct_points.pop(), translations) if len(distinct_points) == 1 else ""
        header.append(translations["question_name"].format(index + 1) + label)
    rows: SheetRows = [
        [paper.candidate, None, None, format_form_name(paper.form)] for paper in papers if paper.candidate
    ]
    return [header, *rows]


def build_key_sheet(paper: PaperLike, translations: Mapping[str, str]) -> SheetRows:
    """Return the key, points and bank id of each question."""
    rows: SheetRows = [[translations["item"], translations["answer"], translations["points"], "bank id"]]
    for number, item in enumerate(paper.items, 1):
        question_name = translations["question_name"].format(number)
        rows.append([question_name, to_plain_text(item.answer, item.markup), item.points, item.id])
    return rows


def build_specification_table(
    paper: PaperLike, translations: Mapping[str, str], column_attribute: str | None
) -> SheetRows:
    """Return the paper's points by concept (rows) and `column_attribute` (columns).

    An item's points are divided among its concepts in proportion to their relevance.
    """
    items = paper.items
    get_column_name = _build_column_getter(items, translations, column_attribute)
    # Concept → column name → question number → points.
    cells: defaultdict[str, defaultdict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for number, item in enumerate(items, 1):
        relevances = {concept: relevance for concept, relevance in item.concepts.items() if relevance}
        relevances = relevances or {translations["unstated"]: 1}
        for concept, relevance in relevances.items():
            points = (item.points or 1) * relevance / sum(relevances.values())
            cells[concept][get_column_name(item)][number] = points
    column_names = list(dict.fromkeys(map(get_column_name, items)))
    paper_total = sum_points(items)

    def format_cell(points_by_number: dict[int, float]) -> CellValue:
        if not points_by_number:
            return None
        points_text = format_number(round(sum(points_by_number.values()), 2))
        return translations["specification_cell"].format(points_text, ", ".join(map(str, points_by_number)))

    rows: SheetRows = [
        [translations["concepts"], *column_names, translations["total"], translations["proportion"]]
    ]
    for concept, row_cells in cells.items():
        row_total = sum(sum(points_by_number.values()) for points_by_number in row_cells.values())
        cell_texts = [format_cell(row_cells[name]) for name in column_names]
        rows.append([concept, *cell_texts, round(row_total, 2), f"{row_total / paper_total:.0%}"])
    column_totals = [
        sum_points([item for item in items if get_column_name(item) == name]) for name in column_names
    ]
    return [
        *rows,
        [translations["total"], *column_totals, paper_total, "100%"],
        [
            translations["proportion"],
            *(f"{total / paper_total:.0%}" for total in column_totals),
            "100%",
            None,
        ],
    ]


def _build_column_getter(
    items: Sequence[Item], translations: Mapping[str, str], column_attribute: str | None
) -> Callable[[Item], str]:
    """Return a function from an item to its column: by default its cognitive level, or else its type."""
    attribute_names = {normalize_heading(name): name for item in items for name in item.attributes}
    if column_attribute:
        key = normalize_heading(column_attribute)
    else:
        key = next((name for name in _COGNITIVE_LEVEL_ATTRIBUTES if name in attribute_names), "type")
    if key == "type":
        return lambda item: translations.get(item.type or item.kind, item.type)
    if key == "level":
        return lambda item: translations.get(item.effective_level or "unstated", item.effective_level)
    if key not in attribute_names:
        raise InvalidInputError(
            "exam_export.unknown_attribute",
            attribute=column_attribute,
            available=["type", "level", *attribute_names.values()],
        )
    return lambda item: item.attributes.get(attribute_names[key]) or translations["unstated"]
