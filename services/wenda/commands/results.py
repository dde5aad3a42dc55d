"""`wenda results`: graded results from a file."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wenda.commands.database_access import run_query, run_with_database
from wenda.commands.options import (
    DryRunFlag,
    EncodingOption,
    JsonFlag,
    KeyFileOption,
    OmittedCodeOption,
    SkipInvalidFlag,
)
from wenda.commands.output import print_result, print_table, print_text, require_confirmation, show_progress
from wenda_assembly import api as assembly
from wenda_calibration import api as calibration
from wenda_runtime.errors import InputProblems, InvalidInputError, NotFoundError
from wenda_runtime.i18n import LocalizedText, join_lines

if TYPE_CHECKING:
    from sqlmodel.ext.asyncio.session import AsyncSession

    from wenda_bank.formats.results import ScoreMatrix
    from wenda_bank.formats.results.column_mapping import ColumnMapper, HeadingKind
    from wenda_bank.formats.results.event_builder import GradedResults
    from wenda_calibration.events import SittingHold
    from wenda_runtime.db.database import Database

type ImportStatus = Literal["checked", "queued", "accepted", "calibrated", "held"]

app = typer.Typer()
results_app = typer.Typer(help="Graded results.", no_args_is_help=True)
app.add_typer(results_app, name="results")


@results_app.command("import")
def import_results(
    bank: str,
    exam_id: str,
    file: Annotated[Path, typer.Argument(help="A score table or sheet, or a Moodle or Canvas export.")],
    sitting_id: Annotated[
        str | None, typer.Option("--sitting", help="The name of this sitting, if the exam has several.")
    ] = None,
    form: Annotated[str | None, typer.Option(help="The form that was sat, if the file does not say.")] = None,
    group: Annotated[
        str | None, typer.Option("--class", help="The candidates' class, if the file does not say.")
    ] = None,
    order_path: Annotated[
        Path | None,
        typer.Option("--order-from", help="Moodle's Statistics or Responses report, for the question order."),
    ] = None,
    key_path: KeyFileOption = None,
    omitted_code: OmittedCodeOption = None,
    attempt: Annotated[
        Literal["first", "last", "best"], typer.Option(help="Which of a candidate's attempts counts.")
    ] = "first",
    candidate_column: Annotated[str | None, typer.Option(help="The heading of candidates' ids.")] = None,
    heading_kind: Annotated[
        Literal["ids", "numbers"] | None,
        typer.Option("--columns", help="Whether ambiguous headings are item ids or question numbers."),
    ] = None,
    encoding: EncodingOption = None,
    dry_run: DryRunFlag = False,
    skip_invalid: SkipInvalidFlag = False,
    is_confirmed: Annotated[
        bool, typer.Option("--yes", "-y", help="Accept an LMS file's column mapping without confirmation.")
    ] = False,
    allow_replace: Annotated[
        bool, typer.Option("--replace", help="Replace stored results that the file changes.")
    ] = False,
    is_trusted: Annotated[
        bool,
        typer.Option("--trust-file", help="Import a file whose order, form or key contradicts the exam."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Store a file's marks or chosen options. Calibration then updates the bank."""
    from wenda_bank.formats.results import read_scores
    from wenda_bank.formats.results.event_builder import build_graded_results
    from wenda_runtime.files import assume_encoding

    problems = InputProblems()
    with assume_encoding(encoding):
        matrix = read_scores(
            file,
            key_path,
            omitted_code,
            attempt=attempt,
            candidate_column=candidate_column,
            group=group,
            order_path=order_path,
            allow_choices=True,
            problems=problems,
        )
    mapper = run_query(_load_mapper, bank, exam_id, matrix, heading_kind)
    graded = build_graded_results(mapper, form, problems)
    if not (skip_invalid and graded.results):
        problems.raise_if_any(LocalizedText("cli.fix_or_skip") if graded.results else None)
    mapping = graded.describe_mapping(mapper.matrix) if mapper.match_by != "ids" else []
    sitting = {"bank": bank, "exam_id": exam_id, "sitting_id": sitting_id or exam_id}
    upload = run_query(calibration.prepare_upload, sitting, graded)
    if not as_json:
        _print_preview(mapping, graded, problems, upload)
    if not is_trusted:
        graded.raise_if_conflicting()
    can_ask = not as_json and sys.stdin.isatty()
    if matrix.layout != "table" and not (is_confirmed or dry_run):
        if not can_ask:
            raise InvalidInputError("cli.mapping_unconfirmed")
        require_confirmation(LocalizedText("cli.confirm_mapping"))
    if upload.replacements and can_ask and not (allow_replace or dry_run):
        require_confirmation(LocalizedText("results.confirm_replacement", count=len(upload.replacements)))
        allow_replace = True
    status, hold = ("checked", None) if dry_run else run_with_database(_store_results, upload, allow_replace)
    summary = {
        **sitting,
        "status": status,
        "candidates": graded.candidate_count,
        "mapping": mapping,
        "faults": [problem.to_json() for problem in problems],
        "notes": [str(note) for note in graded.notes],
        "replaced": [replacement.candidate.label for replacement in upload.replacements],
        "hold": hold and hold.cause,
    }
    if hold:
        next_steps = LocalizedText(
            "sitting_hold.next_steps", item_ids=hold.item_ids, bank=bank, sitting_id=sitting["sitting_id"]
        )
        message = join_lines([hold.message, next_steps])
    else:
        message = _describe_status(status, graded.candidate_count, bank, sitting["sitting_id"])
    print_result(summary, as_json, message)


def _print_preview(
    mapping: list[dict[str, Any]],
    graded: GradedResults,
    problems: InputProblems,
    upload: calibration.PreparedUpload,
) -> None:
    if mapping:
        title = f"On the first of {graded.paper_count} papers" if graded.paper_count > 1 else None
        fields = [field for field in mapping[0] if any(column[field] for column in mapping)]
        print_table(fields, ([column[field] for field in fields] for column in mapping), title)
    for note in (*(problem.to_text() for problem in problems), *graded.notes):
        print_text(note)
    if upload.replacements:
        lines = [replacement.to_text() for replacement in upload.replacements]
        print_text(join_lines([LocalizedText("results.replacement_heading"), *lines]))


async def _load_mapper(
    session: AsyncSession, bank: str, exam_id: str, matrix: ScoreMatrix, heading_kind: HeadingKind | None
) -> ColumnMapper:
    from wenda_bank.formats.results.column_mapping import load_column_mapper

    exam = None
    with suppress(NotFoundError):  # The exam may have been assembled elsewhere.
        exam = await assembly.load_exam(session, bank, exam_id)
    return await load_column_mapper(session, bank, exam, matrix, heading_kind)


async def _store_results(
    database: Database, upload: calibration.PreparedUpload, allow_replace: bool
) -> tuple[ImportStatus, SittingHold | None]:
    async with database.write() as uow:
        correlation_id = await calibration.store_upload(uow, upload, allow_replace)
    with show_progress("Waiting for calibration"):
        return await calibration.wait_for_calibration(database, correlation_id)


def _describe_status(status: ImportStatus, count: int, bank: str, sitting_id: str) -> LocalizedText:
    match status:
        case "checked":
            return LocalizedText("cli.results_checked", count=count)
        case "queued":
            return LocalizedText("cli.results_queued", count=count)
        case "accepted" | "held":
            return LocalizedText("cli.results_accepted", count=count, bank=bank, sitting_id=sitting_id)
        case "calibrated":
            return LocalizedText("cli.results_calibrated", count=count, bank=bank, sitting_id=sitting_id)
