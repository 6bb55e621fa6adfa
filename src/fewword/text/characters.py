"""Character classes, Unicode normalisation, and small helpers for columns of strings."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fewword.errors import InputError

SLOT = "___"
FEW_TEXTS = 2_000

EMOJI_VARIANTS = "[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]"  # These choose an emoji's style or its skin tone.

LOOKALIKES = {"’": "'", "ʼ": "'", "‐": "-", "‑": "-", "ﬁ": "fi", "ﬂ": "fl"}
# The soft hyphen, the zero-width space, the word joiner, the byte-order mark, and the marks of direction.
INVISIBLE = "\u00ad\u200b\u2060\ufeff\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_SURROGATE = re.compile("[\ud800-\udfff]")


def normalise(texts: pl.Series, invisible: str = INVISIBLE) -> pl.Series:
    """Composed accents, straight apostrophes and hyphens, and no invisible characters. Joiners stay."""
    if len(texts) <= FEW_TEXTS and "".join(filter(None, texts.to_list())).isascii():  # a fast path for ASCII
        return texts
    return texts.str.normalize("NFC").str.replace_many(LOOKALIKES | dict.fromkeys(invisible, ""))


def without_surrogates(text: str) -> str:
    """polars refuses a lone surrogate, so each becomes a question mark."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def as_series(texts: Sequence[str]) -> pl.Series:
    """Half of a surrogate pair is no valid text; its stand-in has the same length."""
    return pl.Series([_SURROGATE.sub("\ufffd", text) for text in texts], dtype=pl.String)


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def lengths_of(texts: pl.Series) -> np.ndarray:
    return texts.str.len_chars().to_numpy().astype(np.int64)


def all_matches(texts: pl.Series, pattern: str) -> pl.Series:
    """`extract_all`, without compiling the regex at each call, which would dominate the time for a few texts.

    polars caches patterns that come as a column. The spare row stops a single text's pattern counting as a scalar.
    """
    if len(texts) > FEW_TEXTS:
        return texts.str.extract_all(pattern)
    padded = texts.extend_constant("", 1)
    return padded.str.extract_all(pl.Series([pattern] * len(padded))).head(len(texts))


def checked_text(text: object, number: int = 1) -> str:
    if not isinstance(text, str):
        raise InputError(f"text {number}: expected a string, found {str(text)[:60]}.")
    return without_surrogates(text)
