"""Scores the rows under review in the background, and ranks them by how much a correction would teach."""

import threading
import time

import numpy as np

from fewword.tagger.api import Tagger
from fewword.tagger.model.correction import strongest
from fewword.tagger.predictor import THRESHOLD, StateCache
from fewword.text.token_offsets import Tokenised

LENGTH_POWER = 0.9  # With less, long rows come first, and teach that marks are rarer than they are.

TOKENS_A_TURN = 1_500  # The encoder reads this many before a request can have its turn.
TOKENS_A_QUICK_TURN = 15_000


def uncertainty_of_rows(text: Tokenised, token_scores: np.ndarray) -> np.ndarray:
    """High for a row with many words near the line between marked and unmarked. Length alone earns it little."""
    doubt = (4 * token_scores * (1 - token_scores)) ** 2
    by_row = np.bincount(text.owners, doubt.sum(axis=1), minlength=len(text))
    return by_row / text.lengths.clip(1) ** LENGTH_POWER


class ScoredRows:
    def __init__(self, text: Tokenised, tagger: Tagger, turn: threading.Lock) -> None:
        self.text = text
        self.tagger = tagger
        self.turn = turn
        self.kept = StateCache(roughly=True)
        self.text_scores = np.zeros((len(text), len(tagger.labels)))
        self.token_scores = np.zeros((len(text.start), len(tagger.labels)), np.float32)
        self.worth = np.full(len(text), -1.0)  # So a row that has not been read comes last.
        self.is_read = np.zeros(len(text), bool)
        self.is_current = np.zeros(len(text), bool)  # whether its scores are those of the newest tagger

    def score(self, rows: np.ndarray) -> None:
        """Bring these rows up to date."""
        if self.is_current[rows].all():
            return
        with self.turn:
            rows = rows[~self.is_current[rows]]
            if not len(rows):
                return
            text = self.text.select(rows)
            scores = self.tagger.score(text, self.kept)
            self.text_scores[rows] = scores.texts
            self.token_scores[self.text.tokens_of(rows)] = scores.tokens
            self.worth[rows] = uncertainty_of_rows(text, scores.tokens)
            self.is_read[rows] = True
            self.is_current[rows] = True

    def score_some(self) -> bool:
        """Score the next rows that need it, and say whether there were any."""
        waiting = np.flatnonzero(~self.is_current)
        if not len(waiting):
            return False
        is_slow = self.tagger.predictor.reader.encoder and not self.is_read[waiting].all()
        tokens = np.cumsum(self.text.lengths[waiting])
        self.score(waiting[: 1 + np.searchsorted(tokens, TOKENS_A_TURN if is_slow else TOKENS_A_QUICK_TURN)])
        time.sleep(0.002)  # A lock has no queue, so a request that waits needs a moment to take it.
        return True

    def take(self, tagger: Tagger) -> None:
        with self.turn:
            self.tagger = tagger
            self.is_current[:] = False

    def marks(self, rows: np.ndarray) -> np.ndarray:
        """(their tokens, labels): those above the line, and in a flagged row the strongest in any case."""
        scores = self.token_scores[self.text.tokens_of(rows)]
        owners = np.repeat(np.arange(len(rows)), self.text.lengths[rows])
        is_strongest = scores == strongest(scores, owners, len(rows))[owners]
        return (scores > THRESHOLD) | (is_strongest & (self.text_scores[rows] > THRESHOLD)[owners])
