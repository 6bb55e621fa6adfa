"""Tokens that know their place in the user's own string. Unlike `tokens`, this keeps punctuation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fewword.text.store import offsets_of, ranges
from fewword.text.tokens import normalise

SPAN_TOKENISER = 1  # stored with each model; a change to the rules below needs a new number, with the old rules kept

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_PART = rf"[\p{{L}}\p{{N}}--{_UNSPACED}][\p{{L}}\p{{N}}\p{{M}}\u00ad\u200c\u200d--{_UNSPACED}]*"
_WORD = rf"[#@]?{_PART}(?:[-‐‑_]{_PART}|['’](?:[sS]\B{_PART}|[\p{{L}}--sS](?:{_PART})?)|[.,][0-9]+)*"
_ADDRESS = r"""(?:https?://|www\.)\S*[^\s.,;:!?)\]'"<>]"""
_MARKS = r"[\p{M}\p{Emoji_Modifier}\U000E0020-\U000E007F]*"
_SIGN = rf"\p{{Regional_Indicator}}{{2}}|[^\s\u200b\ufeff]{_MARKS}(?:\u200d\p{{Extended_Pictographic}}{_MARKS})*"
_GAP = r"[\s\u200b\ufeff]*"
_GAP_AND_TOKEN = rf"{_GAP}(?:{_ADDRESS}|['’][sS]\b|{_WORD}|{_SIGN})"
_SURROGATE = re.compile("[\ud800-\udfff]")


def _series(texts: Sequence[str]) -> pl.Series:
    """Half of a surrogate pair is no valid text; its stand-in has the same length."""
    return pl.Series([_SURROGATE.sub("\ufffd", text) for text in texts], dtype=pl.String)


def places_in(text: str, tokens: Sequence[str]) -> list[int] | None:
    """Where each token starts, or None if the text does not hold them in this order."""
    starts, at = [], 0
    for token in tokens:
        if (at := text.find(token, at)) < 0:
            return None
        starts.append(at)
        at += len(token)
    return starts


@dataclass
class Tokenised:
    """Text t has the tokens from offsets[t] up to offsets[t + 1]. `start` and `end` count Unicode code points."""

    texts: list[str]
    words: pl.Series  # a normalised copy of each token
    start: np.ndarray
    end: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @classmethod
    def of(cls, texts: Sequence[str], given: Sequence[Sequence[str] | None] | None = None) -> Self:
        """Split the texts, except those whose tokens are `given`. These must occur in their text, in order."""
        own = {at: tokens for at, tokens in enumerate(given or []) if tokens is not None}
        found = _series(["" if at in own else text for at, text in enumerate(texts)]).str.extract_all(_GAP_AND_TOKEN)
        frame = (
            pl.DataFrame({"text": np.arange(len(texts)), "word": found})
            .explode("word")
            .drop_nulls()
            .with_columns(end=pl.col("word").str.len_chars().cast(pl.Int64).cum_sum().over("text"))
            .with_columns(pl.col("word").str.replace(f"^{_GAP}", ""))
        )
        if own:
            words = _series([token for tokens in own.values() for token in tokens])
            starts = [start for at, tokens in own.items() for start in places_in(texts[at], tokens) or []]
            ends = np.array(starts, np.int64) + words.str.len_chars().to_numpy()
            owners = np.repeat(list(own), [len(tokens) for tokens in own.values()])
            frame = pl.concat([frame, pl.DataFrame({"text": owners, "word": words, "end": ends})])
            frame = frame.sort("text", maintain_order=True)
        end, offsets = frame["end"].to_numpy(), offsets_of(np.bincount(frame["text"], minlength=len(texts)))
        return cls(list(texts), normalise(frame["word"]), end - frame["word"].str.len_chars().to_numpy(), end, offsets)

    def tokens_of(self, texts: np.ndarray) -> np.ndarray:
        return ranges(self.offsets[texts], self.lengths[texts])

    def select(self, texts: np.ndarray) -> Self:
        at, chosen = self.tokens_of(texts), [self.texts[text] for text in texts]
        return type(self)(chosen, self.words.gather(at), self.start[at], self.end[at], offsets_of(self.lengths[texts]))
