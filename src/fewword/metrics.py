"""Scores (F1, average precision, reciprocal rank, nDCG) and their bootstrap confidence intervals."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

RESAMPLES = 2_000
NDCG = "ndcg@10"
SEARCH_MEASURES = {NDCG: "nDCG@10", "recall@10": "R@10", "recall@100": "R@100"}
Clusters = Sequence[str] | np.ndarray | None  # Items with the same value are resampled together.


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.3f} [{self.low:+.3f}, {self.high:+.3f}]"


def short_of_a_gain(lead: Interval) -> str:
    """What to call a lead whose interval does not lie above zero."""
    return "a clear loss" if lead.high < 0 else "no clear gain"


def resampled(statistic: Callable[[np.ndarray], np.ndarray], items: int, clusters: Clusters = None) -> Interval:
    """The percentile bootstrap, over items or over whole clusters of them.

    `statistic` is given (samples, items), how often each item is drawn, and gives a value for each sample.
    """
    cluster = np.arange(items) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    count = cluster.max() + 1
    rng = np.random.default_rng(0)
    draws = (rng.multinomial(count, np.full(count, 1 / count), 100)[:, cluster] for _ in range(RESAMPLES // 100))
    low, high = np.percentile(np.concatenate([statistic(weights) for weights in draws]), [2.5, 97.5])
    return Interval(float(statistic(np.ones((1, items), np.int64))[0]), float(low), float(high))


def bootstrap(
    items: np.ndarray,
    statistic: Callable[[np.ndarray], np.ndarray] = lambda means: means[..., 0],
    clusters: Clusters = None,
) -> Interval:
    """The interval of the mean of `items`, or of a statistic of the means of its columns."""
    columns = np.asarray(items, np.float64).reshape(len(items), -1)
    return resampled(lambda drawn: statistic(drawn @ columns / drawn.sum(axis=1, keepdims=True)), len(items), clusters)


def paired_difference(ours: np.ndarray, theirs: np.ndarray, clusters: Clusters = None) -> Interval:
    """The mean of `ours` less that of `theirs`, scored on the same items."""
    return bootstrap(np.asarray(ours) - np.asarray(theirs), clusters=clusters)


def f1_of_counts(counts: np.ndarray) -> np.ndarray:
    """From (…, 3): the counts of true positives, predicted positives and gold positives."""
    right, marked, gold = np.moveaxis(counts, -1, 0)
    return 2 * right / np.maximum(marked + gold, 1e-12)


def f1(marked: np.ndarray, gold: np.ndarray) -> float:
    return float(f1_of_counts(np.array([np.sum(marked & gold), marked.sum(), gold.sum()])))


def f1_difference(ours: np.ndarray, theirs: np.ndarray, clusters: Clusters = None) -> Interval:
    """Both are (items, 3), as `f1_of_counts` takes them."""
    both = np.hstack([ours, theirs])
    return bootstrap(both, lambda means: f1_of_counts(means[..., :3]) - f1_of_counts(means[..., 3:]), clusters)


def ranks_of(true: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rank of each row's `true` score, which is among its `scores`. Tied scores share the middle of their ranks."""
    better = (scores > true[:, None]).sum(axis=1, dtype=np.int32)
    tied = (scores == true[:, None]).sum(axis=1, dtype=np.int32)
    return better + (tied + 1) / 2


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis, leaving out NaN. It is zero where either side is constant."""
    from scipy.stats import rankdata  # It is slow to import, and loading a model should not wait for it.

    def standard_ranks(values: np.ndarray) -> np.ndarray:
        ranks = rankdata(values, axis=-1, nan_policy="omit" if np.isnan(values).any() else "propagate")
        centred = np.nan_to_num(ranks - np.nanmean(ranks, axis=-1, keepdims=True))
        return centred / np.linalg.norm(centred, axis=-1, keepdims=True).clip(1e-12)

    return (standard_ranks(first) * standard_ranks(second)).sum(axis=-1)


def resampled_spearman(first: np.ndarray, second: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """`spearman` for each of the samples that `resampled` draws."""
    items = np.repeat(np.tile(np.arange(len(first)), len(drawn)), drawn.ravel()).reshape(drawn.shape)
    return spearman(first[items], second[items])


def search_scores(found: Sequence[Sequence[str]], grades: Sequence[Mapping[str, float]]) -> pl.DataFrame:
    """trec_eval's measures: a row for each query, from its ranked documents and its relevant ones."""
    import ir_measures

    run = {str(query): {name: -float(rank) for rank, name in enumerate(own)} for query, own in enumerate(found)}
    # trec_eval takes whole grades, and no measure depends on their scale.
    qrels = {str(query): {name: ceil(100 * grade) for name, grade in own.items()} for query, own in enumerate(grades)}
    names = {ir_measures.parse_measure(measure): name for name, measure in SEARCH_MEASURES.items()}
    scores = {name: np.zeros(len(found)) for name in SEARCH_MEASURES}
    for score in ir_measures.pytrec_eval.iter_calc(list(names), qrels, run):
        scores[names[score.measure]][int(score.query_id)] = score.value
    return pl.DataFrame(scores)


def average_precisions(scores: np.ndarray, gold: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """One for each text (`owners` numbers them) that has a gold item. Tied items take the last of their ranks."""
    rank = pl.col("score").rank("max", descending=True).over("owner")
    frame = pl.DataFrame({"score": scores, "gold": gold, "owner": owners}).with_columns(rank=rank).filter("gold")
    precisions = frame.select("owner", precision=rank / pl.col("rank"))
    return precisions.group_by("owner").mean().sort("owner")["precision"].to_numpy()


def average_precision(scores: np.ndarray, gold: np.ndarray) -> float:
    return float(average_precisions(scores, gold, np.zeros(len(gold), np.int64)).sum())


def mean_average_precision(scores: np.ndarray, gold: np.ndarray) -> float:
    """Both are (texts, labels), and the mean is over the labels."""
    return float(np.mean(list(map(average_precision, scores.T, gold.T))))


def _weighted_average_precisions(scores: np.ndarray, gold: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One for each row of `weights`, which says how often each item is drawn."""
    order = np.argsort(-scores, kind="stable")
    last_of_tie = np.searchsorted(-scores[order], -scores[order][gold[order]], side="right") - 1
    drawn = weights[:, order]
    right = drawn * gold[order]
    precisions = right.cumsum(axis=1)[:, last_of_tie] / np.maximum(drawn.cumsum(axis=1)[:, last_of_tie], 1)
    return (precisions * right[:, gold[order]]).sum(axis=1) / np.maximum(right.sum(axis=1), 1)


def average_precision_difference(
    ours: np.ndarray, theirs: np.ndarray, gold: np.ndarray, clusters: Clusters
) -> Interval:
    """All are (texts, labels). The difference in the mean over the labels."""

    def mean_over_labels(scores: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        by_label = [_weighted_average_precisions(*columns, drawn) for columns in zip(scores.T, gold.T, strict=True)]
        return np.mean(by_label, axis=0)

    return resampled(lambda drawn: mean_over_labels(ours, drawn) - mean_over_labels(theirs, drawn), len(gold), clusters)


def token_metrics(scores: np.ndarray, gold: np.ndarray, owners: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
    marked = scores > threshold
    right = np.sum(marked & gold)
    by_text = average_precisions(scores, gold, owners)
    return {
        "precision": float(right / max(marked.sum(), 1)),
        "recall": float(right / max(gold.sum(), 1)),
        "f1": f1(marked, gold),
        "map": float(by_text.mean()) if len(by_text) else 0.0,
    }


def best_threshold(scores: np.ndarray, gold: np.ndarray) -> float:
    """The threshold with the highest F1 on these tokens, midway between the scores on either side of it."""
    levels, level = np.unique(-scores, return_inverse=True)
    half_f1 = np.cumsum(np.bincount(level, gold)) / (np.cumsum(np.bincount(level)) + gold.sum())
    best = half_f1.argmax()
    return float(-np.append(levels, 0)[best : best + 2].mean())
