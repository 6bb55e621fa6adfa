"""From a token store to what the network reads: each spelling described once, and sentences packed by time step."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.lookup import Lookup
from fewword.text.store import TokenStore, ranges

FEWEST_USES = 5


class Batch(NamedTuple):
    """Longest sentence first. Step t holds the t-th token of the first sizes[t] sentences, so there is no padding."""

    words: Tensor  # (forms,): the number in the encoder's own vocabulary, or 0
    vectors: Tensor  # (forms, dimensions): for the other words, the base vector or zeros
    forms: Tensor  # (2, tokens), step after step: read forwards, and backwards
    sentence: Tensor  # (tokens,): the place of each token's sentence, in this order
    sizes: list[int]
    places: Tensor  # (sentences,): where each sentence asked for stands in this order


@dataclass
class Inputs:
    """A *form* is a spelling with its vector. Sentence s is the tokens from offsets[s] up to offsets[s + 1]."""

    lookup: Lookup
    words: np.ndarray  # this and the next: by form
    rows: np.ndarray
    form: np.ndarray  # by token
    offsets: np.ndarray
    inferred: np.ndarray  # the vectors of the last forms, from a words model

    def batch(self, sentences: np.ndarray, device: torch.device, most: int | None = None) -> Batch:
        """Every sentence must have a token. With `most`, only that many of each are read."""
        lengths = (self.offsets[sentences + 1] - self.offsets[sentences]).clip(max=most)
        order = np.argsort(-lengths, kind="stable")
        starts, lengths = self.offsets[sentences[order]], lengths[order]
        sizes = np.searchsorted(-lengths, -np.arange(lengths[0]))
        step, place = np.repeat(np.arange(len(sizes)), sizes), ranges(0 * sizes, sizes)
        forms, at = np.unique(
            self.form[starts[place] + np.stack([step, lengths[place] - 1 - step])], return_inverse=True
        )
        others = np.flatnonzero(self.words[forms] == 0)
        vectors = np.zeros((len(forms), self.inferred.shape[1]), np.float32)
        vectors[others] = self.lookup.directions(self.rows[forms[others]])
        guessed = forms - (len(self.words) - len(self.inferred))
        vectors[guessed >= 0] = self.inferred[guessed[guessed >= 0]]
        arrays = (self.words[forms], vectors, at.reshape(2, -1), place, np.argsort(order))
        words, directions, packed, sentence, places = (torch.from_numpy(array).to(device) for array in arrays)
        return Batch(words, directions, packed, sentence, sizes.tolist(), places)


@dataclass
class Reader:
    vocabulary: list[str]  # in lower case, commonest first: the words that get a learned vector
    lookup: Lookup

    @classmethod
    def fit(cls, store: TokenStore, lookup: Lookup, size: int) -> Self:
        counts = pl.DataFrame({"word": [word.lower() for word in store.words], "count": store.counts})
        common = counts.group_by("word").sum().filter(pl.col("count") >= FEWEST_USES)
        return cls(common.sort("count", "word", descending=[True, False])["word"].head(size).to_list(), lookup)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}

    def unknown(self, text: str) -> tuple[list[str], int]:
        """The words of a text that have neither a learned nor a base vector, and how many others it has."""
        words = TokenStore.of_texts([text]).words
        rows = self.lookup.rows(words)[0]
        lacking = [word for word, row in zip(words, rows, strict=True) if row < 0 and word.lower() not in self._numbers]
        return lacking, len(words) - len(lacking)

    def read(self, store: TokenStore, infer: bool = True) -> Inputs:
        """With `infer` and a words model, a word that nothing else knows gets a vector from its own sentence."""
        words = np.array([self._numbers.get(word.lower(), 0) for word in store.words], np.int64)
        rows, new = self.lookup.rows(store.words)
        form, inferred = store.tokens, np.zeros((0, self.lookup.vectors.dimensions), np.float32)
        if infer and self.lookup.model:
            at = np.flatnonzero((new & (words == 0))[form])
            sentence, reach, spelt = store.sentence_of(at), self.lookup.model.window, np.array(store.words, object)
            first = np.maximum(at - reach, store.sentences[sentence])
            end = np.minimum(at + reach + 1, store.sentences[sentence + 1])
            contexts = ([" ".join(spelt[form[a:b]])] for a, b in zip(first, end, strict=True))
            inferred = self.lookup.inferred(list(zip(spelt[form[at]], contexts, strict=True)))
            found = inferred.any(axis=1)
            form, inferred = form.copy(), inferred[found]
            form[at[found]] = len(words) + np.arange(len(inferred))
            words, rows = np.pad(words, (0, len(inferred))), np.pad(rows, (0, len(inferred)))
        return Inputs(self.lookup, words, rows, form, store.sentences, inferred)
