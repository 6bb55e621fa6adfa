"""Maps a corpus's spellings to rows of the vectors, with case folding and fallbacks for unknown words."""

import re
import unicodedata

import numpy as np

from fewword.text.arrays import numbered
from fewword.text.token_store import TokenStore
from fewword.vectors.word_vectors import Vectors

UNKNOWN = -1


def own_row(word: str, vectors: Vectors) -> int:
    """The row of the word itself: as written, with decomposed accents or a curly apostrophe, or in lower case."""
    if word in vectors.index:
        return vectors.index[word]
    spellings = [word]
    if not word.isascii() or "'" in word:
        spellings += [unicodedata.normalize("NFD", word), word.replace("'", "’")]
    spellings += map(vectors.rules.lower, spellings.copy())
    if variants := vectors.rules.variants(word):
        spellings += [*variants, vectors.with_sharp_s.get(word, word)] if "SS" in word else variants
    for spelling in spellings:
        if spelling in vectors.index:
            return vectors.index[spelling]
    return UNKNOWN


def stand_in(word: str, vectors: Vectors) -> int:
    """For a context word that has no vector: the same word capitalised, or the last part of a compound."""
    for spelling in (word.capitalize(), re.split(r"[-_#@]", word)[-1], word.partition("'")[0]):
        row = UNKNOWN if spelling == word else own_row(spelling, vectors)
        if row != UNKNOWN:
            return row
    return UNKNOWN


class Lexicon:
    """Groups a store's spellings into *forms*, following the vectors' use of case.

    With lower-case vectors, a form is the word in lower case. With cased vectors, a spelling that they hold is a
    form of its own; any other joins its lower-case twin if that is known or at least as frequent.
    """

    def __init__(self, store: TokenStore, vectors: Vectors) -> None:
        count = dict(zip(store.words, store.counts.tolist(), strict=True))

        def form_of(word: str, lower: str) -> str:
            row = own_row(word, vectors)
            if row != UNKNOWN:
                return vectors.words[row]
            return word if vectors.cased and count[word] > count.get(lower, 0) else lower

        self.index: dict[str, int] = {}
        forms = map(form_of, store.words, vectors.rules.lower_together(store.words))
        self.form = numbered(forms, self.index)  # by token id
        self.forms = list(self.index)
        self.counts = np.bincount(self.form, store.counts, len(self.forms)).astype(np.int64)  # this and below: by form
        self.caseless = numbered(vectors.rules.lower_together(self.forms), {})
        self.rows = np.array([vectors.index.get(form, UNKNOWN) for form in self.forms], np.int32)
        self.context_rows = self.rows[self.form]  # by token id
        missing = np.flatnonzero(self.context_rows == UNKNOWN)
        self.context_rows[missing] = [stand_in(store.words[token], vectors) for token in missing]

    @property
    def coverage(self) -> float:
        """The share of the corpus's tokens that have a vector of their own."""
        return float(self.counts[self.rows != UNKNOWN].sum() / max(self.counts.sum(), 1))
