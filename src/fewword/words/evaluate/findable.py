"""How well searches of a written vector file find held-out words, for the model and for simpler ways to write them."""

from typing import Any

import numpy as np

from fewword.training.statistics import bootstrap
from fewword.vectors.findability import Findings, HiddenWords, pair_f1
from fewword.words.data.episodes import HeldOut
from fewword.words.model.placement import Surroundings
from fewword.words.predictor import TUNED, Predictor

AS_WRITTEN = "as written by extend"
MEAN_ADDED = "the same guess, mean added"
BASELINE = f"{TUNED}, mean added"
SHOTS = (2, 4, 6)


class FileWithout:
    """The model's base vectors without the held-out words. Nothing that places them may see their true vectors."""

    def __init__(self, model: Predictor, held_out: HeldOut) -> None:
        self._model = model
        self._held_out = held_out
        self._hidden = HiddenWords(held_out.rows, model.vectors)
        self._around = Surroundings.without(held_out.rows, model.vectors, model.linear.counts, self._hidden.reach)

    def findings(self, method: str, k: int) -> Findings:
        model = self._model
        episodes = self._held_out.episodes(k, model.window)
        if method == AS_WRITTEN:
            return self._hidden.findings(model.as_one_file(episodes, self._around))
        predicted = model.predict(episodes, method=TUNED if method == BASELINE else None, distinct=False)
        return self._hidden.findings(model.place(predicted))


def _f1_gap(means: np.ndarray) -> np.ndarray:
    return pair_f1(means[..., :3]) - pair_f1(means[..., 3:])


def findability_rows(model: Predictor, held_out: HeldOut) -> list[dict[str, Any]]:
    """A row for each K and way of writing, with the difference of its pair F1 from the baseline's."""
    file = FileWithout(model, held_out)
    stems = held_out.table["stem"].to_numpy()
    rows = []
    for k in sorted(set(SHOTS) & set(held_out.shots)):
        by_method = {method: file.findings(method, k) for method in (AS_WRITTEN, MEAN_ADDED, BASELINE)}
        for method, findings in by_method.items():
            difference = bootstrap(np.hstack([findings.counts, by_method[BASELINE].counts]), _f1_gap, stems)
            rows.append({"method": method, "k": k, **findings.summary(), "difference": difference})
    return rows


def findability_of(model: Predictor, held_out: HeldOut, baseline: bool) -> dict[str, float]:
    """From six contexts, or from as many as there are."""
    k = min(SHOTS[-1], held_out.shots[-1])
    return FileWithout(model, held_out).findings(BASELINE if baseline else AS_WRITTEN, k).summary()
