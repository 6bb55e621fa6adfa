"""From tokens to what the network reads. A text of any length becomes pieces, and each spelling is described once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.pretrained.token_features import TokenEncoder
from fewword.tagger.model.sentence_rules import (
    common_words_in,
    sentence_starts,
)
from fewword.text.arrays import offsets_of, ranges
from fewword.text.token_offsets import Tokenised, numbers_among
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.words.lookup import Lookup

PIECE = 96  # tokens. A text is read in *pieces*: its sentences, and equal parts of any that is longer than this
LETTERS = 16  # of a longer word, the first and last seven are read
ALPHABET = 512
MOST_CONTEXTS = 20
TOKENS_A_BATCH = 8_192


class PieceBatch(NamedTuple):
    vectors: Tensor  # (forms, dimensions); zeros for a word that has none
    words: Tensor  # (forms,): the number in the tagger's own vocabulary, or 0
    letters: Tensor  # (forms, LETTERS)
    form: Tensor  # (tokens,), piece after piece
    forwards: Tensor  # (tokens,): its cell in a grid of (longest piece, pieces)
    backwards: Tensor  # (tokens,): the same when each piece is reversed
    grid: tuple[int, int]
    states: Tensor | None  # (tokens, width) from a pretrained encoder

    @property
    def piece(self) -> Tensor:
        """(tokens,): the number of its piece in the batch."""
        return self.forwards % self.grid[1]


@dataclass
class TaggerInputs:
    """A *form* is a spelling with its vector. Piece p is the tokens from pieces[p] up to pieces[p + 1]."""

    vectors: np.ndarray  # this and the next three: by form
    words: np.ndarray
    letters: np.ndarray
    subwords: np.ndarray | None
    form: np.ndarray  # by token
    pieces: np.ndarray
    encoder: TokenEncoder | None
    states: Tensor | None = None  # by token: the encoder's output, once kept

    @property
    def owners(self) -> np.ndarray:
        """Each token's piece."""
        return np.repeat(np.arange(len(self.pieces) - 1), np.diff(self.pieces))

    def tokens_of(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = self.pieces[pieces + 1] - self.pieces[pieces]
        return ranges(self.pieces[pieces], lengths), lengths

    def recut(self, tokens: np.ndarray, lengths: np.ndarray) -> Self:
        """Make other pieces, of these lengths, from these tokens."""
        states = None if self.states is None else self.states[tokens]
        return replace(self, form=self.form[tokens], pieces=offsets_of(lengths), states=states)

    @torch.no_grad()
    def keep_states(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        """Let the encoder, if there is one, read the text once."""
        if self.encoder is not None and self.states is None:
            states = torch.empty(len(self.form), self.encoder.width, dtype=dtype)
            for tokens, batch in self.batches(device):
                assert batch.states is not None
                states[tokens] = batch.states.to("cpu", dtype)
            self.states = states

    def batch(self, pieces: np.ndarray, device: torch.device) -> PieceBatch:
        tokens, lengths = self.tokens_of(pieces)
        forms, form_of_token = np.unique(self.form[tokens], return_inverse=True)
        on_device = partial(torch.as_tensor, device=device)
        vectors = on_device(self.vectors[forms])
        states = None
        if self.encoder is not None and self.subwords is not None:
            vectors = torch.cat([vectors, self.encoder.alone(on_device(self.subwords[forms]))], dim=1)
            if self.states is None:
                states = self.encoder(self.subwords[self.form[tokens]], lengths)
            else:
                states = self.states[tokens].to(device).float()
        piece = np.repeat(np.arange(len(pieces)), lengths)
        place = ranges(np.zeros_like(lengths), lengths)  # each token's place in its piece
        return PieceBatch(
            vectors=vectors,
            words=on_device(self.words[forms]),
            letters=on_device(self.letters[forms]),
            form=on_device(form_of_token),
            forwards=on_device(place * len(pieces) + piece),
            backwards=on_device((lengths[piece] - 1 - place) * len(pieces) + piece),
            grid=(int(lengths.max()), len(pieces)),
            states=states,
        )

    def batches(self, device: torch.device) -> Iterator[tuple[np.ndarray, PieceBatch]]:
        """Every piece, with others of about its length. Each batch comes with the numbers of its tokens."""
        lengths = np.diff(self.pieces)
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            chosen, order = np.split(order, [TOKENS_A_BATCH // lengths[order[0]]])
            yield self.tokens_of(chosen)[0], self.batch(chosen, device)


def _cut_into_pieces(starts: np.ndarray, tokens: int, longest: int) -> np.ndarray:
    """Split long sentences evenly. Give the first token of each piece, and last the number of tokens."""
    lengths = np.diff(starts, append=tokens)
    parts = -(-lengths // longest)
    sentence = np.repeat(np.arange(len(starts)), parts)  # for each piece
    part = ranges(np.zeros_like(parts), parts)
    return np.append(starts[sentence] + part * lengths[sentence] // parts[sentence], tokens)


def _letters(words: pl.Series) -> np.ndarray:
    """1 opens a word, 2 closes it and 0 pads it. Rarer characters share a number."""
    half = LETTERS // 2 - 1
    short = [word[:half] + word[half:][-half:] for word in words.to_list()]
    codes = np.array(short, f"U{LETTERS - 2}").view(np.uint32).reshape(-1, LETTERS - 2).astype(np.int64)
    letters = np.pad(np.where(codes > 0, codes % (ALPHABET - 3) + 3, 0), ((0, 0), (1, 1)))
    letters[:, 0] = 1
    letters[np.arange(len(words)), np.array([len(word) for word in short], np.int64) + 1] = 2
    return letters


@dataclass
class InputReader:
    """Turns tokens into `TaggerInputs`, with the words that the tagger learned and the vectors that it was given."""

    vocabulary: list[str]  # in lower case: the words seen twice in training, which get a learned vector
    lookup: Lookup | None = None
    encoder: TokenEncoder | None = None
    new_words: list[str] = field(default_factory=list)  # those of them that the base vectors lack
    new_vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    rules: Rules = field(default_factory=Rules)
    common_words: list[str] = field(default_factory=list)  # With a capital, one of these opens a sentence.
    by_sentence: bool = True  # Otherwise a short text is one piece, for a model whose thresholds were set so.

    @cached_property
    def tokeniser(self) -> Tokeniser:
        return self.lookup.vectors.tokeniser_by(self.rules) if self.lookup else self.rules.tokeniser()

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}

    @property
    def space_id(self) -> str | None:
        return self.lookup.vectors.space_id if self.lookup else None

    @property
    def dimensions(self) -> int:
        from_lookup = self.lookup.vectors.dimensions if self.lookup else 0
        return from_lookup + (self.encoder.embedding_width if self.encoder else 0)

    def pieces(self, text: Tokenised, whole: bool = False) -> np.ndarray:
        """With `whole`, a text is cut only where it is too long."""
        longest = min(PIECE, self.encoder.longest_piece) if self.encoder else PIECE
        starts = np.unique(text.offsets)[:-1] if whole else sentence_starts(text, self.common_words)
        if not self.by_sentence:
            is_long = text.lengths[text.owners[starts]] > longest
            starts = starts[is_long | np.isin(starts, text.offsets)]
        return _cut_into_pieces(starts, len(text.start), longest)

    @classmethod
    def fit(cls, text: Tokenised, lookup: Lookup | None, encoder: TokenEncoder | None) -> Self:
        counts = text.lower.alias("word").value_counts()
        reader = cls(counts.filter(pl.col("count") >= 2)["word"].sort().to_list(), lookup, encoder, rules=text.rules)
        reader.common_words = common_words_in(text)
        if lookup and lookup.model:
            spellings = text.words.unique()
            _, is_new = lookup.rows(spellings.to_list())
            uses = _in_context(text, reader.pieces(text), text.words.is_in(spellings.filter(is_new).implode()))
            uses = uses.filter(pl.col("word").is_in(reader.vocabulary)).unique(["word", "piece"], maintain_order=True)
            contexts = uses.group_by("word").agg(pl.col("context").head(MOST_CONTEXTS)).sort("word")
            reader.new_words = contexts["word"].to_list()
            reader.new_vectors = lookup.inferred(contexts.rows())
        return reader

    def _vectors(
        self, text: Tokenised, spellings: pl.Series, form: np.ndarray, pieces: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each form's vector and spelling. A word first met here gets a new entry in `form` at each use."""
        spelling = np.arange(len(spellings))
        if self.lookup is None:
            return np.zeros((len(spellings), 0), np.float32), spelling
        rows, new = self.lookup.rows(spellings.to_list())
        vectors = self.lookup.directions(rows)
        if self.lookup.model:
            stored = numbers_among(self.rules.lower_all(spellings), self.new_words)
            kept = np.flatnonzero(new & (stored > 0))
            vectors[kept] = _or_else(self.new_vectors[stored[kept] - 1], vectors[kept])
            uses = _in_context(text, pieces, pl.Series((new & (stored == 0))[form]))
            tokens = uses["token"].to_numpy()
            inferred = self.lookup.inferred([(word, [context]) for word, context in uses["word", "context"].rows()])
            vectors = np.concatenate([vectors, _or_else(inferred, vectors[form[tokens]])])
            spelling = np.concatenate([spelling, form[tokens]])
            form[tokens] = len(spellings) + np.arange(len(tokens))
        return vectors * np.float32(vectors.shape[1] ** 0.5), spelling

    def read(self, text: Tokenised, whole: bool = False) -> TaggerInputs:
        spellings = text.words.unique(maintain_order=True)
        pieces = self.pieces(text, whole)
        form = numbers_among(text.words, spellings) - 1
        vectors, spelling = self._vectors(text, spellings, form, pieces)
        words = np.array([self._numbers.get(word, 0) for word in self.rules.lower_all(spellings)], np.int64)
        subwords = self.encoder.subwords(spellings.to_list())[spelling] if self.encoder else None
        return TaggerInputs(
            vectors, words[spelling], _letters(spellings)[spelling], subwords, form, pieces, self.encoder
        )


def _or_else(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(vectors.any(axis=1, keepdims=True), vectors, fallback)


def _in_context(text: Tokenised, pieces: np.ndarray, wanted: pl.Series) -> pl.DataFrame:
    """Give a row for each wanted token: its number, its word in lower case, its piece and that piece's text."""
    piece = np.repeat(np.arange(len(pieces) - 1), np.diff(pieces))
    tokens = pl.DataFrame({"word": text.words, "piece": piece}).with_row_index("token")
    contexts = tokens.group_by("piece").agg(context=pl.col("word").str.join(" "))
    chosen = tokens.with_columns(word=text.lower).filter(wanted)
    return chosen.join(contexts, on="piece", maintain_order="left")
