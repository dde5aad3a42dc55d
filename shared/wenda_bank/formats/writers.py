"""Selects the writer for a question file by its suffix."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from wenda_bank.formats.lms_export import get_lms_format
from wenda_bank.formats.moodle.gift_writer import serialize_gift
from wenda_bank.formats.moodle.xml_writer import serialize_moodle_xml
from wenda_bank.formats.qti.canvas_writer import serialize_canvas_package
from wenda_bank.formats.qti.qti2_writer import serialize_qti_package
from wenda_bank.formats.tabular.table_writer import serialize_item_table
from wenda_bank.images import Images, find_image_names
from wenda_bank.item import Item
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import TABLE_SUFFIXES

_LMS_WRITERS = {
    "moodle": serialize_moodle_xml,
    "gift": serialize_gift,
    "canvas": serialize_canvas_package,
    "qti": serialize_qti_package,
}


def export_questions(name: str, items: Sequence[Item], images: Images, title: str = "") -> dict[str, bytes]:
    """Return the files of an export by name: the file `name` and, for a table, the images it references."""
    suffix = PurePath(name).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        image_files = {image: images[image] for image in find_image_names(items) & images.keys()}
        return {name: serialize_item_table(items, suffix)} | image_files
    lms_format = get_lms_format(name)
    if lms_format is None:
        raise InvalidInputError("question_file.unknown_export_suffix", name=name)
    validate_lms_items(items)
    return {name: _LMS_WRITERS[lms_format](items, images, title)}


def validate_lms_items(items: Iterable[Item]) -> None:
    """Raise `InvalidInputError` with each item at which an LMS would stop importing."""
    errors = InputProblems()
    for item in items:
        if item.options and not _has_valid_key(item):
            message = LocalizedText("question_file.export_needs_key")
        elif 1 in (len(item.options), len(item.pairs)):
            message = LocalizedText("lms_file.too_few_choices")
        else:
            continue
        errors.add(LocalizedText("question_file.item_location", item_id=item.id), message)
    errors.raise_if_any()


def _has_valid_key(item: Item) -> bool:
    return bool(item.answer) and set(item.answer) <= {response.answer for response in item.get_responses()}
