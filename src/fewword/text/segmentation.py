"""Dictionary-based word segmentation: `C++`, `wo n't`, and the words of scripts that have no spaces.

ICU's tokens and the vocabulary's words form a lattice, each with a cost. Viterbi search finds the cheapest path.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from fewword.formats.scripts import HAN, KATAKANA, UNSPACED
from fewword.text.arrays import offsets_of, splitmix64
from fewword.text.characters import EMOJI_VARIANTS, code_points, lengths_of, normalise
from fewword.text.word_boundaries import ELISIONS

LONGEST_ENTRY = 32
LAST_POINT = 0x40000  # No script has letters beyond this.
KNOWN = 1.0  # the cost of a word of the vocabulary
RARITY = 0.3  # The vocabulary's last word costs this much more than its first.
AGREEMENT = 0.2  # A word that ICU finds too costs this much less.
# A token of ICU's that the vocabulary lacks may be a new word, or two known ones that ICU takes for one.
LIKELY_NEW = 2.0  # the cost of two Chinese characters or a word in katakana, which two known words never undercut
UNKNOWN = 3.0  # the cost of any other
LEFTOVER = 1.5  # the cost of a character that is left between other words
LISTED = 0.5  # the cost of a word that the user has named; a longer known word, as `C++` is to `C`, still wins
LISTED_UNSPACED = -10.0  # for each character of such a word in a script without spaces, so that it always wins

EMOJI = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
_PLAIN = rf"^[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+(?:[-_][\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+)*$"
_FACE = r"^[:;=][-']?[()dp]$"
PUNCTUATION = """.,;:!?()[]{}"'“”‘„«»…-–—*/。，、；：！？（）「」『』《》"""
_ENDING = r"^(?:n't|'\p{L}{1,3})$"
_COMMON_ENDING = r"^(?:n't|'(?:[dlmnst]|em|ll|ls|ns|re|ve))$"
_ELISION = r"^\p{L}{1,6}'$"
_PARTICLES = "的了着们是在也都不一个"  # These Chinese words are far more often a neighbour than a part of a new word.
# A Thai or Lao vowel that is written before its consonant, and the signs that join two consonants.
_OPENS = "\u0e40-\u0e44\u0ec0-\u0ec4\u1039\u17d2"
_CLOSES = r"\p{M}\u0e30\u0e32\u0e33\u0e45\u0eb0\u0eb2\u0eb3ぁぃぅぇぉゃゅょァィゥェォャュョー々"


class Matches(NamedTuple):
    starts: np.ndarray
    lengths: np.ndarray
    entries: np.ndarray  # the number of the sequence that stands there


class Trie:
    """A trie of integer sequences that numpy walks from every position at once. A node is a hash of its path.

    A number may have a *link*, which says how it is tied to the one before. A sequence's first link does not count.
    """

    def __init__(self, keys: np.ndarray, lengths: np.ndarray, links: np.ndarray | None = None) -> None:
        """`keys` has the sequences end to end. Of equal sequences, the first is the one that is found."""
        starts = offsets_of(lengths)[:-1]
        node = np.zeros(len(lengths), np.uint64)
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        for depth in range(lengths.max(initial=0)):
            longer = np.flatnonzero(lengths > depth)
            node[longer] = _step(node[longer], starts[longer] + depth, keys, links if depth else None)
            nodes = np.unique(node[longer])
            ending = np.flatnonzero(lengths == depth + 1)
            ends, first = np.unique(node[ending], return_index=True)
            entry_at = np.full(len(nodes), -1)
            entry_at[np.searchsorted(nodes, ends)] = ending[first]
            self._levels.append((nodes, entry_at))

    def matches(self, keys: np.ndarray, groups: np.ndarray, links: np.ndarray | None = None) -> Matches:
        """Every match that lies within one group, the shorter ones first. They may overlap."""
        starts = np.arange(len(keys))  # of the walks that are still in the tree
        node = np.zeros(len(keys), np.uint64)
        groups = np.append(groups, -1)
        found = [(starts[:0], starts[:0], starts[:0])]
        for depth, (nodes, entry_at) in enumerate(self._levels):
            if not len(starts):
                break
            node = _step(node, (starts + depth).clip(max=len(keys) - 1), keys, links if depth else None)
            place = np.searchsorted(nodes, node).clip(max=len(nodes) - 1)
            goes_on = (nodes[place] == node) & (groups[starts + depth] == groups[starts])
            starts = starts[goes_on]
            node = node[goes_on]
            entries = entry_at[place[goes_on]]
            complete = entries >= 0
            found.append((starts[complete], np.full(complete.sum(), depth + 1), entries[complete]))
        return Matches(*map(np.concatenate, zip(*found, strict=True)))


def _step(node: np.ndarray, at: np.ndarray, keys: np.ndarray, links: np.ndarray | None) -> np.ndarray:
    if links is not None:
        node = splitmix64(node + links[at].astype(np.uint64))
    return splitmix64(node + keys[at].astype(np.uint64))


def _folded(text: str) -> str:
    """Lower case, with each character still in its place."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


@cache
def _table_of(characters: str) -> np.ndarray:
    """Marks the code points that are among these characters."""
    points = np.setdiff1d(np.arange(LAST_POINT), np.arange(0xD800, 0xE000), assume_unique=True).astype("<u4")
    found = pl.Series([points.tobytes().decode("utf-32-le")]).str.replace_all(f"[^{characters}]+", "")
    table = np.zeros(LAST_POINT + 1, bool)
    table[code_points(found.item())] = True
    return table


def _is_among(points: np.ndarray, characters: str) -> np.ndarray:
    return _table_of(characters).take(points, mode="clip")


def _between_unspaced(points: np.ndarray) -> np.ndarray:
    """Marks the places between two letters of a script without spaces, except inside a syllable."""
    is_unspaced = _is_among(points, UNSPACED)
    may_end = is_unspaced & ~_is_among(points, _OPENS)
    may_start = is_unspaced & ~_is_among(points, _CLOSES)
    return np.pad(may_end[:-1] & may_start[1:], 1)


def _unknown_costs(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    lengths = np.diff(edges)
    in_han = np.diff(offsets_of(_is_among(points, HAN) & ~_is_among(points, _PARTICLES))[edges])
    in_katakana = np.diff(offsets_of(_is_among(points, KATAKANA))[edges])
    is_likely_new = ((in_han == 2) & (lengths == 2)) | (in_katakana == lengths)
    return np.where(is_likely_new, LIKELY_NEW, UNKNOWN)


def _entries(known: Sequence[str]) -> pl.DataFrame:
    """The words that plain tokens may not spell, in lower case, with their rows.

    Vectors from the web hold such scraps as `it.` and `(the`. So a word with punctuation at its edge counts only if
    it comes before its bare form, as `etc.` does. One full stop may open a word, as in `.NET`.
    """
    word = pl.col("word")
    table = pl.DataFrame({"word": normalise(pl.Series(known, dtype=pl.String))}).with_row_index("row")
    table = table.with_columns(word.str.to_lowercase()).unique("word", keep="first", maintain_order=True)
    special = table.filter(~word.str.contains(_PLAIN), word.str.len_chars() <= LONGEST_ENTRY, ~word.str.contains(r"\s"))
    is_whole = word.str.contains(rf"^\.\p{{L}}{{2,}}$|{_FACE}|{_COMMON_ENDING}")
    special = special.filter(word.str.contains(rf"[\p{{L}}\p{{N}}{EMOJI}]|{_FACE}"))
    special = special.with_columns(bare=pl.when(is_whole).then(word).otherwise(word.str.strip_chars(PUNCTUATION)))
    special = special.join(table.select(bare="word", bare_row="row"), "bare", "left", maintain_order="left")
    return special.with_columns(is_scrap=(pl.col("bare_row") < pl.col("row")).fill_null(False))


def _cheapest(starts: np.ndarray, ends: np.ndarray, costs: np.ndarray, size: int) -> np.ndarray:
    """The cuts of the Viterbi path. The lattice splits where no candidate crosses; the parts are solved in parallel."""
    crossings = np.bincount(starts + 1, minlength=size + 1) - np.bincount(ends, minlength=size + 1)
    crossed = crossings.cumsum() > 0
    stretch_start = np.maximum.accumulate(np.where(crossed, 0, np.arange(size + 1)))
    reach = ends - stretch_start[starts]
    best = np.where(crossed, np.inf, 0.0)
    previous = np.zeros(size + 1, np.int64)
    order = np.argsort(reach, kind="stable")
    for some in np.split(order, np.flatnonzero(np.diff(reach[order])) + 1):
        totals = best[starts[some]] + costs[some]
        ranked = np.lexsort((totals, ends[some]))
        winners = ranked[np.diff(ends[some][ranked], prepend=-1) > 0]
        places = ends[some][winners]
        previous[places] = starts[some][winners]
        best[places] = np.where(crossed[places], totals[winners], 0.0)
    cuts = ~crossed
    places = np.flatnonzero(cuts)
    while len(places := previous[places][crossed[previous[places]]]):
        cuts[places] = True
    return cuts


class Dictionary:
    def __init__(self, known: Sequence[str], listed: Sequence[str] = ()) -> None:
        """`known` is a vocabulary, the commonest word first. `listed` has the words that the user has named."""
        entries = _entries(known)
        named = normalise(pl.Series(listed, dtype=pl.String))
        is_common_elision = pl.col("word").is_in([f"{head}'" for head in ELISIONS])
        words = entries.filter(~pl.col("is_scrap") | is_common_elision)["word"]
        self.endings = words.filter(words.str.contains(_ENDING)).to_list()
        self.elisions = [word[:-1] for word in words.filter(words.str.contains(_ELISION)) if word != "o'"]
        entries = entries.filter(~pl.col("is_scrap"), ~pl.col("bare").is_in(named.str.to_lowercase().implode()))
        spellings = pl.concat([named, entries["word"]])
        rarity = np.log1p(entries["row"].to_numpy()) / np.log(len(known) + 2)
        is_unspaced = named.str.contains(f"[{UNSPACED}]").to_numpy()
        named_costs = np.where(is_unspaced, LISTED_UNSPACED * lengths_of(named), LISTED)
        self._costs = np.concatenate([named_costs, KNOWN + RARITY * rarity])
        self._trie = Trie(code_points(_folded("".join(spellings))), lengths_of(spellings))
        signs = spellings.filter(~spellings.str.contains(r"[\p{L}\p{N}]"))
        self._signs = signs.str.replace_all(EMOJI_VARIANTS, "")

    def holds_signs(self, tokens: pl.Series) -> np.ndarray:
        """Marks the emoji and the faces that it has, with or without a skin tone."""
        return tokens.str.replace_all(EMOJI_VARIANTS, "").is_in(self._signs.implode()).to_numpy()

    def recut(self, text: str, cuts: np.ndarray) -> np.ndarray:
        """`cuts` gives the plain tokens. A word may also end between two letters of a script without spaces."""
        points = code_points(_folded(text))
        may_cut = cuts | _between_unspaced(points)
        starts, lengths, entries = self._trie.matches(points, np.zeros(len(points), np.int8))
        fits = may_cut[starts] & may_cut[starts + lengths]
        if not fits.any():
            return cuts
        starts = starts[fits]
        ends = starts + lengths[fits]
        plain = np.flatnonzero(cuts)
        is_plain = cuts[starts] & (plain[np.searchsorted(plain, starts, side="right")] == ends)
        leftovers = np.flatnonzero(may_cut)
        candidates = [
            (starts, ends, self._costs[entries[fits]] - AGREEMENT * is_plain),
            (plain[:-1], plain[1:], _unknown_costs(points, plain)),
            (leftovers[:-1], leftovers[1:], np.full(len(leftovers) - 1, LEFTOVER)),
        ]
        all_starts, all_ends, costs = map(np.concatenate, zip(*candidates, strict=True))
        return _cheapest(all_starts, all_ends, costs, len(points))
