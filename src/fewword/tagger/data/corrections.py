"""Corrections, which are rows whose words a person has marked: reading them, and the review page's file of them."""

import json
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xxhash
from filelock import FileLock

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_write
from fewword.formats.input_files import open_source, sources
from fewword.formats.jsonl import json_line, read_records
from fewword.formats.label_columns import label_key, listed
from fewword.tagger.data.label_values import NO_LABEL
from fewword.tagger.data.labelled import joined, read_sources
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.settings import Columns
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2  # A workspace keeps this share of its corrections for the gate.

EXPECTED = {"spans": "`spans`, each with a `label` and a `start` and `end` in the text", "label": "`label`"}

Record = dict[str, Any]
Span = dict[str, Any]


def _under_model_labels(rows: LabelledRows, labels: list[str], tally: Tally) -> LabelledRows:
    """A model's only label takes every span, unless some carry its name. Spans of other labels are counted."""
    assert rows.gold is not None
    is_wanted = np.isin(list(map(label_key, rows.labels)), list(map(label_key, labels)))
    if is_wanted.any() or not rows.gold.any():
        tally.dropped["marked words of labels that the model lacks"] += int(rows.gold[:, ~is_wanted].sum())
        return rows.with_labels(labels)
    if len(labels) > 1:
        raise InputError(f"{rows.name}: its labels are {listed(rows.labels)}, and the model's {listed(labels)}.")
    marking = [label for label, column in zip(rows.labels, rows.gold.T, strict=True) if column.any()]
    log.info("%s: taking the words marked %s for %r.", rows.name, listed(marking), labels[0])
    merged = LabelledRows.from_gold(rows.name, rows.text, labels, rows.gold.sum(axis=1, keepdims=True) > 0)
    return replace(merged, has_gold=rows.has_gold)


def read_corrections(
    paths: Iterable[Path], labels: list[str], tokeniser: Tokeniser, encoding: str | None = None
) -> LabelledRows | None:
    """The marked rows under the model's labels, or None if there is none. Of a text's copies, the last one counts."""
    tally = Tally()
    parts = []
    for source in sources(list(paths), encoding):
        if not source.head.strip():  # The review page leaves it so when its last correction is undone.
            log.warning("%s: empty; it holds no corrections.", source.name)
            continue
        rows = read_sources(
            source.name, [source], Columns(), tokeniser, need_positive=False, tally=tally, marks_only=True
        )
        if rows.gold is None:
            raise InputError(f"{source.name}: has no marked words. Corrections need `spans`, or a tag for each token.")
        tally.dropped["rows that nobody has marked"] += int((~rows.has_gold).sum())
        parts.append(_under_model_labels(rows, labels, tally).select(rows.has_gold))
    if not sum(map(len, parts)):
        return None
    every = joined(", ".join(part.name for part in parts), parts)
    last_copies = sorted({text: row for row, text in enumerate(every.text.texts)}.values())
    tally.dropped["rows that a later one replaces"] += len(every) - len(last_copies)
    tally.kept["rows"] = len(last_copies)
    log.info("Read the corrections: %s.", tally)
    rows = every.select(np.array(last_copies))
    assert rows.gold is not None
    return LabelledRows.from_gold(rows.name, rows.text, labels, rows.gold)  # The marks decide a row's labels.


class Outdated(Exception):
    """The row was changed elsewhere since it was shown."""


def _is_span(span: Any, text: str) -> bool:
    if not isinstance(span, dict) or not isinstance(span.get("label"), str):
        return False
    start = span.get("start")
    end = span.get("end")
    return isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(text)


def _is_correction(record: Record, field: str) -> bool:
    if not isinstance(record.get("text"), str):
        return False
    if field == "label":
        return isinstance(record.get("label"), str)
    return isinstance(record.get("spans"), list) and all(_is_span(span, record["text"]) for span in record["spans"])


def _flush_folder(folder: Path) -> None:
    """A file's new name reaches the disk only when its folder does."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class CorrectionStore:
    """Rows are known by their text. Several processes may share the file."""

    def __init__(self, path: Path, labels: list[str], field: Literal["spans", "label"] = "spans") -> None:
        """`field` holds what a person decided: the marked words, or the row's one class."""
        self._field = field
        if path.suffix.lower() not in (".jsonl", ".ndjson"):
            raise InputError(f"{path}: the page keeps its corrections as JSON Lines. Name a .jsonl file.")
        self.path = path.resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._label_keys = set(map(label_key, labels))
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self._seen: tuple[int, int, int] | None = None
        self._records: dict[str, Record] = {}
        records = self.records().values()
        parts = records if field == "label" else (span for record in records for span in record["spans"])
        found = {part["label"] for part in parts} - {NO_LABEL}
        if found and not any(label_key(label) in self._label_keys for label in found):
            raise InputError(f"{path}: its labels are {listed(sorted(found))}, and the model's {listed(labels)}.")

    def _state(self) -> tuple[int, int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> dict[str, Record]:
        records = {}
        with open_source(self.path, "utf-8") as source:
            for line, record in read_records(source, Tally()):
                if not _is_correction(record, self._field):
                    raise InputError(
                        f"{self.path}, line {line}: expected `text` and {EXPECTED[self._field]}. "
                        "Mend the line, or name another file."
                    )
                records[record["text"]] = record
        return records

    def records(self) -> dict[str, Record]:
        """As they are on the disk now."""
        with self._lock:
            state = self._state()
            if state != self._seen:
                self._records = self._read() if state else {}
                self._seen = state
            return self._records

    def revision(self, text: str, record: Record | None) -> str:
        return xxhash.xxh64_hexdigest(json.dumps([text, record and record[self._field]]).encode())

    def _write(self, records: dict[str, Record]) -> None:
        with atomic_write(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"{json_line(record)}\n" for record in records.values())
            file.flush()
            os.fsync(file.fileno())
        _flush_folder(self.path.parent)
        self._records = records
        self._seen = self._state()

    def change(self, text: str, decided: list[Span] | str | None, revision: str) -> None:
        """Set a row's spans or class, or with None forget the row. Its other fields and other labels' spans stay."""
        with self._lock:
            records = dict(self.records())
            if revision != self.revision(text, records.get(text)):
                raise Outdated
            old = records.get(text, {"text": text})
            if decided is None:
                records.pop(text, None)
            elif isinstance(decided, str):
                records[text] = old | {"label": decided}
            else:
                of_others = [span for span in old.get("spans", []) if label_key(span["label"]) not in self._label_keys]
                records[text] = old | {"spans": sorted([*decided, *of_others], key=lambda span: span["start"])}
            self._write(records)
