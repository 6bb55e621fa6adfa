"""The occurrence index: where each wanted word stands, once a sentence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewword.text.store import TokenStore, chance


@dataclass
class Occurrences:
    """Word w stands at positions[offsets[w] : offsets[w + 1]]."""

    positions: np.ndarray
    offsets: np.ndarray

    @classmethod
    def grouped(cls, owners: np.ndarray, positions: np.ndarray, words: int) -> Self:
        offsets = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=words))])
        return cls(positions[np.argsort(owners, kind="stable")], offsets)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.counts)

    def where(self, keep: np.ndarray) -> Self:
        return type(self)(self.positions[keep], np.concatenate([[0], np.cumsum(keep)])[self.offsets])

    def at_most(self, most: int, seed: int) -> Self:
        """A random `most` of each word's positions, in random order."""
        owners = self.owners
        shuffled = type(self)(self.positions[np.argsort(owners + chance(self.positions, seed))], self.offsets)
        return shuffled.where(np.arange(len(owners)) - self.offsets[owners] < most)


def find_occurrences(store: TokenStore, owner: np.ndarray, words: int, about: int | None = None) -> Occurrences:
    """The first place in each sentence of each word. `owner` maps a token id to its word's number, or to -1.

    Of a word more frequent than `about`, a random sample of about that size is kept, which bounds the memory.
    """
    wanted = owner >= 0
    totals = np.bincount(owner[wanted], store.counts[wanted], words)
    share = np.ones(words) if about is None else about / np.maximum(totals, 1)
    found_owners, found_positions = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for start, ids, sentence in store.chunks():
        at = np.flatnonzero(wanted[ids])
        owners = owner[ids[at]]
        pairs = sentence[at] * words + owners
        sampled = np.flatnonzero(chance(pairs) < share[owners])
        first = sampled[np.unique(pairs[sampled], return_index=True)[1]]
        found_owners.append(owners[first].astype(np.int32))
        found_positions.append(start + at[first])
    return Occurrences.grouped(np.concatenate(found_owners), np.concatenate(found_positions), words)
