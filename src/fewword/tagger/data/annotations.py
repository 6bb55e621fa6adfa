"""Cells that hold a text's own tokens, their tags or its spans, turned into a gold label for each token."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.csv_files import TEXT_NAMES
from fewword.formats.label_columns import label_key, label_names
from fewword.formats.tables import plain_name, text_column_first
from fewword.tagger.data.rows import LabelledRows
from fewword.text.token_offsets import Tokenised, places_in
from fewword.text.tokeniser import Tokeniser

UNTYPED = "span"  # the label of spans and tags that name none
_NESTED = r"^\s*\[\s*[\[({]"  # a list of lists or of objects
_WITH_OFFSETS = r"""(?s)^\s*\[\s*(\{.*["']start(_offset)?["']\s*:|[\[(]\s*[\d.]+\s*,)"""

Place = tuple[int, int]


def parse_list(cell: str | None, where: str) -> list[Any]:
    """Read a list that is written in JSON, or as Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError):
            value = parse((cell or "[]").strip())
            if isinstance(value, list):
                return value
    raise InputError(f"{where}: expected a list in square brackets, found {str(cell)[:40]!r}.")


def _list_column(frame: pl.DataFrame, names: Iterable[str], opening: str = r"^\s*\[") -> str | None:
    """The first column with one of these names whose cells are lists, or lists that open in this way."""
    named = (column for name in names for column in frame.columns if plain_name(column) == name)
    return next((column for column in named if frame[column].str.contains(opening).any()), None)


def check_tokens(text: str | None, tokens: Any, where: str) -> tuple[str, list[str]]:
    """Tokens that came without their text are joined by spaces."""
    tokens = [token.get("text") if isinstance(token, dict) else token for token in tokens]
    if not all(isinstance(token, str) for token in tokens):
        raise InputError(f"{where}: the tokens must be a list of strings, found {str(tokens)[:60]}.")
    if text and places_in(text, tokens) is None:
        raise InputError(f"{where}: the text does not hold these tokens in this order. Give only one of the two.")
    return text or " ".join(tokens), list(tokens)


def text_columns(name: str, frame: pl.DataFrame, wanted: str | None) -> tuple[str | None, str | None]:
    """The column of text and the column of tokens. One of the two may be missing."""
    tokens = _list_column(frame, ("tokens", "words"))
    if tokens and not wanted:
        return next((column for column in frame.columns if plain_name(column) in TEXT_NAMES), None), tokens
    lists = [column for column in frame.columns if frame[column].str.contains(r"^\s*\[.*\]\s*$").mean() == 1]
    text = text_column_first(name, frame if wanted or len(lists) == frame.width else frame.drop(lists), wanted)
    return (None, tokens) if text == tokens else (text, None)


def studio_span_columns(frame: pl.DataFrame) -> list[str]:
    """Label Studio's flat exports call each column of spans as the project calls its control."""
    if "annotationid" not in map(plain_name, frame.columns):
        return []
    return [column.name for column in frame if column.str.contains(_WITH_OFFSETS).any()]


def gold_columns(frame: pl.DataFrame, tokens: str | None) -> tuple[str | None, str | None]:
    """The column of spans and the column of token tags. Lists called `labels` or `tags` are told by their shape."""
    either = ("tags", "labels", "label", "entities")
    nested = _list_column(frame, either, _NESTED)
    spans = _list_column(frame, ["spans"]) or nested or _list_column(frame, ["annotations"], _WITH_OFFSETS)
    tags = _list_column(frame, ("nertags", "labelseq", "tokenlabels"))
    unclear = _list_column(frame, either)
    if unclear and unclear != nested and tokens:
        sample = frame[tokens, unclear].head(50).rows()
        as_long = sum(len(parse_list(words, unclear)) == len(parse_list(items, unclear)) for words, items in sample)
        if as_long > len(sample) / 2:
            tags = tags or unclear
    return spans or (None if tags else next(iter(studio_span_columns(frame)), None)), tags


def tokenise_rows(
    name: str,
    frame: pl.DataFrame,
    lines: Sequence[int],
    text: str | None,
    tokens: str | None,
    tokeniser: Tokeniser,
    at_spaces: bool = False,
) -> Tokenised:
    texts = frame[text].fill_null("").to_list() if text else [""] * len(frame)
    given: list[list[str] | None] = [each.split() if at_spaces else None for each in texts]
    for row, cell in enumerate(frame[tokens] if tokens else []):
        if cell:
            where = f"{name}, line {lines[row]}"
            texts[row], given[row] = check_tokens(texts[row], parse_list(cell, where), where)
    return Tokenised.of(texts, given, tokeniser)


@dataclass
class Span:
    start: int
    end: int
    labels: list[str]
    own_text: str | None = None  # These are the marked words, where the export has them.


def _offset(value: Any) -> int | None:
    """A whole number, which may have been saved as `7.0` or as text."""
    digits = label_key(str(value))
    return int(digits) if digits.isdecimal() else None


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
    start = _offset(start)
    end = _offset(end)
    if start is None or end is None or start >= end:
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


def _own_words(own_text: str) -> re.Pattern[str]:
    words = own_text.replace("\\n", " ").split()  # Label Studio writes a line break out as a backslash and an n.
    return re.compile(r"(?:\s|\\n)+".join(map(re.escape, words)), re.IGNORECASE)


def _confirmed_place(span: Span, text: str) -> Place | None:
    """The reading of the span's offsets at which the text has the span's own words, if there is one."""
    pattern = _own_words(span.own_text or "")
    for start, end in _readings(span, text):
        if end <= len(text) and pattern.fullmatch(text[start:end].strip()):
            return start, end
    return None


def fits_text(item: Any, text: str, where: str) -> bool:
    """Whether the text has this span's own words at its offsets."""
    span = _span(item, where)
    return bool(span.own_text) and _confirmed_place(span, text) is not None


def _place_by_own_text(span: Span, own_text: str, text: str, where: str) -> Place:
    if place := _confirmed_place(span, text):
        return place
    places = [found.span() for found in _own_words(own_text).finditer(text)]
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
    spellings = []
    for row, cell in enumerate(cells):
        where = f"{name}, line {lines[row]}"
        tokens = np.arange(text.offsets[row], text.offsets[row + 1])
        for span in _spans_of_cell(cell, where):
            start, end = _place(span, text.texts[row], text.start[tokens], text.end[tokens], where)
            if (start, end) != (span.start, span.end):
                tally.repaired["spans whose offsets did not count characters"] += 1
            inside = tokens[(text.start[tokens] < end) & (text.end[tokens] > start)]
            spellings += span.labels
            for label in span.labels:
                marked[label_key(label)][inside] = True
            if not len(inside):
                tally.dropped["spans that hold no token"] += 1
            elif text.start[inside[0]] < start or text.end[inside[-1]] > end:
                tally.repaired["spans widened to whole tokens"] += 1
    labels = sorted(label_names(spellings).values())
    gold = np.array([marked[label_key(label)] for label in labels], bool).reshape(len(labels), len(text.start)).T
    return LabelledRows.from_gold(name, text, labels, gold)
