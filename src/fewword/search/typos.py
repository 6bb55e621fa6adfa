"""Spelling correction by a noisy channel: a word that the collection lacks may be a slip for one that it has."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fewword.search.bm25 import ABSENT, SPELLINGS, KeywordIndex
from fewword.search.keywords import STOP, keys_of
from fewword.text.frequencies import zipf_of

# A word with a digit, a sign or a capital inside is a code or a name.
PLAIN_WORD = re.compile(r"(?<![\w/.@_-])[^\W\d_]{4,}(?![\w/@+#]|[.-]\w*\d|\.\w)")
LONG_WORD = 10  # From so many letters, a word may have two slips.
SLIP = 2.0  # A word is this many powers of ten rarer with a given letter left out, or two swapped, than without a slip.
STRAY_LETTER = 1.4  # A letter that does not belong is one of 25, and so this much rarer again.
DOUBT = 0.5  # A real word is replaced only by one that is this much likelier.
OWN_SHARE = 0.5  # A query's words are drawn from the collection this often, and otherwise from the language at large.
MOST_CHECKED = 20  # words of one query


class Speller:
    def __init__(self, folder: Path, keywords: KeywordIndex) -> None:
        self._spellings = pl.read_ipc(folder / SPELLINGS)
        self._keywords = keywords

    @cached_property
    def _words(self) -> list[str]:
        return self._spellings["word"].to_list()

    @cached_property
    def _all_uses(self) -> int:
        return int(self._keywords.passages_with(self._keywords.numbers_of(self._spellings["key"].unique())).sum())

    def _nearest(self, word: str) -> str | None:
        """None if the word itself is likelier to be meant: the encoder knows many that the collection lacks."""
        most = 1 + (len(word) >= LONG_WORD)
        near = process.extract(word, self._words, scorer=OSA.distance, score_cutoff=most, limit=None)
        if not near:
            return None
        words, slips, rows = zip(*near, strict=True)
        own, *general = zipf_of(pl.Series([word, *words]), self._keywords.language)
        uses = self._keywords.passages_with(self._keywords.numbers_of(self._spellings["key"].gather(list(rows))))
        zipf = np.log10(OWN_SHARE * 1e9 * uses / self._all_uses + (1 - OWN_SHARE) * 10 ** np.array(general))
        strays = np.array([(Counter(word) - Counter(each)).total() for each in words])
        chances = zipf - SLIP * np.array(slips) - STRAY_LETTER * strays
        chances += 0.01 * np.array(general)  # The forms of a stem share its uses.
        is_unheard_of = own < 1
        return words[chances.argmax()] if is_unheard_of or chances.max() > own + DOUBT else None

    def corrections(self, query: str, exact: Collection[str] = ()) -> dict[str, str]:
        """By each word that is taken for a typo, the word to try. Those in the `exact` phrases stay."""
        quoted = {word for phrase in exact for word in PLAIN_WORD.findall(phrase)}
        plain = [word for word in dict.fromkeys(PLAIN_WORD.findall(query)) if word[1:].islower() and word not in quoted]
        words = pl.Series(plain, dtype=pl.String)
        keys = keys_of(words.str.to_lowercase(), self._keywords.language)
        is_known = (self._keywords.numbers_of(keys["key"]) != ABSENT) | keys["key"].str.starts_with(STOP).to_numpy()
        lacking = words.gather(np.setdiff1d(keys["text"], keys["text"].filter(is_known)))
        return {word: near for word in lacking[:MOST_CHECKED] if (near := self._nearest(word.lower()))}


def corrected(query: str, corrections: dict[str, str]) -> str:
    return PLAIN_WORD.sub(lambda word: corrections.get(word[0], word[0]), query)
