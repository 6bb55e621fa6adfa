"""Ingest in shards of whole files, which join to the very sentences that one process reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewword.errors import Tally
from fewword.text.sentences import IngestSettings, sentence_batches, write_sentences


def ingest_shard(files: Sequence[Path], settings: IngestSettings, out: Path) -> Tally:
    tally = Tally()
    write_sentences(sentence_batches(files, settings, tally), out)
    return tally


def shards_of(files: Sequence[Path], most: int) -> list[list[Path]]:
    """Runs of files in their order, of about equal size."""
    sizes = np.array([file.stat().st_size + 1 for file in files])
    midpoints = np.cumsum(sizes) - sizes / 2
    shard = midpoints * most // sizes.sum()
    return [[files[at] for at in np.flatnonzero(shard == number).tolist()] for number in np.unique(shard)]
