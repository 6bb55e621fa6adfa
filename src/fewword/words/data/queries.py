"""From words and phrases with their sentences to episodes: find each one, and put a slot in its place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fewword.text.store import TokenStore
from fewword.text.tokens import SLOT, normalise, tokenise
from fewword.vectors.lexicon import own_row
from fewword.vectors.phrases import join_phrases
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, Sentences, Text

_BETWEEN_TOKENS = re.compile(r"\s|(?<=.)[.,/&:]")


def phrase_tokens(words: Sequence[str]) -> list[list[str]]:
    """Each word or phrase in tokens. Empty for one such as `C++` or `.NET`, which its tokens do not spell."""
    if all(word.isascii() and word.isalnum() for word in words):  # Each is then one token, as it stands.
        return [[word] for word in words]
    written = normalise(pl.Series(words, dtype=pl.String)).str.strip_chars()
    return [
        tokens if _BETWEEN_TOKENS.sub("", "".join(tokens)) == _BETWEEN_TOKENS.sub("", word) else []
        for word, tokens in zip(written.to_list(), tokenise(written).to_list(), strict=True)
    ]


def own_rows_of(words: Sequence[str], vectors: Vectors) -> np.ndarray:
    """The row of each word in the vectors, or UNKNOWN."""
    return np.array([own_row(word, vectors) for word in words], np.int64)


def _mentions(store: TokenStore, owners: np.ndarray, words: Sequence[str], vectors: Vectors) -> np.ndarray:
    """For each position, the length of the mention of its sentence's word that starts there, or zero.

    Case is ignored, except for `Zoom` where cased vectors hold `zoom` as another word.
    """
    exact = np.array([vectors.cased and word != word.lower() and word.lower() in vectors for word in words], bool)
    phrases = [
        tokens if keeps_case else [token.lower() for token in tokens]
        for tokens, keeps_case in zip(phrase_tokens(words), exact, strict=True)
    ]
    number: dict[str, int] = {}  # of each spelling, so that arrays can be compared in place of strings
    as_written = np.array([number.setdefault(word, len(number)) for word in store.words], np.int32)
    lower = np.array([number.setdefault(word.lower(), len(number)) for word in store.words], np.int32)
    at = np.arange(len(store.tokens))
    sentence = store.sentence_of(at)
    owner = owners[sentence]
    spelt = np.where(exact[owner], as_written[store.tokens], lower[store.tokens])
    length = np.array([len(phrase) for phrase in phrases], np.int64)[owner]
    starts = at + length <= store.sentences[sentence + 1]
    for step in range(length.max(initial=0)):
        wanted = np.array([number.get(phrase[step], -1) if step < len(phrase) else -1 for phrase in phrases])
        starts &= (step >= length) | (spelt.take(at + step, mode="clip") == wanted[owner])
    return np.where(starts, length, 0)


def _with_slots(store: TokenStore, mentions: np.ndarray) -> tuple[TokenStore, np.ndarray]:
    """A copy in which every mention is one slot, and the positions of those slots."""
    keep = np.ones(len(mentions), bool)
    for step in range(1, mentions.max(initial=0)):
        keep[np.flatnonzero(mentions > step) + step] = False
    words = store.words if SLOT in store.words else [*store.words, SLOT]
    tokens = np.where(mentions > 0, words.index(SLOT), store.tokens)[keep].astype(np.int32)
    sentences = np.append(0, np.cumsum(keep))[store.sentences]
    counts = np.bincount(tokens, minlength=len(words))
    copy = TokenStore(words, counts, tokens, sentences, store.documents, store.written)
    return copy, np.flatnonzero(mentions[keep])


@dataclass
class FoundContexts:
    """The usable contexts of some queries. `episodes` holds only the queries that have one."""

    episodes: Episodes
    numbers: np.ndarray  # of those queries, among all
    mentions: np.ndarray  # for every query, how many of its sentences mention it
    store: TokenStore  # the sentences, with slots
    positions: np.ndarray  # in `store`, of each context


def locate_in(
    store: TokenStore, owners: np.ndarray, words: Sequence[str], vectors: Vectors, window: int, blanks: bool = False
) -> FoundContexts:
    """Sentence s of `store` is a context of words[owners[s]], centred on the first mention. `owners` is sorted.

    With `blanks`, a slot that is already in a sentence stands for the word too.
    """
    store, slots = _with_slots(store, _mentions(store, owners, words, vectors))
    slot = store.words.index(SLOT)
    meant = slice(None) if blanks else np.searchsorted(np.flatnonzero(store.tokens == slot), slots)
    store = join_phrases(store, vectors)
    slots = np.flatnonzero(store.tokens == slot)[meant]
    sentences, first = np.unique(store.sentence_of(slots), return_index=True)
    positions = slots[first]
    owners = owners[sentences]
    windows = Text(store, vectors).windows(positions, window, own_rows_of(words, vectors)[owners])
    episodes, numbers = Episodes.usable(words, windows, owners, Sentences(store, sentences))
    mentions = np.bincount(owners, minlength=len(words))
    return FoundContexts(episodes, numbers, mentions, store, positions[(windows >= 0).any(axis=1)])


def locate(queries: Sequence[tuple[str, Sequence[str]]], vectors: Vectors, window: int) -> FoundContexts:
    """Find each word, or the slot, in its sentences. One such as `C++` is found in the raw text, not in tokens."""
    words = [word for word, _ in queries]
    sentences: list[str] = []
    for (word, given), tokens in zip(queries, phrase_tokens(words), strict=True):
        if tokens or not word.strip():
            sentences += given
        else:
            as_written = re.compile(rf"(?<!\w){re.escape(word.strip())}(?!\w)", re.IGNORECASE)
            sentences += [as_written.sub(f" {SLOT} ", sentence) for sentence in given]
    owners = np.repeat(np.arange(len(queries)), [len(given) for _, given in queries])
    return locate_in(TokenStore.of_texts(sentences), owners, words, vectors, window, blanks=True)
