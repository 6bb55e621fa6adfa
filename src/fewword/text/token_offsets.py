"""Tokens that know their place in the user's own string."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fewword.text.arrays import offsets_of, ranges
from fewword.text.characters import as_series, lengths_of
from fewword.text.tokeniser import Rules, Tokeniser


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


@dataclass
class Tokenised:
    """Text t has the tokens from offsets[t] up to offsets[t + 1]. `start` and `end` count Unicode code points."""

    texts: list[str]
    words: pl.Series  # a normalised copy of each token
    start: np.ndarray
    end: np.ndarray
    offsets: np.ndarray
    rules: Rules

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def lower(self) -> pl.Series:
        return self.rules.lower_all(self.words)

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        given: Sequence[Sequence[str] | None] | None = None,
        tokeniser: Tokeniser | None = None,
    ) -> Self:
        """Split the texts, except those whose tokens are `given`. These must occur in their text, in order."""
        tokeniser = tokeniser or Tokeniser()
        tokeniser.take_language(None, texts)
        own = {at: tokens for at, tokens in enumerate(given or []) if tokens is not None}
        frame = tokeniser.spans(as_series(["" if at in own else text for at, text in enumerate(texts)]))
        if own:
            written = as_series([token for tokens in own.values() for token in tokens])
            places = [start for at, tokens in own.items() for start in places_in(texts[at], tokens) or []]
            starts = np.array(places, np.int64)
            columns = {
                "text": np.repeat(list(own), [len(tokens) for tokens in own.values()]),
                "word": tokeniser.normalise(written),
                "start": starts,
                "end": starts + lengths_of(written),
            }
            frame = pl.concat([frame, pl.DataFrame(columns)]).sort("text", maintain_order=True)
        offsets = offsets_of(np.bincount(frame["text"], minlength=len(texts)))
        start, end = (frame[name].to_numpy() for name in ("start", "end"))
        return cls(list(texts), frame["word"], start, end, offsets, tokeniser.rules)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            texts=[each for part in parts for each in part.texts],
            words=pl.concat([part.words for part in parts]),
            start=np.concatenate([part.start for part in parts]),
            end=np.concatenate([part.end for part in parts]),
            offsets=offsets_of(np.concatenate([part.lengths for part in parts])),
            rules=parts[-1].rules,
        )

    def tokens_of(self, texts: np.ndarray) -> np.ndarray:
        return ranges(self.offsets[texts], self.lengths[texts])

    def select(self, texts: np.ndarray) -> Self:
        at = self.tokens_of(texts)
        chosen = [self.texts[text] for text in texts]
        offsets = offsets_of(self.lengths[texts])
        return type(self)(chosen, self.words.gather(at), self.start[at], self.end[at], offsets, self.rules)


def numbers_among(words: pl.Series, known: list[str] | pl.Series) -> np.ndarray:
    """Each word's place among `known`, from 1; or 0."""
    places = words.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)
    return (places + 1).fill_null(0).to_numpy(writable=True)
