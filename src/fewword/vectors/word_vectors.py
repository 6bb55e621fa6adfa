"""Word vectors in memory: one read-only matrix and one word index."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Self

import numpy as np

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.text.tokeniser import Rules, Tokeniser

if TYPE_CHECKING:
    from torch import Tensor


def unit(matrix: np.ndarray) -> np.ndarray:
    """Rows at length one. A zero row stays zero."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-12)


class Vectors:
    joins_phrases = False  # whether `New York` in a text is read as `New_York`; set from the vectors' origin
    rules = Rules()  # the tokeniser rules for these vectors; also set from their origin

    def __init__(self, words: Sequence[str], matrix: np.ndarray) -> None:
        self.words = list(words)
        self.matrix = matrix
        self._tokenisers: dict[Rules, Tokeniser] = {}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.index

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self.index[word]]

    @property
    def dimensions(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def tokeniser_by(self, rules: Rules) -> Tokeniser:
        """Cached, because building the dictionary of a large vocabulary takes a moment."""
        if rules not in self._tokenisers:
            self._tokenisers[rules] = rules.tokeniser(self.words)
        return self._tokenisers[rules]

    @property
    def tokeniser(self) -> Tokeniser:
        return self.tokeniser_by(self.rules)

    @cached_property
    def with_sharp_s(self) -> dict[str, str]:
        """The words with ß, by their spelling in capitals."""
        return {word.upper(): word for word in reversed(self.words) if "ß" in word}

    @cached_property
    def cased(self) -> bool:
        """Whether capitals matter here. A few marks such as `UNK` do not make a vocabulary cased."""
        return sum(word != word.lower() for word in self.words) > len(self) / 50

    @cached_property
    def lengths(self) -> np.ndarray:
        blocks = np.array_split(np.asarray(self.matrix), len(self) // 1_000 + 1)  # the squares then stay in the cache
        return np.concatenate([np.linalg.norm(block, axis=1) for block in blocks])

    @cached_property
    def directions(self) -> np.ndarray:
        return np.asarray(self.matrix) / np.maximum(self.lengths, 1e-12)[:, None]

    @cached_property
    def rough_directions(self) -> "Tensor":
        """In bfloat16, for large searches."""
        import torch

        return torch.from_numpy(self.directions).bfloat16()

    @cached_property
    def mean_direction(self) -> np.ndarray:
        """The mean of the unit vectors: the part that all words share. It is shorter than one."""
        return self.directions.mean(axis=0)

    @cached_property
    def space_id(self) -> str:
        """A digest of the words and their numbers, whatever file format they came in."""
        digest = hashlib.sha256("\n".join(self.words).encode())
        digest.update(np.ascontiguousarray(self.matrix).data)
        return digest.hexdigest()[:16]

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", self.words)
        np.save(folder / "vectors.npy", self.matrix)

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = read_json(folder / "words.json")
        path = folder / "vectors.npy"
        try:
            matrix = np.load(path, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError, SyntaxError, TokenError):
            raise InputError(f"{path}: missing, cut off or damaged. Copy it again.") from None
        if len(words) != len(matrix):
            raise InputError(f"{folder}: {len(words):,} words but {len(matrix):,} vectors; the folder is damaged.")
        return cls(words, matrix)
