"""An index's searches against judgements, beside each of its parts alone."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.sentences.evaluate.baselines import OURS, UNADAPTED
from fewword.sentences.index.dense import Dense
from fewword.sentences.index.fusion import by_vectors
from fewword.sentences.index.searching import Index, Ranking
from fewword.sentences.index.trec import read_judgements, read_queries
from fewword.text.sentences import IngestSettings
from fewword.training.statistics import bootstrap, paired_difference

log = logging.getLogger(__name__)

DEPTH = 100
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
NDCG = "ndcg@10"
Grades = dict[str, float]  # of one query's relevant documents


def _ndcg(gains: np.ndarray, all_gains: np.ndarray) -> float:
    best = np.sort(all_gains)[::-1][:10]
    return float(gains[:10] @ DISCOUNTS[: len(gains)] / (best @ DISCOUNTS[: len(best)]))


def measures(found: list[str], grades: Grades) -> dict[str, float]:
    gains = np.array([grades.get(document, 0.0) for document in found])
    all_gains = np.array(list(grades.values()))
    return {
        NDCG: _ndcg(gains > 0, all_gains > 0),
        "graded ndcg@10": _ndcg(gains, all_gains),
        "recall@10": np.count_nonzero(gains[:10]) / len(grades),
        f"recall@{DEPTH}": np.count_nonzero(gains[:DEPTH]) / len(grades),
    }


def judged_queries(index: Index, queries: Path, qrels: Path, reading: IngestSettings) -> dict[str, tuple[str, Grades]]:
    """For each query that can be scored, its text and its grades."""
    texts = read_queries(queries, reading)
    judgements = read_judgements(qrels, reading.encoding)
    asked = judgements.filter(pl.col("query").is_in(list(texts)))
    if not len(asked):
        raise InputError(f"{qrels}: none of its queries, such as {judgements['query'][0]!r}, is an id in {queries}.")
    is_absent = ~asked["document"].is_in(pl.Series(index.documents["id"]).implode())
    if is_absent.all():
        raise InputError(f"{qrels}: none of its documents, such as {asked['document'][0]!r}, is in {index.name}.")
    left_out = {
        "queries have no relevant document, and are not scored": len(texts) - asked["query"].n_unique(),
        "judgements are of queries that were not given": len(judgements) - len(asked),
        "judgements are of documents that the index lacks; they count as missed": is_absent.sum(),
    }
    for reason, count in left_out.items():
        if count:
            log.warning("%s %s.", f"{count:,}", reason)
    groups = asked.group_by("query", maintain_order=True)
    return {str(name): (texts[name], dict(own["document", "grade"].rows())) for (name,), own in groups}


def _methods(index: Index) -> dict[str, Callable[[str], Ranking]]:
    methods: dict[str, Callable[[str], Ranking]] = {OURS: index.ranking, "BM25": index.bm25_ranking}
    original = index.encoder.unadapted()
    if original is None:
        return methods | {UNADAPTED if index.encoder.is_pretrained else "encoder alone": index.vector_ranking}
    log.info("The unadapted encoder reads the passages too.")
    dense = Dense(np.concatenate([some.astype(np.float16) for _, some in original.passage_vectors(index.texts())]))
    methods["adapted encoder"] = index.vector_ranking
    return methods | {UNADAPTED: lambda query: partial(by_vectors, dense, original.query_vector(query))}


def by_query(index: Index, method: Callable[[str], Ranking], judged: dict[str, tuple[str, Grades]]) -> pl.DataFrame:
    found = (index.ids_of(index.best_passages(method(text), DEPTH).rows) for text, _ in judged.values())
    return pl.DataFrame(map(measures, found, (grades for _, grades in judged.values())))


def judge(index: Index, queries: Path, qrels: Path, reading: IngestSettings) -> list[dict[str, Any]]:
    """A row for each method. Each measure is a mean with its interval, and `lead` is in nDCG@10."""
    judged = judged_queries(index, queries, qrels, reading)
    scores = {name: by_query(index, method, judged) for name, method in _methods(index).items()}
    has_grades = len({grade for _, grades in judged.values() for grade in grades.values()}) > 1
    rows = []
    for name, table in scores.items():
        shown = table if has_grades else table.drop("graded ndcg@10")
        row: dict[str, Any] = {"method": name, "queries": len(judged)}
        intervals = {column.name: bootstrap(column.to_numpy()) for column in shown}
        row |= {measure: interval.value for measure, interval in intervals.items()}
        row["intervals"] = {measure: [interval.low, interval.high] for measure, interval in intervals.items()}
        rows.append(row | {"lead": list(paired_difference(scores[OURS][NDCG].to_numpy(), table[NDCG].to_numpy()))})
    return rows
