"""The weights with which a search mixes its methods, as they follow from a collection."""

from typing import Any

import polars as pl

from fewword.settings import Settings

KEYWORDS = 0.1
PER_KEY = 0.05
MOST_KEYS = 16
EXACT = 1.5
TOPICAL = {"topics": 0.2, "neighbours": 0.3, "feedback": 0.3}
TOPICAL_LENGTH = 1_000  # Passages of so many characters get those weights in full.


class Mixture(Settings):
    """The encoder's weight is one."""

    keywords: float
    per_key: float  # BM25 gets this much more for each key of the query, since a few keys are weak evidence.
    topics: float
    neighbours: float
    feedback: float
    exact: float  # for having all of the query's keys, and again for having them as a phrase
    is_tuned: bool = False  # on judged queries

    def of_keywords(self, keys: int) -> float:
        return self.keywords + self.per_key * min(keys, MOST_KEYS)


def mixture_with(keyword_scale: float, topical_scale: float) -> Mixture:
    topical: dict[str, Any] = {name: weight * topical_scale for name, weight in TOPICAL.items()}
    return Mixture(keywords=KEYWORDS * keyword_scale, per_key=PER_KEY * keyword_scale, exact=EXACT, **topical)


def topical_share(passages: pl.Series) -> float:
    """Long passages that are alike tend to answer the same queries. Short ones are often rivals, as in an FAQ."""
    return min(passages.str.len_chars().to_frame().median().item() / TOPICAL_LENGTH, 1)


def mixture_for(passages: pl.Series) -> Mixture:
    return mixture_with(1, topical_share(passages))
