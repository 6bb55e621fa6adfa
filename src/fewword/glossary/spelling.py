"""How easily one word is written as another: an edit distance in which the edits that people make are cheap."""

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import LCSseq, Postfix, Prefix

from fewword.glossary.letters import folded, padded
from fewword.text.characters import code_points, lengths_of

PAIRS_A_BATCH = 10_000
WORDS_A_BATCH = 500
NEAREST = 60  # usual words for each word, by a rough distance

VOWELS = "aeiouyаеиоуыэюяαεηιουω"
WEAK = "hwg"  # These are often silent.
SOUND_ALIKE = ("ck", "cs", "kq", "sz", "dt", "ft", "fp", "fv", "gj", "iy", "kx", "cx", "uw", "mn", "bv")
SOUNDED_DIGITS = {"2": "to", "4": "for", "8": "ate"}  # in English

DROPPED = {"apostrophe": 0.1, "double": 0.6, "vowel": 0.9, "weak": 1.1, "other": 2.4}
ADDED = {"apostrophe": 1.0, "double": 0.3, "vowel": 2.5, "weak": 2.5, "other": 4.0}
REPLACED = {"vowel": 1.8, "alike": 1.2, "other": 4.5}
SWAPPED = 1.5
CLIPPED_END, CLIPPED_START, CLIPPED_LETTER = 1.2, 1.8, 0.3


def without_repeats(words: pl.Series) -> pl.Series:
    """`soooo` as `so`."""
    letters = words.str.split("").list.eval(pl.element().filter(pl.element().ne_missing(pl.element().shift())))
    return letters.list.join("")


def _rough_sounds(words: pl.Series) -> pl.Series:
    plain = folded(words).str.replace_many(["ph", "th", "ck", "x", "'"], ["f", "d", "k", "ks", ""])
    return without_repeats(plain.str.replace_many(list("cqzyt"), list("kksid")))


def nearest_usual(words: pl.Series, usual: pl.Series, zipf: np.ndarray) -> np.ndarray:
    """(words, NEAREST): the rows of the usual words that hold most of each word's sounds, and are short and common."""
    ours, theirs = _rough_sounds(words), _rough_sounds(usual)
    prior = (0.9 * zipf - 0.3 * lengths_of(theirs)).astype(np.float32)
    their_first = padded(theirs)[0]
    count = min(NEAREST, len(usual))
    nearest = [np.zeros((0, count), np.int64)]
    for first in range(0, len(ours), WORDS_A_BATCH):
        some = ours.slice(first, WORDS_A_BATCH)
        shared = process.cdist(some.to_list(), theirs.to_list(), scorer=LCSseq.similarity, dtype=np.uint8, workers=-1)
        scores = np.float32(2.2) * shared + prior + (padded(some)[0][:, None] == their_first)
        nearest.append(np.argpartition(-scores, count - 1, axis=1)[:, :count].copy())  # A view would keep them all.
    return np.concatenate(nearest)


def _is_among(letters: np.ndarray, some: str) -> np.ndarray:
    return np.isin(letters, code_points(some))


def _costs(letters: np.ndarray, table: dict[str, float]) -> np.ndarray:
    kinds = {
        "apostrophe": _is_among(letters, "'-"),
        "double": letters == np.pad(letters, ((1, 0), (0, 0)))[:-1],
        "vowel": _is_among(letters, VOWELS),
        "weak": _is_among(letters, WEAK),
    }
    return np.select(list(kinds.values()), [table[kind] for kind in kinds], table["other"]).astype(np.float32)


def _replacement_costs(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """(our letters, their letters, pairs)."""
    alphabet, numbers = np.unique(np.concatenate([ours, theirs]), return_inverse=True)
    table = np.full((len(alphabet), len(alphabet)), REPLACED["other"], np.float32)
    for letters, kind in [(VOWELS, "vowel"), *((pair, "alike") for pair in SOUND_ALIKE)]:
        table[np.ix_(*[_is_among(alphabet, letters)] * 2)] = REPLACED[kind]
    np.fill_diagonal(table, 0)
    return table[numbers[: len(ours), None], numbers[None, len(ours) :]]


def _distances(words: pl.Series, usual: pl.Series) -> np.ndarray:
    ours, theirs = padded(words), padded(usual)
    added, dropped, replaced = _costs(ours, ADDED), _costs(theirs, DROPPED), _replacement_costs(ours, theirs)
    passed = np.arange(len(theirs) + 1)[:, None]
    table = np.zeros((len(ours) + 1, len(theirs) + 1, len(words)), np.float32)
    table[0, 1:] = np.minimum(dropped.cumsum(axis=0), CLIPPED_START + CLIPPED_LETTER * passed[1:])
    table[1:, 0] = added.cumsum(axis=0)
    for i in range(len(ours)):
        best = np.minimum(table[i, 1:] + added[i], table[i, :-1] + replaced[i])
        if i:
            is_swap = (ours[i] == theirs[:-1]) & (ours[i - 1] == theirs[1:])
            best[1:] = np.where(is_swap, np.minimum(best[1:], table[i - 1, :-2] + SWAPPED), best[1:])
        for j in range(len(theirs)):
            table[i + 1, j + 1] = np.minimum(best[j], table[i + 1, j] + dropped[j])
    left = lengths_of(usual) - passed  # the letters of the usual word that are clipped off its end
    clipping = np.select([left < 0, left > 0], [np.inf, CLIPPED_END + CLIPPED_LETTER * left], 0)
    return (table[lengths_of(words), :, np.arange(len(words))].T + clipping).min(axis=0)


def spelling_distance(words: pl.Series, usual: pl.Series) -> np.ndarray:
    """The cost of writing each usual word as the word beside it."""
    pairs = pl.DataFrame({"word": folded(words), "usual": folded(usual)}).with_row_index()
    pairs = pairs.sort(pl.col("word").str.len_chars(), pl.col("usual").str.len_chars())
    distances = np.zeros(len(pairs))
    for some in pairs.iter_slices(PAIRS_A_BATCH):
        distances[some["index"]] = _distances(some["word"], some["usual"])
    return distances


def edits_of(words: pl.Series, usual: pl.Series) -> pl.Series:
    """What differs between each word and its usual form, with the letter before it: `n>ng` for `goin` and `going`."""
    ours, theirs = words.to_list(), usual.to_list()
    start = pl.Series(process.cpdist(ours, theirs, scorer=Prefix.similarity), dtype=pl.Int64)
    end = pl.Series(process.cpdist(ours, theirs, scorer=Postfix.similarity), dtype=pl.Int64)
    first = (start - 1).clip(0)
    parts = [
        each.str.slice(first, (each.str.len_chars() - end - start).clip(0) + start - first) for each in (words, usual)
    ]
    return parts[0] + ">" + parts[1]
