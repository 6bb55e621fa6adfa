"""Search results, shortened for a terminal."""

import re
from typing import Any

import polars as pl

from fewword.search.keywords import keys_of, query_keys

LENGTH = 220
CELL_LENGTH = 60
LONGEST_WORD = 25
SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？])\s*")


def _shortened(text: str, length: int) -> str:
    """It ends with a whole word, unless the script has no spaces near there."""
    if len(text) <= length:
        return text
    space = text.rfind(" ", length - LONGEST_WORD, length)
    return text[: space if space > 0 else length] + " …"


def _in_words(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(str, cell))
    return "" if cell is None else str(cell)


def _excerpt(passage: str, query: str, language: str) -> str:
    """It starts at the sentence that has most of the query's keys. Dots show where text is left out."""
    text = " ".join(passage.split())
    if len(text) <= LENGTH:
        return text
    sentences = SENTENCE_END.split(text)
    shared = keys_of(pl.Series(sentences), language).filter(pl.col("key").is_in(query_keys(query, language)))
    counts = shared.group_by("text").agg(pl.col("key").n_unique()).sort("key", "text", descending=[True, False])
    first = counts["text"][0] if len(counts) else 0
    shown = _shortened(" ".join(sentences[first:]), LENGTH)
    return "… " + shown if first else shown


def for_a_terminal(results: list[dict[str, Any]], query: str, language: str) -> list[dict[str, Any]]:
    """The columns that hold something, shortened, and the passage last."""
    names = dict.fromkeys(name for row in results for name, cell in row.items() if cell not in (None, "", []))
    repeats_id = all(row.get("file") == row["id"] for row in results)
    filled = [name for name in names if name not in ("score", "id", "text") and not (name == "file" and repeats_id)]
    return [
        {"score": row["score"], "id": row["id"]}
        | {name: _shortened(_in_words(row[name]), CELL_LENGTH) for name in filled}
        | {"text": _excerpt(row["text"], query, language)}
        for row in results
    ]
