"""Template files for users to fill in. Each contains examples, and can be imported unchanged."""

from collections.abc import Mapping
from typing import Literal

from wenda_bank.formats.exams.translations import get_translations
from wenda_bank.formats.exams.word_writer import create_document, serialize_document
from wenda_bank.formats.writers import export_questions
from wenda_bank.item import Item
from wenda_runtime.i18n import Language
from wenda_runtime.tabular import TABLE_SUFFIXES, CellValue, serialize_table

type TemplateKind = Literal["bank", "scores", "long-scores", "options", "key"]

_EXAMPLE_ITEMS = (
    Item(
        id="example-1",
        type="single",
        text="2 + 3 = ?",
        options=("4", "5", "6", "7"),
        answer="B",
        explanation="2 + 3 = 5",
        points=2,
        level="easy",
        concepts={"1.1": 1},
    ),
    Item(
        id="example-2",
        type="truefalse",
        text="7 < 10",
        answer="true",
        points=1,
        level="easy",
        concepts={"1.2": 1},
    ),
    Item(
        id="example-3",
        type="short",
        text="12 ÷ 4 = _____",
        answer="3",
        points=2,
        level="medium",
        concepts={"1.2": 1},
    ),
)


def build_template(kind: TemplateKind, suffix: str, language: Language) -> bytes:
    """Return the template `kind` in the format that `suffix` selects, with headings in `language`."""
    labels = get_translations(language)
    if kind != "bank":
        header, *rows = _build_results_tables(labels)[kind]
        return serialize_table(suffix, list(map(str, header)), rows)
    if suffix in TABLE_SUFFIXES:
        return _build_bank_table(suffix, labels)
    if suffix == ".docx":
        return _build_bank_document(language, labels)
    if suffix == ".aiken":
        return b"2 + 3 = ?\nA. 4\nB. 5\nC. 6\nANSWER: B\n"
    file_name = f"template{suffix}"
    return export_questions(file_name, _EXAMPLE_ITEMS, {})[file_name]


def _build_results_tables(labels: Mapping[str, str]) -> dict[TemplateKind, list[list[CellValue]]]:
    item_ids = [item.id for item in _EXAMPLE_ITEMS]
    candidate_headings = [labels["candidate"], labels["class"]]
    return {
        "scores": [[*candidate_headings, *item_ids], ["s01", "1A", 2, 1, 0], ["s02", "1A", 0, 1, 1.5]],
        "long-scores": [
            [*candidate_headings, labels["item"], labels["score"]],
            ["s01", "1A", item_ids[0], 2],
            ["s01", "1A", item_ids[1], 0],
        ],
        "options": [[*candidate_headings, item_ids[0]], ["s01", "1A", "B"], ["s02", "1A", "D"]],
        "key": [[labels["item"], labels["answer"]], [item_ids[0], "B"]],
    }


def _format_answer(item: Item, labels: Mapping[str, str]) -> str:
    return labels[item.answer] if item.kind == "truefalse" else item.answer


def _build_bank_table(suffix: str, labels: Mapping[str, str]) -> bytes:
    header = [
        "id",
        labels["type"],
        labels["question"],
        *map(labels["option"].format, "ABCD"),
        *(labels[name] for name in ("answer", "explanation", "points", "level", "concepts")),
    ]
    rows: list[list[CellValue]] = [
        [
            item.id,
            labels[item.type],
            item.text,
            *(item.options or [None] * 4),
            _format_answer(item, labels),
            item.explanation,
            item.points,
            labels[item.level],
            *item.concepts,
        ]
        for item in _EXAMPLE_ITEMS
    ]
    return serialize_table(suffix, header, rows)


def _build_bank_document(language: Language, labels: Mapping[str, str]) -> bytes:
    document = create_document("", "", language)
    for number, item in enumerate(_EXAMPLE_ITEMS, 1):
        ordinal = f"Part {number}. " if language == "en" else f"{'一二三'[number - 1]}、"
        document.add_paragraph(ordinal + labels[item.type], "Section")
        document.add_paragraph(f"{number}. {labels['marks'].format(2).strip()} {item.text}", "Question")
        for letter, option in zip("ABCD", item.options, strict=False):
            document.add_paragraph(f"{letter}. {option}", "Options")
        texts_by_marker = {
            "answer": _format_answer(item, labels),
            "explanation": item.explanation,
            "level": labels[item.level],
            "concepts": next(iter(item.concepts)),
        }
        for marker, text in texts_by_marker.items():
            document.add_paragraph(labels["marker"].format(labels[marker]) + text, "Key")
    return serialize_document(document)
