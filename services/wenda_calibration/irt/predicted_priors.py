"""Priors from the predicted parameters of new items. They are too uncertain to serve as anchors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.irt.models import ItemModel, ParameterDistribution
from wenda_calibration.irt.priors import DEFAULT_HYPERPARAMETERS, STEP_SD, STEP_SPACING
from wenda_calibration.irt.response_functions import STEPS, ResponseFunctions


@dataclass(frozen=True)
class PredictedPrior:
    """Independent normal priors on an item's log a and b."""

    log_a: float
    log_a_sd: float
    b: float
    b_sd: float

    def to_distribution(self, model: ItemModel, shift: float) -> ParameterDistribution:
        """Return the prior over the parameters of `model`, with `shift` logits added to b."""
        step_count, default = model.step_count, DEFAULT_HYPERPARAMETERS
        steps = self.b + shift + STEP_SPACING * (np.arange(step_count) - (step_count - 1) / 2)
        step_variance = STEP_SD**2 if step_count > 1 else 0
        mean = [self.log_a, *steps, default.mean[2]]
        covariance = np.diag([self.log_a_sd**2, *[step_variance] * step_count, default.variance[2]])
        covariance[STEPS, STEPS] += self.b_sd**2
        size = 1 + step_count + model.has_guessing
        return ParameterDistribution(model, mean[:size], covariance[:size, :size].tolist())


def build_predicted_distributions(
    predicted_priors: Mapping[int, PredictedPrior],
    functions: ResponseFunctions,
    unlinked_estimates: FloatArray | None = None,
) -> dict[int, ParameterDistribution]:
    """Convert `predicted_priors` to distributions over their items' parameters.

    `unlinked_estimates` (items, parameters) is in difficulty form, on the scale of a fit without anchors.
    If it is given, the priors are shifted to that scale by the mean difference in b.
    """
    shift = 0.0
    if predicted_priors and unlinked_estimates is not None:
        difficulties = functions.compute_step_means(unlinked_estimates)
        shift = float(np.mean([difficulties[item] - prior.b for item, prior in predicted_priors.items()]))
    return {
        item: prior.to_distribution(functions.models[item], shift) for item, prior in predicted_priors.items()
    }
