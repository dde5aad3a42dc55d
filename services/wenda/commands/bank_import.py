"""`wenda bank`: importing question files, undoing imports, and correcting drafts."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wenda.commands.database_access import run_query, run_transaction, run_with_database
from wenda.commands.item_output import print_items
from wenda.commands.options import DryRunFlag, EncodingOption, JsonFlag, SkipInvalidFlag
from wenda.commands.output import (
    localize_text,
    print_json,
    print_records,
    print_result,
    print_text,
    require_confirmation,
    show_progress,
)
from wenda_console import api as console
from wenda_runtime.errors import InputProblem
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from wenda_bank.formats.parse_context import ParseContext
    from wenda_bank.item_import.planner import ImportResult

MAX_PRINTED_PROBLEMS = 200
MAX_SUMMARIZED_MESSAGES = 20

app = typer.Typer()
draft_app = typer.Typer(help="Questions that failed verification, which no exam uses.", no_args_is_help=True)
app.add_typer(draft_app, name="draft")


@app.command("import")
@pause_gc()
def import_bank(
    name: str,
    file: Annotated[
        Path, typer.Argument(help="Word, PDF, Excel, CSV, Moodle XML, GIFT, Aiken, or a QTI package.")
    ],
    dry_run: DryRunFlag = False,
    skip_invalid: SkipInvalidFlag = False,
    overwrite: Annotated[
        bool, typer.Option("--replace", help="Use the file's version of every id, even over later edits.")
    ] = False,
    difficulty_direction: Annotated[
        Literal["easy", "hard"] | None,
        typer.Option("--high-means", help="What a difficulty near 1 means in this file."),
    ] = None,
    encoding: EncodingOption = None,
    is_confirmed: Annotated[
        bool, typer.Option("--yes", "-y", help="Store a Word or PDF file's questions without confirmation.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add a file's questions to a bank, and merge those that it already has."""
    from wenda_bank.formats import read_questions
    from wenda_bank.item_import.importer import import_items
    from wenda_runtime.files import assume_encoding

    with show_progress("Reading", 1) as on_progress, assume_encoding(encoding):
        context = read_questions(file, difficulty_direction, on_progress)
    if (dry_run or context.needs_review) and not as_json:
        print_items(list(context.items.values()))
    if not (skip_invalid and context.locations):
        context.errors.raise_if_any(LocalizedText("cli.fix_or_skip") if context.locations else None)
    if context.needs_review and not (dry_run or is_confirmed or as_json) and sys.stdin.isatty():
        plan = run_with_database(import_items, name, context, dry_run=True, overwrite=overwrite)
        _print_import_summary(name, context, plan)
        require_confirmation(LocalizedText("cli.confirm_questions"))
    with show_progress("Storing", 1) as on_progress:
        result = run_with_database(
            import_items, name, context, dry_run=dry_run, overwrite=overwrite, on_progress=on_progress
        )
    if as_json:
        print_json(_build_import_summary(name, context, result))
    else:
        _print_import_summary(name, context, result)


@app.command("imports")
def list_imports(name: str, as_json: JsonFlag = False) -> None:
    """List a bank's imports, the newest first."""
    from wenda_bank.item_import import history

    columns = ("id", "created_at", "file", "by", "state", "added", "updated", "changed", "draft", "conflict")
    records = [
        {"id": record.id, "created_at": record.created_at, "file": record.file_name}
        | {"by": record.principal, "state": record.state, **record.counts}
        for record in run_query(history.list_imports, name)
    ]
    print_records(records, columns, as_json, LocalizedText("item_import.no_imports"))


@app.command("undo-import")
def undo_import(
    name: str,
    import_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, the latest.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Undo an import. Items that were edited after it stay as they are."""
    result = run_transaction(console.undo_bank_import, name, import_id)
    print_result(result, as_json, result.describe())


@draft_app.command("list")
def list_drafts(name: str, as_json: JsonFlag = False) -> None:
    """List a bank's drafts, each with its source text and the reason."""
    from wenda_bank import drafts

    records = [
        {"id": draft.item.id}
        | InputProblem(draft.details.location, draft.details.reason).to_json()
        | ({} if as_json else _localize_draft(draft.details.location, draft.details.reason))
        | {"source": "\n".join(draft.plain_lines), "item": draft.item}
        for draft in run_query(drafts.list_drafts, name)
    ]
    print_records(
        records, ("id", "place", "cause", "source"), as_json, LocalizedText("item_import.no_drafts")
    )


@draft_app.command("fix")
def correct_draft(
    name: str,
    draft_id: Annotated[str, typer.Argument(metavar="ID")],
    text: Annotated[str | None, typer.Option(help="The stem.")] = None,
    options: Annotated[list[str] | None, typer.Option("--option", help="Once for each option.")] = None,
    answer: Annotated[str | None, typer.Option(help="The key.")] = None,
    explanation: str | None = None,
    question_type: Annotated[str | None, typer.Option("--type", help="Such as single or essay.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Correct a draft, and make it an item. A field that is not given keeps its value."""
    from wenda_bank import drafts

    correction = drafts.DraftCorrection.model_validate(
        {
            "text": text,
            "options": options,
            "answer": answer,
            "explanation": explanation,
            "type": question_type,
        }
    )
    item = run_transaction(drafts.correct_draft, name, draft_id, correction)
    print_result(item, as_json, LocalizedText("item_import.draft_corrected", item_id=item.id))


@draft_app.command("split")
def split_draft(
    name: str,
    draft_id: Annotated[str, typer.Argument(metavar="ID")],
    before: Annotated[str, typer.Argument(help="The first words of the second question.")],
    as_json: JsonFlag = False,
) -> None:
    """Split a draft that holds two questions."""
    from wenda_bank import drafts

    _print_draft_ids(run_transaction(drafts.split_draft, name, draft_id, before), as_json)


@draft_app.command("merge")
def merge_drafts(name: str, ids: list[str], as_json: JsonFlag = False) -> None:
    """Join drafts that are parts of one question."""
    from wenda_bank import drafts

    _print_draft_ids([run_transaction(drafts.merge_drafts, name, ids)], as_json)


@draft_app.command("add")
def convert_item_to_draft(
    name: str, item_id: Annotated[str, typer.Argument(metavar="ID")], as_json: JsonFlag = False
) -> None:
    """Make an item a draft, to split it or to merge it with another."""
    run_transaction(console.convert_unused_item_to_draft, name, item_id)
    _print_draft_ids([item_id], as_json)


@draft_app.command("delete")
def delete_drafts(name: str, ids: list[str], as_json: JsonFlag = False) -> None:
    """Delete drafts. Importing their file again does not bring them back."""
    from wenda_bank import drafts

    run_transaction(drafts.delete_drafts, name, ids)
    print_result({"deleted": ids}, as_json, LocalizedText("item_import.deleted", names=ids))


def _localize_draft(location: LocalizedText | str, reason: LocalizedText) -> dict[str, str]:
    return {"place": localize_text(location), "cause": localize_text(reason)}


def _print_draft_ids(draft_ids: list[str], as_json: bool) -> None:
    message = LocalizedText("item_import.drafts_to_check", draft_ids=draft_ids)
    print_result({"drafts": draft_ids}, as_json, message)


def _build_import_summary(bank: str, context: ParseContext, result: ImportResult) -> dict[str, object]:
    summary: dict[str, object] = {
        "bank": bank,
        "version": result.version,
        "import_id": result.import_id,
        "items": result.item_count,
        "added": len(result.added),
        "updated": len(result.updated),
        "changed": len(result.changed),
        "unchanged": len(result.unchanged),
        "to_recalibrate": result.changed,
        "drafts": [
            {"id": draft_id} | problem.to_json()
            for draft_id, problem in zip(result.drafts, result.draft_problems, strict=True)
        ],
        "conflicts": [problem.to_json() for problem in result.warnings["conflict"]],
        "kept": [problem.to_json() for problem in result.warnings["kept"]],
        "renamed": [problem.to_json() for problem in result.warnings["renamed"]],
        "faults": [problem.to_json() for problem in context.errors],
        "left_out": [problem.to_json() for problem in context.skipped],
        "notes": [problem.to_json() for problem in context.notes],
    }
    if result.version is None:
        summary["preview"] = [
            item.model_dump(exclude_defaults=True)
            | {"id": result.stored_ids[item.id], "place": str(context.locations[item.id])}
            for item in context.items.values()
        ]
    return summary


def _print_import_summary(bank: str, context: ParseContext, result: ImportResult) -> None:
    errors, counts = context.list_errors_without_draft(), result.counts
    for heading, problems in (
        (LocalizedText("cli.invalid_questions", count=len(errors)), errors),
        (LocalizedText("cli.skipped_questions", count=len(context.skipped)), context.skipped),
        (LocalizedText("cli.import_notes", count=len(context.notes)), context.notes),
        (LocalizedText("item_import.heading_drafts", count=counts["draft"]), result.draft_problems),
        (LocalizedText("item_import.heading_renamed", count=counts["renamed"]), result.warnings["renamed"]),
        (LocalizedText("item_import.heading_kept", count=counts["kept"]), result.warnings["kept"]),
        (
            LocalizedText("item_import.heading_conflicts", count=counts["conflict"]),
            result.warnings["conflict"],
        ),
    ):
        _print_problems(heading, problems)
    if any(result.warnings.values()):
        print_text(LocalizedText("item_import.replace_advice"))
    if result.changed:
        print_text(LocalizedText("cli.items_to_recalibrate", item_ids=result.changed[:MAX_PRINTED_PROBLEMS]))
    print_text(result.describe(bank))
    if result.drafts and result.version is not None:
        print_text(LocalizedText("item_import.draft_advice", bank=shlex.quote(bank)))
    if result.import_id and len(result.unchanged) < len(result.stored_ids):
        print_text(
            LocalizedText("item_import.undo_advice", bank=shlex.quote(bank), import_id=result.import_id)
        )


def _print_problems(heading: LocalizedText, problems: Sequence[InputProblem]) -> None:
    """Print the first problems in full, and count the others by message."""
    if problems:
        print_text(heading)
    for problem in problems[:MAX_PRINTED_PROBLEMS]:
        print_text(f"  {localize_text(problem.to_text())}")
    message_counts = Counter(problem.message for problem in problems[MAX_PRINTED_PROBLEMS:])
    for message, count in message_counts.most_common(MAX_SUMMARIZED_MESSAGES):
        print_text(f"  {localize_text(LocalizedText('cli.more_problems', count=count, message=message))}")
