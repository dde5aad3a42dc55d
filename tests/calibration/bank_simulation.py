"""A bank in memory: the functions that the calibration service runs in its worker, without the database."""

from tests.calibration.simulation import build_result_rows
from wenda_bank.item import Item
from wenda_calibration.events import ResultsGraded
from wenda_calibration.sittings.item_update import SittingInput, compute_sitting_update, extract_evidence
from wenda_calibration.sittings.joint_calibration import JointInput, calibrate_jointly
from wenda_calibration.sittings.validation import ResultsPart
from wenda_runtime.clock import get_current_time


class SimulatedBank:
    def __init__(self, items):
        """Each of `items` is an `Item`, or only an id. Score matrices have a column for each, in order."""
        items = [Item(id=item, points=1) if isinstance(item, str) else item for item in items]
        self.items = {item.id: item for item in items}
        self.evidence = {}
        self.item_states = {}
        self.populations = {}

    def encode_scores(self, scores):
        data = ResultsGraded(bank="bank", exam_id="exam", results=build_result_rows(scores, list(self.items)))
        return ResultsPart(data, self.items).encode({}, get_current_time())

    def add_sittings(self, *score_matrices):
        """Calibrate the bank with these further sittings, which are numbered from 0 and are not checked."""
        for scores in score_matrices:
            self.evidence[len(self.evidence)] = extract_evidence(self._build_input(scores))
        editions = {(item.id, item.edition) for item in self.items.values()}
        joint = calibrate_jointly(JointInput(self.evidence, editions, self.items, {}))
        self.item_states = {item_id: state for (item_id, _), state in joint.item_states.items()}
        self.populations = joint.populations
        return self

    def find_contradiction(self, scores):
        return compute_sitting_update(self._build_input(scores)).contradiction

    def get_posteriors(self):
        return {item_id: state.posterior for item_id, state in self.item_states.items()}

    def list_values(self, field):
        """Return a field of the measured statistics, for each item that has them."""
        return [
            getattr(state.compute_statistics(item, is_cleared=False), field)
            for item in self.items.values()
            if (state := self.item_states.get(item.id))
        ]

    def _build_input(self, scores):
        return SittingInput([self.encode_scores(scores)], {}, self.items, self.item_states, {})
