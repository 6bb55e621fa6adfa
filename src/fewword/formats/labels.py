"""Labels as people write them, and the column that holds them."""

import re
from collections.abc import Sequence

import polars as pl

from fewword.errors import InputError
from fewword.formats.tables import plain_name

YES, NO = ("1", "yes", "y", "true", "t"), ("0", "no", "n", "false", "f", "-1")
BLANK = ("", "nan", "null", "n/a", "#n/a")
LABEL_NAMES = ("label", "labels", "class", "category", "target", "y", "tag")
MOST_LABELS = 50


def label_key(name: str) -> str:
    """Equal for `Yes` and ` yes`, and for `1` and `1.0`."""
    return re.sub(r"^\+?(-?\d+)([.,]0*)?$", r"\1", " ".join(name.split()).casefold())


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def holds_labels(column: pl.Series) -> bool:
    """Beyond doubt: by its name, or because it is all yes and no."""
    values = set(map(label_key, column.drop_nulls().unique())) - {""}
    return plain_name(column.name) in LABEL_NAMES or (len(values) >= 2 and values <= {*YES, *NO})


def find_label_column(name: str, frame: pl.DataFrame, positive: Sequence[str] = (), beside_gold: bool = False) -> str:
    values = {column: set(map(label_key, frame[column].drop_nulls().unique())) - {""} for column in frame.columns}
    few = [
        column
        for column in frame.columns
        if 1 <= len(values[column]) <= min(MOST_LABELS, max(len(frame) // 2, 2)) or holds_labels(frame[column])
    ]
    holding = [column for column in frame.columns if positive and label_key(positive[0]) in values[column]]
    named = [column for column in holding or frame.columns if plain_name(column) in LABEL_NAMES]
    sure = [column for column in few if holds_labels(frame[column])] if beside_gold else []
    candidates = named or holding or sure or [column for column in few if len(values[column]) > 1] or few
    if len(candidates) != 1:
        choices = f"Name one or more of {listed(candidates or frame.columns)} with --label-column"
        raise InputError(
            f"{name}: cannot tell which column holds the labels. {choices} (train-tagger.columns in a workspace)."
            if frame.width
            else f"{name}: there is no column of labels beside the text."
        )
    return candidates[0]
