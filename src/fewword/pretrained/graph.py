"""A network that was converted for ONNX Runtime, and the cache that keeps it. Running one needs no torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewword.environment import CACHE
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json
from fewword.storage.digests import check_digests

EXACT, INT8 = "float32.onnx", "int8.onnx"
RECORD = "graphs.json"  # It lists the graphs that agreed with torch. With none, the network runs in torch.
CONVERSION = 1  # Raise it when graphs are made in another way.
BULK = 200  # From this many texts on, a network computes in int8.
TOKENS_A_BATCH = 256  # So a batch's states stay in the processor's cache.
# A registered model is also loaded where these are not installed.
HAS_RUNTIME = all(map(find_spec, ("onnxruntime", "onnx", "onnxscript", "platformdirs")))

Ids = Sequence[Sequence[int]]  # of each text's tokens


def cache_place(digest: str) -> Path:
    """Where the graphs of the network with this digest are kept."""
    import platformdirs

    folder = os.environ.get(CACHE) or platformdirs.user_cache_dir("fewword")
    return Path(folder, "graphs", f"{CONVERSION}-{version('onnxruntime')}-{digest}")


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (int(asked) if asked.isdigit() else cores) or 1


def open_session(path: Path) -> Any:
    """It has one thread. Batches run side by side, which is faster than sharing out each product."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors are raised too.
    slower = ["SkipLayerNormFusion"]  # The fused step takes several times as long as its two parts.
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


def _batches(texts: Ids) -> list[np.ndarray]:
    """The numbers of each batch's texts. They all have one length, so nothing is padded or masked."""
    lengths = np.array(list(map(len, texts)))
    batches = []
    for length in np.unique(lengths)[::-1]:
        rows = np.flatnonzero(lengths == length)
        batches += np.array_split(rows, min(len(rows), 1 + len(rows) * length // TOKENS_A_BATCH))
    return batches


def _run_batch(session: Any, texts: Ids, places: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    outputs = session.run(None, {"ids": np.array([texts[row] for row in rows], np.int64)})[0]
    return outputs if places is None else outputs[np.arange(len(rows)), places[rows]]


def run_session(session: Any, texts: Ids, places: np.ndarray | None = None) -> list[np.ndarray]:
    """Each text's output. With `places`, it is only that of the token at the text's place."""
    batches = _batches(texts)
    with ThreadPoolExecutor(_threads()) as threads:
        outputs = [
            each for batch in threads.map(partial(_run_batch, session, texts, places), batches) for each in batch
        ]
    return [outputs[place] for place in np.argsort(np.concatenate(batches))]


class Graphs:
    """The exact graph of a network and its int8 one, as far as they agreed with torch."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = read_json(folder / RECORD)
        check_digests(folder, self.record, RECORD)
        self._session = cache(lambda name: open_session(folder / name))

    @classmethod
    def cached(cls, digest: str) -> Self | None:
        """Damaged graphs count as absent."""
        folder = cache_place(digest)
        with suppress(OSError):
            os.utime(folder)  # Those that were used last stay in the cache.
        try:
            return cls(folder)
        except (InputError, OSError, KeyError):
            return None

    def has(self, name: str) -> bool:
        return name in self.record["graphs"]

    def run(self, name: str, texts: Ids, places: np.ndarray | None = None) -> list[np.ndarray]:
        return run_session(self._session(name), texts, places)
