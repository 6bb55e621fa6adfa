"""Tagged texts in other tools' terms: columns of a sheet, CoNLL, Label Studio, and the pieces of a heat map."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any
from xml.etree import ElementTree

import polars as pl

from fewword.tagger.api import Tagged
from fewword.tagger.predictor import THRESHOLD

COLOURS = ("#f5a623", "#3fa7f0", "#4cc38a", "#f0679e", "#a585f2", "#c9b400", "#2fc4c4", "#f2725a")


def colours(labels: list[str]) -> dict[str, str]:
    return dict(zip(labels, cycle(COLOURS)))


def sheet_columns(results: Iterable[Tagged], labels: list[str]) -> pl.DataFrame:
    """For each label: the text's score, and its highlighted words."""
    schema = {
        f"{label} {name}": kind for label in labels for name, kind in (("score", pl.Float64), ("words", pl.String))
    }

    def cells(result: Tagged) -> Iterator[float | str]:
        for label in labels:
            yield round(result["scores"][label], 3)
            yield " | ".join(
                result["text"][span["start"] : span["end"]] for span in result["spans"] if span["label"] == label
            )

    return pl.DataFrame([list(cells(result)) for result in results], schema, orient="row")


def conll_sentence(result: Tagged, threshold: float) -> str:
    """A token and its BIO tag on each line. Of several labels, a token gets the one with the highest score."""
    lines, before = [], None
    for token in result["tokens"]:
        label, score = max(token["scores"].items(), key=lambda each: each[1])
        label = "_".join(label.split()) if score > threshold else None
        tag = "O" if label is None else f"{'I' if label == before else 'B'}-{label}"
        lines.append(f"{'_'.join(token['text'].split()) or '_'}\t{tag}\n")
        before = label
    return "".join(lines) + "\n" * bool(lines)


def label_studio_task(result: Tagged) -> dict[str, Any]:
    """Label Studio counts offsets in code points, as Python does."""
    text = result["text"]
    regions = [
        {
            "id": f"span-{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "score": span["score"],
            "value": {
                "start": span["start"],
                "end": span["end"],
                "text": text[span["start"] : span["end"]],
                "labels": [span["label"]],
            },
        }
        for number, span in enumerate(result["spans"], 1)
    ]
    prediction = {"model_version": "fewword", "score": max(result["scores"].values()), "result": regions}
    return {"data": {"text": text}, "predictions": [prediction]}


def label_studio_config(labels: list[str]) -> str:
    view = ElementTree.Element("View")
    choices = ElementTree.SubElement(view, "Labels", name="label", toName="text")
    for label, colour in colours(labels).items():
        ElementTree.SubElement(choices, "Label", value=label, background=colour)
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def heat_row(result: Tagged, threshold: float = THRESHOLD) -> dict[str, Any]:
    """The text in parts that join to the original. A token that scores at all has its best label and score."""
    text, parts, at = result["text"], [], 0
    for token in result["tokens"]:
        label, score = max(token["scores"].items(), key=lambda each: each[1])
        if score > min(0.1, threshold):
            marked = score > threshold
            parts.append(
                {
                    "before": text[at : token["start"]],
                    "text": token["text"],
                    "label": label,
                    "score": score,
                    "marked": marked,
                }
            )
            at = token["end"]
    return {"scores": result["scores"], "parts": parts, "rest": text[at:]}
