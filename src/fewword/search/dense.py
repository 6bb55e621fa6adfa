"""Dense retrieval over memory-mapped vectors: exact search, or product quantisation with exact rescoring."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fewword.search.reuse import Previous

VECTORS = "vectors.npy"
CODES = "vectors.faiss"
EXACT_ROWS = 30_000  # Up to this many passages, search is exhaustive and exact.
SPARE = 900  # Beyond that, the quantised index shortlists this many extra passages for exact rescoring.
ROWS_A_STEP = 4_096
WIDENED = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)  # every half-precision number
# It is not installed on macOS, where its copy of OpenMP and torch's cannot share a process. Search is then exact.
HAS_FAISS = find_spec("faiss") is not None


def floats(halves: np.ndarray) -> np.ndarray:
    """A lookup is faster than numpy's own cast."""
    return WIDENED[np.asarray(halves).view(np.uint16)]


def largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the highest scores, the highest first."""
    some = np.sort(np.argpartition(-scores, count)[:count]) if count < len(scores) else np.arange(len(scores))
    return some[np.argsort(-scores[some], kind="stable")]


def _padded(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors.astype(np.float32), ((0, 0), (0, vectors.shape[1] % 2)))


def write_codes(vectors: np.ndarray, folder: Path, fitted: Previous | None = None) -> None:
    """Product quantisation, four bits for each two dimensions. A full scan needs no graph, and keeps recall high."""
    if len(vectors) <= EXACT_ROWS or not HAS_FAISS:
        return
    import faiss

    if fitted and (fitted.folder / CODES).exists():
        codes = faiss.deserialize_index(np.fromfile(fitted.folder / CODES, np.uint8))
        assert isinstance(codes, faiss.IndexPQFastScan)
        # The codes stay for as long as the passages are in their old order.
        in_order = int(np.logical_and.accumulate(np.diff(fitted.rows, prepend=-1) > 0).sum())
        in_order -= in_order % codes.bbs  # faiss does not clear the rest of a block that it has removed codes from.
        if len(gone := np.setdiff1d(np.arange(codes.ntotal), fitted.rows[:in_order], assume_unique=True)):
            codes.remove_ids(faiss.IDSelectorBatch(gone))
    else:
        sample = _padded(vectors[:: len(vectors) // ROWS_A_STEP])
        codes = faiss.IndexPQFastScan(sample.shape[1], sample.shape[1] // 2, 4, faiss.METRIC_INNER_PRODUCT)
        codes.train(sample)
    for start in range(codes.ntotal, len(vectors), 16 * ROWS_A_STEP):
        codes.add(_padded(vectors[start : start + 16 * ROWS_A_STEP]))
    faiss.serialize_index(codes).tofile(folder / CODES)


class DenseIndex:
    def __init__(self, vectors: np.ndarray, codes: Any = None) -> None:
        self.vectors = vectors
        self._codes = codes

    @classmethod
    def open(cls, folder: Path) -> "DenseIndex":
        vectors = np.load(folder / VECTORS, mmap_mode="r")
        if not (HAS_FAISS and (folder / CODES).exists()):
            return cls(vectors)
        import faiss

        return cls(vectors, faiss.deserialize_index(np.fromfile(folder / CODES, np.uint8)))

    def _candidates(self, query: np.ndarray, count: int, allowed: np.ndarray | None) -> np.ndarray:
        total = len(self.vectors)
        among = total if allowed is None else int(allowed.sum())
        if self._codes is None or among <= max(EXACT_ROWS, count + SPARE):
            return np.arange(total) if allowed is None else np.flatnonzero(allowed)
        _, (rows,) = self._codes.search(_padded(query[None]), (count + SPARE) * total // among)
        rows = np.sort(rows[rows >= 0])
        if allowed is None:
            return rows
        # A filter may leave out the very passages that are near the query.
        return rows[allowed[rows]] if allowed[rows].sum() >= count + SPARE // 2 else np.flatnonzero(allowed)

    def cosines(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        steps = np.split(rows, range(ROWS_A_STEP, len(rows), ROWS_A_STEP))
        return np.concatenate([np.einsum("ij,j->i", floats(self.vectors[step]), query) for step in steps])

    def nearest(self, query: np.ndarray, count: int, allowed: np.ndarray | None = None) -> np.ndarray:
        """The rows of the nearest passages among those that are allowed, the nearest first."""
        rows = self._candidates(query, count, allowed)
        return rows[largest(self.cosines(query, rows), count)]
