"""What the review page asks for and changes."""

from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt

from fewword.errors import InputError
from fewword.formats.label_columns import label_key
from fewword.settings import Settings
from fewword.tagger.data.corrections import CorrectionStore, Outdated, Record
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.review.active_learning import ScoredRows
from fewword.tagger.review.sheet import ReviewedSheet
from fewword.tagger.spans import spans_above

ROWS_A_PAGE = 20


class Listing(Settings):
    show: Literal["open", "reviewed", "all"] = "open"
    order: Literal["worth", "score", "file"] = "worth"
    label: int = Field(default=-1, ge=-1)  # Only rows that have this label are shown; -1 shows all.
    find: str = ""
    skip: int = Field(default=0, ge=0)


class Change(Settings):
    row: int = Field(ge=0)
    marks: list[list[NonNegativeInt]] | None  # None takes the row out of the corrections.
    revision: str


class Session:
    def __init__(self, sheet: ReviewedSheet, scored: ScoredRows, store: CorrectionStore) -> None:
        self.sheet = sheet
        self.scored = scored
        self.store = store
        self.labels = scored.tagger.labels
        self._texts = pl.Series(sheet.text.texts, dtype=pl.String)
        self._folded = self._texts.str.to_lowercase()
        self._has_text = sheet.text.lengths > 0
        self._is_first_copy = self._texts.is_first_distinct().to_numpy()

    def _among(self, texts: list[str]) -> np.ndarray:
        return self._texts.is_in(pl.Series(texts, dtype=pl.String).implode()).to_numpy()

    def _with_label(self, label: int, records: dict[str, Record]) -> np.ndarray:
        """A person's verdict, where there is one, and otherwise the model's."""
        key = label_key(self.labels[label])
        marked = [text for text, each in records.items() for span in each["spans"] if label_key(span["label"]) == key]
        flagged = self.scored.text_scores[:, label] > THRESHOLD
        return self._among(marked) | (flagged & ~self._among(list(records)))

    def _chosen(self, listing: Listing, records: dict[str, Record]) -> np.ndarray:
        """Copies of a text share one correction, so only the first of them is offered for review."""
        is_reviewed = self._among(list(records))
        shown = {"open": ~is_reviewed & self._is_first_copy, "reviewed": is_reviewed, "all": True}[listing.show]
        wanted = self._has_text & shown & self._folded.str.contains(listing.find.lower(), literal=True).to_numpy()
        scores = self.scored.text_scores
        if listing.label >= 0:
            wanted &= self._with_label(listing.label, records)
            scores = scores[:, [listing.label]]
        rows = np.flatnonzero(wanted)
        priority = {"worth": self.scored.worth[rows], "score": scores[rows].max(axis=1), "file": -rows}[listing.order]
        return rows[np.argsort(-priority, kind="stable")]

    def _shown(self, row: int, records: dict[str, Record]) -> dict[str, Any]:
        """The text goes out cut into gaps and tokens, because a browser counts its characters differently."""
        text = self.sheet.text.texts[row]
        tokens = self.sheet.tokens(row)
        edges = np.column_stack([self.sheet.text.start[tokens], self.sheet.text.end[tokens]]).ravel().tolist()
        record = records.get(text)
        if record:
            marks = self.sheet.marks_of(row, record["spans"], self.labels)
        else:
            marks = [np.flatnonzero(column).tolist() for column in self.scored.marks(np.array([row])).T]
        return {
            "row": row,
            "parts": [text[start:end] for start, end in zip([0, *edges], [*edges, len(text)], strict=True)],
            "scores": self.scored.text_scores[row].tolist(),
            "strongest": self.scored.token_scores[tokens].argmax(axis=0).tolist(),
            "marks": marks,
            "reviewed": record is not None,
            "revision": self.store.revision(text, record),
        }

    def progress(self) -> dict[str, Any]:
        current = int(self.scored.is_current.sum())
        return {"total": len(self._texts), "scored": current, "corrections": len(self.store.records())}

    def page(self, listing: Listing) -> dict[str, Any]:
        if listing.label >= len(self.labels):
            raise InputError(f"label: the model has {len(self.labels)} labels.")
        records = self.store.records()
        chosen = self._chosen(listing, records)
        rows = chosen[listing.skip : listing.skip + ROWS_A_PAGE]
        self.scored.score(rows)
        return {"matching": len(chosen), "rows": [self._shown(row, records) for row in rows.tolist()]}

    def change(self, change: Change) -> dict[str, Any]:
        """Gives the row as it now is. `saved` is false if another tab had changed it first."""
        if change.row >= len(self._texts) or not self._has_text[change.row]:
            raise InputError(f"row: there is no text in row {change.row + 1}.")
        spans = None if change.marks is None else self.sheet.spans_of(change.row, change.marks, self.labels)
        try:
            self.store.change(self.sheet.text.texts[change.row], spans, change.revision)
            saved = True
        except Outdated:
            saved = False
        return {"saved": saved, "row": self._shown(change.row, self.store.records())}

    def download(self, as_workbook: bool) -> bytes:
        """A reviewed row has the person's words, and a score of 1 or 0."""
        text = self.sheet.text
        records = self.store.records()
        spans = spans_above(text, self.scored.marks(np.arange(len(text))).astype(float), self.labels, THRESHOLD)
        results = []
        states = []
        for row, string in enumerate(text.texts):
            scores: list[float | None] = self.scored.text_scores[row].tolist()
            if string in records:
                marks = self.sheet.marks_of(row, records[string]["spans"], self.labels)
                spans[row] = self.sheet.spans_of(row, marks, self.labels)
                scores = [float(bool(places)) for places in marks]
                states.append("yes")
            elif self.scored.is_read[row]:
                states.append("no")
            else:
                scores = [None] * len(self.labels)
                states.append("no, and not scored yet")
            results.append({"text": string, "scores": dict(zip(self.labels, scores, strict=True)), "spans": spans[row]})
        return self.sheet.download(results, states, as_workbook)
