"""Reading labelled sentences from a user's tables and CoNLL files."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.conll import is_conll, read_conll
from fewword.formats.input_files import Source, sources
from fewword.formats.label_columns import (
    LABEL_NAMES,
    MOST_LABELS,
    find_label_column,
    holds_label,
    holds_labels,
    label_key,
    listed,
)
from fewword.formats.tables import find_column, numbered_table, plain_name
from fewword.tagger.data.annotations import (
    UNTYPED,
    gold_columns,
    parse_list,
    rows_from_spans,
    studio_span_columns,
    text_columns,
    tokenise_rows,
)
from fewword.tagger.data.label_studio_exports import annotated_rows, flat_rows, is_export
from fewword.tagger.data.label_values import labels_of_column, labels_of_tags
from fewword.tagger.data.rows import FEWEST, LabelledRows
from fewword.tagger.settings import Columns
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser

log = logging.getLogger(__name__)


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


def _disagrees(column: pl.Series, by_token: LabelledRows) -> bool:
    """Whether a column of two values gives every marked row one of them, and some rows without marks too."""
    is_marked = by_token.targets.sum(axis=1) > 0
    of_marked = column.filter(is_marked)
    is_one_side = column.n_unique() == 2 and of_marked.n_unique() == 1 and len(of_marked) >= FEWEST
    return is_one_side and of_marked[0] in column.filter(~is_marked)


def _label_columns(
    name: str, others: pl.DataFrame, positive: Sequence[str], by_token: LabelledRows | None
) -> list[str]:
    """The column of labels, where none was named. Beside gold tokens there may be none."""
    if by_token is None:
        return [find_label_column(name, others, positive)]
    wanted = [*positive] or [label for label in by_token.labels if label != UNTYPED]
    for label in wanted:
        if any(holds_label(column, label) for column in others):
            return [find_label_column(name, others, [label], beside_gold=True)]
    if any(map(holds_labels, others)):
        return [find_label_column(name, others, positive, beside_gold=True)]
    if rivals := [column.name for column in others if _disagrees(column, by_token)]:
        log.warning(
            "%s: the labels come from the marked words, although %s looks like labels and has more rows with one. "
            "--label-column and --positive take them from there.",
            name,
            listed(rivals),
        )
    elif others.width:
        log.info("%s: the labels come from the marked words; --label-column takes them from a column.", name)
    return []


def _under_positive(by_token: LabelledRows, positive: Sequence[str]) -> LabelledRows:
    """Spans without a label of their own mark the one label that was asked for."""
    if by_token.labels == [UNTYPED] and len(positive) == 1:
        return replace(by_token, labels=list(positive))
    return by_token.with_labels(list(positive)) if positive else by_token


def _from_table(
    name: str,
    frame: pl.DataFrame,
    lines: list[int],
    columns: Columns,
    tokeniser: Tokeniser,
    need_positive: bool,
    tally: Tally,
) -> LabelledRows:
    text_column, tokens_column = text_columns(name, frame, columns.text_column)
    spans_column, tags_column = gold_columns(frame, tokens_column)
    text = tokenise_rows(name, frame, lines, text_column, tokens_column, tokeniser, at_spaces=bool(tags_column))
    by_token = None
    if spans_column:
        by_token = rows_from_spans(name, text, frame[spans_column], lines, tally)
    elif tags_column:
        by_token = _from_tags(name, text, frame[tags_column], lines, [])

    others = frame.drop(filter(None, (text_column, tokens_column, spans_column, tags_column)))
    # Of several label columns, a file may lack some.
    present = [column for column in columns.label_columns if plain_name(column) in map(plain_name, frame.columns)]
    chosen = [find_column(name, frame.columns, column) for column in present or columns.label_columns]
    chosen = chosen or _label_columns(name, others, columns.positive, by_token)
    chosen = [column for column in chosen if column not in (spans_column, tags_column)]
    if not chosen and spans_column and by_token:
        return _under_positive(by_token, columns.positive)
    if not chosen and tags_column:
        return _from_tags(name, text, frame[tags_column], lines, columns.positive)

    log.info("%s: the text is in %r, and the labels in %s.", name, text_column or tokens_column, listed(chosen))
    found = [labels_of_column(name, frame[column], lines, columns.positive, need_positive) for column in chosen]
    labels = [label for each in found for label in each.labels]
    if len(set(labels)) < len(labels):
        labels = [f"{column}: {label}" for column, each in zip(chosen, found, strict=True) for label in each.labels]
    targets = np.hstack([each.values for each in found])
    known = np.column_stack([each.known for each in found for _ in each.labels])
    gold = _gold_under(labels, targets, by_token) if by_token else None
    has_gold = np.full(len(text), gold is not None)
    if spans_column:  # Nobody has marked a row that has a label and a blank cell of spans.
        has_gold &= (frame[spans_column].fill_null("") != "").to_numpy() | ~targets.any(axis=1)
    has_label = known.sum(axis=1) > 0
    tally.dropped["rows with no label"] += int((~has_label).sum())
    return LabelledRows(name, text, labels, targets, known, gold, has_gold, len(chosen)).select(has_label)


def _from_conll(source: Source, positive: Sequence[str], tokeniser: Tokeniser, tally: Tally) -> LabelledRows:
    sentences = list(read_conll(source, tally))
    if not sentences:
        raise InputError(f"{source.name}: empty; it has no tagged sentence.")
    tokens = [each.tokens for each in sentences]
    text = Tokenised.of(list(map(" ".join, tokens)), tokens, tokeniser)
    tags = [tag for each in sentences for tag in each.tags]
    return LabelledRows.from_gold(source.name, text, *labels_of_tags(source.name, tags, positive))


def _under_all_labels(part: LabelledRows, labels: list[str], has_gold: bool) -> LabelledRows:
    """A label that a file never mentions is unknown there, unless the file marks nothing at all."""
    widened = part.with_labels(labels)
    own = set(map(label_key, part.labels))
    lacking = [label for label in labels if own and label_key(label) not in own]
    if lacking and len(labels) <= MOST_LABELS:  # More are classes, of which few files have all.
        log.warning("%s: lacks %s, so its rows count as neither yes nor no for that.", part.name, listed(lacking))
    gold = np.zeros((len(part.text.start), len(labels)), bool) if has_gold and widened.gold is None else widened.gold
    return replace(widened, known=widened.known & ~np.isin(labels, lacking), gold=gold)


def joined(name: str, parts: list[LabelledRows]) -> LabelledRows:
    labels = list({label_key(label): label for part in parts for label in part.labels}.values())
    if len(labels) > 1 and set(map(plain_name, labels)) <= set(LABEL_NAMES):
        raise InputError(
            f"{name}: its files have different labels ({listed(labels)}), which may be one and the same. "
            "Name each column of labels after what it marks."
        )
    has_gold = np.concatenate([part.has_gold for part in parts])
    parts = [_under_all_labels(part, labels, bool(has_gold.any())) for part in parts]
    text = Tokenised.joined([part.text for part in parts])
    targets = np.concatenate([part.targets for part in parts])
    known = np.concatenate([part.known for part in parts])
    gold = np.concatenate([part.gold for part in parts if part.gold is not None]) if has_gold.any() else None
    return LabelledRows(name, text, labels, targets, known, gold, has_gold, max(part.source_columns for part in parts))


def read_sources(
    name: str,
    files: Iterable[Source],
    columns: Columns,
    tokeniser: Tokeniser,
    need_positive: bool,
    tally: Tally,
    marks_only: bool = False,
) -> LabelledRows:
    """Tables with the same columns are read as one. Rows with no text are dropped. `marks_only` is for corrections."""
    parts = []
    tables_by_columns = defaultdict(list)
    for source in files:
        if is_conll(source):
            parts.append(_from_conll(source, columns.positive, tokeniser, tally))
        else:
            frame, lines = numbered_table(source, tally)
            if is_export(frame):
                frame, lines = annotated_rows(source.name, frame, lines, tally)
            elif studio_span_columns(frame):
                frame, lines = flat_rows(source.name, frame, lines, tally, marks_only)
            tables_by_columns[frozenset(frame.columns)].append((source.name, frame, lines))
    for tables in tables_by_columns.values():
        names, frames, lines_by_table = zip(*tables, strict=True)
        frame = pl.concat(frames, how="diagonal")
        lines = [*chain(*lines_by_table)]
        parts.append(_from_table(" or ".join(names), frame, lines, columns, tokeniser, need_positive, tally))
    if not parts:
        raise InputError(f"{name}: empty; there are no labelled sentences.")
    all_columns = [column for header in tables_by_columns for column in header]
    for column in columns.label_columns if all_columns else []:
        if plain_name(column) not in map(plain_name, all_columns):
            raise InputError(f"{name}: no column called {column!r}. The columns are: {listed(sorted(all_columns))}.")
    data = joined(name, parts)
    tally.dropped["rows with no text"] += int((data.text.lengths == 0).sum())
    data = data.select(data.text.lengths > 0)
    if not len(data):
        raise InputError(f"{name}: no row has both a text and a label.")
    return data


def read_labelled(
    path: Path, columns: Columns, tokeniser: Tokeniser | None = None, need_positive: bool = True
) -> LabelledRows:
    """Read a file, or a folder of them. `tokeniser` is that of the model that the rows are for, if there is one."""
    tokeniser = (tokeniser or Tokeniser.new()).take_language(columns.language)
    tally = Tally()
    files = sources([path], columns.encoding, columns.sheet)
    data = read_sources(str(path), files, columns, tokeniser, need_positive, tally)
    tally.kept["rows"] += len(data)
    tally.kept["labels that are unknown, and so not learned or scored"] += int((~data.known).sum())
    if data.gold is not None:
        tally.kept["rows without marked words"] += int((~data.has_gold).sum())
    log.info("Read the labelled sentences: %s.", tally)
    return data
