"""A conditional logit model: the chance that each candidate is a word's meaning, or that none of them is."""

from collections.abc import Mapping

import polars as pl

Weights = Mapping[str, float]  # by the name of a feature's column
QUESTION = "question"  # The candidates for one word share a value in this column.


def logit(weights: Weights) -> pl.Expr:
    """The log of a candidate's odds against there being no right candidate."""
    return pl.sum_horizontal(pl.col(name).cast(pl.Float64) * weight for name, weight in weights.items())


def chance(logits: pl.Expr) -> pl.Expr:
    odds = logits.clip(-50, 50).exp()
    return odds / (1 + odds.sum().over(QUESTION))


def best_of_each(candidates: pl.DataFrame, by: str = "confidence", most: int = 1) -> pl.DataFrame:
    ranked = candidates.sort(QUESTION, by, "means", descending=[False, True, False])
    return ranked.filter(pl.int_range(pl.len()).over(QUESTION) < most)
