"""Each model's gate split, and its scores there. An item's side follows from its own hash, never from other data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewword.registry.gate import FEWEST_ITEMS, Evidence
from fewword.training.statistics import Interval, paired_difference
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params


class Trial:
    """The gate items that none of `models` has learned from. The first is the challenger.

    `seen` has the hashes of sentences to leave out besides: a document that is edited may change sides.
    """

    measure: str
    baseline: str
    clusters: np.ndarray  # for each item; those of one cluster are resampled together
    difference = ""  # what makes the models answer different questions, if anything

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        raise NotImplementedError

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        """The sentences that the workspace's model has seen."""
        return np.zeros(0, np.uint64)

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        """For each item: of this model, or of its baseline."""
        raise NotImplementedError

    def overall(self, scores: np.ndarray) -> float:
        return float(scores.mean())

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return paired_difference(ours, theirs, self.clusters)

    def evidence(self, challenger: Path, rival: Path | None, name: str | None) -> Evidence:
        """With no rival, against the baseline."""
        found = Evidence(self.measure, len(self.clusters), name or self.baseline)
        if found.items < FEWEST_ITEMS:
            return found
        ours, theirs = self.scores(challenger), self.scores(rival or challenger, baseline=rival is None)
        return replace(found, score=self.overall(ours), rival_score=self.overall(theirs), gain=self.gain(ours, theirs))
