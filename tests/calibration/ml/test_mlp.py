"""The MLP ensemble: backpropagation, training and layer sizes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_calibration.ml.estimators import MlpEstimator, compute_hidden_sizes
from wenda_calibration.ml.mlp import MlpEnsemble
from wenda_calibration.ml.mlp_training import TrainingConfig, train_ensemble


def test_one_gradient_step_on_xor_matches_a_worked_example():
    # Each row holds a unit's weights, then its bias.
    layers = [np.array([[[0.5, 0.4, -0.8], [0.9, 1.0, 0.1]]]), np.array([[[-1.2, 1.1, -0.3]]])]
    network, inputs = MlpEnsemble(layers, has_sigmoid_output=True), np.ones((1, 2))
    assert network.predict(inputs).item() == pytest.approx(0.5097, abs=5e-5)
    gradients = network.compute_gradients(inputs, np.zeros((1, 1)), np.ones((1, 1)))
    hidden, output = (layer[0] - 0.1 * gradient[0] for layer, gradient in zip(layers, gradients, strict=True))
    assert hidden.round(4).tolist() == [[0.5038, 0.4038, -0.7962], [0.8985, 0.9985, 0.0985]]
    assert output.round(4).tolist() == [[-1.2067, 1.0888, -0.3127]]


@settings(max_examples=20)
@given(st.lists(st.integers(1, 3), min_size=3, max_size=4), st.booleans(), st.integers(0, 99))
def test_backpropagation_matches_finite_differences(layer_sizes, has_sigmoid_output, seed):
    rng = np.random.default_rng(seed)
    layers = [layer.astype(float) for layer in MlpEnsemble.from_random_weights(2, layer_sizes, rng).layers]
    ensemble = MlpEnsemble(layers, has_sigmoid_output)
    inputs = rng.normal(size=(5, layer_sizes[0]))
    targets = rng.random((5, layer_sizes[-1]))
    sample_weights = rng.random((2, 5))

    def compute_loss(layer, index, offset):
        layer[index] += offset
        loss = (sample_weights[..., None] * (ensemble.predict_members(inputs) - targets) ** 2).sum() / 2
        layer[index] -= offset
        return loss

    for layer, gradient in zip(
        layers, ensemble.compute_gradients(inputs, targets, sample_weights), strict=True
    ):
        expected = [
            (compute_loss(layer, index, 1e-6) - compute_loss(layer, index, -1e-6)) / 2e-6
            for index in np.ndindex(layer.shape)
        ]
        assert gradient.ravel() == pytest.approx(expected, abs=1e-6)


def test_a_member_predicts_the_same_outside_its_ensemble():
    rng = np.random.default_rng(0)
    ensemble, inputs = MlpEnsemble.from_random_weights(4, (3, 5, 2, 1), rng), rng.normal(size=(600, 3))
    member = MlpEnsemble([layer[2:3] for layer in ensemble.layers])
    assert member.predict(inputs) == pytest.approx(ensemble.predict_members(inputs)[2])


def test_the_estimator_learns_xor():
    x, y = np.random.default_rng(0).integers(2, size=(2, 200)).astype(float)
    model = MlpEstimator((4,), member_count=10)(
        {"x": x, "y": y}, np.column_stack([x == y, x != y]).astype(float)
    )
    truth_table = {"x": np.array([0.0, 0, 1, 1]), "y": np.array([0.0, 1, 0, 1])}
    assert model.predict(truth_table).argmax(axis=1).tolist() == [0, 1, 1, 0]


def test_training_on_noise_stops_early_and_reports_complete_progress():
    rng, config, progress_fractions = np.random.default_rng(0), TrainingConfig(), []
    inputs, targets = (rng.standard_normal((100, width), np.float32) for width in (8, 1))
    ensemble = MlpEnsemble.from_random_weights(30, (8, 8, 1), rng)
    train_ensemble(ensemble, inputs, targets, config, rng, progress_fractions.append)
    assert len(progress_fractions) < config.max_validation_count / 4
    assert sum(progress_fractions) == pytest.approx(1)


@pytest.mark.parametrize(
    ("rule", "expected"), [("mean", (52,)), ("root", (20,)), ("auto", (32,)), ((7, 3), (7, 3))]
)
def test_hidden_sizes_follow_the_rule(rule, expected):
    assert compute_hidden_sizes(rule, input_count=100, output_count=4) == expected
