"""Conversion of an item's predictions to the priors for its first calibration."""

import math

from wenda_bank.predictions import Predictions
from wenda_calibration.irt.predicted_priors import PredictedPrior
from wenda_calibration.irt.priors import DEFAULT_HYPERPARAMETERS
from wenda_calibration.item_state import AUTHORED_VALUE_WEIGHT, ItemCalibrationState

MIN_PREDICTED_SLOPE = 0.1
# Lower bounds on the prior's SDs, whatever the cross-validated error was.
MIN_LOG_A_SD = 0.2
MIN_B_SD = 0.35
# A sitting's P and D have about these sampling variances, divided by its number of candidates.
P_UNIT_VARIANCE = 0.35
DISCRIMINATION_UNIT_VARIANCE = 1.4
SECONDS_COEFFICIENT_OF_VARIATION = 0.5


def build_predicted_prior(predictions: Predictions) -> PredictedPrior | None:
    """Return the IRT prior that `predictions` imply, or `None` if they have no b."""
    if not (b := predictions.get("b")):
        return None
    log_a, log_a_sd = float(DEFAULT_HYPERPARAMETERS.mean[0]), math.sqrt(DEFAULT_HYPERPARAMETERS.variance[0])
    if (a := predictions.get("a")) and a.value > MIN_PREDICTED_SLOPE:
        log_a, log_a_sd = math.log(a.value), max(a.error / a.value, MIN_LOG_A_SD)  # By the delta method.
    return PredictedPrior(log_a, log_a_sd, b.value, max(b.error, MIN_B_SD))


def seed_item_state(state: ItemCalibrationState, predictions: Predictions) -> ItemCalibrationState:
    """Return `state` with each prediction added to its weighted mean, where sittings have measured that.

    A prediction's weight is its effective sample size: the number of candidates that would be as precise.
    """
    unit_variances = {"p": P_UNIT_VARIANCE, "discrimination": DISCRIMINATION_UNIT_VARIANCE}
    if "seconds" in predictions:
        unit_variances["seconds"] = (SECONDS_COEFFICIENT_OF_VARIATION * predictions["seconds"].value) ** 2
    seeded_means = {}
    for field, unit_variance in unit_variances.items():
        if (prediction := predictions.get(field)) and (mean := getattr(state, field)).weight:
            sample_size = min(unit_variance / (prediction.error**2 or 1e-9), AUTHORED_VALUE_WEIGHT)
            seeded_means[field] = mean.add_observation(prediction.value, round(sample_size))
    return state.model_copy(update=seeded_means)
