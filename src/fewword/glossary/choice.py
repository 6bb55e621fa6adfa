"""A conditional logit model: the chance that each candidate is a word's meaning, or that none of them is."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import special

Weights = Mapping[str, float]  # by the name of a feature's column
QUESTION = "question"  # The candidates for one word share a value in this column.
PRIOR_QUESTIONS = 20
LARGEST_SHIFT = 2.0


def logit(weights: Weights) -> pl.Expr:
    """The log of a candidate's odds against there being no right candidate."""
    return pl.sum_horizontal(pl.col(name).cast(pl.Float64) * weight for name, weight in weights.items())


def chance(logits: pl.Expr) -> pl.Expr:
    odds = logits.clip(-50, 50).exp()
    return odds / (1 + odds.sum().over(QUESTION))


def best_of_each(candidates: pl.DataFrame, by: str = "confidence", most: int = 1) -> pl.DataFrame:
    ranked = candidates.sort(QUESTION, by, "means", descending=[False, True, False])
    return ranked.filter(pl.int_range(pl.len()).over(QUESTION) < most)


def prior_shift(candidates: pl.DataFrame, weights: Weights, usual_share: float) -> float:
    """What to add to every logit if fewer questions have an answer than where the weights were fitted.

    Edited text has far fewer variants than tweets, for example. EM estimates the share (Saerens et al. 2002).
    """
    odds = candidates.group_by(QUESTION).agg(odds=logit(weights).exp().sum())["odds"].sort().to_numpy()
    shift = 0.0
    for _ in range(50):
        shifted = odds * np.exp(shift)
        share = ((shifted / (1 + shifted)).sum() + PRIOR_QUESTIONS * usual_share) / (len(odds) + PRIOR_QUESTIONS)
        shift = float(np.clip(special.logit(share) - special.logit(usual_share), -LARGEST_SHIFT, 0))
    return shift
