"""A sentence's whole meaning: a logistic regression on its mean state, which adds to the evidence of its words."""

import numpy as np
import torch
from torch import Tensor

PENALTY = 12.0  # L2, for each row. It is strong, since the words' evidence counts too.
TOKENS_A_STEP = 8_192
SHORT = 8  # tokens. The mean of so few states is noisy, and counts half.


def _means(states: Tensor, offsets: np.ndarray) -> np.ndarray:
    lengths = torch.from_numpy(np.diff(offsets))
    sums = torch.zeros(len(lengths), states.shape[1])
    owners = torch.repeat_interleave(lengths)
    for some, part in zip(owners.split(TOKENS_A_STEP), states.split(TOKENS_A_STEP), strict=True):
        sums.index_add_(0, some, part.float())
    return (sums / lengths[:, None]).numpy()


def fit_meaning(states: Tensor, offsets: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(width + 1, labels): the weights, and last a bias that gives the average text nothing."""
    from sklearn.linear_model import LogisticRegression

    means = _means(states, offsets)
    centre, deviations = means.mean(axis=0), means.std(axis=0) + 1e-4
    weights = np.zeros((means.shape[1], targets.shape[1]), np.float32)
    for label, column in enumerate(targets.T):
        known = ~np.isnan(column)
        if len(set(column[known])) == 2:
            fitted = LogisticRegression(C=1 / (PENALTY * known.sum())).fit(
                ((means - centre) / deviations)[known], column[known]
            )
            weights[:, label] = fitted.coef_[0] / deviations
    return np.vstack([weights, -centre @ weights])


def meaning_logits(meaning: np.ndarray, states: Tensor, pieces: np.ndarray) -> np.ndarray:
    """(pieces, labels)."""
    lengths = np.diff(pieces)[:, None]
    return (_means(states, pieces) @ meaning[:-1] + meaning[-1]) * lengths / (lengths + SHORT)
