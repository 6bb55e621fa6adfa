"""Scores an encoder by searching a collection with it."""

from pathlib import Path

import numpy as np

from benchmarks.common import Collection
from benchmarks.tokens.common import encode, in_chosen_half
from fewword.metrics import NDCG, paired_difference, search_scores
from fewword.workspace.layout import Workspace


def ndcg(model: Path, collection: Collection, documents: list[str], workspace: Workspace) -> np.ndarray:
    """nDCG@10 with binary gains, for each query of the chosen half. `documents` stand for the collection's."""
    queries = collection.queries.filter(in_chosen_half(collection.queries["id"].to_list(), workspace))
    cosines = encode(model, queries["text"].to_list()) @ encode(model, documents).T
    ids = collection.documents["id"].to_numpy()
    relevant = dict(collection.relevant.group_by("query").agg("document").rows())
    found = ids[np.argsort(-cosines, axis=1)[:, :10]].tolist()
    return search_scores(found, [dict.fromkeys(relevant[query], 1.0) for query in queries["id"]])[NDCG].to_numpy()


def row_of(scores: np.ndarray, baseline: np.ndarray) -> dict[str, str]:
    difference = "" if scores is baseline else str(paired_difference(scores, baseline))
    return {"nDCG@10": f"{scores.mean():.3f}", "difference": difference}
