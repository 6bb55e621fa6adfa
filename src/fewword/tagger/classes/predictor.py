"""A tagger of classes in memory: texts in, a decision for each text and a score for each token out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewword.sentences.pretrained import PretrainedPredictor, embed_passages
from fewword.storage.model_folder import require_finite
from fewword.tagger.classes.calibration import Calibration, Decisions
from fewword.tagger.classes.kernel import KernelModel
from fewword.tagger.spans import DIGITS, Tagged, spans_above
from fewword.text.characters import as_series
from fewword.text.languages import stop_words
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser

MOST_KEPT_WORDS = 50_000
MOST_LISTED = 50  # With more classes than this, a token's `scores` has only that of its row.
FUNCTION_WORDS = 0.6  # The share of its score that a stop word keeps. Read alone, it seems to mean more than it does.
SHARPNESS = 1.5  # A word's score is its share of the strongest word's, to this power.


class Known(NamedTuple):
    """What it learned from, so that it can learn again with more: the classes' names, and then the labelled rows."""

    vectors: np.ndarray
    classes: np.ndarray
    names: int
    draws: np.ndarray  # the hash of each labelled row's words


def embedded(encoder: PretrainedPredictor, texts: Sequence[str]) -> np.ndarray:
    """As queries, since encoders with prompts ask for that one where texts are compared with their like."""
    parts = embed_passages(lambda some, _: encoder.encode(some, "query"), as_series(list(texts)))
    return np.concatenate([np.zeros((0, encoder.dimensions), np.float32), *(vectors for _, vectors in parts)])


@dataclass
class ClassPredictor:
    encoder: PretrainedPredictor
    tokeniser: Tokeniser
    labels: list[str]
    model: KernelModel
    calibration: Calibration
    known: Known
    facts: dict[str, Any]  # how it was made and how it scored, for the card
    word_vectors: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def decide(self, vectors: np.ndarray) -> Decisions:
        """A text with no word has a vector of zeros, and no class."""
        has_words = np.count_nonzero(vectors, axis=1) > 0
        chances, fits = self.calibration.decide(self.model.judge(vectors))
        require_finite(chances)
        return Decisions(chances * has_words[:, None], fits & has_words)

    def _placed_words(self, words: pl.Series) -> np.ndarray:
        if len(self.word_vectors) > MOST_KEPT_WORDS:
            self.word_vectors.clear()
        new = words.filter(~words.is_in(list(self.word_vectors))).to_list()
        self.word_vectors.update(zip(new, embedded(self.encoder, new), strict=True))
        return self.model.placed(np.stack([self.word_vectors[word] for word in words]))

    def token_scores(self, text: Tokenised, vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How far each word's own vector points along the gradient of its row's class. A row's strongest scores 1."""
        if not len(text.start):
            return np.zeros(0)
        words = text.lower.unique(maintain_order=True)
        numbers = text.lower.cast(pl.Enum(words)).to_physical().to_numpy()
        gains = (self.model.slopes(vectors, classes) @ self._placed_words(words).T)[text.owners, numbers]
        weights = np.where(words.is_in(stop_words(text.rules.language)), FUNCTION_WORDS, 1.0)
        gains = gains.clip(1e-9) * (weights * words.str.contains(r"[\p{L}\p{N}\p{So}]").to_numpy().clip(1e-3))[numbers]
        strongest = np.zeros(len(text))
        np.maximum.at(strongest, text.owners, gains)
        return (gains / strongest[text.owners]) ** SHARPNESS

    def tagged(self, text: Tokenised, threshold: float, vectors: np.ndarray | None = None) -> Iterator[Tagged]:
        """For a row with no label, `runner_up` is the class that came nearest, and `confidence` is that class's."""
        vectors = embedded(self.encoder, text.texts) if vectors is None else vectors
        chances, fits = self.decide(vectors)
        best, second = np.argsort(-chances, axis=1, kind="stable")[:, :2].T
        scores = (self.token_scores(text, vectors, best) * fits[text.owners]).round(DIGITS)
        spans = spans_above(text, scores[:, None], [""], min(threshold, 1 - 1e-9))
        others = dict.fromkeys(self.labels if len(self.labels) <= MOST_LISTED else [], 0.0)
        for row, string in enumerate(text.texts):
            label = self.labels[best[row]]
            own = slice(text.offsets[row], text.offsets[row + 1])
            places = zip(text.start[own].tolist(), text.end[own].tolist(), scores[own].tolist(), strict=True)
            by_label = dict(zip(self.labels, chances[row].round(DIGITS).tolist(), strict=True))
            yield {
                "text": string,
                "label": label if fits[row] else None,
                "confidence": float(f"{chances[row].max():.{DIGITS}g}"),
                "runner_up": self.labels[second[row]] if fits[row] else label if string.strip() else None,
                "scores": by_label,
                "tokens": [
                    {"text": string[start:end], "start": start, "end": end, "scores": others | {label: score}}
                    for start, end, score in places
                ],
                "spans": [span | {"label": label} for span in spans[row]],
            }
