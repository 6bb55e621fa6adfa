"""A review in which a person marks the words that earn each label."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from fewword.errors import InputError
from fewword.formats.label_columns import label_key
from fewword.tagger.api import Tagger
from fewword.tagger.data.corrections import CorrectionStore, Span, read_corrections
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.fit_corrections import OnProgress
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.review.active_learning import ScoredRows
from fewword.tagger.review.session import NOTHING_YET, Records, Session
from fewword.tagger.review.sheet import Marks, ReviewedSheet
from fewword.tagger.spans import Tagged, spans_above

ROWS_A_STEP = 50


class WordSession(Session):
    def __init__(self, sheet: ReviewedSheet, tagger: Tagger, turn: threading.Lock, corrections: Path) -> None:
        super().__init__(sheet, ScoredRows(sheet.text, tagger, turn), CorrectionStore(corrections, tagger.labels))

    def _with_label(self, label: int, records: Records) -> np.ndarray:
        key = label_key(self.labels[label])
        marked = [text for text, each in records.items() for span in each["spans"] if label_key(span["label"]) == key]
        flagged = self.scored.text_scores[:, label] > THRESHOLD
        return self._among(marked) | (flagged & ~self._among(list(records)))

    def _scores(self, label: int) -> np.ndarray:
        return self.scored.text_scores.max(axis=1) if label < 0 else self.scored.text_scores[:, label]

    def _verdicts(self, rows: np.ndarray, records: Records) -> list[dict[str, Any]]:
        verdicts = []
        for row in rows.tolist():
            proposed = [np.flatnonzero(column).tolist() for column in self.scored.marks(np.array([row])).T]
            record = records.get(self.sheet.text.texts[row])
            marks = self.sheet.marks_of(row, record["spans"], self.labels) if record else proposed
            strongest = self.scored.token_scores[self.sheet.tokens(row)].argmax(axis=0).tolist()
            verdicts.append({"marks": marks, "scores": self.scored.text_scores[row].tolist(), "strongest": strongest})
        return verdicts

    def _decided(self, row: int, marks: Marks) -> list[Span]:
        return self.sheet.spans_of(row, marks, self.labels)

    def _results(self, rows: np.ndarray, records: Records) -> list[Tagged]:
        """A reviewed row has a score of 1 or 0."""
        text = self.sheet.text.select(rows)
        spans = spans_above(text, self.scored.marks(rows).astype(float), self.labels, THRESHOLD)
        results = []
        for row, string, own in zip(rows.tolist(), text.texts, spans, strict=True):
            scores = self.scored.text_scores[row].tolist()
            if string in records:
                marks = self.sheet.marks_of(row, records[string]["spans"], self.labels)
                own = self.sheet.spans_of(row, marks, self.labels)
                scores = [float(bool(places)) for places in marks]
            results.append({"text": string, "scores": dict(zip(self.labels, scores, strict=True)), "spans": own})
        return results

    def _read_corrections(self, first: Tagger, on_progress: OnProgress) -> LabelledRows | None:
        """The corrections, which the encoder has then read."""
        path = self.store.path
        rows = read_corrections([path], first.labels, first.tokeniser) if path.exists() else None
        if rows is not None and self.scored.has_encoder:
            for start in range(0, len(rows), ROWS_A_STEP):
                on_progress(start / len(rows))
                with self.scored.turn:
                    first.score(
                        rows.text.select(np.arange(start, min(start + ROWS_A_STEP, len(rows)))), self.scored.kept
                    )
        return rows

    def read_ahead(self, first: Tagger) -> None:
        self._read_corrections(first, lambda _: None)

    def retrained(self, first: Tagger, on_progress: OnProgress) -> Tagger:
        rows = self._read_corrections(first, lambda share: on_progress(0.25 * share))
        if rows is None:
            raise InputError(NOTHING_YET)
        with self.scored.turn:
            return first.retrained(rows, self.scored.kept, lambda share: on_progress(0.25 + 0.75 * share))
