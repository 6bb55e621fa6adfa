"""From words and phrases with their sentences to episodes: find each one, and put a slot in its place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fewword.corpus.lexicon import own_row
from fewword.corpus.store import TokenStore
from fewword.corpus.tokens import SLOT, normalise, tokenise
from fewword.formats.vectors import Vectors
from fewword.words.contexts import Episodes, Text


def phrase_tokens(words: Sequence[str]) -> list[list[str]]:
    """Each word or phrase in lower-case tokens. Empty for one such as `C++`, which no token spells."""
    written = normalise(pl.Series(words, dtype=pl.String)).str.strip_chars(". \t").to_list()
    found = tokenise(pl.Series(words, dtype=pl.String)).to_list()
    return [
        [token.lower() for token in tokens] if len(tokens) > 1 or tokens == [word] else []
        for word, tokens in zip(written, found, strict=True)
    ]


def with_slots(store: TokenStore, owners: np.ndarray, phrases: Sequence[Sequence[str]]) -> TokenStore:
    """A copy in which every run of a sentence's own phrase, `phrases[owners[sentence]]`, is one slot."""
    lower: dict[str, int] = {}
    folded = np.array([lower.setdefault(word.lower(), len(lower)) for word in store.words], np.int32)[store.tokens]
    at = np.arange(len(folded))
    sentence = store.sentence_of(at)
    lengths = np.array([len(phrase) for phrase in phrases], np.int64)
    length = lengths[owners[sentence]]
    starts = (length > 0) & (at + length <= store.sentences[sentence + 1])
    for step in range(lengths.max(initial=0)):
        wanted = np.array([lower.get(phrase[step], -1) if step < len(phrase) else -1 for phrase in phrases])
        starts &= (step >= length) | (folded.take(at + step, mode="clip") == wanted[owners[sentence]])
    keep = np.ones(len(folded), bool)
    for step in range(1, lengths.max(initial=0)):
        keep[at[starts & (step < length)] + step] = False
    words = store.words if SLOT in store.words else [*store.words, SLOT]
    tokens = np.where(starts, words.index(SLOT), store.tokens)[keep].astype(np.int32)
    sentences = np.append(0, np.cumsum(keep))[store.sentences]
    return TokenStore(words, np.bincount(tokens, minlength=len(words)), tokens, sentences, store.documents)


@dataclass
class Located:
    """The usable contexts of some queries. `episodes` holds only the queries that have one."""

    episodes: Episodes
    numbers: np.ndarray  # of those queries, among all
    mentions: np.ndarray  # for every query, how many of its sentences hold the word or a slot
    store: TokenStore  # the sentences, with slots
    positions: np.ndarray  # in `store`, of each context


def locate_in(store: TokenStore, owners: np.ndarray, words: Sequence[str], vectors: Vectors, window: int) -> Located:
    """Sentence s of `store` is a context of words[owners[s]], centred on the first mention. `owners` is sorted."""
    store = with_slots(store, owners, phrase_tokens(words))
    slots = np.flatnonzero(store.tokens == store.words.index(SLOT))
    sentences, first = np.unique(store.sentence_of(slots), return_index=True)
    positions, owners = slots[first], owners[sentences]
    own_rows = np.array([own_row(word, vectors) for word in words], np.int64)
    windows = Text(store, vectors).windows(positions, window, own_rows[owners])
    episodes, numbers = Episodes.usable(words, windows, owners)
    mentions = np.bincount(owners, minlength=len(words))
    return Located(episodes, numbers, mentions, store, positions[(windows >= 0).any(axis=1)])


def locate(queries: Sequence[tuple[str, Sequence[str]]], vectors: Vectors, window: int) -> Located:
    words = [word for word, _ in queries]
    sentences: list[str] = []
    for (word, given), tokens in zip(queries, phrase_tokens(words), strict=True):
        if tokens or not word.strip():
            sentences += given
        else:
            as_written = re.compile(rf"(?<!\w){re.escape(word.strip())}(?!\w)", re.IGNORECASE)
            sentences += [as_written.sub(f" {SLOT} ", sentence) for sentence in given]
    owners = np.repeat(np.arange(len(queries)), [len(given) for _, given in queries])
    return locate_in(TokenStore.of_texts(sentences), owners, words, vectors, window)
