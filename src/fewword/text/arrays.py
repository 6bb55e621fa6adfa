"""Vectorised helpers: hashes, hash-based random draws, and offsets into ragged arrays."""

import zlib
from collections.abc import Iterable

import numpy as np


def splitmix64(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """A 64-bit hash of each integer, the same on every machine and in every version (SplitMix64's finaliser)."""
    mixed = values.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def uniform_hash(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """A number in [0, 1) for each integer: a random draw that does not depend on what else is drawn."""
    return (splitmix64(values, salt) >> np.uint64(11)) / 2.0**53


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(text.encode()) for text in texts), np.uint64)


def numbered(names: Iterable[str], index: dict[str, int]) -> np.ndarray:
    """The number of each name in `index`. A new name is added to it, with the next number."""
    return np.array([index.setdefault(name, len(index)) for name in names], np.int32)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths start when laid end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs of whole numbers with these starts and lengths, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
