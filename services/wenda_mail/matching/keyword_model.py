"""The classic keyword weighting model.

Keyword i has the weight (p − n) / N for entry j, where it occurs in p of that entry's cases and in n of all
other cases, and N is the number of entries. An entry's score is the sum over the question's keywords. That
sum lies within ±Σ(p + n) / N, and scaling this range to [0, 1] gives Σp / Σ(p + n).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from wenda_mail.matching.case_base import OUT_OF_SCOPE, CaseBase, TextFeatures
from wenda_mail.matching.features import WORD_BLOCK
from wenda_mail.matching.sparse import Float32Array, multiply_to_dense


@dataclass(frozen=True)
class KeywordModel:
    weights: csr_array  # The counts p, of shape (terms, entries).

    def compute_scores(self, questions: TextFeatures) -> Float32Array:
        counts = multiply_to_dense(questions.terms, self.weights)
        scores: Float32Array = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        return scores


def fit_keyword_model(case_base: CaseBase) -> KeywordModel:
    """Count the positive cases of each entry that contain each word."""
    positives = case_base[(case_base.labels != OUT_OF_SCOPE) & ~case_base.negative_mask]
    word_selector = diags_array((positives.vocabulary.column_blocks == WORD_BLOCK).astype(np.float32))
    term_counts = positives.features.terms.T @ positives.build_label_matrix()
    return KeywordModel(csr_array(word_selector @ term_counts))
