"""`wenda assemble`, which works on files, and `wenda exam`, which uses the service and its stored exams."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wenda.commands import removal
from wenda.commands.database_access import run_query, run_with_database
from wenda.commands.options import ArchivedFlag, JsonFlag
from wenda.commands.output import (
    localize_text,
    print_export_result,
    print_json,
    print_table,
    print_text,
    show_progress,
)
from wenda_assembly import api as assembly
from wenda_runtime.errors import (
    ConflictError,
    InputProblem,
    InvalidInputError,
    ServiceUnavailableError,
    get_error_message,
)
from wenda_runtime.i18n import Language, LocalizedText

if TYPE_CHECKING:
    from sqlmodel.ext.asyncio.session import AsyncSession

    from wenda_runtime.db.database import Database

MAX_PRINTED_FORMS = 10
MAX_PRINTED_FILE_NAMES = 3
DEFAULT_QUEUE_TIMEOUT_SECONDS = 60

app = typer.Typer()
exam_app = typer.Typer(help="Request exams from the service, and show issued exams.", no_args_is_help=True)
app.add_typer(exam_app, name="exam")
exam_app.add_typer(removal.exam_app)


@app.command("assemble")
def assemble_exam(bank: Path, request: Path, as_json: JsonFlag = False) -> None:
    """Assemble an exam from a bank file. Nothing is stored."""
    exam_request = _read_request(request)
    if exam_request.avoid:
        raise InvalidInputError("cli.avoid_needs_service", path=str(request))
    from wenda_bank.formats import read_bank

    with show_progress("Assembling"):
        items = read_bank(bank)
        try:
            response = assembly.assemble_from_items(items, exam_request)
        except InvalidInputError as error:
            raise _build_file_error(request, error.message) from error
    _print_response(response, as_json)


@exam_app.command("request")
def request_exam(
    file: Path,
    queue_timeout_seconds: Annotated[
        float, typer.Option("--wait", help="Seconds to wait beyond the time limit.")
    ] = DEFAULT_QUEUE_TIMEOUT_SECONDS,
    as_json: JsonFlag = False,
) -> None:
    """Send a request to the running service, and show its response."""
    request = _read_request(file)

    async def fetch_response(database: Database) -> assembly.ExamResponse:
        correlation_id = await assembly.request_exam(database, request)
        timeout_seconds = request.time_limit_seconds + queue_timeout_seconds
        try:
            return await assembly.wait_for_exam(database, correlation_id, timeout_seconds)
        except TimeoutError:
            raise ServiceUnavailableError("cli.exam_response_timeout") from None

    response = run_with_database(fetch_response)
    if response.status == "invalid":
        raise _build_file_error(file, response.reason_text)
    _print_response(response, as_json)


@exam_app.command("list")
def list_exams(
    bank: Annotated[str | None, typer.Argument()] = None,
    limit: int = 100,
    archived: ArchivedFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List issued exams, newest first."""
    exams = run_query(assembly.list_exams, bank, max(limit, 0), archived=archived)
    if as_json:
        for exam in exams:
            print_json(exam)
    elif exams:
        print_table(
            ("Bank", "Exam", "Title", "Issued", "Delivery", "Forms", "Candidates"),
            (
                (
                    exam.bank,
                    exam.exam_id,
                    exam.title,
                    exam.issued_at,
                    exam.delivery,
                    exam.forms,
                    exam.candidates,
                )
                for exam in exams
            ),
        )
    else:
        print_text(LocalizedText("cli.no_exams"))


@exam_app.command("show")
def show_exam(bank: str, exam_id: str, as_json: JsonFlag = False) -> None:
    """Show an issued exam's forms."""
    _print_response(run_query(assembly.load_exam, bank, exam_id).outcome, as_json)


@exam_app.command("export")
def export_exam(
    bank: str,
    exam_id: str,
    file: Annotated[
        Path,
        typer.Argument(
            help="Ends in .docx, .xml (Moodle), .gift, .canvas.zip, .zip (QTI 2.1), .xlsx or .csv."
        ),
    ],
    content: Annotated[
        Literal["paper", "key", "scores", "specification"],
        typer.Option("--what", help="The paper, the teacher's copy, a score sheet, or the two-way table."),
    ] = "paper",
    form: Annotated[str | None, typer.Option(help="Only this form, in its own order.")] = None,
    candidate: Annotated[str | None, typer.Option(help="Only this candidate's paper.")] = None,
    column_field: Annotated[
        str | None,
        typer.Option("--against", help="The two-way table's columns: type, level or an attribute."),
    ] = None,
    language: Annotated[
        Language | None, typer.Option(help="The language of headings; by default, that of the questions.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write an exam's papers. With several, each file name includes its form or candidate."""
    from wenda_bank.formats.exams.exporter import ExamExporter
    from wenda_runtime.files import write_file

    if content == "scores" and file.exists():
        raise ConflictError("cli.score_sheet_exists", path=str(file))
    exam, images = run_query(_load_exam_with_images, bank, exam_id)
    exporter = ExamExporter(
        exam, images, file.name, content, form=form, candidate=candidate, language=language
    )
    paths = []
    with show_progress("Writing", len(exporter.papers)) as on_progress:
        for file_name, file_content in exporter.iter_files(column_field):
            write_file(file.parent / file_name, file_content)
            paths.append(str(file.parent / file_name))
            on_progress(1)
    omitted_count = len(paths) - MAX_PRINTED_FILE_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    text = f"Wrote {', '.join(paths[:MAX_PRINTED_FILE_NAMES])}{suffix}."
    print_export_result({"files": paths}, exporter.find_losses(), as_json, text)


async def _load_exam_with_images(
    session: AsyncSession, bank: str, exam_id: str
) -> tuple[assembly.IssuedExam, dict[str, bytes]]:
    from wenda_bank.images import find_image_names
    from wenda_bank.repository import load_images

    exam = await assembly.load_exam(session, bank, exam_id)
    return exam, await load_images(session, bank, find_image_names(exam.items.values()))


def _read_request(path: Path) -> assembly.ExamRequest:
    from pydantic import ValidationError

    from wenda_runtime.events import parse_json_object
    from wenda_runtime.files import decode_text, read_file

    text = decode_text(read_file(path), str(path))
    try:
        return assembly.ExamRequest.model_validate(parse_json_object(text.encode()))
    except (ValidationError, InvalidInputError) as error:
        raise _build_file_error(path, get_error_message(error)) from error


def _build_file_error(path: Path, message: LocalizedText | str) -> InvalidInputError:
    return InvalidInputError(InputProblem(str(path), message).to_text())


def _print_response(response: assembly.ExamResponse, as_json: bool) -> None:
    """Print an exam or a rejection. A rejection ends the command with exit status 1."""
    if as_json:
        print_json(response)
    elif response.status == "assembled":
        _print_exam(response)
    else:
        print_text(LocalizedText("cli.exam_rejected", reason=response.reason_text))
        for advice in response.advice_texts:
            if advice != response.reason_text:
                print_text(f"  - {localize_text(advice)}")
    if response.status != "assembled":
        raise typer.Exit(1)


def _print_exam(exam: assembly.ExamAssembled) -> None:
    forms = exam.forms[:MAX_PRINTED_FORMS]
    for form in forms:
        item_ids = iter(form.items)
        rows = [
            (section.title, section.count, section.points, " ".join(islice(item_ids, section.count)))
            for section in form.sections
        ]
        title = f"Form {form.form}: {sum(form.points):g} marks, expected score {form.difficulty:.0%}"
        print_table(("Section", "Items", "Marks", "In order"), rows, title)
    rule_names = dict.fromkeys(name for form in forms for name in form.rules)
    print_table(
        ("Rule", *(f"Form {form.form}" for form in forms)),
        ([name, *(_format_rule_value(form.rules.get(name)) for form in forms)] for name in rule_names),
    )
    if len(exam.forms) > len(forms) or exam.papers:
        print_text(
            LocalizedText("cli.exam_truncated", form_count=len(exam.forms), paper_count=len(exam.papers))
        )
    for field, default in exam.defaults.items():
        print_text(
            LocalizedText("cli.default_used", count=len(default.items), field=field, value=default.value)
        )
    for note in exam.note_texts:
        print_text(note)
    if exam.objective is not None:
        bound = "" if exam.bound is None else f"; none can exceed {exam.bound:.4g}"
        print_text(f"Objective {exam.objective:.4g}{', the best possible' if exam.optimal else bound}.")
    print_text(f"Assembled in {exam.seconds:.2f} s with seed {exam.seed}.")


def _format_rule_value(value: float | dict[str, float] | None) -> object:
    if isinstance(value, dict):
        return ", ".join(f"{label}: {number:g}" for label, number in value.items())
    return value
