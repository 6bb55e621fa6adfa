"""A text that is too long for an encoder is read in windows, and gets the mean of their vectors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from fewword.vectors.word_vectors import unit

Role = Literal["query", "document"] | None  # An encoder may have a prompt for each.
ROLES: tuple[Role, ...] = (None, "query", "document")
SPARE_TOKENS = 8  # A window ends between words, and so may be a little longer than its share.


class Windows(NamedTuple):
    texts: list[str]
    owners: np.ndarray
    lengths: np.ndarray  # in tokens

    def mean(self, vectors: np.ndarray) -> np.ndarray:
        """For each text, the mean direction of its windows' vectors, at their mean length."""
        counts = np.bincount(self.owners)
        directions = np.zeros((len(counts), vectors.shape[1]), np.float32)
        np.add.at(directions, self.owners, unit(vectors))
        lengths = np.bincount(self.owners, np.linalg.norm(vectors, axis=1)) / counts
        return unit(directions) * lengths[:, None].astype(np.float32)

    def unit_mean(self, vectors: np.ndarray) -> np.ndarray:
        """A text with no token gets zeros."""
        means = unit(self.mean(vectors))
        means[self.owners[self.lengths == 0]] = 0
        return means


def _cuts(text: str, tokens: Encoding, room: int) -> list[int]:
    """Where to cut a text into windows of about equal length: at the start of a word, if there is one near."""
    count = -(-len(tokens) // max(room - SPARE_TOKENS, 1))
    starts = np.array(tokens.offsets)[:, 0]
    words = np.array(tokens.word_ids)
    firsts = np.arange(1, count) * len(tokens) // count
    word_starts = np.searchsorted(words, words[firsts])
    return [0, *starts[np.where(firsts - word_starts < SPARE_TOKENS, word_starts, firsts)].tolist(), len(text)]


def windows_of(texts: Sequence[str], tokeniser: Tokenizer, room: int) -> Windows:
    """Each text whole if it has at most `room` tokens, and otherwise in parts that do."""
    parts = []
    owners = []
    lengths = []
    for number, tokens in enumerate(tokeniser.encode_batch(list(texts), add_special_tokens=False)):
        text = texts[number]
        cuts = _cuts(text, tokens, room) if len(tokens) > room else [0, len(text)]
        parts += [text[start:end] for start, end in pairwise(cuts)]
        owners += [number] * (len(cuts) - 1)
        lengths += [len(tokens) // (len(cuts) - 1)] * (len(cuts) - 1)
    return Windows(parts, np.array(owners, np.int64), np.array(lengths, np.int64))
