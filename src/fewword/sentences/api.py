"""`SentenceEncoder`: what `fewword.load` returns for a sentence model."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from fewword.errors import InputError
from fewword.sentences.folder import open_model
from fewword.sentences.predictor import Predictor

TEXTS_A_BATCH = 5_000


def _checked(text: object, number: int) -> str:
    if not isinstance(text, str):
        raise InputError(f"text {number}: expected a string, found {str(text)[:60]}.")
    return text if text.isascii() else text.encode(errors="replace").decode()


class SentenceEncoder:
    """Gives sentences vectors. Get one from `fewword.load`."""

    version: str | None = None  # in the registry, if it came from there

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_model(folder))

    @property
    def dimensions(self) -> int:
        return self._predictor.dimensions

    @property
    def space_id(self) -> str:
        """Equal for two models whose vectors can be compared."""
        return self._predictor.space_id

    def encode(self, texts: str | Iterable[str]) -> np.ndarray:
        """One vector for a string, or a row for each of several. All have length one, so a dot product is a cosine.

        A text of any length is read whole. One with no word in it gives zeros.
        """
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise InputError("texts: expected a string or several of them. Of a table, give the column of text.")
        if isinstance(texts, str):
            return self.encode([texts])[0]
        waiting = (_checked(text, number) for number, text in enumerate(texts, 1))
        parts = [np.zeros((0, self.dimensions), np.float32)]
        while batch := list(islice(waiting, TEXTS_A_BATCH)):
            parts.append(self._predictor.encode(batch))
        return np.concatenate(parts)
