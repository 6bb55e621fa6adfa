"""Where a set of vectors has `New_York`, the two tokens `New York` are read as that one."""

from dataclasses import replace

import numpy as np
import polars as pl

from fewword.text.store import TokenStore, ranges
from fewword.vectors.word_vectors import Vectors

PHRASES = "phrases"  # a key of the vectors' origin
_PHRASE = r"^[^_]+(_[^_]+)+$"
CONVENTION = 0.02  # of a vocabulary; any has a few names such as `snake_case`


def has_phrases(vectors: Vectors) -> bool:
    return bool(pl.Series(vectors.words, dtype=pl.String).str.contains(_PHRASE).sum() > CONVENTION * len(vectors))


def _apart(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of matches in order: the first, then the first after its end, and so on. Each round doubles the stride."""
    jump = np.append(np.searchsorted(starts, starts + lengths), len(starts))
    taken = np.arange(len(jump)) == 0
    while jump[0] < len(starts):
        taken[jump[taken]] = True
        jump = jump[jump]
    return taken[:-1]


class _Trie:
    """The phrases whose words all occur. At each depth, a node is a place in the sorted codes of its edges."""

    def __init__(self, words: list[str], vectors: Vectors) -> None:
        spelt = pl.Series(words, dtype=pl.String)
        spelt = spelt if vectors.cased else spelt.str.to_lowercase()
        keys = pl.Enum(spelt.unique(maintain_order=True))
        self._key, self._keys = spelt.cast(keys).to_physical().to_numpy().astype(np.int64), len(keys.categories)
        table = pl.DataFrame({"name": vectors.words}).filter(pl.col("name").str.contains(_PHRASE))
        parts = pl.col("name").str.split("_").list.eval(pl.element().cast(keys, strict=False).to_physical())
        table = table.with_columns(parts=parts).filter(pl.col("parts").list.count_matches(None) == 0)
        self.names, self._levels = table["name"], list[tuple[np.ndarray, np.ndarray]]()
        lengths, node = table["parts"].list.len().to_numpy(), np.zeros(len(table), np.int64)
        for depth in range(lengths.max(initial=0)):
            long = np.flatnonzero(lengths > depth)
            key = table["parts"].gather(long).list.get(depth).to_numpy()
            edges, node[long] = np.unique(node[long] * self._keys + key, return_inverse=True)
            ending, phrase = np.flatnonzero(lengths == depth + 1), np.full(len(edges), -1)
            phrase[node[ending]] = ending
            self._levels.append((edges, phrase))

    def matches(self, ids: np.ndarray, sentence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start, length and number of each phrase: from the left, the longest, and within a sentence."""
        at, node = np.arange(len(ids)), np.zeros(len(ids), np.int64)
        lengths, numbers, sentence = np.zeros_like(at), np.zeros_like(at), np.append(sentence, -1)
        for depth, (edges, phrase) in enumerate(self._levels):
            code = node * self._keys + self._key[ids.take(at + depth, mode="clip")]
            node = np.searchsorted(edges, code).clip(max=len(edges) - 1)
            goes_on = (edges[node] == code) & (sentence[at + depth] == sentence[at])
            at, node = at[goes_on], node[goes_on]
            whole = phrase[node] >= 0
            lengths[at[whole]], numbers[at[whole]] = depth + 1, phrase[node[whole]]
        starts = np.flatnonzero(lengths)
        starts = starts[_apart(starts, lengths[starts])]
        return starts, lengths[starts], numbers[starts]


def join_phrases(store: TokenStore, vectors: Vectors) -> TokenStore:
    """The same sentences and token ids, with further ids for the phrases. Only for vectors that ask for it."""
    if not (vectors.joins_phrases and len(store.tokens)):
        return store
    trie, index = _Trie(store.words, vectors), {word: at for at, word in enumerate(store.words)}
    id_of = np.array([index.setdefault(name, len(index)) for name in trie.names], np.int32)
    tokens, size = np.empty_like(store.tokens), 0
    counts, shortened = np.zeros(len(index), np.int64), np.zeros(len(store.sentences), np.int64)
    for _, ids, sentence in store.chunks():
        starts, lengths, numbers = trie.matches(ids, sentence)
        joined = ids.copy()
        joined[starts] = id_of[numbers]
        joined = np.delete(joined, ranges(starts + 1, lengths - 1))
        np.add.at(shortened, sentence[starts] + 1, lengths - 1)
        tokens[size : (size := size + len(joined))] = joined
        counts += np.bincount(joined, minlength=len(counts))
    sentences = store.sentences - np.cumsum(shortened)
    return replace(store, words=list(index), counts=counts, tokens=tokens[:size], sentences=sentences)
