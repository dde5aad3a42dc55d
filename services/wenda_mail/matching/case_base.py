"""The training cases as arrays, and the protocol of the models that are fitted to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from wenda_mail.matching.features import Vocabulary
from wenda_mail.matching.sparse import Float32Array, Int32Array

OUT_OF_SCOPE = -1  # The label of a case that no entry answers.
MAX_MODEL_CONFIDENCE = 0.99  # Only a question that repeats a case gets a higher confidence.

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class TextFeatures:
    """The features of several texts, one row for each."""

    terms: csr_array  # Shape (texts, terms).
    embeddings: Float32Array | None = None  # Shape (texts, dimensions).

    def __getitem__(self, row_mask: Mask) -> TextFeatures:
        embeddings = None if self.embeddings is None else self.embeddings[row_mask]
        return TextFeatures(self.terms[row_mask], embeddings)


@dataclass(frozen=True)
class CaseBase:
    """A training set. Each array has one element for each case."""

    vocabulary: Vocabulary
    entry_count: int
    features: TextFeatures
    labels: Int32Array  # An entry's index, or `OUT_OF_SCOPE`.
    negative_mask: Mask  # True where the case is a negative example for its own entry.
    inverse_costs: Float32Array  # 1 / (2C) of the SVM: the larger it is, the less the case affects the model.
    is_approximate: bool = False  # Whether the solver may run fewer epochs.

    def __getitem__(self, case_mask: Mask) -> CaseBase:
        return replace(
            self,
            features=self.features[case_mask],
            labels=self.labels[case_mask],
            negative_mask=self.negative_mask[case_mask],
            inverse_costs=self.inverse_costs[case_mask],
        )

    def drop_empty_entries(self) -> CaseBase:
        """Return a copy without the entries that have no case, with consecutive labels."""
        used_labels = np.unique(self.labels[self.labels != OUT_OF_SCOPE])
        labels = np.where(self.labels == OUT_OF_SCOPE, OUT_OF_SCOPE, used_labels.searchsorted(self.labels))
        return replace(self, entry_count=max(len(used_labels), 1), labels=labels.astype(np.int32))

    def build_label_matrix(self) -> csr_array:
        """Return the one-hot labels, of shape (cases, entries). No case may be out of scope."""
        case_count = len(self.labels)
        coordinates = np.arange(case_count, dtype=np.int32), self.labels
        return csr_array((np.ones(case_count, np.float32), coordinates), (case_count, self.entry_count))


class ScoringModel(Protocol):
    @property
    def weights(self) -> csr_array:
        """The weights, of shape (terms, entries)."""

    def compute_scores(self, questions: TextFeatures) -> Float32Array:
        """Return the scores, of shape (questions, entries)."""


type FitFunction = Callable[[CaseBase], ScoringModel]


def predict_with_confidence(scores: Float32Array) -> tuple[NDArray[np.intp], Float32Array]:
    """Return each row's top entry and its confidence: the top score minus half of each of the next two."""
    sorted_scores = np.sort(scores, axis=1)
    margins = sorted_scores[:, -1] - sorted_scores[:, -3:-1].sum(axis=1) / 2
    return scores.argmax(axis=1), margins.clip(0, MAX_MODEL_CONFIDENCE)
