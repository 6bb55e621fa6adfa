"""Word vectors as the other two models read them: the base vectors, and a words model for the words that they lack."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from fewword.errors import InputError
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.vectors.lexicon import UNKNOWN, own_row, stand_in
from fewword.vectors.word_vectors import Vectors, unit
from fewword.words.data.mentions import locate
from fewword.words.folder import open_model, save_model
from fewword.words.predictor import WordsPredictor

log = logging.getLogger(__name__)

VECTORS = "vectors"  # a model folder holds this sub-folder, or the next, or neither
WORDS_MODEL = "words"
QUERIES_A_CALL = 20_000


@dataclass
class Lookup:
    vectors: Vectors
    model: WordsPredictor | None = None

    @classmethod
    def of(cls, vectors: Vectors | None, model_folder: Path | None) -> Self | None:
        """A words model brings its own base vectors. Any others must be the same."""
        if model_folder is None:
            return None if vectors is None else cls(vectors)
        model = replace(open_model(model_folder), evidence=None)  # An encoder would be too slow for every rare word.
        if vectors is not None and vectors.space_id != model.vectors.space_id:
            raise InputError(
                f"{model_folder}: this words model was trained for other vectors (space {model.vectors.space_id}, "
                f"not {vectors.space_id}). Leave the vectors out, since it brings its own."
            )
        return cls(model.vectors, model)

    def read_by(self, rules: Rules) -> None:
        """Plain vectors are looked up by the rules of the model that reads them. A words model keeps its own."""
        if self.model is None:
            self.vectors.rules = rules

    def new_tokeniser(self) -> Tokeniser:
        """For a model that is to be trained on these vectors. Those of a words model may have been trained here."""
        needs_following = self.model is None or self.vectors.rules.follows_vectors
        return Tokeniser.new(self.vectors.words if needs_following else ())

    @cached_property
    def _mean(self) -> np.ndarray:
        """The mean is taken over the commonest words only, so that a large file is never read whole."""
        return unit(np.asarray(self.vectors.matrix[:50_000])).mean(axis=0)

    def rows(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's row, which may be a stand-in's or UNKNOWN; and whether it is a word with none of its own."""
        rows = np.array([own_row(word, self.vectors) for word in words], np.int64)
        missing = np.flatnonzero(rows == UNKNOWN).tolist()
        rows[missing] = [stand_in(words[at], self.vectors) for at in missing]
        new = np.zeros(len(words), bool)
        new[missing] = [any(map(str.isalpha, words[at])) for at in missing]
        return rows, new

    def report_coverage(self, words: Sequence[str], counts: np.ndarray) -> None:
        known = counts[np.array([own_row(word, self.vectors) for word in words]) != UNKNOWN].sum()
        say = log.info if known > counts.sum() / 2 else log.warning
        say("The vectors cover %s of the %s tokens.", f"{known / max(counts.sum(), 1):.1%}", f"{counts.sum():,}")

    def directions(self, rows: np.ndarray) -> np.ndarray:
        """Unit vectors, without the mean that all words share. UNKNOWN gives zeros."""
        return (unit(unit(self.vectors.matrix[rows]) - self._mean) * (rows != UNKNOWN)[:, None]).astype(np.float32)

    def inferred(self, queries: Sequence[tuple[str, Sequence[str]]]) -> np.ndarray:
        """`directions` for new words, from their sentences. A word with no usable context gives zeros."""
        assert self.model is not None
        found = np.zeros((len(queries), self.vectors.dimensions), np.float32)
        for first in range(0, len(queries), QUERIES_A_CALL):
            located = locate(queries[first : first + QUERIES_A_CALL], self.vectors, self.model.window)
            if located.episodes:
                found[first + located.numbers] = unit(self.model.predict(located.episodes))
        return found

    def save(self, folder: Path) -> None:
        place = folder / self.part
        place.mkdir()
        if self.model:
            save_model(self.model, place)
        else:
            self.vectors.save(place)

    @property
    def part(self) -> str:
        return WORDS_MODEL if self.model else VECTORS

    @classmethod
    def load(cls, folder: Path, part: str) -> Self:
        if part == WORDS_MODEL:
            model = open_model(folder / WORDS_MODEL)
            return cls(model.vectors, model)
        return cls(Vectors.load(folder / VECTORS))
