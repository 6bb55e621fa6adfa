"""What a word means to each group of a table: a vector a group, with intervals and a permutation test.

Every vector comes from the same number of contexts and without spelling, so a small group is no noisier than a
large one, and nothing but the contexts can tell the groups apart.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.stats import gamma

from fewword.settings import Settings
from fewword.vectors.word_vectors import unit

FEWEST_UNITS = 5  # rows or clusters; a group with fewer cannot be resampled
QUICK_RESAMPLES = 99


class CompareSettings(Settings):
    max_contexts: int = Field(default=1_000, ge=1)
    resamples: int = Field(default=999, ge=19)
    seed: int = Field(default=0, ge=0)


@dataclass
class Uses:
    """One word's contexts. A *unit* is what is resampled whole: a row, or a cluster of rows."""

    vectors: np.ndarray  # (contexts, dimensions): the word's vector from each context alone
    groups: np.ndarray  # (contexts,) numbered from zero
    units: np.ndarray  # (contexts,)


def draw_equally(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of as many contexts from each group as the smallest has, up to `most`: (groups, n)."""
    sizes = np.bincount(groups)
    order = np.argsort(groups + rng.random(len(groups)))
    return order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(min(sizes.min(), most))]


class UnitSums:
    """The drawn contexts, summed by unit and group. The permutation test and the bootstrap move these sums whole."""

    def __init__(self, uses: Uses, drawn: np.ndarray) -> None:
        keys, part = np.unique(np.column_stack([uses.units[drawn], uses.groups[drawn]]), axis=0, return_inverse=True)
        self.sums = np.zeros((len(keys), uses.vectors.shape[1]), np.float32)
        np.add.at(self.sums, part.ravel(), uses.vectors[drawn])
        self.units = np.unique(keys[:, 0], return_inverse=True)[1]
        self.groups = keys[:, 1]

    def shuffled(self, times: int, rng: np.random.Generator) -> np.ndarray:
        """Group labels permuted under the null hypothesis: (times, parts).

        A unit that lies in one group swaps labels with other such units. One that spans groups, such as a speaker
        over several years, has its labels shuffled within itself.
        """
        stratum = np.where(np.bincount(self.units)[self.units] > 1, self.units + 1, 0)
        labels = np.empty((times, len(stratum)), np.int64)
        labels[:, np.argsort(stratum, kind="stable")] = self.groups[np.argsort(stratum + rng.random(labels.shape))]
        return labels

    def reweighted(self, times: int, rng: np.random.Generator) -> np.ndarray:
        """The Bayesian bootstrap's weight for each part's unit. Unlike drawing units, it never empties a group."""
        return rng.exponential(size=(times, self.units.max() + 1))[:, self.units]

    def totals(self, labels: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Each group's vector, for each row of labels or weights: (times, groups, dimensions)."""
        labels, weights = np.broadcast_arrays(np.atleast_2d(labels), weights)
        times, parts = labels.shape
        groups = self.groups.max() + 1
        rows = (labels + groups * np.arange(times)[:, None]).ravel()
        columns = np.tile(np.arange(parts), times)
        members = csr_array((weights.ravel().astype(np.float32), (rows, columns)), shape=(times * groups, parts))
        return (members @ self.sums).reshape(times, groups, -1)


def _distances(totals: np.ndarray) -> np.ndarray:
    """The cosine distance of each pair of groups: (…, groups, dimensions) to (…, pairs)."""
    first, second = np.triu_indices(totals.shape[-2], 1)
    directions = unit(totals)
    return 1 - (directions @ directions.swapaxes(-1, -2))[..., first, second]


def interval_around(estimate: np.ndarray, resampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 95% percentile interval, shifted so that its median is the estimate: resampling biases cosines downwards."""
    low, middle, high = np.percentile(resampled, [2.5, 50, 97.5], axis=0)
    return estimate + low - middle, estimate + high - middle


def judge_distance(distance: Any, resampled: np.ndarray, shuffled: np.ndarray, rivals: np.ndarray) -> dict[str, Any]:
    """The distance, debiased by the mean of `shuffled`, with its interval. `rivals` is the null for the p-value."""
    excess = distance - shuffled.mean()
    low, high = interval_around(excess, resampled)
    p_value = (1 + (rivals >= distance - 1e-6).sum()) / (1 + len(rivals))
    figures = {"distance": distance, "by_chance": shuffled.mean(), "excess": excess, "low": low, "high": high}
    return {name: float(value) for name, value in (figures | {"p_value": p_value}).items()}


@dataclass
class Comparison:
    drawn: np.ndarray  # (groups, n)
    means: np.ndarray  # (groups, dimensions), at any length
    resampled: np.ndarray  # (resamples, groups, dimensions)
    overall: dict[str, float]
    pairs: list[dict[str, Any]]


def compare_groups(uses: Uses, settings: CompareSettings) -> Comparison:
    """All the groups together, by their mean distance; then each pair.

    A pair is tested against the largest distance of each permutation (max-T), which controls the family-wise error.
    """
    rng = np.random.default_rng(settings.seed)
    drawn = draw_equally(uses.groups, settings.max_contexts, rng)
    parts = UnitSums(uses, drawn.ravel())
    blocks = np.diff([*range(0, settings.resamples, 100), settings.resamples])
    means = parts.totals(parts.groups)[0]
    resampled = np.concatenate([parts.totals(parts.groups, parts.reweighted(size, rng)) for size in blocks])
    shuffled = np.concatenate([_distances(parts.totals(parts.shuffled(size, rng))) for size in blocks])
    distances = _distances(means)
    resampled_distances = _distances(resampled)
    farthest = shuffled.max(axis=1)
    overall = judge_distance(
        distances.mean(), resampled_distances.mean(axis=1), shuffled.mean(axis=1), shuffled.mean(axis=1)
    )
    pairs = [
        {
            "groups": pair,
            **judge_distance(distances[number], resampled_distances[:, number], shuffled[:, number], farthest),
        }
        for number, pair in enumerate(combinations(range(len(drawn)), 2))
    ]
    return Comparison(drawn, means, resampled, overall, pairs)


def quick_test(uses: Uses, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """The groups' vectors, and their mean distance beside chance. Every group must have as many contexts.

    A gamma distribution is fitted to the permutations, so that a p-value can be smaller than one over their number.
    """
    parts = UnitSums(uses, np.arange(len(uses.groups)))
    means = parts.totals(parts.groups)[0]
    shuffled = _distances(parts.totals(parts.shuffled(QUICK_RESAMPLES, np.random.default_rng(seed)))).mean(axis=1)
    distance = float(_distances(means).mean())
    mean, variance = float(shuffled.mean()), float(shuffled.var())
    p_value = gamma.sf(distance, mean**2 / variance, scale=variance / mean) if min(mean, variance) > 1e-12 else 1.0
    return means, {"distance": distance, "by_chance": mean, "p": float(p_value)}
