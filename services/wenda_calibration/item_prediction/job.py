"""A prediction run for one bank, and the background job that runs it daily for each changed bank."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Protocol

from pydantic import BaseModel
from sqlalchemy import or_
from sqlmodel import col

from wenda_bank.prediction_repository import load_prediction_rows, store_predictions
from wenda_bank.predictions import PREDICTIONS_ADAPTER, Predictions, list_missing_fields
from wenda_bank.repository import list_banks, load_bank, load_items, lock_bank
from wenda_calibration.item_prediction.model_selection import FieldReport, predict_field
from wenda_calibration.item_prediction.planner import PredictionPlan, plan_predictions
from wenda_calibration.item_prediction.schema import PredictionRunRow
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress
from wenda_calibration.serialization import EnglishJsonText
from wenda_runtime.clock import get_current_time, wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import format_error
from wenda_runtime.logs import log
from wenda_runtime.process.worker import WorkerProcess, WorkerStoppedError

MIN_RUN_INTERVAL = timedelta(days=1)
POLL_INTERVAL_SECONDS = 600.0


class Offloader(Protocol):
    """Runs a CPU-bound function outside the event loop, like `asyncio.to_thread`."""

    def __call__[A, R](self, function: Callable[[A], R], argument: A, /) -> Awaitable[R]: ...


class BankPredictionReport(BaseModel, frozen=True):
    bank: str
    bank_version: int
    fields: list[FieldReport]
    notes: list[EnglishJsonText]


async def run_daily_prediction(database: Database, stop: asyncio.Event) -> None:
    """Poll for due banks until `stop` is set."""
    while not await wait_until_set(stop, POLL_INTERVAL_SECONDS):
        # A separate worker, so that no calibration waits for a prediction. It starts only if it is used.
        async with WorkerProcess() as worker:
            await predict_due_banks(database, partial(worker.run_until_stopped, stop), stop)


async def predict_due_banks(database: Database, offload: Offloader, stop: asyncio.Event) -> None:
    """Predict for each changed bank that had no run within `MIN_RUN_INTERVAL`, on one replica only."""
    while not stop.is_set() and (bank := await retry_on_database_outage(lambda: _claim_due_bank(database))):
        try:
            report = await predict_bank(database, bank, offload)
        except WorkerStoppedError:
            return
        # A failed run must not stop the service. The bank is due again after the interval.
        except Exception as error:
            log.error("prediction failed", bank=bank, error=format_error(error))
        else:
            methods = {field_report.field: field_report.method for field_report in report.fields}
            log.info("predicted", bank=bank, bank_version=report.bank_version, methods=methods)


async def predict_bank(
    database: Database, bank: str, offload: Offloader, on_progress: ProgressCallback = ignore_progress
) -> BankPredictionReport:
    """Predict the missing fields of the items in `bank`, and store the predictions that changed."""
    started_at = get_current_time()
    async with database.read() as session:
        snapshot = await load_bank(session, bank)
    plan, field_reports = await offload(plan_predictions, snapshot), []
    predictions: dict[str, Predictions] = {item_id: {} for item_id in plan.missing_fields}
    for task in plan.tasks:
        field_report, field_predictions = await offload(predict_field, task)
        field_reports.append(field_report)
        for item_id, prediction in field_predictions.items():
            predictions[item_id][task.field] = prediction
        on_progress(1 / len(plan.tasks))
    async with database.write() as uow:
        has_changed = await lock_bank(uow, bank) != snapshot.version
        if has_changed:
            predictions = await _strip_stale_predictions(uow, bank, plan, predictions)
        version = await _store_changed_predictions(uow, bank, plan, predictions)
        run_values = {"started_at": started_at, "bank_version": snapshot.version if has_changed else version}
        insert = uow.build_upsert(PredictionRunRow).values(bank=bank, **run_values)
        await uow.execute_statement(insert.on_conflict_do_update(index_elements=["bank"], set_=run_values))
    return BankPredictionReport(bank=bank, bank_version=version, fields=field_reports, notes=plan.notes)


async def _claim_due_bank(database: Database) -> str | None:
    """Return a due bank, or `None`. Its run is recorded atomically, so that no other replica starts one."""
    async with database.write() as uow:
        for bank, version, _ in await list_banks(uow):
            now, predicted_version = get_current_time(), col(PredictionRunRow.bank_version)
            is_outdated = or_(predicted_version.is_(None), predicted_version != version)
            is_due = (col(PredictionRunRow.started_at) <= now - MIN_RUN_INTERVAL) & is_outdated
            insert = uow.build_upsert(PredictionRunRow).values(bank=bank, started_at=now)
            claim = insert.on_conflict_do_update(
                index_elements=["bank"], set_={"started_at": now}, where=is_due
            )
            if (await uow.execute_statement(claim.returning(col(PredictionRunRow.bank)))).first():
                return bank
    return None


async def _strip_stale_predictions(
    uow: UnitOfWork, bank: str, plan: PredictionPlan, predictions: dict[str, Predictions]
) -> dict[str, Predictions]:
    """Drop the items that were calibrated or edited during the run. Retrying could starve in a busy bank."""
    return {
        item.id: predictions[item.id]
        for item in (await load_items(uow, bank, predictions)).values()
        if (item.edition, list_missing_fields(item)) == (plan.editions[item.id], plan.missing_fields[item.id])
    }


async def _store_changed_predictions(
    uow: UnitOfWork, bank: str, plan: PredictionPlan, predictions: dict[str, Predictions]
) -> int:
    """Store the predictions that differ from the stored ones, and return the bank's version.

    The prediction of a field that has since been measured is kept: it was the prior, which a regrade needs.
    """
    stored_rows, changed_predictions = await load_prediction_rows(uow, bank), {}
    for item_id, new_predictions in predictions.items():
        key = item_id, plan.editions[item_id]
        stored = PREDICTIONS_ADAPTER.validate_json(stored_rows.get(key, "{}"))
        frozen = {field: stored[field] for field in stored if field not in plan.missing_fields[item_id]}
        if (merged := frozen | new_predictions) != stored:
            changed_predictions[key] = merged
    return await store_predictions(uow, bank, changed_predictions)
