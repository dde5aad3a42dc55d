"""Deletions that concern several packages: a bank's items, exams and results refer to each other."""

from collections.abc import Sequence

from sqlalchemy import delete
from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_assembly import api as assembly
from wenda_bank import removal
from wenda_bank.item_import.history import find_bank_creator
from wenda_bank.item_import.undo import UndoResult, undo_import
from wenda_bank.repository import lock_bank
from wenda_calibration import api as calibration
from wenda_console.auth.bank_access import delete_bank_grants, require_bank_owner
from wenda_console.schema import ApiRequestRow, BankGrantRow, BlueprintRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError


async def undo_bank_import(uow: UnitOfWork, bank: str, import_id: str | None) -> UndoResult:
    """Undo an import. Items that it added and that have since been used are archived instead of deleted."""
    await lock_bank(uow, bank)
    return await undo_import(uow, bank, import_id, await _find_used_item_ids(uow, bank))


async def delete_unused_items(uow: UnitOfWork, bank: str, item_ids: Sequence[str]) -> None:
    """Delete items. Raises `ConflictError` if an exam or a sitting has one of them."""
    await lock_bank(uow, bank)
    await removal.delete_items(uow, bank, item_ids, await _find_used_item_ids(uow, bank))


async def convert_unused_item_to_draft(uow: UnitOfWork, bank: str, item_id: str) -> None:
    """Make an item a draft. Raises `ConflictError` if an exam or a sitting has it."""
    await lock_bank(uow, bank)
    await removal.convert_item_to_draft(uow, bank, item_id, await _find_used_item_ids(uow, bank))


async def delete_unused_exam(uow: UnitOfWork, bank: str, exam_id: str) -> None:
    """Delete an exam. Raises `ConflictError` if it has a sitting that is not withdrawn."""
    await assembly.delete_exam(uow, bank, exam_id)
    if await calibration.has_exam_results(uow, bank, exam_id):
        raise ConflictError("item_import.exam_has_results", exam_id=exam_id)
    await calibration.delete_exam_papers(uow, bank, exam_id)


async def delete_bank(uow: UnitOfWork, bank: str) -> None:
    """Delete `bank` with its items, exams, results, blueprints and grants."""
    await removal.delete_bank_contents(uow, bank)
    await assembly.delete_bank_exams(uow, bank)
    await calibration.delete_bank_results(uow, bank)
    await delete_bank_grants(uow, bank)
    for table in (BlueprintRow, ApiRequestRow):
        await uow.execute_statement(delete(table).filter_by(bank=bank))


async def delete_own_bank(uow: UnitOfWork, principal: str, bank: str, confirmation: str) -> None:
    """Delete `bank` for its owner or an operator, or for the token that created it and alone has it."""
    if principal.startswith("token:"):
        principals = (await uow.exec(select(BankGrantRow.principal).filter_by(bank=bank))).all()
        if list(principals) != [principal] or await find_bank_creator(uow, bank) != principal:
            raise ConflictError("item_import.token_is_not_creator")
    else:
        await require_bank_owner(uow, principal, bank)
    if confirmation != bank:
        raise InvalidInputError("item_import.wrong_confirmation", bank=bank)
    await delete_bank(uow, bank)


async def _find_used_item_ids(session: AsyncSession, bank: str) -> set[str]:
    exposure = await assembly.load_exposure(session, bank)
    exam_item_ids = {item_id for item_id, form_count in exposure.items() if form_count}
    return exam_item_ids | await calibration.find_graded_item_ids(session, bank)
