"""Whether written vectors behave as trained words do: listed by their true neighbours, and by no others."""

from dataclasses import dataclass

import numpy as np

from fewword.vectors.neighbours import NEIGHBOURS, among, nearest
from fewword.vectors.word_vectors import Vectors

MOST_COSINES = 3_000_000_000  # Beyond this, an even sample of the known words does the searching.


@dataclass
class Findings:
    """Each array has an entry for each hidden word. A *pair* is a known word that lists it among its ten nearest."""

    true_pairs: np.ndarray
    written_pairs: np.ndarray
    shared_pairs: np.ndarray
    overlap: np.ndarray  # The share of its ten nearest that are among the true ten.
    new_neighbours: np.ndarray  # The share of its ten nearest that are hidden words too.

    @property
    def counts(self) -> np.ndarray:
        return np.column_stack([self.true_pairs, self.written_pairs, self.shared_pairs]).astype(float)

    def summary(self) -> dict[str, float]:
        true, written, shared = self.counts.sum(axis=0).tolist()
        return {
            "precision": shared / max(written, 1),
            "recall": shared / max(true, 1),
            "f1": 2 * shared / max(true + written, 1),
            "overlap": float(self.overlap.mean()),
            "new_neighbours": float(self.new_neighbours.mean()),
            "most_lists": int(self.written_pairs.max()),
        }


def pair_f1(mean_counts: np.ndarray) -> np.ndarray:
    """F1 from the mean of `Findings.counts` over some words."""
    true, written, shared = np.moveaxis(mean_counts, -1, 0)
    return 2 * shared / np.maximum(true + written, 1e-12)


class HiddenWords:
    """Some words of a vocabulary, taken out of it. Judges the file that guesses for all of them would make."""

    def __init__(self, rows: np.ndarray, vectors: Vectors) -> None:
        self._rows = rows
        self._vectors = vectors
        known_rows = np.setdiff1d(np.arange(len(vectors)), rows)
        known = Vectors([vectors.words[row] for row in known_rows], vectors.directions[known_rows])
        searchers = np.arange(0, len(known), len(known) ** 2 // MOST_COSINES + 1)
        self._searchers = known.matrix[searchers]
        self._rivals = nearest(self._searchers, known, searchers)[1]  # (searchers, 10)
        self.reach = np.full(len(known), np.nan, np.float32)  # The cosine of each known word's tenth nearest.
        self.reach[searchers] = self._rivals[:, -1]
        self._true_pairs = self._pairs(vectors.matrix[rows])
        self._true_neighbours = nearest(vectors.matrix[rows], vectors, rows)[0]

    def _pairs(self, written: np.ndarray) -> np.ndarray:
        """One number for each pair. Its remainder by the number of hidden words says which hidden word it holds."""
        padded = np.vstack([written, written[:1] * 0])  # `nearest` always leaves room for one word to be left out.
        hidden, closeness = nearest(self._searchers, Vectors([""] * len(padded), padded))
        entry = np.sort(np.hstack([self._rivals, closeness]), axis=1)[:, -NEIGHBOURS:][:, :1]
        searcher, place = np.nonzero((closeness >= entry) & (hidden < len(written)))
        return searcher * len(written) + hidden[searcher, place]

    def findings(self, written: np.ndarray) -> Findings:
        words = len(written)
        pairs = self._pairs(written)
        shared = np.intersect1d(pairs, self._true_pairs)
        matrix = np.array(self._vectors.matrix)
        matrix[self._rows] = written
        neighbours = nearest(written, Vectors(self._vectors.words, matrix), self._rows)[0]
        return Findings(
            true_pairs=np.bincount(self._true_pairs % words, minlength=words),
            written_pairs=np.bincount(pairs % words, minlength=words),
            shared_pairs=np.bincount(shared % words, minlength=words),
            overlap=among(neighbours, self._true_neighbours).mean(axis=1),
            new_neighbours=np.isin(neighbours, self._rows).mean(axis=1),
        )
