"""Item parameters, item fit, EAP abilities and reliability, derived from an IRT fit."""

from functools import cached_property
from typing import Any

import numpy as np

from wenda_bank.response_functions import FloatArray, compute_logistic
from wenda_calibration.analysis_result import Flag
from wenda_calibration.irt.estimation import IrtFit
from wenda_calibration.irt.models import POLYTOMOUS_MODELS
from wenda_calibration.irt.response_functions import (
    GUESSING,
    QUADRATURE_NODES,
    SLOPE,
    STEPS,
    to_difficulty_form,
    to_intercept_form,
)
from wenda_calibration.irt.standard_errors import compute_observed_covariance, compute_posterior_mean
from wenda_runtime.i18n import LocalizedText

ABILITY_GROUP_COUNT = 6
MIN_MISFIT_RMSD = 0.05
MIN_MISFIT_CHI_SQUARE = 20.0  # p = 0.001 on 5 degrees of freedom.


class IrtEstimates:
    """The posterior modes or means of `fit`. Items and candidates are indexed as in the fit."""

    def __init__(self, fit: IrtFit, *, use_posterior_mean: bool) -> None:
        self.fit = fit
        self._state = state = fit.state.evaluate_on_nodes(QUADRATURE_NODES)
        self._functions = state.problem.functions
        self._parameters = (
            to_intercept_form(compute_posterior_mean(state)) if use_posterior_mean else state.parameters
        )
        self._difficulty_form = to_difficulty_form(self._parameters)
        self._covariance = compute_observed_covariance(state)
        probabilities, _ = self._functions.evaluate(self._parameters)
        self.expected_fractions = self._functions.compute_expected_fractions(probabilities)  # (items, nodes)
        # Reported with node weights that sum to 1, as is conventional.
        log_weight_sum = float(np.log(np.exp(state.log_node_weights).sum()))
        self.log_likelihood = state.e_step.log_likelihood - state.e_step.node_counts.sum() * log_weight_sum
        self.population_mean = float(state.population[0])
        self.population_sd = float(np.exp(state.population[1]))

    def get_item_fields(self, item: int) -> dict[str, Any]:
        """Return the item's parameters, standard errors and RMSD, as fields of `ItemFindings`."""
        model, step_weights = self._functions.models[item], self._functions.step_weights[item]
        estimates, covariance = self._difficulty_form[item], self._covariance[item]
        a, c = self._parameters[item, SLOPE], compute_logistic(estimates[GUESSING])
        rmsds, _ = self._item_fit
        return {
            "model": model.name,
            "a": a,
            "b": estimates[STEPS] @ step_weights,
            "c": c if model.has_guessing else None,
            "steps": list(estimates[STEPS][: model.step_count]) if model.name in POLYTOMOUS_MODELS else None,
            "se_a": None if model.name == "rasch" else abs(a) * np.sqrt(covariance[SLOPE, SLOPE]),
            "se_b": np.sqrt(step_weights @ covariance[STEPS, STEPS] @ step_weights),
            "se_c": c * (1 - c) * np.sqrt(covariance[GUESSING, GUESSING]) if model.has_guessing else None,
            "misfit": rmsds[item],
            "anchor": item in self.fit.anchors,
        }

    def find_flags(self, item: int) -> list[Flag]:
        """Return the item's drift flag or misfit flag, if it has one."""
        if drift := self.fit.drift_by_item.get(item):
            if drift > 0:
                return [Flag.from_message("drift", LocalizedText("calibration.drift_harder"))]
            return [Flag.from_message("drift", LocalizedText("calibration.drift_easier"))]
        rmsds, chi_squares = self._item_fit
        if rmsds[item] > MIN_MISFIT_RMSD and chi_squares[item] > MIN_MISFIT_CHI_SQUARE:
            return [Flag.from_message("misfit", LocalizedText("calibration.misfit", rmsd=float(rmsds[item])))]
        return []

    @cached_property
    def eap_abilities(self) -> tuple[FloatArray, FloatArray]:
        """Each candidate's expected a posteriori (EAP) ability, and its posterior SD."""
        state = self._state
        moments = np.zeros((2, sum(len(block.candidate_indices) for block in state.problem.blocks)))
        node_powers = np.array([QUADRATURE_NODES, QUADRATURE_NODES**2], np.float32)
        for block in state.problem.blocks:
            posterior, _ = block.compute_posterior(state.log_probabilities, state.log_node_weights)
            moments[:, block.candidate_indices] = node_powers @ posterior
        return moments[0], np.sqrt((moments[1] - moments[0] ** 2).clip(0))

    @cached_property
    def reliability(self) -> float:
        """The empirical reliability: Var(EAP) / (Var(EAP) + mean posterior variance)."""
        means, sds = self.eap_abilities
        return float(means.var() / (means.var() + np.mean(sds**2)))

    @cached_property
    def item_information(self) -> FloatArray:
        """The item information functions, with shape (items, nodes)."""
        information = self._functions.compute_information(self._parameters)
        return information * self._state.problem.item_weights[:, None]

    @cached_property
    def ability_group_statistics(self) -> FloatArray:
        """Statistics of about equally large ability groups, from the E-step's expected counts.

        The shape is (5, items, groups): the number of candidates, then their mean ability, observed
        fraction, expected fraction and model variance.
        """
        functions, probabilities = self._functions, self._state.probabilities
        category_counts = self._state.e_step.category_counts
        node_counts = category_counts.sum(axis=1).clip(0)
        expected_fractions = functions.compute_expected_fractions(probabilities)
        category_fractions = np.arange(probabilities.shape[1])[:, None] / functions.step_counts[:, None, None]
        variances = (probabilities * category_fractions**2).sum(axis=1) - expected_fractions**2
        quantiles = (node_counts.cumsum(axis=1) - node_counts / 2) / node_counts.sum(axis=1, keepdims=True)
        node_groups = (quantiles * ABILITY_GROUP_COUNT).astype(int).clip(0, ABILITY_GROUP_COUNT - 1)
        node_sums = np.array(
            [
                node_counts,
                node_counts * QUADRATURE_NODES,
                functions.compute_expected_fractions(category_counts),
                node_counts * expected_fractions,
                node_counts * variances,
            ]
        )
        group_masks = node_groups[..., None] == np.arange(ABILITY_GROUP_COUNT)
        statistics: FloatArray = np.einsum("vjq,jqg->vjg", node_sums, group_masks)
        statistics[1:] /= np.maximum(statistics[0], 1e-9)
        return statistics

    @cached_property
    def _item_fit(self) -> tuple[FloatArray, FloatArray]:
        """Each item's root mean square deviation (RMSD) and Pearson chi-square over the ability groups."""
        counts, _, observed, expected, variances = self.ability_group_statistics
        squares = counts * (observed - expected) ** 2
        variances = variances / self._state.problem.item_weights[:, None] + 0.5 / np.maximum(counts, 1)
        return np.sqrt(squares.sum(axis=1) / counts.sum(axis=1)), (squares / variances).sum(axis=1)
