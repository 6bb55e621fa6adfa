"""Evaluates new tokens by retrieval: the word is the query, and its held-out sentences, without it, are the answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch.nn import functional as F

from fewword.metrics import paired_difference, ranks_of
from fewword.pretrained.encoder import open_encoder
from fewword.text.arrays import text_hashes, uniform_hash
from fewword.tokens.candidates import WordCorpus, WordUses
from fewword.tokens.selection import topics_of

OURS = "with new tokens"
ORIGINAL = "the original encoder"
HELD_OUT_SHARE = 0.1  # of the sentences, for the gate and again for the test
SPLIT_SALT = 7
SENTENCES_A_WORD = 20
RIVALS = 500  # distractor sentences


def split_of(sentences: pl.Series, split: str) -> pl.Series:
    """The sentences in this split. A hash of the text decides, so a sentence never changes split."""
    edges = [HELD_OUT_SHARE, 2 * HELD_OUT_SHARE]
    sides = np.array(["gate", "test", "train"])[
        np.searchsorted(edges, uniform_hash(text_hashes(sentences), SPLIT_SALT))
    ]
    return sentences.filter(sides == split)


class SentenceSearch:
    """Each item is a word and one of its sentences, which the word alone must find among sentences without it."""

    def __init__(self, sentences: pl.Series, language: str, words: Sequence[str]) -> None:
        corpus = WordCorpus(sentences, language=language)
        uses = corpus.uses(words, SENTENCES_A_WORD)
        self.items = [WordUses(use.word, [context]) for use in uses for context in use.contexts]
        self._rivals = corpus.sentences.gather(np.argsort(uniform_hash(text_hashes(corpus.sentences)))[:RIVALS])

    @torch.no_grad()
    def reciprocal_ranks(self, folder: Path) -> np.ndarray:
        encoder = open_encoder(folder)
        words = [item.word for item in self.items]
        queries = encoder.embed_words(words)
        own = (queries * F.normalize(topics_of(self.items, encoder), dim=1)).sum(dim=1).cpu().numpy()
        rivals = topics_of([WordUses("", [[sentence]]) for sentence in self._rivals], encoder)
        lower = self._rivals.str.to_lowercase()
        holds = {word: lower.str.contains(word, literal=True).to_numpy() for word in set(words)}
        others = np.where(np.stack([holds[word] for word in words]), -np.inf, (queries @ rivals.T).cpu().numpy())
        return 1 / ranks_of(own, np.column_stack([own, others]))


def score_tokens(folder: Path, original: Path, search: SentenceSearch) -> list[dict[str, Any]]:
    """A row for each of the two encoders, with the paired MRR difference. Empty if no word has a held-out sentence."""
    if not search.items:
        return []
    scores = {OURS: search.reciprocal_ranks(folder), ORIGINAL: search.reciprocal_ranks(original)}
    rows = []
    for method, ranks in scores.items():
        lead = paired_difference(scores[OURS], ranks)
        rows.append({"method": method, "sentences": len(ranks), "mrr": float(ranks.mean()), "lead": lead})
    return rows
