"""The tagger on errors in learners' German. One half of the dev file chose the encoder, and the other is reported."""

from pathlib import Path

import numpy as np

from benchmarks.common import markdown
from benchmarks.tagger.pretrained import ROWS, measured, trained
from fewword.metrics import average_precisions, paired_difference
from fewword.pretrained.load import MULTILINGUAL
from fewword.tagger import baselines
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.predictor import Scores
from fewword.tagger.settings import Columns
from fewword.workspace.layout import Workspace


def _line(name: str, scores: Scores, baseline: Scores, test: LabelledRows) -> dict[str, str]:
    assert test.gold is not None
    result = measured(scores, test)
    ours, theirs = (
        average_precisions(each.tokens[:, 0], test.gold[:, 0], test.text.owners) for each in (scores, baseline)
    )
    figures = {title: f"{result[key]:.3f}" for key, title in (("ap", "sentence AP"), ("f1", "F1"), ("map", "MAP"))}
    lead = "" if scores is baseline else str(paired_difference(ours, theirs))
    return {"method": name, **figures, "MAP less relative frequency's": lead}


def run(workspace: Workspace, out: Path) -> None:
    folder = workspace.data / "benchmarks/multiged-de"
    train, dev = (read_labelled(next(folder.glob(f"*{split}*")), Columns()) for split in ("train", "dev"))
    test = dev.select(dev.draws() >= 0.5)
    few = train.select(np.sort(np.random.default_rng(0).permutation(len(train))[:ROWS]))
    baseline = baselines.relative_frequency(few.split()[0])(test.text)
    methods = {
        baselines.FREQUENCY: baseline,
        f"{baselines.FREQUENCY}, on all {len(train):,} rows": baselines.relative_frequency(train)(test.text),
        "no encoder": trained(few)[0].score(test.text),
        "default": trained(few, encoder=MULTILINGUAL.tagging)[0].score(test.text),
    }
    table = markdown([_line(name, scores, baseline, test) for name, scores in methods.items()])
    (out / "tables.md").write_text(f"{ROWS:,} training rows, {len(test):,} scored, one seed.\n\n{table}\n", "utf-8")
