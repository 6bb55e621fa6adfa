"""Confidence: the chance that a word's true vector would be among the ten nearest to the prediction.

It has two stages. A ridge regression, fitted on many training words, turns signals into a forecast of the
reciprocal rank. A logistic regression, fitted on held-out words, turns the forecast into an honest chance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from fewword.vectors.neighbours import NEIGHBOURS, nearest
from fewword.vectors.word_vectors import unit
from fewword.words.data.contexts import Episodes
from fewword.words.model.linear import Additive

CROWD = 100  # nearest words whose layout says how easily the word is mistaken for another
SIGNALS = 14
PAIRS = np.triu_indices(SIGNALS)


def signals(predicted: np.ndarray, episodes: Episodes, own_rows: np.ndarray, linear: Additive) -> np.ndarray:
    """(words, SIGNALS + dimensions), from contexts alone. The word's own vector, which a new word lacks, is unused."""
    vectors, guess, shots = linear.vectors, unit(predicted), episodes.counts
    mean, weights = vectors.mean_direction, linear.token_weights(episodes.windows)
    rows, closeness = nearest(predicted, vectors, own_rows, CROWD)
    near = rows[:, :NEIGHBOURS]
    group, crowd = (
        embedding_bag(torch.tensor(some), torch.from_numpy(vectors.directions)).numpy() for some in (near, rows)
    )
    weight, frequency = (
        np.bincount(episodes.owners, each.sum(axis=1), len(episodes)) + 1e-9
        for each in (weights, weights * np.log1p(linear.counts)[episodes.windows.clip(0)])
    )
    columns = [
        np.log(shots),
        np.log(np.linalg.norm(predicted, axis=1) + 1e-9),  # contexts that agree add up to a long vector
        (guess * unit(linear.predict(episodes))).sum(axis=1),
        np.log(weight / shots),  # how much the contexts say, and how common their words are
        frequency / weight,
        guess @ mean,
        closeness[:, 0],
        closeness[:, near.shape[1] - 1],
        closeness[:, -1],
        np.linalg.norm(group, axis=1),
        group @ mean,
        np.linalg.norm(crowd - mean, axis=1),
        (unit(crowd - mean) * guess).sum(axis=1),
        np.log1p(linear.counts)[near].mean(axis=1),
    ]
    return np.column_stack([*columns, guess])


@dataclass
class Calibration:
    ranges: np.ndarray  # (4, SIGNALS): lowest, highest, centre and spread. Nothing is extrapolated.
    forecast: np.ndarray  # the first stage's weights
    chance: np.ndarray  # (2, 3): the second stage's, without spelling and with it

    @classmethod
    def blank(cls, dimensions: int) -> Self:
        return cls(np.ones((4, SIGNALS)), np.zeros(SIGNALS + len(PAIRS[0]) + dimensions), np.zeros((2, 3)))

    def _terms(self, features: np.ndarray) -> np.ndarray:
        low, high, centre, spread = self.ranges
        scaled, guess = (features[:, :SIGNALS].clip(low, high) - centre) / spread, features[:, SIGNALS:]
        return np.hstack([5 * scaled, scaled[:, PAIRS[0]] * scaled[:, PAIRS[1]], guess * guess.shape[1] ** 0.5])

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        terms = self._terms(features)
        return np.column_stack([terms @ self.forecast, terms[:, 0] / 5, np.ones(len(terms))])

    def fit_forecast(self, features: np.ndarray, ranks: np.ndarray) -> None:
        from sklearn.linear_model import Ridge

        scalars = features[:, :SIGNALS]
        self.ranges = np.stack(
            [scalars.min(axis=0), scalars.max(axis=0), scalars.mean(axis=0), scalars.std(axis=0) + 1e-3]
        )
        terms = self._terms(features)
        weights = Ridge(alpha=3_000).fit(terms, 1 / ranks).coef_
        self.forecast = weights / ((terms @ weights).std() + 1e-9)

    def fit_chance(self, features: np.ndarray, ranks: np.ndarray, spelling: bool) -> None:
        """One made-up hit and nine misses keep the fit defined, and modest, when there are few words or none."""
        from sklearn.linear_model import LogisticRegression

        inputs = np.vstack([self._inputs(features)[:, :2], np.zeros((10, 2))])
        fit = LogisticRegression().fit(inputs, np.append(ranks <= NEIGHBOURS, np.arange(10) == 0))
        self.chance[int(spelling)] = [*fit.coef_[0], *fit.intercept_]

    def confidence(self, features: np.ndarray, spelling: bool) -> np.ndarray:
        return torch.from_numpy(self._inputs(features) @ self.chance[int(spelling)]).sigmoid().numpy()
