"""`wenda bank`: stored item banks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wenda.commands import bank_import, removal
from wenda.commands.database_access import run_query, run_with_database
from wenda.commands.item_output import print_items
from wenda.commands.options import ArchivedFlag, JsonFlag
from wenda.commands.output import (
    print_export_result,
    print_json,
    print_records,
    print_table,
    print_text,
    show_progress,
)
from wenda_calibration import api as calibration
from wenda_runtime.errors import NotFoundError
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from sqlmodel.ext.asyncio.session import AsyncSession

    from wenda_bank.item import Item


app = typer.Typer()
bank_app = typer.Typer(help="Stored item banks.", no_args_is_help=True)
app.add_typer(bank_app, name="bank")
bank_app.add_typer(bank_import.app)
bank_app.add_typer(removal.bank_app)


@bank_app.command("export")
def export_bank(
    name: str,
    file: Annotated[
        Path, typer.Argument(help="Ends in .xlsx, .csv, .xml (Moodle), .gift, .canvas.zip or .zip (QTI 2.1).")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Write a bank to a file, and list what its format loses. A spreadsheet also has its statistics."""
    from wenda_bank.formats.export_losses import find_export_losses
    from wenda_bank.formats.writers import export_questions
    from wenda_runtime.files import write_file

    items, images = run_query(_load_items_with_images, name)
    for file_name, content in export_questions(file.name, items, images).items():
        write_file(file.parent / file_name, content)
    losses = find_export_losses(file.name, items)
    print_export_result(
        {"file": file, "items": len(items)}, losses, as_json, f"Wrote {len(items)} items to {file}."
    )


@bank_app.command("list")
def list_banks(archived: ArchivedFlag = False, as_json: JsonFlag = False) -> None:
    """List the banks."""
    from wenda_bank.removal import select_banks

    columns = ("bank", "version", "items")
    banks = [dict(zip(columns, row, strict=True)) for row in run_query(select_banks, archived)]
    print_records(banks, columns, as_json, LocalizedText("cli.no_banks"))


@bank_app.command("show")
def show_bank(
    name: str,
    ids: Annotated[list[str] | None, typer.Argument()] = None,
    archived: ArchivedFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a bank's items, or some of them, with their statistics."""
    from wenda_bank.repository import load_bank

    if ids:
        items = run_query(_load_items_by_id, name, ids)
    elif archived:
        from wenda_bank.removal import list_archived_items

        items = run_query(list_archived_items, name)
    else:
        items = run_query(load_bank, name).parse_items()
    if as_json:
        for item in items:
            print_json(item)
    else:
        print_items(items, with_statistics=True)


@bank_app.command("predict")
def predict_bank(name: str, as_json: JsonFlag = False) -> None:
    """Predict the statistics that a bank's items lack, from the items that have them."""
    import asyncio

    with show_progress(f"Predicting for {name}", total=1) as on_progress:
        report = run_with_database(calibration.predict_bank, name, asyncio.to_thread, on_progress)
    if as_json:
        print_json(report)
        return
    if report.fields:
        methods = list(calibration.ESTIMATORS)
        print_table(
            ("field", "trained on", "predicted", "by", *(f"error of {method}" for method in methods)),
            (
                [
                    field.field,
                    field.trained_on,
                    field.predicted,
                    field.method,
                    *map(field.errors.get, methods),
                ]
                for field in report.fields
            ),
        )
    elif not report.notes:
        print_text(LocalizedText("cli.nothing_to_predict", bank=name))
    for note in report.notes:
        print_text(note)


async def _load_items_by_id(session: AsyncSession, bank: str, item_ids: list[str]) -> list[Item]:
    from wenda_bank.repository import get_bank_version, load_items

    await get_bank_version(session, bank)  # Raises for an unknown bank.
    items = await load_items(session, bank, item_ids)
    if unknown_ids := [item_id for item_id in item_ids if item_id not in items]:
        raise NotFoundError("cli.items_not_found", bank=bank, item_ids=unknown_ids)
    return [items[item_id] for item_id in item_ids]


async def _load_items_with_images(session: AsyncSession, bank: str) -> tuple[list[Item], dict[str, bytes]]:
    from wenda_bank.images import find_image_names
    from wenda_bank.repository import load_bank, load_images

    items = (await load_bank(session, bank)).parse_items()
    return items, await load_images(session, bank, find_image_names(items))
