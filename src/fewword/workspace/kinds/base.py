"""What a kind's file is built on: the test that the gate runs, its result, and the summary of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fewword.metrics import Interval, paired_difference
from fewword.report import tables
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params

FEWEST_ITEMS = 20

Results = dict[str, Any]


class Decision(NamedTuple):
    outcome: Literal["promoted", "held", "refused"]  # held: the gate does not object, but a person must promote it
    reason: str


@dataclass(frozen=True)
class GateResult:
    """A challenger and its rival on the same items of the gate split."""

    measure: str
    items: int
    rival: str
    score: float = 0.0
    rival_score: float = 0.0
    gain: Interval | None = None  # None with too few items
    also: tuple["GateResult", ...] = ()  # from the tests that did not decide

    @property
    def is_clear_loss(self) -> bool:
        return self.gain is not None and self.gain.high < 0

    def __str__(self) -> str:
        return "; and ".join(each._in_words() for each in (self, *self.also))

    def _in_words(self) -> str:
        if self.gain is None:
            few = f"the gate split has only {self.items} usable items"
            return f"{few}, too few to compare it with {self.rival} by {self.measure}"
        return (
            f"{self.measure} {self.score:.3f} against {self.rival_score:.3f} for {self.rival}, "
            f"{self.gain} on {self.items:,} gate items"
        )

    def tags(self) -> dict[str, object]:
        tags: dict[str, object] = {"measure": self.measure, "items": self.items, "rival": self.rival}
        if self.gain is not None:
            figures = {"score": self.score, "rival_score": self.rival_score, "gain": self.gain.value}
            figures |= {"gain_low": self.gain.low, "gain_high": self.gain.high}
            tags |= {name: round(value, 6) for name, value in figures.items()}
        for other in self.also:
            tags |= {name.replace("gate.", "also."): value for name, value in other.tags().items()}
        return {f"gate.{name}": value for name, value in tags.items()}


class GateTest:
    """The gate items that none of `models` has learned from. The first is the challenger.

    `seen` has the hashes of sentences to leave out besides: a document that is edited may change sides.
    """

    measure: str
    baselines: tuple[str, ...]  # A model is judged against the best of these.
    has_baseline = True
    clusters: np.ndarray  # for each item; those of one cluster are resampled together
    difference = ""  # what makes the models answer different questions, if anything
    others: tuple["GateTest", ...] = ()  # further tests of the same models
    others_only_veto = False  # They can then promote only where both models score 0 on this test.

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        raise NotImplementedError

    @classmethod
    def of(cls, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> "GateTest":
        """The test that suits these models."""
        return cls(workspace, params, models, seen)

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        """The sentences that the workspace's model has seen."""
        return np.zeros(0, np.uint64)

    def scores(self, folder: Path, baseline: str | None = None) -> np.ndarray:
        """For each item: of this model, or of the baseline of that name, made with this model's vectors."""
        raise NotImplementedError

    def decide(self, folder: Path, rival: Path | None, name: str) -> tuple[Decision, dict[str, object]]:
        """A kind that follows its data has rules of its own. Also gives the evidence, as tags."""
        raise NotImplementedError

    def overall(self, scores: np.ndarray) -> float:
        return float(scores.mean())

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return paired_difference(ours, theirs, self.clusters)

    def compared(self, ours: np.ndarray, theirs: np.ndarray, name: str, measure: str | None = None) -> GateResult:
        scores = self.overall(ours), self.overall(theirs)
        return GateResult(measure or self.measure, len(self.clusters), name, *scores, self.gain(ours, theirs))

    def against_model(self, folder: Path, rival: Path, name: str) -> GateResult:
        if len(self.clusters) < FEWEST_ITEMS:
            return GateResult(self.measure, len(self.clusters), name)
        return self.compared(self.scores(folder), self.scores(rival), name)

    def against_baseline(self, folder: Path, newest: Path) -> GateResult:
        """The baselines are those of the `newest` model, since they too gain from new data."""
        if len(self.clusters) < FEWEST_ITEMS:
            return GateResult(self.measure, len(self.clusters), self.baselines[0])
        scores = {name: self.scores(newest, name) for name in self.baselines}
        best = max(scores, key=lambda name: self.overall(scores[name]))
        return self.compared(self.scores(folder), scores[best], best)


class Summary(NamedTuple):
    caption: str
    scores: list[Any]  # These are as they were stored, for programs.
    table: tables.Table  # These are the same scores, for people.
