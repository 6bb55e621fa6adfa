"""The words of a corpus that a set of vectors lacks, and their contexts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.formats.scripts import HIRAGANA, KATAKANA, THAI_LAO_BURMESE_KHMER
from fewword.text.characters import SLOT
from fewword.text.token_store import Occurrences, TokenStore, find_occurrences
from fewword.vectors.lexicon import UNKNOWN, Lexicon
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, Text, runs_of_words
from fewword.words.data.mentions import locate_in, phrase_tokens
from fewword.words.settings import ExtendSettings, WordFilters

LONGEST_WORD = 64
BATCH_CONTEXTS = 20_000
CONTEXTS_A_WORD = 20  # Placing a word takes as long as reading this many contexts.
NUMBER_WITH_ENDING = r"(?i)^[\d.,-]+(st|nd|rd|th|s)$"
FRAGMENT = rf"(?i)^('.*|n't|\w{{1,6}}'|[a-z{HIRAGANA}{KATAKANA}{THAI_LAO_BURMESE_KHMER}])$"


@dataclass
class NewWords:
    """Words to find vectors for, under the names that they will have in the vector file."""

    words: list[str]
    counts: np.ndarray
    unsearchable: np.ndarray  # marks the words that the tokeniser cannot represent
    batches: Iterable[tuple[Episodes, np.ndarray]]  # the words that have a usable context, and their numbers


def real_words(table: pl.DataFrame, min_count: int, tally: Tally) -> pl.DataFrame:
    """The rows whose `word` is frequent enough by its `count`, and is no number, address or fragment."""
    word = pl.col("word")
    filters = {
        f"words seen fewer than {min_count} times": pl.col("count") >= min_count,
        "numbers": word.str.contains(r"\p{L}") & ~word.str.contains(NUMBER_WITH_ENDING),
        "endings and single letters": ~word.str.contains(FRAGMENT),
        "web and mail addresses": ~word.str.contains(r"(?i)^(https?://|www\.)|.@"),
        f"words over {LONGEST_WORD} characters": word.str.len_chars() <= LONGEST_WORD,
    }
    for reason, keep in filters.items():
        kept = table.filter(keep)
        tally.dropped[reason] = len(table) - len(kept)
        table = kept
    return table


def unknown_episodes(text: Text, vectors: Vectors, window: int, settings: ExtendSettings, tally: Tally) -> NewWords:
    """Every word that lacks a vector and passes the filters, most frequent first."""
    lexicon = text.lexicon if vectors is text.vectors else Lexicon(text.store, vectors)
    word = pl.col("word")
    table = pl.DataFrame({"word": lexicon.forms, "count": lexicon.counts}).with_row_index("form")
    table = table.filter(pl.Series(lexicon.rows == UNKNOWN), word != SLOT, pl.col("count") > 0)
    table = table.sort("count", "word", descending=[True, False])
    table = real_words(table, settings.min_count, tally)
    table = table.filter(allowed_words(table["word"].to_list(), settings, tally))
    owner = np.full(len(lexicon.forms), -1, np.int32)
    owner[table["form"].to_numpy()] = np.arange(len(table))
    words = table["word"].to_list()
    occurrences = find_occurrences(text.store, owner[lexicon.form], len(words), about=4 * settings.max_contexts)
    batches = _in_batches(text, words, occurrences.at_most(settings.max_contexts, settings.seed), window)
    return NewWords(words, table["count"].to_numpy(), np.zeros(len(words), bool), batches)


def _in_batches(text: Text, words: list[str], found: Occurrences, window: int) -> Iterator[tuple[Episodes, np.ndarray]]:
    owners = found.owners
    work = found.offsets + CONTEXTS_A_WORD * np.arange(len(found.offsets))
    for first, last in runs_of_words(work, BATCH_CONTEXTS):
        contexts = slice(found.offsets[first], found.offsets[last])
        positions = found.positions[contexts]
        yield Episodes.usable(words, text.windows(positions, window), owners[contexts], text.sentences(positions))


def allowed_words(words: Sequence[str], settings: WordFilters, tally: Tally) -> np.ndarray:
    """Marks the words that `exclude` and `max_words` let through."""
    excluded = re.compile(settings.exclude or "(?!)")  # this pattern matches nothing
    allowed = np.array([not excluded.search(word) for word in words], bool)
    within = allowed & (np.cumsum(allowed) <= (settings.max_words or len(words)))
    tally.dropped["excluded words"] += int((~allowed).sum())
    tally.dropped["words beyond the limit"] += int(allowed.sum() - within.sum())
    return within


def listed_words(listed: Sequence[str], vectors: Vectors, settings: ExtendSettings, tally: Tally) -> dict[str, str]:
    """Each listed word or phrase that lacks a vector, by its name in the file: `heart_attack` for `heart attack`."""
    named = {"_".join((entry if vectors.cased else vectors.rules.lower(entry)).split()): entry for entry in listed}
    new = [name for name in named if name not in vectors]
    tally.dropped["listed words that have a vector already"] = len(named) - len(new)
    return {name: named[name] for name, keep in zip(new, allowed_words(new, settings, tally), strict=True) if keep}


def sentences_with(store: TokenStore, entries: Sequence[str]) -> list[np.ndarray]:
    """For each word or phrase, the sentences that hold its rarest token, in any case. A superset, for a phrase."""

    def folded(word: str) -> str:
        return store.rules.lower(word).casefold()

    lower = list(map(folded, store.words))
    counts = dict(pl.DataFrame({"w": lower, "n": store.counts}).group_by("w").sum().iter_rows())
    rarest = [
        min(map(folded, tokens), key=lambda token: counts.get(token, 0), default="")
        for tokens in phrase_tokens(entries, store.tokeniser)
    ]
    number = {token: at for at, token in enumerate(dict.fromkeys(rarest))}
    found = find_occurrences(store, np.array([number.get(word, -1) for word in lower], np.int32), len(number))
    sentences = np.split(store.sentence_of(found.positions), found.offsets[1:-1])
    return [sentences[number[token]] for token in rarest]


def listed_episodes(
    store: TokenStore, named: Mapping[str, str], vectors: Vectors, window: int, settings: ExtendSettings
) -> NewWords:
    """The words and phrases in `named`, by their names in the file. Each is counted once for a sentence."""
    entries = list(named.values())
    sentences = sentences_with(store, entries)
    owners = np.repeat(np.arange(len(entries)), [len(each) for each in sentences])
    chosen = store.select(np.concatenate([np.zeros(0, np.int64), *sentences]))
    found = locate_in(chosen, owners, entries, vectors, window)
    contexts = Occurrences(np.arange(len(found.episodes.windows)), found.episodes.offsets)
    drawn = contexts.at_most(settings.max_contexts, settings.seed)
    episodes = found.episodes.choose(drawn.positions, drawn.offsets)
    unsearchable = np.array([not tokens for tokens in phrase_tokens(entries, store.tokeniser)], bool)
    return NewWords(list(named), found.mentions, unsearchable, [(episodes, found.numbers)])
