"""Stores each query's scores for each whole document: by stemmed BM25, and by MiniLM in sentence-transformers."""

from pathlib import Path

import bm25s
import numpy as np
import polars as pl

from benchmarks.search.sets import JudgedSet, judged_sets
from fewword.pretrained.load import defaults_for, pretrained_folder, sentence_transformer
from fewword.text.terms import terms_of
from fewword.workspace.layout import Workspace


def _stems(texts: list[str], language: str) -> list[list[str]]:
    by_text = dict(terms_of(pl.Series(texts), language).group_by("text").agg("stem").rows())
    return [by_text.get(number, []) for number in range(len(texts))]


def bm25_scores(each: JudgedSet) -> np.ndarray:
    ranker = bm25s.BM25()
    ranker.index(_stems(each.documents, each.language), show_progress=False)
    return np.stack([ranker.get_scores(stems or [""]) for stems in _stems(each.queries, each.language)])


def minilm_scores(each: JudgedSet) -> np.ndarray:
    model = sentence_transformer(pretrained_folder(defaults_for(each.language).encoder))
    queries, documents = (
        model.encode(texts, batch_size=4, normalize_embeddings=True) for texts in (each.queries, each.documents)
    )
    return queries @ documents.T


def run(workspace: Workspace, out: Path) -> None:
    for each in judged_sets(workspace):
        np.savez(out / f"{each.folder.name}.npz", bm25=bm25_scores(each), minilm=minilm_scores(each))
