"""A tagger with one class to a row, in a workspace. `tagger.py` hands its stages and its gate test over to these."""

from pathlib import Path

import numpy as np

from fewword.formats.atomic_output import write_json
from fewword.formats.label_columns import label_key, listed
from fewword.report.pages import write_page
from fewword.tagger import baselines
from fewword.tagger.api import ClassTagger, Tagger
from fewword.tagger.classes.inputs import (
    classes_among,
    has_one_class_a_row,
    latest_rows,
    read_corrected_classes,
    read_unlabelled,
    suits_classes,
)
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.classes.predictor import embedded
from fewword.tagger.classes.training import class_scores, train_classes
from fewword.tagger.data.rows import GATE_SHARE, LabelledRows
from fewword.tagger.predictor import THRESHOLD
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser
from fewword.workspace import stage_outputs
from fewword.workspace.kinds.base import GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params


def class_rows(workspace: Workspace, params: Params, data: LabelledRows) -> LabelledRows | None:
    """The labelled rows with their corrections, if all have one class to a row."""
    if not suits_classes(data):
        return None
    encoding = params.train_tagger.columns.encoding
    corrected = read_corrected_classes(workspace.files("corrections"), Tokeniser(data.text.rules), encoding)
    return latest_rows([data, *corrected]) if all(map(has_one_class_a_row, corrected)) else None


def _split(rows: LabelledRows) -> tuple[LabelledRows, LabelledRows]:
    """Those to train on, and those that are kept for the gate."""
    is_held_out = rows.draws() < GATE_SHARE
    return rows.select(~is_held_out), rows.select(is_held_out)


def train(workspace: Workspace, params: Params, rows: LabelledRows, out: Path) -> None:
    """The rows of data/labelled/ that have no label serve as the unlabelled ones."""
    given = params.train_tagger
    tokeniser = Tokeniser(rows.text.rules)
    labelled = set(rows.text.texts)
    texts = read_unlabelled([workspace.data / "labelled"], given.columns, tokeniser)
    encoder = given.encoder and workspace.pretrained(given.encoder)
    predictor = train_classes(_split(rows)[0], {}, [text for text in texts if text not in labelled], encoder, tokeniser)
    ClassTagger(predictor).save(out / "model")
    stage_outputs.write_curve(out, [])


def evaluate(tagger: ClassTagger, rows: LabelledRows, out: Path) -> None:
    held_out = _split(rows)[1]
    results = {"split": "cross-validated", "sample": False, "verdict": tagger.verdict, "methods": tagger.held_out}
    classes = class_scores(tagger.classes, held_out) if len(held_out) else []
    write_json(out / "results.json", results | {"classes": classes, "top_words": tagger.top_words})
    accuracy = {row["method"].replace(" ", "_"): {"accuracy": round(row["accuracy"], 4)} for row in tagger.held_out}
    write_json(out / "metrics.json", accuracy)


def _as_text(rows: list[Results]) -> list[dict[str, str]]:
    return [{key: f"{cell:.3f}" if isinstance(cell, float) else str(cell) for key, cell in row.items()} for row in rows]


def report(results: Results, out: Path) -> None:
    write_page(
        "classes.html", out, results=results, methods=_as_text(results["methods"]), classes=_as_text(results["classes"])
    )


def summary(results: Results) -> Summary:
    return Summary("The tagger, cross-validated", results["methods"], _as_text(results["methods"]))


class ClassTest(GateTest):
    """A rival may be a tagger of yes-or-no labels. Its class is then its highest label."""

    measure = "accuracy"
    baselines = (baselines.FREQUENCY,)

    def __init__(self, rows: LabelledRows, taggers: list[Tagger]) -> None:
        self._train, self._rows = _split(rows)
        self.clusters = self._rows.draws()
        ours, theirs = (set(map(label_key, tagger.labels)) for tagger in (taggers[0], taggers[-1]))
        if ours != theirs:
            self.difference = f"Its classes differ from the champion's in {listed(sorted(ours ^ theirs))}."

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        rows = self._rows
        if baseline:
            guessed = baselines.relative_frequency(self._train)(rows.text).texts.argmax(axis=1)
            return (guessed == classes_among(rows, rows.labels)).astype(float)
        tagger = Tagger.open(folder)
        if tagger.has_classes:
            guessed = tagger.classes.decide(embedded(tagger.classes.encoder, rows.text.texts)).classes
        else:
            scores = tagger.score(Tokenised.of(rows.text.texts, tokeniser=tagger.tokeniser)).texts
            guessed = np.where(scores.max(axis=1) > THRESHOLD, scores.argmax(axis=1), NONE)
        truth = classes_among(rows, tagger.labels)
        is_unknown = (truth == NONE) & rows.targets.any(axis=1)  # It has a class that this model lacks.
        return ((guessed == truth) & ~is_unknown).astype(float)
