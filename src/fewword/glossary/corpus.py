"""The text that a glossary is made from: sentences that know their source, and their tokens as arrays."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.documents.reading import text_sources
from fewword.formats.paragraphs import Paragraph, read_paragraphs
from fewword.text.arrays import numbered, offsets_of, splitmix64
from fewword.text.characters import as_series, normalise
from fewword.text.frequencies import zipf_of
from fewword.text.languages import ENGLISH, chosen_language, stems_in, stop_words
from fewword.text.sentence_splitting import IngestSettings, log_or_refuse, split_sentences
from fewword.text.tokeniser import Rules, Tokeniser

PARAGRAPHS_A_BATCH = 5_000
SENTENCES_A_BATCH = 20_000
SENTENCES = pl.Schema(
    {"text": pl.String, "paragraph": pl.Int32, "document": pl.Int32, "file": pl.String, "line": pl.Int64}
)
ENGLISH_ENDINGS = {"es$": "", "ies$": "y", "s$": ""}  # Of those that fit, the last counts.
ANY_ENDINGS = {".$": "", "..$": ""}
PLURAL_ACRONYM = r"\p{Lu}.*[\p{Lu}\d]s$"
ADDRESS = r"(?i)(?:https?://|www\.)\S+|[\w.+-]*@\w[\w.]*|&#?\w+;|\\u[0-9a-f]{4}"  # and what is left of an escape
ROMAN_BRACKET = re.compile(r"(?<=\w )\((\w{1,5})\)")
HIDDEN_BRACKETS = "\ue001\\1\ue002"  # These characters are for private use.
SHOWN_BRACKETS = str.maketrans("\ue001\ue002", "()")

SourcedParagraph = tuple[str, Paragraph]  # with the name of its file


def _split(paragraph: Paragraph, language: str) -> list[str]:
    """The splitter takes a bracket such as `(CI)` or `(MD)` for the Roman number of an item in a list."""
    if paragraph.is_sentence or "(" not in paragraph.text:
        return split_sentences(paragraph, language)
    hidden = Paragraph(ROMAN_BRACKET.sub(HIDDEN_BRACKETS, paragraph.text))
    return [sentence.translate(SHOWN_BRACKETS) for sentence in split_sentences(hidden, language)]


def _sentences_of(paragraphs: Iterator[SourcedParagraph], language: str) -> pl.DataFrame:
    tables = [SENTENCES.to_frame()]
    document = -1
    numbered_paragraphs = enumerate(paragraphs)
    while batch := list(islice(numbered_paragraphs, PARAGRAPHS_A_BATCH)):
        rows = []
        for number, (file, paragraph) in batch:
            document += paragraph.opens_document
            rows += [(text, number, document, file, paragraph.line) for text in _split(paragraph, language)]
        table = pl.DataFrame(rows, SENTENCES, orient="row")
        tables.append(table.with_columns(normalise(table["text"]).str.replace_many(BRACKETS).str.strip_chars()))
    return pl.concat(tables, rechunk=True).filter(pl.col("text").str.contains(r"[\p{L}\p{N}]"))


def _lemmas(words: pl.DataFrame, language: str) -> pl.Series:
    """The form that stands for each word's inflections: a shorter word of the text with the same stem.

    The stem alone would also join `generator` and `general`.
    """
    lower = words["lower"]
    stems = pl.Series(stems_in(language, lower.to_list()), dtype=pl.String)
    stem_of = dict(zip(lower, stems, strict=True))
    lemmas = lower
    for ending, replacement in (ENGLISH_ENDINGS if language == ENGLISH else ANY_ENDINGS).items():
        shorter = lower.str.replace(ending, replacement)
        is_form = (shorter != lower) & shorter.replace_strict(stem_of, default=None).eq_missing(stems)
        lemmas = shorter.zip_with(is_form, lemmas)
    return lower.str.strip_suffix("s").zip_with(words["word"].str.contains(PLURAL_ACRONYM), lemmas)


def _described(spellings: list[str], counts: np.ndarray, language: str) -> pl.DataFrame:
    words = pl.DataFrame({"word": pl.Series(spellings, dtype=pl.String), "count": counts})
    words = words.with_columns(lower=Rules(language=language).lower_all(words["word"]))
    word = pl.col("word")
    is_acronym = word.str.contains(r"^\p{Lu}{2,}$")  # `US` and `IT` are no stop words.
    is_listed = pl.col("lower").is_in(pl.Series(stop_words(language), dtype=pl.String).implode())
    return words.with_columns(
        lemma=_lemmas(words, language),
        zipf=zipf_of(words["lower"], language),
        is_word=word.str.contains(r"[\p{L}\p{N}]"),
        has_letter=word.str.contains(r"\p{L}"),
        is_stop=is_listed | word.str.contains(r"^'|'$|^\p{L}+'(s|t|d|m|re|ve|ll)$"),
        is_acronym=is_acronym,
        is_capitalised=word.str.contains(r"^\p{Lu}"),
    )


def _hashed(hashes_at: Callable[..., np.ndarray], positions: np.ndarray, lengths: np.ndarray | int) -> np.ndarray:
    """One hash for each run of tokens, from the tokens' own."""
    keys = np.zeros(len(positions), np.uint64)
    for step in range(int(np.max(lengths, initial=0))):
        longer = splitmix64(keys + hashes_at(positions + step, mode="clip"))
        keys = np.where(step < lengths, longer, keys)
    return keys


@dataclass
class GlossaryText:
    """A token's place among all the tokens is its *position*. A *phrase* is a position and a length in tokens."""

    language: str
    sentences: pl.DataFrame  # with the columns of SENTENCES
    words: pl.DataFrame  # a row for each spelling, with what `_described` says of it
    ids: np.ndarray  # this and the next three: by position
    sentence: np.ndarray
    start: np.ndarray  # in its sentence, in characters
    end: np.ndarray

    @classmethod
    def read(cls, paths: Sequence[Path], settings: IngestSettings) -> Self:
        tally = Tally()
        paragraphs = (
            (source.name, paragraph)
            for source in text_sources(paths, settings.encoding, settings.sheet, tally)
            for paragraph in read_paragraphs(source, tally, settings.text_column)
        )
        text = cls.of_paragraphs(paragraphs, settings.language)
        tally.kept.update(sentences=len(text.sentences))
        log_or_refuse(paths, tally)
        return text

    @classmethod
    def of_texts(cls, texts: Iterable[str], language: str | None = None, name: str = "text") -> Self:
        """Each text is a document."""
        paragraphs = (
            (name, Paragraph(line, opens_document=at == 0, line=number))
            for number, text in enumerate(as_series(list(texts)), 1)
            for at, line in enumerate(filter(str.strip, text.splitlines()))
        )
        return cls.of_paragraphs(paragraphs, language)

    @classmethod
    def of_paragraphs(cls, paragraphs: Iterator[SourcedParagraph], language: str | None) -> Self:
        opening = list(islice(paragraphs, PARAGRAPHS_A_BATCH))
        language = chosen_language(language, [paragraph.text for _, paragraph in opening])
        sentences = _sentences_of(chain(opening, paragraphs), language)
        tokeniser = Tokeniser(Rules(language=language))
        numbers: dict[str, int] = {}
        parts = [np.zeros((4, 0), np.int32)]
        for first in range(0, len(sentences), SENTENCES_A_BATCH):
            texts = sentences["text"].slice(first, SENTENCES_A_BATCH)
            tokens = tokeniser.spans(_without_addresses(texts))
            spellings = tokens["word"].unique(maintain_order=True)
            ids = tokens["word"].replace_strict(spellings, numbered(spellings, numbers))
            parts.append(np.array([ids, tokens["text"] + first, tokens["start"], tokens["end"]], np.int32))
        ids, sentence, start, end = np.concatenate(parts, axis=1)
        words = _described(list(numbers), np.bincount(ids, minlength=len(numbers)), language)
        return cls(language, sentences, words, ids, sentence, start, end)

    def __len__(self) -> int:
        return len(self.ids)

    def by_token(self, column: str) -> np.ndarray:
        return self.words[column].to_numpy()[self.ids]

    @cached_property
    def is_word(self) -> np.ndarray:
        return self.by_token("is_word")

    @cached_property
    def is_content(self) -> np.ndarray:
        """Whether each token has letters and is no stop word."""
        return self.by_token("has_letter") & ~(self.by_token("is_stop") & ~self.is_acronym)

    @cached_property
    def is_shouted(self) -> np.ndarray:
        """Whether each token stands among others in capitals, where its own capitals mean nothing."""
        capitals = np.bincount(self.sentence, self.by_token("is_acronym"), len(self.sentences))
        long_words = self.words["word"].str.contains(r"^\p{L}{2,}$").to_numpy()[self.ids]
        others = np.bincount(self.sentence, long_words, len(self.sentences)) - capitals
        return ((capitals >= 2) & (capitals > others))[self.sentence]

    @cached_property
    def is_acronym(self) -> np.ndarray:
        return self.by_token("is_acronym") & ~self.is_shouted

    @cached_property
    def sentence_starts(self) -> np.ndarray:
        """The position at which each sentence starts, and then the end of the last."""
        return offsets_of(np.bincount(self.sentence, minlength=len(self.sentences)))

    @cached_property
    def opens_sentence(self) -> np.ndarray:
        """By position, and true after the last."""
        opens = np.zeros(len(self) + 1, bool)
        opens[self.sentence_starts] = True
        return opens

    @cached_property
    def is_inside(self) -> np.ndarray:
        """Whether each token follows a word or a comma of its sentence. Elsewhere, any word may have a capital."""
        goes_on = (self.words["is_word"] | (self.words["word"] == ",")).to_numpy()[self.ids]
        return np.roll(goes_on, 1) & ~self.opens_sentence[:-1]

    @cached_property
    def paragraph(self) -> np.ndarray:
        return self.sentences["paragraph"].to_numpy()[self.sentence]

    @cached_property
    def words_ahead(self) -> np.ndarray:
        """For each position, the length of the longest phrase that starts there, with no punctuation in it."""
        ends = np.flatnonzero(np.append(~self.is_word, True) | self.opens_sentence).astype(np.int32)
        next_end = np.repeat(ends[1:], np.diff(ends))
        return (next_end - np.arange(len(self), dtype=np.int32)) * self.is_word

    @cached_property
    def _lemma_hashes(self) -> np.ndarray:
        return splitmix64(self.words["lemma"].rank("dense").to_numpy())

    def keys(self, positions: np.ndarray, lengths: np.ndarray | int) -> np.ndarray:
        """A hash of each phrase, the same for all its cases and inflections."""
        return _hashed(lambda places, mode: self._lemma_hashes[self.ids.take(places, mode=mode)], positions, lengths)

    def keys_of(self, phrases: pl.Series) -> pl.DataFrame:
        """The `key` and the `length` of each phrase. One with a word that the text lacks has no key."""
        rules = Rules(language=self.language)
        tokens = Tokeniser(rules).spans(phrases)
        spellings = self.words.select("word", "lower", hash=self._lemma_hashes)
        by_lower = spellings.sort("hash").unique("lower", keep="first")
        exact = tokens["word"].replace_strict(spellings["word"], spellings["hash"], default=None)
        any_case = rules.lower_all(tokens["word"]).replace_strict(by_lower["lower"], by_lower["hash"], default=None)
        hashes = exact.cast(pl.UInt64).fill_null(any_case.cast(pl.UInt64))
        owners = tokens["text"].to_numpy()
        lengths = np.bincount(owners, minlength=len(phrases))
        starts = offsets_of(lengths)[:-1]
        keys = _hashed(hashes.fill_null(0).to_numpy().take, starts, lengths)
        is_absent = (np.bincount(owners, hashes.is_null(), len(phrases)) > 0) | (lengths == 0)
        return pl.DataFrame({"key": pl.Series(keys).set(pl.Series(is_absent), None), "length": lengths})

    def uses_of(self, phrases: pl.DataFrame) -> pl.DataFrame:
        """A row for each use of a phrase with one of these keys: its `key`, `position` and `length`."""
        found = [pl.DataFrame(schema={"key": pl.UInt64, "position": pl.Int32, "length": pl.Int32})]
        room = self.sentence_starts[1:].astype(np.int32)[self.sentence] - np.arange(len(self), dtype=np.int32)
        positions = np.arange(len(self), dtype=np.int32)
        keys = np.zeros(len(self), np.uint64)
        for length in range(1, (phrases["length"].to_numpy().max(initial=0)) + 1):
            fits = room[positions] >= length
            positions = positions[fits]
            keys = splitmix64(keys[fits] + self._lemma_hashes[self.ids[positions + length - 1]])
            uses = pl.DataFrame({"key": keys, "position": positions}).filter(
                pl.col("key").is_in(phrases["key"].implode())
            )
            found.append(uses.with_columns(length=pl.lit(length, pl.Int32)))
        return pl.concat(found)

    def written(self, positions: np.ndarray, lengths: np.ndarray | int) -> pl.Series:
        """Each phrase as it stands in its sentence."""
        starts = self.start[positions]
        sizes = self.end[positions + lengths - 1] - starts
        sentences = self.sentences["text"].gather(self.sentence[positions])
        return sentences.str.slice(pl.Series(starts), pl.Series(sizes)).str.replace_all(r"\s+", " ")

    def stands_free(self, positions: np.ndarray, lengths: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Whether each phrase has no content word just before it; and whether it has none just after it."""
        after = positions + lengths
        return (
            self.opens_sentence[positions] | ~self.is_content[positions - 1],
            self.opens_sentence[after] | ~self.is_content.take(after, mode="clip"),
        )


def _without_addresses(texts: pl.Series) -> pl.Series:
    """Links and users' names become signs, with every other character still in its place."""
    rows = texts.str.contains(ADDRESS).arg_true()
    hidden = [re.sub(ADDRESS, lambda match: "*".ljust(len(match[0])), text) for text in texts.gather(rows)]
    return texts.clone().scatter(rows, pl.Series(hidden, dtype=pl.String))
