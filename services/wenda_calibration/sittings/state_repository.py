"""Queries on the inputs and outputs of a bank's joint calibration: evidence, item states and histories."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, update
from sqlalchemy.orm import aliased
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.item import Item
from wenda_bank.repository import IDS_PER_QUERY
from wenda_calibration.analysis_result import AnalysisResult
from wenda_calibration.events import ItemsCalibrated
from wenda_calibration.item_state import ItemCalibrationState, ItemEdition, Population, apply_bank_scale
from wenda_calibration.schema import (
    ItemClearanceRow,
    ItemHistoryRow,
    ItemStateRow,
    SittingEvidenceRow,
    SittingRow,
)
from wenda_runtime.db.unit_of_work import UnitOfWork

if TYPE_CHECKING:
    from wenda_calibration.sittings.recalibration import Recalibration


async def load_evidence(session: AsyncSession, bank: str) -> dict[int, tuple[str, bytes]]:
    """Return the fields of each live sitting's `SittingEvidence`, by the sitting's primary key."""
    row = SittingEvidenceRow
    rows = await session.exec(select(row.sitting, row.item_statistics, row.cells).where(row.bank == bank))
    return {key: (items_json, cells) for key, items_json, cells in rows}


async def list_sittings_without_evidence(session: AsyncSession, bank: str) -> Sequence[SittingRow]:
    """Return the sittings that the bank includes, but whose evidence is not stored."""
    query = select(SittingRow).where(
        SittingRow.bank == bank,
        col(SittingRow.position).is_not(None),
        ~select(SittingEvidenceRow.sitting).where(SittingEvidenceRow.sitting == SittingRow.id).exists(),
    )
    return (await session.exec(query)).all()


async def list_later_sittings(session: AsyncSession, sitting: SittingRow) -> Sequence[tuple[int, str]]:
    """Return the primary key and id of each sitting that the bank includes after `sitting`, in order."""
    query = select(SittingRow.id, SittingRow.sitting_id).where(
        SittingRow.bank == sitting.bank, col(SittingRow.position) > sitting.position
    )
    return (await session.exec(query.order_by(col(SittingRow.position)))).all()


async def load_used_item_ids(session: AsyncSession, bank: str) -> set[str]:
    """Return the ids of the items that any sitting has updated."""
    return set(await session.exec(select(ItemStateRow.item).where(ItemStateRow.bank == bank)))


async def load_updated_editions(session: AsyncSession, sitting: SittingRow) -> set[ItemEdition]:
    """Return the editions that `sitting` has updated."""
    query = select(ItemHistoryRow.item, ItemHistoryRow.edition).where(ItemHistoryRow.sitting == sitting.id)
    return {(item_id, edition) for item_id, edition in await session.exec(query)}


async def load_negative_discrimination_editions(session: AsyncSession, bank: str) -> set[ItemEdition]:
    """Return the editions that their latest sitting flagged for a negative D.

    The bank's own D may still be positive, because it includes the author's estimate and earlier sittings.
    """
    row, later_row = ItemHistoryRow, aliased(ItemHistoryRow)
    later_query = select(later_row.sitting).where(
        later_row.bank == row.bank,
        later_row.item == row.item,
        later_row.edition == row.edition,
        later_row.position > row.position,
    )
    query = select(row.item, row.edition).where(
        row.bank == bank,
        col(row.findings).contains('"kind":"negative-discrimination"'),
        ~later_query.exists(),
    )
    return {(item_id, edition) for item_id, edition in await session.exec(query)}


async def load_cleared_editions(session: AsyncSession, bank: str) -> set[ItemEdition]:
    """Return the editions whose key a teacher has confirmed."""
    query = select(ItemClearanceRow.item, ItemClearanceRow.edition).where(ItemClearanceRow.bank == bank)
    return {(item_id, edition) for item_id, edition in await session.exec(query)}


async def load_item_states(
    session: AsyncSession, bank: str, items: Mapping[str, Item]
) -> dict[str, ItemCalibrationState]:
    """Return the state of each of `items` whose edition has one."""
    query = select(ItemStateRow.item, ItemStateRow.edition, ItemStateRow.state).where(
        ItemStateRow.bank == bank
    )
    return {
        item_id: ItemCalibrationState.model_validate_json(state_json)
        for id_batch in batched(items, IDS_PER_QUERY, strict=False)
        for item_id, edition, state_json in await session.exec(
            query.where(col(ItemStateRow.item).in_(id_batch))
        )
        if edition == items[item_id].edition
    }


async def load_current_result(session: AsyncSession, sitting: SittingRow) -> ItemsCalibrated:
    """Return the stored result of `sitting`, on the bank's current scale."""
    result = ItemsCalibrated.model_validate_json(sitting.result or "")
    await apply_current_scale(session, sitting, result)
    return result


async def apply_current_scale(session: AsyncSession, sitting: SittingRow, result: AnalysisResult) -> None:
    """Replace the IRT values in a `result` of `sitting` with those of the latest joint fit that has it."""
    population_query = select(SittingEvidenceRow.population).where(SittingEvidenceRow.sitting == sitting.id)
    if not sitting.held and (population_json := (await session.exec(population_query)).first()):
        query = select(ItemStateRow.item, ItemStateRow.state).where(
            ItemHistoryRow.sitting == sitting.id,
            ItemStateRow.bank == ItemHistoryRow.bank,
            ItemStateRow.item == ItemHistoryRow.item,
            ItemStateRow.edition == ItemHistoryRow.edition,
        )
        states = {
            item_id: ItemCalibrationState.model_validate_json(state_json)
            for item_id, state_json in await session.exec(query)
        }
        apply_bank_scale(result, states, Population.model_validate_json(population_json))


async def store_recalibration(uow: UnitOfWork, sitting: SittingRow, plan: Recalibration) -> None:
    """Store the evidence, populations and item states of `plan`, and the history rows of `sitting`."""
    await uow.execute_statement(
        delete(SittingEvidenceRow).where(col(SittingEvidenceRow.sitting) == sitting.id)
    )
    evidence_rows = [
        {
            "sitting": key,
            "bank": sitting.bank,
            "population": "",
            "item_statistics": evidence.items_json,
            "cells": evidence.cells,
        }
        for key, evidence in plan.new_evidence.items()
    ]
    await uow.insert_rows(SittingEvidenceRow, evidence_rows)
    if plan.joint.populations:
        await uow.execute_statement(
            update(SittingEvidenceRow).where(col(SittingEvidenceRow.sitting) == bindparam("key")),
            [
                {"key": key, "population": population.model_dump_json()}
                for key, population in plan.joint.populations.items()
            ],
        )
    await _store_item_states(uow, sitting.bank, plan)
    await _store_item_history(uow, sitting, plan)


async def _store_item_states(uow: UnitOfWork, bank: str, plan: Recalibration) -> None:
    if plan.removed_editions:
        statement = delete(ItemStateRow).where(
            col(ItemStateRow.bank) == bank,
            col(ItemStateRow.item) == bindparam("item_id"),
            col(ItemStateRow.edition) == bindparam("item_edition"),
        )
        await uow.execute_statement(
            statement,
            [{"item_id": item_id, "item_edition": edition} for item_id, edition in plan.removed_editions],
        )
    if plan.joint.item_states:
        insert = uow.build_upsert(ItemStateRow)
        await uow.execute_statement(
            insert.on_conflict_do_update(
                index_elements=["bank", "item", "edition"], set_={"state": insert.excluded.state}
            ),
            [
                {"bank": bank, "item": item_id, "edition": edition, "state": state.model_dump_json()}
                for (item_id, edition), state in plan.joint.item_states.items()
            ],
        )


async def _store_item_history(uow: UnitOfWork, sitting: SittingRow, plan: Recalibration) -> None:
    if plan.stale_history_ids:
        statement = delete(ItemHistoryRow).where(
            col(ItemHistoryRow.sitting) == sitting.id, col(ItemHistoryRow.item) == bindparam("item_id")
        )
        await uow.execute_statement(statement, [{"item_id": item_id} for item_id in plan.stale_history_ids])
    rows = [
        {
            "sitting": sitting.id,
            "item": findings.id,
            "bank": sitting.bank,
            "edition": edition,
            "position": sitting.position,
            "findings": findings.model_dump_json(exclude_defaults=True),
            "calibration_state": plan.joint.item_states[findings.id, edition].model_dump_json(),
        }
        for findings in (plan.result.items if plan.result else ())
        if (edition := plan.editions.get(findings.id)) is not None
    ]
    await uow.insert_rows(ItemHistoryRow, rows)
