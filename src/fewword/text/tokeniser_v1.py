"""Version 1 of the tokeniser, by which the first stored models read text. Nothing here may change."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.scripts import UNSPACED
from fewword.text.characters import SLOT, all_matches, normalise
from fewword.text.tokeniser import NEWEST_RULES, PHRASE, Rules, Tokeniser, Words

log = logging.getLogger(__name__)

_INVISIBLE = "\u00ad\u200b\ufeff"

# The words model and the sentence encoder read words alone.
_PART = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"
_WORD = rf"(?:[#@]?{_PART}(?:[-_']{_PART}|[.,][0-9]+)*)"
_ADDRESS = r"(?:https?://|www\.)\S+|[A-Za-z0-9][A-Za-z0-9._+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
_TOKEN = rf"{SLOT}|{_ADDRESS}|'[sS]\b|{_WORD}"

# The tagger reads punctuation too.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_SPAN_PART = rf"[\p{{L}}\p{{N}}--{_UNSPACED}][\p{{L}}\p{{N}}\p{{M}}\u00ad\u200c\u200d--{_UNSPACED}]*"
_SPAN_WORD = (
    rf"[#@]?{_SPAN_PART}(?:[-‐‑_]{_SPAN_PART}|['’](?:[sS]\B{_SPAN_PART}|[\p{{L}}--sS](?:{_SPAN_PART})?)|[.,][0-9]+)*"
)
_SPAN_ADDRESS = r"""(?:https?://|www\.)\S*[^\s.,;:!?)\]'"<>]"""
_MARKS = r"[\p{M}\p{Emoji_Modifier}\U000E0020-\U000E007F]*"
_SIGN = rf"\p{{Regional_Indicator}}{{2}}|[^\s\u200b\ufeff]{_MARKS}(?:\u200d\p{{Extended_Pictographic}}{_MARKS})*"
_GAP = r"[\s\u200b\ufeff]*"
_GAP_AND_TOKEN = rf"{_GAP}(?:{_SPAN_ADDRESS}|['’][sS]\b|{_SPAN_WORD}|{_SIGN})"


class RulesV1(Rules):
    rules: int = 1

    def tokeniser(self, known: Sequence[str] = ()) -> Tokeniser:
        return TokeniserV1(self)

    def lower(self, word: str) -> str:
        return word.lower()

    def lower_all(self, words: pl.Series) -> pl.Series:
        return words.str.to_lowercase()

    def lower_together(self, words: Sequence[str]) -> list[str]:
        return [word.lower() for word in words]

    def variants(self, word: str) -> list[str]:
        return []


class TokeniserV1(Tokeniser):
    def normalise(self, texts: pl.Series) -> pl.Series:
        return normalise(texts, _INVISIBLE)

    def words(self, texts: pl.Series) -> Words:
        if texts.str.contains(f"[{UNSPACED}]{{8}}").sum() > max(len(texts) / 10, 10):
            log.warning("Much of this text has no spaces between words, which only a new model can read.")
        spaced = self.normalise(texts).str.replace_all(r"'([sS])\b", " '$1").str.replace_all("_{3,}", f" {SLOT} ")
        return Words.of_lists(all_matches(spaced, _TOKEN))

    def spans(self, texts: pl.Series) -> pl.DataFrame:
        """Each match includes the gap before it, so the lengths add up to the token's end."""
        word = pl.col("word")
        return (
            pl.DataFrame({"text": np.arange(len(texts)), "word": all_matches(texts, _GAP_AND_TOKEN)})
            .explode("word")
            .drop_nulls()
            .with_columns(end=word.str.len_chars().cast(pl.Int64).cum_sum().over("text"))
            .with_columns(word.str.replace(f"^{_GAP}", ""))
            .with_columns(start=pl.col("end") - word.str.len_chars(), word=word.map_batches(self.normalise, pl.String))
            .select("text", "word", "start", "end")
        )

    def phrases(self, vocabulary: pl.Series, cased: bool) -> tuple[pl.Series, Words]:
        names = vocabulary.filter(vocabulary.str.contains(PHRASE))
        names = names if cased else names.filter(names == names.str.to_lowercase())
        return names, Words.of_lists(names.str.split("_"))

    def always_cuts_around(self, word: str) -> bool:
        return True

    def with_slots(self, word: str, sentences: Sequence[str]) -> list[str]:
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
        return [pattern.sub(f" {SLOT} ", sentence) for sentence in sentences]


def stored_rules(record: dict[str, Any] | None, place: Path | str) -> Rules:
    """The rules that a model, a token store or a set of vectors has recorded. Without a record they are version 1."""
    record = {key: value for key, value in (record or {"rules": 1}).items() if key in Rules.model_fields}
    if record["rules"] not in range(1, NEWEST_RULES + 1):
        raise InputError(
            f"{place}: tokeniser version {record['rules']}, but this fewword has {NEWEST_RULES}. Upgrade fewword."
        )
    return RulesV1(**record) if record["rules"] == 1 else Rules(**record)
