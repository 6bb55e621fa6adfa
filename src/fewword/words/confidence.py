"""Confidence: the chance that a word's true vector would be among the ten nearest to the prediction."""

import numpy as np
from scipy.special import expit

from fewword.formats.vectors import Vectors, unit
from fewword.words.ranking import NEIGHBOURS

SIGNALS = 7


def signals(
    predicted: np.ndarray,
    linear: np.ndarray,
    shots: np.ndarray,
    near: tuple[np.ndarray, np.ndarray],
    vectors: Vectors,
) -> np.ndarray:
    """What confidence is read from. `near` must leave out the word's own vector, which a new word does not have."""
    rows, closeness = near
    return np.column_stack(
        [
            np.log(shots),
            np.log(np.linalg.norm(predicted, axis=1) + 1e-9),  # contexts that agree add up to a long vector
            (unit(predicted) * unit(linear)).sum(axis=1),
            closeness[:, 0],
            closeness[:, -1],
            np.linalg.norm(vectors.directions[rows].mean(axis=1), axis=1),  # do the neighbours form one group?
            np.log1p(rows).mean(axis=1),  # vector files list frequent words first
        ]
    )


def fit_calibration(features: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Logistic regression on held-out words: a row each for the low bounds, the high bounds and the weights.

    One made-up hit and nine misses keep the fit defined, and modest, when there are few words or none.
    """
    from sklearn.linear_model import LogisticRegression

    known = features if len(features) else np.zeros((1, SIGNALS))
    centre, spread = known.mean(axis=0), known.std(axis=0) + 1e-3
    inputs = np.vstack([(features - centre) / spread, np.zeros((10, SIGNALS))])
    fit = LogisticRegression(max_iter=1000).fit(inputs, np.append(ranks <= NEIGHBOURS, np.arange(10) == 0))
    weights = fit.coef_[0] / spread
    return np.array(
        [[*known.min(axis=0), 1], [*known.max(axis=0), 1], [*weights, fit.intercept_[0] - weights @ centre]]
    )


def confidence(features: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Signals are held to the range seen in calibration, so nothing is extrapolated."""
    low, high, weights = calibration
    return expit(np.column_stack([features, np.ones(len(features))]).clip(low, high) @ weights)
