"""Scale linking through anchor items, and item parameter drift."""

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from tests.calibration.bank_simulation import SimulatedBank
from tests.calibration.simulation import TrueParameters, build_score_matrix, compute_rmse
from wenda_bank.item import Item
from wenda_calibration.analysis.pipeline import analyze_scores
from wenda_calibration.irt.models import ItemModel, ParameterDistribution

PARAMETERS = TrueParameters.from_seed(24)


def estimate_posteriors(scores, first_index=0):
    """Return the posteriors by item id, where column 0 of `scores` is the item at `first_index`."""
    item_ids = PARAMETERS.item_ids[first_index : first_index + scores.shape[1]]
    return SimulatedBank(item_ids).add_sittings(scores).get_posteriors()


@pytest.fixture(scope="module")
def reference_scores():
    return PARAMETERS.simulate_scores(2000)


@pytest.fixture(scope="module")
def high_ability_analysis(reference_scores):
    matrix = build_score_matrix(PARAMETERS.simulate_scores(800, ability=1.2, seed=7))
    return analyze_scores(matrix, {}, estimate_posteriors(reference_scores[:, :10]))


def test_anchors_separate_population_ability_from_item_difficulty(high_ability_analysis):
    result = high_ability_analysis.result
    assert result.linked
    assert result.ability_mean == pytest.approx(1.2, abs=0.15)
    assert compute_rmse([item.b for item in result.items], PARAMETERS.b) < 0.2


def test_drifted_anchors_are_removed(reference_scores):
    drifted_parameters = TrueParameters(PARAMETERS.a, PARAMETERS.b - 1.5 * (np.arange(24) < 3))
    matrix = build_score_matrix(drifted_parameters.simulate_scores(500, seed=7))
    result = analyze_scores(matrix, {}, estimate_posteriors(reference_scores[:, :12])).result
    assert [item.id for item in result.items if item.flags] == ["q1", "q2", "q3"]
    assert "easier" in result.items[0].flags[0].text
    assert [item.anchor for item in result.items] == [False] * 3 + [True] * 9 + [False] * 12
    assert result.ability_mean == pytest.approx(0, abs=0.15)


def test_items_from_an_unlinked_sitting_are_linked_without_drift_flags(reference_scores):
    unlinked_scores = PARAMETERS.simulate_scores(1000, 1, 3)[:, 14:]
    priors = estimate_posteriors(reference_scores[:, :14]) | estimate_posteriors(unlinked_scores, 14)
    analysis = analyze_scores(build_score_matrix(PARAMETERS.simulate_scores(100, seed=8)), {}, priors)
    assert not any(item.flags for item in analysis.result.items)
    assert compute_rmse([item.b for item in analysis.result.items[14:]], PARAMETERS.b[14:]) < 0.25
    assert {anchor.scale_id for anchor in analysis.irt_estimates.fit.anchors.values()} == {"q1"}


@pytest.mark.parametrize("error_sd", [0, 1])
def test_errors_in_authored_difficulties_do_not_stretch_the_scale(error_sd):
    parameters = TrueParameters.from_seed(40)
    authored_difficulties = parameters.b + np.random.default_rng(3).normal(0, error_sd, 40)
    bank_items = {
        item_id: Item(id=item_id, a=a, b=b)
        for item_id, a, b in zip(parameters.item_ids, parameters.a, authored_difficulties, strict=True)
    }
    matrix = build_score_matrix(parameters.simulate_scores(1000, ability=0.7))
    result = analyze_scores(matrix, bank_items, {}).result
    assert np.std([item.b for item in result.items]) / parameters.b.std() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("model", "document"),
    [
        (ItemModel, {"name": "gpcm", "unknown": 3}),
        (ParameterDistribution, {"model": {"name": "2pl"}, "mean": [], "covariance": [], "unknown": "1"}),
    ],
)
def test_stored_models_reject_unknown_keys(model, document):
    with pytest.raises(ValidationError, match="unknown"):
        TypeAdapter(model).validate_python(document)
