"""The linear baselines: the mean of the context vectors, weighted or not, and à la carte's map of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from fewword.settings import Settings
from fewword.training.linear_models import ridge
from fewword.vectors.neighbours import ranks
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes, places
from fewword.words.data.episodes import FEW_HELD_OUT, TrainingData

WINDOW = 12
FREQUENT = 100  # tuned à la carte is fitted on words seen this often, where there are enough of them
RARITIES = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
DISTANCES = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
RIDGES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


class Weighting(Settings):
    """A context word of frequency p, d places away, weighs rarity / (rarity + p) / d ** distance (SIF weighting)."""

    rarity: float | None = None
    distance: float = 0.0
    centred: bool = False  # average unit vectors less the vocabulary's mean, not the vectors as they are


WEIGHTED = Weighting(rarity=1e-3, distance=0.5, centred=True)


@dataclass
class Additive:
    """The mean context vector, times `transform` if there is one (Khodak et al. 2018)."""

    vectors: Vectors
    counts: np.ndarray  # of each row, in the training text
    weighting: Weighting
    transform: np.ndarray | None = None
    skipped: np.ndarray | None = None  # rows that weigh nothing
    window = WINDOW

    @cached_property
    def _table(self) -> torch.Tensor:
        if self.weighting.centred:
            return torch.from_numpy(self.vectors.directions - self.vectors.mean_direction)
        return torch.tensor(self.vectors.matrix)

    @property
    def row_weights(self) -> np.ndarray:
        rarity = self.weighting.rarity
        by_row = np.ones(len(self.counts)) if rarity is None else rarity / (rarity + self.counts / self.counts.sum())
        if self.skipped is not None:
            by_row[self.skipped] = 1e-6  # not zero, so that a context of these alone still has a mean
        return by_row.astype(np.float32)

    def token_weights(self, windows: np.ndarray) -> np.ndarray:
        by_place = np.abs(places(windows.shape[1] // 2)) ** -float(self.weighting.distance)
        return self.row_weights[windows.clip(0)] * by_place.astype(np.float32) * (windows >= 0)

    def _means(self, episodes: Episodes) -> np.ndarray:
        context, place = np.nonzero(episodes.windows >= 0)
        rows = episodes.windows[context, place].astype(np.int64)
        weights = self.token_weights(episodes.windows)[context, place]
        starts = torch.from_numpy(np.searchsorted(context, episodes.offsets[:-1]))
        sums = embedding_bag(
            torch.from_numpy(rows), self._table, starts, mode="sum", per_sample_weights=torch.from_numpy(weights)
        )
        if self.weighting.centred:
            return unit(sums.numpy())
        return sums.numpy() / np.bincount(episodes.owners[context], weights, len(episodes)).clip(1e-12)[:, None]

    def predict(self, episodes: Episodes) -> np.ndarray:
        means = np.concatenate([self._means(piece) for piece in episodes.pieces(100_000)])
        return (means if self.transform is None else means @ self.transform).astype(np.float32)


def _examples(data: TrainingData, min_count: int, most: int) -> tuple[Episodes, np.ndarray]:
    """Up to `most` contexts for each training word that is frequent enough, and the rows of its true vector."""
    table, occurrences, _ = data.training_words(min_count)
    drawn = occurrences.at_most(most, seed=0)
    pieces = np.array_split(drawn.positions, len(drawn.positions) // 100_000 + 1)
    windows = np.concatenate([data.text.windows(piece, WINDOW) for piece in pieces])
    return Episodes(table["word"].to_list(), windows, drawn.offsets), table["row"].to_numpy()


def _regress(means: np.ndarray, truth: np.ndarray, strength: float) -> np.ndarray:
    """Ridge regression that shrinks towards a multiple of the identity, so a small corpus falls back on the mean."""
    energy = np.square(means, dtype=np.float64).sum() + 1e-12
    prior = np.eye(means.shape[1]) * np.sum(means * truth, dtype=np.float64) / energy
    return ridge(means, truth, strength * energy / means.shape[1], prior).astype(np.float32)


def fit_a_la_carte(data: TrainingData) -> Additive:
    """As published: one linear map from the plain mean of each training word's contexts."""
    plain = Additive(data.vectors, data.text.row_counts, Weighting())
    episodes, rows = _examples(data, 0, most=200)
    return replace(plain, transform=_regress(plain.predict(episodes), data.vectors.matrix[rows], 1e-5))


def fit_tuned_a_la_carte(data: TrainingData, search: bool = True) -> Additive:
    """The baseline to beat: a map from the weighted mean, with nothing left along the vocabulary's mean.

    The rarity weight, the distance weight and the ridge are each chosen by MRR on the dev words. Without
    `search`, only the ridge is.
    """
    vectors = data.vectors
    dev = data.held_out("dev")
    counts = np.sort(data.training_words().table["count"].to_numpy())[::-1]
    frequent = min(FREQUENT, counts[min(10 * vectors.dimensions, len(counts) - 1)])
    mean = vectors.mean_direction
    off_mean = np.eye(len(mean), dtype=np.float32) - np.outer(unit(mean), unit(mean))

    def fits(weighting: Weighting, examples: tuple[Episodes, np.ndarray], strengths: Iterable[float]) -> list[Additive]:
        episodes, rows = examples
        additive = Additive(vectors, data.text.row_counts, weighting)
        means = additive.predict(episodes)
        truth = vectors.directions[rows] - mean
        return [replace(additive, transform=_regress(means, truth, strength) @ off_mean) for strength in strengths]

    def score(fit: Additive) -> float:
        return float((1 / ranks(fit.predict(dev.episodes(4, WINDOW)), dev.rows, vectors)).mean())

    if len(dev) < FEW_HELD_OUT:
        return fits(WEIGHTED, _examples(data, frequent, most=500), [0.1])[0]
    if not search:
        return max(fits(WEIGHTED, _examples(data, frequent, most=500), RIDGES), key=score)
    few = _examples(data, frequent, most=40)
    strength = RIDGES[np.argmax([score(fit) for fit in fits(WEIGHTED, few, RIDGES)])]
    weighting = WEIGHTED
    for name, values in (("distance", DISTANCES), ("rarity", RARITIES), ("distance", DISTANCES)):
        candidates = (fits(weighting.model_copy(update={name: value}), few, [strength])[0] for value in values)
        weighting = max(candidates, key=score).weighting
    return max(fits(weighting, _examples(data, frequent, most=500), RIDGES), key=score)
