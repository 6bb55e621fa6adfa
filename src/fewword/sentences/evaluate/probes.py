"""Logistic regression on frozen features, for many folds and penalties at once.

Nested ten-fold cross-validation needs 55 fits for each penalty. Here they share each pass over the features, which
takes seconds where one scikit-learn fit after another takes many minutes.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

PENALTIES = (0.03, 0.3, 3.0, 30.0)  # on half the squared weights, for rows of about unit length
MOST_ROUNDS, TOLERANCE = 100, 3e-3
NAIVE_BAYES_SCALE = 0.25


@dataclass
class Design:
    """Dense features, turned so that they are uncorrelated, and sparse ones. The last dense column is the constant."""

    dense: Tensor
    rare: Any = None  # a sparse matrix
    naive_bayes: bool = False  # whether each fit scales the sparse features by its own log-count ratios

    @classmethod
    def of(cls, features: Any) -> "Design":
        """Each dense feature is standardised; no label is used."""
        if sparse.issparse(features):
            return cls(torch.ones(features.shape[0], 1), sparse.csr_matrix(features, dtype=np.float32))
        rows = torch.as_tensor(features, dtype=torch.float32)
        rows = (rows - rows.mean(0)) / (rows.std(0) + 1e-9) / rows.shape[1] ** 0.5
        turned = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors
        return cls(torch.nn.functional.pad(turned, (0, 1), value=1.0))


def _times(matrix: Any, values: Tensor) -> Tensor:
    flat = values.flatten(1)
    product = torch.from_numpy(matrix @ flat.numpy()) if sparse.issparse(matrix) else matrix @ flat
    return product.unflatten(1, values.shape[1:])


def _chances(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


def fit_many(design: Design, targets: np.ndarray, used: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Fit m learns from the rows `used[:, m]`. targets: (rows, classes) chances, or (rows, 1) for two classes.

    Returns each fit's chances for every row: (rows, fits, classes). The method is preconditioned conjugate gradients.
    """
    wanted, mask = (torch.tensor(array, dtype=torch.float32) for array in (targets[:, None], used[..., None]))
    penalty = torch.tensor(penalties, dtype=torch.float32)[None, :, None]
    free = torch.nn.functional.pad(torch.ones(design.dense.shape[1] - 1), (0, 1), value=1e-6)[:, None, None]
    blocks = [
        (design.dense, torch.ones(1), free * penalty, design.dense.square().sum(0))
    ]  # features, scale, penalty, size
    if design.rare is not None:
        scale = torch.ones(1)
        if design.naive_bayes:
            yes, no = (_times(design.rare.T, mask * side) + 1 for side in (wanted, 1 - wanted))
            scale = NAIVE_BAYES_SCALE * ((yes / yes.sum(0)).log() - (no / no.sum(0)).log())
        blocks.append((design.rare, scale, penalty, torch.from_numpy(np.asarray(design.rare.power(2).sum(0))[0])))
    ease = [1 / (0.1 * size[:, None, None] * scale**2 + cost) for _, scale, cost, size in blocks]
    weights = [torch.zeros(len(size), used.shape[1], targets.shape[1]) for *_, size in blocks]
    logits = torch.zeros(len(targets), *weights[0].shape[1:])
    ways, slopes, before, first = weights, weights, torch.ones(1), None

    def dot(left: list[Tensor], right: list[Tensor]) -> Tensor:
        return torch.stack([(a * b).sum((0, 2), keepdim=True) for a, b in zip(left, right, strict=True)]).sum(0)

    for _ in range(MOST_ROUNDS):
        errors, old = (_chances(logits) - wanted) * mask, slopes
        slopes = [
            _times(x.T, errors) * scale + cost * w for (x, scale, cost, _), w in zip(blocks, weights, strict=True)
        ]
        eased = [slope * factor for slope, factor in zip(slopes, ease, strict=True)]
        size = dot(slopes, eased)
        first = size if first is None else first
        if (size <= TOLERANCE**2 * first).all():
            break
        keep, before = ((size - dot(old, eased)) / (before + 1e-30)).clamp(min=0), size
        ways = [keep * way - down for way, down in zip(ways, eased, strict=True)]
        change = torch.stack([_times(x, way * scale) for (x, scale, *_), way in zip(blocks, ways, strict=True)]).sum(0)
        costs = [cost * way for (_, _, cost, _), way in zip(blocks, ways, strict=True)]
        pull, stiffness, masked, step = dot(costs, weights), dot(costs, ways), change * mask, torch.zeros_like(size)
        for _ in range(2):  # Newton's method along the way
            chances = _chances(logits + step * change)
            moved = chances * masked
            bend = dot([moved], [masked]) - moved.sum(2, keepdim=True).square().sum(0, keepdim=True)
            step = step - (dot([chances - wanted], [masked]) + pull + step * stiffness) / (bend + stiffness + 1e-30)
        weights, logits = [w + step * way for w, way in zip(weights, ways, strict=True)], logits + step * change
    return _chances(logits).numpy()


def as_targets(classes: np.ndarray) -> np.ndarray:
    return classes[:, None] if classes.max() < 2 else np.eye(classes.max() + 1)[classes]


def as_classes(chances: np.ndarray) -> np.ndarray:
    return (chances[..., 0] > 0.5).astype(np.int64) if chances.shape[-1] == 1 else chances.argmax(axis=-1)


def folds_of(classes: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """Each row's fold, with every class spread evenly."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    return np.argsort(order) % folds


def nested_cross_validation(design: Design, classes: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Each row's predicted class. A fold's penalty is chosen by cross-validation over the other folds."""
    count = fold.max() + 1
    left_out = np.array(list(combinations_with_replacement(range(count), 2)))
    used = np.repeat((fold[:, None, None] != left_out).all(axis=2), len(PENALTIES), axis=1)
    chances = fit_many(design, as_targets(classes), used, np.tile(PENALTIES, len(left_out)))
    said = as_classes(chances).reshape(len(classes), len(left_out), len(PENALTIES))
    fit_without, rows, predicted = np.zeros((count, count), np.int64), np.arange(len(classes)), np.zeros_like(classes)
    fit_without[left_out[:, 0], left_out[:, 1]] = fit_without[left_out[:, 1], left_out[:, 0]] = np.arange(len(left_out))
    for outer in range(count):
        guesses, inner = said[rows, fit_without[outer, fold]], fold != outer
        predicted[~inner] = guesses[~inner, (guesses[inner] == classes[inner, None]).sum(axis=0).argmax()]
    return predicted
