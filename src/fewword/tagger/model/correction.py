"""What corrections add to a tagger: a linear change to each token's logit, and a smaller one to each text's."""

from typing import NamedTuple

import numpy as np
import polars as pl
import xxhash
from scipy.special import logit

from fewword.text.token_offsets import numbers_among

SUREST = 1e-6  # Probabilities are clipped this far from 0 and 1.


def logits_of(scores: np.ndarray) -> np.ndarray:
    return logit(scores.astype(np.float64).clip(SUREST, 1 - SUREST))


def strongest(token_values: np.ndarray, owners: np.ndarray, texts: int) -> np.ndarray:
    """(texts, labels): the highest value among each text's tokens."""
    highest = np.full((texts, token_values.shape[1]), logit(SUREST))
    np.maximum.at(highest, owners, token_values)
    return highest


def word_keys(lower: pl.Series) -> np.ndarray:
    """A 63-bit hash of each word."""
    spellings = lower.unique()
    keys = np.array([xxhash.xxh64_intdigest(word.encode()) >> 1 for word in spellings], np.int64)
    return keys[numbers_among(lower, spellings) - 1]


def own_shifts(keys: np.ndarray, words: np.ndarray, word_shifts: np.ndarray) -> np.ndarray:
    """(tokens, labels): the shift of each token's word. It is zero for a word that is not among the sorted `words`."""
    shifts = np.zeros((len(keys), word_shifts.shape[1]))
    listed = np.isin(keys, words)
    shifts[listed] = word_shifts[np.searchsorted(words, keys[listed])]
    return shifts


class Correction(NamedTuple):
    weights: np.ndarray  # (features, labels)
    token_line: np.ndarray  # (2, labels): the factor of a token's old logit, and a bias
    text_line: np.ndarray  # (3, labels): the factors of a text's old logit and of its strongest word's change; a bias
    rows: np.ndarray  # a hash of each row that it learned from
    words: np.ndarray  # the sorted keys of the words on which the corrections overrule the model
    word_shifts: np.ndarray  # (words, labels)

    def token_logits(self, old: np.ndarray, shifts: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """`shifts` are the tokens' features times the weights, and `keys` are those of their words."""
        linear = old * self.token_line[0] + shifts + self.token_line[1]
        return linear + own_shifts(keys, self.words, self.word_shifts)

    def text_logits(self, old: np.ndarray, change: np.ndarray) -> np.ndarray:
        return old * self.text_line[0] + change * self.text_line[1] + self.text_line[2]
