"""Scores from a collection's own words: BM25, and its topics by latent semantic analysis."""

import logging
from pathlib import Path

import bm25s
import numpy as np
import polars as pl

from fewword.text.characters import without_surrogates
from fewword.text.terms import stem_counts, stem_topics, terms_of
from fewword.vectors.word_vectors import unit

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own logger to say everything.

BM25 = "bm25"

STEM_TOPICS = "stem-topics.npy"

PASSAGE_TOPICS = "passage-topics.npy"

ROWS_A_STEP = 50_000


def write_keywords(texts: pl.Series, language: str, folder: Path) -> None:
    counts, stems = stem_counts(texts, language)
    every_use = np.repeat(counts.indices, counts.data.astype(np.int64))
    ends = np.cumsum(np.asarray(counts.sum(axis=1), np.int64))[:-1]
    numbers = {stem: number for number, stem in enumerate(stems)}
    ranker = bm25s.BM25(csc_backend="scipy")
    with np.errstate(invalid="ignore"):  # In a collection of stop words alone, the mean length is zero.
        ranker.index(([own.tolist() for own in np.split(every_use, ends)], numbers), False, show_progress=False)
    ranker.save(folder / BM25, show_progress=False)

    topics = stem_topics(counts)
    np.save(folder / STEM_TOPICS, topics)
    exact = topics.astype(np.float32)
    parts = (counts[start : start + ROWS_A_STEP].log1p() @ exact for start in range(0, len(texts), ROWS_A_STEP))
    np.save(folder / PASSAGE_TOPICS, np.concatenate([unit(part).astype(np.float16) for part in parts]))


class KeywordIndex:
    def __init__(self, folder: Path, language: str) -> None:
        self.language = language
        self._ranker = bm25s.BM25.load(folder / BM25, mmap=True, show_progress=False)
        self._stem_topics = np.load(folder / STEM_TOPICS, mmap_mode="r")
        self.passage_topics = np.load(folder / PASSAGE_TOPICS, mmap_mode="r")

    def stems_in(self, query: str) -> list[int]:
        """The numbers of those of its stems that the collection has."""
        numbers = self._ranker.vocab_dict
        stems = terms_of(pl.Series([without_surrogates(query)]), self.language)["stem"]
        return [numbers[stem] for stem in stems if stem in numbers]

    def bm25(self, stems: list[int]) -> np.ndarray:
        """A score for every passage."""
        return self._ranker.get_scores_from_ids(stems) if stems else np.zeros(len(self.passage_topics), np.float32)

    def topics(self, stems: list[int]) -> np.ndarray:
        numbers, counts = np.unique(np.array(stems, np.int64), return_counts=True)
        return unit(np.log1p(counts) @ self._stem_topics[numbers].astype(np.float32)).astype(np.float32)
