"""Label Studio's exports as plain tables of texts and spans. The full one nests them, and the flat ones do not."""

import json
from typing import Any

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.label_columns import holds_labels
from fewword.tagger.data.annotations import gold_columns, parse_list, text_columns


def is_export(frame: pl.DataFrame) -> bool:
    has_results = "annotations" in frame.columns or "predictions" in frame.columns
    return has_results and "data" in frame.columns and bool(frame["data"].fill_null("").str.starts_with('{"').all())


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def annotated_rows(name: str, frame: pl.DataFrame, lines: list[int], tally: Tally) -> tuple[pl.DataFrame, list[int]]:
    """Each task's text, with the spans of its newest annotation. A prediction is nobody's verdict, and is not read."""
    rows = {}
    for task, line in zip(frame.iter_rows(named=True), lines, strict=True):
        annotations = _objects(parse_list(task.get("annotations"), f"{name}, task {line}"))
        done = [each for each in annotations if not each.get("was_cancelled")]
        if not done:
            tally.dropped["tasks that are skipped or not annotated"] += 1
            continue
        tally.dropped["earlier annotations of a task"] += len(done) - 1
        newest = max(reversed(done), key=lambda each: str(each.get("updated_at", "")))
        spans = [item for item in _objects(newest.get("result")) if item.get("type", "labels") == "labels"]
        texts = {field: value for field, value in json.loads(task["data"]).items() if isinstance(value, str)}
        rows[line] = texts | {"spans": json.dumps(spans)}
    if not rows:
        raise InputError(f"{name}: none of its {len(frame):,} tasks is annotated.")
    table = pl.DataFrame(list(rows.values()), infer_schema_length=None)
    # A label that came with a task is older than its annotation.
    return table.drop(column.name for column in table if holds_labels(column)), list(rows)


def is_flat_export(frame: pl.DataFrame) -> bool:
    return "annotation_id" in frame.columns and gold_columns(frame, None)[0] is not None


def marks_of_flat_export(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    """A person has seen each of its rows. So one without spans is rightly unmarked, whatever was chosen for it."""
    text, tokens = text_columns(name, frame, None)
    spans, _ = gold_columns(frame, None)
    return frame.select(text or tokens, spans=spans)
