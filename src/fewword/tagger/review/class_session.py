"""A review in which a person chooses each row's class."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.formats.cell_types import as_text
from fewword.formats.label_columns import label_key
from fewword.tagger.api import ClassTagger
from fewword.tagger.classes.fit import chosen_unlabelled, refitted
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.classes.predictor import Known, embedded
from fewword.tagger.data.corrections import CorrectionStore
from fewword.tagger.data.label_values import NO_LABEL
from fewword.tagger.data.rows import draws_of
from fewword.tagger.fit_corrections import OnProgress
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.review.active_learning import ScoredClasses
from fewword.tagger.review.session import NOTHING_YET, Records, Session
from fewword.tagger.review.sheet import Marks, ReviewedSheet
from fewword.tagger.spans import Tagged

UNLABELLED = -2
CANDIDATES = 5
SURE = 0.8  # A label that the model has not learned from looks wrong if it is this sure of another.
ROWS_A_STEP = 2_000


class ClassSession(Session):
    def __init__(self, sheet: ReviewedSheet, tagger: ClassTagger, turn: threading.Lock, corrections: Path) -> None:
        store = CorrectionStore(corrections, tagger.labels, "label")
        super().__init__(sheet, ScoredClasses(sheet.text, tagger, turn), store)
        self._numbers = {NO_LABEL: NONE} | {label_key(label): number for number, label in enumerate(self.labels)}
        self._draws = draws_of(sheet.text.texts)
        self._in_sheet = self._column_of_classes()
        self._in_training = self._learned_by(tagger, self._in_sheet)
        self._earlier = np.where(self._in_training == UNLABELLED, self._in_sheet, self._in_training)

    def _by_draw(self, draws: Any, classes: Any) -> np.ndarray:
        """For each row, the class that is given for its words, or UNLABELLED."""
        if not len(draws):
            return np.full(len(self._draws), UNLABELLED)
        order = np.argsort(draws)
        found = order[np.searchsorted(draws, self._draws, sorter=order).clip(max=len(order) - 1)]
        return np.where(np.asarray(draws)[found] == self._draws, np.asarray(classes)[found], UNLABELLED)

    def _learned_by(self, tagger: ClassTagger, own: np.ndarray) -> np.ndarray:
        """Each row's class in training. If copies of its text had several, its `own` is preferred."""
        known = tagger.classes.known
        classes = known.classes[known.names :]
        pairs = pl.DataFrame({"draw": known.draws, "class": classes}).to_struct()
        is_own = pl.DataFrame({"draw": self._draws, "class": own}).to_struct().is_in(pairs.implode())
        return np.where(is_own, own, self._by_draw(known.draws, classes))

    def _column_of_classes(self) -> np.ndarray:
        """The labels that the sheet came with. They are only checked: a program may have given them."""
        for column in self.sheet.cells:
            cells = as_text(column).fill_null("")
            numbers = {cell: self._numbers.get(label_key(cell), UNLABELLED) for cell in cells.unique()}
            classes = cells.replace_strict(numbers).to_numpy()
            if (classes >= 0).sum() > (cells != "").sum() / 2:
                return classes
        return np.full(len(self._draws), UNLABELLED)

    def _number(self, label: str) -> int:
        return self._numbers.get(label_key(label), UNLABELLED)

    def _on_page(self, records: Records) -> np.ndarray:
        by_text = {text: self._number(record["label"]) for text, record in records.items()}
        return self._texts.replace_strict(by_text, default=UNLABELLED, return_dtype=pl.Int64).to_numpy()

    def _given(self, records: Records) -> np.ndarray:
        """Each row's class by a person: on this page, or else in training, or else in the sheet."""
        on_page = self._on_page(records)
        return np.where(on_page == UNLABELLED, self._earlier, on_page)

    def _rivals(self, records: Records) -> np.ndarray:
        """For a row whose label looks wrong, the class that it looks like. For any other, UNLABELLED."""
        given = self._given(records)
        doubts = self.scored.tagger.classes.facts["doubts"]
        held_out = self._by_draw([draw for draw, _ in doubts], [guess for _, guess in doubts])
        is_sure = (self.scored.confidence > SURE) & self.scored.is_current
        is_learned = self._learned_by(self.scored.tagger, given) == given
        rivals = np.where(is_learned, held_out, np.where(is_sure, self.scored.classes, UNLABELLED))
        is_open = (given != UNLABELLED) & (self._on_page(records) != self._earlier)  # A confirmed label is settled.
        return np.where(is_open & (rivals != given) & (rivals >= 0), rivals, UNLABELLED)

    def _doubted(self, records: Records) -> np.ndarray:
        return self._rivals(records) != UNLABELLED

    def _is_done(self, records: Records) -> np.ndarray:
        return super()._is_done(records) | (self._in_training != UNLABELLED)

    def _current(self, records: Records) -> np.ndarray:
        given = self._given(records)
        return np.where(given == UNLABELLED, self.scored.classes, given)

    def _with_label(self, label: int, records: Records) -> np.ndarray:
        return self._current(records) == label

    def _scores(self, label: int) -> np.ndarray:
        return self.scored.confidence

    def _tagged(self, rows: np.ndarray) -> list[Tagged]:
        with self.scored.turn:
            predictor = self.scored.tagger.classes
            return list(predictor.tagged(self.sheet.text.select(rows), THRESHOLD, self.scored.vectors[rows]))

    def _verdicts(self, rows: np.ndarray, records: Records) -> list[dict[str, Any]]:
        current, rivals = self._current(records)[rows].tolist(), self._rivals(records)[rows].tolist()
        verdicts = []
        for own, rival, result in zip(current, rivals, self._tagged(rows), strict=True):
            chances = list(result["scores"].values())
            best = np.argsort(chances)[::-1][:CANDIDATES].tolist()
            offered = dict.fromkeys([*best, *(number for number in (own, rival) if number >= 0)])
            words = [place for place, token in enumerate(result["tokens"]) if max(token["scores"].values()) > THRESHOLD]
            verdict = {"marks": [[own] if own >= 0 else []], "words": words if own == best[0] else []}
            verdict |= {"candidates": [[number, chances[number]] for number in offered]}
            verdicts.append(verdict | {"rival": rival if rival >= 0 else None})
        return verdicts

    def _decided(self, row: int, marks: Marks) -> str:
        if len(marks) != 1 or len(marks[0]) > 1 or max(marks[0], default=0) >= len(self.labels):
            raise InputError(f"marks: expected one list, with one of the {len(self.labels)} classes or with none.")
        return self.labels[marks[0][0]] if marks[0] else NO_LABEL

    def _results(self, rows: np.ndarray, records: Records) -> list[Tagged]:
        """A row that a person has labelled has a confidence of 1, and words only if the model agrees."""
        given = np.where(self._is_done(records), self._given(records), UNLABELLED)
        results = []
        for some in np.split(rows, range(ROWS_A_STEP, len(rows), ROWS_A_STEP)):
            for row, result in zip(some, self._tagged(some), strict=True):
                if given[row] != UNLABELLED:
                    label = None if given[row] == NONE else self.labels[given[row]]
                    spans = result["spans"] if label == result["label"] else []
                    result |= {"label": label, "confidence": 1.0, "runner_up": None, "spans": spans}
                results.append({key: result[key] for key in ("text", "label", "confidence", "runner_up", "spans")})
        return results

    def retrained(self, first: ClassTagger, on_progress: OnProgress) -> ClassTagger:
        """The sheet's other rows serve as the unlabelled ones."""
        decided = {text: self._number(record["label"]) for text, record in self.store.records().items()}
        texts = [text for text, number in decided.items() if number != UNLABELLED]
        if not texts:
            raise InputError(NOTHING_YET)
        classes = np.array([decided[text] for text in texts])
        rows = chosen_unlabelled(self.sheet.text.texts, np.append(first.classes.known.draws, draws_of(texts)))
        while self.scored.score_some(rows):
            on_progress(0.3 * self.scored.is_read[rows].mean())
        with self.scored.turn:
            more = Known(embedded(first.classes.encoder, texts), classes, 0, draws_of(texts))
        unlabelled = self.scored.vectors[rows]
        return ClassTagger(refitted(first.classes, more, unlabelled, lambda share: on_progress(0.3 + 0.7 * share)))
