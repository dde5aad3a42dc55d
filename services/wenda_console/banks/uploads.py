"""Reads uploaded question files into a bank."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Self

from fastapi import UploadFile
from pydantic import BaseModel, Field

from wenda_bank.formats import read_questions
from wenda_bank.formats.parse_context import DifficultyDirection, ParseContext
from wenda_bank.item import Item
from wenda_bank.item_import.history import parse_entry
from wenda_bank.item_import.importer import MAX_BANK_NAME_LENGTH, import_items
from wenda_bank.item_import.records import ImportEntry, Outcome, WarningKind
from wenda_console.auth.bank_access import claim_bank_name, require_import_access
from wenda_console.web.files import read_upload, strip_upload_directory
from wenda_console.web.request_context import RequestContext
from wenda_runtime.errors import (
    MAX_REPORTED_PROBLEMS,
    InputProblem,
    InvalidInputError,
)
from wenda_runtime.files import assume_encoding
from wenda_runtime.i18n import LocalizedText, join_lines

MAX_PREVIEW_ITEMS = 100


class BankUpload(BaseModel):
    file: UploadFile = Field(description="Word, PDF, Excel, CSV, Moodle XML, GIFT, Aiken, or a QTI package")
    dry_run: bool = Field(False, description="Report the effect, and store nothing")
    skip_faulty: bool = Field(False, description="Import a file that has errors. Faulty rows become drafts")
    replace: bool = Field(False, description="Use the file's version of every id, even over later edits")
    encoding: str | None = Field(None, description="A text file's encoding. By default it is detected")
    high_means: DifficultyDirection | None = Field(
        None, description="What a difficulty near 1 means in this file"
    )


class ImportedQuestion(BaseModel):
    number: int = Field(description="Its index in the file")
    location: str
    source_text: str = Field(description="The question as the file has it, in HTML. Empty for some formats")
    outcome: Outcome
    warning: WarningKind | None
    remark: str | None = Field(description="The reason for a draft, or the explanation of the warning")
    item: Item = Field(description="After the import")
    previous: Item | None = Field(description="Before the import, if the import changes it")
    file_version: Item | None = Field(
        description="The item with the file's values, if the bank keeps its own"
    )

    @classmethod
    def from_entry(cls, entry: ImportEntry) -> Self:
        texts = {"location": str(entry.location), "remark": entry.remark and str(entry.remark)}
        return cls.model_validate(vars(entry) | texts | {"file_version": entry.overwritten})


class ImportReport(BaseModel):
    bank: str
    import_id: str | None = Field(None, description="Null after a dry run, and if the file has nothing new")
    version: int | None = Field(description="Null after a dry run")
    added: int
    updated: int = Field(description="Items whose metadata changed, such as concepts")
    changed: int = Field(description="Items whose wording or key changed, which need recalibration")
    unchanged: int
    drafts: list[str] = Field([], description="Questions that failed verification, each with the reason")
    conflicts: list[str] = Field(
        [], description="Items that the bank and the file both changed. The bank's stay"
    )
    kept: list[str] = Field(
        [], description="Items that were changed in the bank after this version of the file"
    )
    renamed: list[str] = Field([], description="New items whose id another question already has")
    faults: list[str] = Field(description="Errors, each with its location in the file")
    left_out: list[str] = Field(description="Questions that were skipped")
    notes: list[str]
    preview: list[Item] = Field(description="After a dry run, the first 100 items")
    changes: list[ImportedQuestion] = Field(
        [], description="After a dry run, the first 100 questions that differ"
    )


async def parse_upload(
    context: RequestContext, principal: str, bank: str, upload: BankUpload
) -> ParseContext:
    """Parse a question file, after checking that `principal` may import into `bank`."""
    if not 0 < len(bank) <= MAX_BANK_NAME_LENGTH or bank != bank.strip() or not bank.strip("."):
        raise InvalidInputError("console.invalid_bank_name", max_length=MAX_BANK_NAME_LENGTH)
    await context.run_query(require_import_access, principal, bank)
    with assume_encoding(upload.encoding):
        return await read_upload(upload.file, partial(read_questions, high_means=upload.high_means))


async def import_upload(
    context: RequestContext, principal: str, bank: str, upload: BankUpload
) -> ImportReport:
    """Import a question file into `bank`. A new bank is granted to `principal`."""
    parsed = await parse_upload(context, principal, bank, upload)
    if not upload.dry_run:
        if parsed.errors and not (upload.skip_faulty and parsed.locations):
            errors = map(InputProblem.to_text, parsed.errors[:MAX_REPORTED_PROBLEMS])
            raise InvalidInputError(join_lines(errors))
        await context.run_transaction(claim_bank_name, principal, bank)
    result = await import_items(
        context.database, bank, parsed, dry_run=upload.dry_run, overwrite=upload.replace, principal=principal
    )

    def render_problems(problems: Iterable[InputProblem]) -> list[str]:
        return render_messages(context, map(InputProblem.to_text, problems))

    preview_size = MAX_PREVIEW_ITEMS if upload.dry_run else 0
    changes = (parse_entry(entry) for entry in result.entries if entry["merged"] or entry["warning"])
    return ImportReport(
        bank=bank,
        import_id=result.import_id,
        version=result.version,
        added=len(result.added),
        updated=len(result.updated),
        changed=len(result.changed),
        unchanged=len(result.unchanged),
        drafts=render_problems(result.draft_problems),
        conflicts=render_problems(result.warnings["conflict"]),
        kept=render_problems(result.warnings["kept"]),
        renamed=render_problems(result.warnings["renamed"]),
        faults=render_problems(parsed.errors),
        left_out=render_problems(parsed.skipped),
        notes=render_problems(parsed.notes),
        preview=list(islice(parsed.items.values(), preview_size)),
        changes=list(map(ImportedQuestion.from_entry, islice(changes, preview_size))),
    )


def render_messages(context: RequestContext, messages: Iterable[LocalizedText]) -> list[str]:
    return [
        context.render_text(strip_upload_directory(message))
        for message in islice(messages, MAX_REPORTED_PROBLEMS)
    ]
