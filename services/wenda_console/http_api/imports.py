"""Routes for a bank's imports and drafts, and for archiving and deleting."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, Field

from wenda_assembly import api as assembly
from wenda_bank import drafts
from wenda_bank.item import Item
from wenda_bank.item_import import history, importer
from wenda_bank.item_import.history import EntryFilter
from wenda_bank.item_import.records import ImportState
from wenda_bank.item_import.undo import UndoResult
from wenda_bank.removal import archive_bank, archive_items, list_archived_items
from wenda_console.banks import removal
from wenda_console.banks.uploads import ImportedQuestion
from wenda_console.web.authorization import create_api_router
from wenda_console.web.request_context import AuthorizedContext

router = create_api_router("/api/banks/{bank:name}")

MAX_LIMIT = 1000

Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]


class BankImport(BaseModel):
    id: str
    file_name: str
    principal: str = Field(description="Who imported it. Empty for the command line")
    created_at: datetime
    state: ImportState
    counts: dict[str, int] = Field(description="The number of questions with each outcome and each warning")


class Draft(BaseModel):
    item: Item = Field(description="The fields that could be read, which may be incomplete or wrong")
    reason: str
    location: str
    source_text: str = Field(description="The question as its file has it, in HTML")


class DraftSplit(BaseModel):
    before: str = Field(description="The first words of the second question")


class DraftMerge(BaseModel):
    others: list[str] = Field(max_length=MAX_LIMIT, description="The drafts to append to this one, in order")


@router.get("/imports")
async def list_imports(
    context: AuthorizedContext, bank: str, offset: Offset = 0, limit: Limit = 100
) -> list[BankImport]:
    """List the bank's imports, the newest first."""
    records = await context.run_query(history.list_imports, bank, slice(offset, offset + limit))
    return [BankImport.model_validate(record, from_attributes=True) for record in records]


@router.get("/imports/{import_id}/questions")
async def list_imported_questions(
    context: AuthorizedContext,
    bank: str,
    import_id: str,
    show: EntryFilter = "all",
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[ImportedQuestion]:
    """List an import's questions, each with its source and what became of it."""
    await context.run_query(history.get_import, bank, import_id)
    entries = await context.run_query(history.list_entries, import_id, show, slice(offset, offset + limit))
    return list(map(ImportedQuestion.from_entry, entries))


@router.post("/imports/{import_id}/questions/{number}/accept", status_code=204)
async def accept_file_version(
    context: AuthorizedContext, bank: str, import_id: str, number: Annotated[int, Path(ge=0, lt=2**31)]
) -> None:
    """Use the file's version of a question for which the import kept the bank's."""
    record = await context.run_query(history.get_import, bank, import_id)
    await context.run_transaction(importer.accept_file_version, record, number)


@router.post("/imports/{import_id}/undo")
async def undo_import(context: AuthorizedContext, bank: str, import_id: str) -> UndoResult:
    """Undo an import. Items that were edited after it stay as they are."""
    return await context.run_transaction(removal.undo_bank_import, bank, import_id)


@router.get("/drafts")
async def list_drafts(
    context: AuthorizedContext, bank: str, offset: Offset = 0, limit: Limit = 100
) -> list[Draft]:
    """List the questions that failed verification. No exam uses them."""
    return list(
        map(_convert_draft, await context.run_query(drafts.list_drafts, bank, slice(offset, offset + limit)))
    )


@router.post("/drafts/{draft_id:name}")
async def correct_draft(
    context: AuthorizedContext, bank: str, draft_id: str, correction: drafts.DraftCorrection
) -> Item:
    """Correct a draft, and make it an item."""
    return await context.run_transaction(drafts.correct_draft, bank, draft_id, correction)


@router.post("/drafts/{draft_id:name}/split")
async def split_draft(context: AuthorizedContext, bank: str, draft_id: str, split: DraftSplit) -> list[Draft]:
    """Split a draft that holds two questions."""
    draft_ids = await context.run_transaction(drafts.split_draft, bank, draft_id, split.before)
    return [_convert_draft(await context.run_query(drafts.get_draft, bank, part_id)) for part_id in draft_ids]


@router.post("/drafts/{draft_id:name}/merge")
async def merge_drafts(context: AuthorizedContext, bank: str, draft_id: str, merge: DraftMerge) -> Draft:
    """Join drafts that are parts of one question."""
    await context.run_transaction(drafts.merge_drafts, bank, [draft_id, *merge.others])
    return _convert_draft(await context.run_query(drafts.get_draft, bank, draft_id))


@router.delete("/drafts/{draft_id:name}", status_code=204)
async def delete_draft(context: AuthorizedContext, bank: str, draft_id: str) -> None:
    """Delete a draft. Importing its file again does not bring it back."""
    await context.run_transaction(drafts.delete_drafts, bank, [draft_id])


@router.post("/items/{item_id:name}/draft", status_code=204)
async def convert_item_to_draft(context: AuthorizedContext, bank: str, item_id: str) -> None:
    """Make an item that no exam has used a draft, to split it or to merge it with another."""
    await context.run_transaction(removal.convert_unused_item_to_draft, bank, item_id)


@router.get("/archived-items")
async def list_archive(
    context: AuthorizedContext, bank: str, offset: Offset = 0, limit: Limit = 100
) -> list[Item]:
    """List the archived items."""
    return await context.run_query(list_archived_items, bank, slice(offset, offset + limit))


@router.post("/items/{item_id:name}/archive", status_code=204)
async def archive_item(context: AuthorizedContext, bank: str, item_id: str) -> None:
    """Keep an item out of new exams, searches and exports. Its exams and results stay."""
    await context.run_transaction(archive_items, bank, [item_id], True)


@router.post("/items/{item_id:name}/restore", status_code=204)
async def restore_item(context: AuthorizedContext, bank: str, item_id: str) -> None:
    """Restore an archived item."""
    await context.run_transaction(archive_items, bank, [item_id], False)


@router.delete("/items/{item_id:name}", status_code=204)
async def delete_item(context: AuthorizedContext, bank: str, item_id: str) -> None:
    """Delete an item that no exam or sitting has."""
    await context.run_transaction(removal.delete_unused_items, bank, [item_id])


@router.post("/exams/{exam_id:name}/archive", status_code=204)
async def archive_exam(context: AuthorizedContext, bank: str, exam_id: str) -> None:
    """Hide an exam from the list of exams. Its papers and results stay."""
    await context.run_transaction(assembly.archive_exam, bank, exam_id, True)


@router.post("/exams/{exam_id:name}/restore", status_code=204)
async def restore_exam(context: AuthorizedContext, bank: str, exam_id: str) -> None:
    """Restore an archived exam."""
    await context.run_transaction(assembly.archive_exam, bank, exam_id, False)


@router.delete("/exams/{exam_id:name}", status_code=204)
async def delete_exam(context: AuthorizedContext, bank: str, exam_id: str) -> None:
    """Delete an exam that has no results."""
    await context.run_transaction(removal.delete_unused_exam, bank, exam_id)


@router.post("/archive", status_code=204)
async def archive_whole_bank(context: AuthorizedContext, bank: str) -> None:
    """Close a bank to imports and new exams. It still accepts results."""
    await context.run_transaction(archive_bank, bank, True)


@router.post("/restore", status_code=204)
async def restore_bank(context: AuthorizedContext, bank: str) -> None:
    """Restore an archived bank."""
    await context.run_transaction(archive_bank, bank, False)


@router.delete("", status_code=204)
async def delete_bank(
    context: AuthorizedContext,
    bank: str,
    confirm: Annotated[str, Query(description="The bank's name again")] = "",
) -> None:
    """Delete a bank that this token created and nobody else has, with its exams and results."""
    await context.run_transaction(removal.delete_own_bank, context.token.principal, bank, confirm)
    context.search_indexes.discard_index(bank)


def _convert_draft(draft: drafts.StoredDraft) -> Draft:
    details = draft.details
    return Draft(
        item=draft.item,
        reason=str(details.reason),
        location=str(details.location),
        source_text=details.source_text,
    )
