"""The token store: one flat array of token ids, with sentence and document offsets."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.text.tokens import tokenise

CHUNK_TOKENS = 1 << 21


def mix(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """A 64-bit hash of each integer, the same on every machine and in every version (SplitMix64's finaliser)."""
    mixed = values.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def chance(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """A number in [0, 1) for each integer: a random draw that does not depend on what else is drawn."""
    return (mix(values, salt) >> np.uint64(11)) / 2.0**53


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(text.encode()) for text in texts), np.uint64)


def numbered(names: Iterable[str], index: dict[str, int]) -> np.ndarray:
    """The number of each name in `index`. A new name is added to it, with the next number."""
    return np.array([index.setdefault(name, len(index)) for name in names], np.int32)


def _encode(tokens: pl.Series, vocabulary: dict[str, int]) -> np.ndarray:
    """The ids of lists of tokens, end to end. New words join `vocabulary`."""
    flat = tokens.explode().drop_nulls()
    distinct = flat.unique(maintain_order=True)
    ids = numbered(distinct.to_list(), vocabulary)
    return ids[flat.cast(pl.Enum(distinct)).to_physical().to_numpy()] if len(flat) else ids


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths start when laid end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs of whole numbers with these starts and lengths, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


@dataclass
class TokenStore:
    words: list[str]  # by id, as written in the text
    counts: np.ndarray  # by id
    tokens: np.ndarray
    sentences: np.ndarray  # sentence s is tokens[sentences[s] : sentences[s + 1]]
    documents: np.ndarray  # document d is the sentences from documents[d] up to documents[d + 1]
    written: pl.LazyFrame | None = None  # Its column `text` has each sentence with its punctuation, if that was kept.

    @classmethod
    def build(cls, batches: Iterable[pl.DataFrame], folder: Path) -> Self:
        """Tokenise batches of (document, text) into `folder`. Memory grows with the vocabulary, not the text."""
        vocabulary: dict[str, int] = {}
        counts = np.zeros(0, np.int64)
        lengths = []
        documents = []
        with (folder / "tokens.int32").open("wb") as out:
            for batch in batches:
                tokens = tokenise(batch["text"])
                ids = _encode(tokens, vocabulary)
                out.write(ids.astype("<i4").tobytes())
                counts = np.pad(counts, (0, len(vocabulary) - len(counts)))
                counts += np.bincount(ids, minlength=len(vocabulary))
                lengths.append(tokens.list.len().to_numpy())
                documents.append(batch["document"].to_numpy())
        document_of = np.concatenate(documents)  # by sentence
        first_sentences = np.flatnonzero(np.diff(document_of, prepend=-1))
        np.save(folder / "sentences.npy", offsets_of(np.concatenate(lengths)))
        np.save(folder / "documents.npy", np.append(first_sentences, len(document_of)))
        pl.DataFrame({"word": list(vocabulary), "count": counts}).write_parquet(folder / "vocabulary.parquet")
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        vocabulary = pl.read_parquet(folder / "vocabulary.parquet")
        return cls(
            vocabulary["word"].to_list(),
            vocabulary["count"].to_numpy(),
            np.asarray(np.memmap(folder / "tokens.int32", "<i4", "r")),
            np.load(folder / "sentences.npy"),
            np.load(folder / "documents.npy"),
        )

    @classmethod
    def of_tokens(cls, tokens: pl.Series) -> Self:
        """A small store in memory from lists of tokens, each a sentence and a document of its own."""
        vocabulary: dict[str, int] = {}
        ids = _encode(tokens, vocabulary)
        counts = np.bincount(ids, minlength=len(vocabulary))
        return cls(list(vocabulary), counts, ids, offsets_of(tokens.list.len().to_numpy()), np.arange(len(tokens) + 1))

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> Self:
        column = pl.Series("text", list(texts), dtype=pl.String)
        store = cls.of_tokens(tokenise(column))
        store.written = column.to_frame().lazy()
        return store

    def select(self, sentences: np.ndarray) -> Self:
        """These sentences as a store in memory, each a document of its own."""
        lengths = self.sentences[sentences + 1] - self.sentences[sentences]
        offsets = offsets_of(lengths)
        positions = ranges(self.sentences[sentences], lengths)
        used, ids, counts = np.unique(self.tokens[positions], return_inverse=True, return_counts=True)
        words = [self.words[token] for token in used]
        written = None if self.written is None else self.written.select(pl.col("text").gather(sentences))
        return type(self)(words, counts, ids.astype(np.int32), offsets, np.arange(len(offsets)), written)

    def sentence_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sentences, positions, side="right") - 1

    def chunks(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """The text in pieces of whole sentences: the first position, the ids, and each token's sentence."""
        marks = self.sentence_of(np.arange(0, len(self.tokens), CHUNK_TOKENS))
        edges = np.unique(np.append(marks, len(self.sentences) - 1))
        for first, last in pairwise(edges):
            bounds = self.sentences[first : last + 1]
            sentence = np.repeat(np.arange(first, last), np.diff(bounds))
            yield int(bounds[0]), self.tokens[bounds[0] : bounds[-1]], sentence

    def sentence_hashes(self) -> np.ndarray:
        """Equal for sentences with the same words in the same order, whatever their case or their corpus."""
        by_word = text_hashes(word.lower() for word in self.words) << np.uint64(32)
        hashes = np.zeros(len(self.sentences) - 1, np.uint64)
        for start, ids, sentence in self.chunks():
            place = (start + np.arange(len(ids)) - self.sentences[sentence]).astype(np.uint64)
            np.add.at(hashes, sentence, mix(by_word[ids] + place))
        return hashes

    def text(self, sentences: np.ndarray) -> list[str]:
        """The tokens of these sentences, joined by spaces."""
        words = np.array(self.words, dtype=object)
        return [" ".join(words[self.tokens[self.sentences[at] : self.sentences[at + 1]]]) for at in sentences]

    def as_written(self, sentences: np.ndarray) -> list[str]:
        """These sentences with their punctuation, or without it if the store did not keep it."""
        if self.written is None:
            return self.text(sentences)
        return self.written.select(pl.col("text").gather(sentences)).collect()["text"].to_list()
