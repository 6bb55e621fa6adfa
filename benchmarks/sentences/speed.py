"""Encoding speed beside sentence-transformers, on the same sentences and threads, from text to vectors."""

import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import fewword
from benchmarks.common import markdown
from benchmarks.sentences.comparison import REFERENCE
from fewword.text.sentence_splitting import stored_sentences
from fewword.workspace.layout import Workspace

SENTENCES = 1_000
ROUNDS = 3


def run(workspace: Workspace, out: Path) -> None:
    first_batch = next(stored_sentences(workspace.output("ingest") / "text.parquet").tables)
    texts = first_batch["text"].sample(SENTENCES, seed=0).to_list()
    encoders = {
        "fewword": fewword.load(workspace.model("sentences")).encode,
        REFERENCE: SentenceTransformer(REFERENCE).encode,
    }
    seconds: dict[str, list[float]] = {name: [] for name in encoders}
    for encode in encoders.values():
        encode(texts[:50])
    for _ in range(ROUNDS):
        for name, encode in encoders.items():
            started = time.perf_counter()
            encode(texts)
            seconds[name].append(time.perf_counter() - started)
    rates = {name: SENTENCES / np.median(times) for name, times in seconds.items()}
    table = [
        {
            "encoder": name,
            f"sentences a second, {torch.get_num_threads()} threads": f"{rate:,.0f}",
            "ratio": f"{rate / rates[REFERENCE]:.1f}",
        }
        for name, rate in rates.items()
    ]
    (out / "tables.md").write_text(markdown(table) + "\n", "utf-8")
