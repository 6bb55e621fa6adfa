"""Corrects a predicted vector with features from a pretrained encoder.

The encoder reads each context with the word, and any word with its stem, masked. Its mean hidden state gives several
feature vectors (*clues*) in the base space. The correction is a weighted sum of them, whose weights depend on the
number of contexts and are fitted on held-out words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewword.pretrained.substitutes import ContextReader, SubstituteScorer
from fewword.text.arrays import offsets_of, text_hashes
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes
from fewword.words.data.mentions import hidden_in

MOST_READ = 6  # of a word's contexts
DISCOUNT = 0.7  # Logit adjustment: the share of a substitute's prior logit that is subtracted.
INVERSE_TEMPERATURE = 2.0  # inverse temperature of the softmax over substitutes
RIVALS = 100  # nearest known words that are averaged
# All the clues come from the encoder, except the rivals: those are means of the prediction's nearest known words.
MAP_CLUES = ("state", "state, half whitened", "state, whitened")
RIVAL_CLUES = ("many rivals", "nearest rivals, whitened")
CLUES = (*MAP_CLUES, "substitutes", "substitutes, whitened", *RIVAL_CLUES)
LIKENESS_CLUES = (CLUES.index("state"), CLUES.index("substitutes"))  # The others only tell a word from its rivals.
ENCODER_CLUES = len(CLUES) - len(RIVAL_CLUES)


def contexts_read(episodes: Episodes, texts: Sequence[str]) -> np.ndarray:
    """The contexts that the encoder reads. A hash of their `texts` chooses them, so their order does not."""
    owners = episodes.owners
    order = np.lexsort((text_hashes(texts), owners))
    return order[np.arange(len(order)) - episodes.offsets[owners] < MOST_READ]


def mean_states(reader: ContextReader, episodes: Episodes) -> tuple[Tensor, Tensor]:
    """Each word's mean hidden state, and the number of contexts in it."""
    assert episodes.sentences is not None
    owners = episodes.owners
    rules = episodes.sentences.store.rules
    texts = episodes.sentences.texts()
    chosen = contexts_read(episodes, texts)
    contexts = hidden_in([episodes.words[owners[at]] for at in chosen], [texts[at] for at in chosen], rules)
    found = np.array([len(parts) > 1 for parts in contexts])
    counts = np.bincount(owners[chosen[found]], minlength=len(episodes))
    states = torch.from_numpy(reader.read([parts for parts in contexts if len(parts) > 1] or [["", ""]]))
    starts = torch.from_numpy(offsets_of(counts)[:-1])
    return F.embedding_bag(torch.arange(counts.sum()), states, starts), torch.from_numpy(counts).float()


@dataclass
class EncoderEvidence:
    reader: ContextReader
    vectors: Vectors
    centre: np.ndarray  # the mean of all states
    maps: np.ndarray  # (MAP_CLUES, width of a state, dimensions)
    whitening: np.ndarray  # (dimensions, dimensions): the inverse covariance of the base vectors, regularised
    substitute_rows: np.ndarray  # of the known words that the masked-LM head can predict; may be empty
    substitute_ids: np.ndarray
    scales: np.ndarray  # (CLUES,), which bring each clue to about length one
    likeness: np.ndarray  # (2, LIKENESS_CLUES): each weight's intercept, and its slope in log K
    weights: np.ndarray  # (2, CLUES)

    def tensors(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[2:]}

    @cached_property
    def _stems(self) -> np.ndarray:
        """A known word with the hidden word's stem would give it away."""
        return text_hashes(self.vectors.rules.stems(self.vectors.words))

    @cached_property
    def _centred(self) -> Tensor:
        return torch.from_numpy(self.vectors.directions - self.vectors.mean_direction)

    @cached_property
    def _scorer(self) -> SubstituteScorer:
        stems = self.vectors.rules.stems(self.vectors.words[row] for row in self.substitute_rows)
        scorer = SubstituteScorer(self.reader, self.substitute_ids, stems, DISCOUNT)
        scorer.calibrate(torch.from_numpy(self.centre))
        return scorer

    def _substitutes(self, states: Tensor, words: Sequence[str]) -> Tensor:
        """The mean vector of the known words that could stand in the word's place."""
        if not len(self.substitute_rows):
            return torch.zeros(len(states), self.vectors.dimensions)
        known = self._centred[torch.from_numpy(self.substitute_rows)]
        parts = self._scorer.in_parts(states, self.vectors.rules.stems(words))
        return torch.cat([(INVERSE_TEMPERATURE * scores).softmax(dim=1) @ known for scores in parts])

    def read(self, episodes: Episodes) -> tuple[Tensor, Tensor]:
        """The encoder's clues, (words, ENCODER_CLUES, dimensions), and the log of each word's number of contexts."""
        states, counts = mean_states(self.reader, episodes)
        mapped = torch.einsum("ws,msd->wmd", states - torch.from_numpy(self.centre), torch.from_numpy(self.maps))
        substitutes = self._substitutes(states, episodes.words)
        both = torch.stack([substitutes, substitutes @ torch.from_numpy(self.whitening)], dim=1)
        clues = torch.cat([mapped, both], dim=1) * torch.from_numpy(self.scales[:ENCODER_CLUES, None])
        return clues * (counts > 0)[:, None, None], torch.from_numpy(episodes.counts).clamp(max=10).log().float()

    def rivals(self, guesses: Tensor, episodes: Episodes) -> Tensor:
        """Means of each prediction's nearest known words, at two softmax temperatures. They act as hard negatives."""
        rows, closeness = map(torch.from_numpy, nearest(guesses.numpy(), self.vectors, top=RIVALS))
        is_relative = self._stems[rows.numpy()] == text_hashes(self.vectors.rules.stems(episodes.words))[:, None]
        closeness = closeness.masked_fill(torch.from_numpy(is_relative), -10)
        wide, close = (
            F.embedding_bag(rows, self._centred, per_sample_weights=(sharpness * closeness).softmax(dim=1), mode="sum")
            for sharpness in (10, 40)
        )
        scales = torch.from_numpy(self.scales[ENCODER_CLUES:, None])
        return torch.stack([wide, close @ torch.from_numpy(self.whitening)], dim=1) * scales

    def correct(self, predicted: np.ndarray, episodes: Episodes, distinct: bool = True) -> np.ndarray:
        """With `distinct`, aim at the true vector's rank. Without it, stay nearer to the word's neighbours."""
        guesses = F.normalize(torch.from_numpy(predicted), dim=1)
        clues, log_shots = self.read(episodes)
        alike = mixed(guesses, clues[:, LIKENESS_CLUES], log_shots, torch.from_numpy(self.likeness))
        if not distinct:
            return alike.numpy()
        clues = torch.cat([clues, self.rivals(alike, episodes)], dim=1)
        return mixed(guesses, clues, log_shots, torch.from_numpy(self.weights)).numpy()


def mixed(guesses: Tensor, clues: Tensor, log_shots: Tensor, weights: Tensor) -> Tensor:
    # guesses: (words, dimensions); clues: (words, clues, dimensions); log_shots: (words,); weights: (2, clues)
    by_word = weights[0] + weights[1] * log_shots[:, None]
    return guesses + (by_word[:, None] @ clues)[:, 0]
