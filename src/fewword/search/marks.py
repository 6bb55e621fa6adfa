"""Cuts a text into parts, so that a page can mark the words that match a query and explain the glossary's terms."""

import re
from typing import Any

import polars as pl

from fewword.search.keywords import BY_DICTIONARY, IN_PAIRS, LETTER, form_pattern, keys_of, query_keys
from fewword.search.query import Index, Reading

UNSPACED = f"[{IN_PAIRS}{BY_DICTIONARY}]"
PIECE = rf"{UNSPACED}|{LETTER}+(?:[+#]+|-\B)?|\s+|."  # Together they are the whole text.
EXCERPT = 320  # characters
LEAD_IN = 60
Part = tuple[str, bool]  # a piece of text, and whether it is marked


def _pieces(text: str, reading: Reading | None, language: str) -> pl.DataFrame:
    """Each `piece`, and whether it is `marked`. Without spaces, that takes two characters that the query has too."""
    pieces = pl.Series("piece", [text]).str.extract_all(PIECE)[0].alias("piece")
    if reading is None or not len(pieces):
        return pieces.to_frame().with_columns(marked=False)
    wordings = [reading.words, *(alias.other for alias in reading.aliases)]
    wanted = {key for wording in wordings for key in query_keys(wording, language)}
    wanted |= set(keys_of(pl.Series(reading.syntax.phrases, dtype=pl.String), language)["key"])
    by_key = keys_of(pieces, language).filter(pl.col("key").is_in(wanted))["text"]
    runs = pl.Series(wordings).str.extract_all(f"{UNSPACED}+").explode().drop_nulls()
    grams = [run[start : start + 2] for run in runs for start in range(max(len(run) - 1, 1))]
    piece = pl.col("piece")
    by_pair = pl.any_horizontal(each.is_in(grams) for each in (piece, piece.shift(1) + piece, piece + piece.shift(-1)))
    marked = (
        pl.when(piece.str.contains(UNSPACED)).then(by_pair).otherwise(pl.int_range(pl.len()).is_in(by_key.implode()))
    )
    return pieces.to_frame().with_columns(marked=marked.fill_null(False))


def _joined(pieces: pl.DataFrame) -> list[Part]:
    runs = pieces.group_by(pl.col("marked").rle_id().alias("run"), maintain_order=True)
    return runs.agg(pl.col("piece").str.join(), pl.col("marked").first()).drop("run").rows()


def marked_sections(sections: list[str], reading: Reading | None, language: str) -> list[list[Part]]:
    """The parts of each. They are marked together, since a book has thousands."""
    pieces = _pieces("\0".join(text.replace("\0", " ") for text in sections), reading, language)
    pieces = pieces.with_columns(section=(pl.col("piece") == "\0").cum_sum()).filter(pl.col("piece") != "\0")
    own = pieces.partition_by("section", as_dict=True)
    return [_joined(own[number,]) if (number,) in own else [] for number in range(len(sections))]


def marked_excerpt(passage: str, reading: Reading | None, language: str) -> list[Part]:
    """The stretch with the most marks. Dots show where text is left out."""
    pieces = _pieces(" ".join(passage.split()), reading, language)
    starts = (pieces["piece"].str.len_chars().cum_sum() - pieces["piece"].str.len_chars()).to_numpy().astype(int)
    marks = starts[pieces["marked"].to_numpy()]
    first = 0
    if len(marks) and starts[-1] > EXCERPT:
        following = marks.searchsorted(marks + EXCERPT - LEAD_IN) - range(len(marks))
        first = int(starts.searchsorted(marks[following.argmax()] - LEAD_IN))
    last = int(starts.searchsorted(starts[first] + EXCERPT)) if len(starts) else 0
    return [("… ", False)] * (first > 0) + _joined(pieces[first:last]) + [(" …", False)] * (last < len(pieces))


def terms_in(texts: list[str], index: Index) -> list[dict[str, Any]]:
    """Each `term` of the index's glossary that the texts use, with what it `means`."""
    if not len(index.forms):
        return []
    text = pl.Series(["\n".join(texts)])
    words = set(re.findall(r"\w+", text[0].lower()))
    terms = index.forms.unique(["term", "means"], maintain_order=True)
    terms = terms.filter(pl.col("term").str.to_lowercase().str.extract(r"(\w+)").is_in(words))
    used = [
        text.str.contains(form_pattern(term, is_ordinary))[0]
        for term, is_ordinary in terms["term", "is_ordinary"].rows()
    ]
    return terms.filter(pl.Series(used, dtype=pl.Boolean)).sort("term", "means").select("term", "means").to_dicts()
