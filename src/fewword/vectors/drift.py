"""Aligns new base vectors with old ones by orthogonal Procrustes, and measures the drift that remains."""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes

from fewword.vectors.neighbours import among, nearest
from fewword.vectors.word_vectors import Vectors

SAMPLED_WORDS = 2_000  # whose neighbours are compared
NAMED_WORDS = 10  # of those that moved most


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
