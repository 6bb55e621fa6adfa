"""Training batches: new episodes and negative samples at every step, gathered from the token array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewword.devices import choose_device
from fewword.text.token_store import Occurrences
from fewword.words.data.contexts import spell
from fewword.words.data.episodes import TrainingData
from fewword.words.settings import TrainSettings

SPELLING_EVERY = {"narrow": 4, "paper": 1, "published": 1}  # steps; the CNN is a third of a narrow step
FEWEST_FRESH = 6  # fresh sentences that a word needs, to be drawn in the last phase of training
SHOT_CYCLE: dict[str, Sequence[int]] = {
    "narrow": (1, 4, 2, 6, 3, 4, 2, 10, 5, 3, 6),
    "paper": range(1, 11),
    "published": range(1, 11),
}


class EpisodeBatch(NamedTuple):
    windows: Tensor  # (words, K, 2 * window)
    seen: Tensor  # (words, K): whether the context trained the base vectors
    letters: Tensor | None  # (words, characters), on the steps that train the character CNN
    rows: Tensor  # (words,): the rows of the true vectors
    negatives: Tensor  # rows of other training words

    def part(self, words: slice) -> "EpisodeBatch":
        """Some of the words. The others' true vectors stay as in-batch negatives."""
        letters = None if self.letters is None else self.letters[words]
        rivals = torch.cat([self.rows, self.negatives])
        return EpisodeBatch(self.windows[words], self.seen[words], letters, self.rows[words], rivals)


class _WordPool:
    """Training words to draw from, the frequent ones more often."""

    def __init__(self, occurrences: Occurrences, seen: np.ndarray, frequency_power: float, fewest: int = 1) -> None:
        self.occurrences = occurrences
        self.seen = seen
        self.counts = occurrences.counts
        self.words = np.flatnonzero(self.counts >= fewest)
        self._cumulative = np.cumsum(self.counts[self.words] ** frequency_power)

    def draw(self, words: int, shots: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The words' numbers, and for each the numbers of `shots` occurrences."""
        target = self.words[self._cumulative[:-1].searchsorted(rng.random(words) * self._cumulative[-1])]
        # Stratified sampling: one context from each of K slices, so that they seldom repeat or share a document.
        along = (rng.random((words, 1)) + (np.arange(shots) + rng.random((words, shots))) / shots) % 1
        return target, self.occurrences.offsets[target, None] + (along * self.counts[target, None]).astype(np.int64)


class EpisodeSampler:
    """A batch depends only on the seed and the step. Held-out words are neither targets nor negatives.

    Text that trained the base vectors is plentiful but too easy, so training finishes on fresh text alone.
    """

    def __init__(self, data: TrainingData, settings: TrainSettings, rivals: TrainingData | None = None) -> None:
        """Negatives are the training words of `rivals`, or else of `data` itself."""
        table, occurrences, fresh = data.training_words()
        self._text = data.text
        self._settings = settings
        self._device = choose_device()
        self._rows = table["row"].to_numpy()
        self._letters = spell(table["word"].to_list())
        self._rivals = rivals.training_words().table["row"].to_numpy() if rivals else self._rows
        self._all = _WordPool(occurrences, ~fresh, settings.frequency_power)
        self._fresh = _WordPool(occurrences.where(fresh), ~fresh[fresh], settings.frequency_power, FEWEST_FRESH)
        if fresh.all() or not len(self._fresh.words):
            self._fresh = self._all
        self.occurrences = len(occurrences.positions)

    def draw(self, step: int, spent: float = 0.0) -> EpisodeBatch:
        """The batch for a step. `spent` is the share of the training budget that has been used."""
        settings = self._settings
        rng = np.random.default_rng([settings.seed, step])
        cycle = SHOT_CYCLE[settings.architecture]
        pool = self._fresh if spent >= 1 - settings.fresh_finish else self._all
        target, chosen = pool.draw(settings.batch_size, cycle[step % len(cycle)], rng)
        windows = self._text.windows(pool.occurrences.positions[chosen], settings.window).astype(np.int64)
        negatives = rng.choice(self._rivals, min(settings.negatives, len(self._rivals)), replace=False)
        arrays = (windows, pool.seen[chosen], self._letters[target], self._rows[target], negatives)
        batch = EpisodeBatch(*(torch.from_numpy(array).to(self._device) for array in arrays))
        trains_spelling = step % SPELLING_EVERY[settings.architecture] == 0
        return batch if trains_spelling else batch._replace(letters=None)
