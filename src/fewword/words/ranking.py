"""Predicted vectors against the whole vocabulary: ranks, cosines and neighbours."""

from collections.abc import Iterator

import numpy as np
import torch

from fewword.formats.vectors import Vectors, unit

NEIGHBOURS = 10
BLOCK_CELLS = 1 << 23


def _similarities(queries: np.ndarray, vectors: Vectors) -> Iterator[tuple[slice, torch.Tensor]]:
    directions, step = torch.from_numpy(vectors.directions), max(64, BLOCK_CELLS // len(vectors))
    for start in range(0, max(len(queries), 1), step):
        block = slice(start, start + step)
        yield block, torch.from_numpy(unit(queries[block]).astype(np.float32)) @ directions.T


def ranks(predicted: np.ndarray, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    """The place of each true vector among all, by cosine with the prediction. A tie counts against it."""
    truth = torch.tensor(rows)[:, None]
    blocks = _similarities(predicted, vectors)
    return np.concatenate(
        [np.count_nonzero((cosines >= cosines.gather(1, truth[block])).numpy(), axis=1) for block, cosines in blocks]
    )


def cosines(predicted: np.ndarray, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    return (unit(predicted) * vectors.directions[rows]).sum(axis=-1)


def nearest(
    queries: np.ndarray, vectors: Vectors, without: np.ndarray | None = None, top: int = NEIGHBOURS
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and cosines of each query's nearest words, leaving out its row in `without` (-1 for none)."""
    found = []
    for block, similarity in _similarities(queries, vectors):
        if without is not None:
            known = np.flatnonzero(without[block] >= 0)
            similarity[known, without[block][known]] = -2
        found.append(similarity.topk(min(top, len(vectors) - 1)))
    return torch.cat([best.indices for best in found]).numpy(), torch.cat([best.values for best in found]).numpy()


def nearest_words(queries: np.ndarray, vectors: Vectors, without: np.ndarray | None = None) -> list[list[str]]:
    return [[vectors.words[row] for row in rows] for rows in nearest(queries, vectors, without)[0]]


class Neighbourhoods:
    """The true neighbours of some words. Judges whether a prediction would sit among them in the vector file."""

    def __init__(self, rows: np.ndarray, vectors: Vectors) -> None:
        self._rows, self._vectors = rows, vectors
        self._true = nearest(vectors.matrix[rows], vectors, rows)[0]  # (words, 10)
        distinct, number = np.unique(self._true, return_inverse=True)
        theirs, closeness = nearest(vectors.matrix[distinct], vectors, distinct, NEIGHBOURS + 1)
        theirs, closeness = theirs[number], closeness[number]  # (words, 10, 11)
        # The cosine needed to enter each neighbour's own ten nearest, once the word itself is taken out.
        listed = (theirs[..., :-1] == rows[:, None, None]).any(axis=-1)
        self._entry = np.where(listed, closeness[..., -1], closeness[..., -2])

    def overlap(self, predicted: np.ndarray) -> np.ndarray:
        """The share of each prediction's ten nearest words that are among the true ten."""
        found = nearest(predicted, self._vectors, self._rows)[0]
        return (found[:, :, None] == self._true[:, None, :]).any(axis=-1).mean(axis=-1)

    def found(self, predicted: np.ndarray) -> np.ndarray:
        """The share of the true ten that would have the prediction among their own ten nearest."""
        return (cosines(predicted[:, None], self._true, self._vectors) > self._entry).mean(axis=-1)
