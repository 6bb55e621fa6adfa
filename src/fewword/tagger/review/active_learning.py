"""Scores the rows under review in the background, and ranks them by how much a correction would teach."""

import threading
import time
from typing import Any

import numpy as np

from fewword.tagger.api import ClassTagger, Tagger
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.classes.predictor import embedded
from fewword.tagger.model.correction import strongest
from fewword.tagger.predictor import THRESHOLD, StateCache
from fewword.tagger.review.coverage import covering_order
from fewword.text.token_offsets import Tokenised

LENGTH_POWER = 0.9  # With less, long rows come first, and teach that marks are rarer than they are.

FIRST_ORDER = 1_500  # Classes are put in order once so many rows are read, and again when all are.
TOKENS_A_TURN = 2_500  # The encoder reads this many before a request can have its turn.
TOKENS_A_QUICK_TURN = 15_000


def uncertainty_of_rows(text: Tokenised, token_scores: np.ndarray) -> np.ndarray:
    """High for a row with many words near the line between marked and unmarked. Length alone earns it little."""
    doubt = (4 * token_scores * (1 - token_scores)) ** 2
    by_row = np.bincount(text.owners, doubt.sum(axis=1), minlength=len(text))
    return by_row / text.lengths.clip(1) ** LENGTH_POWER


class Scored:
    """The rows under review, as the model in use sees them."""

    def __init__(self, text: Tokenised, tagger: Tagger, turn: threading.Lock) -> None:
        self.text = text
        self.tagger: Any = tagger
        self.turn = turn
        self.worth = np.full(len(text), -1.0)  # So a row that has not been read comes last.
        self.is_read = np.zeros(len(text), bool)
        self.is_current = np.zeros(len(text), bool)  # whether its scores are those of the newest tagger
        self.has_encoder = True

    def _score(self, rows: np.ndarray) -> None:
        raise NotImplementedError

    def score(self, rows: np.ndarray) -> None:
        """Bring these rows up to date."""
        if self.is_current[rows].all():
            return
        with self.turn:
            if len(rows := rows[~self.is_current[rows]]):
                self._score(rows)
                self.is_read[rows] = True
                self.is_current[rows] = True

    def score_some(self, among: np.ndarray | None = None) -> bool:
        """Score the next rows that need it, and say whether there were any."""
        waiting = np.flatnonzero(~self.is_current) if among is None else among[~self.is_current[among]]
        if not len(waiting):
            return False
        is_slow = self.has_encoder and not self.is_read[waiting].all()
        tokens = np.cumsum(self.text.lengths[waiting])
        self.score(waiting[: 1 + np.searchsorted(tokens, TOKENS_A_TURN if is_slow else TOKENS_A_QUICK_TURN)])
        time.sleep(0.002)  # A lock has no queue, so a request that waits needs a moment to take it.
        return True

    def take(self, tagger: Tagger) -> None:
        with self.turn:
            self.tagger = tagger
            self.is_current[:] = False


class ScoredClasses(Scored):
    def __init__(self, text: Tokenised, tagger: ClassTagger, turn: threading.Lock) -> None:
        super().__init__(text, tagger, turn)
        self.vectors = np.zeros((len(text), len(tagger.classes.model.centre)), np.float32)
        self.classes = np.full(len(text), NONE)
        self.confidence = np.zeros(len(text))

    def _score(self, rows: np.ndarray) -> None:
        predictor = self.tagger.classes
        new = rows[~self.is_read[rows]]
        self.vectors[new] = embedded(predictor.encoder, [self.text.texts[row] for row in new])
        decided = predictor.decide(self.vectors[rows])
        self.classes[rows], self.confidence[rows] = decided.classes, decided.confidence
        self.worth[rows] = -decided.confidence / 2
        before = self.is_current.sum()
        if any(before < enough <= before + len(rows) for enough in (FIRST_ORDER, len(self.text))):
            read = np.union1d(np.flatnonzero(self.is_current), rows)
            self.worth[read[covering_order(predictor, self.vectors[read])]] = np.arange(len(read), 0, -1)


class ScoredRows(Scored):
    def __init__(self, text: Tokenised, tagger: Tagger, turn: threading.Lock) -> None:
        super().__init__(text, tagger, turn)
        self.has_encoder = tagger.predictor.reader.encoder is not None
        self.kept = StateCache(roughly=True)
        self.text_scores = np.zeros((len(text), len(tagger.labels)))
        self.token_scores = np.zeros((len(text.start), len(tagger.labels)), np.float32)

    def _score(self, rows: np.ndarray) -> None:
        text = self.text.select(rows)
        scores = self.tagger.score(text, self.kept)
        self.text_scores[rows] = scores.texts
        self.token_scores[self.text.tokens_of(rows)] = scores.tokens
        self.worth[rows] = uncertainty_of_rows(text, scores.tokens)

    def marks(self, rows: np.ndarray) -> np.ndarray:
        """(their tokens, labels): those above the line, and in a flagged row the strongest in any case."""
        scores = self.token_scores[self.text.tokens_of(rows)]
        owners = np.repeat(np.arange(len(rows)), self.text.lengths[rows])
        is_strongest = scores == strongest(scores, owners, len(rows))[owners]
        return (scores > THRESHOLD) | (is_strongest & (self.text_scores[rows] > THRESHOLD)[owners])
