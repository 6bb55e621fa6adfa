"""Scores from a collection's own words: BM25, and its topics by latent semantic analysis."""

import logging
from functools import reduce
from pathlib import Path

import bm25s
import numpy as np
import polars as pl

from fewword.search.keywords import STOP, keys_of, query_keys
from fewword.text.characters import without_surrogates
from fewword.text.terms import count_matrix, stem_topics, terms_of
from fewword.vectors.word_vectors import unit

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own logger to say everything.

BM25 = "bm25"
STEM_TOPICS = "stem-topics.npy"
PASSAGE_TOPICS = "passage-topics.npy"
ROWS_A_STEP = 50_000
K1, B = 0.9, 0.4  # Anserini's, which suit a mixture better than Lucene's
ABSENT = -1  # the number of a key that the collection lacks


def write_keywords(texts: pl.Series, language: str, folder: Path) -> None:
    uses = keys_of(texts, language)
    counts, keys = count_matrix(uses["text"], uses["key"], len(texts))
    every_use = np.repeat(counts.indices, counts.data.astype(np.int64))
    ends = np.cumsum(np.asarray(counts.sum(axis=1), np.int64))[:-1]
    numbers = {key: number for number, key in enumerate(keys)}
    ranker = bm25s.BM25(K1, B, csc_backend="scipy")
    with np.errstate(invalid="ignore"):  # In a collection with no word, the mean length is zero.
        ranker.index(([own.tolist() for own in np.split(every_use, ends)], numbers), False, show_progress=False)
    ranker.save(folder / BM25, show_progress=False)

    counts.data[keys.str.starts_with(STOP).to_numpy()[counts.indices]] = 0
    counts.eliminate_zeros()
    topics = stem_topics(counts)
    np.save(folder / STEM_TOPICS, topics)
    exact = topics.astype(np.float32)
    parts = (counts[start : start + ROWS_A_STEP].log1p() @ exact for start in range(0, len(texts), ROWS_A_STEP))
    np.save(folder / PASSAGE_TOPICS, np.concatenate([unit(part).astype(np.float16) for part in parts]))


class KeywordIndex:
    def __init__(self, folder: Path, language: str, has_only_stems: bool = False) -> None:
        self.language = language
        self._has_only_stems = has_only_stems  # as the first indexes do
        self._ranker = bm25s.BM25.load(folder / BM25, mmap=True, show_progress=False)
        self._stem_topics = np.load(folder / STEM_TOPICS, mmap_mode="r")
        self.passage_topics = np.load(folder / PASSAGE_TOPICS, mmap_mode="r")

    def keys_in(self, query: str) -> np.ndarray:
        """The number of each of its keys."""
        query = without_surrogates(query)
        if self._has_only_stems:
            keys = terms_of(pl.Series([query]), self.language)["stem"].to_list()
        else:
            keys = query_keys(query, self.language)
        return np.array([self._ranker.vocab_dict.get(key, ABSENT) for key in keys], np.int64)

    def bm25(self, keys: np.ndarray) -> np.ndarray:
        """A score for every passage."""
        known = keys[keys != ABSENT].tolist()
        return self._ranker.get_scores_from_ids(known) if known else np.zeros(len(self.passage_topics), np.float32)

    def _holders(self, key: int) -> np.ndarray:
        starts = self._ranker.scores["indptr"]
        return self._ranker.scores["indices"][starts[key] : starts[key + 1]]

    def with_all(self, keys: np.ndarray) -> np.ndarray:
        """The passages that have every one of the keys."""
        if not len(keys) or ABSENT in keys:
            return np.zeros(0, np.int64)
        return reduce(np.intersect1d, sorted(map(self._holders, np.unique(keys)), key=len))

    def rarity(self, keys: np.ndarray, at_least: int) -> float:
        """The sum of the keys' inverse document frequencies, if each were in at least so many passages."""
        counts = np.array([max(0 if key == ABSENT else len(self._holders(key)), at_least) for key in keys])
        return float(np.log1p((len(self.passage_topics) - counts + 0.5) / (counts + 0.5)).sum())

    def completeness(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For a passage with every key that the collection has, their share of all the keys. For any other, zero."""
        known = keys[keys != ABSENT]
        has_them = np.ones(len(rows), bool)
        for key in np.unique(known):
            if has_them.any():
                has_them &= np.isin(rows, self._holders(key), kind="table")
        return has_them * len(known) / max(len(keys), 1)

    def topics(self, keys: np.ndarray) -> np.ndarray:
        numbers, counts = np.unique(keys[keys != ABSENT], return_counts=True)
        return unit(np.log1p(counts) @ self._stem_topics[numbers].astype(np.float32)).astype(np.float32)
