"""Skip-gram vectors that are pinned in a vector file, and their drift when they are trained again.

A record of the sentences that trained them goes along. Without it, those sentences would pass for fresh text, and
every score would be too high.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy.linalg import orthogonal_procrustes

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write
from fewword.text.token_store import TokenStore
from fewword.vectors.files import write_vectors
from fewword.vectors.neighbours import among, nearest
from fewword.vectors.skipgram import BaseVectors
from fewword.vectors.word_vectors import Vectors

VECTOR_FILE = "vectors.txt"
RECORD = "vectors.pinned"

SAMPLED_WORDS = 2_000  # whose neighbours are compared
NAMED_WORDS = 10  # of those that moved most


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


def in_common(*spaces: Vectors) -> list[Vectors]:
    """Each space with the words that all have, in one order."""
    words = [word for word in spaces[0].words if all(word in space for space in spaces[1:])]
    return [
        space if space.words == words else Vectors(words, space.matrix[[space.index[word] for word in words]])
        for space in spaces
    ]


def rotation_onto(old: Vectors, new: Vectors) -> np.ndarray:
    """Orthogonal, so that no cosine among the new vectors changes."""
    before, after = in_common(old, new)
    return orthogonal_procrustes(after.directions, before.directions)[0].astype(np.float32)


def drift(old: Vectors, new: Vectors) -> dict[str, Any]:
    before, after = in_common(old, new)
    cosines = (before.directions * after.directions).sum(axis=1)
    rows = np.arange(0, len(before), len(before) // SAMPLED_WORDS + 1)
    old_neighbours = nearest(before.matrix[rows], before, rows)[0]
    new_neighbours = nearest(after.matrix[rows], after, rows)[0]
    return {
        "old_space": old.space_id,
        "new_space": new.space_id,
        "shared_words": len(before),
        "added_words": len(new) - len(before),
        "lost_words": len(old) - len(before),
        "median_cosine": float(np.median(cosines)),
        "fifth_percentile_cosine": float(np.percentile(cosines, 5)),
        "neighbours_kept": float(among(old_neighbours, new_neighbours).mean()),
        "moved_most": [before.words[row] for row in np.argsort(cosines)[:NAMED_WORDS]],
    }


def describe(report: dict[str, Any]) -> str:
    return (
        "Refreshed the base vectors, from space {old_space} to {new_space}. After rotation, a word's cosine with its "
        "old vector is {median_cosine:.3f} at the median and {fifth_percentile_cosine:.3f} at the fifth percentile, "
        "and it keeps {neighbours_kept:.0%} of its ten nearest words. {shared_words:,} words are shared, "
        "{added_words:,} added and {lost_words:,} lost. Moved most: {}."
    ).format(", ".join(report["moved_most"]), **report)
