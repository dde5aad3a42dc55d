"""`wenda calibrate`, `wenda sitting` and `wenda item`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wenda.commands.database_access import run_query, run_transaction, run_with_database
from wenda.commands.options import JsonFlag, KeyFileOption, OmittedCodeOption
from wenda.commands.output import (
    format_value,
    localize_text,
    print_json,
    print_records,
    print_result,
    print_table,
    print_text,
    show_progress,
)
from wenda_assembly import api as assembly
from wenda_calibration import api as calibration
from wenda_runtime.errors import InputProblem, InvalidInputError
from wenda_runtime.i18n import Language, LocalizedText, get_locale_language

if TYPE_CHECKING:
    from wenda_runtime.db.database import Database

app = typer.Typer()
sitting_app = typer.Typer(help="Sittings: the graded results that calibrate a bank.", no_args_is_help=True)
item_app = typer.Typer(help="The calibration of one item.", no_args_is_help=True)
app.add_typer(sitting_app, name="sitting")
app.add_typer(item_app, name="item")

ReportLanguageOption = Annotated[
    Language | None, typer.Option(help="The report's language; by default, the locale's.")
]


@app.command("calibrate")
def calibrate_file(
    responses: Annotated[
        Path, typer.Argument(help="One row a candidate: an id, then a score for each item.")
    ],
    model: Annotated[
        Literal["rasch", "2pl", "3pl", "gpcm", "graded", "continuous"] | None,
        typer.Option(case_sensitive=False, help="By default, selected for each item."),
    ] = None,
    prior: Annotated[Literal["auto", "fixed", "none"], typer.Option(case_sensitive=False)] = "auto",
    method: Annotated[Literal["em", "network"], typer.Option(case_sensitive=False)] = "em",
    key_path: KeyFileOption = None,
    omitted_code: OmittedCodeOption = None,
    bank_path: Annotated[
        Path | None, typer.Option("--bank", help="A bank file, for points, concepts and anchors.")
    ] = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", help="Also write a report: .html, .csv or .xlsx.")
    ] = None,
    language: ReportLanguageOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Analyse a file of results. Nothing is stored."""
    matrix, items = calibration.read_calibration_input(responses, key_path, omitted_code, bank_path)
    if method == "em":
        analysis = calibration.analyze_scores(matrix, items, {}, model, prior)
        if report_path:
            report = calibration.ReportData(
                analysis, responses.stem, language or get_locale_language(), absentees=matrix.absentees
            )
            calibration.write_report(report_path, report)
        _print_analysis(analysis.result, as_json)
        return
    if report_path or prior != "auto":
        raise InvalidInputError("cli.options_need_em")
    from wenda.settings import load_settings

    with show_progress("Training the networks (first run only)", total=1) as on_progress:
        result = calibration.analyze_with_networks(matrix, items, model, load_settings(), on_progress)
    if not as_json:
        _print_ensemble_spreads(result)
    _print_analysis(result, as_json)


@sitting_app.command("list")
def list_sittings(
    bank: Annotated[str | None, typer.Argument()] = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    as_json: JsonFlag = False,
) -> None:
    """List sittings, newest first."""
    columns = ("bank", "sitting_id", "exam_id", "state", "opened_at", "closes_at", "candidates", "revision")
    sittings = run_query(calibration.list_sittings, bank, limit)
    print_records(sittings, columns, as_json, LocalizedText("cli.no_sittings"))


@sitting_app.command("show")
def show_sitting(bank: str, sitting_id: str, as_json: JsonFlag = False) -> None:
    """Show a sitting's item analysis."""
    _print_sitting_result(run_query(calibration.load_sitting_result, bank, sitting_id), as_json)


@sitting_app.command("report")
def write_sitting_report(
    bank: str, sitting_id: str, file: Path, language: ReportLanguageOption = None, as_json: JsonFlag = False
) -> None:
    """Write the teacher's report: .html, .csv or .xlsx."""
    paths = list(
        map(str, run_with_database(_write_report, bank, sitting_id, file, language or get_locale_language()))
    )
    print_result({"files": paths}, as_json, f"Wrote {', '.join(paths)}.")


@sitting_app.command("close")
def close_sitting(bank: str, sitting_id: str, as_json: JsonFlag = False) -> None:
    """Calibrate an open sitting now, with the results received so far."""
    _print_sitting_result(
        run_with_database(calibration.close_and_calibrate_sitting, bank, sitting_id), as_json
    )


@sitting_app.command("accept")
def accept_sitting(bank: str, sitting_id: str, as_json: JsonFlag = False) -> None:
    """Confirm that a held sitting's results are correct, and update the bank from them."""
    run_with_database(calibration.accept_and_calibrate_sitting, bank, sitting_id)
    result = {"bank": bank, "sitting_id": sitting_id, "state": "calibrated"}
    print_result(result, as_json, LocalizedText("sitting_hold.accepted", bank=bank, sitting_id=sitting_id))


@sitting_app.command("withdraw")
def withdraw_sitting(bank: str, sitting_id: str, as_json: JsonFlag = False) -> None:
    """Recalibrate the bank without this sitting."""
    run_with_database(calibration.withdraw_and_recalibrate_sitting, bank, sitting_id)
    result = {"bank": bank, "sitting_id": sitting_id, "state": "withdrawn"}
    print_result(result, as_json, f"Withdrew {sitting_id}; {bank} is recalibrated without it.")


@sitting_app.command("rescore")
def rescore_sitting(bank: str, sitting_id: str, item_id: str, as_json: JsonFlag = False) -> None:
    """Rescore the options chosen for an item by its corrected key."""
    if run_transaction(calibration.rescore_sitting, bank, sitting_id, item_id):  # An open sitting stays open.
        run_with_database(calibration.close_and_calibrate_sitting, bank, sitting_id)
    summary = {"bank": bank, "sitting_id": sitting_id, "item_id": item_id}
    print_result(summary, as_json, LocalizedText("teaching.rescored", sitting_id=sitting_id, item_id=item_id))


@item_app.command("history")
def show_item_history(bank: str, item_id: str, as_json: JsonFlag = False) -> None:
    """Show each sitting's statistics for an item, and the bank's values after that sitting."""
    entries = run_query(calibration.load_item_history, bank, item_id)
    rows = [
        {
            "sitting": entry.sitting_id,
            "opened_at": entry.opened_at,
            "edition": entry.edition,
            "n": entry.findings.n,
            "P": entry.findings.p,
            "D": entry.findings.discrimination,
            "bank_P": statistics.p,
            "bank_D": statistics.discrimination,
            "bank_a": statistics.a,
            "bank_b": statistics.b,
            "flags": " ".join(localize_text(flag.message or flag.text) for flag in entry.findings.flags),
        }
        for entry in entries
        if (statistics := entry.findings.bank)
    ]
    columns = list(rows[0]) if rows else []
    empty_message = LocalizedText("cli.no_item_history", item_id=item_id)
    print_records(entries if as_json else rows, columns, as_json, empty_message)


@item_app.command("clear")
def clear_item(bank: str, item_id: str, as_json: JsonFlag = False) -> None:
    """Confirm a held item's key, so that exams may use it again."""
    bank_version = run_transaction(calibration.clear_item, bank, item_id)
    result = {"bank": bank, "id": item_id, "bank_version": bank_version}
    print_result(result, as_json, f"Cleared {item_id}; new exams may use it.")


def _print_sitting_result(result: calibration.ItemsCalibrated, as_json: bool) -> None:
    _print_analysis(result, as_json)
    if result.hold and not as_json:
        print_text(result.hold.message)
        print_text(
            LocalizedText(
                "sitting_hold.next_steps",
                item_ids=result.hold.item_ids,
                bank=result.bank,
                sitting_id=result.sitting_id,
            )
        )


async def _write_report(
    database: Database, bank: str, sitting_id: str, path: Path, language: Language
) -> list[Path]:
    async with database.read() as session:
        result = await calibration.load_sitting_result(session, bank, sitting_id)
        exam = await assembly.find_issued_exam(session, bank, result.exam_id)
    return await calibration.write_sitting_report(database, bank, sitting_id, path, language, exam)


def _print_analysis(result: calibration.AnalysisResult, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    fields = ("id", "n", "p", "discrimination", "item_rest", "model", "a", "b", "c", "se_b")
    print_table(
        ("item", "n", "P", "D", "item-rest", "model", "a", "b", "c", "SE b"),
        ([getattr(item, field) for field in fields] for item in result.items),
    )
    summary = {
        "candidates": result.candidates,
        "alpha": result.alpha,
        "SEM": result.sem,
        "mean ability": result.ability_mean if result.linked else None,
    }
    print_text(
        ", ".join(f"{name} {format_value(value)}" for name, value in summary.items() if value is not None)
    )
    for note in result.note_messages:
        print_text(note)
    for item in result.items:
        for flag in item.flags:
            print_text(InputProblem(item.id, flag.message or flag.text).to_text())


def _print_ensemble_spreads(result: calibration.NeuralAnalysisResult) -> None:
    print_table(
        ("candidate", "θ", "spread"),
        ((ability.candidate, ability.theta, ability.spread) for ability in result.abilities),
    )
    fields = ("id", "a", "spread_a", "b", "spread_b", "c", "spread_c")
    rows = ([getattr(item, field, None) for field in fields] for item in result.items)
    print_table(("item", "a", "spread", "b", "spread", "c", "spread"), rows)
