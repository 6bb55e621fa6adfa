"""Retraining from the page: in a thread of its own, and always into a new folder. The better model stays in use."""

import logging
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.tagger.api import Tagger
from fewword.tagger.folder import corrections_verdict
from fewword.tagger.review.session import Session

log = logging.getLogger(__name__)

FEWEST_JUDGED = 5  # held-out rows or marks. Fewer cannot show that a model is worse.
NOISE = 0.05


def _entry(tagger: Tagger, folder: Path) -> dict[str, Any]:
    """Its scores are on the corrections, each held out in turn: `before` is that of the first model."""
    score = tagger.corrections_score
    assert score is not None
    if tagger.has_classes:
        measure, judged, before, after = "accuracy", score["held_out"], score["before"], score["after"]
        said = f"It learned from {score['rows']:,} reviewed rows."
        if judged:
            said += f" On the {judged:,} that could be held out, accuracy is {before:.3f} before and {after:.3f} after."
    else:
        measure, judged, before, after = "token F1", score["marks"], score["f1_before"], score["f1_after"]
        said = corrections_verdict(score)
    shown = f"{score['rows']:,} rows" + (f", {measure} {after:.2f}" if judged >= FEWEST_JUDGED else "")
    return {"name": folder.name, "folder": str(folder), "score": shown, "said": said} | (
        {"before": before, "after": after} if judged >= FEWEST_JUDGED else {}
    )


def is_worse(new: dict[str, Any], in_use: dict[str, Any]) -> bool:
    """Later corrections may be harder, so two retrained models are also compared by their gains on the first."""
    if "after" not in new:
        return False
    if new["after"] < new["before"]:
        return True
    if "after" not in in_use:
        return False
    gain, old_gain = (each["after"] - each["before"] for each in (new, in_use))
    return new["after"] < in_use["after"] - NOISE and gain < old_gain - NOISE


class Retraining:
    def __init__(self, session: Session, first_name: str, name: str, on_model: Callable[[Tagger], None]) -> None:
        """The new folders are called `name`-1, `name`-2 and so on."""
        self._session = session
        self._name = name
        self._on_model = on_model
        self.first = session.scored.tagger  # Each retraining starts from this, so an undone correction leaves no trace.
        self._record = session.store.path.with_name(f".{session.store.path.name}.{self.first.fingerprint}.json")
        self._starting = threading.Lock()
        self.status: dict[str, Any] = {"state": "idle"}
        self.models: list[dict[str, Any]] = [{"name": first_name, "score": "as it was given"}]
        self.in_use = 0
        if self._record.exists():
            self._resume()

    def _resume(self) -> None:
        try:
            record = read_json(self._record)
            self.models += record["models"]
            self.use(record["in_use"])
        except InputError as error:
            self.status = {"state": "failed", "message": f"Going on with {self.models[0]['name']}: {error}"}
            log.warning("%s", self.status["message"])
        if self.in_use:
            log.info("Going on with the retrained model %s.", self.models[self.in_use]["folder"])

    def use(self, number: int, opened: Tagger | None = None) -> None:
        """The choice is kept for the next time that this model and these corrections are reviewed."""
        if not 0 <= number < len(self.models):
            raise InputError(f"model: there are {len(self.models)} to choose from.")
        if number != self.in_use:
            tagger = opened or (Tagger.open(Path(self.models[number]["folder"])) if number else self.first)
            self._session.scored.take(tagger)
            self._on_model(tagger)
            self.in_use = number
        with atomic_write(self._record) as draft:
            write_json(draft, {"models": self.models[1:], "in_use": number})

    def _say(self, step: str, progress: float) -> None:
        self.status = {"state": "running", "step": step, "progress": progress}

    def retrain(self) -> dict[str, Any]:
        tagger = self._session.retrained(self.first, lambda share: self._say("Learning", 0.8 * share))
        self._say("Saving the model", 0.8)
        names = (Path(f"{self._name}-{number}").absolute() for number in count(1))
        folder = next(name for name in names if not name.exists())
        with self._session.scored.turn:
            tagger.save(folder)
        entry = _entry(tagger, folder)
        stays = is_worse(entry, self.models[self.in_use])
        self.models.append(entry)
        self.use(self.in_use if stays else len(self.models) - 1, tagger)
        kept = f" That is worse, so {self.models[self.in_use]['name']} stays in use." if stays else ""
        message = f"{entry['said']}{kept} The new model is in {folder}."
        log.info("%s", message)
        return {"state": "done", "message": message, "folder": str(folder), **(tagger.corrections_score or {})}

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
