"""Scores an encoder by searching a collection with it."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tokens.common import encode, in_chosen_half
from fewword.datasets.search_benchmarks import Collection
from fewword.training.statistics import paired_difference
from fewword.workspace.layout import Workspace

DISCOUNTS = 1 / np.log2(np.arange(2, 12))


def ndcg(model: Path, collection: Collection, documents: list[str], workspace: Workspace) -> np.ndarray:
    """nDCG@10 with binary gains, for each query of the chosen half. `documents` stand for the collection's."""
    queries = collection.queries.filter(in_chosen_half(collection.queries["id"].to_list(), workspace))
    cosines = encode(model, queries["text"].to_list()) @ encode(model, documents).T
    ids = collection.documents["id"].to_numpy()
    scores = []
    for query, best in zip(queries["id"], np.argsort(-cosines, axis=1)[:, :10], strict=True):
        relevant = collection.relevant.filter(pl.col("query") == query)["document"].to_list()
        scores.append(np.isin(ids[best], relevant) @ DISCOUNTS / DISCOUNTS[: len(relevant)].sum())
    return np.array(scores)


def row_of(scores: np.ndarray, baseline: np.ndarray) -> dict[str, str]:
    difference = "" if scores is baseline else str(paired_difference(scores, baseline))
    return {"nDCG@10": f"{scores.mean():.3f}", "difference": difference}
