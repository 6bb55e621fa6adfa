"""Precision, recall, F1 and mean average precision, for one label."""

import numpy as np
import polars as pl

from fewword.tagger.predictor import THRESHOLD


def precision_recall_f1(marked: np.ndarray, gold: np.ndarray) -> tuple[float, float, float]:
    right = int((marked & gold).sum())
    return right / max(marked.sum(), 1), right / max(gold.sum(), 1), 2 * right / max(marked.sum() + gold.sum(), 1)


def average_precisions(scores: np.ndarray, gold: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """One for each owner that has a gold item, in their order. Items that tie all take the last of their ranks."""
    rank = pl.col("score").rank("max", descending=True).over("owner")
    frame = pl.DataFrame({"score": scores, "gold": gold, "owner": owners}).with_columns(rank=rank).filter("gold")
    precisions = frame.select("owner", precision=rank / pl.col("rank"))
    return precisions.group_by("owner").mean().sort("owner")["precision"].to_numpy()


def average_precision(scores: np.ndarray, gold: np.ndarray) -> float:
    return float(average_precisions(scores, gold, np.zeros(len(gold), np.int64)).sum())


def token_metrics(
    scores: np.ndarray, gold: np.ndarray, owners: np.ndarray, threshold: float = THRESHOLD
) -> dict[str, float]:
    each = average_precisions(scores, gold, owners)
    values = (*precision_recall_f1(scores > threshold, gold), each.mean() if len(each) else 0.0)
    return dict(zip(("precision", "recall", "f1", "map"), map(float, values), strict=True))


def best_threshold(scores: np.ndarray, gold: np.ndarray) -> float:
    """The one with the highest F1 on these tokens, midway between the last score taken and the first left."""
    levels, level = np.unique(-scores, return_inverse=True)
    f1 = np.cumsum(np.bincount(level, gold)) / (np.cumsum(np.bincount(level)) + gold.sum())
    return float(-np.append(levels, 0)[f1.argmax() : f1.argmax() + 2].mean())
