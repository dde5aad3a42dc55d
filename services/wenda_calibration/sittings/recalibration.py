"""Plans the update of a bank after one of its sittings has changed, without writing."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_bank.prediction_repository import load_prediction_rows, parse_applicable_predictions
from wenda_bank.predictions import Predictions
from wenda_bank.repository import load_items
from wenda_calibration.analysis.history_check import Contradiction
from wenda_calibration.analysis_result import AnalysisResult
from wenda_calibration.item_state import ItemCalibrationState, ItemEdition, apply_bank_scale
from wenda_calibration.schema import SittingRow
from wenda_calibration.sittings import state_repository
from wenda_calibration.sittings.evidence import SittingEvidence
from wenda_calibration.sittings.item_update import SittingInput, compute_sitting_update, extract_evidence
from wenda_calibration.sittings.joint_calibration import JointCalibration, JointInput, calibrate_jointly
from wenda_calibration.sittings.part_merge import collect_item_ids
from wenda_calibration.sittings.repository import load_option_orders, load_parts

if TYPE_CHECKING:
    from wenda_calibration.item_prediction.job import Offloader


@dataclass
class Recalibration:
    """Everything to store for a changed sitting. With a `contradiction`, the bank stays as it is."""

    result: AnalysisResult | None = None  # `None` for a withdrawn sitting.
    contradiction: Contradiction | None = None
    new_evidence: dict[int, SittingEvidence] = field(default_factory=dict)  # By the sitting's primary key.
    editions: dict[str, int] = field(default_factory=dict)  # Of the items that the sitting updates.
    joint: JointCalibration = field(default_factory=JointCalibration)
    removed_editions: set[ItemEdition] = field(default_factory=set)  # Those without evidence any more.
    stale_history_ids: set[str] = field(default_factory=set)  # Items whose row for the sitting is deleted.
    statistics: dict[str, Statistics | None] = field(default_factory=dict)  # Measured, by item id.


class BankRecalibrator:
    """Reads a bank in `session`, and computes in `offload`."""

    def __init__(self, session: AsyncSession, bank: str, offload: Offloader) -> None:
        self._session = session
        self._bank = bank
        self._offload = offload
        self._items: dict[str, Item] = {}
        self._predictions: dict[str, Predictions] = {}

    async def load_sitting_input(self, sitting: SittingRow, part_count: int) -> SittingInput:
        """Return the first `part_count` parts of `sitting`, with the current states of their items."""
        parts = await load_parts(self._session, sitting, part_count)
        option_orders = await load_option_orders(self._session, sitting)
        items = await self._load_items(collect_item_ids(parts))
        states = await state_repository.load_item_states(self._session, self._bank, items)
        predictions = {item_id: self._predictions[item_id] for item_id in items.keys() & self._predictions}
        return SittingInput(parts, option_orders, items, states, predictions)

    async def plan_recalibration(self, sitting: SittingRow) -> Recalibration:
        """Return the update that adds, replaces or withdraws the results of `sitting`."""
        plan = Recalibration()
        # Release 0.1.0 stored no evidence, so the first calibration after an upgrade extracts it.
        for other in await state_repository.list_sittings_without_evidence(self._session, self._bank):
            if other.id != sitting.id:
                other_input = await self.load_sitting_input(other, other.counted_parts)
                plan.new_evidence[other.id] = await self._offload(extract_evidence, other_input)
        stored_evidence = await state_repository.load_evidence(self._session, self._bank)
        evidence = {key: SittingEvidence(*row) for key, row in stored_evidence.items() if key != sitting.id}
        evidence |= plan.new_evidence
        old_editions = await state_repository.load_updated_editions(self._session, sitting)
        if sitting.id in stored_evidence:
            old_items = SittingEvidence(*stored_evidence[sitting.id]).parse_items()
            old_editions |= {(item.id, item.edition) for item in old_items}
        old_item_ids = {item_id for item_id, _ in old_editions}
        await self._load_items(
            old_item_ids | await state_repository.load_used_item_ids(self._session, self._bank)
        )

        if not sitting.withdrawn:
            sitting_input = await self.load_sitting_input(sitting, sitting.parts)
            if old_editions:  # The sitting's earlier results must not be in its own anchors.
                editions = {(item.id, item.edition) for item in sitting_input.items.values()}
                states = (await self._calibrate(evidence, editions)).item_states
                item_states = {edition[0]: states[edition] for edition in editions & states.keys()}
                sitting_input = replace(sitting_input, item_states=item_states)
            update = await self._offload(compute_sitting_update, sitting_input)
            plan.result = update.result
            if update.contradiction and not sitting.is_accepted:
                return Recalibration(update.result, update.contradiction)
            plan.new_evidence[sitting.id] = evidence[sitting.id] = update.evidence
            plan.editions = {item.id: item.edition for item in update.evidence.parse_items()}

        changed_editions = old_editions | {
            (item.id, item.edition) for added in plan.new_evidence.values() for item in added.parse_items()
        }
        plan.joint = await self._calibrate(evidence, changed_editions)
        plan.removed_editions = changed_editions - plan.joint.item_states.keys()
        plan.statistics = await self._compute_statistics(plan, old_item_ids if sitting.withdrawn else set())
        plan.stale_history_ids = old_item_ids if sitting.withdrawn else old_item_ids & plan.statistics.keys()
        if plan.result:
            self._add_bank_values(plan.result, plan, sitting)
        return plan

    async def _calibrate(
        self, evidence: dict[int, SittingEvidence], changed_editions: set[ItemEdition]
    ) -> JointCalibration:
        return await self._offload(
            calibrate_jointly, JointInput(evidence, changed_editions, self._items, self._predictions)
        )

    async def _load_items(self, item_ids: set[str]) -> dict[str, Item]:
        """Return the items as authored, and cache them with their predictions."""
        missing_ids = item_ids - self._items.keys()
        items = await load_items(self._session, self._bank, missing_ids, as_authored=True)
        prediction_rows = await load_prediction_rows(self._session, self._bank, list(items))
        self._items |= items
        self._predictions |= parse_applicable_predictions(items.values(), prediction_rows)
        return {item_id: self._items[item_id] for item_id in item_ids & self._items.keys()}

    async def _compute_statistics(
        self, plan: Recalibration, withdrawn_item_ids: set[str]
    ) -> dict[str, Statistics | None]:
        """Return the measured statistics of each item whose current edition has changed."""
        states = dict.fromkeys(plan.removed_editions, ItemCalibrationState()) | plan.joint.item_states
        current_states = {
            item_id: state
            for (item_id, edition), state in states.items()
            if item_id in self._items and self._items[item_id].edition == edition
        }
        # A reworded item keeps its earlier edition's statistics, unless a withdrawn sitting is in them.
        reworded_items = await self._load_items(withdrawn_item_ids - current_states.keys())
        current_states |= dict.fromkeys(reworded_items, ItemCalibrationState())
        current_states |= await state_repository.load_item_states(self._session, self._bank, reworded_items)
        cleared_editions = await state_repository.load_cleared_editions(self._session, self._bank)
        return {
            item_id: state.compute_statistics(
                self._items[item_id], is_cleared=(item_id, self._items[item_id].edition) in cleared_editions
            )
            for item_id, state in current_states.items()
        }

    def _add_bank_values(self, result: AnalysisResult, plan: Recalibration, sitting: SittingRow) -> None:
        if population := plan.joint.populations.get(sitting.id):
            states = {edition[0]: plan.joint.item_states[edition] for edition in plan.editions.items()}
            apply_bank_scale(result, states, population)
        for findings in result.items:
            if findings.id in plan.editions:
                item, measured = self._items[findings.id], plan.statistics[findings.id]
                item = item.merge_statistics(measured) if measured else item
                findings.bank = Statistics(**{name: getattr(item, name) for name in Statistics.model_fields})
