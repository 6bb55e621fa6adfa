"""How well each kind of features predicts the labels of a user's own table."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from fewword.errors import InputError, Tally
from fewword.formats.label_columns import BLANK, MOST_LABELS, NO, YES, find_label_column, label_key
from fewword.formats.tables import find_column, read_table, text_column_first
from fewword.metrics import paired_difference
from fewword.sentences.evaluate.baselines import OURS, Features
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser
from fewword.training.linear_models import FeatureMatrix, folds_of, nested_cross_validation

log = logging.getLogger(__name__)

FOLDS = 5
MAJORITY = "majority class"


def read_classes(path: Path, reading: IngestSettings, label_column: str | None) -> tuple[list[str], np.ndarray]:
    """The texts, and each one's class from 0. A text whose words occur again is dropped, lest it be in two folds."""
    tally = Tally()
    frame = read_table(path, tally, reading.encoding, reading.sheet)
    text = text_column_first(str(path), frame, reading.text_column)
    if label_column:
        label = find_column(str(path), frame.columns, label_column)
    else:
        label = find_label_column(str(path), frame.drop(text))
    keys = [label_key(cell or "") for cell in frame[label]]
    is_a_scale = {"-1", "0"} <= set(keys)  # beside 0, a -1 is a class of its own and not another way to say no
    if set(keys) <= {*YES, *NO, *BLANK} and not is_a_scale:
        answers = dict.fromkeys(NO, "no") | dict.fromkeys(YES, "yes")
        keys = [answers.get(key, key) for key in keys]
    rows = pl.DataFrame({"text": frame[text].fill_null("").str.strip_chars(), "label": keys})
    spaced = pl.Series(map(" ".join, Tokeniser().lists(rows["text"])), dtype=pl.String)
    rows = rows.with_columns(words=spaced.str.to_lowercase())
    for reason, keep in (
        ("rows with no text", pl.col("words") != ""),
        ("rows with no label", ~pl.col("label").is_in(BLANK)),
        ("repeated texts", pl.col("words").is_first_distinct()),
        (f"rows of labels with under {FOLDS} rows", pl.len().over("label") >= FOLDS),
    ):
        kept = rows.filter(keep)
        tally.dropped[reason] += len(rows) - len(kept)
        rows = kept
    classes = rows["label"].n_unique()
    if not 2 <= classes <= MOST_LABELS:
        raise InputError(
            f"{path}, column {label!r}: {classes} labels have {FOLDS} different rows or more; "
            f"from 2 to {MOST_LABELS} are needed. Label more rows, or name another column with --label-column."
        )
    tally.kept["rows"] += len(rows)
    log.info("Read %s: %s.", path, tally)
    return rows["text"].to_list(), np.unique(rows["label"].to_numpy(), return_inverse=True)[1]


def compare(
    texts: Sequence[str], classes: np.ndarray, methods: Mapping[str, Features], seed: int
) -> list[dict[str, Any]]:
    """Nested five-fold cross-validation. `lead` is the encoder's accuracy less this method's, with its interval."""
    fold = folds_of(classes, FOLDS, seed)
    by_method = {
        name: nested_cross_validation(FeatureMatrix.of(features(texts)), classes, fold)
        for name, features in methods.items()
    }
    by_method[MAJORITY] = np.full_like(classes, np.bincount(classes).argmax())
    ours = (by_method[OURS] == classes).astype(float)
    return [
        {
            "method": name,
            "accuracy": float((guesses == classes).mean()),
            "macro_f1": float(f1_score(classes, guesses, average="macro")),
            "lead": list(paired_difference(ours, guesses == classes)),
        }
        for name, guesses in by_method.items()
    ]
