"""The default search beside its parts, BM25, MiniLM and their plain fusion. It reads stored scores and indexes."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.search.sets import JudgedSet, judged_sets
from benchmarks.speed.measuring import write_tables
from fewword.metrics import NDCG, Interval, resampled
from fewword.search.evaluate import by_query
from fewword.search.mixture import mixture_with, topical_share
from fewword.search.query import Index
from fewword.search.tuning import scores_by_mixture
from fewword.workspace.layout import Workspace

BM25 = "stemmed BM25"
MINILM = "MiniLM in sentence-transformers"
FUSION = "their plain fusion"
ENCODER = "fewword's encoder alone"
OWN_FUSION = "its plain fusion with BM25"
KEYWORDS = "fewword's keywords alone"
DEFAULT = "fewword's search"
UNSEEN = "the same, with weights chosen on the other seven"
BEST_PART = "the best of BM25, fewword's encoder and their plain fusion"
SCALES = list(product((0.5, 0.75, 1, 1.5, 2), (0, 0.5, 1, 2)))  # of the keywords' weights, and of the topical ones
Scores = dict[str, np.ndarray]  # For each method it has each query's nDCG@10.


def _plain_fusion(*scores: np.ndarray) -> np.ndarray:
    """Each is standardised over the collection."""
    return np.sum([(each - each.mean(axis=1)[:, None]) / (each.std(axis=1)[:, None] + 1e-9) for each in scores], axis=0)


def cosines_of(index: Index, each: JudgedSet) -> np.ndarray:
    """(queries, documents): that of each document's best passage."""
    by_passage = np.stack(list(map(index.query_vector, each.queries))) @ index.dense.vectors.astype(np.float32).T
    ids = each.collection.documents["id"]
    owners = pl.Series(index.ids_of(np.arange(by_passage.shape[1]))).replace_strict(ids, range(len(ids)))
    cosines = np.zeros((len(ids), len(by_passage)), np.float32)
    np.maximum.at(cosines, owners.to_numpy(), by_passage.T)
    return cosines.T


def _scores(each: JudgedSet, index: Index, stored: Scores) -> Scores:
    cosines = cosines_of(index, each)
    matrices = {
        BM25: stored["bm25"],
        MINILM: stored["minilm"],
        FUSION: _plain_fusion(stored["bm25"], stored["minilm"]),
        ENCODER: cosines,
        OWN_FUSION: _plain_fusion(stored["bm25"], cosines),
    }
    scores = {name: each.ndcg(matrix) for name, matrix in matrices.items()}
    for name, method in {KEYWORDS: index.bm25_ranking, DEFAULT: index.ranking}.items():
        scores[name] = by_query(index, method, each.judged, 10)[NDCG].to_numpy()
    return scores


def _mean_lead(by_set: dict[str, Scores], ours: str, theirs: str) -> Interval:
    """Each set counts alike, whatever its number of queries."""
    leads = [scores[ours] - scores[theirs] for scores in by_set.values()]
    member = np.repeat(np.eye(len(leads)), [len(each) for each in leads], axis=0)  # (queries, sets)
    values = member * np.concatenate(leads)[:, None]
    return resampled(lambda drawn: (drawn @ values / (drawn @ member)).mean(axis=1), len(member))


def run(workspace: Workspace, out: Path) -> None:
    by_set: dict[str, Scores] = {}
    by_scales = {}
    for each in judged_sets(workspace):
        index = Index(workspace.output("benchmarks/search-indexes") / each.folder.name)
        stored = np.load(workspace.output("benchmarks/search-baselines") / f"{each.folder.name}.npz")
        by_set[each.name] = _scores(each, index, stored)
        share = topical_share(index.texts())
        mixtures = [mixture_with(keywords, topical * share) for keywords, topical in SCALES]
        by_scales[each.name] = scores_by_mixture(index, each.judged, mixtures)
    for name, scores in by_set.items():
        on_others = np.mean([other.mean(axis=1) for each, other in by_scales.items() if each != name], axis=0)
        scores[UNSEEN] = by_scales[name][on_others.argmax()]
        scores[BEST_PART] = max((scores[part] for part in (BM25, ENCODER, OWN_FUSION)), key=lambda each: each.mean())
    table = []
    for method in (BM25, MINILM, FUSION, KEYWORDS, ENCODER, OWN_FUSION, DEFAULT, UNSEEN):
        means = {name: scores[method].mean() for name, scores in by_set.items()}
        means["mean"] = np.mean(list(means.values()))
        table.append({"nDCG@10": method} | {name: f"{mean:.3f}" for name, mean in means.items()})
    leads = []
    for ours, theirs in product((DEFAULT, UNSEEN), (FUSION, BEST_PART)):
        least = min(scores[ours].mean() - scores[theirs].mean() for scores in by_set.values())
        lead = {"mean lead": str(_mean_lead(by_set, ours, theirs)), "least lead": f"{least:+.3f}"}
        leads.append({"method": ours, "against": theirs} | lead)
    write_tables(out, table, leads)
