"""Fits the conditional logit models of the glossary, by maximum likelihood with a ridge penalty."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.optimize import minimize

from fewword.glossary.choice import QUESTION

PENALTY = 0.5


def fitted(candidates: pl.DataFrame, features: Iterable[str]) -> dict[str, float]:
    """`is_right` marks the right candidates. A question may have several, or none."""
    names = list(features)
    values = candidates.select(names).cast(pl.Float64).to_numpy()
    question = candidates[QUESTION].rank("dense").to_numpy().astype(np.int64) - 1
    is_right = candidates["is_right"].to_numpy()
    has_none = np.bincount(question, is_right) == 0

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp((values @ weights).clip(-50, 50))
        every = 1 + np.bincount(question, odds)
        right = has_none + np.bincount(question, odds * is_right)
        gradient = (odds / every[question] - odds * is_right / right[question]) @ values
        return np.log(every / right).sum() + PENALTY * weights @ weights / 2, gradient + PENALTY * weights

    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B")
    return {name: round(float(weight), 1) for name, weight in zip(names, best.x, strict=True)}
