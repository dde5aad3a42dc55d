"""Sample results for the tests of sittings."""

from tests.calibration.simulation import TrueParameters, build_result_rows

PARAMETERS = TrueParameters.from_seed(12)
ITEM_IDS = PARAMETERS.item_ids
ROWS = build_result_rows(PARAMETERS.simulate_scores(40), ITEM_IDS)
