"""Drafts: questions that failed verification, which no exam uses until a teacher has corrected them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from sqlalchemy import func
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank import repository
from wenda_bank.formats.field_parsers import normalize_answer
from wenda_bank.formats.question_text import (
    format_question_lines,
    is_letter_key,
    join_question_lines,
    parse_question_lines,
    split_html_lines,
    split_lines_before,
)
from wenda_bank.item import Item
from wenda_bank.item_edit import apply_item_edit
from wenda_bank.markup import to_plain_text
from wenda_bank.question_types import parse_question_type
from wenda_bank.schema import ItemRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, InvalidValueError, NotFoundError
from wenda_runtime.i18n import LocalizedText

_MAX_SPLIT_ID_LENGTH = 190


@dataclass(frozen=True)
class DraftDetails:
    reason: LocalizedText
    location: LocalizedText | str
    source_text: str  # The question as its file has it, in HTML.
    is_running_text: bool  # Whether `source_text` is this draft's text in a document, and not a table's row.

    def to_json(self) -> str:
        return DRAFT_DETAILS_ADAPTER.dump_json(self).decode()


DRAFT_DETAILS_ADAPTER = TypeAdapter(DraftDetails)


@dataclass(frozen=True)
class StoredDraft:
    item: Item
    details: DraftDetails

    @property
    def lines(self) -> list[str]:
        """The HTML lines to split or merge. The source may have text that the reader put in no field."""
        source_lines = split_html_lines(self.details.source_text) if self.details.is_running_text else []
        return source_lines or format_question_lines(self.item)

    @property
    def plain_lines(self) -> list[str]:
        return [to_plain_text(line, "html") for line in self.lines]


class DraftCorrection(BaseModel):
    """New values for a draft. A field that is omitted keeps its value."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    passage_text: str | None = None
    text: str | None = None
    options: list[str] | None = None
    answer: str | None = Field(None, description="The key: letters, an option's text, or the answer itself")
    explanation: str | None = None
    type: str | None = None
    points: Annotated[float, Field(gt=0, le=1e6)] | None = None
    concepts: str | None = Field(None, description="Separated by semicolons")


async def count_drafts(session: AsyncSession, bank: str) -> int:
    query = select(func.count()).where(ItemRow.bank == bank, col(ItemRow.draft).is_not(None))
    return (await session.exec(query)).one()


async def list_drafts(session: AsyncSession, bank: str, rows: slice = slice(0, None)) -> list[StoredDraft]:
    """Return `rows` of the drafts of `bank`, in the order of their files."""
    await repository.get_bank_version(session, bank)
    query = (
        select(ItemRow.authored, ItemRow.draft)
        .where(ItemRow.bank == bank, col(ItemRow.draft).is_not(None))
        .order_by(*repository.ITEM_ORDER)
        .slice(rows.start, rows.stop)
    )
    return [_parse_draft(authored, draft or "") for authored, draft in await session.exec(query)]


async def get_draft(session: AsyncSession, bank: str, draft_id: str) -> StoredDraft:
    """Return one draft. Raises `NotFoundError` if there is none, as after a colleague has corrected it."""
    row = (await repository.load_item_rows(session, bank, [draft_id])).get(draft_id)
    if not row or not row.draft:
        raise NotFoundError("item_import.draft_not_found", bank=bank, draft_id=draft_id)
    return _parse_draft(row.authored, row.draft)


async def correct_draft(uow: UnitOfWork, bank: str, draft_id: str, correction: DraftCorrection) -> Item:
    """Apply `correction`, and make the draft an item. Raises `InvalidInputError` if it is still invalid."""
    await repository.lock_bank(uow, bank)
    draft = await get_draft(uow, bank, draft_id)
    # The reader's type is as doubtful as its key, so the edit must not interpret the key by that type.
    untyped_item = draft.item.model_copy(update={"type": "essay"})
    typed_fields = {"type": draft.item.type} | correction.model_dump(exclude_none=True)
    item = _verify_item(apply_item_edit(untyped_item, typed_fields))
    await _update_draft(uow, bank, item, None)
    await repository.record_bank_edit(uow, bank)
    return item


async def split_draft(uow: UnitOfWork, bank: str, draft_id: str, second_start: str) -> list[str]:
    """Split a draft before the text `second_start`, and return the ids of the two drafts."""
    await repository.lock_bank(uow, bank)
    draft = await get_draft(uow, bank, draft_id)
    parts = split_lines_before(draft.lines, second_start)
    if parts is None:
        raise InvalidInputError("item_import.split_text_not_found", text=second_start[:40])
    for number in count(2):
        second_id = f"{draft_id[:_MAX_SPLIT_ID_LENGTH]}-{number}"
        if not await repository.load_item_rows(uow, bank, [second_id]):
            break
    position = (await repository.load_item_rows(uow, bank, [draft_id]))[draft_id].position
    new_row = {"bank": bank, "id": second_id, "position": position, "authored": "", "reworded": False}
    await uow.insert_rows(ItemRow, [new_row])
    second_item = draft.item.model_copy(update={"id": second_id, "answer": "", "explanation": ""})
    for item, lines in zip((draft.item, second_item), parts, strict=True):
        details = replace(draft.details, reason=LocalizedText("item_import.draft_was_split"))
        await _rebuild_draft(uow, bank, StoredDraft(item, details), lines)
    await repository.record_bank_edit(uow, bank)
    return [draft_id, second_id]


async def merge_drafts(uow: UnitOfWork, bank: str, draft_ids: Sequence[str]) -> str:
    """Join drafts in the order of `draft_ids` into the first, and return its id."""
    await repository.lock_bank(uow, bank)
    drafts = [await get_draft(uow, bank, draft_id) for draft_id in dict.fromkeys(draft_ids)]
    if len(drafts) < 2:
        raise InvalidInputError("item_import.merge_needs_two_drafts")
    first, *others = drafts
    item = first.item
    for other in others:  # A key from the end of the file is in none of the lines.
        if not item.answer and other.item.answer:
            item = item.model_copy(update={"answer": to_plain_text(other.item.answer, other.item.markup)})
    details = replace(first.details, reason=LocalizedText("item_import.draft_was_merged"))
    lines = join_question_lines([draft.lines for draft in drafts])
    await _rebuild_draft(uow, bank, StoredDraft(item, details), lines)
    await repository.delete_item_rows(uow, bank, [draft.item.id for draft in others])
    await repository.record_bank_edit(uow, bank)
    return first.item.id


async def delete_drafts(uow: UnitOfWork, bank: str, draft_ids: Sequence[str]) -> None:
    """Delete drafts. Importing their file again does not bring them back, unless they have changed in it."""
    await repository.lock_bank(uow, bank)
    for draft_id in draft_ids:
        await get_draft(uow, bank, draft_id)
    await repository.delete_item_rows(uow, bank, draft_ids)
    await repository.record_bank_edit(uow, bank)


def _parse_draft(authored_json: str, details_json: str) -> StoredDraft:
    return StoredDraft(
        Item.model_validate_json(authored_json), DRAFT_DETAILS_ADAPTER.validate_json(details_json)
    )


def _verify_item(item: Item) -> Item:
    """Return `item` with its key in stored form, or raise `InvalidInputError` if it cannot be graded."""
    declared_type = parse_question_type(item.type)
    if not item.text:
        raise InvalidInputError("question_file.missing_text")
    if item.pairs:
        return item
    is_choice = declared_type in ("single", "multiple") or (not declared_type and is_letter_key(item.answer))
    if len(item.options) == 1 or (is_choice and not item.options):
        raise InvalidInputError("item_import.draft_needs_options")
    if not item.answer and (item.options or declared_type in ("truefalse", "short", "numeric")):
        raise InvalidInputError("question_file.missing_answer")
    fields: dict[str, Any] = {"options": item.options, "answer": item.answer}
    fields |= {"type": item.type} if item.type else {}
    try:
        normalize_answer(fields)
    except InvalidValueError as error:
        raise InvalidInputError(error.message) from error
    if declared_type == "single" and len(fields["answer"]) > 1:
        raise InvalidInputError("item_import.single_choice_has_several_keys", answer=fields["answer"])
    return item.model_copy(update=fields)


async def _rebuild_draft(uow: UnitOfWork, bank: str, draft: StoredDraft, lines: list[str]) -> None:
    """Store `draft` with the stem, options and key that `lines` have, and with them as its source."""
    details = replace(draft.details, source_text="<br>".join(lines), is_running_text=True)
    await _update_draft(uow, bank, parse_question_lines(lines, draft.item), details)


async def _update_draft(uow: UnitOfWork, bank: str, item: Item, details: DraftDetails | None) -> None:
    values = {"authored": repository.serialize_item(item), "draft": details and details.to_json()}
    await repository.update_item_rows(uow, bank, [{"item_id": item.id, "is_edited": True, **values}])
