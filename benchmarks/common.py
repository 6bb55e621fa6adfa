"""What several benchmarks share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from fewword.errors import Tally
from fewword.formats.tables import read_table
from fewword.workspace.layout import Workspace


def trained_model(workspace: Workspace) -> Path:
    """The words model before it was adapted."""
    return workspace.output("train-words") / "model"


def markdown(table: Sequence[Mapping[str, str]]) -> str:
    lines = [list(table[0]), ["---"] * len(table[0]), *(list(row.values()) for row in table)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class Collection:
    documents: pl.DataFrame  # This and the next have the columns `id` and `text`.
    queries: pl.DataFrame
    relevant: pl.DataFrame  # It has a `query` and a `document` for each pair that was judged relevant.

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A query without a relevant document is left out, since it cannot be scored."""
        corpus, queries, judgements = (
            read_table(folder / f"{name}.xz", Tally()) for name in ("corpus.jsonl", "queries.jsonl", "qrels.tsv")
        )
        whole_text = pl.concat_str("title", "text", separator=" ", ignore_nulls=True)
        relevant = judgements.filter(pl.col("score").cast(pl.Int64) > 0).select(query="query-id", document="corpus-id")
        judged = queries.select("text", id="_id").join(relevant, left_on="id", right_on="query", how="semi")
        return cls(corpus.select(id="_id", text=whole_text), judged.sort("id"), relevant)
