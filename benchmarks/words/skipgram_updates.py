"""word2vec and nonce2vec: skip-gram steps on the new word alone, with every other vector frozen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from fewword.vectors.neighbours import ranks
from fewword.words.data.contexts import Episodes, places
from fewword.words.data.episodes import HeldOut

NOISE_WORDS = 32  # drawn once a step for all words, and weighted to count as `negative` words


@dataclass(frozen=True)
class SkipGramUpdates:
    inputs: np.ndarray
    outputs: np.ndarray
    counts: np.ndarray
    rate: float = 0.025
    window: int = 5
    epochs: int = 5
    negative: int = 5
    decay: float | None = (
        None  # nonce2vec: start from the sum of the contexts, and let the rate fall by e in this many pairs
    )

    def predict(self, episodes: Episodes) -> np.ndarray:
        """All words take their steps side by side: context by context, and token by token."""
        rng = np.random.default_rng(0)
        distance = np.abs(places(episodes.windows.shape[1] // 2))
        ratio = 1e-3 * self.counts.sum() / self.counts.clip(1)
        kept = np.minimum(1, np.sqrt(ratio) + ratio)[episodes.windows.clip(0)] * (episodes.windows >= 0)  # subsampling
        weights = (kept * ((self.window - distance + 1) / self.window).clip(0)).astype(np.float32)
        noise = np.cumsum(self.counts**0.75) / (self.counts**0.75).sum()
        steps = [
            (np.flatnonzero(episodes.counts > k), k, column)
            for k in range(episodes.counts.max())
            for column in np.flatnonzero(distance <= self.window)
        ]
        vectors = ((rng.random((len(episodes), self.inputs.shape[1])) - 0.5) / self.inputs.shape[1]).astype(np.float32)
        if self.decay:
            for words, k, column in steps:
                context = episodes.offsets[words] + k
                vectors[words] += kept[context, column, None] * self.inputs[episodes.windows[context, column].clip(0)]
        pairs = np.zeros(len(episodes), np.float32)
        for epoch in range(self.epochs):
            for words, k, column in steps:
                context = episodes.offsets[words] + k
                own = vectors[words]
                true = self.outputs[episodes.windows[context, column].clip(0)]
                weight = weights[context, column]
                false = self.outputs[noise[:-1].searchsorted(rng.random(NOISE_WORDS))]
                slope = expit(-(own * true).sum(axis=1))[:, None] * true
                slope -= self.negative / NOISE_WORDS * expit(own @ false.T) @ false
                fall = np.exp(-pairs[words] / self.decay) if self.decay else 1 - epoch / self.epochs
                vectors[words] += (self.rate * fall * weight)[:, None] * slope
                pairs[words] += weight
        return vectors

    def tuned(self, dev: HeldOut, rates: tuple[float, ...]) -> Self:
        """The learning rate with the best MRR on the dev words."""
        episodes = dev.episodes(4, 12)
        candidates = (replace(self, rate=rate) for rate in rates)
        return max(candidates, key=lambda each: (1 / ranks(each.predict(episodes), dev.rows, dev.text.vectors)).mean())
