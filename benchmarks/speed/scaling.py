"""Time and private memory at 10 and 100 million tokens of generated text in WikiText's format."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import trained_model
from benchmarks.speed.measuring import Cost, fewword, measure, write_tables
from fewword.text.token_store import TokenStore
from fewword.vectors.files import write_vectors
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace

SIZES, BLOCK = (10_000_000, 100_000_000), 2_000_000
STAGES = ("ingest", "corpus", "episodes", "contexts")
UNSEEN = 1_000_000  # made-up words


def _vocabulary(store: TokenStore) -> tuple[pl.Series, np.ndarray]:
    """The reference corpus's spellings at their frequencies. Its words seen once share theirs with made-up ones."""
    letters = np.random.default_rng(0).integers(97, 123, (UNSEEN, 9), np.uint32).view("U9").ravel()
    once = store.counts == 1
    weights = np.concatenate([store.counts - once / 2, np.full(UNSEEN, once.sum() / 2 / UNSEEN)])
    return pl.Series([*store.words, *letters]), np.cumsum(weights / weights.sum())


def write_wikitext(path: Path, store: TokenStore, tokens: int) -> None:
    """Sentences of about 22 tokens, paragraphs of 110 and articles of 3,600, with commas and joiners."""
    (words, shares), rng = _vocabulary(store), np.random.default_rng(0)
    gaps = pl.Series(
        [" ", " , ", " @-@ ", " . ", " . \n ", " . \n \n = = Part = = \n \n ", " . \n \n = Title = \n \n "]
    )
    chances = np.array([0, 1 / 20, 1 / 120, 1 / 28, 1 / 125, 1 / 700, 1 / 3_600])
    chances[0] = 1 - chances.sum()
    with path.open("w", encoding="utf-8") as out:
        out.write(" \n = Title = \n \n ")
        for _ in range(tokens // BLOCK):
            drawn, gap = np.searchsorted(shares[:-1], rng.random(BLOCK)), rng.choice(len(gaps), BLOCK, p=chances)
            spelt = words.gather(drawn)
            spelt = spelt.str.to_titlecase().zip_with(pl.Series(np.roll(gap, 1) >= 3), spelt)
            out.write((spelt + gaps.gather(gap)).str.join("").item())


def _costs(workspace: Workspace, tokens: int) -> tuple[dict[str, Cost], str]:
    model = trained_model(workspace)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Workspace(Path(folder))
        measure(fewword("init", folder))
        write_wikitext(
            text := scratch.data / "text/wiki.train.raw", TokenStore.open(workspace.output("corpus")), tokens
        )
        write_vectors(scratch.data / "vectors/vectors.bin", Vectors.load(model))
        costs = {}
        for stage in (*STAGES[:2], "vectors", *STAGES[2:]):
            costs[stage] = measure(fewword("stage", stage), folder=scratch.root)
        spellings = len(TokenStore.open(scratch.output("corpus")).words)
        shutil.rmtree(scratch.root / "outputs")
        costs["extend"] = measure(fewword("words", "extend", text, "--model", model, "--out", Path(folder, "out.txt")))
        return costs, f"{spellings:,} / {len(pl.read_parquet(Path(folder, 'out.words.parquet'))):,}"


def run(workspace: Workspace, out: Path) -> None:
    (small, few), (large, many) = (_costs(workspace, tokens) for tokens in SIZES)
    titles = [f"{tokens // 10**6} million tokens" for tokens in SIZES]
    rows = [
        {"stage": stage}
        | {title: f"{costs[stage].seconds:.1f} s" for title, costs in zip(titles, (small, large), strict=True)}
        | {"growth": f"{large[stage].seconds / small[stage].seconds:.1f}"}
        | {"private memory": f"{small[stage].private_bytes / 1e9:.2f} → {large[stage].private_bytes / 1e9:.2f} GB"}
        for stage in (*STAGES, "extend")
    ]
    rows.append(dict(zip(rows[0], ["spellings / new words", few, many, "", ""], strict=True)))
    write_tables(out, rows)
