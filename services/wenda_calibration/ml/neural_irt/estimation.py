"""Estimation of abilities and item parameters by the ensembles, linked to the scale of any anchor items."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wenda_bank.response_functions import FloatArray, compute_3pl_probability
from wenda_calibration.arrays import BoolArray
from wenda_calibration.ml.neural_irt.ensembles import IrtEnsembles
from wenda_calibration.ml.neural_irt.features import compute_features

type AnchorParameters = Mapping[int, tuple[float, float, float]]  # The known (a, b, c), by item index.

MAX_GUESSING = 0.5
MAX_LINKING_CANDIDATE_COUNT = 5000
SHIFT_PSEUDO_COUNT = 4  # The weight, in anchors, of the prior that the difficulties need no shift.
POPULATION_MEAN_PRIOR_SD = 1.5
POPULATION_LOG_SD_PRIOR_SD = 0.35

_ABILITY_NODES = np.linspace(-7, 7, 71)
_GRID_MEANS, _GRID_LOG_SDS = (axis.ravel() for axis in np.mgrid[-3:3:41j, -0.9:0.9:19j])


@dataclass(frozen=True)
class EnsembleEstimate:
    """The mean and SD over an ensemble's members. The SD is model uncertainty, not sampling error."""

    mean: FloatArray
    sd: FloatArray

    @classmethod
    def from_members(cls, member_predictions: FloatArray) -> Self:
        return cls(member_predictions.mean(axis=0), member_predictions.std(axis=0))


@dataclass(frozen=True)
class NeuralIrtEstimates:
    theta: EnsembleEstimate
    a: EnsembleEstimate
    b: EnsembleEstimate
    c: EnsembleEstimate  # 0 for an item without guessing.
    population_mean: float
    population_sd: float


def estimate_parameters(
    ensembles: IrtEnsembles,
    fractions: FloatArray,
    guessing_mask: BoolArray,
    anchors: AnchorParameters | None = None,
) -> NeuralIrtEstimates:
    """Estimate θ, a, b and c from `fractions` (candidates, items), which is NaN where not presented.

    Without `anchors`, the population is N(0, 1).
    """
    candidate_features, item_features = compute_features(fractions, guessing_mask)
    mean, sd = _estimate_population(fractions, anchors) if anchors else (0.0, 1.0)
    theta = mean + sd * ensembles.predict_members("theta", candidate_features)
    a = ensembles.predict_members("a", item_features) / sd
    b = mean + sd * ensembles.predict_members("b", item_features)
    c = ensembles.predict_members("c", item_features).clip(0, MAX_GUESSING) * guessing_mask
    if anchors:  # The networks shrink a whole test towards the prior's difficulty; anchors measure that bias.
        residuals = [known_b - b[:, item].mean() for item, (_, known_b, _) in anchors.items()]
        b += sum(residuals) / (len(residuals) + SHIFT_PSEUDO_COUNT)
    summarize = EnsembleEstimate.from_members
    return NeuralIrtEstimates(summarize(theta), summarize(a), summarize(b), summarize(c), mean, sd)


def _estimate_population(fractions: FloatArray, anchors: AnchorParameters) -> tuple[float, float]:
    """Return the population's mean and SD on the anchors' scale, by grid approximation of their posterior."""
    scores = fractions[:, list(anchors)]
    stride = -(-len(scores) // MAX_LINKING_CANDIDATE_COUNT)
    scores = scores[np.lexsort(scores.T)][::stride]  # Sorted, so that the sample is independent of row order.
    a, b, c = np.array(list(anchors.values())).T[..., None]
    probabilities = compute_3pl_probability(_ABILITY_NODES, a, b, c).clip(1e-6, 1 - 1e-6)
    log_likelihoods = (  # (candidates, nodes)
        np.nan_to_num(scores) @ np.log(probabilities) + np.nan_to_num(1 - scores) @ np.log(1 - probabilities)
    )
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    densities = np.exp(-0.5 * ((_ABILITY_NODES[:, None] - _GRID_MEANS) / np.exp(_GRID_LOG_SDS)) ** 2)
    marginal_likelihoods = likelihoods @ (densities / densities.sum(axis=0))  # (candidates, grid points)
    log_posterior = np.log(marginal_likelihoods + 1e-300).sum(axis=0)
    log_posterior -= 0.5 * (
        (_GRID_MEANS / POPULATION_MEAN_PRIOR_SD) ** 2 + (_GRID_LOG_SDS / POPULATION_LOG_SD_PRIOR_SD) ** 2
    )
    weights = np.exp(log_posterior - log_posterior.max())
    mean, log_sd = np.average([_GRID_MEANS, _GRID_LOG_SDS], axis=1, weights=weights)
    return float(mean), float(np.exp(log_sd))
