"""Finds a word or phrase in its sentences, and masks it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from fewword.formats.scripts import as_whole_word
from fewword.text.arrays import numbered, offsets_of
from fewword.text.characters import SLOT, normalise
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.vectors.lexicon import own_row
from fewword.vectors.phrases import join_phrases
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, Sentences, Text

SLOT_PATTERN = "_{3,}"

_BETWEEN_TOKENS = re.compile(r"\s|(?<=.)[.,/&:]")


def mention_pattern(word: str) -> str:
    """Matches the word, or the phrase with any gaps between its parts, but not inside a longer word."""
    parts = [re.escape(part) for part in re.split(r"[\s_]+", word.strip()) if part]
    if not parts:
        return SLOT_PATTERN
    return as_whole_word(r"[\W_]*".join(parts), word.strip())


def _without_relatives(sentence: str, word: str, mention: re.Pattern[str], rules: Rules) -> str:
    """A word with the same stem would give the hidden word away, so it is taken out."""
    (stem,) = rules.stems([word])
    start = re.escape(stem[:-2] if len(stem) > 4 else stem[:1])  # A stemmer may change a word's last letters.

    def unless_related(found: re.Match[str]) -> str:
        is_relative = rules.stems([found[0]]) == [stem] and not mention.search(found[0])
        return "" if is_relative else found[0]

    return re.sub(rf"\b{start}\w*", unless_related, sentence, flags=re.IGNORECASE)


def hidden_in(words: Sequence[str], sentences: Sequence[str], rules: Rules | None = None) -> list[list[str]]:
    """Each sentence cut at its word and at any slot. With `rules`, words with the same stem are hidden too.

    A sentence that holds neither stays in one part.
    """
    words = normalise(pl.Series(words, dtype=pl.String)).to_list()
    sentences = normalise(pl.Series(sentences, dtype=pl.String)).to_list()
    contexts = []
    for word, sentence in zip(words, sentences, strict=True):
        mention = re.compile(f"{SLOT_PATTERN}|{mention_pattern(word)}", re.IGNORECASE)
        shown = _without_relatives(sentence, word, mention, rules) if rules and word.isalpha() else sentence
        contexts.append(mention.split(shown))
    return contexts


def phrase_tokens(words: Sequence[str], tokeniser: Tokeniser) -> list[list[str]]:
    """Each word or phrase as tokens. Empty if tokenising loses characters, as for `C++` where that is not known."""
    if all(word.isascii() and word.isalnum() for word in words):  # Each is then one token, as it stands.
        return [[word] for word in words]
    written = normalise(pl.Series(words, dtype=pl.String)).str.strip_chars().to_list()
    return [
        tokens if _BETWEEN_TOKENS.sub("", "".join(tokens)) == _BETWEEN_TOKENS.sub("", word) else []
        for word, tokens in zip(written, tokeniser.lists(written), strict=True)
    ]


def own_rows_of(words: Sequence[str], vectors: Vectors) -> np.ndarray:
    """The row of each word in the vectors, or UNKNOWN."""
    return np.array([own_row(word, vectors) for word in words], np.int64)


def _gaps_at_step(phrases: Sequence[str], tokeniser: Tokeniser, step: int) -> np.ndarray:
    """The punctuation that each phrase has before one of its words."""
    words = tokeniser.words(pl.Series(phrases, dtype=pl.String))
    return words.gaps.take(offsets_of(words.lengths)[:-1] + step, mode="clip")


def _mentions(store: TokenStore, owners: np.ndarray, words: Sequence[str], vectors: Vectors) -> np.ndarray:
    """For each position, the length of the mention of its sentence's word that starts there, or zero.

    Case is ignored, except for `Zoom` where cased vectors hold `zoom` as another word. A phrase is not found
    across punctuation that it lacks.
    """
    rules = vectors.rules
    exact = np.array([vectors.cased and word != rules.lower(word) and rules.lower(word) in vectors for word in words])
    phrases = phrase_tokens(words, store.tokeniser)
    spellings = [*store.words, *chain(*phrases)]
    number: dict[str, int] = {}  # of each spelling, so that arrays can be compared in place of strings
    as_written = numbered(spellings, number)
    lower = numbered(rules.lower_together(spellings), number)
    lengths = np.array([len(phrase) for phrase in phrases], np.int64)
    first = len(store.words) + offsets_of(lengths)[:-1]  # where each phrase starts among the spellings
    at = np.arange(len(store.tokens))
    sentence = store.sentence_of(at)
    owner = owners[sentence]
    keeps_case = exact.astype(bool)[owner]
    spelt = np.where(keeps_case, as_written[store.tokens], lower[store.tokens])
    length = lengths[owner]
    starts = at + length <= store.sentences[sentence + 1]
    for step in range(length.max(initial=0)):
        part = (first[owner] + step).clip(max=len(spellings) - 1)
        matches = spelt.take(at + step, mode="clip") == np.where(keeps_case, as_written[part], lower[part])
        if step and store.gaps is not None:
            gaps = store.gaps.take(at + step, mode="clip")
            matches &= (gaps == 0) | (gaps == _gaps_at_step(words, store.tokeniser, step)[owner])
        starts &= (step >= length) | matches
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
    copy = replace(store, words=words, counts=counts, tokens=tokens, sentences=sentences, gaps=store.gaps_at(keep))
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
    """Find each word, or the slot, in its sentences.

    A new word such as `C++`, or one in a script without spaces, may not line up with the tokens of its sentence.
    """
    words = [word for word, _ in queries]
    sentences: list[str] = []
    for (word, given), tokens in zip(queries, phrase_tokens(words, vectors.tokeniser), strict=True):
        lines_up = tokens and vectors.tokeniser.always_cuts_around(word)
        sentences += given if lines_up or not word.strip() else vectors.tokeniser.with_slots(word.strip(), given)
    owners = np.repeat(np.arange(len(queries)), [len(given) for _, given in queries])
    return locate_in(TokenStore.of_texts(sentences, vectors.tokeniser), owners, words, vectors, window, blanks=True)
