"""The frozen-encoder suite of Kiros et al. (2015): linear models on sentence features, for nine public tasks."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewword.datasets.benchmarks import DEV, TEST, TRAIN, Task, read_tasks
from fewword.sentences.evaluate.baselines import OURS, Features, counts
from fewword.training.linear_models import (
    FeatureMatrix,
    as_classes,
    as_targets,
    fit_every_penalty,
    folds_of,
    nested_cross_validation,
)

log = logging.getLogger(__name__)

FOLDS = 10
LENT_FOLDS = 5


def _halves(matrix: Any) -> tuple[Any, Any]:
    """A task of pairs lists all its first sentences, and then all the second ones."""
    middle = matrix.shape[0] // 2
    return matrix[:middle], matrix[middle:]


def _pair_features(vectors: Any) -> Any:
    first, second = _halves(vectors)
    if sparse.issparse(vectors):
        product = first.multiply(second)
        return sparse.hstack([abs(first - second), product, sparse.csr_matrix(product.sum(axis=1))])
    return np.hstack([abs(first - second), first * second])


def _overlap(texts: list[str]) -> sparse.csr_matrix:
    """N-gram overlap for n up to one, two and three: the share of each sentence's n-grams that the other has."""
    columns = []
    for longest in (1, 2, 3):
        first, second = _halves(counts(texts, longest))
        shared = np.asarray(first.minimum(second).sum(axis=1))
        sizes = np.asarray(np.hstack([first.sum(axis=1), second.sum(axis=1)]))
        columns.append(shared / np.sort(sizes, axis=1).clip(min=1))  # of the shorter sentence, and of the longer
    shares = np.hstack(columns)
    return sparse.csr_matrix((shares - shares.mean(axis=0)) / shares.std(axis=0) / 2, dtype=np.float32)


def _as_chances(ratings: np.ndarray) -> np.ndarray:
    """A rating as a distribution over the two nearest whole ratings, whose mean it is (Tai et al. 2015)."""
    return np.maximum(1 - abs(ratings[:, None] - np.arange(np.floor(ratings.min()), 6)), 0)


def _fixed_split(features: FeatureMatrix, task: Task, split: str) -> float:
    """The L2 penalty is chosen on the dev rows, or else by five-fold cross-validation on the training rows."""
    train = task.split == TRAIN
    used = [train]  # the rows that each fit learns from
    checks = [(task.split == DEV, 0)]  # the rows that choose the penalty, each with the fit that is scored on them
    if DEV not in task.split:
        fold = folds_of(task.targets.astype(np.int64), LENT_FOLDS)
        used += [train & (fold != number) for number in range(LENT_FOLDS)]
        checks = [(train & (fold == number), number + 1) for number in range(LENT_FOLDS)]
    targets = _as_chances(task.targets) if task.is_rating else as_targets(task.targets)
    chances = fit_every_penalty(features, targets, np.column_stack(used))
    predicted = chances @ np.arange(chances.shape[-1]) if task.is_rating else as_classes(chances)

    def scores(rows: np.ndarray, fit: int) -> np.ndarray:
        """One for each penalty."""
        if task.is_rating:
            return np.nan_to_num(np.corrcoef(task.targets[rows], predicted[rows, fit].T)[0, 1:])
        return (predicted[rows, fit] == task.targets[rows, None]).mean(axis=0)

    dev = np.mean([scores(rows, fit) for rows, fit in checks], axis=0)
    return float(dev.max() if split == "dev" else scores(task.split == TEST, 0)[dev.argmax()])


def _score(features: FeatureMatrix, task: Task, split: str) -> float:
    """Accuracy or Pearson's r, times 100. A task with no test rows is cross-validated."""
    if TEST in task.split:
        return 100 * _fixed_split(features, task, split)
    predicted = nested_cross_validation(features, task.targets, folds_of(task.targets, FOLDS))
    return 100 * float((predicted == task.targets).mean())


def _task_scores(task: Task, method: Features, split: str, with_combinations: bool) -> dict[str, float]:
    vectors = method(task.texts)
    if len(task.texts) > len(task.targets):
        vectors = _pair_features(vectors)
    features = FeatureMatrix.of(vectors)
    scores = {task.name: _score(features, task, split)}
    if with_combinations and TEST not in task.split:
        bigrams = counts(task.texts, longest=2, fewest=2).sign()
        scores[f"{task.name} + naive Bayes"] = _score(FeatureMatrix(features.dense, bigrams, True), task, split)
    if with_combinations and task.name == "MRPC":
        scores[f"{task.name} + overlap"] = _score(FeatureMatrix(features.dense, _overlap(task.texts)), task, split)
    return scores


def run_suite(benchmarks: Path, methods: Iterable[tuple[str, Features]], split: str = "test") -> list[dict[str, Any]]:
    """A row for each method on the tasks that were fetched. fewword also gets the paper's combinations."""
    tasks = read_tasks(benchmarks)
    if split == "dev":  # a cross-validated task has no dev split
        tasks = [task for task in tasks if TEST in task.split]
    if not tasks:
        return []
    rows = []
    for name, method in methods:
        scores: dict[str, float] = {}
        for task in tasks:
            scores |= _task_scores(task, method, split, with_combinations=name == OURS and split == "test")
        log.info("%s: %s", name, ", ".join(f"{task} {score:.1f}" for task, score in scores.items()))
        average = float(np.mean([scores[task.name] for task in tasks]))
        rows.append({"method": name, "average": average, "scores": scores})
    return rows
