"""A tagged file in other tools' terms: JSON Lines, a sheet, CoNLL, Label Studio, and the pieces of a heat map."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats import write_sheets
from fewword.formats.atomic_output import atomic_write, check_output
from fewword.formats.input_files import Source, open_source
from fewword.formats.jsonl import json_line
from fewword.formats.tables import LINE
from fewword.formats.write_sheets import Highlights
from fewword.tagger import label_studio
from fewword.tagger.api import Tagger
from fewword.tagger.data.unlabelled import read_rows
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.spans import Tagged, shown_spans
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)

COLOURS = ("#f5a623", "#3fa7f0", "#4cc38a", "#f0679e", "#a585f2", "#c9b400", "#2fc4c4", "#f2725a")
INKS = ("B45309", "0369A1", "15803D", "BE185D", "6D28D9", "7A6F00", "0F766E", "C2410C")  # the same, darker, for text
CONFIDENCE = "confidence"
FAINTEST = 0.1  # a heat map gives no colour to a token that scores less


@dataclass
class TaggedFile:
    """A file whose texts are read and tagged a batch at a time, while they are written out."""

    tagger: Tagger
    path: Path
    reading: IngestSettings
    threshold: float
    tally: Tally = field(default_factory=Tally)
    source: Source = field(init=False)  # Once the file has been read, this says how it was saved.

    def batches(self) -> Iterator[tuple[pl.DataFrame, Iterator[Tagged]]]:
        """Yield the user's own cells, and a result for each of their rows."""
        with open_source(self.path, self.reading.encoding, self.reading.sheet) as self.source:
            for cells, text in read_rows(self.source, self.reading.text_column, self.tagger.tokeniser, self.tally):
                self.tally.kept["texts"] += len(text)
                self.tally.kept["texts that are blank"] += int((text.lengths == 0).sum())
                yield cells, self.tagger.tagged(text, self.threshold)
        if not self.tally.kept["texts"]:
            raise InputError(f"{self.path}: empty; there is no text to tag.")

    def results(self) -> Iterator[Tagged]:
        for _, results in self.batches():
            yield from results

    def __iter__(self) -> Iterator[Tagged]:
        """Each result with its row's own `cells`."""
        for cells, results in self.batches():
            for row, result in zip(cells.drop(LINE).iter_rows(named=True), results, strict=True):
                yield result | {"cells": row}


def write_text(parts: Iterable[str], out: Path | None) -> None:
    """Write to the file `out`, or to standard output if there is none."""
    if out is None:
        sys.stdout.writelines(parts)
    else:
        with atomic_write(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(parts)


def colours(labels: list[str]) -> dict[str, str]:
    return dict(zip(labels, cycle(COLOURS)))


def _words_of(span: dict[str, Any], result: Tagged) -> str:
    return result["text"][span["start"] : span["end"]]


def write_jsonl(tagged: TaggedFile, out: Path | None) -> None:
    write_text((f"{json_line(result)}\n" for result in tagged.results()), out)


def sheet_cells(result: Tagged) -> dict[str, float | str | None]:
    """For each label, give the text's score and its highlighted words. A class needs only four cells."""
    if "label" in result:
        confidence = None if result["confidence"] is None else round(result["confidence"], 3)
        shown = " | ".join(_words_of(span, result) for span in result["spans"])
        return {
            "label": result["label"] or "",
            CONFIDENCE: confidence,
            "runner-up": result["runner_up"] or "",
            "words": shown,
        }
    cells: dict[str, float | str | None] = {}
    for label, score in result["scores"].items():
        words = [_words_of(span, result) for span in result["spans"] if span["label"] == label]
        cells[f"{label} score"] = None if score is None else round(score, 3)
        cells[f"{label} words"] = " | ".join(words)
    return cells


def highlights_of(result: Tagged) -> Highlights:
    inks = {result["label"]: INKS[0]} if "label" in result else dict(zip(result["scores"], cycle(INKS)))
    return Highlights(result["text"], [(span["start"], span["end"], inks[span["label"]]) for span in result["spans"]])


def _sheet_parts(tagged: TaggedFile) -> tuple[pl.DataFrame, pl.DataFrame, list[Highlights]]:
    """The user's own columns, the added ones, and each row's highlights."""
    own = []
    added = []
    highlights: list[Highlights] = []
    for cells, results in tagged.batches():
        shown = [result | {"spans": shown_spans(result)} for result in results]
        own.append(cells)
        added.append(pl.DataFrame(list(map(sheet_cells, shown))))
        highlights += map(highlights_of, shown)
    return pl.concat(own, how="diagonal"), pl.concat(added), highlights


def write_csv(tagged: TaggedFile, out: Path | None) -> None:
    own, added, _ = _sheet_parts(tagged)
    tabs = out is not None and out.suffix == ".tsv"
    write_text([write_sheets.csv_text(tagged.source, own, added, tabs, tagged.tally)], out)


def write_xlsx(tagged: TaggedFile, out: Path | None) -> None:
    assert out is not None
    own, added, highlights = _sheet_parts(tagged)
    with atomic_write(out) as draft:
        write_sheets.write_workbook(tagged.source, own, added, draft, tagged.tally, highlights)


def _lone_words(spans: list[dict[str, Any]], threshold: float) -> dict[int, str]:
    """By where it starts, the label of each word that is shown only because it is its text's strongest."""
    return {span["start"]: span["label"] for span in spans if span["score"] <= threshold}


def _mark_of(token: dict[str, Any], lone_words: dict[int, str], threshold: float) -> tuple[str, bool]:
    """The token's label, and whether it is marked with it."""
    label = max(token["scores"], key=token["scores"].get)
    if token["scores"][label] > threshold:
        return label, True
    return lone_words.get(token["start"], label), token["start"] in lone_words


def _conll_lines(tagged: TaggedFile) -> Iterator[str]:
    """Each line has a token and its BIO tag. Of several labels, a token gets the one with the highest score."""
    for result in tagged.results():
        tag = "O"
        lone_words = _lone_words(result["spans"], tagged.threshold)
        for token in result["tokens"]:
            label, is_marked = _mark_of(token, lone_words, tagged.threshold)
            name = "_".join(label.split())
            prefix = "I" if tag in (f"B-{name}", f"I-{name}") else "B"
            tag = f"{prefix}-{name}" if is_marked else "O"
            yield f"{'_'.join(token['text'].split()) or '_'}\t{tag}\n"
        if result["tokens"]:
            yield "\n"


def write_conll(tagged: TaggedFile, out: Path | None) -> None:
    write_text(_conll_lines(tagged), out)


def _label_studio_task(result: Tagged) -> dict[str, Any]:
    project = label_studio.Project.of_labels(list(result["scores"]), "label" in result)
    return {"data": {"text": result["text"]}, "predictions": [project.prediction(result, "fewword")]}


def _label_studio_config(labels: list[str], has_classes: bool) -> str:
    view = ElementTree.Element("View")
    choices = ElementTree.SubElement(view, "Labels", name="label", toName="text")
    for label, colour in colours(labels).items():
        ElementTree.SubElement(choices, "Label", value=label, background=colour)
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    if has_classes:
        choices = ElementTree.SubElement(view, "Choices", name="class", toName="text")
        for label in labels:
            ElementTree.SubElement(choices, "Choice", value=label)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def write_label_studio(tagged: TaggedFile, out: Path | None) -> None:
    """Write the tasks. Their labelling configuration goes in a file beside them, or else to the log."""
    config = _label_studio_config(tagged.tagger.labels, tagged.tagger.has_classes)
    config_path = out.with_name(f"{out.stem}.config.xml") if out else None
    if config_path:
        check_output(config_path, [tagged.path])
    tasks = [_label_studio_task(result) for result in tagged.results()]
    write_text([json.dumps(tasks, ensure_ascii=False, indent=1), "\n"], out)
    if config_path:
        write_text([config], config_path)
    log.info("The labelling configuration is %s", config_path or f"this:\n{config}")


WRITERS = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "xlsx": write_xlsx,
    "conll": write_conll,
    "label-studio": write_label_studio,
}


def _with_one_score(result: Tagged) -> Tagged:
    """A row with a class, as if its confidence were the score of the only label."""
    return {
        "text": result["text"],
        "scores": {CONFIDENCE: result["confidence"]},
        "tokens": [token | {"scores": {CONFIDENCE: max(token["scores"].values())}} for token in result["tokens"]],
        "spans": [span | {"label": CONFIDENCE} for span in result["spans"]],
        "class": {"label": result["label"], "runner_up": result["runner_up"]},
        "cells": result.get("cells", {}),
    }


def heat_row(result: Tagged, language: str, threshold: float = THRESHOLD) -> dict[str, Any]:
    """Cut the text into parts that join to the original. A token that scores at all has its best label and score.

    With several labels, `by_label` has its score for each, and whether it is marked with it.
    """
    if "label" in result:
        result = _with_one_score(result)
    parts = []
    shown_up_to = 0
    spans = shown_spans(result)
    lone_words = _lone_words(spans, threshold)
    span_starts = {(span["start"], span["label"]) for span in spans}
    for token in result["tokens"]:
        label, marked = _mark_of(token, lone_words, threshold)
        scores = token["scores"]
        if marked or scores[label] > FAINTEST:
            before = result["text"][shown_up_to : token["start"]]
            part = {"before": before, "text": token["text"], "label": label, "score": scores[label], "marked": marked}
            if len(scores) > 1:
                part["by_label"] = [
                    [round(score, 2), int(score > threshold or (token["start"], name) in span_starts)]
                    for name, score in scores.items()
                ]
            parts.append(part)
            shown_up_to = token["end"]
    cells = {name: cell for name, cell in result.get("cells", {}).items() if cell not in (None, "", result["text"])}
    rest = result["text"][shown_up_to:]
    row = {"scores": result["scores"], "cells": cells, "parts": parts, "rest": rest, "language": language}
    return row | {"class": result.get("class")}
