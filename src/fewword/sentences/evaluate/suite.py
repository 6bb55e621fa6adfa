"""The frozen-encoder suite of Kiros et al. (2015): linear models on sentence features, for nine public tasks."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewword.datasets.sentence_benchmarks import DEV, TEST, TRAIN, Task, read_tasks
from fewword.sentences.evaluate import probes
from fewword.sentences.evaluate.baselines import OURS, Features, counts
from fewword.sentences.evaluate.probes import PENALTIES, Design

log = logging.getLogger(__name__)

FOLDS = 10
WITH_NAIVE_BAYES, WITH_OVERLAP = " + naive Bayes", " + overlap"


def _pair_features(found: Any) -> Any:
    first, second = found[: found.shape[0] // 2], found[found.shape[0] // 2 :]
    if sparse.issparse(found):
        product = first.multiply(second)
        return sparse.hstack([abs(first - second), product, sparse.csr_matrix(product.sum(axis=1))])
    return np.hstack([abs(first - second), first * second])


def _overlap(texts: list[str]) -> np.ndarray:
    """For words and for runs of up to two and three: the share of each sentence's that the other has."""
    columns = []
    for longest in (1, 2, 3):
        found = counts(texts, longest)
        first, second = found[: len(texts) // 2], found[len(texts) // 2 :]
        shared, *sizes = (np.asarray(each.sum(axis=1))[:, 0] for each in (first.minimum(second), first, second))
        columns += [shared / np.maximum(size, 1) for size in (np.minimum(*sizes), np.maximum(*sizes))]
    return (np.column_stack(columns) - np.mean(columns, axis=1)) / np.std(columns, axis=1) / 2


def _spread(ratings: np.ndarray) -> np.ndarray:
    """A rating as a distribution over the two nearest whole ratings, whose mean it is."""
    return np.maximum(1 - abs(ratings[:, None] - np.arange(np.floor(ratings.min()), 6)), 0)


def _fixed_split(design: Design, task: Task, split: str) -> float:
    """The penalty is chosen on the dev rows. A task without them lends five folds of its training rows."""
    train, lent = task.split == TRAIN, not (task.split == DEV).any()
    fold = probes.folds_of(task.targets.astype(np.int64), 5)
    checks = [train & (fold == number) for number in range(5)] if lent else [task.split == DEV]
    used = np.column_stack([train, *(train & ~check for check in checks if lent)])
    targets = _spread(task.targets) if task.is_rating else probes.as_targets(task.targets)
    chances = probes.fit_many(
        design, targets, np.repeat(used, len(PENALTIES), axis=1), np.tile(PENALTIES, used.shape[1])
    )
    said = chances @ np.arange(chances.shape[-1]) if task.is_rating else probes.as_classes(chances)
    said = said.reshape(len(train), -1, len(PENALTIES))

    def scores(rows: np.ndarray, fit: int) -> np.ndarray:
        if task.is_rating:
            return np.nan_to_num(np.corrcoef(task.targets[rows], said[rows, fit].T)[0, 1:])
        return (said[rows, fit] == task.targets[rows, None]).mean(axis=0)

    dev = np.mean([scores(check, lent + number) for number, check in enumerate(checks)], axis=0)
    return float(dev.max() if split == "dev" else scores(task.split == TEST, 0)[dev.argmax()])


def _cross_validated(design: Design, task: Task) -> float:
    said = probes.nested_cross_validation(design, task.targets, probes.folds_of(task.targets, FOLDS))
    return float((said == task.targets).mean())


def task_scores(
    task: Task, features: Features, split: str = "test", combined: bool = False
) -> Iterator[tuple[str, float]]:
    """Accuracy or Pearson's r, times 100. A cross-validated task has no dev split, and gives nothing for it."""
    by_folds = not (task.split == TEST).any()
    if by_folds and split == "dev":
        return
    found = features(task.texts)
    found = _pair_features(found) if len(task.texts) > len(task.targets) else found
    design = Design.of(found)
    yield task.name, 100 * (_cross_validated(design, task) if by_folds else _fixed_split(design, task, split))
    if combined and by_folds:
        bigrams = counts(task.texts, longest=2, fewest=2).sign()
        yield task.name + WITH_NAIVE_BAYES, 100 * _cross_validated(Design(design.dense, bigrams, True), task)
    if combined and task.name == "MRPC":
        overlap = sparse.csr_matrix(_overlap(task.texts), dtype=np.float32)
        yield task.name + WITH_OVERLAP, 100 * _fixed_split(Design(design.dense, overlap), task, split)


def run_suite(benchmarks: Path, methods: Iterable[tuple[str, Features]], split: str = "test") -> list[dict[str, Any]]:
    """A row for each method on the tasks that were fetched. fewword also gets the paper's combinations."""
    tasks, rows = read_tasks(benchmarks), list[dict[str, Any]]()
    for name, features in methods:
        scores = dict(
            score
            for task in tasks
            for score in task_scores(task, features, split, combined=name == OURS and split == "test")
        )
        if plain := [scores[task.name] for task in tasks if task.name in scores]:
            log.info("%s: %s", name, ", ".join(f"{task} {score:.1f}" for task, score in scores.items()))
            rows.append({"method": name, "average": float(np.mean(plain)), "scores": scores})
    return rows
