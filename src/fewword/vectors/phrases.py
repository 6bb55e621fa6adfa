"""Where a set of vectors has `New_York`, the two tokens `New York` are read as that one, but `New, York` are not."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from fewword.text.arrays import numbered, ranges
from fewword.text.segmentation import Matches, Trie
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Words
from fewword.vectors.word_vectors import Vectors

PHRASES = "phrases"  # a key of the vectors' origin


def phrases_in(vectors: Vectors) -> tuple[pl.Series, Words]:
    return vectors.tokeniser.phrases(pl.Series(vectors.words, dtype=pl.String), vectors.cased)


def _without_overlaps(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Greedy left-to-right choice of matches that do not overlap, vectorised by pointer jumping."""
    jump = np.append(np.searchsorted(starts, starts + lengths), len(starts))
    taken = np.arange(len(jump)) == 0
    while jump[0] < len(starts):
        taken[jump[taken]] = True
        jump = jump[jump]
    return taken[:-1]


def _keys(words: list[str], vectors: Vectors) -> np.ndarray:
    """A number for each word, which ignores its case if the vectors do."""
    spellings = pl.Series(words, dtype=pl.String)
    return (spellings if vectors.cased else vectors.rules.lower_all(spellings)).hash().to_numpy()


class _Phrases:
    """The vectors' phrases as words, each with the punctuation before it."""

    def __init__(self, vectors: Vectors) -> None:
        self.names, parts = phrases_in(vectors)
        self._trie = Trie(_keys(parts.spellings.to_list(), vectors)[parts.ids], parts.lengths, parts.gaps)

    def matches(self, keys: np.ndarray, gaps: np.ndarray | None, sentence: np.ndarray) -> Matches:
        """From the left, the longest, and within a sentence."""
        found = self._trie.matches(keys, sentence, np.zeros(len(keys), np.uint8) if gaps is None else gaps)
        several = np.flatnonzero(found.lengths > 1)[::-1]
        longest = several[np.unique(found.starts[several], return_index=True)[1]]
        taken = longest[_without_overlaps(found.starts[longest], found.lengths[longest])]
        return Matches(*(column[taken] for column in found))


_PREPARED: WeakKeyDictionary[Vectors, _Phrases] = WeakKeyDictionary()


def join_phrases(store: TokenStore, vectors: Vectors) -> TokenStore:
    """The same sentences and token ids, with further ids for the phrases. Only for vectors that ask for it."""
    if not (vectors.joins_phrases and len(store.tokens)):
        return store
    if vectors not in _PREPARED:
        _PREPARED[vectors] = _Phrases(vectors)
    phrases = _PREPARED[vectors]
    keys = _keys(store.words, vectors)
    index = {word: token for token, word in enumerate(store.words)}
    tokens = np.empty_like(store.tokens)
    size = 0
    counts = np.zeros(0, np.int64)
    shortened = np.zeros(len(store.sentences), np.int64)
    for start, ids, sentence in store.chunks():
        starts, lengths, entries = phrases.matches(keys[ids], store.gaps_at(slice(start, start + len(ids))), sentence)
        used, places = np.unique(entries, return_inverse=True)
        joined = ids.copy()
        joined[starts] = numbered(phrases.names.gather(used), index)[places]
        joined = np.delete(joined, ranges(starts + 1, lengths - 1))
        np.add.at(shortened, sentence[starts] + 1, lengths - 1)
        tokens[size : size + len(joined)] = joined
        size += len(joined)
        counts = np.pad(counts, (0, len(index) - len(counts))) + np.bincount(joined, minlength=len(index))
    sentences = store.sentences - np.cumsum(shortened)
    return replace(store, words=list(index), counts=counts, tokens=tokens[:size], sentences=sentences, gaps=None)
