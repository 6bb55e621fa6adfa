"""From tokens to what the network reads. A text of any length becomes pieces, and each spelling is described once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.lookup import Lookup
from fewword.pretrained.token_features import Pretrained
from fewword.text.spans import Tokenised
from fewword.text.store import offsets_of, ranges

PIECE = 96  # tokens; a longer text is read in several pieces, cut at sentence ends where there are any
LETTERS = 16  # of a longer word, the first and last seven are read
ALPHABET = 512
MOST_CONTEXTS = 20
TOKENS_A_BATCH = 8_192


class Batch(NamedTuple):
    vectors: Tensor  # (forms, dimensions); zeros for a word that has none
    words: Tensor  # (forms,): the number in the tagger's own vocabulary, or 0
    letters: Tensor  # (forms, LETTERS)
    form: Tensor  # (tokens,), piece after piece
    forwards: Tensor  # (tokens,): its cell in a grid of (longest piece, pieces)
    backwards: Tensor  # (tokens,): the same when each piece is reversed
    grid: tuple[int, int]
    states: Tensor | None  # (tokens, width) from a pretrained encoder


@dataclass
class Inputs:
    """A *form* is a spelling with its vector. Piece p is the tokens from pieces[p] up to pieces[p + 1]."""

    vectors: np.ndarray  # this and the next three: by form
    words: np.ndarray
    letters: np.ndarray
    subwords: np.ndarray | None
    form: np.ndarray  # by token
    pieces: np.ndarray
    encoder: Pretrained | None
    states: Tensor | None = None  # by token: the encoder's output, once kept

    def tokens_of(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = self.pieces[pieces + 1] - self.pieces[pieces]
        return ranges(self.pieces[pieces], lengths), lengths

    def recut(self, tokens: np.ndarray, lengths: np.ndarray) -> Self:
        """Other pieces, made of these tokens."""
        states = None if self.states is None else self.states[tokens]
        return replace(self, form=self.form[tokens], pieces=offsets_of(lengths), states=states)

    @torch.no_grad()
    def keep_states(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        """Let the encoder, if there is one, read the text once."""
        if self.encoder is not None and self.states is None:
            states = torch.empty(len(self.form), self.encoder.width, dtype=dtype)
            for at, batch in self.batches(device):
                assert batch.states is not None
                states[at] = batch.states.to("cpu", dtype)
            self.states = states

    def batch(self, pieces: np.ndarray, device: torch.device) -> Batch:
        tokens, lengths = self.tokens_of(pieces)
        forms, form = np.unique(self.form[tokens], return_inverse=True)
        piece, place = np.repeat(np.arange(len(pieces)), lengths), ranges(0 * lengths, lengths)
        cells = (place * len(pieces) + piece, (lengths[piece] - 1 - place) * len(pieces) + piece)
        arrays = (self.vectors[forms], self.words[forms], self.letters[forms], form, *cells)
        vectors, words, letters, at, forwards, backwards = (torch.from_numpy(array).to(device) for array in arrays)
        states = None
        if self.encoder is not None and self.subwords is not None:
            vectors = torch.cat([vectors, self.encoder.alone(torch.from_numpy(self.subwords[forms]).to(device))], 1)
            if self.states is None:
                states = self.encoder(self.subwords[self.form[tokens]], lengths)
            else:
                states = self.states[tokens].to(device).float()
        return Batch(vectors, words, letters, at, forwards, backwards, (int(lengths.max()), len(pieces)), states)

    def batches(self, device: torch.device) -> Iterator[tuple[np.ndarray, Batch]]:
        """Every piece, with others of about its length. Each batch comes with the numbers of its tokens."""
        lengths = np.diff(self.pieces)
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            chosen, order = np.split(order, [TOKENS_A_BATCH // lengths[order[0]]])
            yield self.tokens_of(chosen)[0], self.batch(chosen, device)


def cut_into_pieces(text: Tokenised) -> np.ndarray:
    stops = np.flatnonzero(text.words.is_in([".", "!", "?", "。"]).to_numpy()) + 1
    cuts = []
    for long in np.flatnonzero(text.lengths > PIECE):
        at, end = text.offsets[long : long + 2]
        while end - at > PIECE:
            near = stops[slice(*np.searchsorted(stops, [at + PIECE // 2, at + PIECE + 1]))]
            cuts.append(at := near[-1] if len(near) else at + min(PIECE, (end - at) // 2))
    return np.union1d(text.offsets, np.array(cuts, np.int64))


def _letters(words: pl.Series) -> np.ndarray:
    """1 opens a word, 2 closes it and 0 pads it. Rarer characters share a number."""
    half = LETTERS // 2 - 1
    short = words.str.head(half) + words.str.slice(half).str.tail(half)
    codes = np.array(short.to_list(), f"U{LETTERS - 2}").view(np.uint32).reshape(-1, LETTERS - 2).astype(np.int64)
    letters = np.pad(np.where(codes > 0, codes % (ALPHABET - 3) + 3, 0), ((0, 0), (1, 1)))
    letters[:, 0] = 1
    letters[np.arange(len(words)), short.str.len_chars().to_numpy() + 1] = 2
    return letters


@dataclass
class Reader:
    vocabulary: list[str]  # in lower case: the words seen twice in training, which get a learned vector
    lookup: Lookup | None = None
    encoder: Pretrained | None = None
    new_words: list[str] = field(default_factory=list)  # those of them that the base vectors lack
    new_vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    @property
    def dimensions(self) -> int:
        return (self.lookup.vectors.dimensions if self.lookup else 0) + (self.encoder.width if self.encoder else 0)

    @classmethod
    def fit(cls, text: Tokenised, lookup: Lookup | None, encoder: Pretrained | None) -> Self:
        counts = text.words.str.to_lowercase().alias("word").value_counts()
        reader = cls(counts.filter(pl.col("count") >= 2)["word"].sort().to_list(), lookup, encoder)
        if lookup and lookup.model:
            spellings = text.words.unique()
            places = _places(
                text,
                cut_into_pieces(text),
                text.words.is_in(spellings.filter(lookup.rows(spellings.to_list())[1]).implode()),
            )
            found = places.filter(pl.col("word").is_in(reader.vocabulary)).unique(
                ["word", "piece"], maintain_order=True
            )
            contexts = found.group_by("word").agg(pl.col("context").head(MOST_CONTEXTS)).sort("word")
            reader.new_words, reader.new_vectors = contexts["word"].to_list(), lookup.inferred(contexts.rows())
        return reader

    def _vectors(
        self, text: Tokenised, spellings: pl.Series, form: np.ndarray, pieces: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each form's vector and spelling. A word first met here gets a form at each use, inferred from its piece."""
        spelling = np.arange(len(spellings))
        if self.lookup is None:
            return np.zeros((len(spellings), 0), np.float32), spelling
        rows, new = self.lookup.rows(spellings.to_list())
        vectors = self.lookup.directions(rows)
        if self.lookup.model:
            stored = numbers_among(spellings.str.to_lowercase(), self.new_words)
            kept = np.flatnonzero(new & (stored > 0))
            vectors[kept] = _or_else(self.new_vectors[stored[kept] - 1], vectors[kept])
            places = _places(text, pieces, pl.Series((new & (stored == 0))[form]))
            tokens = places["token"].to_numpy()
            inferred = self.lookup.inferred([(word, [context]) for word, context in places["word", "context"].rows()])
            vectors = np.concatenate([vectors, _or_else(inferred, vectors[form[tokens]])])
            spelling = np.concatenate([spelling, form[tokens]])
            form[tokens] = len(spellings) + np.arange(len(tokens))
        return vectors * np.float32(vectors.shape[1] ** 0.5), spelling

    def read(self, text: Tokenised) -> Inputs:
        spellings, pieces = text.words.unique(maintain_order=True), cut_into_pieces(text)
        form = numbers_among(text.words, spellings) - 1
        vectors, spelling = self._vectors(text, spellings, form, pieces)
        words = numbers_among(spellings.str.to_lowercase(), self.vocabulary)
        subwords = self.encoder.subwords(spellings.to_list())[spelling] if self.encoder else None
        return Inputs(vectors, words[spelling], _letters(spellings)[spelling], subwords, form, pieces, self.encoder)


def numbers_among(words: pl.Series, known: list[str] | pl.Series) -> np.ndarray:
    """Each word's place among `known`, from 1; or 0."""
    places = words.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)
    return (places + 1).fill_null(0).to_numpy(writable=True)


def _or_else(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(vectors.any(axis=1, keepdims=True), vectors, fallback)


def _places(text: Tokenised, pieces: np.ndarray, wanted: pl.Series) -> pl.DataFrame:
    """The wanted tokens: their number, their word in lower case, and their piece with its text."""
    piece = np.repeat(np.arange(len(pieces) - 1), np.diff(pieces))
    tokens = pl.DataFrame({"word": text.words.str.to_lowercase(), "piece": piece}).with_row_index("token")
    contexts = (
        pl.DataFrame({"context": text.words, "piece": piece}).group_by("piece").agg(pl.col("context").str.join(" "))
    )
    return tokens.filter(wanted).join(contexts, on="piece", maintain_order="left")
