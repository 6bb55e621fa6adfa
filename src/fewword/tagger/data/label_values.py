"""Cells of labels and tags, turned into a yes or no for each row and label."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.label_columns import BLANK, MOST_CLASSES, MOST_LABELS, NO, YES, label_key, label_names, listed
from fewword.tagger.data.annotations import UNTYPED, parse_list

log = logging.getLogger(__name__)

NO_LABEL = "none"
_YES_OR_NO = {*YES, *NO}
_HASH = r"(?<=\S)#(?=[^#\s])"
_OUTSIDE_TAGS = ("o", "c", "0", "_", "-", "no", "false", NO_LABEL)


class ColumnLabels(NamedTuple):
    labels: list[str]
    values: np.ndarray  # (rows, labels)
    known: np.ndarray  # (rows,): False where the label was left blank


class _Parts(NamedTuple):
    """What a sign cuts some cells into."""

    cells: int  # how many have the sign
    every: set[str]
    alone: set[str]  # These are whole cells too.
    moving: set[str]  # These come first in one cell, and later in another.


def _parts(cells: Collection[str], sign: str) -> _Parts:
    parted = [list(map(label_key, re.split(sign, cell))) for cell in cells if re.search(sign, cell)]
    first_parts = {parts[0] for parts in parted}
    later_parts = {part for parts in parted for part in parts[1:]}
    every = first_parts | later_parts
    return _Parts(len(parted), every, every & set(map(label_key, cells)), first_parts & later_parts)


def _commas_are_in_names(cells: Collection[str]) -> bool:
    """They are in `Cards, lost` and `Cards, late`: most cells have none, and no part is alone or changes its place."""
    parts = _parts(cells, ",")
    return 2 * parts.cells <= len(cells) and not parts.alone and not parts.moving


def _separator(cells: Collection[str]) -> re.Pattern[str]:
    """doccano joins labels with #. The parts of a name such as FOOD#PRICE keep their places, and are rarely alone."""
    parts = _parts(cells, _HASH)
    joins_labels = parts.moving or 2 * len(parts.alone) >= len(parts.every)
    signs = "[;|]" if _commas_are_in_names(cells) else "[;,|]"
    return re.compile(f"{signs}|{_HASH}" if joins_labels else signs)


def _list_items(cell: str) -> list[str] | None:
    """The items of a cell that holds a list in square brackets. Any other cell gives None."""
    if choices := re.fullmatch(r'\s*\{"choices":\s*(\[.*\])\}\s*', cell):  # Label Studio wraps its lists so.
        cell = choices[1]
    if cell.lstrip().startswith("["):
        with suppress(InputError):
            return [str(item) for item in parse_list(cell, "")]
    return None


def _labels_by_cell(cells: Sequence[str]) -> dict[str, list[str]]:
    """The labels in each distinct cell. A list is several; so is `a; b`, if a part occurs in some other cell too."""
    distinct = {label_key(cell): cell for cell in cells if cell.strip()}.values()
    separator = _separator(distinct)

    def split(cell: str) -> list[str]:
        return [part for part in separator.split(cell) if part.strip()]

    uses = Counter(key for cell in distinct for key in set(map(label_key, _list_items(cell) or split(cell))))

    def labels_in(cell: str) -> list[str]:
        items = _list_items(cell)
        if items is not None:
            return items
        several = label_key(cell) not in _YES_OR_NO and any(uses[label_key(part)] > 1 for part in split(cell))
        return split(cell) if several else [cell]

    return {cell: labels_in(cell) for cell in set(cells)}


def _as_matrix(rows: Sequence[Sequence[str]], keys: Sequence[str]) -> np.ndarray:
    """(rows, keys): whether each row holds each key."""
    column_of = {key: column for column, key in enumerate(keys)}
    cells = [(number, column_of[key]) for number, row in enumerate(rows) for key in row if key in column_of]
    matrix = np.zeros((len(rows), len(keys)), bool)
    matrix[tuple(np.array(cells, np.int64).reshape(-1, 2).T)] = True
    return matrix


def _positive_keys(where: str, names: dict[str, str], positive: Sequence[str]) -> list[str]:
    for value in positive:
        if label_key(value) not in names:
            choices = listed(sorted(names.values()))
            raise InputError(f"{where}: no row has the label {value!r}. The labels are {choices}.")
    return sorted({label_key(value) for value in positive})


def labels_of_column(
    name: str, column: pl.Series, lines: Sequence[int], positive: Sequence[str], need_positive: bool
) -> ColumnLabels:
    """A yes/no column is one label, named after the column. Otherwise each value is a label.

    With `need_positive`, a column of two names is refused unless `positive` says which one counts.
    """
    where = f"{name}, column {column.name!r}"
    cells = [cell or "" for cell in column]
    filled = set(map(label_key, cells)) - set(BLANK)
    if filled <= _YES_OR_NO | {"na"}:
        filled.discard("na")  # among yes and no it means "not available"; elsewhere it may be a label
    known = np.array([label_key(cell) in filled for cell in cells])
    labels_by_cell = _labels_by_cell(cells)
    written = [labels_by_cell[cell] if is_known else [] for cell, is_known in zip(cells, known, strict=True)]
    rows = [[label_key(label) for label in labels] for labels in written]
    names = label_names(label for labels in written for label in labels)

    several = any(len(row) > 1 for row in rows)
    if several and set(names) <= _YES_OR_NO:
        raise InputError(f"{where}: lists of yes and no have no names. Use a column for each label, or list the names.")
    if several:
        example = next(cell for cell, row in zip(cells, rows, strict=True) if len(row) > 1)
        log.info("%s: a cell such as %r is read as several labels.", where, example)
    if len(names) == 1 or several:  # ticks, or as many labels as apply: blank means no
        known[:] = True

    is_yes_or_no = set(names) <= _YES_OR_NO or set(names) == {"x"}
    is_scale = {"-1", "0"} <= set(names)
    if names and is_yes_or_no and not is_scale:
        yes = np.array([bool(row) and row[0] not in NO for row in rows])
        wanted = label_key(positive[0]) if positive else "yes"
        if wanted in NO:
            return ColumnLabels([f"not {column.name}"], (~yes & known)[:, None], known)
        if wanted in (*YES, "x", label_key(column.name)):
            return ColumnLabels([column.name], yes[:, None], known)

    answers = sum(len(row) == 1 and row[0] in _YES_OR_NO for row in rows)
    strays = [key for key in names if not key.lstrip("-").isdigit() and key not in _YES_OR_NO]
    if not positive and strays and answers > 0.9 * known.sum():
        line = next(line for line, row in zip(lines, rows, strict=True) if strays[0] in row)
        raise InputError(
            f"{name}, line {line}: {names[strays[0]]!r} in the yes/no column {column.name!r}. "
            "Correct it, or leave it blank."
        )
    keys = _positive_keys(where, names, positive) or sorted(set(names) - {NO_LABEL})
    labels = [names[key] for key in keys]
    if not labels:
        raise InputError(f"{where}: no row has a label.")
    if not positive and len(labels) > (MOST_LABELS if several else MOST_CLASSES):
        raise InputError(
            f"{where}: {len(labels):,} different values, so these are hardly labels. "
            "Name another column with --label-column, or the labels to learn with --positive."
        )
    either_or = len(names) == len(labels) == 2 and all(len(row) == 1 for row in compress(rows, known))
    if either_or and need_positive and not positive:
        raise InputError(
            f"{where}: the labels are {listed(labels)}. "
            "Say which to highlight with --positive (give it twice for both)."
        )
    return ColumnLabels(labels, _as_matrix(rows, keys), known)


def labels_of_tags(name: str, tags: Sequence[str], positive: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The labels, and which tokens have each. `B-X` and `I-X` mean X; `O`, `c`, `0` or else the commonest, none."""
    distinct, tag_of_token, counts = np.unique(np.array(tags, str), return_inverse=True, return_counts=True)
    bare = [tag.strip() for tag in distinct.tolist()]
    types = [UNTYPED if tag in ("B", "I", "1") else re.sub(r"^[BIESLU]-", "", tag) for tag in bare]
    names = {label_key(kind): kind for kind in types}
    outside = next((key for key in _OUTSIDE_TAGS if key in names), label_key(types[counts.argmax()]))
    type_of_tag = {label_key(tag): kind for tag, kind in zip(distinct.tolist(), types, strict=True)}
    asked = [value if label_key(value) in names else type_of_tag.get(label_key(value), value) for value in positive]
    keys = _positive_keys(name, names, asked) or sorted(set(names) - {outside})
    by_tag = _as_matrix([[label_key(kind)] for kind in types], keys)
    return [names[key] for key in keys], by_tag[tag_of_token]
