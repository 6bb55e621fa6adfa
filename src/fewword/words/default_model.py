"""The words model that needs no training: lexical substitution by a masked language model, in its embedding space."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch

from fewword.pretrained.load import defaults_for
from fewword.pretrained.substitutes import ContextReader, SubstituteScorer
from fewword.pretrained.vocabulary import usual_by_rank
from fewword.text.tokeniser import Rules
from fewword.vectors.neighbours import NEIGHBOURS
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.contexts import Episodes
from fewword.words.model.a_la_carte import WEIGHTED, Additive
from fewword.words.model.encoder_evidence import MOST_READ, mean_states
from fewword.words.model.placement import Placed
from fewword.words.predictor import Meanings, WordsPredictor
from fewword.words.settings import TrainSettings

SUBSTITUTES = "substitutes"
DISCOUNT = 0.6  # Logit adjustment: the share of a substitute's prior logit that is subtracted.
INVERSE_TEMPERATURE = 1.5  # inverse temperature of the softmax over substitutes


@dataclass(kw_only=True)
class DefaultPredictor(WordsPredictor):
    """A word's vector is the mean of its substitutes': the known words that could stand in its place."""

    reader: ContextReader
    scorer: SubstituteScorer

    def contexts_used(self, episodes: Episodes) -> np.ndarray:
        return episodes.counts.clip(max=MOST_READ)

    def in_bulk(self) -> AbstractContextManager[None]:
        return self.reader.in_bulk()

    def _guess(self, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector, and the probability that the model gives to its ten best substitutes together."""
        states = mean_states(self.reader, episodes)[0]
        centred = torch.from_numpy(self.vectors.directions - self.vectors.mean_direction)
        vectors = []
        beliefs = []
        for scores in self.scorer.in_parts(states, self.vectors.rules.stems(episodes.words)):
            vectors.append((INVERSE_TEMPERATURE * scores).softmax(dim=1) @ centred)
            beliefs.append(scores.softmax(dim=1).topk(NEIGHBOURS).values.sum(dim=1))
        return unit(torch.cat(vectors).numpy()), torch.cat(beliefs).numpy()

    def predict(
        self, episodes: Episodes, spelling: bool = True, method: str | None = None, distinct: bool = True
    ) -> np.ndarray:
        return self._guess(episodes)[0] if method is None else super().predict(episodes, spelling, method)

    def estimate(
        self,
        episodes: Episodes,
        spelling: bool = True,
        placed: bool = True,
        rough: bool = False,
        meanings: Meanings = (),
    ) -> tuple[Placed, np.ndarray]:
        predicted, confidences = self._guess(episodes)
        return Placed.freely(self.place(self.with_meanings(predicted, meanings))), confidences


def default_predictor(language: str) -> WordsPredictor:
    reader = ContextReader.load(defaults_for(language).reader)
    words, ids = reader.whole_words
    vectors = Vectors(words, reader.word_table(ids)[0])
    vectors.rules = Rules(language=language)
    additive = Additive(vectors, np.exp(usual_by_rank(ids)) * 1e6, WEIGHTED)
    scorer = SubstituteScorer(reader, ids, vectors.rules.stems(words), DISCOUNT)
    return DefaultPredictor(TrainSettings(), additive, None, SUBSTITUTES, reader=reader, scorer=scorer)
