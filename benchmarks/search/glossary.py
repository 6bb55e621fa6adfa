"""The default search with its glossary and without, and the share of the time of indexing that the glossary takes."""

import time
from pathlib import Path

import polars as pl

from benchmarks.search.sets import JudgedSet, judged_sets
from benchmarks.speed.measuring import write_tables
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.meanings import abbreviations_in
from fewword.metrics import NDCG, paired_difference
from fewword.search.evaluate import by_query
from fewword.search.query import Index
from fewword.workspace.layout import Workspace


def _row(each: JudgedSet, indexes: Path) -> dict[str, str]:
    index, plain = (Index(indexes / each.folder.name) for _ in range(2))
    plain.forms = pl.DataFrame()
    ours, without = (by_query(one, one.ranking, each.judged, 10)[NDCG].to_numpy() for one in (index, plain))
    started = time.perf_counter()
    meanings = abbreviations_in(GlossaryText.of_texts(pl.Series(each.documents), each.language))
    seconds = time.perf_counter() - started
    whole = float((indexes / f"{each.folder.name}.seconds").read_text())
    row = {"set": each.name, "meanings": str(len(meanings)), "nDCG@10 without": f"{without.mean():.3f}"}
    row |= {"with": f"{ours.mean():.3f}", "difference": str(paired_difference(ours, without))}
    return row | {"adds to the time of indexing": f"{seconds / (whole - seconds):.0%}"}


def run(workspace: Workspace, out: Path) -> None:
    indexes = workspace.output("benchmarks/search-indexes")
    write_tables(out, [_row(each, indexes) for each in judged_sets(workspace)])
