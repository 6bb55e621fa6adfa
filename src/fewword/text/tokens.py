"""The tokeniser. It keeps case, which `Lexicon` later folds to suit the vectors, and leaves punctuation out."""

import polars as pl

TOKENISER = 1  # stored with each model; a change to the rules below needs a new number, with the old rules kept
SLOT = "___"
FEW_TEXTS = 2_000

_PART = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"
_WORD = rf"(?:[#@]?{_PART}(?:[-_']{_PART}|[.,][0-9]+)*)"
_ADDRESS = r"(?:https?://|www\.)\S+|[A-Za-z0-9][A-Za-z0-9._+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
_TOKEN = rf"{SLOT}|{_ADDRESS}|'[sS]\b|{_WORD}"
_LOOKALIKES = {"’": "'", "ʼ": "'", "‐": "-", "‑": "-", "ﬁ": "fi", "ﬂ": "fl"}
_INVISIBLE = {"\u00ad": "", "\u200b": "", "\ufeff": ""}  # soft hyphen, zero-width space, byte-order mark


def normalise(texts: pl.Series) -> pl.Series:
    """Composed accents, straight apostrophes and hyphens, and no invisible characters inside words."""
    if len(texts) <= FEW_TEXTS and "".join(filter(None, texts.to_list())).isascii():  # This is sooner seen than done.
        return texts
    return texts.str.normalize("NFC").str.replace_many(_LOOKALIKES | _INVISIBLE)


def all_matches(texts: pl.Series, pattern: str) -> pl.Series:
    """`extract_all`, which sets a single pattern up anew at each call. That takes far longer than a few texts do.

    It keeps the patterns that come as a column, so a few texts get one. A spare row makes it a column even for one.
    """
    if len(texts) > FEW_TEXTS:
        return texts.str.extract_all(pattern)
    padded = texts.extend_constant("", 1)
    return padded.str.extract_all(pl.Series([pattern] * len(padded))).head(len(texts))


def without_surrogates(text: str) -> str:
    """polars refuses a lone surrogate, so each becomes a question mark."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def tokenise(texts: pl.Series) -> pl.Series:
    """A list of tokens for each text. `IL-2`, `3.5`, `don't` and `#tag` are single tokens; `'s` is split off."""
    spaced = normalise(texts).str.replace_all(r"'([sS])\b", " '$1").str.replace_all("_{3,}", f" {SLOT} ")
    return all_matches(spaced, _TOKEN)
