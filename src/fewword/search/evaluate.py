"""An index's searches against judgements, beside each of its parts alone."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.metrics import NDCG, bootstrap, paired_difference, search_scores
from fewword.search.dense import DenseIndex
from fewword.search.fusion import by_vectors
from fewword.search.query import Index, Ranking
from fewword.search.trec import read_judgements, read_queries
from fewword.sentences.evaluate.baselines import OURS, UNADAPTED
from fewword.sentences.pretrained import PretrainedPredictor, embed_passages
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

DEPTH = 100
Grades = dict[str, float]  # of one query's relevant documents
Judged = dict[str, tuple[str, Grades]]  # by a query's id: its text and its grades


def judged_queries(index: Index, queries: Path, qrels: Path, reading: IngestSettings) -> Judged:
    """For each query that can be scored, its text and its grades."""
    texts = read_queries(queries, reading)
    judgements = read_judgements(qrels, reading.encoding)
    # TREC's topics have zeros in front, such as 051, which its judgements lack.
    by_number = {name.lstrip("0"): name for name in texts if name.isdigit()}
    spelt = {name: by_number.get(name.lstrip("0"), name) for name in set(judgements["query"]) - texts.keys()}
    judgements = judgements.with_columns(pl.col("query").replace(spelt))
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
    model = index.encoder.predictor
    original = model.unadapted() if isinstance(model, PretrainedPredictor) else None
    if original is None:
        return methods | {UNADAPTED if index.encoder.is_pretrained else "encoder alone": index.vector_ranking}
    log.info("The unadapted encoder reads the passages too.")
    dense = DenseIndex(
        np.concatenate([some.astype(np.float16) for _, some in embed_passages(original.encode, index.texts())])
    )
    methods["adapted encoder"] = index.vector_ranking
    return methods | {UNADAPTED: lambda query: partial(by_vectors, dense, original.encode([query], "query")[0])}


def _own_documents(index: Index, judged: Judged) -> set[str]:
    """The queries that are themselves documents, under the same id. Mere numbers may agree by chance."""
    passages = pl.DataFrame(
        {"id": index.documents["id"].take(index.passages["document"]), "text": index.passages["text"]}
    )
    first_passages = dict(passages.filter(pl.col("id").is_in(list(judged))).unique("id", keep="first").rows())
    own = set()
    for name, passage in first_passages.items():
        query, grades = judged[name]
        passage = " ".join(passage.split())
        if name not in grades and (not name.isdigit() or query.startswith(passage)):
            own.add(name)
    return own


def by_query(index: Index, method: Callable[[str], Ranking], judged: Judged, depth: int = DEPTH) -> pl.DataFrame:
    """As in BEIR, a query that is also a document does not find itself."""
    own = _own_documents(index, judged)
    found = []
    for name, (text, _) in judged.items():
        ids = index.ids_of(index.best_passages(method(text), depth + (name in own)).rows)
        found.append([each for each in ids if each != name or name not in own])
    return search_scores(found, [grades for _, grades in judged.values()])


def evaluate_search(index: Index, judged: Judged) -> list[dict[str, Any]]:
    """A row for each method. Each measure is a mean with its interval, and `lead` is in nDCG@10."""
    scores = {name: by_query(index, method, judged) for name, method in _methods(index).items()}
    rows = []
    for name, table in scores.items():
        row: dict[str, Any] = {"method": name, "queries": len(judged)}
        intervals = {column.name: bootstrap(column.to_numpy()) for column in table}
        row |= {measure: interval.value for measure, interval in intervals.items()}
        row["intervals"] = {measure: [interval.low, interval.high] for measure, interval in intervals.items()}
        rows.append(row | {"lead": list(paired_difference(scores[OURS][NDCG].to_numpy(), table[NDCG].to_numpy()))})
    return rows
