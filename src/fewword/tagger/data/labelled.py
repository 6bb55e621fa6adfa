"""Reading labelled sentences from a user's tables and CoNLL files."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.labels import find_label_column, holds_labels, label_key, listed
from fewword.formats.opening import Source, sources
from fewword.formats.tables import find_column, numbered_table
from fewword.tagger.data.label_values import labels_of_column, labels_of_tags
from fewword.tagger.data.list_cells import UNTYPED, gold_columns, parse_list, parse_spans, text_columns, tokenise_rows
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.settings import Columns
from fewword.text.spans import Tokenised
from fewword.text.store import offsets_of

log = logging.getLogger(__name__)


def _from_spans(name: str, text: Tokenised, cells: pl.Series, lines: list[int], tally: Tally) -> LabelledRows:
    """A token is marked when a span overlaps it."""
    marked: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(text.start), bool))
    for row, cell in enumerate(cells):
        tokens = np.arange(text.offsets[row], text.offsets[row + 1])
        for start, end, label in parse_spans(cell, len(text.texts[row]), f"{name}, line {lines[row]}"):
            inside = tokens[(text.start[tokens] < end) & (text.end[tokens] > start)]
            marked[label][inside] = True
            if not len(inside):
                tally.dropped["spans that hold no token"] += 1
            elif text.start[inside[0]] < start or text.end[inside[-1]] > end:
                tally.repaired["spans widened to whole tokens"] += 1
    labels = sorted(marked)
    gold = np.array([marked[label] for label in labels], bool).reshape(len(labels), len(text.start)).T
    return LabelledRows.from_gold(name, text, labels, gold)


def _from_tags(name: str, text: Tokenised, cells: pl.Series, lines: list[int], positive: Sequence[str]) -> LabelledRows:
    all_tags: list[str] = []
    for cell, line, length in zip(cells, lines, text.lengths, strict=True):
        tags = parse_list(cell, f"{name}, line {line}")
        if len(tags) != length:
            raise InputError(f"{name}, line {line}: {len(tags)} tags for {length} tokens.")
        all_tags += map(str, tags)
    return LabelledRows.from_gold(name, text, *labels_of_tags(name, all_tags, positive))


def _gold_under(labels: list[str], targets: np.ndarray, by_token: LabelledRows) -> np.ndarray | None:
    """Put gold tokens under the sentences' labels. With one label, or with untyped spans, the names need not agree."""
    assert by_token.gold is not None
    if set(map(label_key, by_token.labels)) & set(map(label_key, labels)):
        return by_token.with_labels(labels).gold
    marked = by_token.gold.sum(axis=1, keepdims=True) > 0
    if len(labels) == 1:
        return marked
    if by_token.labels == [UNTYPED]:
        return marked & targets[by_token.text.owners]
    spans = listed(by_token.labels)
    log.warning("%s: its spans (%s) match none of its labels, and are not used.", by_token.name, spans)
    return None


def _from_table(
    name: str, frame: pl.DataFrame, lines: list[int], columns: Columns, need_positive: bool, tally: Tally
) -> LabelledRows:
    text_column, tokens_column = text_columns(name, frame, columns.text_column)
    spans_column, tags_column = gold_columns(frame, tokens_column)
    has_gold = bool(spans_column or tags_column)
    text = tokenise_rows(name, frame, lines, text_column, tokens_column, at_spaces=bool(tags_column))

    others = frame.drop(filter(None, (text_column, tokens_column, spans_column, tags_column)))
    chosen = [find_column(name, frame.columns, column) for column in columns.label_columns]
    if not chosen and (not has_gold or any(map(holds_labels, others))):
        chosen = [find_label_column(name, others, columns.positive, has_gold)]
    chosen = [column for column in chosen if column not in (spans_column, tags_column)]

    by_token = None
    if spans_column:
        by_token = _from_spans(name, text, frame[spans_column], lines, tally)
    elif tags_column:
        by_token = _from_tags(name, text, frame[tags_column], lines, [] if chosen else columns.positive)
    if by_token is not None and not chosen:
        return by_token.with_labels(columns.positive) if spans_column and columns.positive else by_token

    log.info("%s: the text is in %r, and the labels in %s.", name, text_column or tokens_column, listed(chosen))
    found = [labels_of_column(name, frame[column], lines, columns.positive, need_positive) for column in chosen]
    labels = [label for each in found for label in each.labels]
    if len(set(labels)) < len(labels):
        labels = [f"{column}: {label}" for column, each in zip(chosen, found, strict=True) for label in each.labels]
    targets = np.hstack([each.values for each in found])
    gold = _gold_under(labels, targets, by_token) if by_token else None
    known = np.any([each.known for each in found], axis=0)
    tally.dropped["rows with no label"] += int((~known).sum())
    tally.repaired["blank labels read as no"] += sum(int((known & ~each.known).sum()) for each in found)
    return LabelledRows(name, text, labels, targets, gold).select(known)


def _from_conll(source: Source, positive: Sequence[str], tally: Tally) -> LabelledRows:
    sentences = list(read_conll(source, tally))
    if not sentences:
        raise InputError(f"{source.name}: empty; it has no tagged sentence.")
    text = Tokenised.of([" ".join(each.tokens) for each in sentences], [each.tokens for each in sentences])
    tags = [tag for each in sentences for tag in each.tags]
    return LabelledRows.from_gold(source.name, text, *labels_of_tags(source.name, tags, positive))


def _joined(name: str, parts: list[LabelledRows]) -> LabelledRows:
    labels = list({label_key(label): label for part in parts for label in part.labels}.values())
    labels_by_part = [set(map(label_key, part.labels)) for part in parts if part.labels]
    if any(first.isdisjoint(second) for first, second in combinations(labels_by_part, 2)):
        raise InputError(
            f"{name}: its files have different labels ({listed(labels)}), so one file's yes would be another's no. "
            "Give their label columns the same name."
        )
    parts = [part.with_labels(labels) for part in parts]
    text = Tokenised(
        texts=[each for part in parts for each in part.text.texts],
        words=pl.concat([part.text.words for part in parts]),
        start=np.concatenate([part.text.start for part in parts]),
        end=np.concatenate([part.text.end for part in parts]),
        offsets=offsets_of(np.concatenate([part.text.lengths for part in parts])),
    )
    gold = [part.gold for part in parts if part.gold is not None]
    targets = np.concatenate([part.targets for part in parts])
    return LabelledRows(name, text, labels, targets, np.concatenate(gold) if len(gold) == len(parts) else None)


def read_labelled(path: Path, columns: Columns, need_positive: bool = True) -> LabelledRows:
    """Read a file, or a folder of them. Tables with the same columns are read as one. Rows with no text are dropped."""
    tally = Tally()
    parts = []
    tables_by_columns = defaultdict(list)
    for source in sources([path], columns.encoding):
        if is_conll(source):
            parts.append(_from_conll(source, columns.positive, tally))
        else:
            frame, lines = numbered_table(source, tally)
            tables_by_columns[frozenset(frame.columns)].append((source.name, frame, lines))
    for tables in tables_by_columns.values():
        names, frames, lines_by_table = zip(*tables, strict=True)
        frame = pl.concat(frames, how="diagonal")
        parts.append(_from_table(" or ".join(names), frame, [*chain(*lines_by_table)], columns, need_positive, tally))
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
