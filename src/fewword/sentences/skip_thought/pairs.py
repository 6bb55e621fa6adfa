"""Neighbouring sentences: those to train on, and those held out. A pair never crosses a document."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fewword.errors import InputError
from fewword.metrics import ranks_of
from fewword.text.arrays import uniform_hash
from fewword.text.token_store import TokenStore
from fewword.vectors.skipgram import set_aside

FEWEST_PAIRS = 500
HELD_OUT_SHARES = (0.05, 0.1, 0.2)  # of the documents; each takes in the one before, and serves a smaller corpus
ENOUGH_HELD_OUT = 500
MOST_HELD_OUT = 2_000


@dataclass
class Pairs:
    """Each pair is given by its first sentence."""

    train: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, store: TokenStore, name: str) -> Self:
        if problem := too_few_pairs(store, name):
            raise InputError(problem)
        for share in HELD_OUT_SHARES:
            for_training, for_scoring = set_aside(store, share)
            train = _pairs_among(store, for_training)
            held_out = _pairs_among(store, for_scoring)
            if len(held_out) >= ENOUGH_HELD_OUT:
                break
        if len(train) < len(held_out):  # a corpus that cannot be split is all trained on
            return cls(_pairs_among(store), held_out[:0])
        return cls(train, _sample(held_out, store.sentence_hashes()))

    def draw(self, rng: np.random.Generator, size: int, run: int) -> tuple[np.ndarray, np.ndarray]:
        """About `size` sentences in runs of consecutive ones, and their pairs as (2, pairs) places among them."""
        starts = rng.integers(len(self.train), size=max(size // (run + 1), 1))
        firsts = np.unique(self.train.take(starts[:, None] + np.arange(run), mode="wrap"))
        sentences, places = np.unique([firsts, firsts + 1], return_inverse=True)
        return sentences, places.reshape(2, -1)


def _pairs_among(store: TokenStore, allowed: np.ndarray | bool = True) -> np.ndarray:
    """The pairs whose two sentences are both allowed, both have words, and lie in one document."""
    usable = allowed & (np.diff(store.sentences) > 0)
    starts_a_pair = usable[:-1] & usable[1:]
    starts_a_pair[store.documents[1:-1] - 1] = False
    return np.flatnonzero(starts_a_pair)


def _sample(firsts: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """The choice goes by each sentence's own hash, so that a growing corpus changes it little."""
    order = np.argsort(uniform_hash(hashes[firsts], salt=1), kind="stable")
    return np.sort(firsts[order[:MOST_HELD_OUT]])


def gate_pairs(store: TokenStore, seen: np.ndarray) -> np.ndarray:
    """The pairs that are held out of a corpus of any size, less those with a sentence whose hash is in `seen`."""
    hashes = store.sentence_hashes()
    _, for_scoring = set_aside(store, HELD_OUT_SHARES[0])
    return _sample(_pairs_among(store, for_scoring & ~np.isin(hashes, seen)), hashes)


def too_few_pairs(store: TokenStore, name: str) -> str | None:
    """What to tell the user if the corpus is too small to train on."""
    count = len(_pairs_among(store))
    if count >= FEWEST_PAIRS:
        return None
    return (
        f"{name}: only {count:,} pairs of neighbouring sentences, among {len(store.sentences) - 1:,} sentences in "
        f"{len(store.documents) - 1:,} documents; the encoder needs {FEWEST_PAIRS} at least, and far more to do well. "
        "Rows of a table are not neighbours. Give running text, such as articles, reports or books, and then "
        "encode your rows with that model."
    )


def reciprocal_ranks(queries: Any, answers: Any, firsts: np.ndarray) -> np.ndarray:
    """By the dot product. A query is never its own candidate."""
    scores = queries @ answers.T
    scores = scores.toarray() if sparse.issparse(scores) else scores
    scores[firsts[:, None] == firsts + 1] = -np.inf
    return 1 / ranks_of(scores.diagonal(), scores)
