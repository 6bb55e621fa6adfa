"""Tagging beside transformers' own pipeline, and retraining as the review page does it."""

import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.tagger.pretrained import CORRECTED, ROWS, trained
from benchmarks.tagger.sets import read_set
from fewword.formats.jsonl import json_line
from fewword.pretrained.load import FOR_ENGLISH, hub_library, pretrained_folder
from fewword.tagger.api import Tagger
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.review.retraining import Retraining
from fewword.tagger.review.sheet import ReviewedSheet
from fewword.tagger.review.word_session import WordSession
from fewword.tagger.spans import spans_above
from fewword.text.sentence_splitting import IngestSettings
from fewword.workspace.layout import Workspace

TEXTS = 300
BATCH_SIZES = (1, 4, 16)
REPEATS = 2


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _tagging(tagger: Tagger, texts: list[str]) -> dict[str, float]:
    """The least time of each. The pipeline has the same encoder under a token classifier's head."""
    pipeline = hub_library().pipeline("token-classification", str(pretrained_folder(FOR_ENGLISH.tagging)))
    ways = {"`tagger.tag`": partial(tagger.tag, texts)}
    ways |= {f"transformers, batches of {size}": partial(pipeline, texts, batch_size=size) for size in BATCH_SIZES}
    rounds = [{name: _seconds(way) for name, way in ways.items()} for _ in range(REPEATS)]
    return {name: min(times[name] for times in rounds) for name in ways}


def _retraining(tagger: Tagger, rows: LabelledRows) -> float:
    """From the button to the saved folder, for rows that the page has shown."""
    assert rows.gold is not None
    spans = spans_above(rows.text, rows.gold.astype(float), rows.labels, threshold=0.5)
    lines = [json_line({"text": text, "spans": own}) for text, own in zip(rows.text.texts, spans, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        corrections = Path(folder, "corrections.jsonl")
        corrections.write_text("\n".join(lines), encoding="utf-8")
        sheet = ReviewedSheet.read(corrections, IngestSettings(), tagger.tokeniser)
        session = WordSession(sheet, tagger, threading.Lock(), corrections)
        session.scored.score(np.arange(len(rows)))
        return _seconds(Retraining(session, "model", f"{folder}/model", lambda _: None).retrain)


def run(workspace: Workspace, out: Path) -> None:
    splits = read_set(workspace.data / "benchmarks", "toxic")
    rows = splits.train.select(np.arange(ROWS))
    tagger, _ = trained(rows, encoder=FOR_ENGLISH.tagging)
    times = _tagging(tagger, splits.dev.text.texts[:TEXTS])
    times = {f"Tag {TEXTS} posts: {name}": seconds for name, seconds in times.items()}
    for count in (CORRECTED, ROWS):
        times[f"Retrain on {count:,} corrected posts"] = _retraining(tagger, rows.select(np.arange(count)))
    table = markdown([{"work": name, "time": f"{seconds:.1f} s"} for name, seconds in times.items()])
    (out / "tables.md").write_text(f"### Speed with the encoder\n\n{table}\n", encoding="utf-8")
