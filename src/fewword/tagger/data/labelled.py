"""Labelled sentences from a user's tables and CoNLL files, and their split into training and held-out rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.labels import find_label_column, holds_labels, label_key, listed
from fewword.formats.opening import Source, sources
from fewword.formats.tables import find_column, numbered_table
from fewword.tagger.data.label_values import Marks, column_marks, tag_marks
from fewword.tagger.data.list_cells import UNTYPED, gold_columns, parse_list, parse_spans, text_columns, tokenise_rows
from fewword.tagger.settings import Columns
from fewword.text.spans import Tokenised
from fewword.text.store import chance, offsets_of, text_hashes

log = logging.getLogger(__name__)

GATE_SHARE = 0.1  # always held out, however the data grows
SMALL_TABLE = 2_000  # rows; twice the share is held out


@dataclass
class Labelled:
    name: str
    text: Tokenised
    labels: list[str]
    targets: np.ndarray  # (texts, labels)
    gold: np.ndarray | None = None  # (tokens, labels), where the file has them

    def __len__(self) -> int:
        return len(self.text)

    @classmethod
    def from_gold(cls, name: str, text: Tokenised, labels: list[str], gold: np.ndarray) -> Self:
        """A sentence has a label when any of its tokens does."""
        targets = np.zeros((len(text), len(labels)), bool)
        np.logical_or.at(targets, text.owners, gold)
        return cls(name, text, labels, targets, gold)

    def select(self, rows: np.ndarray) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        gold = None if self.gold is None else self.gold[self.text.tokens_of(rows)]
        return replace(self, text=self.text.select(rows), targets=self.targets[rows], gold=gold)

    def with_labels(self, labels: list[str]) -> Self:
        """The same rows under these labels. One that they lack is false throughout."""
        own = {label_key(label): at for at, label in enumerate(self.labels)}
        columns = [own.get(label_key(label), -1) for label in labels]
        targets, gold = (
            None if marks is None else np.pad(marks, ((0, 0), (0, 1)))[:, columns]
            for marks in (self.targets, self.gold)
        )
        assert targets is not None
        return replace(self, labels=labels, targets=targets, gold=gold)

    def draws(self) -> np.ndarray:
        """A number in [0, 1) that follows from each row's words: copies share it, and other rows do not change it."""
        return chance(text_hashes("".join(text.casefold().split()) for text in self.text.texts))

    def split(self) -> tuple[Self, Self]:
        """The training rows and the held-out rows."""
        held_out = self.draws() < GATE_SHARE * (2 if len(self) < SMALL_TABLE else 1)
        return self.select(~held_out), self.select(held_out)


def _gold_of_spans(name: str, text: Tokenised, cells: pl.Series, lines: list[int], tally: Tally) -> Marks:
    """A token is marked when a span overlaps it."""
    marked: dict[str, np.ndarray] = {}
    for row, cell in enumerate(cells):
        own = slice(*text.offsets[row : row + 2])
        for start, end, label in parse_spans(cell, len(text.texts[row]), f"{name}, line {lines[row]}"):
            inside = np.flatnonzero((text.start[own] < end) & (text.end[own] > start)) + own.start
            if label not in marked:
                marked[label] = np.zeros(len(text.start), bool)
            marked[label][inside] = True
            tally.dropped["spans that hold no token"] += not len(inside)
            if len(inside) and (text.start[inside[0]] < start or text.end[inside[-1]] > end):
                tally.repaired["spans widened to whole tokens"] += 1
    values = np.array([marked[label] for label in sorted(marked)], bool).reshape(len(marked), len(text.start)).T
    return Marks(sorted(marked), values, np.ones(len(values), bool))


def _gold_of_tags(name: str, text: Tokenised, cells: pl.Series, lines: list[int], positive: Sequence[str]) -> Marks:
    tags: list[str] = []
    for cell, line, length in zip(cells, lines, text.lengths, strict=True):
        if len(row := parse_list(cell, f"{name}, line {line}")) != length:
            raise InputError(f"{name}, line {line}: {len(row)} tags for {length} tokens.")
        tags += map(str, row)
    return tag_marks(name, tags, positive)


def _gold_under(labels: list[str], targets: np.ndarray, by_token: Labelled) -> np.ndarray | None:
    """Gold tokens under the sentences' labels. With one label, or with untyped spans, the names need not agree."""
    assert by_token.gold is not None
    if set(map(label_key, by_token.labels)) & set(map(label_key, labels)):
        return by_token.with_labels(labels).gold
    if len(labels) == 1 or by_token.labels == [UNTYPED]:
        return by_token.gold.any(axis=1, keepdims=True) & (targets[by_token.text.owners] | (len(labels) == 1))
    log.warning(
        "%s: its spans (%s) match none of its labels, and are not used.", by_token.name, listed(by_token.labels)
    )
    return None


def _from_table(
    name: str, frame: pl.DataFrame, lines: list[int], columns: Columns, pick: bool, tally: Tally
) -> Labelled:
    text_column, tokens = text_columns(name, frame, columns.text_column)
    spans, tags = gold_columns(frame, tokens)
    text = tokenise_rows(name, frame, lines, text_column, tokens, at_spaces=bool(tags))
    rest = frame.drop(filter(None, (text_column, tokens, spans, tags)))
    chosen = [find_column(name, frame.columns, column) for column in columns.label_columns]
    if not chosen and (not (spans or tags) or any(holds_labels(column) for column in rest)):
        chosen = [find_label_column(name, rest, columns.positive, bool(spans or tags))]
    chosen = [column for column in chosen if column not in (spans, tags)]
    by_token = None
    if spans or tags:
        gold = (
            _gold_of_spans(name, text, frame[spans], lines, tally)
            if spans
            else _gold_of_tags(name, text, frame[tags or ""], lines, [] if chosen else columns.positive)
        )
        by_token = Labelled.from_gold(name, text, gold.labels, gold.values)
        if not chosen:
            return by_token.with_labels(columns.positive) if spans and columns.positive else by_token
    log.info("%s: the text is in %r, and the labels in %s.", name, text_column or tokens, listed(chosen))
    marks = [column_marks(name, column, frame[column].to_list(), lines, columns.positive, pick) for column in chosen]
    labels = [label for each in marks for label in each.labels]
    if len(set(labels)) < len(labels):
        labels = [f"{column}: {label}" for column, each in zip(chosen, marks, strict=True) for label in each.labels]
    targets = np.hstack([each.values for each in marks])
    data = Labelled(name, text, labels, targets, _gold_under(labels, targets, by_token) if by_token else None)
    known = np.any([each.known for each in marks], axis=0)
    tally.dropped["rows with no label"] += int((~known).sum())
    tally.repaired["blank labels read as no"] += sum(int((known & ~each.known).sum()) for each in marks)
    return data.select(known)


def _from_conll(source: Source, positive: Sequence[str], tally: Tally) -> Labelled:
    sentences = list(read_conll(source, tally))
    if not sentences:
        raise InputError(f"{source.name}: empty; it has no tagged sentence.")
    text = Tokenised.of([" ".join(each.tokens) for each in sentences], [each.tokens for each in sentences])
    marks = tag_marks(source.name, [tag for each in sentences for tag in each.tags], positive)
    return Labelled.from_gold(source.name, text, marks.labels, marks.values)


def _joined(name: str, parts: list[Labelled]) -> Labelled:
    labels = list({label_key(label): label for part in parts for label in part.labels}.values())
    own = [set(map(label_key, part.labels)) for part in parts if part.labels]
    if any(not first & second for first, second in combinations(own, 2)):
        raise InputError(
            f"{name}: its files have different labels ({listed(labels)}), so one file's yes would be another's no. "
            "Give their label columns the same name."
        )
    parts, texts = [part.with_labels(labels) for part in parts], [part.text for part in parts]
    start, end, lengths = (
        np.concatenate([getattr(text, key) for text in texts]) for key in ("start", "end", "lengths")
    )
    words = pl.concat([text.words for text in texts])
    whole = Tokenised([each for text in texts for each in text.texts], words, start, end, offsets_of(lengths))
    gold = [part.gold for part in parts if part.gold is not None]
    targets = np.concatenate([part.targets for part in parts])
    return Labelled(name, whole, labels, targets, np.concatenate(gold) if len(gold) == len(parts) else None)


def read_labelled(path: Path, columns: Columns, pick: bool = True) -> Labelled:
    """A file, or a folder of them. Tables with the same columns are read as one. Rows with no text are dropped."""
    tally, parts, tables = Tally(), [], dict[frozenset[str], list[tuple[str, pl.DataFrame, list[int]]]]()
    for source in sources([path]):
        if is_conll(source):
            parts.append(_from_conll(source, columns.positive, tally))
        else:
            frame, lines = numbered_table(source, tally)
            tables.setdefault(frozenset(frame.columns), []).append((source.name, frame, lines))
    for alike in tables.values():
        names, frames, numbers = zip(*alike, strict=True)
        frame, lines = pl.concat(frames, how="diagonal"), [line for each in numbers for line in each]
        parts.append(_from_table(" or ".join(names), frame, lines, columns, pick, tally))
    if not parts:
        raise InputError(f"{path}: empty; there are no labelled sentences.")
    data = _joined(str(path), parts)
    tally.dropped["rows with no text"] += int((data.text.lengths == 0).sum())
    data = data.select(data.text.lengths > 0)
    if not len(data):
        raise InputError(f"{path}: no row has both a text and a label.")
    tally.kept["rows"] += len(data)
    log.info("Read the labelled sentences: %s.", tally)
    return data
