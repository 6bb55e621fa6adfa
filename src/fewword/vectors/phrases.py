"""Where a set of vectors has `New_York`, the two tokens `New York` are read as that one."""

from dataclasses import replace

import numpy as np
import polars as pl

from fewword.text.store import TokenStore, numbered, ranges
from fewword.vectors.word_vectors import Vectors

PHRASES = "phrases"  # a key of the vectors' origin
_PHRASE = r"^[^_]+(_[^_]+)+$"
LEAST_PHRASE_SHARE = 0.02  # of a vocabulary; even one without phrases has a few names such as `snake_case`


def has_phrases(vectors: Vectors) -> bool:
    phrases = pl.Series(vectors.words, dtype=pl.String).str.contains(_PHRASE).sum()
    return bool(phrases > LEAST_PHRASE_SHARE * len(vectors))


def _without_overlaps(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Which matches to take: the first, then the first after its end, and so on. Each round doubles the stride."""
    jump = np.append(np.searchsorted(starts, starts + lengths), len(starts))
    taken = np.arange(len(jump)) == 0
    while jump[0] < len(starts):
        taken[jump[taken]] = True
        jump = jump[jump]
    return taken[:-1]


class _Trie:
    """The phrases whose words all occur in a text, as a tree that numpy can walk from every token at once.

    Each word has a number, its *key*. An edge of the tree is coded as `node * key count + key`, and the node that it
    leads to is its place among the sorted edges of its depth.
    """

    def __init__(self, words: list[str], vectors: Vectors) -> None:
        spellings = pl.Series(words, dtype=pl.String)
        if not vectors.cased:
            spellings = spellings.str.to_lowercase()
        keys = pl.Enum(spellings.unique(maintain_order=True))
        self._key_of = spellings.cast(keys).to_physical().to_numpy().astype(np.int64)  # by token id
        self._key_count = len(keys.categories)
        table = pl.DataFrame({"name": vectors.words}).filter(pl.col("name").str.contains(_PHRASE))
        parts = pl.col("name").str.split("_").list.eval(pl.element().cast(keys, strict=False).to_physical())
        table = table.with_columns(parts=parts).filter(pl.col("parts").list.count_matches(None) == 0)
        self.names = table["name"]
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        lengths = table["parts"].list.len().to_numpy()
        node = np.zeros(len(table), np.int64)
        for depth in range(lengths.max(initial=0)):
            longer = np.flatnonzero(lengths > depth)
            key = table["parts"].gather(longer).list.get(depth).to_numpy()
            edges, node[longer] = np.unique(node[longer] * self._key_count + key, return_inverse=True)
            ending = np.flatnonzero(lengths == depth + 1)
            phrase_at = np.full(len(edges), -1)  # the phrase that ends at each node, if one does
            phrase_at[node[ending]] = ending
            self._levels.append((edges, phrase_at))

    def matches(self, ids: np.ndarray, sentence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start, length and number of each phrase: from the left, the longest, and within a sentence."""
        starts = np.arange(len(ids))  # of the walks that are still in the tree
        node = np.zeros(len(ids), np.int64)
        lengths = np.zeros_like(starts)
        numbers = np.zeros_like(starts)
        sentence = np.append(sentence, -1)
        for depth, (edges, phrase_at) in enumerate(self._levels):
            code = node * self._key_count + self._key_of[ids.take(starts + depth, mode="clip")]
            node = np.searchsorted(edges, code).clip(max=len(edges) - 1)
            goes_on = (edges[node] == code) & (sentence[starts + depth] == sentence[starts])
            starts = starts[goes_on]
            node = node[goes_on]
            complete = phrase_at[node] >= 0
            lengths[starts[complete]] = depth + 1
            numbers[starts[complete]] = phrase_at[node[complete]]
        starts = np.flatnonzero(lengths)
        starts = starts[_without_overlaps(starts, lengths[starts])]
        return starts, lengths[starts], numbers[starts]


def join_phrases(store: TokenStore, vectors: Vectors) -> TokenStore:
    """The same sentences and token ids, with further ids for the phrases. Only for vectors that ask for it."""
    if not (vectors.joins_phrases and len(store.tokens)):
        return store
    trie = _Trie(store.words, vectors)
    index = {word: token for token, word in enumerate(store.words)}
    id_of = numbered(trie.names, index)
    tokens = np.empty_like(store.tokens)
    size = 0
    counts = np.zeros(len(index), np.int64)
    shortened = np.zeros(len(store.sentences), np.int64)
    for _, ids, sentence in store.chunks():
        starts, lengths, numbers = trie.matches(ids, sentence)
        joined = ids.copy()
        joined[starts] = id_of[numbers]
        joined = np.delete(joined, ranges(starts + 1, lengths - 1))
        np.add.at(shortened, sentence[starts] + 1, lengths - 1)
        tokens[size : size + len(joined)] = joined
        size += len(joined)
        counts += np.bincount(joined, minlength=len(counts))
    sentences = store.sentences - np.cumsum(shortened)
    return replace(store, words=list(index), counts=counts, tokens=tokens[:size], sentences=sentences)
