"""Embedding regression, as conText does it: a word's vectors from single contexts, on a table's columns.

A term's coefficient is a vector: how the word's meaning moves with that term while the others are held fixed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewword.words.compare.statistics import CompareSettings, Uses, judge_distance


@dataclass
class Coefficient:
    vector: np.ndarray  # in units of the length of the word's mean vector
    resampled: np.ndarray  # (resamples, dimensions)
    test: dict[str, float]


def _unit_sums(units: np.ndarray) -> csr_array:
    """A matrix that adds up the rows of each unit."""
    numbers = np.unique(units, return_inverse=True)[1]
    return csr_array((np.ones(len(units)), (numbers, np.arange(len(units)))))


def _residuals(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - design @ np.linalg.lstsq(design, values)[0]


def _unit_shares(weights: np.ndarray, design: np.ndarray, vectors: np.ndarray, sums: csr_array) -> np.ndarray:
    """What each unit's residuals add to a coefficient. A fit hides part of a unit's own noise, which is put back."""
    basis = np.linalg.qr(design).Q
    leverage = np.square(sums @ basis).sum(axis=1) / sums.sum(axis=1)
    shares = sums @ (weights[:, None] * _residuals(design, vectors))
    return (shares / np.sqrt(1 - leverage.clip(max=0.9))[:, None]).astype(np.float32)


def _distance(coefficients: np.ndarray) -> np.ndarray:
    """Half the squared length, which for a small move is the cosine distance that it spans."""
    return np.square(coefficients).sum(axis=-1) / 2


def regress(uses: Uses, terms: np.ndarray, settings: CompareSettings) -> list[Coefficient]:
    """`terms` has a row for each context and a column for each term; no column follows from the others.

    Chance is measured by a wild bootstrap: each unit's residuals change sign at random, as a whole.
    """
    vectors = uses.vectors / np.linalg.norm(uses.vectors.mean(axis=0))
    design = np.column_stack([terms, np.ones(len(terms))])
    sums = _unit_sums(uses.units)
    rng = np.random.default_rng(settings.seed)
    signs = rng.choice(np.array([-1, 1], np.float32), (settings.resamples, sums.shape[0]))
    coefficients = []
    for column in range(terms.shape[1]):
        others = np.delete(design, column, axis=1)
        own_part = _residuals(others, design[:, column])
        weights = own_part / (own_part @ own_part)
        vector = weights @ vectors
        without_effect = _distance(signs @ _unit_shares(weights, others, vectors, sums))
        noise = signs @ _unit_shares(weights, design, vectors, sums)
        test = judge_distance(_distance(vector), _distance(vector + noise), _distance(noise), without_effect)
        coefficients.append(Coefficient(vector, vector + noise, test))
    return coefficients
