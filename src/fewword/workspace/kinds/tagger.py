"""The tagger in a workspace: its stages and its gate tests."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword import metrics
from fewword.datasets.sample import RULE
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.formats.label_columns import listed
from fewword.metrics import Interval
from fewword.report import plots, tables
from fewword.report.pages import write_page
from fewword.storage.digests import MANIFEST
from fewword.tagger import baselines, exports
from fewword.tagger.api import Tagger
from fewword.tagger.classes.training import lacks_encoder
from fewword.tagger.data.corrections import HELD_OUT_SHARE, read_corrections
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import GATE_SHARE, LabelledRows, label_columns, where_known
from fewword.tagger.evaluate import method_rows, sentence_leads
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.tagger.spans import tagged_texts
from fewword.tagger.training import train_on_rows
from fewword.text.languages import ENGLISH
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser
from fewword.training.loop import OnMetrics
from fewword.workspace import stage_outputs
from fewword.workspace.kinds import tagger_classes
from fewword.workspace.kinds.base import GateTest, Results, Summary
from fewword.workspace.kinds.tagger_classes import class_rows
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params

log = logging.getLogger(__name__)

EXAMPLES = 12


def labelled_rows(workspace: Workspace, params: Params, tokeniser: Tokeniser) -> LabelledRows:
    assert workspace.labelled is not None
    if workspace.is_sample("tagger"):
        return read_labelled(workspace.labelled, Columns(language=ENGLISH), tokeniser)
    columns = params.train_tagger.columns
    return read_labelled(
        workspace.labelled, columns, tokeniser.take_language(columns.language or params.ingest.language)
    )


def corrections_in(
    workspace: Workspace, params: Params, tokeniser: Tokeniser, labels: list[str], held_out: bool
) -> LabelledRows | None:
    """Those that are kept for the gate, or those that training reads. A row's side follows from its text alone."""
    files = workspace.files("corrections")
    if files and workspace.is_sample("tagger"):
        log.warning("data/corrections/ is not read while data/labelled/ is empty.")
        return None
    rows = read_corrections(files, labels, tokeniser, params.train_tagger.columns.encoding) if files else None
    if rows is None:
        return None
    chosen = (rows.draws() < HELD_OUT_SHARE) == held_out
    if not held_out:
        log.info("%d of the %d corrections are kept for the gate.", (~chosen).sum(), len(rows))
    return rows.select(chosen) if chosen.any() else None


def train(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    if workspace.labelled is None:
        return stage_outputs.skip_training(out, "data/labelled/ is empty.")
    given = params.train_tagger
    # The sample's vectors suit the sample's labelled rows, but not a user's own.
    vectors_suit = workspace.is_sample("tagger") or bool(workspace.vector_file) or not workspace.uses_sample
    lookup = stage_outputs.lookup_for(workspace, given.words_model, "train-tagger", base=vectors_suit)
    settings = TaggerSettings(**given.model_dump(exclude={"columns", "words_model"})).with_preset()
    tokeniser = Tokeniser.new(lookup.vectors.words if lookup and lookup.vectors.rules.follows_vectors else ())
    data = labelled_rows(workspace, params, tokeniser)
    highlights = bool(given.columns.positive or given.words_model or given.preset or given.tune_encoder)
    rows = class_rows(workspace, params, data) if not highlights and given.head == "linear" else None
    if rows and not lacks_encoder(rows, given.encoder):
        return tagger_classes.train(workspace, params, rows, out)
    corrections = partial(corrections_in, workspace, params, tokeniser, held_out=False)
    tagger = train_on_rows(data, settings, lookup, on_metrics, corrections)
    tagger.save(out / "model")
    return stage_outputs.write_curve(out, tagger.predictor.facts["curve"])


def _headline(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over the labels: few enough figures for `dvc metrics show`, under names that MLflow accepts."""
    measures = pl.col(name for name in ("sentence_f1", "sentence_ap", "f1", "map") if name in rows[0])
    means = pl.DataFrame(rows).group_by("method", maintain_order=True).agg(measures.mean().round(4))
    return {row.pop("method").replace(" ", "_"): row for row in means.to_dicts()}


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    tagger = Tagger.open(workspace.model("tagger"))
    data = labelled_rows(workspace, params, tagger.tokeniser)
    if tagger.has_classes:
        return tagger_classes.evaluate(tagger, class_rows(workspace, params, data) or data, out)
    train, held_out = data.split_for_training()
    if not len(held_out):
        raise InputError(f"{workspace.labelled}: too few rows to hold any out and judge the tagger. Label more.")
    methods = {
        baselines.OURS: tagger.score,
        baselines.EVERY_TOKEN: baselines.every_token(len(tagger.labels)),
        baselines.FREQUENCY: baselines.relative_frequency(train),
    }
    if train.gold is not None and params.evaluate_tagger.trained_baselines:
        methods |= baselines.trained_baselines(tagger.predictor, train, held_out.text, params.train_tagger.encoder)
    scores = {name: method(held_out.text) for name, method in methods.items()}
    rows = method_rows(held_out, scores)
    labelled_first = np.argsort(~held_out.targets.any(axis=1), kind="stable")
    shown = held_out.text.select(labelled_first[:EXAMPLES])
    results = {
        "split": "held out",
        "rows": len(held_out),
        "methods": rows,
        "sentence_leads": sentence_leads(held_out, scores),
        "sample": workspace.is_sample("tagger"),
        "verdict": tagger.verdict + (f" The sample is {RULE}" if workspace.is_sample("tagger") else ""),
        "top_words": tagger.top_words,
        "curve": tagger.predictor.facts["curve"],
        "colours": exports.colours(tagger.labels),
        "examples": [
            exports.heat_row(result, tagger.language)
            for result in tagged_texts(shown, tagger.score(shown), tagger.labels)
        ],
    }
    write_json(out / "results.json", results)
    return write_json(out / "metrics.json", _headline(rows))


def report(results: Results, out: Path) -> None:
    if "classes" in results:
        return tagger_classes.report(results, out)
    figure = plots.learning_curves(results["curve"])
    table = tables.tagger_table(results["methods"])
    leads = tables.lead_table(results["sentence_leads"])
    return write_page("tagger.html", out, results=results, figure=figure, table=table, leads=leads)


def summary(results: Results) -> Summary:
    if "classes" in results:
        return tagger_classes.summary(results)
    caption = f"The tagger on {results['rows']:,} held-out rows"
    return Summary(caption, results["methods"], tables.tagger_table(results["methods"]))


class CorrectionsTest(GateTest):
    measure = "token F1 on held-out corrections"
    baselines = (baselines.FREQUENCY,)

    def __init__(self, corrections: LabelledRows, train: LabelledRows) -> None:
        self._rows = corrections
        self._train = train
        self.clusters = corrections.draws()

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        """(rows, 3): how many tokens are marked rightly, are marked, and should be."""
        rows = self._rows
        assert rows.gold is not None
        if baseline:
            scores = baselines.relative_frequency(self._train.with_labels(rows.labels))(rows.text).tokens
        else:
            tagger = Tagger.open(folder)
            scores = label_columns(tagger.score(rows.text).tokens, tagger.labels, rows.labels)
        marked = scores > THRESHOLD
        by_token = np.column_stack([(marked & rows.gold).sum(axis=1), marked.sum(axis=1), rows.gold.sum(axis=1)])
        return np.add.reduceat(by_token, rows.text.offsets[:-1])

    def overall(self, scores: np.ndarray) -> float:
        return float(metrics.f1_of_counts(scores.sum(axis=0)))

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return metrics.f1_difference(ours, theirs)


class TaggerTest(GateTest):
    """A tagger's score is the mean over the labels that all the models have."""

    measure = "sentence average precision"
    baselines = (baselines.FREQUENCY,)

    @classmethod
    def of(cls, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> GateTest:
        if not read_json(models[0] / MANIFEST).get("has_classes"):
            return cls(workspace, params, models, seen)
        taggers = [Tagger.open(folder) for folder in models]
        data = labelled_rows(workspace, params, taggers[0].tokeniser)
        return tagger_classes.ClassTest(class_rows(workspace, params, data) or data, taggers)

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        taggers = [Tagger.open(folder) for folder in models]
        tokeniser = taggers[0].tokeniser
        self._train, held_out = labelled_rows(workspace, params, tokeniser).split_for_training()
        rows = held_out.select(held_out.draws() < GATE_SHARE)
        known = [tagger.labels for tagger in taggers]
        if set(known[0]) != set(known[-1]):
            self.difference = f"Its labels are {listed(known[0])}, and the champion's {listed(known[-1])}."
        present = compress(rows.labels, rows.targets.sum(axis=0) > 0)
        self._rows = rows.with_labels([label for label in present if all(label in each for each in known)])
        self.clusters = self._rows.draws() if self._rows.labels else np.zeros(0)
        shared = [label for label in self._train.labels if all(label in each for each in known)]
        corrections = corrections_in(workspace, params, tokeniser, self._train.labels, held_out=True)
        if corrections is not None and shared:
            self.others = (CorrectionsTest(corrections.with_labels(shared), self._train),)

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        rows = self._rows
        if baseline:
            scores = baselines.relative_frequency(self._train.with_labels(rows.labels))(rows.text).texts
        else:
            tagger = Tagger.open(folder)
            reads_alike = tagger.tokeniser.rules == rows.text.rules
            text = rows.text if reads_alike else Tokenised.of(rows.text.texts, tokeniser=tagger.tokeniser)
            scores = label_columns(tagger.score(text).texts, tagger.labels, rows.labels)
        return where_known(scores, rows.known)

    def overall(self, scores: np.ndarray) -> float:
        return metrics.mean_average_precision(scores, self._rows.targets)

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return metrics.average_precision_difference(ours, theirs, self._rows.targets, self.clusters)


GATE_TEST = TaggerTest
