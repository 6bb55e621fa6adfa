"""Labels as people write them, and the column that holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from fewword.errors import InputError
from fewword.formats.tables import plain_name

YES = ("1", "yes", "y", "true", "t")
NO = ("0", "no", "n", "false", "f", "-1")
BLANK = ("", "nan", "null", "n/a", "#n/a")
LABEL_NAMES = ("label", "labels", "class", "category", "target", "y", "tag")
CLASS_NAMES = ("intent", "topic", "reason", "queue")  # These count only where no column is surer.
MOST_LABELS = 50
MOST_CLASSES = 1_000  # with one to a row


def label_key(name: str) -> str:
    """Equal for `Yes` and ` yes`, for `lost_card` and `lost card`, and for `1` and `1.0`."""
    folded = re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"^\+?(-?\d+)([.,]0*)?$", r"\1", " ".join(folded.split()))


def label_names(written: Iterable[str]) -> dict[str, str]:
    """For each label's key, its commonest spelling."""
    spellings = Counter(" ".join(label.split()) for label in written)
    return {label_key(spelling): spelling for spelling, _ in reversed(spellings.most_common())}


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _label_keys(column: pl.Series) -> set[str]:
    return set(map(label_key, column.drop_nulls().unique())) - {""}


def _is_in_words(values: set[str]) -> bool:
    """Dates and amounts repeat too."""
    return all(any(map(str.isalpha, value)) for value in values)


def holds_labels(column: pl.Series) -> bool:
    """Whether a column surely holds labels: by its name, or because it is all yes and no."""
    values = _label_keys(column)
    return plain_name(column.name) in LABEL_NAMES or (len(values) >= 2 and values <= {*YES, *NO})


def holds_label(column: pl.Series, label: str) -> bool:
    """Whether the label is a value of the column, or the name of a column of yes and no."""
    is_its_name = plain_name(column.name) == plain_name(label) and _label_keys(column) <= {*YES, *NO, "x"}
    return is_its_name or label_key(label) in _label_keys(column)


def find_label_column(name: str, frame: pl.DataFrame, positive: Sequence[str] = (), beside_gold: bool = False) -> str:
    """The column with a usual name, or else the one that holds the positive label, or else the one with few values."""
    if not frame.width:
        raise InputError(f"{name}: there is no column of labels beside the text.")
    values = {column.name: _label_keys(column) for column in frame}
    most_values = min(MOST_LABELS, max(len(frame) // 2, 2))
    sure = [column for column in values if holds_labels(frame[column])]
    with_few = [column for column in values if 1 <= len(values[column]) <= most_values or column in sure]
    varying = [column for column in with_few if len(values[column]) > 1]
    with_positive = [column for column in values if positive and holds_label(frame[column], positive[0])]
    named = [column for column in with_positive or values if plain_name(column) in LABEL_NAMES]
    if not (sure or positive or beside_gold):
        repeating = [column for column in values if MOST_LABELS < len(values[column]) <= MOST_CLASSES]
        varying += [
            column
            for column in repeating
            if len(values[column]) <= frame[column].count() / 2 and _is_in_words(values[column])
        ]
        named = [column for column in values if plain_name(column) in CLASS_NAMES]
    candidates = named or with_positive or (sure if beside_gold else []) or varying or with_few
    if len(candidates) != 1:
        choices = f"Name one or more of {listed(candidates or frame.columns)} with --label-column"
        raise InputError(
            f"{name}: cannot tell which column holds the labels. {choices} (train-tagger.columns in a workspace)."
        )
    return candidates[0]
