"""The frozen encoder against one whose top layers are tuned. It decides a default, so it reads the dev splits."""

from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.tagger.pretrained import ROWS, measured, trained
from benchmarks.tagger.sets import NAMES, read_set
from fewword.pretrained.load import FOR_ENGLISH
from fewword.workspace.layout import Workspace

DEV_ROWS = 700


def run(workspace: Workspace, out: Path) -> None:
    table = []
    for name in NAMES:
        splits = read_set(workspace.data / "benchmarks", name)
        rows = splits.train.select(np.sort(np.random.default_rng(0).permutation(len(splits.train))[:ROWS]))
        dev = splits.dev.select(np.sort(np.random.default_rng(0).permutation(len(splits.dev))[:DEV_ROWS]))
        for method, tuned in (("frozen", False), ("top layers tuned", True)):
            tagger, timing = trained(rows, encoder=FOR_ENGLISH.tagging, tune_encoder=tuned)
            result = measured(tagger.score(dev.text), dev)
            figures = {
                title: f"{result[key]:.3f}" for key, title in (("ap", "sentence AP"), ("f1", "F1"), ("map", "MAP"))
            }
            table.append({"set": name, "encoder": method, **figures, "training": f"{timing['seconds']:.0f} s"})
    title = f"### Tuning the encoder: {ROWS:,} training rows, {DEV_ROWS} dev rows, one seed"
    (out / "tables.md").write_text(f"{title}\n\n{markdown(table)}\n", encoding="utf-8")
