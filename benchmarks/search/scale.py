"""A served index of a million made-up passages. Random vectors are the hardest kind to search roughly."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.common import markdown
from fewword.pretrained.load import FOR_ENGLISH
from fewword.pretrained.windows import Role
from fewword.search.collection import Collection
from fewword.search.dense import DenseIndex
from fewword.search.index import write_index
from fewword.search.query import Index
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.text.arrays import text_hashes
from fewword.vectors.word_vectors import unit
from fewword.workspace.layout import Workspace
from fewword.workspace.processes import child_process

PASSAGES = 1_000_000
WORDS = 30
VOCABULARY = 50_000
QUERIES = 200
EXACT_QUERIES = 30


class MadeUpVectors(PretrainedPredictor):
    """It gives passages random vectors, and is saved as the real model, which then encodes the queries."""

    def encode(self, texts: Sequence[str], role: Role = None) -> np.ndarray:
        rng = np.random.default_rng(text_hashes(texts[:1]))
        return unit(rng.standard_normal((len(texts), self.dimensions), np.float32))


def _texts(count: int, words: int, seed: int) -> pl.Series:
    """Words have Zipf's frequencies, less the hundred commonest, which would be stop words."""
    weights = 1 / np.arange(100, 100 + VOCABULARY)
    drawn = np.random.default_rng(seed).choice(VOCABULARY, count * words, p=weights / weights.sum())
    return ("w" + pl.Series(drawn).cast(pl.String)).reshape((count, words)).arr.join(" ")


def _served(folder: Path, queries: list[str]) -> dict[str, str]:
    command = [sys.executable, "-m", "fewword", "serve", str(folder), "--port", "0"]
    with child_process(command, stdout=subprocess.PIPE, text=True) as process, httpx.Client(trust_env=False) as client:
        assert process.stdout is not None
        url = process.stdout.readline().split()[-1] + "search"
        answers = [client.post(url, json={"query": query}).raise_for_status() for query in queries]
        memory = psutil.Process(process.pid).children()[0].memory_info()
    median, slow = np.percentile([answer.elapsed.total_seconds() * 1e3 for answer in answers], [50, 95])
    private = f"{(memory.rss - memory.shared) / 1e6:,.0f} MB"
    return {"median query": f"{median:.0f} ms", "95th percentile": f"{slow:.0f} ms", "private memory": private}


def _recall(folder: Path, queries: list[str]) -> dict[str, str]:
    index = Index(folder)
    methods = {"recall@10, vectors": index.vector_ranking, "recall@10, fused": index.ranking}

    def found(name: str) -> list[np.ndarray]:
        return [index.best_passages(methods[name](query), 10).rows for query in queries]

    rough = {name: found(name) for name in methods}
    index.dense = DenseIndex(index.dense.vectors)
    return {name: f"{np.mean(list(map(np.isin, found(name), rough[name]))):.3f}" for name in methods}


def run(workspace: Workspace, out: Path) -> None:
    ids = pl.int_range(PASSAGES, eager=True).cast(pl.String)
    documents = pl.DataFrame({"id": ids, "title": "", "text": _texts(PASSAGES, WORDS, seed=0)})
    queries = _texts(QUERIES, 6, seed=1).to_list()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "index")
        started = time.perf_counter()
        write_index(Collection.of(documents), SentenceEncoder(MadeUpVectors.named(FOR_ENGLISH.retriever)), folder)
        row = {"built, without embedding": f"{time.perf_counter() - started:.0f} s"}
        row |= _served(folder, queries) | _recall(folder, queries[:EXACT_QUERIES])
    (out / "tables.md").write_text(f"### {PASSAGES:,} passages\n\n{markdown([row])}\n", encoding="utf-8")
