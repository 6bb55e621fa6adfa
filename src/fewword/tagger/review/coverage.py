"""The order in which rows are worth giving a class: first those that stand for many doubtful others."""

import numpy as np

from fewword.tagger.classes.kernel import kernel
from fewword.tagger.classes.predictor import ClassPredictor

MOST_ROWS = 6_000  # The first rows are chosen among a sample of this many.
PICKS = 400
NEIGHBOURS = 40
SURE_ROWS = 0.3  # the weight of a row that the model is sure of, against one more for a doubtful row


def covering_order(predictor: ClassPredictor, vectors: np.ndarray) -> np.ndarray:
    """Greedy facility location, beside the rows that it has learned from. The rest follow, the least sure first."""
    sample = np.arange(0, len(vectors), 1 + len(vectors) // MOST_ROWS)
    confidence = predictor.decide(vectors).confidence
    placed = predictor.model.placed(vectors[sample])
    likeness = kernel(placed @ placed.T)
    nearest = np.argpartition(likeness, -min(NEIGHBOURS, len(sample)), axis=1)[:, -NEIGHBOURS:]
    likeness = np.take_along_axis(likeness, nearest, axis=1)
    known = predictor.known
    labelled = predictor.model.placed(known.vectors[known.names :])
    covered = kernel((placed @ labelled.T).max(axis=1, initial=0))
    weights = (SURE_ROWS + 1 - confidence[sample])[nearest]
    picks = []
    for _ in range(min(PICKS, len(sample))):
        gains = (weights * (likeness - covered[nearest]).clip(0)).sum(axis=1)
        if gains.max() <= 0:
            break
        picks.append(int(gains.argmax()))
        covered[nearest[picks[-1]]] = np.maximum(covered[nearest[picks[-1]]], likeness[picks[-1]])
    rest = np.argsort(confidence, kind="stable")
    return np.concatenate([sample[picks], rest[~np.isin(rest, sample[picks])]])
