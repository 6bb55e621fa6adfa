"""Confidence: the probability that a word's true vector would be among the ten nearest to the prediction.

A ridge regression, fitted on many training words, predicts the reciprocal rank from features (*signals*). A logistic
regression, fitted on held-out words, then calibrates that into a probability (Platt scaling).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from fewword.training.linear_models import ridge
from fewword.vectors.neighbours import NEIGHBOURS
from fewword.vectors.word_vectors import unit
from fewword.words.data.contexts import Episodes
from fewword.words.model.a_la_carte import Additive

CROWD = 100  # nearest neighbours from which the local density is measured
SIGNALS = 14
PAIRS = np.triu_indices(SIGNALS)


def signals(
    predicted: np.ndarray, episodes: Episodes, crowd: tuple[np.ndarray, np.ndarray], linear: Additive
) -> np.ndarray:
    """(words, SIGNALS + dimensions), from contexts alone. `crowd` has the rows and cosines of the nearest words."""
    vectors = linear.vectors
    mean = vectors.mean_direction
    guess = unit(predicted)
    log_counts = np.log1p(linear.counts)
    crowd_rows, closeness = crowd
    near_rows = crowd_rows[:, :NEIGHBOURS]
    near_mean = embedding_bag(torch.tensor(near_rows), torch.from_numpy(vectors.directions)).numpy()
    crowd_mean = embedding_bag(torch.tensor(crowd_rows), torch.from_numpy(vectors.directions)).numpy()

    def sum_by_word(by_token: np.ndarray) -> np.ndarray:
        return np.bincount(episodes.owners, by_token.sum(axis=1), len(episodes)) + 1e-9

    token_weights = linear.token_weights(episodes.windows)
    weight = sum_by_word(token_weights)
    columns = [
        np.log(episodes.counts),
        np.log(np.linalg.norm(predicted, axis=1) + 1e-9),  # contexts that agree add up to a long vector
        (guess * unit(linear.predict(episodes))).sum(axis=1),  # whether the linear baseline agrees
        np.log(weight / episodes.counts),  # how much each context says
        sum_by_word(token_weights * log_counts[episodes.windows.clip(0)]) / weight,  # how common its words are
        guess @ mean,
        closeness[:, 0],
        closeness[:, near_rows.shape[1] - 1],
        closeness[:, -1],
        np.linalg.norm(near_mean, axis=1),
        near_mean @ mean,
        np.linalg.norm(crowd_mean - mean, axis=1),
        (unit(crowd_mean - mean) * guess).sum(axis=1),
        log_counts[near_rows].mean(axis=1),
    ]
    return np.column_stack([*columns, guess])


@dataclass
class Calibration:
    ranges: np.ndarray  # (4, SIGNALS): minimum, maximum, mean and standard deviation, for clipping and scaling
    forecast: np.ndarray  # the ridge regression's weights
    chance: np.ndarray  # (2, 3): the logistic regression's, without spelling and with it

    @classmethod
    def blank(cls, dimensions: int) -> Self:
        return cls(np.ones((4, SIGNALS)), np.zeros(SIGNALS + len(PAIRS[0]) + dimensions), np.zeros((2, 3)))

    def _terms(self, features: np.ndarray) -> np.ndarray:
        """The ridge regression's inputs: the standardised signals, their pairwise products, and the prediction."""
        low, high, centre, spread = self.ranges
        scaled = (features[:, :SIGNALS].clip(low, high) - centre) / spread
        guess = features[:, SIGNALS:]
        return np.hstack([5 * scaled, scaled[:, PAIRS[0]] * scaled[:, PAIRS[1]], guess * guess.shape[1] ** 0.5])

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        """The logistic regression's inputs: the ridge forecast, standardised log K, and a constant."""
        terms = self._terms(features)
        return np.column_stack([terms @ self.forecast, terms[:, 0] / 5, np.ones(len(terms))])

    def fit_forecast(self, features: np.ndarray, ranks: np.ndarray) -> None:
        scalars = features[:, :SIGNALS]
        self.ranges = np.stack(
            [scalars.min(axis=0), scalars.max(axis=0), scalars.mean(axis=0), scalars.std(axis=0) + 1e-3]
        )
        terms = self._terms(features)
        weights = ridge(terms - terms.mean(axis=0), 1 / ranks, penalty=3_000)
        self.forecast = weights / ((terms @ weights).std() + 1e-9)

    def fit_chance(self, features: np.ndarray, ranks: np.ndarray, spelling: bool) -> None:
        """Pseudo-counts of one hit and nine misses keep the fit defined, and modest, with few words or none."""
        from sklearn.linear_model import LogisticRegression

        inputs = np.vstack([self._inputs(features)[:, :2], np.zeros((10, 2))])
        fit = LogisticRegression().fit(inputs, np.append(ranks <= NEIGHBOURS, np.arange(10) == 0))
        self.chance[int(spelling)] = [*fit.coef_[0], *fit.intercept_]

    def confidence(self, features: np.ndarray, spelling: bool) -> np.ndarray:
        return torch.from_numpy(self._inputs(features) @ self.chance[int(spelling)]).sigmoid().numpy()
