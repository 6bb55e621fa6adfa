"""A fitted words model in memory: episodes in; vectors, confidences and neighbours out."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from fewword.devices import half_precision
from fewword.storage.model_folder import require_finite
from fewword.vectors.lexicon import own_row
from fewword.vectors.neighbours import nearest, ranks
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.data.episodes import EpisodeSettings, HeldOut
from fewword.words.data.mentions import own_rows_of
from fewword.words.model import confidence
from fewword.words.model.a_la_carte import WEIGHTED, Additive
from fewword.words.model.encoder_evidence import EncoderEvidence
from fewword.words.model.hice import HiCE
from fewword.words.model.inference import add_spelling, run_network
from fewword.words.model.placement import CANDIDATES, Placed, Placement, Surroundings, spread
from fewword.words.settings import TrainSettings

HICE = "HiCE"
TUNED = "tuned à la carte"
ADDITIVE = "additive, weighted"

Method = Callable[[Episodes], np.ndarray]  # anything that gives each word of some episodes a vector
Meanings = Sequence[str | None]  # for each word of some episodes, what a glossary says that it means


@dataclass
class Predictions:
    vectors: np.ndarray
    confidence: np.ndarray
    neighbours: np.ndarray  # rows, nearest first


class Signals(NamedTuple):
    alone: np.ndarray  # the prediction from contexts alone
    features: np.ndarray  # the confidence model's inputs
    crowd: np.ndarray  # the rows of its nearest known words


@dataclass
class WordsPredictor:
    settings: TrainSettings
    linear: Additive  # tuned à la carte; it also holds the base vectors and their counts
    network: HiCE | None
    method: str = HICE  # the one that held-out words chose
    mean_share: float = 0.0  # how much of the vocabulary's mean direction `place` adds
    calibration: confidence.Calibration | None = None  # the last thing to be fitted
    facts: dict[str, Any] = field(default_factory=dict)  # how it was made and how it scored, for the card
    placement: Placement | None = None  # Without one, a written vector is what `place` gives.
    evidence: EncoderEvidence | None = None  # what a pretrained encoder adds
    removes_mean: bool = False  # The cosine loss teaches a network the shared mean, which no other method keeps.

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

    @property
    def reads_with_encoder(self) -> bool:
        """If so, a token store that it is given should keep its sentences as they were written."""
        return self.evidence is not None

    @cached_property
    def additive(self) -> Additive:
        return Additive(self.vectors, self.linear.counts, WEIGHTED)

    def predict(
        self, episodes: Episodes, spelling: bool = True, method: str | None = None, distinct: bool = True
    ) -> np.ndarray:
        """The raw prediction, which leaves out the mean that all base vectors share.

        Naming a `method` gives that method alone. For `distinct`, see `EncoderEvidence.correct`.
        """
        if method is None:
            return self.with_evidence(self.predict(episodes, spelling, self.method), episodes, distinct)
        if method == HICE and self.network is not None:
            return self.without_mean(run_network(self.network, episodes, spelling))
        baseline = self.additive if method == ADDITIVE else self.linear
        return baseline.predict(episodes)

    def without_mean(self, predicted: np.ndarray) -> np.ndarray:
        if not self.removes_mean:
            return predicted
        mean = unit(self.vectors.mean_direction)
        return predicted - np.outer(predicted @ mean, mean)

    def with_evidence(self, predicted: np.ndarray, episodes: Episodes, distinct: bool) -> np.ndarray:
        return self.evidence.correct(predicted, episodes, distinct) if self.evidence else predicted

    def contexts_used(self, episodes: Episodes) -> np.ndarray:
        return episodes.counts

    def in_bulk(self) -> AbstractContextManager[None]:
        """Inside this, the encoder caches its states and may run in half precision."""
        return self.evidence.reader.in_bulk() if self.evidence else nullcontext()

    @cached_property
    def _median_length(self) -> float:
        lengths = self.vectors.lengths
        return float(np.median(lengths[lengths > 0]))

    def place(self, predicted: np.ndarray, mean_share: float | None = None) -> np.ndarray:
        """A prediction with some of the shared mean, at the median length. It changes smoothly with the prediction."""
        share = self.mean_share if mean_share is None else mean_share
        direction = unit(unit(predicted) + share * unit(self.vectors.mean_direction))
        return (direction * self._median_length).astype(np.float32)

    def _written(
        self, predicted: np.ndarray, episodes: Episodes, crowd: np.ndarray, around: Surroundings | None = None
    ) -> Placed:
        """`crowd` has the rows of the words nearest to the prediction from contexts alone. Spelling changes few."""
        if self.placement is None:
            return Placed.freely(self.place(predicted))
        if self.evidence:
            crowd = self._nearest_known(predicted, episodes, around)
        directions, anchors = self.placement.place(predicted, episodes, crowd, around)
        return Placed(self.place(directions, 0.0), anchors)

    def _nearest_known(self, predicted: np.ndarray, episodes: Episodes, around: Surroundings | None) -> np.ndarray:
        known = around.vectors if around else self.vectors
        return nearest(predicted, known, own_rows_of(episodes.words, known), CANDIDATES)[0]

    def written(self, episodes: Episodes, around: Surroundings | None = None) -> Placed:
        """Each word as it would go into a vector file by itself. `around` stands in for the base vectors."""
        alone = self.predict(episodes, spelling=False, method=self.method)
        predicted = self.with_evidence(self.with_spelling(alone, episodes), episodes, distinct=False)
        return self._written(predicted, episodes, self._nearest_known(alone, episodes, around), around)

    def as_one_file(self, episodes: Episodes, around: Surroundings | None = None) -> np.ndarray:
        """The vectors that `extend` would write for all of these words together."""
        vectors, anchors = self.written(episodes, around)
        return spread(vectors, list(episodes.words), anchors, around.vectors if around else self.vectors)

    def _precision(self, rough: bool) -> torch.autocast:
        network = self.network_in_use
        return half_precision(network.device if network else torch.device("cpu"), rough and network is not None)

    def signals(self, episodes: Episodes, own_rows: np.ndarray, rough: bool = False) -> Signals:
        """The prediction from contexts alone, with its confidence features. Neighbours leave out `own_rows`."""
        with self._precision(rough):
            alone = self.predict(episodes, spelling=False, method=self.method)
        crowd = nearest(alone, self.vectors, own_rows, confidence.CROWD, rough)
        return Signals(alone, confidence.signals(alone, episodes, crowd, self.linear), crowd[0])

    def with_spelling(self, alone: np.ndarray, episodes: Episodes) -> np.ndarray:
        """Correct a prediction from contexts alone by the words' spelling, which only the network can read."""
        network = self.network_in_use
        return self.without_mean(add_spelling(network, alone, episodes)) if network else alone

    def with_meanings(self, predicted: np.ndarray, meanings: Meanings) -> np.ndarray:
        """A word's sure meaning counts as much as all else that is known of it, if its words have vectors."""
        stated = [number for number, means in enumerate(meanings) if means]
        if not stated:
            return predicted
        words = pl.Series(self.vectors.tokeniser.lists([meanings[number] or "" for number in stated]))
        owners = np.repeat(stated, words.list.len())
        rows = np.array([own_row(word, self.vectors) for word in words.explode().drop_nulls()], np.int64)
        weights = self.additive.row_weights[rows] * (rows >= 0)
        sums = np.zeros_like(predicted)
        np.add.at(sums, owners, weights[:, None] * (self.vectors.directions[rows] - self.vectors.mean_direction))
        known_share = np.bincount(owners, rows >= 0, len(predicted)) / np.bincount(owners, None, len(predicted)).clip(1)
        lengths = np.linalg.norm(predicted, axis=1) * known_share
        return (predicted + lengths[:, None] * unit(sums)).astype(np.float32)

    def estimate(
        self,
        episodes: Episodes,
        spelling: bool = True,
        placed: bool = True,
        rough: bool = False,
        meanings: Meanings = (),
    ) -> tuple[Placed, np.ndarray]:
        """Each word's vector, and its confidence. `rough` allows bfloat16, which is good to two digits."""
        assert self.calibration is not None
        alone, signals, crowd = self.signals(episodes, own_rows_of(episodes.words, self.vectors), rough)
        with self._precision(rough):
            predicted = self.with_spelling(alone, episodes) if spelling else alone
        predicted = self.with_evidence(predicted, episodes, distinct=not placed)
        if any(meanings):
            predicted = self.with_meanings(predicted, meanings)
            stated = np.flatnonzero([bool(means) for means in meanings])
            own_rows = own_rows_of([episodes.words[number] for number in stated.tolist()], self.vectors)
            crowd[stated] = nearest(predicted[stated], self.vectors, own_rows, confidence.CROWD, rough)[0]
        confidences = self.calibration.confidence(signals, spelling)
        require_finite(predicted, confidences)
        found = self._written(predicted, episodes, crowd) if placed else Placed.freely(self.place(predicted, 0.0))
        require_finite(found.vectors)
        return found, confidences

    def infer(
        self, episodes: Episodes, spelling: bool = True, placed: bool = True, meanings: Meanings = ()
    ) -> Predictions:
        (vectors, _), confidences = self.estimate(episodes, spelling, placed, meanings=meanings)
        neighbours, _ = nearest(vectors, self.vectors, own_rows_of(episodes.words, self.vectors))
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
