"""Cells of labels and tags, turned into a yes or no for each row and label."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fewword.errors import InputError
from fewword.formats.labels import BLANK, MOST_LABELS, NO, YES, label_key, listed
from fewword.tagger.data.list_cells import UNTYPED, parse_list

NO_LABEL = "none"
_OUTSIDE = ("o", "c", "0", "_", "-", "no", "false", NO_LABEL)


@dataclass
class Marks:
    labels: list[str]
    values: np.ndarray  # (rows, labels)
    known: np.ndarray  # (rows,): False where the label was left blank


def _split(cell: str) -> list[str]:
    return [part for part in re.split(r"[;,|]", cell) if part.strip()]


def _items(cell: str) -> list[str] | None:
    with suppress(InputError):
        return [str(item) for item in parse_list(cell, "")] if cell.lstrip().startswith("[") else None
    return None


def _written(cells: Sequence[str]) -> dict[str, list[str]]:
    """The labels in each distinct cell. A list is several; so is `a; b`, if a part occurs in some other cell too."""
    plain = {label_key(cell): cell for cell in cells}
    uses = Counter(key for cell in plain.values() for key in set(map(label_key, _items(cell) or _split(cell))))

    def parts(cell: str) -> list[str]:
        if (items := _items(cell)) is not None:
            return items
        several = label_key(cell) not in YES + NO and any(uses[label_key(part)] > 1 for part in _split(cell))
        return _split(cell) if several else [cell]

    return {cell: parts(cell) for cell in set(cells)}


def _marks(rows: Sequence[Sequence[str]], keys: Sequence[str]) -> np.ndarray:
    return np.array([[key in row for key in keys] for row in rows], bool).reshape(len(rows), len(keys))


def _chosen(where: str, names: dict[str, str], positive: Sequence[str]) -> list[str]:
    for value in positive:
        if label_key(value) not in names:
            raise InputError(
                f"{where}: no row has the label {value!r}. The labels are {listed(sorted(names.values()))}."
            )
    return sorted({label_key(value) for value in positive})


def column_marks(
    name: str,
    column: str,
    cells: Sequence[str | None],
    lines: Sequence[int],
    positive: Sequence[str],
    pick: bool = True,
) -> Marks:
    """A yes/no column is one label, named after the column. Otherwise each value is a label.

    With `pick`, two names need `positive` to say which one counts.
    """
    where, texts = f"{name}, column {column!r}", [cell or "" for cell in cells]
    values = set(map(label_key, texts)) - set(BLANK)
    values -= {"na"} if values <= {*YES, *NO, "na"} else set()
    known, parts_of = np.array([label_key(text) in values for text in texts]), _written(texts)
    written = [parts_of[text] if filled else [] for text, filled in zip(texts, known, strict=True)]
    rows = [[label_key(part) for part in parts] for parts in written]
    spellings = Counter(" ".join(part.split()) for parts in written for part in parts)
    names = {label_key(spelling): spelling for spelling, _ in reversed(spellings.most_common())}
    several = any(len(row) > 1 for row in rows)
    if several and set(names) <= {*YES, *NO}:
        raise InputError(f"{where}: lists of yes and no have no names. Use a column for each label, or list the names.")
    if len(names) == 1 or several:  # ticks, or as many labels as apply: blank means no
        known[:] = True
    wanted = [label_key(value) for value in positive]
    if names and (set(names) <= {*YES, *NO} or set(names) == {"x"}) and not {"-1", "0"} <= set(names):
        yes = np.array([bool(row) and row[0] not in NO for row in rows])
        if wanted and wanted[0] in NO:
            return Marks([f"not {column}"], (~yes & known)[:, None], known)
        if not wanted or wanted[0] in (*YES, "x", label_key(column)):
            return Marks([column], yes[:, None], known)
    answers = np.array([len(row) == 1 and row[0] in YES + NO for row in rows])
    strays = [key for key in names if not key.lstrip("-").isdigit() and key not in YES + NO]
    if not positive and strays and answers.sum() > 0.9 * known.sum():
        line = next(line for line, row in zip(lines, rows, strict=True) if strays[0] in row)
        raise InputError(
            f"{name}, line {line}: {names[strays[0]]!r} in the yes/no column {column!r}. Correct it, or leave it blank."
        )
    keys = _chosen(where, names, positive) or sorted(set(names) - {NO_LABEL})
    if not keys:
        raise InputError(f"{where}: no row has a label.")
    if not positive and len(keys) > MOST_LABELS:
        raise InputError(
            f"{where}: {len(keys):,} different values, so these are hardly labels. "
            "Name another column with --label-column, or the labels to learn with --positive."
        )
    if (
        pick
        and not positive
        and len(names) == len(keys) == 2
        and all(len(row) == 1 for row in np.array(rows, object)[known])
    ):
        raise InputError(
            f"{where}: the labels are {listed([names[key] for key in keys])}. "
            "Say which to highlight with --positive (give it twice for both)."
        )
    return Marks([names[key] for key in keys], _marks(rows, keys), known)


def tag_marks(name: str, tags: Sequence[str], positive: Sequence[str]) -> Marks:
    """By token. `B-X` and `I-X` are the label X. `O`, `c` or `0`, or else the commonest tag, is no label."""
    distinct, which, counts = np.unique(np.array(tags, str), return_inverse=True, return_counts=True)
    types = [UNTYPED if tag in ("B", "I", "1") else re.sub(r"^[BIESLU]-", "", tag) for tag in distinct.tolist()]
    names = {label_key(kind): kind for kind in types}
    outside = next((key for key in _OUTSIDE if key in names), label_key(types[counts.argmax()]))
    aliases = {label_key(tag): kind for tag, kind in zip(distinct.tolist(), types, strict=True)}
    asked = [value if label_key(value) in names else aliases.get(label_key(value), value) for value in positive]
    keys = _chosen(name, names, asked) or sorted(set(names) - {outside})
    values = _marks([[label_key(kind)] for kind in types], keys)[which]
    return Marks([names[key] for key in keys], values, np.ones(len(tags), bool))
