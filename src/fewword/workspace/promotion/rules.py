"""The gate's rules: whether a challenger's scores make it the champion."""

from typing import Literal, NamedTuple

import numpy as np

from fewword.workspace.trials.trial import Evidence


class Decision(NamedTuple):
    outcome: Literal["promoted", "held", "refused"]  # held: the gate does not object, but a person must promote it
    reason: str


def seed_noise(scores: list[float]) -> float:
    """The standard deviation of the difference between two trainings that differ only in their seed."""
    return float(np.sqrt(2) * np.std(scores, ddof=1))


def deciding(found: list[Evidence]) -> int:
    """Which of several trials decides: one that it clearly loses, or else its clearest win, or else the first."""
    gains = {at: evidence.gain for at, evidence in enumerate(found) if evidence.gain is not None}
    losses = [at for at, gain in gains.items() if gain.high < 0]
    wins = sorted((at for at, gain in gains.items() if gain.low > 0), key=lambda at: -gains[at].low)
    return [*losses, *wins, 0][0]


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
