"""Leader clustering of questions by cosine similarity."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from wenda_mail.matching.features import IdfWeighting, Tokens, Vocabulary, compute_term_keys
from wenda_mail.matching.sparse import multiply_to_dense

MIN_SIMILARITY = 0.35
ROW_BATCH_SIZE = 500


def cluster_questions(questions: Sequence[Tokens]) -> list[list[int]]:
    """Return the indices of each cluster's questions: its leader, then the others by descending similarity.

    Every member is similar to the leader. Single linkage would chain unrelated questions, and all members
    of a cluster get the same label.
    """
    documents = [compute_term_keys(tokens) for tokens in questions]
    vocabulary = Vocabulary.from_documents(documents)
    terms = vocabulary.build_term_matrix(documents)
    graph = _build_similarity_graph(IdfWeighting.from_term_matrix(vocabulary, terms).transform_terms(terms))
    unassigned_mask = np.ones(len(questions), bool)
    clusters = []
    for leader in np.argsort(-graph.sum(axis=1), kind="stable"):
        if unassigned_mask[leader]:
            unassigned_mask[leader] = False
            edges = slice(*graph.indptr[leader : leader + 2])
            neighbors = graph.indices[edges][np.argsort(-graph.data[edges], kind="stable")]
            clusters.append([int(leader), *neighbors[unassigned_mask[neighbors]].tolist()])
            unassigned_mask[neighbors] = False
    return clusters


def _build_similarity_graph(vectors: csr_array) -> csr_array:
    """Return the pairwise similarities that reach `MIN_SIMILARITY`, of shape (questions, questions)."""
    postings = csr_array(vectors.T)
    row_batches = []
    for start in range(0, vectors.shape[0], ROW_BATCH_SIZE):
        similarities = multiply_to_dense(vectors[start : start + ROW_BATCH_SIZE], postings)
        row_batches.append(csr_array(similarities * (similarities >= MIN_SIMILARITY)))
    return csr_array(vstack(row_batches))
