"""The values that describe an import and its questions."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import TypeAdapter

from wenda_bank.editions import get_normalized_wording
from wenda_bank.item import Item
from wenda_bank.repository import serialize_item
from wenda_runtime.i18n import LocalizedText

# Plain aliases, so that OpenAPI inlines their values.
ImportState = Literal["pending", "applied", "undone"]
# `updated`: only details differ, such as concepts. `changed`: the wording or key differs.
Outcome = Literal["added", "updated", "changed", "unchanged", "draft"]
# `conflict`: the file and the bank both changed a field. `kept`: only the bank did.
# `renamed`: another question has the id.
WarningKind = Literal["conflict", "kept", "renamed"]
type ImportCounts = Counter[str]  # By `Outcome` and by `WarningKind`.

FIELD_LABELS = {
    "passage_text": LocalizedText("item_import.field_passage"),
    "text": LocalizedText("item_import.field_stem"),
    "options": LocalizedText("item_import.field_options"),
    "pairs": LocalizedText("item_import.field_options"),
    "answer": LocalizedText("item_import.field_key"),
    "responses": LocalizedText("item_import.field_credits"),
    "explanation": LocalizedText("item_import.field_explanation"),
    "points": LocalizedText("item_import.field_points"),
    "concepts": LocalizedText("item_import.field_concepts"),
    "feedback_right": LocalizedText("item_import.field_feedback"),
    "feedback_partial": LocalizedText("item_import.field_feedback"),
    "feedback_wrong": LocalizedText("item_import.field_feedback"),
    "type": LocalizedText("item_import.field_type"),
    "level": LocalizedText("item_import.field_level"),
    "passage": LocalizedText("item_import.field_passage_name"),
    "discrimination": LocalizedText("item_import.field_discrimination"),
    "seconds": LocalizedText("item_import.field_seconds"),
}


@dataclass(frozen=True)
class ImportProblems:
    """The first messages of each kind about a file, each with its location."""

    errors: list[LocalizedText]
    skipped: list[LocalizedText]
    notes: list[LocalizedText]


MESSAGE_ADAPTER = TypeAdapter[LocalizedText | str](LocalizedText | str)
PROBLEMS_ADAPTER = TypeAdapter(ImportProblems)


@dataclass(frozen=True)
class ImportRecord:
    id: str
    bank: str
    file_name: str
    principal: str
    created_at: datetime
    state: ImportState
    counts: ImportCounts
    problems_json: str

    @property
    def problems(self) -> ImportProblems:
        return PROBLEMS_ADAPTER.validate_json(self.problems_json)


@dataclass(frozen=True)
class ImportEntry:
    """One question of an import, for review."""

    number: int  # Its index in the file.
    item_id: str
    location: LocalizedText | str
    source_text: str  # HTML. Empty if the format has no readable source.
    outcome: Outcome
    warning: WarningKind | None
    remark: LocalizedText | str | None  # The reason for a draft, or the explanation of `warning`.
    item: Item  # After the import.
    previous: Item | None  # Before the import, if the import changes it.
    overwritten: Item | None  # If the file took precedence, where it does not.


@dataclass(frozen=True)
class ImportedVersion:
    """A question as an earlier import read it."""

    file_name: str
    file_id: str
    item_json: str
    is_draft: bool

    @cached_property
    def item(self) -> Item:
        return Item.model_validate_json(self.item_json)


@dataclass
class StoredItem:
    """An item or a draft of the bank. It is parsed on first use, which an unchanged question never needs."""

    id: str
    authored_json: str
    position: int
    measured_json: str | None
    draft_json: str | None
    is_archived: bool
    is_edited: bool
    undone_edition: int
    versions: list[ImportedVersion] = field(default_factory=list)  # The oldest first.

    @cached_property
    def item(self) -> Item:
        return Item.model_validate_json(self.authored_json)

    @cached_property
    def known_items(self) -> list[Item]:
        """The item, and each different version of its text that has been imported."""
        versions = (version.item for version in self.versions if version.item_json != self.authored_json)
        return [item for item in (self.item, *versions) if item.text]

    def has_wording(self, item: Item) -> bool:
        """Return whether the stored item has, or once had, the wording of `item`."""
        return get_normalized_wording(item) in map(get_normalized_wording, self.known_items)

    def find_base(self, file_name: str) -> ImportedVersion | None:
        """Return the version that was last imported from a file with `file_name`, or `None`."""
        return next((version for version in reversed(self.versions) if version.file_name == file_name), None)


@dataclass
class FileQuestion:
    """A question of the file that is being imported."""

    item: Item  # Its id is unique in the file, and is its key in the parse context.
    file_id: str  # The id that the file gives it, which need not be unique. Empty if there is none.
    draft_reason: LocalizedText | None

    @cached_property
    def item_json(self) -> str:
        return serialize_item(self.item)
