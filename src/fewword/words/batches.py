"""Training batches: fresh episodes at every step, gathered from the token array with no loop over them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewword.training.devices import choose_device
from fewword.words.material import Material
from fewword.words.settings import TrainSettings
from fewword.words.spelling import spell

SPELLING_EVERY = {"narrow": 4, "paper": 1}  # steps; the CNN would be a third of a narrow step, and learns quickly
SHOT_CYCLE = {"narrow": (1, 4, 2, 6, 3, 4, 2, 10, 5, 3, 6), "paper": tuple(range(1, 11))}


class Batch(NamedTuple):
    windows: Tensor  # (words, K, 2 * window)
    seen: Tensor  # (words, K): whether the context trained the base vectors
    letters: Tensor | None  # (words, characters), on the steps that train the character CNN
    rows: Tensor  # (words,): the answers
    negatives: Tensor  # rows of other training words


class EpisodeSampler:
    """The batch of a step depends only on the seed and the step. Held-out words are neither targets nor negatives."""

    def __init__(self, material: Material, settings: TrainSettings, rivals: Material | None = None) -> None:
        """Negatives are the training words of `rivals`, or else of `material` itself."""
        table, self._occurrences, fresh = material.training_words()
        self._text, self._settings, self._seen, self._device = material.text, settings, ~fresh, choose_device()
        self._rows, self._letters = table["row"].to_numpy(), spell(table["word"].to_list())
        self._rivals = rivals.training_words()[0]["row"].to_numpy() if rivals else self._rows
        self._counts = self._occurrences.counts
        weights = self._counts**settings.frequency_power
        self._cumulative = np.cumsum(weights) / weights.sum()
        self.occurrences = len(self._occurrences.positions)

    def draw(self, step: int) -> Batch:
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, step])
        cycle, words = SHOT_CYCLE[settings.architecture], settings.batch_size
        shots = cycle[step % len(cycle)]
        target = self._cumulative[:-1].searchsorted(rng.random(words))
        # One context from each of K slices of the word's occurrences, so that they seldom repeat or share a page.
        along = (rng.random((words, 1)) + (np.arange(shots) + rng.random((words, shots))) / shots) % 1
        chosen = self._occurrences.offsets[target, None] + (along * self._counts[target, None]).astype(np.int64)
        windows = self._text.windows(self._occurrences.positions[chosen], settings.window).astype(np.int64)
        negatives = rng.choice(self._rivals, min(settings.negatives, len(self._rivals)), replace=False)
        arrays = (windows, self._seen[chosen], self._letters[target], self._rows[target], negatives)
        batch = Batch(*(torch.from_numpy(array).to(self._device) for array in arrays))
        return batch._replace(letters=None) if step % SPELLING_EVERY[settings.architecture] else batch
