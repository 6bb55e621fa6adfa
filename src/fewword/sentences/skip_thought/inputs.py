"""From a token store to what the network reads: each spelling described once, and sentences packed by time step."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.text.arrays import ranges
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Rules
from fewword.words.lookup import Lookup

FEWEST_USES = 5


class PackedBatch(NamedTuple):
    """Longest sentence first. Step t holds the t-th token of the first sizes[t] sentences, so there is no padding."""

    words: Tensor  # (forms,): the number in the encoder's own vocabulary, or 0
    vectors: Tensor  # (forms, dimensions): for the other words, the base vector or zeros
    forms: Tensor  # (2, tokens), step after step: read forwards, and backwards
    sentence: Tensor  # (tokens,): the place of each token's sentence, in this order
    sizes: list[int]
    places: Tensor  # (sentences,): where each sentence asked for stands in this order


@dataclass
class SentenceInputs:
    """A *form* is a spelling with its vector. Sentence s is the tokens from offsets[s] up to offsets[s + 1]."""

    lookup: Lookup
    words: np.ndarray  # for each form: its number in the encoder's own vocabulary, or 0
    rows: np.ndarray  # for each form: its row in the base vectors
    token_forms: np.ndarray
    offsets: np.ndarray
    inferred: np.ndarray  # the vectors of the last forms, from a words model

    def lengths(self, sentences: np.ndarray) -> np.ndarray:
        return self.offsets[sentences + 1] - self.offsets[sentences]

    def _vectors(self, forms: np.ndarray) -> np.ndarray:
        """Zeros for a form with a learned vector, and otherwise its base vector or the one inferred for it."""
        vectors = np.zeros((len(forms), self.lookup.vectors.dimensions), np.float32)
        not_learned = self.words[forms] == 0
        vectors[not_learned] = self.lookup.directions(self.rows[forms[not_learned]])
        first_inferred = len(self.words) - len(self.inferred)
        is_inferred = forms >= first_inferred
        vectors[is_inferred] = self.inferred[forms[is_inferred] - first_inferred]
        return vectors

    def batch(self, sentences: np.ndarray, device: torch.device, most: int | None = None) -> PackedBatch:
        """Every sentence must have a token. With `most`, only that many of each are read."""
        lengths = self.lengths(sentences)
        if most is not None:
            lengths = np.minimum(lengths, most)
        order = np.argsort(-lengths, kind="stable")
        lengths = lengths[order]
        sizes = np.searchsorted(-lengths, -np.arange(lengths[0]))  # how many sentences are still going at each step
        step = np.repeat(np.arange(len(sizes)), sizes)  # this and the next: for each token
        sentence = ranges(np.zeros_like(sizes), sizes)
        both_ways = np.stack([step, lengths[sentence] - 1 - step])
        positions = self.offsets[sentences[order]][sentence] + both_ways
        forms, packed = np.unique(self.token_forms[positions], return_inverse=True)
        return PackedBatch(
            words=torch.as_tensor(self.words[forms], device=device),
            vectors=torch.as_tensor(self._vectors(forms), device=device),
            forms=torch.as_tensor(packed.reshape(2, -1), device=device),
            sentence=torch.as_tensor(sentence, device=device),
            sizes=sizes.tolist(),
            places=torch.as_tensor(np.argsort(order), device=device),
        )


def _infer(store: TokenStore, positions: np.ndarray, lookup: Lookup, window: int) -> np.ndarray:
    """A words model's vector for the token at each position, from the words around it in its sentence."""
    spellings = np.array(store.words, object)
    sentences = store.sentence_of(positions)
    starts = np.maximum(positions - window, store.sentences[sentences])
    ends = np.minimum(positions + window + 1, store.sentences[sentences + 1])
    contexts = [[" ".join(spellings[store.tokens[start:end]])] for start, end in zip(starts, ends, strict=True)]
    return lookup.inferred(list(zip(spellings[store.tokens[positions]], contexts, strict=True)))


@dataclass
class SentenceReader:
    vocabulary: list[str]  # in lower case, commonest first: the words that get a learned vector
    lookup: Lookup
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        self.lookup.read_by(self.rules)

    def store_of(self, texts: Iterable[str]) -> TokenStore:
        return TokenStore.of_texts(texts, self.lookup.vectors.tokeniser_by(self.rules))

    @classmethod
    def fit(cls, store: TokenStore, lookup: Lookup, size: int) -> Self:
        counts = pl.DataFrame({"word": [store.rules.lower(word) for word in store.words], "count": store.counts})
        common = counts.group_by("word").sum().filter(pl.col("count") >= FEWEST_USES)
        words = common.sort("count", "word", descending=[True, False])["word"].head(size)
        return cls(words.to_list(), lookup, store.rules)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}

    def _own_numbers(self, words: list[str]) -> np.ndarray:
        return np.array([self._numbers.get(self.rules.lower(word), 0) for word in words], np.int64)

    def known_and_unknown(self, text: str) -> tuple[list[str], list[str]]:
        """The words of a text that have a learned or a base vector, and those that have neither."""
        words = self.store_of([text]).words
        rows, _ = self.lookup.rows(words)
        is_known = (rows >= 0) | (self._own_numbers(words) > 0)
        known = list(compress(words, is_known))
        return known, [word for word in words if word not in known]

    def read(self, store: TokenStore, infer: bool = True) -> SentenceInputs:
        """With `infer` and a words model, each use of a word that nothing else knows becomes a form of its own."""
        words = self._own_numbers(store.words)
        rows, lacks_base_vector = self.lookup.rows(store.words)
        if not infer or self.lookup.model is None:
            nothing_inferred = np.zeros((0, self.lookup.vectors.dimensions), np.float32)
            return SentenceInputs(self.lookup, words, rows, store.tokens, store.sentences, nothing_inferred)
        is_new = lacks_base_vector & (words == 0)
        positions = np.flatnonzero(is_new[store.tokens])
        inferred = _infer(store, positions, self.lookup, self.lookup.model.window)
        found = inferred.any(axis=1)
        token_forms = store.tokens.copy()
        token_forms[positions[found]] = len(words) + np.arange(found.sum())
        words = np.pad(words, (0, found.sum()))
        rows = np.pad(rows, (0, found.sum()))
        return SentenceInputs(self.lookup, words, rows, token_forms, store.sentences, inferred[found])
