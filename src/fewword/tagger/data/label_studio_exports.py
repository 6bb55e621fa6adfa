"""Label Studio's exports as plain tables of texts and spans. The full one nests them, and the flat ones do not."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.label_columns import BLANK, YES, holds_labels, label_key
from fewword.formats.tables import LINE, plain_name
from fewword.tagger.data.annotations import fits_text, parse_list, studio_span_columns, text_columns

Record = dict[str, Any]
_OWN_COLUMNS = {plain_name(name): name for name in ("id", "annotation_id", "created_at", "updated_at", "was_cancelled")}


class Task(NamedTuple):
    line: int
    fields: Record
    spans: dict[str, list[Record]]  # of its newest annotation, by the project's name for their text or their control


def is_export(frame: pl.DataFrame) -> bool:
    has_results = "annotations" in frame.columns or "predictions" in frame.columns
    return has_results and "data" in frame.columns and bool(frame["data"].fill_null("").str.starts_with('{"').all())


def _objects(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _recency(annotation: Record) -> tuple[str, int]:
    """When it was last changed, and then its number, which Label Studio counts up."""
    changed = str(annotation.get("updated_at") or annotation.get("created_at") or "")
    with suppress(ValueError):
        changed = datetime.fromisoformat(changed).astimezone(UTC).isoformat(timespec="microseconds")
    is_sortable = re.match(r"\d{4}-", changed)  # A spreadsheet may have rewritten it with the day first.
    number = label_key(str(annotation.get("annotation_id", annotation.get("id"))))
    return changed if is_sortable else "", int(number) if number.isdecimal() else 0


def _newest(annotations: list[Record], tally: Tally) -> Record | None:
    done = [each for each in annotations if label_key(str(each.get("was_cancelled"))) not in YES]
    if not done:
        tally.dropped["tasks that are skipped or not annotated"] += 1
        return None
    tally.dropped["earlier annotations of a task"] += len(done) - 1
    return max(reversed(done), key=_recency)


def _marked_fields(name: str, tasks: list[Task]) -> dict[str, str]:
    """For each name that spans come under, the field that they mark.

    An export does not say which field a project shows under a name. So it is the field that most of the spans fit,
    and of equals the one with that name, or else `text`.
    """
    fitting: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        where = f"{name}, line {task.line}"
        for target, spans in task.spans.items():
            for field, text in task.fields.items():
                fitting[target][field] += sum(fits_text(span, text or "", where) for span in spans)
    marked = {}
    for target, counts in fitting.items():
        field = max(counts, key=lambda field: (counts[field], field == target, field == "text"))
        marked[target] = field if counts[field] or field == target else ""
    return marked


def _table(name: str, tasks: list[Task], spans_column: str) -> tuple[pl.DataFrame, list[int]]:
    """A row for each task and marked field, with that field as its `text`."""
    if not tasks:
        raise InputError(f"{name}: none of its tasks is annotated.")
    marked = _marked_fields(name, tasks)
    rows = []
    lines = []
    for task in tasks:
        for field in sorted(set(marked.values())) or [""]:
            spans = [span for target, own in task.spans.items() if marked[target] == field for span in own]
            text = (
                {"text": task.fields.get(field)} if field else {}
            )  # Without a field, the text column is searched for.
            rows.append(task.fields | text | {spans_column: json.dumps(spans)})
            lines.append(task.line)
    return pl.DataFrame(rows, infer_schema_length=None).cast(pl.String), lines


def annotated_rows(name: str, frame: pl.DataFrame, lines: list[int], tally: Tally) -> tuple[pl.DataFrame, list[int]]:
    """Each task's text, with the spans of its newest annotation. A prediction is nobody's verdict, and is not read."""
    tasks = []
    for task, line in zip(frame.iter_rows(named=True), lines, strict=True):
        newest = _newest(_objects(parse_list(task.get("annotations"), f"{name}, task {line}")), tally)
        if newest is None:
            continue
        spans = defaultdict(list)
        for item in _objects(newest.get("result")):
            if item.get("type", "labels") == "labels":
                spans[str(item.get("to_name"))].append(item)
        texts = {field: value for field, value in json.loads(task["data"]).items() if isinstance(value, str)}
        tasks.append(Task(line, texts, spans))
    table, lines = _table(name, tasks, "spans")
    # A label that came with a task is older than its annotation.
    return table.drop(column.name for column in table if holds_labels(column)), lines


def flat_rows(
    name: str, frame: pl.DataFrame, lines: list[int], tally: Tally, marks_only: bool
) -> tuple[pl.DataFrame, list[int]]:
    """The same from a flat export, which has a row for each annotation and one for each task that has none.

    With `marks_only`, a row without spans counts as rightly unmarked, whatever else was chosen for it.
    """
    respelt = {column: _OWN_COLUMNS.get(plain_name(column), column) for column in frame.columns}
    frame = frame.rename({column: own for column, own in respelt.items() if own not in frame.columns})
    controls = studio_span_columns(frame)
    rows_by_task: dict[str | int, list[Record]] = defaultdict(list)
    for row, line in zip(frame.iter_rows(named=True), lines, strict=True):
        rows_by_task[row.get("id") or line].append(row | {LINE: line})
    tasks = []
    for rows in rows_by_task.values():
        newest = _newest([row for row in rows if label_key(row["annotation_id"] or "") not in BLANK], tally)
        if newest is None:
            continue
        line = newest.pop(LINE)
        spans = {control: parse_list(newest.pop(control), f"{name}, line {line}") for control in controls}
        tasks.append(Task(line, newest, spans))
    table, lines = _table(name, tasks, controls[0])
    if marks_only:
        text, tokens = text_columns(name, table, None)
        return table.select(text or tokens, spans=controls[0]), lines
    return table.with_columns(pl.col(controls[0]).replace("[]", None)), lines
