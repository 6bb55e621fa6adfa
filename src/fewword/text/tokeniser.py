"""The tokeniser of all the models. It keeps case, which `Lexicon` later folds to suit the vectors."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from fewword.formats.scripts import UNSPACED, as_whole_word, has_unspaced
from fewword.settings import Settings
from fewword.text.arrays import offsets_of, ranges
from fewword.text.characters import EMOJI_VARIANTS, INVISIBLE, SLOT, all_matches, code_points, lengths_of, normalise
from fewword.text.languages import ENGLISH, chosen_language, lower_case, stems_in
from fewword.text.segmentation import PUNCTUATION, Dictionary
from fewword.text.word_boundaries import ELIDING_LANGUAGES, ELISIONS, cuts_in, leaning_patterns

NEWEST_RULES = 2  # A change to how any text is cut needs a new number, with the old rules kept.
PHRASE = r"^[^_]+(_[^_]+)+$"
LEAST_PHRASE_SHARE = 0.02  # of a vocabulary; even one without phrases has a few names such as `snake_case`
COMMON_WORDS = 100_000
_SPELT_BY_WORDS = r"^[.#@]?[\p{L}\p{N}].*[\p{L}\p{N}\p{M}][.+#]*$"  # `##_years_old` is not.
_CLUSTER = rf"(?s).[\p{{M}}\u1160-\u11ff{INVISIBLE}]*"  # What `normalise` may change together.


class Rules(Settings):
    """How a model reads text. Its folder records these."""

    rules: int = NEWEST_RULES
    language: str = ENGLISH
    follows_vectors: bool = False  # Whether to segment by the vectors' vocabulary. Those trained here need not.

    def tokeniser(self, known: Sequence[str] = ()) -> "Tokeniser":
        return Tokeniser(self, known)

    def lower(self, word: str) -> str:
        return lower_case(word, self.language)

    def lower_all(self, words: pl.Series) -> pl.Series:
        return words.str.replace_many(["I", "İ"], [self.lower("I"), "i"]).str.to_lowercase()

    def lower_together(self, words: Sequence[str]) -> list[str]:
        """`lower`, but capitals hide ß: `FUSSBALL` is `fußball` if the other words have that, and lack `fussball`."""
        lower = [self.lower(word) for word in words]
        sharp = {word.replace("ß", "ss"): word for word in lower if "ß" in word}
        if not sharp:
            return lower
        certain = {low for word, low in zip(words, lower, strict=True) if not word.isupper()}
        return [low if low in certain else sharp.get(low, low) for low in lower]

    def variants(self, word: str) -> list[str]:
        """Other spellings under which vectors may hold a word: with ss for ß, or an emoji plain or coloured."""
        if word.isascii() and "I" not in word and "SS" not in word:
            return []
        plain = re.sub(EMOJI_VARIANTS, "", word)
        return [word.lower(), plain, f"{plain}\ufe0f", word.replace("ß", "ss"), word.casefold()]

    def stems(self, words: Iterable[str]) -> list[str]:
        return stems_in(self.language, [self.lower(word) for word in words])


class Words(NamedTuple):
    """The words of some texts, end to end and without their punctuation."""

    spellings: pl.Series  # each once, in the order of their first use
    ids: np.ndarray  # this and the next: by word
    gaps: np.ndarray  # a hash of the punctuation before it, from 1 to 255; or 0 if there is none
    lengths: np.ndarray  # by text

    @classmethod
    def of_lists(cls, lists: pl.Series) -> Self:
        spellings, ids = _distinct(lists.explode().drop_nulls())
        return cls(spellings, ids, np.zeros(len(ids), np.uint8), lists.list.len().to_numpy().astype(np.int64))


class _Pieces(NamedTuple):
    """Tokenised texts, with no gaps. Each distinct *chunk*, a run between two spaces, is tokenised only once."""

    chunks: pl.Series  # this and the next two: of the distinct chunks, end to end
    tokens: pl.Series
    edges: np.ndarray  # where each token starts, and where the last ends, once every chunk has a line end after it
    chunk_of_use: np.ndarray  # this and the next: for each use of a chunk
    counts: np.ndarray  # of its tokens
    token_of_use: np.ndarray  # for each use of a token
    chunks_by_text: np.ndarray


def _distinct(strings: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Each string once, in the order of their first use; and the number of each use among them."""
    codes = strings.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy()
    first = np.zeros(codes.max(initial=0) + bool(len(codes)), np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    order = np.argsort(first)  # Several threads number the categories in no fixed order.
    return strings.gather(first[order]), np.argsort(order)[codes]


def _with_lines(chunks: pl.Series) -> str:
    return "\n".join(chunks.to_list()) + "\n"


def _places_as_written(chunks: pl.Series, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the end of each token, carried over from the normalised chunks to those that were written."""
    if (normalise(chunks) == chunks).all():
        return edges[:-1], edges[1:]
    clusters = all_matches(chunks, _CLUSTER).list.concat(pl.Series([["\n"]])).explode()
    normalised = offsets_of(lengths_of(normalise(clusters)))
    written = offsets_of(lengths_of(clusters))
    starts = written[np.searchsorted(normalised, edges[:-1], side="right") - 1]
    return starts, written.take(np.searchsorted(normalised, edges[1:]), mode="clip")


class Tokeniser:
    """`IL-2`, `3.5`, `don't` and `#tag` are single tokens, and `'s` is split off; unless the vectors say otherwise."""

    def __init__(self, rules: Rules | None = None, known: Sequence[str] = (), listed: Sequence[str] = ()) -> None:
        """`known` has the vectors' words. `listed` has words and phrases that the user has named."""
        self.rules = rules or Rules()
        self._known = known if self.rules.follows_vectors else ()
        self._listed = listed
        self.lacks_language = False

    @classmethod
    def new(cls, known: Sequence[str] = (), listed: Sequence[str] = ()) -> Self:
        """For a model that is yet to be trained. It must be told its language before it cuts any text."""
        tokeniser = cls(Rules(follows_vectors=bool(known)), known, listed)
        tokeniser.lacks_language = True
        return tokeniser

    def take_language(self, given: str | None, texts: Sequence[str] = ()) -> Self:
        """A new tokeniser takes the language that is given, or else that of the texts. Any other keeps its own."""
        if self.lacks_language and (given or any(texts)):
            self.rules = self.rules.model_copy(update={"language": chosen_language(given, texts)})
            self.lacks_language = False
        return self

    def with_listed(self, listed: Sequence[str]) -> Self:
        return type(self)(self.rules, self._known, listed)

    @cached_property
    def _dictionary(self) -> Dictionary | None:
        """Of a listed phrase, each part is a word. The punctuation between the parts is not theirs."""
        parts = (entry.split() for entry in self._listed)
        names = [*chain(*(own if len(own) == 1 else [part.strip(PUNCTUATION) for part in own] for own in parts))]
        return Dictionary(self._known, [*filter(None, names)]) if len(self._known) or names else None

    @cached_property
    def _leaning(self) -> list[str]:
        elisions = [*ELISIONS] if self.rules.language in ELIDING_LANGUAGES else []
        if self._dictionary is None:
            return leaning_patterns(elisions, [])
        return leaning_patterns(elisions + self._dictionary.elisions, self._dictionary.endings)

    def _cut(self, texts: pl.Series) -> _Pieces:
        if texts.str.contains("\u200b", literal=True).any():  # Thai and Khmer may have this for a space.
            texts = texts.str.replace_all(f"([{UNSPACED}])\u200b", "$1 ")
        by_text = texts.str.split(" ")
        chunks, chunk_of_use = _distinct(by_text.explode())
        normalised = normalise(chunks)
        text = _with_lines(normalised)
        cuts = cuts_in(text, self.rules.language, self._leaning)
        if self._dictionary:
            cuts = self._dictionary.recut(text, cuts)
        chunk_starts = offsets_of(lengths_of(normalised) + 1)
        cuts[chunk_starts] = True
        cuts[chunk_starts[1:] - 1] = True
        edges = np.flatnonzero(cuts)
        spaced = np.insert(code_points(text), edges[1:-1], ord(" ")).tobytes().decode("utf-32-le")
        tokens = pl.Series([spaced]).str.split(" ").explode()
        first_tokens = np.searchsorted(edges, chunk_starts)
        counts = (np.diff(first_tokens) - 1)[chunk_of_use]  # The line end is left out.
        uses = ranges(first_tokens[chunk_of_use], counts)
        return _Pieces(chunks, tokens, edges, chunk_of_use, counts, uses, by_text.list.len().to_numpy())

    def words(self, texts: pl.Series) -> Words:
        """What the words model and the sentence encoder read. Of the signs, only those that have a vector stay."""
        if not len(texts):
            return Words.of_lists(pl.Series(dtype=pl.List(pl.String)))
        pieces = self._cut(texts)
        spellings, ids = _distinct(pieces.tokens)
        is_slot = spellings.str.starts_with(SLOT)
        is_word = (spellings.str.contains(r"[\p{L}\p{N}]") | is_slot).to_numpy()
        if self._dictionary:
            is_word = is_word | self._dictionary.holds_signs(spellings)
        is_sign = ~is_word & (spellings.str.strip_chars() != "").to_numpy()
        weights = np.zeros(len(spellings), np.int64)
        weights[is_sign] = [ord(sign[0]) for sign in spellings.filter(is_sign)]
        spellings, number = _distinct(spellings.set(is_slot, SLOT).filter(is_word))

        ids = ids[pieces.token_of_use]
        kept = np.flatnonzero(is_word[ids])
        between = np.diff(weights[ids].cumsum()[kept], prepend=0)
        gaps = np.where(between > 0, between % 255 + 1, 0).astype(np.uint8)
        text_edges = np.searchsorted(kept, offsets_of(pieces.counts)[offsets_of(pieces.chunks_by_text)])
        gaps[text_edges[text_edges < len(kept)]] = 0  # What ends the text before is no part of this one.
        number_of = np.append(0, number)[is_word.cumsum()]
        return Words(spellings, number_of[ids[kept]], gaps, np.diff(text_edges))

    def lists(self, texts: Iterable[str]) -> list[list[str]]:
        """A list of words for each text."""
        spellings, ids, _, lengths = self.words(pl.Series(list(texts), dtype=pl.String))
        words = spellings.gather(ids).to_list()
        return [words[start:end] for start, end in pairwise(offsets_of(lengths).tolist())]

    def spans(self, texts: pl.Series) -> pl.DataFrame:
        """What the tagger reads: a row for each word and sign, with its `text`, `word`, `start` and `end`."""
        if not len(texts):
            return pl.DataFrame(schema={"text": pl.Int64, "word": pl.String, "start": pl.Int64, "end": pl.Int64})
        pieces = self._cut(texts)
        starts, ends = _places_as_written(pieces.chunks, pieces.edges)
        room = lengths_of(pieces.chunks) + 1
        use_starts = offsets_of(room[pieces.chunk_of_use])
        text_starts = np.repeat(use_starts[offsets_of(pieces.chunks_by_text)[:-1]], pieces.chunks_by_text)
        shifts = np.repeat(use_starts[:-1] - text_starts - offsets_of(room)[pieces.chunk_of_use], pieces.counts)
        columns = {
            "text": np.repeat(np.repeat(np.arange(len(texts)), pieces.chunks_by_text), pieces.counts),
            "word": pieces.tokens.gather(pieces.token_of_use),
            "start": starts[pieces.token_of_use] + shifts,
            "end": ends[pieces.token_of_use] + shifts,
        }
        return pl.DataFrame(columns).filter(pl.col("word").str.strip_chars() != "")

    def normalise(self, texts: pl.Series) -> pl.Series:
        return normalise(texts)

    def phrases(self, vocabulary: pl.Series, cased: bool) -> tuple[pl.Series, Words]:
        """The entries such as `New_York`, and their words. If they are few, only common names count as phrases."""
        if vocabulary.str.contains(PHRASE).sum() <= LEAST_PHRASE_SHARE * len(vocabulary):
            common = vocabulary.head(COMMON_WORDS)
            vocabulary = common.filter(common.str.contains(r"\p{Lu}\p{Ll}|[.&]_"))
        names = vocabulary.filter(vocabulary.str.contains(PHRASE) & vocabulary.str.contains(_SPELT_BY_WORDS))
        return names, self.words(names.str.replace_all("_", " ", literal=True))

    def always_cuts_around(self, word: str) -> bool:
        """In a script without spaces, a token may run across a word's edge."""
        return not has_unspaced(word)

    def with_slots(self, word: str, sentences: Sequence[str]) -> list[str]:
        """The sentences with a slot for the word, which is searched for in the text and not among its tokens."""
        word, *sentences = normalise(pl.Series([word, *sentences])).to_list()
        pattern = re.compile(as_whole_word(re.escape(word), word), re.IGNORECASE)
        return [pattern.sub(f" {SLOT} ", sentence) for sentence in sentences]
