"""The gate's second trial of a tagger: its highlights on the corrections that no training reads."""

from pathlib import Path

import numpy as np

from fewword.tagger.api import Tagger
from fewword.tagger.data.rows import LabelledRows, label_columns
from fewword.tagger.evaluate import baselines
from fewword.tagger.predictor import THRESHOLD
from fewword.training.statistics import RESAMPLES, Interval
from fewword.workspace.trials.trial import Trial


def _f1(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[..., 0] / counts[..., 1].clip(1)


class CorrectionsTrial(Trial):
    measure = "token F1 on held-out corrections"
    baseline = baselines.FREQUENCY

    def __init__(self, corrections: LabelledRows, train: LabelledRows) -> None:
        self._rows = corrections
        self._train = train
        self.clusters = corrections.draws()

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        """(rows, 2): the tokens that are rightly marked; and those that are marked, plus those that should be."""
        rows = self._rows
        assert rows.gold is not None
        if baseline:
            scores = baselines.relative_frequency(self._train.with_labels(rows.labels))(rows.text).tokens
        else:
            tagger = Tagger.open(folder)
            scores = label_columns(tagger.score(rows.text).tokens, tagger.labels, rows.labels)
        marked = scores > THRESHOLD
        by_token = np.column_stack([(marked & rows.gold).sum(axis=1), marked.sum(axis=1) + rows.gold.sum(axis=1)])
        return np.add.reduceat(by_token, rows.text.offsets[:-1])

    def overall(self, scores: np.ndarray) -> float:
        return float(_f1(scores.sum(axis=0)))

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        drawn = np.random.default_rng(0).multinomial(len(ours), np.full(len(ours), 1 / len(ours)), RESAMPLES)
        low, high = np.percentile(_f1(drawn @ ours) - _f1(drawn @ theirs), [2.5, 97.5])
        return Interval(self.overall(ours) - self.overall(theirs), float(low), float(high))
