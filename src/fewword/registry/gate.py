"""The promotion gate: what a challenger's scores say, and whether they make it the champion."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fewword.training.statistics import Interval

FEWEST_ITEMS = 20


class Decision(NamedTuple):
    outcome: Literal["promoted", "held", "refused"]  # held: the gate does not object, but a person must promote it
    reason: str


@dataclass(frozen=True)
class Evidence:
    """A challenger and its rival on the same items of the gate split."""

    measure: str
    items: int
    rival: str
    score: float = 0.0
    rival_score: float = 0.0
    gain: Interval | None = None  # None with too few items

    def __str__(self) -> str:
        if self.gain is None:
            return f"the gate split has only {self.items} usable items, too few to compare it with {self.rival}"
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
        return {f"gate.{name}": value for name, value in tags.items()}


def seed_noise(scores: list[float]) -> float:
    """The standard deviation of the difference between two trainings that differ only in their seed."""
    return float(np.sqrt(2) * np.std(scores, ddof=1))


def judge_first(evidence: Evidence) -> Decision:
    if evidence.gain is not None and evidence.gain.high < 0:
        return Decision("refused", f"It loses to its baseline: {evidence}.")
    if evidence.gain is None:
        return Decision("promoted", f"It is the first champion, untested: {evidence}.")
    return Decision("promoted", f"It is the first champion, and does not lose to its baseline: {evidence}.")


def judge(evidence: Evidence, noise: float | None = None) -> Decision:
    """Without `noise`, whether it could pass at all; measuring the noise takes further trainings."""
    if evidence.gain is None:
        return Decision("refused", f"It cannot be shown to be better: {evidence}.")
    if evidence.gain.low <= 0:
        return Decision("refused", f"It is {'worse' if evidence.gain.high < 0 else 'not clearly better'}: {evidence}.")
    if noise is not None and evidence.gain.low <= noise:
        return Decision("refused", f"Its gain is within the seed noise of {noise:.4f}: {evidence}.")
    return Decision("promoted", f"It is better, by more than the seed noise of {noise or 0:.4f}: {evidence}.")
