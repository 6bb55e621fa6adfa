"""Scoring methods on labelled rows: by sentence, and by token where there is gold."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fewword import metrics
from fewword.errors import InputError
from fewword.formats.label_columns import label_key, listed
from fewword.metrics import paired_difference
from fewword.tagger import baselines
from fewword.tagger.data.rows import LabelledRows, where_known
from fewword.tagger.predictor import THRESHOLD, Scores, TaggerPredictor
from fewword.text.token_offsets import Tokenised

log = logging.getLogger(__name__)

TOP_WORDS = 10
Row = dict[str, Any]


def sentence_rows(data: LabelledRows, scores: np.ndarray, majority: np.ndarray) -> list[Row]:
    """Give a row for each label, beside a baseline that always gives the label's answer in `majority`."""
    rows = []
    for at, label in enumerate(data.labels):
        truth = data.targets[data.known[:, at], at]
        ours = scores[data.known[:, at], at]
        rows.append(
            {
                "label": label,
                "rows": len(truth),
                "positive": int(truth.sum()),
                "f1": metrics.f1(ours > THRESHOLD, truth),
                "accuracy": float(np.sum((ours > THRESHOLD) == truth) / max(len(truth), 1)),
                "average_precision": metrics.average_precision(ours, truth),
                "majority_f1": metrics.f1(np.full(len(truth), majority[at]), truth),
                "majority_accuracy": float(np.sum(truth == majority[at]) / max(len(truth), 1)),
            }
        )
    return rows


def _judged(data: LabelledRows, methods: Mapping[str, Scores]) -> dict[str, Scores]:
    """The scores, with those put aside whose truth is unknown."""
    return {
        name: Scores(where_known(scores.texts, data.known), where_known(scores.tokens, data.known_tokens))
        for name, scores in methods.items()
    }


def method_rows(data: LabelledRows, methods: Mapping[str, Scores]) -> list[Row]:
    """Give a row for each label and method. `map_difference` is fewword's lead, with its interval."""
    methods = _judged(data, methods)
    owners = data.text.owners
    rows = []
    for at, label in enumerate(data.labels):
        for name, scores in methods.items():
            row: Row = {"label": label, "method": name}
            row["sentence_f1"] = metrics.f1(scores.texts[:, at] > THRESHOLD, data.targets[:, at])
            row["sentence_ap"] = metrics.average_precision(scores.texts[:, at], data.targets[:, at])
            if data.gold is not None:
                ours = metrics.average_precisions(methods[baselines.OURS].tokens[:, at], data.gold[:, at], owners)
                theirs = metrics.average_precisions(scores.tokens[:, at], data.gold[:, at], owners)
                row |= metrics.token_metrics(scores.tokens[:, at], data.gold[:, at], owners)
                row["map_difference"] = list(paired_difference(ours, theirs)) if len(ours) else [0.0] * 3
            rows.append(row)
    return rows


def sentence_leads(data: LabelledRows, methods: Mapping[str, Scores]) -> list[Row]:
    """Give each method's average precision over the sentences, as the mean over the labels, and fewword's lead."""
    methods = _judged(data, methods)
    ours = methods[baselines.OURS].texts
    return [
        {
            "method": name,
            "sentence AP": metrics.mean_average_precision(scores.texts, data.targets),
            "lead": list(metrics.average_precision_difference(ours, scores.texts, data.targets, data.draws())),
        }
        for name, scores in methods.items()
    ]


def top_words(text: Tokenised, token_scores: np.ndarray, labels: list[str]) -> dict[str, list[str]]:
    """Find the words that score highest and most often, among those seen twice."""
    tokens = pl.DataFrame({"word": text.lower})
    damped_mean = pl.col("score").sum() / (pl.len() + 3)
    top = {}
    for label, scores in zip(labels, token_scores.T, strict=True):
        words = tokens.with_columns(score=scores).group_by("word").agg(damped_mean, pl.len())
        best = words.filter(pl.col("len") >= 2).sort("score", "word", descending=[True, False]).head(TOP_WORDS)
        top[label] = best.filter(pl.col("score") >= pl.col("score").max() / 4)["word"].to_list()
    return top


def _under_labels(data: LabelledRows, labels: list[str]) -> LabelledRows:
    """Put the rows under the model's labels. One label on each side is the same label, whatever it is called."""
    if len(data.labels) == len(labels) == 1:
        if label_key(labels[0]) == label_key(f"not {data.labels[0]}"):
            return replace(data, labels=labels, targets=data.negatives, gold=None)
        if data.labels != labels:
            log.info("Scoring the model's %r against the file's %r.", labels[0], data.labels[0])
        return replace(data, labels=labels)
    if data.labels and not set(map(label_key, data.labels)) & set(map(label_key, labels)):
        raise InputError(
            f"{data.name}: its labels are {listed(data.labels)}, and the model's {listed(labels)}. "
            "For a model with one label, name the matching one with --positive."
        )
    return data.with_labels(labels)


def _tuned_rows(data: LabelledRows, token_scores: np.ndarray, sentences: int, seed: int) -> list[Row]:
    """Tune a threshold on a few gold sentences, and score both it and the model's own on all the others."""
    assert data.gold is not None
    owners = data.text.owners
    token_scores = where_known(token_scores, data.known_tokens)
    chosen = np.zeros(len(data), bool)
    chosen[data.has_gold] = np.random.default_rng(seed).permutation(data.has_gold.sum()) < sentences
    tuning = chosen[owners]
    rows = []
    for label, scores, gold in zip(data.labels, token_scores.T, data.gold.T, strict=True):
        has_gold = gold[tuning].any()
        tuned = metrics.best_threshold(scores[tuning], gold[tuning]) if has_gold else THRESHOLD
        name = f"tuned on {sentences} gold sentences" + ("" if has_gold else ", none with this label")
        for method, threshold in (("zero-shot", THRESHOLD), (name, tuned)):
            measured = metrics.token_metrics(scores[~tuning], gold[~tuning], owners[~tuning], threshold)
            rows.append({"label": label, "method": method, "threshold": threshold, **measured})
    return rows


def evaluate(model: TaggerPredictor, data: LabelledRows, tune: int | None, seed: int) -> dict[str, list[Row]]:
    """Give the rows of `sentences`; with gold also those of `tokens`, which is zero-shot; and `tuned` if asked for."""
    in_file = set(map(label_key, data.labels))
    shown = [label for label in model.labels if label_key(label) in in_file] or model.labels
    data = _under_labels(data, model.labels)
    if tune and data.gold is None:
        raise InputError(f"{data.name}: --tune needs gold tokens or spans, and this has sentence labels only.")
    if tune and tune >= data.has_gold.sum():
        raise InputError(f"{data.name}: --tune {tune} leaves none of its {data.has_gold.sum()} sentences to score.")
    scores = model.score(data.text)
    tokens = []
    if data.gold is not None:
        every_token = baselines.every_token(len(data.labels))(data.text)
        rows = method_rows(data, {baselines.OURS: scores, baselines.EVERY_TOKEN: every_token})
        tokens = [{key: row[key] for key in ("label", "method", "precision", "recall", "f1", "map")} for row in rows]
    sentences = sentence_rows(data, scores.texts, majority=data.positive_share > 0.5)
    tuned = _tuned_rows(data, scores.tokens, tune, seed) if tune else []
    results = {"sentences": sentences, "tokens": tokens, "tuned": tuned}
    return {name: [row for row in rows if row["label"] in shown] for name, rows in results.items()}
