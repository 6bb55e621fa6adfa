"""Tokens that know their place in the user's own string. Unlike `tokens`, this keeps punctuation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fewword.text.store import offsets_of, ranges
from fewword.text.tokens import all_matches, normalise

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
    starts = []
    end = 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0:
            return None
        starts.append(start)
        end = start + len(token)
    return starts


def _found_tokens(texts: Sequence[str]) -> pl.DataFrame:
    """A row for each token. Each match includes the gap before it, so the lengths add up to the token's end."""
    return (
        pl.DataFrame({"text": np.arange(len(texts)), "word": all_matches(_series(texts), _GAP_AND_TOKEN)})
        .explode("word")
        .drop_nulls()
        .with_columns(end=pl.col("word").str.len_chars().cast(pl.Int64).cum_sum().over("text"))
        .with_columns(pl.col("word").str.replace(f"^{_GAP}", ""))
    )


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
        frame = _found_tokens(["" if at in own else text for at, text in enumerate(texts)])
        if own:
            words = _series([token for tokens in own.values() for token in tokens])
            starts = [start for at, tokens in own.items() for start in places_in(texts[at], tokens) or []]
            ends = np.array(starts, np.int64) + words.str.len_chars().to_numpy()
            owners = np.repeat(list(own), [len(tokens) for tokens in own.values()])
            frame = pl.concat([frame, pl.DataFrame({"text": owners, "word": words, "end": ends})])
            frame = frame.sort("text", maintain_order=True)
        end = frame["end"].to_numpy()
        start = end - frame["word"].str.len_chars().to_numpy()
        offsets = offsets_of(np.bincount(frame["text"], minlength=len(texts)))
        return cls(list(texts), normalise(frame["word"]), start, end, offsets)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            texts=[each for part in parts for each in part.texts],
            words=pl.concat([part.words for part in parts]),
            start=np.concatenate([part.start for part in parts]),
            end=np.concatenate([part.end for part in parts]),
            offsets=offsets_of(np.concatenate([part.lengths for part in parts])),
        )

    def tokens_of(self, texts: np.ndarray) -> np.ndarray:
        return ranges(self.offsets[texts], self.lengths[texts])

    def select(self, texts: np.ndarray) -> Self:
        at = self.tokens_of(texts)
        chosen = [self.texts[text] for text in texts]
        return type(self)(chosen, self.words.gather(at), self.start[at], self.end[at], offsets_of(self.lengths[texts]))
