"""What the review page asks for and changes: the part that is the same for marked words and for classes."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np
import polars as pl
import xxhash
from pydantic import Field, NonNegativeInt

from fewword.errors import InputError
from fewword.formats.cell_types import cell_text
from fewword.formats.tables import LINE
from fewword.settings import Settings
from fewword.tagger.api import Tagger
from fewword.tagger.data.corrections import CorrectionStore, Outdated, Record, Span
from fewword.tagger.fit_corrections import OnProgress
from fewword.tagger.review.active_learning import Scored
from fewword.tagger.review.sheet import Marks, ReviewedSheet
from fewword.tagger.spans import Tagged
from fewword.text.characters import as_series, checked_text

ROWS_A_PAGE = 20
NOTHING_YET = "There are no corrections yet. Accept or correct some rows first."
Records = dict[str, Record]


class Filters(Settings):
    show: Literal["open", "reviewed", "doubted", "all"] = "open"
    order: Literal["worth", "score", "file"] = "worth"
    label: int = Field(default=-1, ge=-1)  # Only rows that have this label are shown; -1 shows all.
    find: str = ""


class Listing(Filters):
    seen: list[NonNegativeInt] = Field(default_factory=list)  # the rows of earlier pages
    rows: list[NonNegativeInt] | None = None  # These very rows, in place of the next ones.


class Change(Settings):
    row: int = Field(ge=0)
    # For each label its marked tokens; or, for classes, one list with the class. None forgets the row.
    marks: list[list[NonNegativeInt]] | None
    revision: str


class Session(ABC):
    def __init__(self, sheet: ReviewedSheet, scored: Scored, store: CorrectionStore) -> None:
        self.sheet = sheet
        self.scored: Any = scored
        self.store = store
        self.labels = scored.tagger.labels
        self._texts = as_series(sheet.text.texts)
        self._folded = self._texts.str.to_lowercase()
        self._has_text = sheet.text.lengths > 0
        self._is_first_copy = self._texts.is_first_distinct().to_numpy()
        # What a browser remembers of one review must not apply to another on the same port.
        self.identity = xxhash.xxh64_hexdigest(ascii([str(store.path), self.labels, sheet.text.texts]).encode())

    @abstractmethod
    def _with_label(self, label: int, records: Records) -> np.ndarray:
        """By a person's verdict, where there is one, and otherwise by the model's."""

    @abstractmethod
    def _scores(self, label: int) -> np.ndarray:
        """Each row's score for the label, or with -1 its highest."""

    @abstractmethod
    def _verdicts(self, rows: np.ndarray, records: Records) -> list[dict[str, Any]]:
        """For each row its `marks`, and whatever else the page shows of them."""

    @abstractmethod
    def _decided(self, row: int, marks: Marks) -> list[Span] | str:
        """What the corrections file keeps of these marks."""

    @abstractmethod
    def _results(self, rows: np.ndarray, records: Records) -> list[Tagged]:
        """As `tag` would give them, but with the person's verdict on a reviewed row."""

    @abstractmethod
    def retrained(self, first: Any, on_progress: OnProgress) -> Tagger:
        """The `first` model, once it has learned from the corrections."""

    def read_ahead(self, first: Any) -> None:  # noqa: B027
        """Do now whatever makes the first retraining quicker."""

    def _doubted(self, records: Records) -> np.ndarray:
        """The rows whose label looks wrong."""
        return np.zeros(len(self._texts), bool)

    def _is_done(self, records: Records) -> np.ndarray:
        return self._among(list(records))

    def _among(self, texts: list[str]) -> np.ndarray:
        return self._texts.is_in(as_series(texts).implode()).to_numpy()

    def _chosen(self, filters: Filters, records: Records) -> np.ndarray:
        """Copies of a text share one correction, so only the first of them is offered. Whole words are found first."""
        if filters.label >= len(self.labels):
            raise InputError(f"label: the model has {len(self.labels)} labels.")
        find = checked_text(filters.find).strip().lower()
        wanted = self._has_text & self._folded.str.contains(find, literal=True).to_numpy()
        if filters.show == "open":
            wanted &= ~self._is_done(records) & self._is_first_copy
        elif filters.show != "all":
            wanted &= self._is_done(records) if filters.show == "reviewed" else self._doubted(records)
        if filters.label >= 0:
            wanted &= self._with_label(filters.label, records)
        rows = np.flatnonzero(wanted)
        priority = {"worth": self.scored.worth[rows], "score": self._scores(filters.label)[rows], "file": -rows}
        is_whole = self._folded.gather(rows).str.contains(rf"(?:^|\W){pl.escape_regex(find)}(?:$|\W)" if find else "")
        return rows[np.lexsort((-priority[filters.order], ~is_whole.to_numpy()))]

    def _shown(self, rows: np.ndarray, records: Records) -> list[dict[str, Any]]:
        """A text goes out cut into gaps and tokens, because a browser counts its characters differently."""
        self.scored.score(rows)
        shown = []
        for row, verdict in zip(rows.tolist(), self._verdicts(rows, records), strict=True):
            text = self.sheet.text.texts[row]
            tokens = self.sheet.tokens(row)
            edges = np.column_stack([self.sheet.text.start[tokens], self.sheet.text.end[tokens]]).ravel().tolist()
            cells = {name: cell_text(cell) for name, cell in self.sheet.cells.row(row, named=True).items()}
            own = {
                "row": row,
                "parts": [text[start:end] for start, end in zip([0, *edges], [*edges, len(text)], strict=True)],
                "cells": [
                    (name, cell) for name, cell in cells.items() if name != LINE and cell not in (None, "", text)
                ],
                "reviewed": text in records,
                "revision": self.store.revision(text, records.get(text)),
            }
            shown.append(own | verdict)
        return shown

    def progress(self) -> dict[str, Any]:
        records = self.store.records()
        counts = {"corrections": len(records), "doubted": int(self._doubted(records).sum())}
        return {"total": len(self._texts), "scored": int(self.scored.is_current.sum()), **counts}

    def _checked(self, rows: list[int]) -> np.ndarray:
        if wrong := [row for row in rows if row >= len(self._texts) or not self._has_text[row]]:
            raise InputError(f"row: there is no text in row {wrong[0] + 1}.")
        return np.array(rows, np.int64)

    def page(self, listing: Listing) -> dict[str, Any]:
        """Pages are told by the rows that they held, since a correction or a new model reorders the list."""
        records = self.store.records()
        chosen = self._chosen(listing, records)
        unseen = chosen[~np.isin(chosen, listing.seen)]
        rows = unseen[:ROWS_A_PAGE] if listing.rows is None else self._checked(listing.rows)
        counts = {"matching": len(chosen), "later": int((~np.isin(unseen, rows)).sum())}
        return counts | {"rows": self._shown(rows, records)}

    def change(self, change: Change) -> dict[str, Any]:
        """Gives the row as it now is. `saved` is false if another tab had changed it first."""
        rows = self._checked([change.row])
        decided = None if change.marks is None else self._decided(change.row, change.marks)
        try:
            self.store.change(self.sheet.text.texts[change.row], decided, change.revision)
            saved = True
        except Outdated:
            saved = False
        return {"saved": saved, "row": self._shown(rows, self.store.records())[0]}

    def download(self, as_workbook: bool, filters: Filters | None = None) -> bytes:
        """All rows, or those that the filters show. It waits until the model in use has scored them."""
        while self.scored.score_some():
            pass
        records = self.store.records()
        rows = np.arange(len(self._texts)) if filters is None else np.sort(self._chosen(filters, records))
        if not len(rows):
            raise InputError("No row matches the filters, so there is nothing to download.")
        states = np.where(self._among(list(records))[rows], "yes", "no").tolist()
        return self.sheet.download(self._results(rows, records), states, as_workbook, None if filters is None else rows)
