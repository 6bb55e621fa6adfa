"""Where faiss is not installed, a large index is searched exactly."""

import sys

import numpy as np

from fewword.search import dense


def test_a_large_index_needs_no_faiss(monkeypatch, tmp_path):
    monkeypatch.setattr(dense, "HAS_FAISS", False)
    monkeypatch.setitem(sys.modules, "faiss", None)
    vectors = np.random.default_rng(0).normal(size=(dense.EXACT_ROWS + 1, 8)).astype(np.float16)
    np.save(tmp_path / dense.VECTORS, vectors)
    dense.write_codes(vectors, tmp_path)
    (tmp_path / dense.CODES).write_bytes(b"from a machine that has faiss")
    query = np.ones(8, np.float32)
    exact = np.argsort(-(vectors.astype(np.float32) @ query))[:5]
    assert dense.DenseIndex.open(tmp_path).nearest(query, 5).tolist() == exact.tolist()
