"""Hybrid search: a weighted sum of dense, BM25 and LSA z-scores, with k-NN smoothing and pseudo-relevance feedback."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewword.search.bm25 import KeywordIndex
from fewword.search.dense import DenseIndex, floats, largest
from fewword.search.mixture import Mixture

HEAD = 100  # The z-scores are taken over the top this many of each retriever, so they are alike in any collection.
NEIGHBOURS = 5
DOUBT = 0.25  # Added to the sum of the neighbours' weights, which shrinks the mean of distant ones towards zero.
FEEDBACK_PASSAGES = 3


class Ranked(NamedTuple):
    rows: np.ndarray  # of passages, the best first
    scores: np.ndarray


def by_bm25(scores: np.ndarray, depth: int, allowed: np.ndarray | None = None) -> Ranked:
    rows = np.flatnonzero(scores > 0)
    rows = rows if allowed is None else rows[allowed[rows]]
    rows = rows[largest(scores[rows], depth)]
    return Ranked(rows, scores[rows])


def by_vectors(dense: DenseIndex, vector: np.ndarray, depth: int, allowed: np.ndarray | None = None) -> Ranked:
    rows = dense.nearest(vector, depth, allowed)
    return Ranked(rows, dense.cosines(vector, rows))


def _standardised(scores: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Z-scores of each column, by the mean and standard deviation of the `head` rows."""
    return (scores - scores[head].mean(axis=0)) / (scores[head].std(axis=0) + 1e-3)


class Wording(NamedTuple):
    """A query as it was typed, or with a glossary's other form of one of its terms."""

    vector: np.ndarray
    keys: np.ndarray
    has_phrase: Callable[[np.ndarray], np.ndarray]  # whether each of these passages has its words side by side

    def scores(self, keywords: KeywordIndex, rows: np.ndarray, vectors: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """(passages, 3): by the encoder, by the topics, and for having all the keys and the phrase."""
        exactness = keywords.completeness(self.keys, rows)
        exactness[exactness == 1] += self.has_phrase(rows[exactness == 1])
        return np.column_stack([vectors @ self.vector, topics @ keywords.topics(self.keys), exactness])


class Query(NamedTuple):
    typed: Wording
    bm25: np.ndarray  # of every passage
    reworded: list[tuple[Wording, np.ndarray]]  # each with the passages that use its form


@dataclass
class Candidates:
    """The passages that the encoder or BM25 ranks high for one query."""

    keys: int  # how many the query has
    rows: np.ndarray
    head: np.ndarray  # the places of the best among them
    scores: np.ndarray  # (passages, 3): by the encoder, BM25 and the topics
    exactness: np.ndarray
    vectors: np.ndarray  # the encoder's and the topics', side by side

    @classmethod
    def of(
        cls, dense: DenseIndex, keywords: KeywordIndex, query: Query, allowed: np.ndarray | None, depth: int
    ) -> Self:
        """A passage's score does not depend on `depth`."""
        lists = [by_bm25(query.bm25, depth, allowed).rows]
        if query.typed.vector.any():  # A GRU encoder has no vector for a query without words.
            lists.append(dense.nearest(query.typed.vector, depth, allowed))
        rows = np.unique(np.concatenate(lists))
        head = np.flatnonzero(np.isin(rows, np.concatenate([each[:HEAD] for each in lists])))
        vectors = floats(dense.vectors[rows])
        topics = floats(keywords.passage_topics[rows])
        best = query.typed.scores(keywords, rows, vectors, topics)
        for wording, users in query.reworded:
            own = np.isin(rows, users)
            best[own] = np.maximum(best[own], wording.scores(keywords, rows[own], vectors[own], topics[own]))
        cosines, topical, exactness = best.T
        scores = np.column_stack([cosines, query.bm25[rows], topical])
        return cls(len(query.typed.keys), rows, head, scores, exactness, np.hstack([vectors, topics]))

    @cached_property
    def _likeness(self) -> np.ndarray:
        """Of each passage to each of the head."""
        return self.vectors @ self.vectors[self.head].T / 2

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Each passage's nearest in the head, and their weights: their cosines, cubed."""
        to_others = self._likeness.clip(0)
        to_others[self.head, np.arange(len(self.head))] = 0
        nearest = np.argsort(-to_others, axis=1)[:, :NEIGHBOURS]
        weights = np.take_along_axis(to_others, nearest, axis=1) ** 3
        return self.head[nearest], weights / (weights.sum(axis=1, keepdims=True) + DOUBT)

    def _relevance_feedback(self, scores: np.ndarray) -> np.ndarray:
        """Each passage's similarity to the top few, which are weighted by a softmax."""
        leaders = largest(scores[self.head], FEEDBACK_PASSAGES)
        weights = np.exp(scores[self.head][leaders] - scores[self.head].max())
        return _standardised(self._likeness[:, leaders] @ weights, self.head)

    def ranked(self, mixture: Mixture) -> Ranked:
        if not len(self.rows):
            return Ranked(self.rows, np.zeros(0))
        weights = np.array([1, mixture.of_keywords(self.keys), mixture.topics])
        scores = _standardised(self.scores, self.head) @ weights / weights.sum()
        if mixture.neighbours:
            nearest, shares = self._neighbours
            scores += mixture.neighbours * (shares * scores[nearest]).sum(axis=1)
        if mixture.feedback:
            scores += mixture.feedback * self._relevance_feedback(scores)
        scores += mixture.exact * self.exactness
        order = np.argsort(-scores, kind="stable")
        return Ranked(self.rows[order], scores[order])
