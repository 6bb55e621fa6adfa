"""Kernel ridge regression from sentence vectors to classes, with self-training on unlabelled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from fewword.vectors.word_vectors import unit

NONE = -1  # the class of a row that fits none
SHARPNESS = 2.0  # of the RBF kernel
PENALTY = 0.1  # L2
MOST_LANDMARKS = 4_000  # Nyström's approximation. With fewer rows than this, the kernel is exact.
ROWS_A_STEP = 2_000
ALIKE = 5  # So many nearest rows mostly share a class.
SHRINKAGE = 6.0  # of the whitening, in mean variances
ROWS_TO_WHITEN = 450  # With fewer, each row is a direction of its own, so the whitening is weakened in proportion.

UNLABELLED_WEIGHT = 0.1
ROUNDS = 4
NEIGHBOURS = 10
HOPS = 3
OWN_SHARE = 0.2  # Label propagation keeps this much of a row's own guess.
STRAY = 0.35  # An unlabelled row that fits its class less than this share of the median fit is taken for none.
# A model favours some classes by its own fault. The relative variance of their counts is this times its mean doubt.
BIAS = 0.8
# Of its guesses, as a share of the usual top score. Names alone deserve less trust.
TEMPERATURE_FROM_NAMES, TEMPERATURE_FROM_ROWS = 0.15, 0.08


def kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (cosines - 1))


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """Shrinks the directions in which near neighbours differ, since those hold wording more than class (WCCN)."""
    sample = vectors[:: 1 + len(vectors) // MOST_LANDMARKS]
    nearest = np.argpartition(sample @ sample.T, -min(ALIKE, len(sample)), axis=1)[:, -ALIKE:]
    differences = sample - sample[nearest].mean(axis=1)
    variances, directions = np.linalg.eigh(differences.T @ differences)
    trust = min(len(sample) / ROWS_TO_WHITEN, 1)
    return directions / np.sqrt(trust * variances / (variances.mean() + 1e-9) + SHRINKAGE)


class Judgement(NamedTuple):
    scores: np.ndarray  # (rows, classes): near 1 for a row like those of the class, and near 0 for any other
    closeness: np.ndarray  # (rows,): the cosine with the nearest labelled row or name

    @property
    def fit(self) -> np.ndarray:
        """How well each row fits its best class. It is low for one that fits none."""
        return self.scores.max(axis=1) + self.closeness

    @property
    def margin(self) -> np.ndarray:
        second, best = np.partition(self.scores, -2, axis=1)[:, -2:].T
        return best - second


@dataclass
class KernelModel:
    centre: np.ndarray
    whitening: np.ndarray
    landmarks: np.ndarray  # (landmarks, width): as `placed` gives them
    weights: np.ndarray  # (landmarks, classes)
    is_anchor: np.ndarray  # for each landmark, whether it is a class's name or one of its labelled rows

    def placed(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.centre) @ self.whitening)

    def judge(self, vectors: np.ndarray) -> Judgement:
        cosines = self.placed(vectors) @ self.landmarks.T
        return Judgement(kernel(cosines) @ self.weights, cosines[:, self.is_anchor].max(axis=1))

    def slopes(self, vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(rows, width): the direction in which each row's placed vector gains most for its class."""
        return (kernel(self.placed(vectors) @ self.landmarks.T) * self.weights.T[classes]) @ self.landmarks


def _evened(guesses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sinkhorn's scaling, until the classes have these counts."""
    for _ in range(20):
        guesses = guesses * (counts / (guesses.sum(axis=0) + 1e-9))
        guesses /= guesses.sum(axis=1, keepdims=True)
    return guesses


def _likely_counts(guesses: np.ndarray) -> np.ndarray:
    """Empirical Bayes: the guessed counts are evened out only as far as the model's bias can explain their spread."""
    counts = np.bincount(guesses.argmax(axis=1), minlength=guesses.shape[1]) + 0.5
    doubt = 1 - guesses.max(axis=1).mean()
    shrinkage = min(BIAS * doubt / (counts.var() / counts.mean() ** 2 + 1e-9), 1)
    likely = shrinkage * counts.mean() + (1 - shrinkage) * counts
    return likely * len(guesses) / likely.sum()


class Regression:
    """The work that all fits on some of these rows share. The known rows are the names, and then the labelled ones."""

    def __init__(self, known: np.ndarray, classes: np.ndarray, names: int, unlabelled: np.ndarray, count: int) -> None:
        self.classes = classes
        self._names = names
        self._targets = np.eye(count + 1, count, dtype=np.float32)[classes]  # NONE gets zeros.
        every = np.concatenate([known, unlabelled]).astype(np.float32)
        # Each class counts alike. Centred on one large class, its rows would point every way.
        shares = self._targets @ (1 / self._targets.sum(axis=0).clip(1))
        self._centre = np.average(every[: len(known)], axis=0, weights=shares)
        if names == len(known):  # Names are not written as rows are, so the centre lies between the two.
            self._centre = (self._centre + every.mean(axis=0)) / 2
        self._whitening = _whitening(every - self._centre)
        self._vectors = unit((every - self._centre) @ self._whitening)
        shuffled = names + np.random.default_rng(0).permutation(len(known) - names)
        self._chosen = np.concatenate([np.arange(names), shuffled, np.arange(len(known), len(every))])[:MOST_LANDMARKS]
        self._landmarks = self._vectors[self._chosen]
        among = kernel(self._landmarks @ self._landmarks.T) + 1e-3 * np.eye(len(self._chosen), dtype=np.float32)
        self._root = linalg.cholesky(among, lower=True)
        features = np.empty((len(every), len(self._chosen)), np.float32)
        for start in range(0, len(every), ROWS_A_STEP):
            part = kernel(self._landmarks @ self._vectors[start : start + ROWS_A_STEP].T)
            features[start : start + ROWS_A_STEP] = linalg.solve_triangular(self._root, part, lower=True).T
        self._known, self._unlabelled = np.split(features, [len(known)])
        self._gram = self._known.T @ self._known + PENALTY * np.eye(len(self._chosen), dtype=np.float32)

    @cached_property
    def _unlabelled_gram(self) -> np.ndarray:
        return UNLABELLED_WEIGHT * self._unlabelled.T @ self._unlabelled

    @cached_property
    def _graph(self) -> sparse.csr_matrix:
        """Each unlabelled row's weights for its nearest others, and for those that have it among theirs."""
        own = self._vectors[len(self._known) :]
        cosines = own @ own.T
        count = min(NEIGHBOURS + 1, len(own))
        nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
        weights = np.exp(5 * np.take_along_axis(cosines, nearest, axis=1))
        graph = sparse.csr_matrix(
            (weights.ravel(), nearest.ravel(), np.arange(0, nearest.size + 1, count)), cosines.shape
        )
        graph += graph.T
        return sparse.diags(1 / graph.sum(axis=1).A1) @ graph

    def _is_anchor(self, used: np.ndarray) -> np.ndarray:
        return np.append(used & (self.classes != NONE), np.zeros(len(self._unlabelled), bool))[self._chosen]

    def _closeness(self, rows: np.ndarray | slice, used: np.ndarray) -> np.ndarray:
        return (self._vectors[rows] @ self._landmarks[self._is_anchor(used)].T).max(axis=1, initial=-1)

    def _solved(self, used: np.ndarray) -> np.ndarray:
        """The weights of the features, from the known rows that are `used` and from the unlabelled ones."""
        gram = self._gram - self._known[~used].T @ self._known[~used]
        moments = self._known.T @ (self._targets * used[:, None])
        weights = linalg.cho_solve(linalg.cho_factor(gram), moments)
        if not len(self._unlabelled):
            return weights
        factor = linalg.cho_factor(gram + self._unlabelled_gram)
        fit = Judgement(self._unlabelled @ weights, self._closeness(slice(len(used), None), used)).fit
        belongs = fit > STRAY * np.median(fit)
        has_rows = used[self._names :].sum() >= weights.shape[1]
        temperature = TEMPERATURE_FROM_ROWS if has_rows else TEMPERATURE_FROM_NAMES
        counts = None
        for _ in range(ROUNDS):
            scores = self._unlabelled @ weights
            guesses = softmax(scores / (temperature * max(scores.max(axis=1).mean(), 0.05)), axis=1) + 1e-12
            counts = _likely_counts(guesses) if counts is None else counts
            spread = guesses = _evened(guesses, counts)
            for _ in range(HOPS):
                spread = OWN_SHARE * guesses + (1 - OWN_SHARE) * (self._graph @ spread)
            targets = (belongs[:, None] * spread**2 / (spread**2).sum(axis=1, keepdims=True)).astype(np.float32)
            weights = linalg.cho_solve(factor, moments + UNLABELLED_WEIGHT * self._unlabelled.T @ targets)
        return weights

    def held_out(self, rows: np.ndarray) -> Judgement:
        """Of these known rows, by a model that has not seen their classes."""
        used = ~np.isin(np.arange(len(self._known)), rows)
        return Judgement(self._known[rows] @ self._solved(used), self._closeness(rows, used))

    def model(self) -> KernelModel:
        used = np.ones(len(self._known), bool)
        weights = linalg.solve_triangular(self._root, self._solved(used), lower=True, trans="T")
        return KernelModel(self._centre, self._whitening, self._landmarks, weights, self._is_anchor(used))
