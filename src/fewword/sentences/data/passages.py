"""Documents as passages, each short enough to be read at a glance and to have one meaning."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

WHOLE = 2_800  # A text of up to this many characters is one passage.
PART = 1_200  # A longer one is split into parts of about this many.
REACH = 300
# The places to cut at, from the best to the worst: after a paragraph, after a sentence, after a word.
BREAKS = [re.compile(pattern) for pattern in (r"[.!?:\"”]\s*\n\s*", r"[.!?][\"”)]?\s+|[。！？।]", r"\s+")]


def _cut_near(text: str, place: int) -> int:
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, place - REACH, place + REACH)]:
            return min(ends, key=lambda end: abs(end - place))
    return place


def _parts(text: str) -> list[str]:
    places = np.linspace(0, len(text), round(len(text) / PART) + 1).astype(int)[1:-1].tolist()
    cuts = [0, *(_cut_near(text, place) for place in places), len(text)]
    return [part for start, end in pairwise(cuts) if (part := text[start:end].strip())]


def passages_of(documents: pl.DataFrame) -> pl.DataFrame:
    """`document` (its row), `title` and `text`, in the documents' order. No word is left out."""
    rows = documents.select("title", "text").with_row_index("document")
    is_long = pl.col("text").str.len_chars() > WHOLE
    long = rows.filter(is_long)
    split = long.with_columns(pl.Series("text", map(_parts, long["text"]), pl.List(pl.String))).explode("text")
    return pl.concat([rows.filter(~is_long), split]).sort("document", maintain_order=True)


def with_titles(passages: pl.DataFrame) -> pl.Series:
    """What is searched: each passage after its document's title."""
    return (passages["title"] + " " + passages["text"]).str.strip_chars()
