"""A fitted words model in memory: episodes in; vectors, confidences and neighbours out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.model import confidence
from fewword.words.model.inference import add_spelling, run_network
from fewword.words.model.linear import WEIGHTED, Additive
from fewword.words.model.network import HiCE
from fewword.words.settings import TrainSettings

HICE, TUNED, ADDITIVE = "HiCE", "tuned à la carte", "additive, weighted"


@dataclass
class Predictions:
    vectors: np.ndarray
    confidence: np.ndarray
    neighbours: np.ndarray  # rows, nearest first


@dataclass
class Predictor:
    settings: TrainSettings
    linear: Additive  # tuned à la carte; it also holds the base vectors and their counts
    network: HiCE | None
    method: str = HICE  # the one that held-out words chose
    mean_share: float = 0.0  # how much of the vocabulary's mean direction `place` adds
    calibration: confidence.Calibration | None = None  # the last thing to be fitted
    facts: dict[str, Any] = field(default_factory=dict)  # how it was made and how it scored, for the card

    @property
    def vectors(self) -> Vectors:
        return self.linear.vectors

    @property
    def window(self) -> int:
        return max(self.settings.window, self.linear.window)

    @cached_property
    def additive(self) -> Additive:
        return Additive(self.vectors, self.linear.counts, WEIGHTED)

    def predict(self, episodes: Episodes, spelling: bool = True, method: str | None = None) -> np.ndarray:
        """The raw prediction, which leaves out the mean that all base vectors share."""
        method = method or self.method
        if method == HICE and self.network is not None:
            return run_network(self.network, episodes, spelling)
        return (self.additive if method == ADDITIVE else self.linear).predict(episodes)

    @cached_property
    def _typical(self) -> tuple[np.ndarray, float]:
        lengths = self.vectors.lengths
        return unit(self.vectors.mean_direction), float(np.median(lengths[lengths > 0]))

    def place(self, predicted: np.ndarray, mean_share: float | None = None) -> np.ndarray:
        """A prediction as it goes into a vector file: with some of the shared mean, at the median length."""
        mean, length = self._typical
        share = self.mean_share if mean_share is None else mean_share
        return (unit(unit(predicted) + share * mean) * length).astype(np.float32)

    def signals(self, episodes: Episodes, own_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction from contexts alone, and its signals of confidence."""
        alone = self.predict(episodes, spelling=False)
        return alone, confidence.signals(alone, episodes, own_rows, self.linear)

    def spelt(self, alone: np.ndarray, episodes: Episodes) -> np.ndarray:
        return add_spelling(self.network, alone, episodes) if self.method == HICE and self.network else alone

    def infer(
        self, episodes: Episodes, own_rows: np.ndarray, spelling: bool = True, placed: bool = True
    ) -> Predictions:
        assert self.calibration is not None
        alone, features = self.signals(episodes, own_rows)
        vectors = self.place(self.spelt(alone, episodes) if spelling else alone, None if placed else 0.0)
        return Predictions(
            vectors, self.calibration.confidence(features, spelling), nearest(vectors, self.vectors, own_rows)[0]
        )
