"""From tokens to what the network reads. A text of any length becomes pieces, and each spelling is described once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fewword.pretrained.token_features import TokenEncoder
from fewword.text.arrays import offsets_of, ranges
from fewword.text.characters import code_points, without_surrogates
from fewword.text.languages import ENGLISH
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.words.lookup import Lookup

PIECE = 96  # tokens. A text is read in *pieces*: its sentences, and equal parts of any that is longer than this
LETTERS = 16  # of a longer word, the first and last seven are read
ALPHABET = 512
MOST_CONTEXTS = 20
TOKENS_A_BATCH = 8_192
NAME_SHARE = 0.1  # A word with a capital inside a sentence in more of its uses than this may be a name.
_STOP = r"^[\p{Sentence_Terminal}…]+$"
_WORD = r"[\p{L}\p{N}]"
_CAPITAL = r"^\p{Lu}(?:\p{Ll}|'\p{Ll}|$)"
_SYMBOL = r"^\p{Extended_Pictographic}"
_ABBREVIATION = r"^(?:(?:\p{LC}{1,2}\.)*\p{LC}|Mrs?|Ms|Dr|Prof|St|vs|al)$"

# English negation is found by a pattern over one letter for each token: the first of these roles that its word has.
ROLES = {
    "X": r"(is|are|was|were|ai)n'?t",
    "N": r"not|n't|never|no|nobody|none|neither|(do|does|did|would|has|have)n'?t",
    "B": r"am|is|are|was|were|been|'m|'re|'s|(i|you|he|she|it|we|they|that)'(m|re|s)",
    "S": r"thinks?|thought|says?|said|saying|calls?|called|calling|considers?|finds?",
    "p": r"i|you|he|she|it|we|they|him|her|them|this",
    "a": r"an?",
    "f": r"at|all|so|that|very|really|exactly|ever|even|here|one|of|us",  # fillers
    "o": r"n?or",
    "i": r"if",
    "t": r"than|enough",
    "w": rf".*{_WORD}.*",
    ".": r"(?s).*",
}
_DENIAL = r"(?<!ip)(?:Bf?N|X|Nf*B)"  # "are not", "isn't", "nobody is"; but not "if you weren't"
_DENIED_REPORT = r"[NX]f*Sf?(?:pB?|w?B)"  # "nobody thinks you are", "never called him"
_PREDICATE = r"f*(?:aww|a?w)(?:oa?w)*(?!t)"  # "so dumb", "an utter fool or a liar"; but not "dumber than"
_NEGATED = re.compile(f"(?:{_DENIAL}|{_DENIED_REPORT}){_PREDICATE}")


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


def _line_numbers(text: Tokenised) -> np.ndarray:
    """Each token's line, counted through all the texts. Each text starts a new line."""
    points = code_points(without_surrogates("\n".join(text.texts)))
    text_starts = offsets_of(np.array([len(each) + 1 for each in text.texts], np.int64))
    return np.searchsorted(np.flatnonzero(points == ord("\n")), text_starts[text.owners] + text.start)


def _marked_starts(text: Tokenised) -> np.ndarray:
    """The tokens that open a line, or follow a stop and the punctuation that clings to it."""
    ends_abbreviation = (text.words == ".") & text.words.str.contains(_ABBREVIATION).shift(fill_value=False)
    is_stop = (text.words.str.contains(_STOP) & ~ends_abbreviation).to_numpy()
    is_word = text.words.str.contains(_WORD).to_numpy()
    opens_line = np.diff(_line_numbers(text), prepend=-1) > 0
    follows_space = text.start > np.roll(text.end, 1)
    may_open = np.flatnonzero(opens_line | is_word | (follows_space & ~is_stop))
    follows_stop = np.diff(np.cumsum(is_stop)[may_open], prepend=0) > 0
    return may_open[opens_line[may_open] | follows_stop]


def _common_words(text: Tokenised) -> list[str]:
    """The words that are seen twice, and have a capital hardly anywhere but at the start of a sentence."""
    is_first = np.isin(np.arange(len(text.start)), _marked_starts(text))
    uses = pl.DataFrame({"word": text.lower, "is_name": text.words.str.contains(_CAPITAL) & pl.Series(~is_first)})
    words = uses.group_by("word").agg(pl.len(), pl.col("is_name").mean())
    return words.filter(pl.col("len") >= 2, pl.col("is_name") <= NAME_SHARE)["word"].sort().to_list()


def _sentence_starts(text: Tokenised, common_words: list[str]) -> np.ndarray:
    """The marked starts, and those that only a capital shows: "great stuff Thank you", or "great stuff 😂 Kim won".

    Unlike `split_sentences`, this looks at neighbours alone. So texts that are joined keep their own sentences.
    """
    has_capital = text.words.str.contains(_CAPITAL)
    in_title = has_capital.shift(fill_value=False) & has_capital.shift(-1, fill_value=False)
    is_common = numbers_among(text.lower, common_words) > 0
    follows_symbol = text.words.str.contains(_SYMBOL).shift(fill_value=False).to_numpy()
    follows_space = text.start > np.roll(text.end, 1)
    is_unmarked = (has_capital & ~in_title).to_numpy() & follows_space & (is_common | follows_symbol)
    return np.union1d(_marked_starts(text), np.flatnonzero(is_unmarked))


def _cut_into_pieces(starts: np.ndarray, tokens: int, longest: int) -> np.ndarray:
    """Split long sentences evenly. Give the first token of each piece, and last the number of tokens."""
    lengths = np.diff(starts, append=tokens)
    parts = -(-lengths // longest)
    sentence = np.repeat(np.arange(len(starts)), parts)  # for each piece
    part = ranges(np.zeros_like(parts), parts)
    return np.append(starts[sentence] + part * lengths[sentence] // parts[sentence], tokens)


def _roles(text: Tokenised) -> np.ndarray:
    """Each token's letter in `ROLES`. In other languages than English no token has a role."""
    if text.rules.language != ENGLISH:
        return np.full(len(text.start), b".")
    word = pl.col("word")
    roles = pl.coalesce(
        pl.when(word.str.contains(f"^(?:{words})$")).then(pl.lit(role)) for role, words in ROLES.items()
    )
    spellings = text.lower.unique()
    by_spelling = pl.DataFrame({"word": spellings}).select(roles).to_series().to_numpy().astype("S1")
    return by_spelling[numbers_among(text.lower, spellings) - 1]


def has_negator(text: Tokenised) -> np.ndarray:
    """(texts,): whether each has a word such as "not"."""
    return np.bincount(text.owners[np.isin(_roles(text), [b"N", b"X"])], minlength=len(text)) > 0


def negated_tokens(text: Tokenised, pieces: np.ndarray) -> np.ndarray:
    """Marks each denial with its predicate, as in "you [are not stupid]". None reaches beyond its piece."""
    roles = np.insert(_roles(text), pieces[:-1], b"|").tobytes().decode()
    marked = _NEGATED.sub(lambda found: "-" * len(found[0]), roles).replace("|", "")
    return code_points(marked) == ord("-")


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
        starts = np.unique(text.offsets)[:-1] if whole else _sentence_starts(text, self.common_words)
        if not self.by_sentence:
            is_long = text.lengths[text.owners[starts]] > longest
            starts = starts[is_long | np.isin(starts, text.offsets)]
        return _cut_into_pieces(starts, len(text.start), longest)

    @classmethod
    def fit(cls, text: Tokenised, lookup: Lookup | None, encoder: TokenEncoder | None) -> Self:
        counts = text.lower.alias("word").value_counts()
        reader = cls(counts.filter(pl.col("count") >= 2)["word"].sort().to_list(), lookup, encoder, rules=text.rules)
        reader.common_words = _common_words(text)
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


def numbers_among(words: pl.Series, known: list[str] | pl.Series) -> np.ndarray:
    """Each word's place among `known`, from 1; or 0."""
    places = words.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)
    return (places + 1).fill_null(0).to_numpy(writable=True)


def _or_else(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(vectors.any(axis=1, keepdims=True), vectors, fallback)


def _in_context(text: Tokenised, pieces: np.ndarray, wanted: pl.Series) -> pl.DataFrame:
    """Give a row for each wanted token: its number, its word in lower case, its piece and that piece's text."""
    piece = np.repeat(np.arange(len(pieces) - 1), np.diff(pieces))
    tokens = pl.DataFrame({"word": text.words, "piece": piece}).with_row_index("token")
    contexts = tokens.group_by("piece").agg(context=pl.col("word").str.join(" "))
    chosen = tokens.with_columns(word=text.lower).filter(wanted)
    return chosen.join(contexts, on="piece", maintain_order="left")
