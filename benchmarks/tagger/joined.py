"""Long texts, made of twenty test rows that each pass alone, with and without one row that has the label."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import markdown
from benchmarks.tagger.pretrained import trained
from benchmarks.tagger.sets import read_set
from fewword.pretrained.load import FOR_ENGLISH
from fewword.tagger.api import Tagger
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.model.bilstm import sum_by_text
from fewword.tagger.predictor import THRESHOLD
from fewword.text.token_offsets import Tokenised
from fewword.workspace.layout import Workspace

SETS = ("toxic", "hedges")
TRAINING_ROWS = 450  # with the label, and as many without
TEST_ROWS = 200  # likewise
PARTS = 20
TEXTS = 100

Flags = Callable[[list[str]], np.ndarray]


def _balanced(rows: LabelledRows, each: int) -> LabelledRows:
    order = np.random.default_rng(0).permutation(len(rows))
    has_label = rows.targets[order, 0]
    return rows.select(np.sort(np.concatenate([order[has_label][:each], order[~has_label][:each]])))


def _by_highest_sentence(tagger: Tagger, texts: list[str]) -> np.ndarray:
    return tagger.score(Tokenised.of(texts, tokeniser=tagger.tokeniser)).texts[:, 0] > THRESHOLD


@torch.no_grad()
def _by_whole_text(tagger: Tagger, texts: list[str]) -> np.ndarray:
    """The baseline: the same network, with the evidence of all the text's tokens pooled at once."""
    model = tagger.predictor
    network = model.networks[0]
    text = Tokenised.of(texts, tokeniser=tagger.tokeniser)
    sums = [
        sum_by_text(network(batch).shares.cpu(), torch.from_numpy(text.owners[tokens]), len(text))
        for tokens, batch in model.reader.read(text).batches(model.device)
    ]
    chances = network.text_scores(torch.stack(sums).sum(dim=0).to(model.device))
    return chances[:, 0].cpu().numpy() > model.thresholds[0, 0]


def _measured(flags: Flags, test: LabelledRows) -> dict[str, str]:
    texts = np.array(test.text.texts, object)
    is_flagged = flags(test.text.texts)
    passing = texts[~is_flagged & ~test.targets[:, 0]]
    flagged = texts[is_flagged & test.targets[:, 0]]
    rng = np.random.default_rng(0)
    harmless = [rng.choice(passing, PARTS, replace=False) for _ in range(TEXTS)]
    with_one = [np.insert(parts, rng.integers(PARTS + 1), rng.choice(flagged)) for parts in harmless]
    return {
        "accuracy on single rows": f"{np.mean(is_flagged == test.targets[:, 0]):.3f}",
        "harmless texts flagged": f"{flags(list(map(' '.join, harmless))).mean():.0%}",
        "texts with one flagged row found": f"{flags(list(map(' '.join, with_one))).mean():.0%}",
    }


def run(workspace: Workspace, out: Path) -> None:
    table = []
    for name in SETS:
        splits = read_set(workspace.data / "benchmarks", name)
        test = _balanced(splits.test, TEST_ROWS)
        for method, encoder in (("default", FOR_ENGLISH.tagging), ("no encoder", None)):
            tagger, _ = trained(_balanced(splits.train, TRAINING_ROWS), encoder=encoder)
            for pooling, flags in (("whole text", _by_whole_text), ("highest sentence", _by_highest_sentence)):
                figures = _measured(partial(flags, tagger), test)
                table.append({"set": name, "method": method, "pooling": pooling, **figures})
    title = f"### {TEXTS} texts of {PARTS} rows, joined by spaces: {2 * TRAINING_ROWS} training rows, one seed"
    (out / "tables.md").write_text(f"{title}\n\n{markdown(table)}\n", encoding="utf-8")
