"""The default model: linear in a question's terms and, with the `semantic` extra, in its embedding."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from wenda_mail.matching.case_base import CaseBase, TextFeatures
from wenda_mail.matching.features import IdfWeighting
from wenda_mail.matching.sparse import Float32Array, multiply_to_dense
from wenda_mail.matching.svm import fit_svm

EMBEDDING_WEIGHT = 0.25  # The embedding's fraction of a feature vector's squared norm.


@dataclass(frozen=True)
class Whitening:
    """Regularized PCA whitening. It scales down the directions shared by all texts, as IDF does for terms."""

    mean: Float32Array
    projection: Float32Array  # Shape (dimensions, dimensions).

    @classmethod
    def from_embeddings(cls, embeddings: Float32Array) -> Self:
        eigenvalues, eigenvectors = np.linalg.eigh(np.cov(embeddings.T, bias=True))
        scales = np.sqrt(eigenvalues + eigenvalues.mean() + 1e-9)
        return cls(embeddings.mean(axis=0), (eigenvectors / scales).astype(np.float32))

    def transform_embeddings(self, embeddings: Float32Array) -> Float32Array:
        """Return whitened rows of unit norm."""
        whitened = (embeddings - self.mean) @ self.projection
        vectors: Float32Array = whitened / np.linalg.norm(whitened, axis=1, keepdims=True).clip(min=1e-9)
        return vectors


@dataclass(frozen=True)
class LinearModel:
    weighting: IdfWeighting
    weights: csr_array  # Shape (terms, entries).
    embedding_model: tuple[Whitening, Float32Array] | None = None  # With weights (dimensions, entries).

    def compute_scores(self, questions: TextFeatures) -> Float32Array:
        scores = multiply_to_dense(self.weighting.transform_terms(questions.terms), self.weights)
        if self.embedding_model and questions.embeddings is not None:
            whitening, embedding_weights = self.embedding_model
            scores += whitening.transform_embeddings(questions.embeddings) @ embedding_weights
        return scores


def fit_linear_model(case_base: CaseBase) -> LinearModel:
    """Fit the SVMs to the term vectors, concatenated with the embeddings if `case_base` has them."""
    terms, embeddings = case_base.features.terms, case_base.features.embeddings
    weighting = IdfWeighting.from_term_matrix(case_base.vocabulary, terms)
    term_vectors = weighting.transform_terms(terms)
    if embeddings is None:
        return LinearModel(weighting, fit_svm(term_vectors, case_base))
    whitening = Whitening.from_embeddings(embeddings)
    term_scale, embedding_scale = (1 - EMBEDDING_WEIGHT) ** 0.5, EMBEDDING_WEIGHT**0.5
    embedding_vectors = csr_array(whitening.transform_embeddings(embeddings))
    vectors = hstack((term_vectors * term_scale, embedding_vectors * embedding_scale), format="csr")
    weights = fit_svm(csr_array(vectors), case_base)
    term_weights, embedding_weights = weights[: terms.shape[1]], weights[terms.shape[1] :].toarray()
    return LinearModel(weighting, term_weights * term_scale, (whitening, embedding_weights * embedding_scale))
