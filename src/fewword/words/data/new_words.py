"""The words of a corpus that a set of vectors lacks, and their contexts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.text.occurrences import Occurrences, find_occurrences
from fewword.text.store import TokenStore
from fewword.text.tokens import SLOT
from fewword.vectors.lexicon import UNKNOWN, Lexicon
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, Text
from fewword.words.data.queries import locate_in, phrase_tokens
from fewword.words.settings import ExtendSettings

LONGEST_WORD = 64
BATCH_CONTEXTS = 20_000


@dataclass
class Wanted:
    """Words to find vectors for, under the names that they will have in the vector file."""

    words: list[str]
    counts: np.ndarray
    occurrences: Occurrences


def _index(
    store: TokenStore, owner: np.ndarray, words: list[str], counts: np.ndarray, settings: ExtendSettings
) -> Wanted:
    found = find_occurrences(store, owner, len(words), about=4 * settings.max_contexts)
    return Wanted(words, counts, found.at_most(settings.max_contexts, settings.seed))


def unknown_words(text: Text, vectors: Vectors, settings: ExtendSettings, tally: Tally) -> Wanted:
    """Every word that lacks a vector and passes the filters, most frequent first."""
    store, lexicon = text.store, text.lexicon if vectors is text.vectors else Lexicon(text.store, vectors)
    word = pl.col("word")
    table = pl.DataFrame({"word": lexicon.forms, "count": lexicon.counts}).with_row_index("form")
    table = table.filter(pl.Series(lexicon.rows == UNKNOWN), word != SLOT, pl.col("count") > 0).sort(
        "count", "word", descending=[True, False]
    )
    filters = {
        f"words seen fewer than {settings.min_count} times": pl.col("count") >= settings.min_count,
        "numbers": word.str.contains(r"\p{L}"),
        "web and mail addresses": ~word.str.contains(r"(?i)^(https?://|www\.)|.@"),
        f"words over {LONGEST_WORD} characters": word.str.len_chars() <= LONGEST_WORD,
    }
    for reason, keep in filters.items():
        tally.dropped[reason] = len(table) - len(table := table.filter(keep))
    table = table.filter(_allowed(table["word"].to_list(), settings, tally))
    owner = np.full(len(lexicon.forms), -1, np.int32)
    owner[table["form"].to_numpy()] = np.arange(len(table))
    return _index(store, owner[lexicon.form], table["word"].to_list(), table["count"].to_numpy(), settings)


def _allowed(words: Sequence[str], settings: ExtendSettings, tally: Tally) -> np.ndarray:
    excluded = re.compile(settings.exclude or "(?!)")
    allowed = np.array([not excluded.search(word) for word in words], bool)
    within = allowed & (np.cumsum(allowed) <= (settings.max_words or len(words)))
    tally.dropped["excluded words"] += int((~allowed).sum())
    tally.dropped["words beyond the limit"] += int(allowed.sum() - within.sum())
    return within


def listed_words(listed: Sequence[str], vectors: Vectors, settings: ExtendSettings, tally: Tally) -> dict[str, str]:
    """Each listed word or phrase that lacks a vector, by its name in the file: `heart_attack` for `heart attack`."""
    named = {"_".join((entry if vectors.cased else entry.lower()).split()): entry for entry in listed}
    new = [name for name in named if name not in vectors]
    tally.dropped["listed words that have a vector already"] = len(named) - len(new)
    return {name: named[name] for name, keep in zip(new, _allowed(new, settings, tally), strict=True) if keep}


def word_episodes(text: Text, wanted: Wanted, window: int) -> Iterator[tuple[Episodes, np.ndarray]]:
    """Batches of the wanted words that have a usable context, with their numbers."""
    offsets, owners = wanted.occurrences.offsets, wanted.occurrences.owners
    edges = np.unique(
        np.append(offsets[np.searchsorted(offsets, np.arange(0, offsets[-1], BATCH_CONTEXTS))], offsets[-1])
    )
    for first, last in pairwise(edges):
        windows = text.windows(wanted.occurrences.positions[first:last], window)
        yield Episodes.usable(wanted.words, windows, owners[first:last])


def sentences_with(store: TokenStore, entries: Sequence[str]) -> list[np.ndarray]:
    """For each word or phrase, the sentences that hold its rarest token, in any case. A superset, for a phrase."""
    lower = np.array([word.lower() for word in store.words], dtype=object)
    counts = dict(pl.DataFrame({"w": lower.tolist(), "n": store.counts}).group_by("w").sum().iter_rows())
    rarest = [
        min(map(str.lower, tokens), key=lambda token: counts.get(token, 0), default="")
        for tokens in phrase_tokens(entries)
    ]
    number = {token: at for at, token in enumerate(dict.fromkeys(rarest))}
    found = find_occurrences(store, np.array([number.get(word, -1) for word in lower], np.int32), len(number))
    sentences = np.split(store.sentence_of(found.positions), found.offsets[1:-1])
    return [sentences[number[token]] for token in rarest]


def listed_episodes(
    store: TokenStore, entries: Sequence[str], vectors: Vectors, window: int, settings: ExtendSettings
) -> tuple[Episodes, np.ndarray, np.ndarray]:
    """The entries that have a usable context, their numbers, and the number of sentences that hold each entry."""
    sentences = sentences_with(store, entries)
    owners = np.repeat(np.arange(len(entries)), [len(found) for found in sentences])
    chosen = store.select(np.concatenate([np.zeros(0, np.int64), *sentences]))
    located = locate_in(chosen, owners, entries, vectors, window)
    episodes = located.episodes
    drawn = Occurrences(np.arange(len(episodes.windows)), episodes.offsets).at_most(
        settings.max_contexts, settings.seed
    )
    return Episodes(episodes.words, episodes.windows[drawn.positions], drawn.offsets), located.numbers, located.mentions
