"""Scoring methods on labelled rows: by sentence, and by token where there is gold."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.labels import label_key, listed
from fewword.tagger.data.labelled import Labelled
from fewword.tagger.evaluate.baselines import EVERY_TOKEN, OURS, every_token
from fewword.tagger.evaluate.metrics import (
    average_precision,
    average_precision_gain,
    average_precisions,
    best_threshold,
    precision_recall_f1,
    token_metrics,
)
from fewword.tagger.predictor import THRESHOLD, Predictor, Scores
from fewword.text.spans import Tokenised
from fewword.training.statistics import paired_difference

log = logging.getLogger(__name__)

TOP_WORDS = 10
Row = dict[str, Any]


def sentence_rows(data: Labelled, scores: np.ndarray, commoner: np.ndarray | None = None) -> list[Row]:
    """Beside the majority class: always answering `commoner`, by default whichever answer is commoner here."""
    rows = []
    for at, label in enumerate(data.labels):
        truth, said = data.targets[:, at], scores[:, at] > THRESHOLD
        always = np.full(len(truth), truth.mean() > 0.5 if commoner is None else commoner[at])
        rows.append(
            {
                "label": label,
                "rows": len(truth),
                "positive": int(truth.sum()),
                "f1": precision_recall_f1(said, truth)[2],
                "accuracy": float((said == truth).mean()),
                "average_precision": average_precision(scores[:, at], truth),
                "majority_f1": precision_recall_f1(always, truth)[2],
                "majority_accuracy": float((always == truth).mean()),
            }
        )
    return rows


def method_rows(data: Labelled, methods: Mapping[str, Scores]) -> list[Row]:
    """A row for each label and method. `map_difference` is the first method's lead, with its interval."""
    rows = []
    for at, label in enumerate(data.labels):
        first = None
        for name, scores in methods.items():
            row: Row = {"label": label, "method": name}
            row["sentence_f1"] = precision_recall_f1(scores.texts[:, at] > THRESHOLD, data.targets[:, at])[2]
            row["sentence_ap"] = average_precision(scores.texts[:, at], data.targets[:, at])
            if data.gold is not None:
                judged = (scores.tokens[:, at], data.gold[:, at], data.text.owners)
                each = average_precisions(*judged)
                first = each if first is None else first
                row |= token_metrics(*judged)
                row["map_difference"] = list(paired_difference(first, each)) if len(each) else [0.0] * 3
            rows.append(row)
    return rows


def sentence_leads(data: Labelled, methods: Mapping[str, Scores]) -> list[Row]:
    """Average precision over the sentences, as the mean over the labels, and the first method's lead."""
    ours, copies = next(iter(methods.values())).texts, data.draws()
    return [
        {
            "method": name,
            "sentence AP": float(np.mean(list(map(average_precision, scores.texts.T, data.targets.T)))),
            "lead": list(average_precision_gain(ours, scores.texts, data.targets, copies)),
        }
        for name, scores in methods.items()
    ]


def top_words(text: Tokenised, tokens: np.ndarray, labels: list[str]) -> dict[str, list[str]]:
    """The words that score highest and most often, among those seen twice."""
    frame, top = pl.DataFrame({"word": text.words.str.to_lowercase()}), {}
    for label, scores in zip(labels, tokens.T, strict=True):
        words = frame.with_columns(score=scores).group_by("word").agg(pl.col("score").sum() / (pl.len() + 3), pl.len())
        best = words.filter(pl.col("len") >= 2).sort("score", "word", descending=[True, False]).head(TOP_WORDS)
        top[label] = best.filter(pl.col("score") >= pl.col("score").max() / 4)["word"].to_list()
    return top


def matched(data: Labelled, labels: list[str]) -> Labelled:
    """The rows under the model's labels. One label on each side is the same label, whatever it is called."""
    if len(data.labels) == len(labels) == 1:
        if label_key(labels[0]) == label_key(f"not {data.labels[0]}"):
            return replace(data, labels=labels, targets=~data.targets, gold=None)
        if data.labels != labels:
            log.info("Scoring the model's %r against the file's %r.", labels[0], data.labels[0])
        return replace(data, labels=labels)
    if data.labels and not set(map(label_key, data.labels)) & set(map(label_key, labels)):
        raise InputError(
            f"{data.name}: its labels are {listed(data.labels)}, and the model's {listed(labels)}. "
            "For a model with one label, name the matching one with --positive."
        )
    return data.with_labels(labels)


def _check_tuning(data: Labelled, sentences: int) -> None:
    if data.gold is None:
        raise InputError(f"{data.name}: --tune needs gold tokens or spans, and this has sentence labels only.")
    if sentences >= len(data):
        raise InputError(f"{data.name}: --tune {sentences} leaves none of its {len(data)} sentences to score.")


def tuned_rows(data: Labelled, scores: np.ndarray, sentences: int, seed: int) -> list[Row]:
    """Tune a threshold on a few gold sentences, and score both it and the model's own on all the others."""
    assert data.gold is not None
    few = np.random.default_rng(seed).permutation(len(data)) < sentences
    tuning, rows = few[data.text.owners], []
    for at, label in enumerate(data.labels):
        gold, has_gold = data.gold[:, at], bool(data.gold[tuning, at].any())
        tuned = best_threshold(scores[tuning, at], gold[tuning]) if has_gold else THRESHOLD
        name = f"tuned on {sentences} gold sentences" + ("" if has_gold else ", none with this label")
        for method, threshold in (("zero-shot", THRESHOLD), (name, tuned)):
            metrics = token_metrics(scores[~tuning, at], gold[~tuning], data.text.owners[~tuning], threshold)
            rows.append({"label": label, "method": method, "threshold": threshold, **metrics})
    return rows


def evaluate(model: Predictor, data: Labelled, tune: int | None = None, seed: int = 0) -> dict[str, list[Row]]:
    """`sentences`; with gold also `tokens`, which is zero-shot; and `tuned` if asked for."""
    in_file, data = set(map(label_key, data.labels)), matched(data, model.labels)
    shown = [label for label in model.labels if label_key(label) in in_file] or model.labels
    if tune:
        _check_tuning(data, tune)
    scores, tokens = model.score(data.text), []
    tuned = tuned_rows(data, scores.tokens, tune, seed) if tune else []
    if data.gold is not None:
        rows = method_rows(data, {OURS: scores, EVERY_TOKEN: every_token(len(data.labels))(data.text)})
        tokens = [{key: row[key] for key in ("label", "method", "precision", "recall", "f1", "map")} for row in rows]
    results = {"sentences": sentence_rows(data, scores.texts), "tokens": tokens, "tuned": tuned}
    return {name: [row for row in rows if row["label"] in shown] for name, rows in results.items()}
