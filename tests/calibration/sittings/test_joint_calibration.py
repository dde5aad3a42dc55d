"""The joint calibration of a bank's sittings recovers the truth in the pooled population."""

import numpy as np
import pytest

from tests.calibration.bank_simulation import SimulatedBank
from tests.calibration.simulation import TrueParameters, build_score_matrix, compute_rmse
from wenda_bank.item import Item
from wenda_bank.response_functions import compute_3pl_probability
from wenda_calibration.analysis.pipeline import analyze_scores

PARAMETERS = TrueParameters.from_seed(24)


def select_columns(scores, columns):
    selected = np.full_like(scores, np.nan)
    selected[:, columns] = scores[:, columns]
    return selected


def compute_ctt_indices(scores):
    result = analyze_scores(build_score_matrix(scores), {}, {}, with_irt=False).result
    return np.array([[item.p, item.discrimination] for item in result.items])


def list_bank_ctt_indices(bank):
    return np.column_stack([bank.list_values("p"), bank.list_values("discrimination")])


@pytest.mark.parametrize("ability", [-1.5, 1.5])
def test_a_small_extreme_class_does_not_define_the_reference_population(ability):
    class_scores, population_scores = (
        PARAMETERS.simulate_scores(30, ability),
        PARAMETERS.simulate_scores(1000),
    )
    bank = SimulatedBank(PARAMETERS.item_ids).add_sittings(class_scores)
    assert bank.find_contradiction(population_scores) is None
    bank.add_sittings(population_scores)
    assert compute_rmse(list_bank_ctt_indices(bank), compute_ctt_indices(population_scores)) < 0.03
    assert compute_rmse(bank.list_values("b"), PARAMETERS.b) < 0.15
    assert bank.populations[0].mean == pytest.approx(ability, abs=0.4)


def test_items_that_only_one_group_saw_get_their_values_in_the_pooled_population():
    weak_scores, strong_scores = (
        PARAMETERS.simulate_scores(1500, -0.8),
        PARAMETERS.simulate_scores(500, 0.8, 2),
    )
    bank = SimulatedBank(PARAMETERS.item_ids).add_sittings(
        select_columns(weak_scores, slice(0, 17)), select_columns(strong_scores, slice(7, 24))
    )
    expected = compute_ctt_indices(np.vstack([weak_scores, strong_scores]))
    assert compute_rmse(compute_ctt_indices(strong_scores)[17:], expected[17:]) > 0.15
    assert compute_rmse(list_bank_ctt_indices(bank), expected) < 0.04
    weak, strong = bank.populations[0], bank.populations[1]
    assert 0.75 * weak.mean + 0.25 * strong.mean == pytest.approx(0, abs=1e-9)
    assert 0.75 * (weak.sd**2 + weak.mean**2) + 0.25 * (strong.sd**2 + strong.mean**2) == pytest.approx(1)


@pytest.mark.parametrize("ability_range", [0, 2.4])
def test_a_chain_of_ever_harder_exams_separates_ability_from_difficulty(ability_range):
    rng, abilities = np.random.default_rng(0), np.linspace(-0.5, 0.5, 6) * ability_range
    parameters = TrueParameters(rng.lognormal(0.2, 0.25, 100), rng.normal(np.linspace(-1.5, 1.5, 100), 0.7))
    bank = SimulatedBank(parameters.item_ids).add_sittings(
        *(
            select_columns(
                parameters.simulate_scores(100, ability, index), slice(15 * index, 15 * index + 25)
            )
            for index, ability in enumerate(abilities)
        )
    )
    means = [bank.populations[index].mean for index in range(6)]
    assert compute_rmse(means, abilities / np.sqrt(1 + abilities.var())) < 0.15


def test_sittings_without_common_items_each_count_as_average():
    first_scores = select_columns(PARAMETERS.simulate_scores(40, -1), slice(0, 12))
    bank = SimulatedBank(PARAMETERS.item_ids).add_sittings(first_scores)
    first_values = bank.list_values("b")
    bank.add_sittings(select_columns(PARAMETERS.simulate_scores(40, 1), slice(12, 24)))
    assert bank.list_values("b")[:12] == first_values
    assert {(value.mean, value.sd, value.is_linked) for value in bank.populations.values()} == {(0, 1, False)}


def test_authored_parameters_define_the_scale_and_link_sittings_without_common_items():
    items = [
        Item(id=item_id, points=1, a=a, b=b + 1)
        for item_id, a, b in zip(PARAMETERS.item_ids, PARAMETERS.a, PARAMETERS.b, strict=True)
    ]
    weak_scores, strong_scores = (
        PARAMETERS.simulate_scores(300, -0.7),
        PARAMETERS.simulate_scores(300, 0.7, 2),
    )
    bank = SimulatedBank(items).add_sittings(
        select_columns(weak_scores, slice(0, 12)), select_columns(strong_scores, slice(12, 24))
    )
    assert [bank.populations[index].mean for index in range(2)] == pytest.approx([0.3, 1.7], abs=0.25)
    expected = compute_ctt_indices(np.vstack([weak_scores, strong_scores]))
    assert compute_rmse(bank.list_values("p"), expected[:, 0]) < 0.04


@pytest.mark.parametrize("model_name", ["2pl", "3pl", "gpcm", "continuous"])
def test_binning_a_large_sitting_changes_no_estimate_by_half_a_standard_error(model_name):
    rng, max_points = np.random.default_rng(0), {"gpcm": 3, "continuous": 10}.get(model_name, 1)
    c, choice_fields = (0.2, {"options": tuple("wxyz"), "answer": "A"}) if model_name == "3pl" else (0, {})
    probabilities = compute_3pl_probability(rng.normal(size=(1200, 1)), PARAMETERS.a, PARAMETERS.b, c)
    scores = rng.binomial(max_points, probabilities).astype(float)
    items = [Item(id=item_id, points=max_points, **choice_fields) for item_id in PARAMETERS.item_ids]
    bank = SimulatedBank(items).add_sittings(scores)
    matrix = build_score_matrix(scores, max_points=dict.fromkeys(bank.items, max_points))
    expected = analyze_scores(matrix, bank.items, {}).result.items
    assert bank.list_values("model") == [item.model for item in expected]
    assert model_name in bank.list_values("model")
    for field in "ab":
        differences = np.subtract(bank.list_values(field), [getattr(item, field) for item in expected])
        assert max(abs(differences) / [getattr(item, f"se_{field}") for item in expected]) < 0.5


@pytest.mark.parametrize(("class_count", "class_size"), [(1, 1000), (20, 50)], ids=["binned", "classes"])
def test_standard_errors_come_from_the_observed_information(class_count, class_size):
    parameters = TrueParameters.from_seed(6)  # In a short test, complete-data errors are a third too small.
    scores = parameters.simulate_scores(class_count * class_size)
    bank = SimulatedBank(parameters.item_ids).add_sittings(*np.split(scores, class_count))
    actual = np.sqrt([np.diag(posterior.covariance) for posterior in bank.get_posteriors().values()])
    items = analyze_scores(build_score_matrix(scores), {}, {}).result.items
    assert actual == pytest.approx(np.array([(item.se_a / item.a, item.se_b) for item in items]), rel=0.12)
