"""How close a collection comes to an unrelated query. Encoders differ far too much for a fixed limit."""

from collections.abc import Callable

import numpy as np

from fewword.search.dense import DenseIndex

# Few collections are about more than a few of these.
UNRELATED = (
    "knitting a woollen scarf", "medieval castle sieges", "how to bake sourdough", "volcano", "penguin migration",
    "learning the violin", "wedding flowers", "chess openings", "ancient Egyptian burial", "marathon training plan",
    "pruning apple trees", "jazz trumpet", "coral reef", "what is the capital of Peru", "origami", "horse racing",
    "Renaissance painters", "dinosaur fossils", "best beaches for surfing", "poetry about autumn", "beekeeping",
    "who won the world cup", "making pottery by hand", "northern lights", "qwzx vbnk", "blorptanik",
)  # fmt: skip


def closeness_by_chance(dense: DenseIndex, encode: Callable[[list[str]], np.ndarray]) -> float:
    """A cosine that few such queries reach with any passage. Quartiles are not moved by those that do fit."""
    best = [dense.cosines(vector, dense.nearest(vector, 1))[0] for vector in encode(list(UNRELATED))]
    low, high = np.quantile(best, [0.25, 0.75])
    return float(high + 0.75 * (high - low))
