"""Queries that need no judge: a title or a sentence is taken out of a passage, and must find the rest."""

import numpy as np
import polars as pl

from fewword.search.evaluate import Judged
from fewword.search.query import Index
from fewword.text.arrays import text_hashes

MOST_PASSAGES = 150
FEWEST_WORDS = 3  # of a title
SHORTEST = 24  # characters of a passage
SENTENCE = r"(?s).+?(?:[.!?]\s+|[。！？\n]|$)"
LONGEST_QUERY = 300


def _parted(title: str, sentences: list[str]) -> tuple[str, str]:
    """The query and the rest. A text of one sentence is cut in two."""
    text = "".join(sentences)
    if len(title.split()) >= FEWEST_WORDS:
        return title, text.removeprefix(title)
    if len(sentences) > 1:
        longest = max(range(len(sentences)), key=lambda number: min(len(sentences[number]), LONGEST_QUERY // 2))
        return sentences[longest], "".join(sentences[:longest] + sentences[longest + 1 :])
    middle = max(text.find(" ", len(text) // 2), len(text) // 2)
    return text[:middle], text[middle:]


def held_out_queries(index: Index) -> tuple[pl.DataFrame, Judged]:
    """A small collection of what is left, and its queries. They are chosen by hash, so they change little over time."""
    firsts = np.flatnonzero(np.diff(index.owners.astype(np.int64), prepend=-1))
    table = pl.DataFrame({"title": index.documents["title"], "text": index.passages["text"].take(firsts)})
    table = table.filter(pl.col("text").str.len_chars() >= SHORTEST).unique("text", maintain_order=True)
    table = table[np.argsort(text_hashes(table["text"].to_list()))[:MOST_PASSAGES]]
    pairs = map(_parted, table["title"], table["text"].str.extract_all(SENTENCE).to_list())
    parts = pl.DataFrame(list(pairs), {"query": pl.String, "text": pl.String}, orient="row")
    queries = (
        pl.col("query").str.head(LONGEST_QUERY).str.replace_all(r"[\p{Pi}\p{Pf}\"„-]", " ")
    )  # They have no operators.
    parts = parts.with_columns(queries).filter(pl.all_horizontal(pl.all().str.contains(r"\w")))
    documents = parts.select("text", id=pl.format("d{}", pl.int_range(pl.len())), title=pl.lit(""))
    return documents, {f"q{number}": (query, {f"d{number}": 1.0}) for number, query in enumerate(parts["query"])}
