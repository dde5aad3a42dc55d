"""The state that every reader fills: the items, drafts and images of one file, and its errors and notes."""

import base64
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from typing import Literal
from urllib.parse import unquote

from wenda_bank.formats.item_builder import ItemFields, build_draft_item, build_item, generate_item_id
from wenda_bank.images import (
    IMAGE_NAME_PATTERN,
    MAX_IMAGE_BYTES,
    compute_image_name,
    compute_linked_file_name,
    format_image_placeholder,
    format_image_tag,
)
from wenda_bank.item import Item
from wenda_runtime.errors import (
    InputProblem,
    InputProblems,
    InvalidInputError,
    get_error_message,
)
from wenda_runtime.i18n import LocalizedText, join_clauses

DifficultyDirection = Literal["easy", "hard"]  # A plain alias, so that OpenAPI inlines its values.
type FileResolver = Callable[[str], bytes | None]  # Returns the content of a referenced file, if it exists.
type Location = LocalizedText | str  # A position in a file, or only the file's name.

MAX_ITEMS = 500_000
_ITEMS_PER_PROGRESS_REPORT = 500
_PLAIN_PARAGRAPH = re.compile(r"(?:<p>)?([^<&\t\r\n\xa0]*)(?:</p>)?")


@dataclass(frozen=True, slots=True)
class Draft:
    """A question that failed verification. A teacher must correct it before assembly may use it."""

    item: Item  # The fields that could be parsed. The text, options or key may be missing or wrong.
    reason: LocalizedText


@dataclass
class ParseContext:
    """The options for parsing one question file, and the results so far."""

    source: str
    high_means: DifficultyDirection | None = None  # What a difficulty near 1 means in this file.
    # Receives each additional fraction of the file that has been parsed.
    on_progress: Callable[[float], None] = lambda _: None
    expected_count: int = 0  # An estimate of the number of questions, for progress reports.
    is_table: bool = False  # Only the tabular format can represent every field of an item.
    needs_review: bool = False  # The questions were split heuristically from free text.

    items: dict[str, Item] = field(default_factory=dict)
    drafts: dict[str, Draft] = field(default_factory=dict)  # By item id. No id is also in `items`.
    locations: dict[str, Location] = field(default_factory=dict)  # Of items and drafts, in file order.
    # Each question as the file has it, by item id: `Html`, which may refer to `images`, or plain text.
    source_texts: dict[str, str] = field(default_factory=dict)
    generated_ids: set[str] = field(default_factory=set)  # The ids that the file did not specify.
    # By item id, each id that the file gives to several questions. Moodle's are unique only in a category.
    reused_ids: dict[str, str] = field(default_factory=dict)
    images: dict[str, bytes] = field(default_factory=dict)
    # Images that an exported table refers to by their stored names, but lacks. The bank may still have them.
    linked_images: dict[str, Location] = field(default_factory=dict)
    errors: InputProblems = field(default_factory=InputProblems)
    skipped: InputProblems = field(default_factory=InputProblems)  # Duplicates and unsupported types.
    notes: InputProblems = field(default_factory=InputProblems)
    _errors_with_draft: set[InputProblem] = field(default_factory=set, init=False)

    def add_question(self, location: Location, fields: ItemFields, source_text: str = "") -> None:
        """Add the item with `fields`, or skip it as a duplicate. Raises `ValueError` if it is invalid."""
        item = build_item(fields | {"id": fields.get("id") or generate_item_id(fields)})
        if unique_item := self._register_item(location, item, fields, source_text):
            self.items[unique_item.id] = unique_item

    def add_draft(
        self, location: Location, fields: ItemFields, reason: LocalizedText | Exception, source_text: str = ""
    ) -> None:
        """Add a question that failed verification. Invalid `fields` are omitted; a used id is replaced."""
        item = build_draft_item(fields, source_text)
        if unique_item := self._register_item(location, item, fields, source_text):
            message = get_error_message(reason) if isinstance(reason, Exception) else reason
            self.drafts[unique_item.id] = Draft(unique_item, message)

    def add_faulty_question(
        self, location: Location, fields: ItemFields, errors: InputProblems, source_text: str
    ) -> None:
        """Add a draft for a question whose `errors` refuse the file, in case the user imports the rest."""
        self.add_draft(location, fields, join_clauses(error.message for error in errors), source_text)
        self._errors_with_draft.update(errors)

    def list_errors_without_draft(self) -> list[InputProblem]:
        return [error for error in self.errors if error not in self._errors_with_draft]

    def _find_item(self, item_id: str) -> Item | None:
        return self.drafts[item_id].item if item_id in self.drafts else self.items.get(item_id)

    def _register_item(
        self, location: Location, item: Item, fields: ItemFields, source_text: str
    ) -> Item | None:
        """Record where `item` is, and return it with an unused id. Return `None` if it is a duplicate."""
        if len(self.locations) >= MAX_ITEMS:
            raise InvalidInputError("question_file.too_many_questions", source=self.source, limit=MAX_ITEMS)
        while (existing_item := self._find_item(item.id)) and existing_item != item:
            item = item.model_copy(update={"id": generate_item_id(fields, colliding_id=item.id)})
        if existing_item:
            reason = LocalizedText("question_file.duplicate_question", other_location=self.locations[item.id])
            self.skipped.add(location, reason)
            return None
        self.locations[item.id] = location
        if source_text:
            self.source_texts[item.id] = source_text
        if item.id != fields.get("id"):
            self.generated_ids.add(item.id)
            if fields.get("id") in self.locations:
                self.reused_ids[item.id] = fields["id"]
        if self.expected_count and len(self.locations) % _ITEMS_PER_PROGRESS_REPORT == 0:
            self.on_progress(_ITEMS_PER_PROGRESS_REPORT / self.expected_count)
        return item

    def skip_unsupported_type(self, location: Location, type_name: str) -> None:
        self.skipped.add(location, LocalizedText("question_file.unsupported_type", type_name=type_name))

    def get_relative_name(self, source: str) -> str:
        """Return `source` without the path of the package that is being parsed, if it is a member of one."""
        return source.removeprefix(f"{self.source}/")

    def convert_html(self, html: str, location: Location, resolve_file: FileResolver) -> str:
        """Convert untrusted `html` to item text, and add the images that it references."""
        if (paragraph := _PLAIN_PARAGRAPH.fullmatch(html)) and "  " not in html:  # Fast path: most options.
            return paragraph[1].strip()
        from wenda_bank.markup.media import replace_media_with_links
        from wenda_bank.markup.sanitizer import to_item_text

        html = replace_media_with_links(html, lambda url: self._resolve_link(url, location, resolve_file))
        return to_item_text(html, lambda attributes: self._resolve_image(attributes, location, resolve_file))

    def add_image(self, content: bytes | None, attributes: dict[str, str], location: Location) -> str:
        """Add an image and return its `img` tag. If `content` is unusable, return a placeholder instead."""
        stored_name = compute_image_name(content) if content else None
        if content and stored_name and len(content) <= MAX_IMAGE_BYTES:
            self.images[stored_name] = content
            return format_image_tag(attributes | {"src": stored_name})
        if content is None and IMAGE_NAME_PATTERN.fullmatch(attributes["src"]):
            self.linked_images.setdefault(attributes["src"], location)
            return format_image_tag(attributes)
        name = _get_file_name(attributes["src"])
        if stored_name:
            note = LocalizedText(
                "question_file.image_too_large", name=name, limit_mib=MAX_IMAGE_BYTES // 2**20
            )
        elif content:
            note = LocalizedText("question_file.image_unknown_format", name=name)
        else:
            note = LocalizedText("question_file.image_missing", name=name)
        self.notes.add(location, note)
        return escape(format_image_placeholder(attributes["src"]), quote=False)

    def _resolve_link(self, url: str, location: Location, resolve_file: FileResolver) -> str | None:
        """Add the file that `url` refers to, and return its stored name, or `None` if it is unusable."""
        from wenda_bank.markup.media import get_file_name

        content = _load_url(url, resolve_file)
        stored_name = compute_linked_file_name(content) if content else None
        if content and stored_name and len(content) <= MAX_IMAGE_BYTES:
            self.images[stored_name] = content
            return stored_name
        name, limit_mib = get_file_name(url), MAX_IMAGE_BYTES // 2**20
        if content:
            self.notes.add(
                location, LocalizedText("lms_file.linked_file_unusable", name=name, limit_mib=limit_mib)
            )
            return None
        if IMAGE_NAME_PATTERN.fullmatch(
            url
        ):  # A table was moved without its files, which the bank still has.
            return url
        self.notes.add(location, LocalizedText("lms_file.linked_file_missing", name=name))
        return None

    def _resolve_image(
        self, attributes: dict[str, str], location: Location, resolve_file: FileResolver
    ) -> str:
        url = attributes.setdefault("src", "")
        if tex := attributes.get("data-equation-content"):  # Canvas represents a formula as an image.
            return escape(f"\\({tex}\\)", quote=False)
        if url.startswith(("http:", "https:", "//")):
            self.notes.add(location, LocalizedText("question_file.image_remote", name=_get_file_name(url)))
            return format_image_tag(attributes)
        named_attributes = attributes | {"src": "inline"} if url.startswith("data:") else attributes
        return self.add_image(_load_url(url, resolve_file), named_attributes, location)


def decode_base64(text: str) -> bytes | None:
    """Return the bytes that `text` encodes, or `None` if it is not valid base64."""
    try:
        return base64.b64decode(text)
    except ValueError:
        return None


def _load_url(url: str, resolve_file: FileResolver) -> bytes | None:
    if url.startswith("data:"):
        return decode_base64(unquote(url.partition(",")[2]))
    return resolve_file(unquote(url.partition("?")[0]))


def _get_file_name(url: str) -> str:
    return posixpath.basename(url.partition("?")[0])[:60]
