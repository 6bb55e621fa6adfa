"""Encoding beside sentence-transformers, and the map of 50,000 texts."""

import lzma
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.common import Collection, markdown
from benchmarks.search.quality import judged_half, ndcg_of
from benchmarks.tokens.common import original
from fewword.pretrained.load import sentence_transformer
from fewword.sentences.api import SentenceEncoder
from fewword.workspace.layout import Workspace

COMMENTS = 5_000
MAPPED = 50_000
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


def _encoding(workspace: Workspace, comments: list[str]) -> list[dict[str, str]]:
    """Both read the same tokens, so each abstract is cut a little before sentence-transformers would cut it."""
    collection = Collection.read(workspace.data / "benchmarks/cranfield")
    judged = judged_half(collection, workspace)
    theirs = sentence_transformer(original())
    texts = collection.documents["text"].to_list()
    tokens = theirs.tokenizer(texts, truncation=True, max_length=theirs.max_seq_length - 4, return_offsets_mapping=True)
    abstracts = [text[: np.max(own)] for text, own in zip(texts, tokens["offset_mapping"], strict=True)]
    queries = theirs.encode([text for text, _ in judged.values()])
    libraries = {"sentence-transformers": theirs.encode, "fewword": SentenceEncoder.of_any(None).encode}
    rows = []
    for name, encode in libraries.items():
        row = {"library": name}
        encode(comments[:1])
        for title, some in {f"{COMMENTS:,} comments": comments[:COMMENTS], "Cranfield's abstracts": abstracts}.items():
            started = time.perf_counter()
            vectors = encode(some)
            row[title] = f"{time.perf_counter() - started:.1f} s"
        scores = ndcg_of(queries @ vectors.T, collection.documents["id"].to_numpy(), judged)
        rows.append(row | {"nDCG@10": f"{scores.mean():.4f}"})
    return rows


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
    parts = ["### Encoding", markdown(_encoding(workspace, comments))]
    parts += [f"### The map of {MAPPED:,} comments", markdown([_map(comments, out / "map.html")])]
    (out / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
