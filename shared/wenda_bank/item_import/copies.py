"""Recognizes Wenda's own exports when they come back, and reverses what exporting did to them.

An exam's export numbers each title, may shuffle the options, and puts the passage into the stem. Moodle keeps
these copies beside their originals, under the same ID number. A table may return without its pictures.
An LMS format may round or drop credits.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from html import escape

from wenda_bank.editions import get_normalized_wording, normalize_response_answer
from wenda_bank.formats.export_losses import list_exported_responses
from wenda_bank.formats.item_builder import MARKUP_FIELDS, convert_item_to_html
from wenda_bank.formats.lms_export import get_lms_format, get_question_name
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.images import IMAGE_OR_PLACEHOLDER, IMAGE_PLACEHOLDER, format_image_placeholder
from wenda_bank.item import OPTION_LETTERS, Item, Response
from wenda_bank.item_import.matching import get_wording_and_key, is_same_question
from wenda_bank.item_import.records import StoredItem
from wenda_bank.markup import to_html
from wenda_runtime.i18n import LocalizedText

_NUMBERED_TITLE = re.compile(r"\d+\. (.*)", re.DOTALL)
_STORED_IMAGE_TAG = re.compile(r'<img src="(pictures/[^"]*)"[^>]*>')
_MAX_COMPARED_ORIGINALS = 50


def skip_repeated_copies(context: ParseContext) -> None:
    """Move each question that repeats another of the file under the same id to `context.skipped`."""
    ids_by_file_id = defaultdict[str, list[str]](list)
    for item_id, file_id in context.reused_ids.items():
        ids_by_file_id[file_id].append(item_id)
    for file_id, item_ids in ids_by_file_id.items():
        items = [context.items[item_id] for item_id in (file_id, *item_ids) if item_id in context.items]
        originals: list[Item] = []
        for item in sorted(items, key=lambda item: _NUMBERED_TITLE.fullmatch(item.title) is not None):
            if reason := _explain_repetition(item, originals[-_MAX_COMPARED_ORIGINALS:], context):
                del context.items[item.id]
                context.skipped.add(context.locations.pop(item.id), reason)
            else:
                originals.append(item)


def resolve_linked_images(context: ParseContext, stored_names: Collection[str]) -> None:
    """Replace each image that neither the file nor the bank has with a placeholder, and add a note."""
    missing_names = context.linked_images.keys() - context.images.keys() - set(stored_names)
    if not missing_names:
        return

    def replace_tag(tag: re.Match[str]) -> str:
        return escape(format_image_placeholder(tag[1])) if tag[1] in missing_names else tag[0]

    def replace_tags(item: Item) -> Item:
        if item.markup != "html":
            return item
        updates = {name: _STORED_IMAGE_TAG.sub(replace_tag, getattr(item, name)) for name in MARKUP_FIELDS}
        options = tuple(_STORED_IMAGE_TAG.sub(replace_tag, option) for option in item.options)
        return item.model_copy(update=updates | {"options": options})

    context.items = {item_id: replace_tags(item) for item_id, item in context.items.items()}
    for item_id, draft in context.drafts.items():
        context.drafts[item_id] = replace(draft, item=replace_tags(draft.item))
    for name in sorted(missing_names):
        note = LocalizedText("question_file.image_missing", name=name.rpartition("/")[2])
        context.notes.add(context.linked_images.pop(name), note)


def restore_exported_item(new: Item, stored: StoredItem, file_name: str) -> Item:
    """Return `new` without the differences from `stored` that an export, and not an author, has made."""
    if _is_exam_copy(new, stored.item):
        for item in stored.known_items:
            new = _restore_option_order(new, item)
        attributes = {name: value for name, value in new.attributes.items() if name != "title"}
        # The category is the exam's title, and the points are the exam's.
        new = new.model_copy(update={"attributes": attributes, "concepts": {}, "points": None})
    new = _restore_credits(new, stored.known_items, file_name)
    if any(map(IMAGE_PLACEHOLDER.search, new.iter_markup_texts())):
        new = _restore_images(new, stored.item)
    return new if new.passage_text else _restore_passage(new, stored.known_items)


def _explain_repetition(item: Item, originals: Sequence[Item], context: ParseContext) -> LocalizedText | None:
    for original in originals:
        location = context.locations[original.id]
        if get_wording_and_key(_restore_option_order(item, original)) == get_wording_and_key(original):
            return LocalizedText("question_file.duplicate_question", other_location=location)
        if _has_copied_title(item, original) and is_same_question(original, item, is_revision=True):
            return LocalizedText("item_import.copy_differs", other_location=location)
    return None


def _has_copied_title(item: Item, original: Item) -> bool:
    title = _NUMBERED_TITLE.fullmatch(item.title)
    return title is not None and title[1] == get_question_name(original)


def _is_exam_copy(item: Item, original: Item) -> bool:
    is_numbered, was_numbered = (_NUMBERED_TITLE.fullmatch(title) for title in (item.title, original.title))
    return bool(is_numbered and not was_numbered) or _has_copied_title(item, original)


def _restore_option_order(item: Item, original: Item) -> Item:
    """Return `item` with its options in the order of `original`, if they are a permutation of those."""
    options, original_options = (
        [to_html(option, source.markup) for option in source.options] for source in (item, original)
    )
    if options == original_options or sorted(options) != sorted(set(original_options)):
        return item
    return item.permute_options("".join(OPTION_LETTERS[options.index(text)] for text in original_options))


def _restore_credits(new: Item, known_items: Sequence[Item], file_name: str) -> Item:
    """Return `new` with the credits of the known item whose export has exactly the credits of `new`."""
    lms_format = get_lms_format(file_name)
    if lms_format is None:
        return new
    grading = _get_grading(new.get_responses(), new)
    drops_feedback = lms_format in ("canvas", "qti") and new.kind in ("short", "numeric")
    for old in (item for item in known_items if item.kind == new.kind):
        if _get_grading(old.get_responses(), old) == grading and not (drops_feedback and old.responses):
            return new
        if _get_grading(list_exported_responses(old, lms_format), old) == grading:
            return _copy_credits(old, new)
    return new


def _get_grading(responses: Iterable[Response], item: Item) -> set[tuple[str, float, float]]:
    return {
        (
            normalize_response_answer(response.answer, item),
            round(response.credit, 4),
            round(response.tolerance, 9),
        )
        for response in responses
        if response.credit
    }


def _copy_credits(old: Item, new: Item) -> Item:
    """Return `new` with the key and responses of `old`, and with the feedback that an author has added."""
    if "html" in (old.markup, new.markup):
        old, new = convert_item_to_html(old), convert_item_to_html(new)
    new_responses = {normalize_response_answer(response.answer, new): response for response in new.responses}
    responses = []
    for response in old.get_responses():
        new_response = new_responses.pop(normalize_response_answer(response.answer, old), response)
        responses.append(replace(response, feedback=new_response.feedback or response.feedback))
    responses += [response for response in new_responses.values() if not response.credit]
    is_unchanged = tuple(responses) == old.get_responses()
    return new.model_copy(
        update={"answer": old.answer, "responses": old.responses if is_unchanged else tuple(responses)}
    )


def _restore_images(new: Item, old: Item) -> Item:
    """Replace placeholders with the stored images, in each text that has as many pictures as before."""

    def restore_text(new_text: str, old_text: str) -> str:
        old_images = IMAGE_OR_PLACEHOLDER.findall(old_text)
        if len(old_images) != len(IMAGE_OR_PLACEHOLDER.findall(new_text)):
            return new_text
        images = iter(old_images)
        return IMAGE_OR_PLACEHOLDER.sub(
            lambda image: (image[0], next(images))[image[0].startswith("[")], new_text
        )

    if old.markup != "html":
        return new
    new = convert_item_to_html(new)
    updates: dict[str, object] = {
        name: restore_text(getattr(new, name), getattr(old, name)) for name in MARKUP_FIELDS
    }
    if len(new.options) == len(old.options):
        updates["options"] = tuple(map(restore_text, new.options, old.options, strict=True))
    return new.model_copy(update=updates)


def _restore_passage(new: Item, known_items: Sequence[Item]) -> Item:
    """Move a known passage from the start of the stem of `new` back to its own field."""
    for old in (item for item in known_items if item.passage_text):
        if new.markup != old.markup:
            new, old = convert_item_to_html(new), convert_item_to_html(old)
        if get_normalized_wording(new.model_copy(update={"options": old.options})) == get_normalized_wording(
            old
        ):
            return new.model_copy(update={"text": old.text, "passage_text": old.passage_text})
        for prefix in (f"<div>{old.passage_text}</div>", old.passage_text):
            if new.text.startswith(prefix) and (stem := new.text.removeprefix(prefix).strip()):
                return new.model_copy(update={"text": stem, "passage_text": old.passage_text})
    return new
