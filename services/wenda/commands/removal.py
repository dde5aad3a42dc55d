"""`wenda bank` and `wenda exam`: archiving, restoring and deleting items, banks and exams."""

from typing import Annotated

import typer

from wenda.commands.database_access import run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_result, require_confirmation
from wenda_assembly import api as assembly
from wenda_console import api as console
from wenda_runtime.i18n import LocalizedText

ItemIds = Annotated[list[str] | None, typer.Argument(help="Items. Without any, the whole bank.")]
ConfirmedFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

bank_app = typer.Typer()
exam_app = typer.Typer()


@bank_app.command("archive")
def archive_bank(name: str, ids: ItemIds = None, as_json: JsonFlag = False) -> None:
    """Keep items, or a whole bank, out of new exams and lists. Their exams and results stay."""
    _archive_items_or_bank(name, ids, True, as_json)


@bank_app.command("restore")
def restore_bank(name: str, ids: ItemIds = None, as_json: JsonFlag = False) -> None:
    """Restore archived items, or an archived bank."""
    _archive_items_or_bank(name, ids, False, as_json)


@bank_app.command("delete")
def delete_bank(
    name: str, ids: ItemIds = None, is_confirmed: ConfirmedFlag = False, as_json: JsonFlag = False
) -> None:
    """Delete items that no exam has used, or a whole bank with its exams and results."""
    if ids:
        _confirm_deletion(LocalizedText("item_import.confirm_delete", names=ids), is_confirmed)
        run_transaction(console.delete_unused_items, name, ids)
    else:
        _confirm_deletion(LocalizedText("item_import.confirm_delete_bank", bank=name), is_confirmed)
        run_transaction(console.delete_bank, name)
    _print_deleted(ids or [name], as_json)


@exam_app.command("archive")
def archive_exam(bank: str, exam_id: str, as_json: JsonFlag = False) -> None:
    """Hide an exam from the list of exams. Its papers and results stay."""
    run_transaction(assembly.archive_exam, bank, exam_id, True)
    _print_archived([exam_id], True, as_json)


@exam_app.command("restore")
def restore_exam(bank: str, exam_id: str, as_json: JsonFlag = False) -> None:
    """Restore an archived exam."""
    run_transaction(assembly.archive_exam, bank, exam_id, False)
    _print_archived([exam_id], False, as_json)


@exam_app.command("delete")
def delete_exam(
    bank: str, exam_id: str, is_confirmed: ConfirmedFlag = False, as_json: JsonFlag = False
) -> None:
    """Delete an exam that has no results. It no longer counts as exposure of its items."""
    _confirm_deletion(LocalizedText("item_import.confirm_delete", names=[exam_id]), is_confirmed)
    run_transaction(console.delete_unused_exam, bank, exam_id)
    _print_deleted([exam_id], as_json)


def _archive_items_or_bank(bank: str, item_ids: list[str] | None, is_archived: bool, as_json: bool) -> None:
    from wenda_bank import removal

    if item_ids:
        run_transaction(removal.archive_items, bank, item_ids, is_archived)
    else:
        run_transaction(removal.archive_bank, bank, is_archived)
    _print_archived(item_ids or [bank], is_archived, as_json)


def _confirm_deletion(question: LocalizedText, is_confirmed: bool) -> None:
    if not is_confirmed:
        require_confirmation(question, on_stderr=True)


def _print_archived(names: list[str], is_archived: bool, as_json: bool) -> None:
    if is_archived:
        print_result({"archived": names}, as_json, LocalizedText("item_import.archived", names=names))
    else:
        print_result({"restored": names}, as_json, LocalizedText("item_import.restored", names=names))


def _print_deleted(names: list[str], as_json: bool) -> None:
    print_result({"deleted": names}, as_json, LocalizedText("item_import.deleted", names=names))
