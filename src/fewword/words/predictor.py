"""A fitted words model in memory: episodes in; vectors, confidences and neighbours out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewword.storage.model_folder import require_finite
from fewword.vectors.neighbours import nearest, ranks
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.data.episodes import EpisodeSettings, HeldOut
from fewword.words.data.queries import own_rows_of
from fewword.words.model import confidence
from fewword.words.model.inference import add_spelling, run_network
from fewword.words.model.linear import WEIGHTED, Additive
from fewword.words.model.network import HiCE
from fewword.words.settings import TrainSettings

HICE = "HiCE"
TUNED = "tuned à la carte"
ADDITIVE = "additive, weighted"

Method = Callable[[Episodes], np.ndarray]  # anything that gives each word of some episodes a vector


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

    @property
    def episode_settings(self) -> EpisodeSettings:
        return EpisodeSettings.parse(self.facts["episodes"], "the model")

    @property
    def network_in_use(self) -> HiCE | None:
        return self.network if self.method == HICE else None

    @cached_property
    def additive(self) -> Additive:
        return Additive(self.vectors, self.linear.counts, WEIGHTED)

    def predict(self, episodes: Episodes, spelling: bool = True, method: str | None = None) -> np.ndarray:
        """The raw prediction, which leaves out the mean that all base vectors share."""
        method = method or self.method
        if method == HICE and self.network is not None:
            return run_network(self.network, episodes, spelling)
        baseline = self.additive if method == ADDITIVE else self.linear
        return baseline.predict(episodes)

    @cached_property
    def _median_length(self) -> float:
        lengths = self.vectors.lengths
        return float(np.median(lengths[lengths > 0]))

    def place(self, predicted: np.ndarray, mean_share: float | None = None) -> np.ndarray:
        """A prediction as it goes into a vector file: with some of the shared mean, at the median length."""
        share = self.mean_share if mean_share is None else mean_share
        direction = unit(unit(predicted) + share * unit(self.vectors.mean_direction))
        return (direction * self._median_length).astype(np.float32)

    def signals(self, episodes: Episodes, own_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction from contexts alone, and its signals of confidence."""
        alone = self.predict(episodes, spelling=False)
        return alone, confidence.signals(alone, episodes, own_rows, self.linear)

    def with_spelling(self, alone: np.ndarray, episodes: Episodes) -> np.ndarray:
        """Correct a prediction from contexts alone by the words' spelling, which only the network can read."""
        return add_spelling(self.network_in_use, alone, episodes) if self.network_in_use else alone

    def infer(self, episodes: Episodes, spelling: bool = True, placed: bool = True) -> Predictions:
        assert self.calibration is not None
        own_rows = own_rows_of(episodes.words, self.vectors)
        alone, signals = self.signals(episodes, own_rows)
        predicted = self.with_spelling(alone, episodes) if spelling else alone
        vectors = self.place(predicted, self.mean_share if placed else 0.0)
        neighbours, _ = nearest(vectors, self.vectors, own_rows)
        confidences = self.calibration.confidence(signals, spelling)
        require_finite(vectors, confidences)
        return Predictions(vectors, confidences, neighbours)

    def reciprocal_ranks(
        self,
        held_out: HeldOut,
        method: str | None = None,
        shots: tuple[int, ...] = (2, 4, 6),
        spelling: bool = False,
        among: Vectors | None = None,
    ) -> np.ndarray:
        """One over the rank of each word's true vector, among all base vectors by default, averaged over `shots`."""
        among = self.vectors if among is None else among
        rows = np.array([among.index[word] for word in held_out.table["word"]])
        episodes = [held_out.episodes(k, self.window) for k in shots if k in held_out.shots]
        return np.mean([1 / ranks(self.predict(each, spelling, method), rows, among) for each in episodes], axis=0)
