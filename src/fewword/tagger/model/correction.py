"""What corrections add to a tagger: a linear change to each token's logit, and a smaller one to each text's."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

SUREST = 1e-6


def logits_of(scores: np.ndarray) -> np.ndarray:
    return logit(scores.astype(np.float64).clip(SUREST, 1 - SUREST))


def strongest(token_values: np.ndarray, owners: np.ndarray, texts: int) -> np.ndarray:
    """(texts, labels): the highest value among each text's tokens."""
    highest = np.full((texts, token_values.shape[1]), logit(SUREST))
    np.maximum.at(highest, owners, token_values)
    return highest


class Correction(NamedTuple):
    weights: np.ndarray  # (features, labels)
    token_line: np.ndarray  # (2, labels): the factor of a token's old logit, and a bias
    text_line: np.ndarray  # (3, labels): the factors of a text's old logit and of its strongest word's change; a bias
    rows: np.ndarray  # a hash of each row that it learned from

    def token_logits(self, old: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """`shifts` are the tokens' features times the weights."""
        return old * self.token_line[0] + shifts + self.token_line[1]

    def text_logits(self, old: np.ndarray, change: np.ndarray) -> np.ndarray:
        return old * self.text_line[0] + change * self.text_line[1] + self.text_line[2]
