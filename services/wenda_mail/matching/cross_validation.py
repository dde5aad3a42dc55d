"""Out-of-fold predictions for the training cases."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from wenda_mail.matching.case_base import OUT_OF_SCOPE, CaseBase, FitFunction, Mask, predict_with_confidence
from wenda_mail.matching.features import IdfWeighting
from wenda_mail.matching.sparse import Int32Array, multiply_to_dense

FOLD_COUNT = 5
MIN_MISLABELED_CONFIDENCE = 0.3

type Float64Array = NDArray[np.float64]


def predict_held_out_cases(
    case_base: CaseBase, test_mask: Mask, fit_model: FitFunction
) -> tuple[Int32Array, Float64Array, Mask]:
    """Return each test case's out-of-fold prediction, its confidence, and whether the case is mislabeled.

    A case is mislabeled if another entry is predicted confidently and its own entry has a negative score.
    """
    case_count = len(test_mask)
    folds = np.random.default_rng(0).permutation(case_count) % FOLD_COUNT
    predictions = case_base.labels.copy()
    confidences = np.zeros(case_count)
    label_scores = np.zeros(case_count)
    for fold in range(FOLD_COUNT):
        held_out_mask = test_mask & (folds == fold)
        scores = fit_model(case_base[~held_out_mask]).compute_scores(case_base.features[held_out_mask])
        predictions[held_out_mask], confidences[held_out_mask] = predict_with_confidence(scores)
        label_scores[held_out_mask] = scores[np.arange(len(scores)), case_base.labels[held_out_mask]]
    return predictions, confidences, (label_scores < 0) & (confidences > MIN_MISLABELED_CONFIDENCE)


def predict_held_out_entries(
    case_base: CaseBase, true_labels: Int32Array, test_mask: Mask, fit_model: FitFunction
) -> Float64Array:
    """Return each test case's confidence under a model without its entry, where any prediction is wrong."""
    folds = np.where(true_labels == OUT_OF_SCOPE, -1, _assign_entry_folds(case_base)[true_labels])
    confidences = np.zeros(len(folds))
    for fold in range(FOLD_COUNT):
        held_out_mask = test_mask & (folds == fold)
        model = fit_model(case_base[folds != fold].drop_empty_entries())
        scores = model.compute_scores(case_base.features[held_out_mask])
        confidences[held_out_mask] = predict_with_confidence(scores)[1]
    return confidences


def _assign_entry_folds(case_base: CaseBase) -> Int32Array:
    """Assign each entry to the fold whose entries are least similar to it.

    Similar entries cause most errors, which a random assignment would hide by holding them out together.
    """
    cases = case_base[case_base.labels != OUT_OF_SCOPE]
    terms = cases.features.terms
    vectors = IdfWeighting.from_term_matrix(cases.vocabulary, terms).transform_terms(terms)
    entry_sums = cases.build_label_matrix().T @ vectors
    centroids = csr_array(entry_sums / np.sqrt((entry_sums * entry_sums).sum(axis=1))[:, None])
    postings = csr_array(centroids.T)
    folds = np.zeros(cases.entry_count, np.int32)
    for entry in range(cases.entry_count):
        similarities = multiply_to_dense(centroids[entry : entry + 1], postings)[0, :entry]
        folds[entry] = np.bincount(folds[:entry], similarities**4, FOLD_COUNT).argmin()
    return folds
