"""Ridge regression, and logistic regression on frozen features for many folds and penalties at once.

Nested ten-fold cross-validation needs 55 fits for each penalty. Here they share each pass over the features, which
takes seconds where one scikit-learn fit after another takes many minutes.
"""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

PENALTIES = (0.03, 0.3, 3.0, 30.0)  # L2, on half the squared weights, for rows of about unit length
MOST_ROUNDS = 100
TOLERANCE = 3e-3
NAIVE_BAYES_SCALE = 0.25


def ridge(inputs: np.ndarray, outputs: np.ndarray, penalty: float, prior: np.ndarray | float = 0.0) -> np.ndarray:
    """The weights W that minimise |inputs @ W − outputs|² + penalty × |W − prior|²."""
    inputs = inputs.astype(np.float64)
    return np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ outputs + penalty * prior)


class FeatureMatrix(NamedTuple):
    """Dense features, decorrelated by PCA, and sparse ones. The last dense column is the intercept."""

    dense: Tensor
    sparse_part: sparse.csr_matrix  # may have no columns
    naive_bayes: bool = False  # whether each fit scales the sparse features by its own log-count ratios

    @classmethod
    def of(cls, features: Any) -> "FeatureMatrix":
        """Each dense feature is standardised; no label is used."""
        if sparse.issparse(features):
            return cls(torch.ones(features.shape[0], 1), sparse.csr_matrix(features, dtype=np.float32))
        rows = torch.as_tensor(features, dtype=torch.float32)
        rows = (rows - rows.mean(0)) / (rows.std(0) + 1e-9) / rows.shape[1] ** 0.5
        turned = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors
        return cls(functional.pad(turned, (0, 1), value=1.0), sparse.csr_matrix((len(rows), 0), dtype=np.float32))


def _times(matrix: Any, values: Tensor) -> Tensor:
    flat = values.flatten(1)
    product = torch.from_numpy(matrix @ flat.numpy()) if sparse.issparse(matrix) else matrix @ flat
    return product.unflatten(1, values.shape[1:])


def _chances(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    """(1, fits, 1): each fit's own dot product."""
    return (left * right).sum((0, 2), keepdim=True)


def _sparse_scale(features: FeatureMatrix, targets: Tensor, mask: Tensor) -> Tensor:
    """What each fit multiplies each sparse feature by: one, or the log-count ratio of Wang & Manning (2012)."""
    if not features.naive_bayes:
        return torch.ones(1)
    in_positive = _times(features.sparse_part.T, mask * targets) + 1
    in_negative = _times(features.sparse_part.T, mask * (1 - targets)) + 1
    return NAIVE_BAYES_SCALE * ((in_positive / in_positive.sum(0)).log() - (in_negative / in_negative.sum(0)).log())


def fit_many(features: FeatureMatrix, targets: np.ndarray, used: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Fit m learns from the rows `used[:, m]`. targets: (rows, classes) probabilities, or (rows, 1) for two classes.

    Returns probabilities, (rows, fits, classes). The method is preconditioned nonlinear conjugate gradients.
    """
    dense, sparse_part, _ = features
    wanted = torch.tensor(targets[:, None], dtype=torch.float32)
    mask = torch.tensor(used[..., None], dtype=torch.float32)
    scale = _sparse_scale(features, wanted, mask)
    width = dense.shape[1]
    # Whatever has the shape of the weights is (features, fits, classes), with the dense features first.
    penalty = torch.tensor(penalties, dtype=torch.float32)[None, :, None].repeat(width + sparse_part.shape[1], 1, 1)
    penalty[width - 1] *= 1e-6  # the intercept is almost unpenalised
    curvature = penalty.clone()  # the preconditioner: a rough diagonal of the Hessian
    curvature[:width] += 0.1 * dense.square().sum(0)[:, None, None]
    curvature[width:] += 0.1 * torch.from_numpy(np.asarray(sparse_part.power(2).sum(0))).view(-1, 1, 1) * scale**2
    weights = torch.zeros(len(penalty), len(penalties), targets.shape[1])
    logits = torch.zeros(len(targets), *weights.shape[1:])
    direction = torch.zeros_like(weights)
    old_gradient = torch.zeros_like(weights)
    sizes: list[Tensor] = []  # the gradient's squared preconditioned norm, in each round
    for _ in range(MOST_ROUNDS):
        errors = (_chances(logits) - wanted) * mask
        gradient = torch.cat([_times(dense.T, errors), _times(sparse_part.T, errors) * scale])
        gradient.addcmul_(penalty, weights)
        descent = gradient / curvature
        sizes.append(_dot(gradient, descent))
        if (sizes[-1] <= TOLERANCE**2 * sizes[0]).all():
            break
        if len(sizes) > 1:  # the Polak-Ribière update
            direction *= ((sizes[-1] - _dot(old_gradient, descent)) / (sizes[-2] + 1e-30)).clamp(min=0)
        direction -= descent
        old_gradient = gradient
        change = _times(dense, direction[:width]) + _times(sparse_part, direction[width:] * scale)  # of the logits
        used_change = change * mask
        penalty_slope = _dot(penalty * direction, weights)
        penalty_bend = _dot(penalty * direction, direction)
        step = torch.zeros_like(penalty_slope)
        for _ in range(2):  # a line search by Newton's method
            chances = _chances(logits + step * change)
            moved = chances * used_change
            slope = _dot(chances - wanted, used_change) + penalty_slope + step * penalty_bend
            bend = _dot(moved, used_change) - moved.sum(2, keepdim=True).square().sum(0, keepdim=True) + penalty_bend
            step -= slope / (bend + 1e-30)
        weights.addcmul_(step, direction)
        logits.addcmul_(step, change)
    return _chances(logits).numpy()


def fit_every_penalty(features: FeatureMatrix, targets: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`fit_many` for each column of `used` with each of PENALTIES: (rows, columns, penalties, classes)."""
    chances = fit_many(features, targets, np.repeat(used, len(PENALTIES), axis=1), np.tile(PENALTIES, used.shape[1]))
    return chances.reshape(*used.shape, len(PENALTIES), -1)


def as_targets(classes: np.ndarray) -> np.ndarray:
    return classes[:, None] if classes.max() < 2 else np.eye(classes.max() + 1)[classes]


def as_classes(chances: np.ndarray) -> np.ndarray:
    return (chances[..., 0] > 0.5).astype(np.int64) if chances.shape[-1] == 1 else chances.argmax(axis=-1)


def folds_of(classes: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """Each row's fold, stratified by class."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    return np.argsort(order) % folds


def nested_cross_validation(features: FeatureMatrix, classes: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Each row's predicted class. A fold's penalty is chosen by cross-validation over the other folds."""
    folds = fold.max() + 1
    left_out = np.array(list(combinations_with_replacement(range(folds), 2)))  # each fit lacks one fold or two
    used = (fold[:, None, None] != left_out).all(axis=2)
    all_guesses = as_classes(fit_every_penalty(features, as_targets(classes), used))
    predicted = np.zeros_like(classes)
    for outer in range(folds):
        fits = np.flatnonzero((left_out == outer).any(axis=1))  # fits[f] saw neither this fold nor fold f
        guesses = all_guesses[np.arange(len(classes)), fits[fold]]  # (rows, penalties)
        inner = fold != outer
        best_penalty = (guesses[inner] == classes[inner, None]).sum(axis=0).argmax()
        predicted[~inner] = guesses[~inner, best_penalty]
    return predicted
