"""A tokenised corpus as one flat array of ids with sentence and document offsets, and where each word occurs in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.formats.atomic_output import read_json, write_json
from fewword.text.arrays import numbered, offsets_of, ranges, splitmix64, text_hashes, uniform_hash
from fewword.text.tokeniser import Rules, Tokeniser, Words
from fewword.text.tokeniser_v1 import stored_rules

CHUNK_TOKENS = 1 << 21


@dataclass
class TokenStore:
    words: list[str]  # by id, as written in the text
    counts: np.ndarray  # by id
    tokens: np.ndarray
    sentences: np.ndarray  # sentence s is tokens[sentences[s] : sentences[s + 1]]
    documents: np.ndarray  # document d is the sentences from documents[d] up to documents[d + 1]
    written: pl.LazyFrame | None = None  # Its column `text` has each sentence with its punctuation, if that was kept.
    gaps: np.ndarray | None = None  # by position, as `Words` has them; None if punctuation was not noted
    tokeniser: Tokeniser = field(default_factory=Tokeniser)

    @property
    def rules(self) -> Rules:
        return self.tokeniser.rules

    @classmethod
    def build(cls, batches: Iterable[pl.DataFrame], folder: Path, tokeniser: Tokeniser | None = None) -> Self:
        """Tokenise batches of (document, text) into `folder`. Memory grows with the vocabulary, not the text."""
        tokeniser = tokeniser or Tokeniser()
        vocabulary: dict[str, int] = {}
        counts = np.zeros(0, np.int64)
        lengths = []
        documents = []
        with (folder / "tokens.int32").open("wb") as tokens, (folder / "gaps.uint8").open("wb") as gaps:
            for batch in batches:
                words = tokeniser.words(batch["text"])
                ids = numbered(words.spellings.to_list(), vocabulary)[words.ids]
                tokens.write(ids.astype("<i4").tobytes())
                gaps.write(words.gaps.tobytes())
                counts = np.pad(counts, (0, len(vocabulary) - len(counts)))
                counts += np.bincount(ids, minlength=len(vocabulary))
                lengths.append(words.lengths)
                documents.append(batch["document"].to_numpy())
        write_json(folder / "rules.json", tokeniser.rules.model_dump())
        document_of = np.concatenate(documents)  # by sentence
        first_sentences = np.flatnonzero(np.diff(document_of, prepend=-1))
        np.save(folder / "sentences.npy", offsets_of(np.concatenate(lengths)))
        np.save(folder / "documents.npy", np.append(first_sentences, len(document_of)))
        pl.DataFrame({"word": list(vocabulary), "count": counts}).write_parquet(folder / "vocabulary.parquet")
        return cls.open(folder, tokeniser)

    @classmethod
    def open(cls, folder: Path, tokeniser: Tokeniser | None = None) -> Self:
        """`tokeniser` is the one that built it. Without it, the store knows the rules but not the vectors' words."""
        vocabulary = pl.read_parquet(folder / "vocabulary.parquet")
        rules = stored_rules(read_json(folder / "rules.json") if (folder / "rules.json").exists() else None, folder)
        gaps = folder / "gaps.uint8"
        return cls(
            vocabulary["word"].to_list(),
            vocabulary["count"].to_numpy(),
            np.asarray(np.memmap(folder / "tokens.int32", "<i4", "r")),
            np.load(folder / "sentences.npy"),
            np.load(folder / "documents.npy"),
            gaps=np.asarray(np.memmap(gaps, np.uint8, "r")) if gaps.exists() else None,
            tokeniser=tokeniser or rules.tokeniser(),
        )

    @classmethod
    def of_words(cls, words: Words) -> Self:
        """A small store in memory. Each text is a sentence and a document of its own."""
        counts = np.bincount(words.ids, minlength=len(words.spellings))
        sentences = offsets_of(words.lengths)
        return cls(words.spellings.to_list(), counts, words.ids.astype(np.int32), sentences, np.arange(len(sentences)))

    @classmethod
    def of_texts(cls, texts: Iterable[str], tokeniser: Tokeniser | None = None) -> Self:
        tokeniser = tokeniser or Tokeniser()
        column = pl.Series("text", list(texts), dtype=pl.String)
        words = tokeniser.words(column)
        return replace(cls.of_words(words), written=column.to_frame().lazy(), gaps=words.gaps, tokeniser=tokeniser)

    def gaps_at(self, positions: np.ndarray | slice) -> np.ndarray | None:
        return None if self.gaps is None else self.gaps[positions]

    def select(self, sentences: np.ndarray) -> Self:
        """These sentences as a store in memory, each a document of its own."""
        lengths = self.sentences[sentences + 1] - self.sentences[sentences]
        offsets = offsets_of(lengths)
        positions = ranges(self.sentences[sentences], lengths)
        used, ids, counts = np.unique(self.tokens[positions], return_inverse=True, return_counts=True)
        words = [self.words[token] for token in used]
        written = None if self.written is None else self.written.select(pl.col("text").gather(sentences))
        chosen = type(self)(words, counts, ids.astype(np.int32), offsets, np.arange(len(offsets)), written)
        return replace(chosen, gaps=self.gaps_at(positions), tokeniser=self.tokeniser)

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
            np.add.at(hashes, sentence, splitmix64(by_word[ids] + place))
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


@dataclass
class Occurrences:
    """Word w stands at positions[offsets[w] : offsets[w + 1]]. A position's *owner* is its word's number."""

    positions: np.ndarray
    offsets: np.ndarray

    @classmethod
    def grouped(cls, owners: np.ndarray, positions: np.ndarray, words: int) -> Self:
        return cls(positions[np.argsort(owners, kind="stable")], offsets_of(np.bincount(owners, minlength=words)))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.counts)

    def where(self, keep: np.ndarray) -> Self:
        return type(self)(self.positions[keep], offsets_of(keep)[self.offsets])

    def at_most(self, most: int, seed: int) -> Self:
        """A random `most` of each word's positions, in random order."""
        owners = self.owners
        order = np.argsort(owners + uniform_hash(self.positions, seed))  # by word, and at random within a word
        place_within_word = np.arange(len(owners)) - self.offsets[owners]
        return type(self)(self.positions[order], self.offsets).where(place_within_word < most)


def find_occurrences(store: TokenStore, owner: np.ndarray, words: int, about: int | None = None) -> Occurrences:
    """The first place in each sentence of each word. `owner` maps a token id to its word's number, or to -1.

    Of a word more frequent than `about`, a random sample of about that size is kept, which bounds the memory.
    """
    wanted = owner >= 0
    totals = np.bincount(owner[wanted], store.counts[wanted], words)
    share_kept = np.ones(words) if about is None else about / np.maximum(totals, 1)
    found_owners = [np.zeros(0, np.int32)]
    found_positions = [np.zeros(0, np.int64)]
    for start, ids, sentence in store.chunks():
        places = np.flatnonzero(wanted[ids])
        owners = owner[ids[places]]
        pairs = sentence[places] * words + owners  # one number for each pair of a sentence and a word
        sampled = np.flatnonzero(uniform_hash(pairs) < share_kept[owners])
        first = sampled[np.unique(pairs[sampled], return_index=True)[1]]
        found_owners.append(owners[first].astype(np.int32))
        found_positions.append(start + places[first])
    return Occurrences.grouped(np.concatenate(found_owners), np.concatenate(found_positions), words)
