"""Scores from a collection's own words: BM25, and its topics by latent semantic analysis."""

import logging
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import bm25s
import numpy as np
import polars as pl
from scipy import sparse

from fewword.search.keywords import STOP, certain_keys, keys_of, query_keys, spellings_of
from fewword.search.reuse import Previous
from fewword.text.characters import without_surrogates
from fewword.text.terms import count_matrix, stem_topics, terms_of
from fewword.vectors.word_vectors import unit

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own logger to say everything.

BM25 = "bm25"
COUNTS = "bm25/counts.npy"  # of each key in each passage, in the order of the weights
SPELLINGS = "spellings.arrow"
STEM_TOPICS = "stem-topics.npy"
PASSAGE_TOPICS = "passage-topics.npy"
ROWS_A_STEP = 50_000
K1, B = 0.9, 0.4  # Anserini's, which suit a mixture better than Lucene's
ABSENT = -1  # the number of a key that the collection lacks


def _counts_after(
    previous: Previous, texts: pl.Series, language: str
) -> tuple[sparse.csr_matrix, pl.Series, pl.Series]:
    """As `count_matrix` would give, but only the new passages are read. Also the previous index's keys."""
    ranker = bm25s.BM25.load(previous.folder / BM25, mmap=True, show_progress=False)
    old_keys = pl.Series(list(ranker.vocab_dict), dtype=pl.String)
    stored = (np.load(previous.folder / COUNTS), ranker.scores["indices"], ranker.scores["indptr"])
    old = sparse.csc_matrix(stored, (previous.manifest["passages"], len(old_keys))).tocsr()[
        previous.rows[previous.kept]
    ]
    uses = keys_of(texts.gather(previous.new), language)
    new, new_keys = count_matrix(uses["text"], uses["key"], len(previous.new))
    keys = pl.concat([old_keys.filter(old.getnnz(axis=0) > 0), new_keys]).unique().sort()
    parts = [
        sparse.csr_matrix(
            (part.data, keys.search_sorted(own).to_numpy()[part.indices], part.indptr), (part.shape[0], len(keys))
        )
        for part, own in ((old, old_keys), (new, new_keys))
    ]
    return sparse.vstack(parts, "csr")[np.argsort(np.concatenate([previous.kept, previous.new]))], keys, old_keys


def _write_bm25(counts: sparse.csr_matrix, keys: pl.Series, folder: Path) -> None:
    """Lucene's BM25. bm25s would compute the same, but only from a list of every passage's tokens."""
    by_key = counts.tocsc()
    holders = np.diff(by_key.indptr)
    rarity = np.log1p((counts.shape[0] - holders + 0.5) / (holders + 0.5)).astype(np.float32)
    lengths = np.asarray(counts.sum(axis=1), np.float32).ravel()
    damping = K1 * (1 - B + B * lengths / max(lengths.mean(), 1e-9))
    weights = np.repeat(rarity, holders) * by_key.data / (by_key.data + damping[by_key.indices])
    ranker = bm25s.BM25(K1, B)
    ranker.scores = {"data": weights, "indices": by_key.indices, "indptr": by_key.indptr, "num_docs": counts.shape[0]}
    ranker.vocab_dict = {key: number for number, key in enumerate(keys)}
    ranker.nonoccurrence_array = None
    ranker.save(folder / BM25, show_progress=False)
    np.save(folder / COUNTS, by_key.data.astype(np.uint16))


def _passage_topics(counts: sparse.csr_matrix, topics: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(counts.getnnz(axis=0))
    exact = topics[used].astype(np.float32)
    starts = range(0, max(counts.shape[0], 1), ROWS_A_STEP)
    parts = (counts[start : start + ROWS_A_STEP][:, used].log1p() @ exact for start in starts)
    return np.concatenate([unit(part).astype(np.float16) for part in parts])


def write_keywords(texts: pl.Series, language: str, folder: Path, fitted: Previous | None = None) -> None:
    """The topics of a `fitted` index stay, and a key that it lacked has none."""
    if fitted:
        counts, keys, old_keys = _counts_after(fitted, texts, language)
        old_topics = np.load(fitted.folder / STEM_TOPICS, mmap_mode="r")
        topics = np.zeros((len(keys), old_topics.shape[1]), np.float16)
        topics[keys.is_in(old_keys.implode()).to_numpy()] = old_topics[old_keys.is_in(keys.implode()).to_numpy()]
        by_passage = np.load(fitted.folder / PASSAGE_TOPICS, mmap_mode="r")[fitted.rows]
        by_passage[fitted.new] = _passage_topics(counts[fitted.new], topics)
        spellings = pl.concat(
            [pl.read_ipc(fitted.folder / SPELLINGS), spellings_of(texts.gather(fitted.new), language)]
        )
    else:
        uses = keys_of(texts, language)
        counts, keys = count_matrix(uses["text"], uses["key"], len(texts))
        content = counts.multiply(~keys.str.starts_with(STOP).to_numpy()).tocsr()
        content.eliminate_zeros()
        topics = stem_topics(content)
        by_passage = _passage_topics(content, topics)
        spellings = spellings_of(texts, language)
    _write_bm25(counts, keys, folder)
    np.save(folder / STEM_TOPICS, topics)
    np.save(folder / PASSAGE_TOPICS, by_passage)
    spellings.filter(pl.col("key").is_in(keys.implode())).unique("word").sort("word").write_ipc(folder / SPELLINGS)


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
        return self.numbers_of(keys)

    def numbers_of(self, keys: Iterable[str]) -> np.ndarray:
        return np.array([self._ranker.vocab_dict.get(key, ABSENT) for key in keys], np.int64)

    def passages_with(self, keys: np.ndarray) -> np.ndarray:
        """How many have each key."""
        starts = self._ranker.scores["indptr"]
        return np.where(keys == ABSENT, 0, starts[keys + 1] - starts[keys])

    def may_hold(self, phrase: str) -> np.ndarray:
        """The passages that could have these very words."""
        keys = [] if self._has_only_stems else certain_keys(phrase, self.language)
        return self.with_all(self.numbers_of(keys)) if keys else np.arange(len(self.passage_topics))

    def coverage(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of these passages, the share of the keys that it has. Each counts by its rarity."""
        covered = np.zeros(len(rows))
        distinct = np.append(np.unique(keys[keys != ABSENT]), keys[keys == ABSENT])
        for key in distinct[distinct != ABSENT]:
            covered += self.rarity(key[None], 1) * np.isin(rows, self._holders(key), kind="table")
        return covered / max(self.rarity(distinct, 1), 1e-9)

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
        counts = self.passages_with(keys).clip(min=at_least)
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
