"""Hybrid search: a weighted sum of dense, BM25 and LSA z-scores, with k-NN smoothing and pseudo-relevance feedback."""

from typing import NamedTuple

import numpy as np
import torch

from fewword.search.bm25 import KeywordIndex
from fewword.search.dense import DenseIndex, floats, largest

HEAD = 100  # The z-scores are taken over the top this many of each retriever, so they are alike in any collection.
WEIGHTS = np.array([1.0, 0.8, 0.4]) / 2.2  # of the encoder, BM25 and the topics
NEIGHBOURS = 5
FROM_NEIGHBOURS = 0.5
DOUBT = 0.25  # Added to the sum of the neighbours' weights, which shrinks the mean of distant ones towards zero.
FEEDBACK_PASSAGES = 3  # feedback passages
FEEDBACK_WEIGHT = 0.6


class Ranked(NamedTuple):
    rows: np.ndarray  # of passages, the best first
    scores: np.ndarray


def by_bm25(scores: np.ndarray, depth: int, allowed: np.ndarray | None = None) -> Ranked:
    rows = np.flatnonzero(scores > 0)
    rows = rows if allowed is None else rows[allowed[rows]]
    rows = rows[largest(scores[rows], depth)]
    return Ranked(rows, scores[rows])


def by_vectors(dense: DenseIndex, vector: np.ndarray, depth: int) -> Ranked:
    rows = dense.nearest(vector, depth)
    return Ranked(rows, dense.cosines(vector, rows))


def _standardised(scores: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Z-scores of each column, by the mean and standard deviation of the `head` rows."""
    return (scores - scores[head].mean(axis=0)) / (scores[head].std(axis=0) + 1e-3)


def _from_neighbours(scores: np.ndarray, likeness: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Score smoothing: each passage's nearest neighbours in the head, averaged with their cosines cubed as weights."""
    to_others = likeness.clip(0)
    to_others[head, np.arange(len(head))] = 0
    nearest = np.argsort(-to_others, axis=1)[:, :NEIGHBOURS]
    weights = np.take_along_axis(to_others, nearest, axis=1) ** 3
    return (weights * scores[head][nearest]).sum(axis=1) / (weights.sum(axis=1) + DOUBT)


def _relevance_feedback(scores: np.ndarray, likeness: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Pseudo-relevance feedback: each passage's similarity to the top few, which are weighted by a softmax."""
    leaders = largest(scores[head], FEEDBACK_PASSAGES)
    weights = np.exp(scores[head][leaders] - scores[head].max())
    return _standardised(likeness[:, leaders] @ weights, head)


def fused(
    dense: DenseIndex,
    keywords: KeywordIndex,
    vector: np.ndarray,
    stems: list[int],
    allowed: np.ndarray | None,
    depth: int,
) -> Ranked:
    """A passage's score does not depend on `depth`."""
    bm25 = keywords.bm25(stems)
    lists = [by_bm25(bm25, depth, allowed).rows]
    if vector.any():  # A GRU encoder has no vector for a query without words.
        lists.append(dense.nearest(vector, depth, allowed))
    rows = np.unique(np.concatenate(lists))
    if not len(rows):
        return Ranked(rows, np.zeros(0))
    head = np.flatnonzero(np.isin(rows, np.concatenate([each[:HEAD] for each in lists])))
    vectors = floats(dense.vectors[rows])
    topics = floats(keywords.passage_topics[rows])
    scores = _standardised(np.column_stack([vectors @ vector, bm25[rows], topics @ keywords.topics(stems)]), head)
    scores = scores @ WEIGHTS
    # numpy's own threads would go on spinning after this product, and hold up the encoder's at the next query.
    both = torch.from_numpy(np.hstack([vectors, topics]))
    likeness = (both @ both[head].T / 2).numpy()
    scores += FROM_NEIGHBOURS * _from_neighbours(scores, likeness, head)
    scores += FEEDBACK_WEIGHT * _relevance_feedback(scores, likeness, head)
    order = np.argsort(-scores, kind="stable")
    return Ranked(rows[order], scores[order])
