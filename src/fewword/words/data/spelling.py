"""A word's characters as ids for the character CNN."""

from collections.abc import Sequence

import numpy as np

CHARACTERS = 256
LETTERS = 20  # of a longer word, the CNN reads the first and the last ten
_START = 1
_END = 2
_FIRST_LETTER = 3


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
