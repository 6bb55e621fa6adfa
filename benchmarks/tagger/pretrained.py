"""The default tagger, on its pretrained encoder: from sentence labels, with corrections, and on all training rows."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline

from benchmarks.common import markdown
from benchmarks.tagger.sets import NAMES, Splits, read_set
from fewword.metrics import average_precision, token_metrics
from fewword.pretrained.load import FOR_ENGLISH
from fewword.tagger import baselines
from fewword.tagger.api import Tagger
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.predictor import Scores, StateCache
from fewword.tagger.review.active_learning import uncertainty_of_rows
from fewword.tagger.settings import TaggerSettings
from fewword.tagger.training import train_on_rows
from fewword.workspace.layout import Workspace

log = logging.getLogger("fewword.benchmarks")

ROWS = 1_000
SEEDS = (0, 1, 2)
CORRECTED = 100
ON_ALL_ROWS = ("hedges", "FCE")
COLUMNS = {"ap": "sentence AP", "precision": "precision", "recall": "recall", "f1": "F1", "map": "MAP"}
Result = dict[str, Any]


def measured(scores: Scores, test: LabelledRows) -> Result:
    assert test.gold is not None
    by_token = token_metrics(scores.tokens[:, 0], test.gold[:, 0], test.text.owners)
    return by_token | {"ap": average_precision(scores.texts[:, 0], test.targets[:, 0])}


def _character_tfidf(train: LabelledRows, test: LabelledRows) -> Result:
    """Logistic regression on 2 to 5 letters, with its penalty chosen by cross-validation."""
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    options = {"Cs": [0.1, 1, 10, 100], "l1_ratios": [0], "max_iter": 500, "use_legacy_attributes": False}
    model = make_pipeline(letters, LogisticRegressionCV(scoring="average_precision", **options))
    model.fit(train.text.texts, train.targets[:, 0])
    return {"ap": average_precision(model.decision_function(test.text.texts), test.targets[:, 0])}


def trained(rows: LabelledRows, **settings: Any) -> tuple[Tagger, Result]:
    started = time.perf_counter()
    tagger = train_on_rows(rows, TaggerSettings(**settings), None)
    return tagger, {"seconds": time.perf_counter() - started}


def _with_corrections(tagger: Tagger, pool: LabelledRows, seed: int, kept: StateCache) -> Iterator[tuple[str, Tagger]]:
    """The gold of the pool's rows stands in for a person."""
    orders = {
        "random": np.random.default_rng(seed).permutation(len(pool)),
        "the page's": np.argsort(-uncertainty_of_rows(pool.text, tagger.score(pool.text, kept).tokens), kind="stable"),
    }
    for name, order in orders.items():
        yield f"{CORRECTED} corrected, in {name} order", tagger.retrained(pool.select(order[:CORRECTED]), kept)


def _on_few_rows(splits: Splits, seed: int, kept: StateCache) -> Iterator[tuple[str, Result]]:
    test = splits.test
    rows = splits.train.select(np.sort(np.random.default_rng(seed).permutation(len(splits.train))[:ROWS]))
    yield "character TF-IDF", _character_tfidf(rows.split()[0], test)
    yield baselines.FREQUENCY, measured(baselines.relative_frequency(rows.split()[0])(test.text), test)
    tagger, timing = trained(rows, seed=seed)
    yield "no encoder", measured(tagger.score(test.text), test) | timing
    tagger, timing = trained(rows, seed=seed, encoder=FOR_ENGLISH.tagging)
    yield "default", measured(tagger.score(test.text, kept), test) | timing
    for name, better in _with_corrections(tagger, splits.dev if rows.gold is None else rows, seed, kept):
        yield name, measured(better.score(test.text, kept), test)


def _table(results: pl.DataFrame) -> str:
    lines = []
    for (name, method), runs in results.group_by("set", "method", maintain_order=True):
        line = {"set": name, "method": method}
        for key, title in COLUMNS.items():
            values = runs[key].drop_nulls().to_numpy()
            spread = f" ±{values.std(ddof=1):.3f}" if len(values) > 1 and key in ("ap", "f1", "map") else ""
            line[title] = f"{values.mean():.3f}{spread}" if len(values) else ""
        seconds = runs["seconds"].drop_nulls().to_numpy()
        lines.append(line | {"longest training": f"{seconds.max():.0f} s" if len(seconds) else ""})
    return markdown(lines)


def run(workspace: Workspace, out: Path) -> None:
    few = []
    every = []
    for name in NAMES:
        splits = read_set(workspace.data / "benchmarks", name)
        kept = StateCache()  # The encoder is frozen, so it reads the test split once.
        for seed in SEEDS:
            few += [{"set": name, "method": method, **result} for method, result in _on_few_rows(splits, seed, kept)]
            log.info("%s, seed %d is done.", name, seed)
        if name in ON_ALL_ROWS:
            tagger, timing = trained(splits.train, encoder=FOR_ENGLISH.tagging)
            result = measured(tagger.score(splits.test.text, kept), splits.test) | timing
            every.append({"set": name, "method": "default", **result})
        kept.close()
    tables = {f"{ROWS:,} training rows, three seeds": few, "all training rows, one seed": every}
    text = [
        f"### The encoder on {title}\n\n{_table(pl.DataFrame(results, infer_schema_length=None))}"
        for title, results in tables.items()
    ]
    (out / "tables.md").write_text("\n\n".join(text) + "\n", encoding="utf-8")
