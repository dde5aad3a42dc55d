"""Plans an import: what becomes of each question of a file. It neither reads nor writes the database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from typing import Any

from pydantic_core import to_json

from wenda_bank.drafts import DRAFT_DETAILS_ADAPTER, DraftDetails
from wenda_bank.editions import ChangeKind, revise_item
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.item_import.copies import restore_exported_item
from wenda_bank.item_import.matching import QuestionMatcher, get_wording_and_key
from wenda_bank.item_import.merge import MergeResult, merge_item
from wenda_bank.item_import.records import (
    FIELD_LABELS,
    FileQuestion,
    ImportCounts,
    ImportedVersion,
    Outcome,
    StoredItem,
    WarningKind,
)
from wenda_bank.markup import to_html
from wenda_bank.repository import serialize_item
from wenda_bank.schema import ImportEntryRow
from wenda_runtime.errors import InputProblems
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText

type EntryValues = dict[str, Any]  # The columns of an `ImportEntryRow`.

_EMPTY_ENTRY = dict.fromkeys(ImportEntryRow.model_fields)
_MAX_RENAMED_ID_LENGTH = 190


@dataclass
class ImportResult:
    """The stored id of each imported question, grouped by its outcome."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)  # Only details differ, such as concepts.
    changed: list[str] = field(default_factory=list)  # The wording or key differs: it needs recalibration.
    unchanged: list[str] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)
    draft_problems: InputProblems = field(default_factory=InputProblems)  # For each of `drafts`.
    warnings: dict[WarningKind, InputProblems] = field(
        default_factory=lambda: {
            "conflict": InputProblems(),
            "kept": InputProblems(),
            "renamed": InputProblems(),
        }
    )
    stored_ids: dict[str, str] = field(default_factory=dict)  # By the question's id in the parse context.
    entries: list[EntryValues] = field(default_factory=list)
    import_id: str | None = None  # `None` after a dry run, and if there was nothing to record.
    version: int | None = None  # `None` unless the import was applied.

    @property
    def item_count(self) -> int:
        return len(self.stored_ids) - len(self.drafts)

    def describe(self, bank: str) -> LocalizedText:
        """Return a sentence with the counts."""
        count, added, unchanged = self.item_count, len(self.added), len(self.unchanged)
        updated = count - added - unchanged
        if self.version is None:
            return LocalizedText(
                "item_import.would_import", count=count, added=added, updated=updated, unchanged=unchanged
            )
        return LocalizedText(
            "item_import.imported",
            bank=bank,
            version=self.version,
            count=count,
            added=added,
            updated=updated,
            unchanged=unchanged,
        )

    def get_ids(self, outcome: Outcome) -> list[str]:
        item_ids: list[str] = self.drafts if outcome == "draft" else getattr(self, outcome)
        return item_ids

    @property
    def counts(self) -> ImportCounts:
        outcomes: tuple[Outcome, ...] = ("added", "updated", "changed", "unchanged", "draft")
        counts: ImportCounts = Counter({outcome: len(self.get_ids(outcome)) for outcome in outcomes})
        counts.update({kind: len(problems) for kind, problems in self.warnings.items()})
        return counts


def get_file_name(context: ParseContext) -> str:
    return PurePath(context.source).name


def serialize_messages(messages: object, context: ParseContext) -> str:
    """Return `messages` as JSON, in which the file is named without its directory."""
    if (file_name := get_file_name(context)) == context.source:
        return to_json(messages).decode()
    return to_json(messages).replace(to_json(context.source)[:-1], to_json(file_name)[:-1]).decode()


def classify_outcome(change: ChangeKind) -> Outcome:
    return "updated" if change == "details" else "changed"


@dataclass
class ImportPlanner:
    context: ParseContext
    stored_items: Mapping[str, StoredItem]
    deleted_drafts: Sequence[ImportedVersion]  # As they were imported.
    overwrite: bool  # Whether the file takes precedence over the bank, and its ids are trusted.
    lists_unchanged: bool  # Whether questions that are exactly as last imported get an entry too.

    def __post_init__(self) -> None:
        self._file_name = get_file_name(self.context)
        self._result = ImportResult()
        self._used_ids = set(self.stored_items)
        self._deleted_identities = {get_wording_and_key(version.item) for version in self.deleted_drafts}

    @pause_gc()
    def plan_import(self) -> ImportResult:
        questions = list(map(self._build_question, self.context.locations))
        matcher = QuestionMatcher(questions, self.stored_items, self._file_name)
        matches = matcher.match_questions(trust_ids=self.overwrite, is_table=self.context.is_table)
        for number, question in enumerate(questions):
            stored = matches.get(question.item.id)
            values = self._plan_update(question, stored) if stored else self._plan_addition(question)
            self._add_entry(number, question, values)
        return self._result

    def _build_question(self, item_id: str) -> FileQuestion:
        context = self.context
        file_id = context.reused_ids.get(item_id, "") if item_id in context.generated_ids else item_id
        if draft := context.drafts.get(item_id):
            return FileQuestion(draft.item, file_id, draft.reason)
        return FileQuestion(context.items[item_id], file_id, None)

    def _add_entry(self, number: int, question: FileQuestion, values: EntryValues) -> None:
        result, location = self._result, self.context.locations[question.item.id]
        result.stored_ids[question.item.id] = values["item_id"]
        result.get_ids(values["outcome"]).append(values["item_id"])
        reason = None
        if values["outcome"] == "draft":
            reason = DRAFT_DETAILS_ADAPTER.validate_json(values["draft"]).reason
            result.draft_problems.add(location, reason)
        if warning := values.get("warning"):
            result.warnings[warning].add(location, values["remark"])
        if not (values["is_base"] or warning or self.lists_unchanged):
            return
        entry = _EMPTY_ENTRY | values
        remark = entry["remark"] or reason
        entry["number"], entry["file_id"] = number, question.file_id
        entry["location"] = serialize_messages(location, self.context)
        entry["remark"] = remark and serialize_messages(remark, self.context)
        entry["source_text"] = self._get_source_html(question)
        result.entries.append(entry)

    def _plan_addition(self, question: FileQuestion) -> EntryValues:
        item = question.item
        if (
            question.draft_reason
            and not self.overwrite
            and get_wording_and_key(item) in self._deleted_identities
        ):
            return {
                "item_id": item.id,
                "outcome": "unchanged",
                "is_base": False,
                "parsed": question.item_json,
            }
        item_id = self._reserve_id(question)
        is_renamed = bool(question.file_id) and question.file_id in self.stored_items
        values = {
            "item_id": item_id,
            "outcome": "draft" if question.draft_reason else "added",
            "is_base": True,
            "change": "details",
            "merged": _serialize_with_id(question, item_id),
            "draft": self._build_draft_json(question),
        }
        if is_renamed:
            remark = LocalizedText("item_import.id_in_use", file_id=question.file_id, item_id=item_id)
            return values | {"warning": "renamed", "remark": remark}
        return values

    def _reserve_id(self, question: FileQuestion) -> str:
        """Return the question's id or, if another question has it, that id with a suffix such as `-2`."""
        item_id = preferred_id = question.file_id or question.item.id
        suffixes = count(2)
        while item_id in self._used_ids or (item_id != preferred_id and item_id in self.context.locations):
            item_id = f"{preferred_id[:_MAX_RENAMED_ID_LENGTH]}-{next(suffixes)}"
        self._used_ids.add(item_id)
        return item_id

    def _plan_update(self, question: FileQuestion, stored: StoredItem) -> EntryValues:
        parsed_json = _serialize_with_id(question, stored.id)
        is_draft = question.draft_reason is not None
        is_repeated = self._is_repeated(parsed_json, is_draft, stored)
        values: EntryValues = {
            "item_id": stored.id,
            "outcome": "draft" if stored.draft_json else "unchanged",
            "is_base": False,
            "parsed": parsed_json,
            "previous": stored.authored_json,
            "draft": stored.draft_json,
            "previous_draft": stored.draft_json,
        }
        if stored.is_archived:
            remark = LocalizedText("item_import.item_is_archived", item_id=stored.id)
            return values | {"warning": "kept", "remark": remark}
        if is_repeated and (is_draft or parsed_json == stored.authored_json):
            return values
        if is_draft and not stored.draft_json:  # An unverified reading never replaces an item.
            remark = LocalizedText(
                "item_import.unverified_version", item_id=stored.id, reason=question.draft_reason
            )
            return values | {"warning": "kept", "remark": remark}
        new = restore_exported_item(
            question.item.model_copy(update={"id": stored.id}), stored, self._file_name
        )
        merge = merge_item(stored, new, self._file_name, self.context.is_table)
        if self.overwrite:
            merge = MergeResult(merge.overwritten, merge.overwritten, [], [])
        values["parsed"] = serialize_item(new)
        values["is_base"] = (
            not self._is_repeated(values["parsed"], is_draft, stored) or merge.item != stored.item
        )
        values |= _describe_differences(merge, stored.id)
        if stored.draft_json:
            return values | self._plan_draft_update(question, stored, merge, is_repeated)
        if merge.overwritten != merge.item:
            values["overwritten"] = serialize_item(
                revise_item(stored.item, merge.overwritten, stored.undone_edition)[0]
            )
        if merge.item != stored.item:
            item, change = revise_item(stored.item, merge.item, stored.undone_edition)
            values |= {"outcome": classify_outcome(change), "change": change, "merged": serialize_item(item)}
        return values

    def _plan_draft_update(
        self, question: FileQuestion, stored: StoredItem, merge: MergeResult, is_repeated: bool
    ) -> EntryValues:
        """Update a draft. It becomes an item if the file's version is now valid, and is stored whole."""
        if is_repeated and not self.overwrite:
            return {}
        # A teacher has made this very question a draft, so its being valid is no correction.
        is_withdrawn = not self.overwrite and any(
            not version.is_draft and get_wording_and_key(version.item) == get_wording_and_key(question.item)
            for version in stored.versions
        )
        if not stored.is_edited and question.item.text:  # Nothing of an unverified reading is worth keeping.
            item = question.item.model_copy(update={"id": stored.id, "edition": stored.item.edition})
            values: EntryValues = {"warning": None, "remark": None}
        else:
            item, values = merge.item, {}
        is_complete = bool(question.item.text) and (bool(values) or merge.item == merge.overwritten)
        draft_json = (
            self._build_draft_json(question) if is_complete and not is_withdrawn else stored.draft_json
        )
        return values | {
            "outcome": "draft" if draft_json else "added",
            "is_base": True,
            "change": "details",
            "merged": serialize_item(item),
            "draft": draft_json,
        }

    def _is_repeated(self, parsed_json: str, is_draft: bool, stored: StoredItem) -> bool:
        """Return whether this file, or another if this one is new, last had exactly this question."""
        base = stored.find_base(self._file_name)
        versions = [base] if base else stored.versions
        return any(version.item_json == parsed_json and version.is_draft == is_draft for version in versions)

    def _get_source_html(self, question: FileQuestion) -> str:
        source_text = self.context.source_texts.get(question.item.id)
        return str(to_html(source_text)) if source_text else ""

    def _build_draft_json(self, question: FileQuestion) -> str | None:
        if question.draft_reason is None:
            return None
        source_html = self._get_source_html(question)
        details = DraftDetails(
            question.draft_reason,
            self.context.locations[question.item.id],
            source_html,
            is_running_text=not source_html.startswith("<table>"),
        )
        return serialize_messages(details, self.context)


def _serialize_with_id(question: FileQuestion, item_id: str) -> str:
    if question.item.id == item_id:
        return question.item_json
    return serialize_item(question.item.model_copy(update={"id": item_id}))


def _describe_differences(merge: MergeResult, item_id: str) -> EntryValues:
    """Return the warning about the fields in which the bank keeps its own value."""

    def list_labels(names: Sequence[str]) -> list[LocalizedText]:
        other_label = LocalizedText("item_import.field_other")
        return list(dict.fromkeys(FIELD_LABELS.get(name, other_label) for name in names))

    if merge.conflicting_fields:
        labels = list_labels(merge.conflicting_fields)
        return {
            "warning": "conflict",
            "remark": LocalizedText("item_import.conflict", item_id=item_id, fields=labels),
        }
    if merge.kept_fields:
        labels = list_labels(merge.kept_fields)
        return {
            "warning": "kept",
            "remark": LocalizedText("item_import.kept", item_id=item_id, fields=labels),
        }
    return {}
