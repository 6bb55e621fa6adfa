"""Neighbouring sentences: those to train on, and those held out. A pair never crosses a document."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewword.errors import InputError
from fewword.text.store import TokenStore, chance
from fewword.vectors.base_vectors import set_aside

FEWEST = 500
SHARES = (0.05, 0.1, 0.2)  # of the documents; a larger share takes in the smaller, and is used for a small corpus
HELD_OUT = 2_000


@dataclass
class Pairs:
    """Each pair is given by its first sentence."""

    train: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, store: TokenStore, name: str) -> Self:
        real = neighbours(store)
        if real.sum() < FEWEST:
            raise InputError(too_few(store, name))
        for share in SHARES:
            train, held_out = (np.flatnonzero(real & side[:-1] & side[1:]) for side in set_aside(store, share))
            if len(held_out) >= HELD_OUT // 4:
                break
        if len(train) < len(held_out):
            train, held_out = np.flatnonzero(real), held_out[:0]
        return cls(train, _some(held_out, store.sentence_hashes()))

    def draw(self, rng: np.random.Generator, size: int, run: int) -> tuple[np.ndarray, np.ndarray]:
        """About `size` sentences in runs of consecutive ones, and their pairs as (2, pairs) places among them."""
        starts = rng.integers(len(self.train), size=max(size // (run + 1), 1))
        first = np.unique(self.train.take(starts[:, None] + np.arange(run), mode="wrap"))
        sentences, places = np.unique([first, first + 1], return_inverse=True)
        return sentences, places.reshape(2, -1)


def _some(firsts: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    return np.sort(firsts[np.argsort(chance(hashes[firsts], salt=1), kind="stable")[:HELD_OUT]])


def gate_pairs(store: TokenStore, seen: np.ndarray) -> np.ndarray:
    """The pairs that are held out of a corpus of any size, less those with a sentence whose hash is in `seen`."""
    hashes = store.sentence_hashes()
    usable = set_aside(store, SHARES[0])[1] & ~np.isin(hashes, seen)
    return _some(np.flatnonzero(neighbours(store) & usable[:-1] & usable[1:]), hashes)


def neighbours(store: TokenStore) -> np.ndarray:
    """For each sentence but the last: does another follow it in its document, and do both have words?"""
    worded = np.diff(store.sentences) > 0
    real = worded[:-1] & worded[1:]
    real[store.documents[1:-1] - 1] = False
    return real


def too_few(store: TokenStore, name: str) -> str:
    return (
        f"{name}: only {neighbours(store).sum():,} pairs of neighbouring sentences, among {len(store.sentences) - 1:,} "
        f"sentences in {len(store.documents) - 1:,} documents; the encoder needs {FEWEST} at least, and far more to do "
        "well. Rows of a table are not neighbours. Give running text, such as articles, reports or books, and then "
        "encode your rows with that model."
    )
