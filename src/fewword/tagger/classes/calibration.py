"""From a kernel model's scores to a decision: which rows fit no class, and the chance that a label is right."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from fewword.tagger.classes.kernel import NONE, Judgement

# A row is none of the classes below this share of the usual fit. More rows a class leave less room between them.
LIMIT_BY_ROWS = {0: 0.35, 5: 0.4, 20: 0.57}
FEWEST_NONE_ROWS = 10  # With so many examples, the limit is the one that gets most rows right.
DOUBT_BELOW = 0.5  # Around this share of the usual fit, or the limit if that is higher, confidence fades.
FADING = 0.06
USUAL_FIT = 0.8  # where there is no row to measure it on
PRIOR = (3.0, 1.5, -2.0)  # Platt scaling: the weights of the margin and the fit, and the bias
LAST_PRIOR = (1.0, 0.5)  # The fading lowers every row a little, so a last slope and bias make up for it.
LAST_FOR_NAMES = (1.0, 1.8)  # A row is further from its class's name than from its other rows.
PRIOR_STRENGTH = 0.3
RIVALS_TEMPERATURE = 0.1


class Decisions(NamedTuple):
    chances: np.ndarray  # (rows, classes). Each row's highest is its confidence.
    fits: np.ndarray  # (rows,): whether it has a class at all

    @property
    def classes(self) -> np.ndarray:
        return np.where(self.fits, self.chances.argmax(axis=1), NONE)

    @property
    def confidence(self) -> np.ndarray:
        return self.chances.max(axis=1)


def _features(judged: Judgement) -> np.ndarray:
    return np.column_stack([judged.margin, judged.fit, np.ones(len(judged.scores))])


def _platt(features: np.ndarray, is_right: np.ndarray, prior: tuple[float, ...]) -> list[float]:
    """The last feature is the bias. No other's weight is negative: a worse fit must never give more confidence."""

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights
        return (
            np.logaddexp(0, np.where(is_right, -logits, logits)).sum() + PRIOR_STRENGTH * ((weights - prior) ** 2).sum()
        )

    return minimize(loss, np.array(prior), bounds=[(0.1, None)] * (len(prior) - 1) + [(None, None)]).x.tolist()


def _most_accurate_limit(fits: np.ndarray, gains: np.ndarray) -> float:
    """`gains` says for each row what taking it for none wins or loses."""
    order = np.argsort(fits)
    last = int(np.cumsum(gains[order]).argmax())
    return float(fits[order][last : last + 2].mean())


class Calibration(NamedTuple):
    usual_fit: float
    limit: float  # of the fit
    weights: list[float]
    last_weights: list[float]

    @classmethod
    def of_unlabelled(cls, judged: Judgement) -> Self:
        if not len(judged.scores):
            return cls(USUAL_FIT, LIMIT_BY_ROWS[0] * USUAL_FIT, list(PRIOR), list(LAST_FOR_NAMES))
        usual = float(np.median(judged.fit))
        return cls(usual, LIMIT_BY_ROWS[0] * usual, list(PRIOR), list(LAST_PRIOR))

    @classmethod
    def of_held_out(cls, judged: Judgement, classes: np.ndarray) -> Self:
        belongs = classes != NONE
        is_right = judged.scores.argmax(axis=1) == classes
        usual = max(float(np.median(judged.fit[belongs])), 0.1)
        rows_a_class = belongs.sum() / judged.scores.shape[1]
        limit = usual * float(np.interp(rows_a_class, list(LIMIT_BY_ROWS), list(LIMIT_BY_ROWS.values())))
        if (~belongs).sum() >= FEWEST_NONE_ROWS:  # Real strangers vary more than a few examples do, so it only rises.
            limit = max(limit, _most_accurate_limit(judged.fit, (~belongs).astype(int) - is_right))
        first = cls(usual, limit, _platt(_features(judged)[belongs], is_right[belongs], PRIOR), [])
        return first._replace(last_weights=_platt(first._faded(judged)[belongs], is_right[belongs], LAST_PRIOR))

    def _faded(self, judged: Judgement) -> np.ndarray:
        """(rows, 2): the logit of both having a class and being given the right one; and a bias."""
        doubt = max(self.limit, DOUBT_BELOW * self.usual_fit)
        belongs = expit((judged.fit - doubt) / (FADING * self.usual_fit))
        both = (belongs * expit(_features(judged) @ self.weights)).clip(1e-12, 1 - 1e-6)
        return np.column_stack([logit(both), np.ones(len(both))])

    def decide(self, judged: Judgement) -> Decisions:
        confidence = expit(self._faded(judged) @ self.last_weights)[:, None]
        is_best = np.arange(judged.scores.shape[1]) == judged.scores.argmax(axis=1)[:, None]
        rivals = softmax(np.where(is_best, -np.inf, judged.scores) / RIVALS_TEMPERATURE, axis=1)
        chances = np.where(is_best, confidence, 0.99 * np.minimum(confidence, 1 - confidence) * rivals)
        return Decisions(chances, judged.fit > self.limit)
