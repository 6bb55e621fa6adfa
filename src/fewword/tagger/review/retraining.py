"""Retraining from the page: in a thread of its own, with progress to show, and always into a new folder."""

import logging
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fewword.errors import InputError
from fewword.tagger.api import Tagger
from fewword.tagger.data.corrections import read_corrections
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.folder import corrections_verdict
from fewword.tagger.review.active_learning import ScoredRows

log = logging.getLogger(__name__)

ROWS_A_STEP = 50


class Retraining:
    def __init__(self, scored: ScoredRows, corrections: Path, name: str, on_model: Callable[[Tagger], None]) -> None:
        """The new folders are called `name`-1, `name`-2 and so on."""
        self._scored = scored
        self._corrections = corrections
        self._name = name
        self._on_model = on_model
        self._first = scored.tagger  # Each retraining starts from this, so an undone correction leaves no trace.
        self._starting = threading.Lock()
        self.status: dict[str, Any] = {"state": "idle"}

    def _say(self, step: str, progress: float) -> None:
        self.status = {"state": "running", "step": step, "progress": progress}

    def read_ahead(self, on_progress: Callable[[float], None] = lambda _: None) -> LabelledRows | None:
        """The corrections, which the encoder has then read."""
        rows = (
            read_corrections([self._corrections], self._first.labels, self._first.tokeniser)
            if self._corrections.exists()
            else None
        )
        if rows is not None and self._first.predictor.reader.encoder:
            for start in range(0, len(rows), ROWS_A_STEP):
                on_progress(start / len(rows))
                with self._scored.turn:
                    some = np.arange(start, min(start + ROWS_A_STEP, len(rows)))
                    self._first.score(rows.text.select(some), self._scored.kept)
        return rows

    def retrain(self) -> dict[str, Any]:
        rows = self.read_ahead(lambda share: self._say("Reading the corrections", 0.2 * share))
        if rows is None:
            raise InputError("There are no corrections yet. Accept or correct some rows first.")
        with self._scored.turn:
            tagger = self._first.retrained(
                rows, self._scored.kept, lambda share: self._say("Learning", 0.2 + 0.6 * share)
            )
            self._say("Saving the model", 0.8)
            names = (Path(f"{self._name}-{number}").absolute() for number in count(1))
            folder = next(name for name in names if not name.exists())
            tagger.save(folder)
        self._scored.take(tagger)
        self._on_model(tagger)
        assert tagger.corrections_score is not None
        message = f"{corrections_verdict(tagger.corrections_score)} The new model is in {folder}."
        log.info("%s", message)
        return {"state": "done", "message": message, "folder": str(folder), **tagger.corrections_score}

    def _run(self) -> None:
        try:
            self.status = self.retrain()
        except Exception as error:  # Whatever went wrong, the page must hear of it.
            self.status = {"state": "failed", "message": f"Not retrained: {error}"}

    def start(self) -> None:
        """A request that comes while one is running joins that one."""
        with self._starting:
            if self.status["state"] != "running":
                self._say("Reading the corrections", 0)
                threading.Thread(target=self._run, daemon=True).start()
