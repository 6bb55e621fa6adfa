"""Marked spans as annotation tools export them, turned into gold tokens. Not every tool counts in characters."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.tagger.data.list_cells import UNTYPED, parse_list
from fewword.tagger.data.rows import LabelledRows
from fewword.text.spans import Tokenised

Place = tuple[int, int]


@dataclass
class Span:
    start: int
    end: int
    labels: list[str]
    own_text: str | None = None  # These are the marked words, where the export has them.


def _span(item: Any, where: str) -> Span:
    fields = item.get("value", item) if isinstance(item, dict) else item  # Label Studio's JSON has them in `value`.
    if isinstance(fields, dict):
        start = fields.get("start", fields.get("start_offset"))
        end = fields.get("end", fields.get("end_offset"))
        labels = fields.get("label") or fields.get("labels") or UNTYPED
        own_text = fields.get("text") if isinstance(fields.get("text"), str) else None
    elif isinstance(fields, list | tuple) and len(fields) >= 2:
        start, end, labels = [*fields, UNTYPED][:3]
        own_text = None
    else:
        raise InputError(f"{where}: {str(item)[:60]} is no span; a span has a start and an end.")
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end):
        raise InputError(f"{where}: {str(item)[:60]} is no span; it needs a start, and an end after that.")
    return Span(start, end, list(map(str, labels)) if isinstance(labels, list) else [str(labels)], own_text)


def _spans_of_cell(cell: str | None, where: str) -> list[Span]:
    """Objects with `start`, `end` and perhaps `label`; the same as lists; or the offset of every marked character."""
    items = parse_list(cell, where)
    if not all(isinstance(item, int) for item in items):
        return [_span(item, where) for item in items]
    spans: list[Span] = []
    for offset in sorted(set(items)):
        if spans and spans[-1].end == offset:
            spans[-1].end += 1
        else:
            spans.append(_span([offset, offset + 1], where))
    return spans


def _from_units(span: Span, text: str, encoding: str, unit_bytes: int) -> Place:
    """The span's place in characters, if its offsets count the units of this encoding."""
    encoded = text.encode(encoding, "replace")
    if span.end * unit_bytes > len(encoded):
        return span.start, span.end
    start = len(encoded[: span.start * unit_bytes].decode(encoding, "ignore"))
    end = len(encoded[: span.end * unit_bytes].decode(encoding, "ignore"))
    return start, end


def _readings(span: Span, text: str) -> Iterator[Place]:
    """The offsets as characters; as UTF-16 units, which is how a browser counts; and as bytes."""
    yield span.start, span.end
    yield _from_units(span, text, "utf-16-le", 2)
    yield _from_units(span, text, "utf-8", 1)


def _place_by_own_text(span: Span, own_text: str, text: str, where: str) -> Place:
    words = own_text.replace("\\n", " ").split()  # Label Studio writes a line break out as a backslash and an n.
    pattern = re.compile(r"(?:\s|\\n)+".join(map(re.escape, words)), re.IGNORECASE)
    for start, end in _readings(span, text):
        if end <= len(text) and pattern.fullmatch(text[start:end].strip()):
            return start, end
    places = [found.span() for found in pattern.finditer(text)]
    if not places:
        raise InputError(f"{where}: the span {own_text[:40]!r} is not in the text. Was the text edited since?")
    return min(places, key=lambda place: abs(place[0] - span.start))


def _place(span: Span, text: str, starts: np.ndarray, ends: np.ndarray, where: str) -> Place:
    """The span's own text decides. Without one, UTF-16 units do if they alone meet the edges of the tokens."""
    if span.own_text and span.own_text.strip():
        return _place_by_own_text(span, span.own_text, text, where)
    for start, end in ((span.start, span.end), _from_units(span, text, "utf-16-le", 2)):
        if start in starts and end in ends:
            return start, end
    if span.end > len(text):
        raise InputError(f"{where}: [{span.start}, {span.end}] is no span of this text of {len(text)} characters.")
    return span.start, span.end


def rows_from_spans(name: str, text: Tokenised, cells: pl.Series, lines: list[int], tally: Tally) -> LabelledRows:
    """A token is marked when a span overlaps it."""
    marked: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(text.start), bool))
    for row, cell in enumerate(cells):
        where = f"{name}, line {lines[row]}"
        tokens = np.arange(text.offsets[row], text.offsets[row + 1])
        for span in _spans_of_cell(cell, where):
            start, end = _place(span, text.texts[row], text.start[tokens], text.end[tokens], where)
            if (start, end) != (span.start, span.end):
                tally.repaired["spans whose offsets did not count characters"] += 1
            inside = tokens[(text.start[tokens] < end) & (text.end[tokens] > start)]
            for label in span.labels:
                marked[label][inside] = True
            if not len(inside):
                tally.dropped["spans that hold no token"] += 1
            elif text.start[inside[0]] < start or text.end[inside[-1]] > end:
                tally.repaired["spans widened to whole tokens"] += 1
    labels = sorted(marked)
    gold = np.array([marked[label] for label in labels], bool).reshape(len(labels), len(text.start)).T
    return LabelledRows.from_gold(name, text, labels, gold)
