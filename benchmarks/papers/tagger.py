"""The network of Rei & Søgaard on all the training rows, at three choices of threshold."""

from pathlib import Path

import numpy as np

from benchmarks.papers.common import large_vectors, write_tables
from benchmarks.tagger.sets import read_set
from fewword.metrics import best_threshold, f1, token_metrics
from fewword.tagger import baselines
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.fit import SCORE, fit
from fewword.tagger.predictor import THRESHOLD, Scores
from fewword.tagger.settings import TaggerSettings
from fewword.words.lookup import Lookup
from fewword.workspace.layout import Workspace

MINUTES = {"hedges": 10.0, "FCE": 15.0}  # at most; the default takes under seven on these rows
CALIBRATION_ROWS = 500


def _line(name: str, method: str, scores: Scores, test: LabelledRows, threshold: float = THRESHOLD) -> dict[str, str]:
    assert test.gold is not None
    found = token_metrics(scores.tokens[:, 0], test.gold[:, 0], test.text.owners, threshold)
    found = {"sentence F1": f1(scores.texts[:, 0] > THRESHOLD, test.targets[:, 0])} | found
    titles = {"f1": "F1", "map": "MAP"}
    return {"set": name, "method": method} | {titles.get(key, key): f"{value:.3f}" for key, value in found.items()}


def run(workspace: Workspace, out: Path) -> None:
    lookup = Lookup(large_vectors(workspace))
    rows = []
    trainings = []
    for name, minutes in MINUTES.items():
        train, dev, test = read_set(workspace.data / "benchmarks", name)
        assert dev.gold is not None
        is_unseen = train.draws() < CALIBRATION_ROWS / len(train)
        learned = train.select(~is_unseen)
        settings = TaggerSettings(preset="paper", minutes=minutes).with_preset()
        model = fit(
            learned.text, learned.training_targets(), learned.labels, train.select(is_unseen).text, settings, lookup
        ).model
        rows.append(_line(name, baselines.EVERY_TOKEN, baselines.every_token(1)(test.text), test))
        rows.append(_line(name, baselines.FREQUENCY, baselines.relative_frequency(learned)(test.text), test))
        rows.append(_line(name, "the paper's, at fewword's threshold", model.score(test.text), test))
        model.thresholds = np.full_like(model.thresholds, THRESHOLD)
        raw = model.score(test.text)
        rows.append(_line(name, "the paper's, at 0.5 as published", raw, test))
        tuned = best_threshold(model.score(dev.text).tokens[:, 0], dev.gold[:, 0])
        rows.append(_line(name, f"the paper's, at {tuned:.2f}, from the dev tokens", raw, test, tuned))
        scores = [point[SCORE] for point in model.facts["curve"]]
        by_epoch = " ".join(f"{score:.3f}" for score in scores)
        trainings.append(
            {
                "set": name,
                "limit": f"{minutes:.0f} minutes",
                "best epoch": f"{np.argmax(scores) + 1} of {len(scores)}",
                "sentence F1 by epoch": by_epoch,
            }
        )
    write_tables(out, {"Test splits, one seed": rows, "Early stopping": trainings})
