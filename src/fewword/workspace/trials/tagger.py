"""The gate's items and scores for the tagger."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewword.formats.labels import listed
from fewword.tagger import folder as tagger_folder
from fewword.tagger.data.labelled import GATE_SHARE
from fewword.tagger.evaluate import baselines as tagger_baselines
from fewword.tagger.evaluate.metrics import average_precision, average_precision_gain
from fewword.tagger.training import learnable
from fewword.training.statistics import Interval
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages.tagger import labelled_rows
from fewword.workspace.trials.trial import Trial


class TaggerTrial(Trial):
    """The mean over the labels that all the models have."""

    measure, baseline = "sentence average precision", tagger_baselines.FREQUENCY

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        self._train, held_out = learnable(labelled_rows(workspace, params))
        rows = held_out.select(held_out.draws() < GATE_SHARE)
        known = [tagger_folder.open_model(folder).labels for folder in models]
        if set(known[0]) != set(known[-1]):
            self.difference = f"Its labels are {listed(known[0])}, and the champion's {listed(known[-1])}."
        present = np.array(rows.labels)[rows.targets.any(axis=0)].tolist()
        self._rows = rows.with_labels([label for label in present if all(label in each for each in known)])
        self.clusters = self._rows.draws() if self._rows.labels else np.zeros(0)

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        rows = self._rows
        if baseline:
            return tagger_baselines.relative_frequency(self._train.with_labels(rows.labels))(rows.text).texts
        model = tagger_folder.open_model(folder)
        return (
            replace(rows, labels=model.labels, targets=model.score(rows.text).texts, gold=None)
            .with_labels(rows.labels)
            .targets
        )

    def overall(self, scores: np.ndarray) -> float:
        return float(np.mean([average_precision(*pair) for pair in zip(scores.T, self._rows.targets.T, strict=True)]))

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return average_precision_gain(ours, theirs, self._rows.targets, self.clusters)
