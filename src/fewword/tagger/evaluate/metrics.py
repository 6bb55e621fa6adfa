"""Precision, recall, F1 and mean average precision, for one label."""

import numpy as np
import polars as pl

from fewword.tagger.predictor import THRESHOLD
from fewword.training.statistics import RESAMPLES, Interval


def f1(marked: np.ndarray, gold: np.ndarray) -> float:
    return float(2 * np.sum(marked & gold) / max(marked.sum() + gold.sum(), 1))


def average_precisions(scores: np.ndarray, gold: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """One for each owner that has a gold item, in their order. Items that tie all take the last of their ranks."""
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


def average_precision_gain(ours: np.ndarray, theirs: np.ndarray, gold: np.ndarray, clusters: np.ndarray) -> Interval:
    """All (texts, labels). The difference in the mean over the labels, with its paired bootstrap interval."""
    distinct, cluster = np.unique(clusters, return_inverse=True)
    rng = np.random.default_rng(0)

    def gains(weights: np.ndarray) -> np.ndarray:
        by_label = [
            _weighted_average_precisions(first, wanted, weights) - _weighted_average_precisions(second, wanted, weights)
            for first, second, wanted in zip(ours.T, theirs.T, gold.T, strict=True)
        ]
        return np.mean(by_label, axis=0)

    size = len(distinct)
    draws = (rng.multinomial(size, np.full(size, 1 / size), 100)[:, cluster] for _ in range(RESAMPLES // 100))
    low, high = np.percentile(np.concatenate([gains(weights) for weights in draws]), [2.5, 97.5])
    return Interval(float(gains(np.ones((1, len(cluster))))[0]), float(low), float(high))


def token_metrics(
    scores: np.ndarray, gold: np.ndarray, owners: np.ndarray, threshold: float = THRESHOLD
) -> dict[str, float]:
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
    """The one with the highest F1 on these tokens, midway between the last score taken and the first left."""
    levels, level = np.unique(-scores, return_inverse=True)
    half_f1 = np.cumsum(np.bincount(level, gold)) / (np.cumsum(np.bincount(level)) + gold.sum())
    best = half_f1.argmax()
    return float(-np.append(levels, 0)[best : best + 2].mean())
