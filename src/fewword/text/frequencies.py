"""How common words are in a language at large, on the Zipf scale: 3 is once in a million words, and 6 in a thousand."""

import logging
from functools import cache

import numpy as np
import polars as pl

from fewword.text.languages import language_name

log = logging.getLogger(__name__)

UNSEEN = 0.5  # The value of a word that the list lacks. The rarest that it has are at 1.
LISTED_UNDER = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}


@cache
def general_words(language: str) -> pl.DataFrame:
    """Each `word` that wordfreq lists, case-folded, with its `zipf`; the commonest first."""
    import wordfreq

    path = wordfreq.available_languages().get(LISTED_UNDER.get(language, language))
    if path is None:
        log.warning("No word frequencies are known for %s, so every word counts as rare.", language_name(language))
        return pl.DataFrame(schema={"word": pl.String, "zipf": pl.Float64})
    bands = wordfreq.read_cBpack(path)  # Each band is a hundredth of a Zipf unit below the last.
    table = pl.DataFrame({"word": pl.Series(bands, dtype=pl.List(pl.String)), "zipf": 9 - np.arange(len(bands)) / 100})
    return table.explode("word").drop_nulls()


def zipf_of(words: pl.Series, language: str) -> np.ndarray:
    """Of words in lower case. A compound with a hyphen is a tenth as common as its rarest part."""
    folded = words.str.replace_many(["ß", "ς"], ["ss", "σ"])
    parts = pl.DataFrame({"word": folded.str.split("-")}).with_row_index().explode("word")
    parts = parts.join(general_words(language), "word", "left")
    rarest = parts.group_by("index").agg(pl.col("zipf").fill_null(UNSEEN).min() - (pl.len() > 1).cast(pl.Float64))
    return rarest.sort("index")["zipf"].to_numpy().clip(min=UNSEEN)
