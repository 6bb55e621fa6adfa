"""Labelled texts in memory, and their split into training and held-out rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fewword.errors import InputError
from fewword.formats.label_columns import MOST_LABELS, label_key, listed
from fewword.text.arrays import text_hashes, uniform_hash
from fewword.text.token_offsets import Tokenised

log = logging.getLogger(__name__)

GATE_SHARE = 0.1  # always held out, however the data grows
SMALL_TABLE = 2_000  # rows; twice the share is held out
FEWEST = 2  # training rows with a label, and without it


def where_known(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Put unknown items below all others. They are then never marked, and count in no precision or recall."""
    return np.where(known, scores, -1)


def label_columns(values: np.ndarray, labels: list[str], wanted: list[str]) -> np.ndarray:
    """From a column for each of `labels`, take those of the `wanted` ones. A missing label gets a column of zeros."""
    column_of = {label_key(label): at for at, label in enumerate(labels)}
    with_zeros_last = np.pad(values, ((0, 0), (0, 1)))
    return with_zeros_last[:, [column_of.get(label_key(label), -1) for label in wanted]]


def draws_of(texts: Sequence[str]) -> np.ndarray:
    """A number in [0, 1) that follows from each text's words: copies share it, and other rows do not change it."""
    return uniform_hash(text_hashes("".join(text.casefold().split()) for text in texts))


@dataclass
class LabelledRows:
    name: str
    text: Tokenised
    labels: list[str]
    targets: np.ndarray  # (texts, labels)
    known: np.ndarray  # (texts, labels): False where nobody said yes or no. The target is then False too
    gold: np.ndarray | None  # (tokens, labels), if any file has them
    has_gold: np.ndarray  # (texts,)
    source_columns: int = 1  # how many columns of a table the labels came from

    def __len__(self) -> int:
        return len(self.text)

    @classmethod
    def from_targets(cls, name: str, text: Tokenised, labels: list[str], targets: np.ndarray) -> Self:
        return cls(name, text, labels, targets, np.ones_like(targets), None, np.zeros(len(text), bool))

    @classmethod
    def from_gold(cls, name: str, text: Tokenised, labels: list[str], gold: np.ndarray) -> Self:
        """A sentence has a label when any of its tokens does."""
        targets = np.zeros((len(text), len(labels)), bool)
        np.logical_or.at(targets, text.owners, gold)
        return cls(name, text, labels, targets, np.ones_like(targets), gold, np.ones(len(text), bool))

    def select(self, rows: np.ndarray) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        gold = None if self.gold is None else self.gold[self.text.tokens_of(rows)]
        text = self.text.select(rows)
        return replace(
            self, text=text, targets=self.targets[rows], known=self.known[rows], gold=gold, has_gold=self.has_gold[rows]
        )

    def with_labels(self, labels: list[str]) -> Self:
        """The same rows under these labels. One that they lack is false throughout."""
        known = ~label_columns(~self.known, self.labels, labels)
        gold = None if self.gold is None else label_columns(self.gold, self.labels, labels)
        targets = label_columns(self.targets, self.labels, labels)
        return replace(self, labels=labels, targets=targets, known=known, gold=gold)

    @property
    def negatives(self) -> np.ndarray:
        return self.known & ~self.targets

    @property
    def positive_share(self) -> np.ndarray:
        """For each label, among the rows where it is known."""
        return self.targets.sum(axis=0) / self.known.sum(axis=0).clip(1)

    @property
    def known_tokens(self) -> np.ndarray:
        return (self.known & self.has_gold[:, None])[self.text.owners]

    def training_targets(self, by_token: bool = False) -> np.ndarray:
        """The targets, or the gold, as training takes them: 1, 0, and NaN for what is unknown."""
        if by_token:
            assert self.gold is not None
            return np.where(self.known_tokens, self.gold, np.nan)
        return np.where(self.known, self.targets, np.nan)

    def draws(self) -> np.ndarray:
        return draws_of(self.text.texts)

    def split(self) -> tuple[Self, Self]:
        """The training rows and the held-out rows."""
        held_out = self.draws() < GATE_SHARE * (2 if len(self) < SMALL_TABLE else 1)
        return self.select(~held_out), self.select(held_out)

    def split_for_training(self) -> tuple[Self, Self]:
        """Like `split`, but keep only the labels that can be learned from the training rows."""
        if len(self.labels) > MOST_LABELS and (self.targets.sum(axis=1) <= 1).all():
            raise InputError(
                f"{self.name}: {len(self.labels):,} classes need a sentence encoder, and the options ask for a model "
                f"that highlights up to {MOST_LABELS} labels. Leave them out, or name those to learn with --positive."
            )
        train, held_out = self.split()
        positives = train.targets.sum(axis=0)
        enough = np.minimum(positives, train.negatives.sum(axis=0)) >= FEWEST
        if not enough.any():
            counts = ", ".join(f"{count} have {label!r}" for label, count in zip(self.labels, positives, strict=True))
            raise InputError(
                f"{self.name}: of {len(train)} training rows, {counts or 'none has a label'}. The tagger learns "
                f"from the contrast: it needs {FEWEST} rows with a label and {FEWEST} without, at least."
            )
        if not enough.all():
            left_out = list(compress(self.labels, ~enough))
            log.warning("Left out %s: too few rows have, or lack, the label.", listed(left_out))
        learnable = list(compress(self.labels, enough))
        return train.with_labels(learnable), held_out.with_labels(learnable)
