"""Paired intervals: the one way in which two methods are compared."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2_000


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.3f} [{self.low:+.3f}, {self.high:+.3f}]"


def bootstrap(
    items: np.ndarray,
    statistic: Callable[[np.ndarray], np.ndarray] = lambda means: means[..., 0],
    clusters: Sequence[str] | np.ndarray | None = None,
    seed: int = 0,
) -> Interval:
    """Resample the rows of `items`, or whole clusters of them. `statistic` maps column means to the estimate."""
    items = np.asarray(items, np.float64).reshape(len(items), -1)
    cluster = np.arange(len(items)) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    sizes = np.bincount(cluster)
    sums = np.zeros((len(sizes), items.shape[1]))
    np.add.at(sums, cluster, items)
    times_drawn = np.random.default_rng(seed).multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    resampled_means = times_drawn @ sums / (times_drawn @ sizes)[:, None]
    low, high = np.percentile(statistic(resampled_means), [2.5, 97.5])
    return Interval(float(statistic(items.mean(axis=0))), float(low), float(high))


def paired_difference(
    ours: np.ndarray, theirs: np.ndarray, clusters: Sequence[str] | np.ndarray | None = None
) -> Interval:
    """The mean of `ours` less that of `theirs`, scored on the same items."""
    return bootstrap(np.asarray(ours) - np.asarray(theirs), clusters=clusters)
