"""Scores as users get them: a dictionary for each text, with its tokens and its highlighted spans."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from fewword.tagger.predictor import THRESHOLD, Scores
from fewword.text.token_offsets import Tokenised

Tagged = dict[str, Any]
DIGITS = 6


def spans_above(text: Tokenised, scores: np.ndarray, labels: list[str], threshold: float) -> list[list[dict[str, Any]]]:
    """For each text, find the runs of tokens above the threshold. A run has the score of its best token."""
    owners = text.owners
    found: list[list[dict[str, Any]]] = [[] for _ in text.texts]
    for label, column in zip(labels, scores.T, strict=True):
        marked = np.flatnonzero(column > threshold)
        after_gap = np.diff(marked, prepend=-2) > 1
        in_new_text = np.diff(owners[marked], prepend=-1) > 0
        runs = np.flatnonzero(after_gap | in_new_text)
        starts = text.start[marked[runs]].tolist()
        ends = np.maximum.reduceat(text.end[marked], runs).tolist()
        best = np.maximum.reduceat(column[marked], runs).tolist()
        for owner, start, end, score in zip(owners[marked[runs]], starts, ends, best, strict=True):
            found[owner].append({"start": start, "end": end, "label": label, "score": score})
    return [sorted(spans, key=lambda span: span["start"]) for spans in found]


def shown_spans(result: Tagged) -> list[dict[str, Any]]:
    """Its spans, and the strongest word for each label that the text has without any span to show for it."""
    spans = list(result["spans"])
    if "label" in result:  # A class always has its words.
        return spans
    shown = {span["label"] for span in spans}
    for label, score in result["scores"].items():
        if score > THRESHOLD and label not in shown:
            word = max(result["tokens"], key=lambda token: token["scores"][label])
            spans.append({"start": word["start"], "end": word["end"], "label": label, "score": word["scores"][label]})
    return sorted(spans, key=lambda span: span["start"])


def tagged_texts(text: Tokenised, scores: Scores, labels: list[str], threshold: float = THRESHOLD) -> Iterator[Tagged]:
    text_scores = scores.texts.astype(np.float64).round(DIGITS).tolist()
    token_scores = scores.tokens.astype(np.float64).round(DIGITS)
    spans = spans_above(text, token_scores, labels, threshold)
    all_tokens = zip(text.start.tolist(), text.end.tolist(), token_scores.tolist(), strict=True)
    for original, length, own_scores, own_spans in zip(text.texts, text.lengths, text_scores, spans, strict=True):
        tokens = [
            {"text": original[start:end], "start": start, "end": end, "scores": dict(zip(labels, each, strict=True))}
            for start, end, each in islice(all_tokens, length)
        ]
        by_label = dict(zip(labels, own_scores, strict=True))
        result = {"text": original, "scores": by_label, "tokens": tokens, "spans": own_spans}
        if threshold <= THRESHOLD:  # A program that raises the threshold has asked for sure spans alone.
            result["spans"] = shown_spans(result)
        yield result
