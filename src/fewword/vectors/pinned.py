"""Skip-gram vectors kept as a vector file, with a record of the sentences that trained them.

Without that record, those sentences would pass for fresh text, and every score would be too high.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write
from fewword.text.token_store import TokenStore
from fewword.vectors.files import write_vectors
from fewword.vectors.skipgram import BaseVectors
from fewword.vectors.word_vectors import Vectors

VECTOR_FILE = "vectors.txt"
RECORD = "vectors.pinned"


@dataclass
class Pinned:
    vectors: Vectors
    seen: np.ndarray  # sentence hashes
    origin: dict[str, Any]
    output_matrix: np.ndarray | None = None

    @classmethod
    def of(cls, base: BaseVectors, store: TokenStore) -> Self:
        return cls(base.vectors, np.unique(store.sentence_hashes()[~base.fresh]), base.origin, base.output_matrix)

    def for_corpus(self, store: TokenStore) -> BaseVectors:
        return BaseVectors(self.vectors, ~np.isin(store.sentence_hashes(), self.seen), self.origin, self.output_matrix)

    def save(self, folder: Path) -> None:
        """The record is written first, because a record without its vectors is harmless: it is ignored."""
        arrays = {"seen": self.seen}
        if self.output_matrix is not None:
            arrays["output_matrix"] = self.output_matrix
        about = json.dumps({"space_id": self.vectors.space_id, "origin": self.origin})
        with atomic_write(folder / RECORD) as draft:
            save_file({name: np.array(array, order="C") for name, array in arrays.items()}, draft, {"about": about})
            draft.chmod(0o644)
        with atomic_write(folder / VECTOR_FILE) as draft:
            write_vectors(draft, self.vectors)

    @classmethod
    def load(cls, folder: Path, vectors: Vectors) -> Self | None:
        """None unless the folder has a record of these very vectors."""
        if not (folder / RECORD).exists():
            return None
        try:
            with safe_open(folder / RECORD, "np") as file:
                about = json.loads(file.metadata()["about"])
                names = file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
        except (SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{folder / RECORD}: damaged ({error}). `dvc checkout data` restores it.") from None
        return cls(vectors, origin=about["origin"], **arrays) if about["space_id"] == vectors.space_id else None
