"""What a new build takes over from the index that it replaces."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.search.collection import PASSAGES, mapped_table
from fewword.search.folder import read_manifest, standing_index
from fewword.storage.digests import DIGESTS

log = logging.getLogger(__name__)

FEWEST_TO_KEEP = 10_000  # For fewer passages, the topics are quick to fit again.
MOST_UNFITTED = 0.05  # They are also fitted again once this share of the passages has come or gone.


class Previous(NamedTuple):
    folder: Path
    manifest: dict[str, Any]
    rows: np.ndarray  # For each of today's passages, its row there, or -1.

    @property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.rows >= 0)

    @property
    def new(self) -> np.ndarray:
        return np.flatnonzero(self.rows < 0)

    @property
    def unfitted(self) -> int:
        """How many passages have come or gone since the topics and the quantiser were fitted."""
        return self.manifest["unfitted"] + len(self.new) + abs(self.manifest["passages"] - len(self.kept))

    def fits(self, language: str) -> bool:
        """Whether its topics and its quantiser still suit the passages."""
        if not self.manifest["has_counts"] or self.manifest["language"] != language:
            return False
        return len(self.rows) >= FEWEST_TO_KEEP and self.unfitted <= MOST_UNFITTED * len(self.rows)


def previous_index(place: Path, space_id: str, hashes: pl.Series) -> Previous | None:
    """The index at that place, if it is whole and its vectors are of this space."""
    if not (folder := standing_index(place)):
        return None
    try:
        manifest = read_manifest(folder)
    except InputError as error:
        log.warning("Everything is embedded again. %s", error)
        return None
    if manifest["space_id"] != space_id:
        log.warning("%s was built with another model, so everything is embedded again.", place)
        return None
    if DIGESTS not in manifest:
        log.warning("%s has no digests to vouch for its vectors, so everything is embedded again.", place)
        return None
    old = pl.DataFrame({"hash": mapped_table(folder / PASSAGES)["hash"]}).with_row_index("row").unique("hash")
    rows = hashes.to_frame("hash").join(old, on="hash", how="left", maintain_order="left")["row"]
    return Previous(folder, manifest, rows.cast(pl.Int64).fill_null(-1).to_numpy())
