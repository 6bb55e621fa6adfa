"""What the models read: windows of vector rows around a word, and the word's letters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fewword.text.arrays import offsets_of
from fewword.text.characters import SLOT
from fewword.text.token_store import TokenStore
from fewword.vectors.lexicon import UNKNOWN, Lexicon
from fewword.vectors.word_vectors import Vectors

MASKED = -2  # another occurrence of the word itself
PADDING = -3  # beyond the sentence; UNKNOWN (-1) is a word with no vector

CHARACTERS = 256
LETTERS = 20  # of a longer word, the CNN reads the first and the last ten
_START = 1
_END = 2
_FIRST_LETTER = 3


def places(window: int) -> np.ndarray:
    """The distance of each column of a window from the word: -window … -1, 1 … window."""
    return np.delete(np.arange(-window, window + 1), window)


def runs_of_words(offsets: np.ndarray, contexts: int) -> Iterator[tuple[int, int]]:
    """Cut words into runs that own about this many contexts. Gives each run's first word, and the word after it."""
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], contexts))
    return pairwise(np.unique(np.append(starts, len(offsets) - 1)))


class Sentences(NamedTuple):
    """The sentences that some contexts come from. Their text is fetched only if a pretrained model reads them."""

    store: TokenStore
    numbers: np.ndarray

    def texts(self) -> list[str]:
        return self.store.as_written(self.numbers)


@dataclass
class Episodes:
    """Words with their contexts, end to end: word w owns windows[offsets[w] : offsets[w + 1]], at least one."""

    words: Sequence[str]
    windows: np.ndarray  # (contexts, 2 * window)
    offsets: np.ndarray
    sentences: Sentences | None = None

    @classmethod
    def even(cls, words: Sequence[str], windows: np.ndarray, sentences: Sentences | None = None) -> Self:
        """From windows of shape (words, K, 2 * window)."""
        offsets = np.arange(len(words) + 1) * windows.shape[1]
        return cls(words, windows.reshape(-1, windows.shape[-1]), offsets, sentences)

    @classmethod
    def usable(
        cls, words: Sequence[str], windows: np.ndarray, owners: np.ndarray, sentences: Sentences
    ) -> tuple[Self, np.ndarray]:
        """Keep the contexts that hold a known word. Returns the words left with any, and their numbers in `words`."""
        keep = np.flatnonzero((windows >= 0).any(axis=1))
        keep = keep[np.argsort(owners[keep], kind="stable")]
        numbers, counts = np.unique(owners[keep], return_counts=True)
        left = [words[number] for number in numbers]
        kept_sentences = Sentences(sentences.store, sentences.numbers[keep])
        return cls(left, windows[keep], offsets_of(counts), kept_sentences), numbers

    def __len__(self) -> int:
        return len(self.words)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.counts)

    def choose(self, contexts: np.ndarray, offsets: np.ndarray) -> Self:
        """The same words with only these contexts, which `offsets` divides among them."""
        sentences = self.sentences and Sentences(self.sentences.store, self.sentences.numbers[contexts])
        return type(self)(self.words, self.windows[contexts], offsets, sentences)

    def first(self, k: int | np.ndarray) -> Self:
        """Each word with its first k contexts."""
        counts = np.minimum(self.counts, k)
        keep = np.arange(len(self.windows)) - self.offsets[self.owners] < counts[self.owners]
        return self.choose(keep, offsets_of(counts))

    def singly(self, contexts: np.ndarray | None = None) -> Self:
        """Each context, or each of these, as an episode of its own."""
        contexts = np.arange(len(self.windows)) if contexts is None else contexts
        alone = self.choose(contexts, np.arange(len(contexts) + 1))
        alone.words = [self.words[owner] for owner in self.owners[contexts]]
        return alone

    def pieces(self, contexts: int) -> Iterator[Self]:
        """Runs of whole words with about this many contexts, without their sentences."""
        for first, last in runs_of_words(self.offsets, contexts):
            offsets = self.offsets[first : last + 1]
            yield type(self)(self.words[first:last], self.windows[offsets[0] : offsets[-1]], offsets - offsets[0])


class Text:
    """A token store read through a set of vectors."""

    def __init__(self, store: TokenStore, vectors: Vectors) -> None:
        self.store = store
        self.vectors = vectors
        self.lexicon = Lexicon(store, vectors)
        self._rows = self.lexicon.context_rows.copy()  # by token id
        self._identity = self.lexicon.caseless[self.lexicon.form]  # by token id; equal for one word in any case
        if SLOT in store.words:
            self._rows[store.words.index(SLOT)] = MASKED
        self._is_zero = (self._rows >= 0) & (vectors.lengths[self._rows.clip(0)] == 0)  # by token id
        self._has_zeros = self._is_zero.any()

    @property
    def row_counts(self) -> np.ndarray:
        """How often each of the vectors' words occurs."""
        known = self.lexicon.rows != UNKNOWN
        return np.bincount(self.lexicon.rows[known], self.lexicon.counts[known], len(self.vectors))

    def sentences(self, positions: np.ndarray) -> Sentences:
        return Sentences(self.store, self.store.sentence_of(positions.ravel()))

    def windows(self, positions: np.ndarray, window: int, own_rows: np.ndarray | None = None) -> np.ndarray:
        """Rows for the `window` tokens on each side of each position, within its sentence.

        The word is masked wherever it recurs, in any case, and so is a compound that would borrow its vector.
        Where a slot stands for the word, `own_rows` says which vector that is.
        """
        store = self.store
        centre = positions[..., None]
        sentence = store.sentence_of(centre)
        at = centre + places(window)
        ids = store.tokens.take(at, mode="clip")
        own = store.tokens[centre]
        rows = self._rows[ids]
        own_row = self.lexicon.rows[self.lexicon.form[own]] if own_rows is None else own_rows[..., None]
        same_word = self._identity[ids] == self._identity[own]
        same_vector = (rows == own_row) & (own_row != UNKNOWN)
        rows[same_word | same_vector] = MASKED
        rows[(at < store.sentences[sentence]) | (at >= store.sentences[sentence + 1])] = PADDING
        if self._has_zeros:  # A context of nothing but vectors of zeros says no more than one of unknown words.
            says_something = ((rows >= 0) & ~self._is_zero[ids]).any(axis=-1, keepdims=True)
            rows[(rows >= 0) & ~says_something] = UNKNOWN
        return rows


def spell(words: Sequence[str]) -> np.ndarray:
    """(words, LETTERS + 2): a start mark, the letters in lower case, an end mark, then zeros.

    A row of zeros means "no spelling". ASCII letters have ids of their own; other characters share the rest.
    """
    lowered = [word.lower().replace("_", " ").strip() for word in words]
    short = [word if len(word) <= LETTERS else word[: LETTERS // 2] + word[-LETTERS // 2 :] for word in lowered]
    points = np.array(short, dtype=f"<U{LETTERS}").view(np.uint32).reshape(len(words), LETTERS).astype(np.int64)
    letters = np.where(points < 128, points.clip(_FIRST_LETTER), 128 + points % (CHARACTERS - 128))
    letters[points == 0] = 0
    ids = np.pad(letters, ((0, 0), (1, 1)))
    lengths = np.array([len(word) for word in short], np.int64)
    ids[:, 0] = _START
    ids[np.arange(len(ids)), lengths + 1] = _END
    ids[lengths == 0] = 0
    return ids
