"""What all live sittings show about an item, and its conversion to and from the bank's statistics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ConfigDict

from wenda_bank.item_statistics import Statistics
from wenda_calibration.analysis_result import AnalysisResult, ItemFindings
from wenda_calibration.irt.models import (
    AUTHORED_SCALE_ID,
    POLYTOMOUS_MODELS,
    ItemModel,
    ParameterDistribution,
)

type ItemEdition = tuple[str, int]  # An item's id and edition.

AUTHORED_VALUE_WEIGHT = 30  # An authored value has the weight of this many candidates.
# The standard deviations of an author's errors.
AUTHORED_LOG_SLOPE_SD = 0.4
AUTHORED_DIFFICULTY_SD = 0.8
AUTHORED_STEP_SD = 0.4  # The SD of each step about the item's difficulty.
AUTHORED_LOGIT_GUESSING_SD = 0.5


@dataclass(frozen=True)
class WeightedMean:
    """A mean over sittings, weighted by their candidate counts."""

    total: float = 0  # The sum of value × weight.
    weight: int = 0

    def add_observation(self, value: float | None, weight: int) -> WeightedMean:
        """Return the mean that includes `value`, or this one if `value` is `None`."""
        return self if value is None else WeightedMean(self.total + value * weight, self.weight + weight)

    def compute_blended_mean(self, authored_value: float | None) -> float:
        """Return the mean with `authored_value` counted as `AUTHORED_VALUE_WEIGHT` candidates."""
        blended = self.add_observation(authored_value, AUTHORED_VALUE_WEIGHT)
        return blended.total / blended.weight


class ItemCalibrationState(BaseModel):
    """The measurements of one edition of an item, over all live sittings."""

    model_config = ConfigDict(extra="forbid")

    p: WeightedMean = WeightedMean()
    discrimination: WeightedMean = WeightedMean()
    seconds: WeightedMean = WeightedMean()
    posterior: ParameterDistribution | None = None
    is_key_suspect: bool = False

    def compute_statistics(self, authored: Statistics, is_cleared: bool) -> Statistics | None:
        """Return the values that override `authored`, or `None` if there are none."""
        means = {"p": self.p, "discrimination": self.discrimination, "seconds": self.seconds}
        values = to_bank_parameters(self.posterior) if self.posterior else {}
        values |= {
            name: mean.compute_blended_mean(getattr(authored, name))
            for name, mean in means.items()
            if mean.weight
        }
        if is_cleared or self.is_key_suspect:
            values["held"] = not is_cleared
        return Statistics(**values) if values else None


class Population(BaseModel):
    """The abilities of one sitting's candidates, on the bank's scale."""

    model_config = ConfigDict(extra="forbid")

    mean: float
    sd: float
    is_linked: bool  # Whether anything but the sitting itself defines the scale.


def apply_bank_scale(
    result: AnalysisResult, item_states: Mapping[str, ItemCalibrationState], population: Population
) -> None:
    """Replace the IRT values of `result` with the bank's, since every further sitting moves the scale."""
    for findings in result.items:
        if state := item_states.get(findings.id):
            apply_item_state(findings, state)
    result.set_scale(population.mean, population.sd, is_linked=population.is_linked)


def apply_item_state(findings: ItemFindings, state: ItemCalibrationState) -> None:
    """Replace the IRT parameters and standard errors of `findings` with those of `state`, if it has any."""
    if not (posterior := state.posterior):
        return
    # The sittings that `findings` was compared with may have been withdrawn since.
    if state.p.weight == findings.n and posterior.scale_id != AUTHORED_SCALE_ID:
        findings.anchor, findings.flags = False, [flag for flag in findings.flags if flag.kind != "drift"]
    model, covariance = posterior.model, posterior.covariance
    values, steps = to_bank_parameters(posterior), slice(1, 1 + model.step_count)
    a, c = values["a"], values["c"]
    findings.model, findings.a, findings.b, findings.c = model.name, a, values["b"], c
    findings.steps = list(values["steps"]) or None
    findings.se_a = None if model.name == "rasch" else a * math.sqrt(covariance[0][0])
    findings.se_b = math.sqrt(sum(sum(row[steps]) for row in covariance[steps])) / model.step_count
    findings.se_c = c and c * (1 - c) * math.sqrt(covariance[-1][-1])


def to_bank_parameters(distribution: ParameterDistribution) -> dict[str, Any]:
    """Return the mean of `distribution` as fields of `Statistics`. A polytomous `b` is the mean step."""
    model, mean = distribution.model, distribution.mean
    steps = mean[1 : 1 + model.step_count]
    return {
        "model": model.name,
        "a": math.exp(mean[0]),
        "b": fmean(steps),
        "c": 1 / (1 + math.exp(-mean[-1])) if model.has_guessing else None,
        "steps": steps if model.name in POLYTOMOUS_MODELS else (),
    }


def build_authored_prior(item: Statistics) -> ParameterDistribution | None:
    """Return a weak prior around the authored IRT parameters, or `None` if they are missing or implausible.

    Such priors define the bank's scale until sittings have measured the items.
    """
    steps = list(item.steps) or ([] if item.b is None else [item.b])
    slope = 1 if item.a is None or item.model == "rasch" else item.a
    if not steps or not 0.05 <= slope <= 10 or max(map(abs, steps)) > 10:
        return None
    if len(steps) > 1:
        model = ItemModel("graded" if item.model == "graded" else "gpcm", len(steps))
    elif item.c and item.c < 1:
        model = ItemModel("continuous" if item.model == "continuous" else "3pl", has_guessing=True)
    else:
        model = ItemModel(item.model if item.model in ("rasch", "continuous") else "2pl")
    # Each parameter's mean, its independent SD, and its loading on the difficulty error that all steps share.
    step_sd = AUTHORED_STEP_SD if len(steps) > 1 else 0.0
    parameters = [(math.log(slope), AUTHORED_LOG_SLOPE_SD, 0.0)]
    parameters += [(step, step_sd, AUTHORED_DIFFICULTY_SD) for step in steps]
    if item.c and model.has_guessing:
        parameters.append((math.log(item.c / (1 - item.c)), AUTHORED_LOGIT_GUESSING_SD, 0.0))
    means, independent_sds, loadings = zip(*parameters, strict=True)
    covariance = [[row_loading * column_loading for column_loading in loadings] for row_loading in loadings]
    for index, sd in enumerate(independent_sds):
        covariance[index][index] += sd**2
    return ParameterDistribution(model, list(means), covariance, is_authored=True)
