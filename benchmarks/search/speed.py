"""Encoding, indexing and searching beside sentence-transformers, and the map of 50,000 texts."""

import lzma
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.common import Collection, markdown
from benchmarks.speed.measuring import Command, fewword, race, versus
from benchmarks.tokens.common import original
from fewword.pretrained.graph import BULK
from fewword.pretrained.load import FOR_ENGLISH, sentence_transformer
from fewword.sentences.api import SentenceEncoder
from fewword.workspace.layout import Workspace

COMMENTS = 5_000
MAPPED = 50_000
QUERY = "heat transfer in a boundary layer"
SCRIPT = """
import sys
from sentence_transformers import SentenceTransformer
SentenceTransformer(sys.argv[1]).encode(open(sys.argv[2], encoding="utf-8").read().splitlines())
"""
# Each frame zooms a little, and waits until the page has drawn that.
FRAMES = """async () => {
  const times = [];
  const turn = { deltaY: -10, clientX: 700, clientY: 400 };
  for (let frame = 0; frame < 60; frame++) {
    const started = performance.now();
    document.querySelector("canvas").dispatchEvent(new WheelEvent("wheel", turn));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - started);
  }
  return times;
}"""


def _timed(encode: Callable[[list[str]], np.ndarray], texts: list[str]) -> tuple[float, np.ndarray]:
    encode(texts[:BULK])
    started = time.perf_counter()
    vectors = encode(texts)
    return time.perf_counter() - started, vectors


def _encoding(abstracts: list[str], comments: list[str]) -> list[dict[str, str]]:
    """Both read the same tokens, so each abstract is cut a little before sentence-transformers would cut it."""
    theirs = sentence_transformer(original())
    limit = {"truncation": True, "max_length": theirs.max_seq_length - 4}
    places = theirs.tokenizer(abstracts, return_offsets_mapping=True, **limit)["offset_mapping"]
    cut = [text[: np.max(own)] for text, own in zip(abstracts, places, strict=True) if text]
    rows = []
    for name, texts in {"comments": comments[:COMMENTS], "abstracts": cut}.items():
        our_time, ours = _timed(SentenceEncoder.of_any(None).encode, texts)
        their_time, exact = _timed(theirs.encode, texts)
        work = f"MiniLM on {len(texts):,} {name}, at a mean cosine of {(ours * exact).sum(axis=1).mean():.3f}"
        rows.append(versus(work, our_time, "sentence-transformers", their_time))
    return rows


def _commands(corpus: Path, abstracts: list[str]) -> list[dict[str, str]]:
    """Whole processes. The default encoder is converted first."""
    SentenceEncoder.of_any(FOR_ENGLISH.retriever).predictor.encode(["a"], "query")
    with tempfile.TemporaryDirectory() as scratch:
        index, lines, query = (Path(scratch, name) for name in ("index", "lines.txt", "query.txt"))
        lines.write_text("\n".join(abstracts), "utf-8")
        query.write_text(QUERY, "utf-8")
        script: Command = [sys.executable, "-c", SCRIPT, original()]
        indexing = race([fewword("sentences", "index", corpus, "--out", index), [*script, lines]], rounds=1)
        searching = race([fewword("sentences", "search", QUERY, "--in", index), [*script, query]], rounds=3)
    peer = "a script that encodes the same with MiniLM"
    return [
        versus("`index` of Cranfield", indexing[0], peer, indexing[1]),
        versus("One `search`", searching[0], peer, searching[1]),
    ]


def _map(comments: list[str], out: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        texts = Path(scratch, "comments.txt")
        texts.write_text("\n".join(comments[:MAPPED]), "utf-8")
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "fewword", "sentences", "map", texts, "--out", out], check=True)
        row = {"made in": f"{time.perf_counter() - started:.0f} s"}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(out.as_uri())
        frames = page.evaluate(FRAMES)
    return row | {"median frame": f"{np.median(frames):.0f} ms", "slowest frame": f"{max(frames):.0f} ms"}


def run(workspace: Workspace, out: Path) -> None:
    with lzma.open(workspace.data / "domain/reddit/reddit-goemotions.txt.xz", "rt", encoding="utf-8") as file:
        comments = file.read().split("\n")
    folder = workspace.data / "benchmarks/cranfield"
    abstracts = [" ".join(text.split()) for text in Collection.read(folder).documents["text"]]
    times = [*_encoding(abstracts, comments), *_commands(folder / "corpus.jsonl.xz", abstracts)]
    parts = ["### Encoding, indexing and searching", markdown(times)]
    parts += [f"### The map of {MAPPED:,} comments", markdown([_map(comments, out / "map.html")])]
    (out / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
